import math

import pytest
from sklearn.base import is_classifier

from haogua import InputError
from haogua.estimators.catalogue import MODELS
from haogua.workflows.common.models import build_model, parse_settings


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("1e-2", 0.01),
        ("False", False),
        ("true", True),
        ("none", None),
        ("inf", math.inf),
        ("sqrt", "sqrt"),
        ("a=b", "a=b"),
        ("['年龄', 'b']", ["年龄", "b"]),
        ("{'是': 2}", {"是": 2}),
        ("{[]: 2}", "{[]: 2}"),
        ("2**3", "2**3"),
        ("len('ab')", "len('ab')"),
    ],
)
def test_a_setting_is_a_literal_or_else_text(text, value):
    parsed = parse_settings([f"key = {text}"])["key"]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize("text", ["max_depth", "=3", "max_depth="])
def test_a_setting_needs_a_key_and_a_value(text):
    with pytest.raises(InputError, match="KEY=VALUE"):
        parse_settings([text])


@pytest.mark.parametrize("name", MODELS)
def test_each_name_builds_a_seeded_model_for_its_task(name):
    for task in MODELS[name]:
        model = build_model(name, task, {"categorical": [0]}, seed=7)
        assert is_classifier(model) == (task == "classify")
        wanted = {"categorical": [0], "random_state": 7, "scale": True, "probability": True}
        assert all(value == wanted[key] for key, value in model.get_params().items() if key in wanted)


def test_a_setting_overrides_what_the_command_turns_on():
    assert build_model("knn", "classify", {"scale": False}, seed=0).scale is False
