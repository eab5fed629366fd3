import re

import pytest

from haogua.estimators.catalogue import CATALOGUE, class_of_kind
from haogua.explain.base.model_names import model_name


@pytest.mark.parametrize("kind", [kind for kind, entry in CATALOGUE.items() if entry.task])
def test_every_model_of_the_command_has_a_chinese_name(kind):
    name = model_name(class_of_kind(kind).__name__)
    assert name.key != "model_names.other"
    assert re.search("[\u4e00-\u9fff]{2}", name.say("zh"))


def test_an_unknown_class_keeps_its_name():
    assert model_name("MyClassifier").say("en") == "MyClassifier"
    assert model_name("MyClassifier").say("zh") == "其他模型（MyClassifier）"
