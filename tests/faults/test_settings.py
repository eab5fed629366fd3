"""Whatever `--set` gives a parameter, fitting and using the model gives an answer or a clear error."""

import warnings

import pytest

import haogua as hg
from cases import answers, build, mixed_table, target_for
from haogua.estimators.catalogue import CATALOGUE
from haogua.workflows.common.models import parse_settings

X, SCORE = mixed_table(40)
VALUES = [
    *(
        "0",
        "1",
        "-1",
        "41",
        "0.0",
        "1.0",
        "1e-300",
        "1e300",
        "inf",
        "nan",
        "1j",
        "9" * 400,
        "true",
        "none",
        "auto",
        "色泽",
    ),
    *(
        "[]",
        "[0]",
        "[-1]",
        "[1,2,3]",
        "[[1]]",
        "['x']",
        "[None]",
        "(0,0)",
        "{}",
        "{1}",
        "{'x':1}",
        "{'低':-1}",
        "b'x'",
        "...",
    ),
]


def settings_of(kind):
    return [f"{name}={value}" for name in build(kind).get_params(deep=False) for value in VALUES]


def is_refused(kind, setting, path):
    model = build(kind, n_estimators=3, hidden_layer_sizes=(4,))
    y = target_for(model, SCORE)
    try:
        with warnings.catch_warnings(action="ignore"):
            hg.save(model.set_params(**parse_settings([setting])).fit(X, y), path)
            answers(model, X[:5])
            model.explain().to_dict()
    except hg.HaoguaError as error:
        return bool(error.phrase.say("zh"))
    hg.load(path)  # what was saved must open
    return False


@pytest.mark.parametrize("kind", CATALOGUE)
def test_a_strange_setting_is_refused_or_works(kind, some, tmp_path):
    refused = [is_refused(kind, setting, tmp_path / "model.haogua") for setting in some(settings_of(kind), 12)]
    assert any(refused)


@pytest.mark.parametrize(
    ("text", "value"),
    [("3in", "3in"), ("1if 2", "1if 2"), (r"'a\d'", r"a\d"), (r"['1in\n', 'it\'s', 2e3]", ["1in\n", "it's", 2000])],
)
def test_a_setting_is_read_without_a_warning_from_the_parser(text, value, recwarn):
    assert parse_settings([f"key={text}"]) == {"key": value}
    assert not recwarn.list
