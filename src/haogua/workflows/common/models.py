"""Building the estimators that `--model` and `--select` name, with the parameters from `--set`."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from haogua.errors import InputError
from haogua.estimators.catalogue import MODELS, Task, estimator_class
from haogua.workflows.common.names import check_name

AUTO_MODEL = "auto"

_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": float("inf")}
_QUOTED = re.compile(r"""(["'])(?:\\.|[^\\])*?\1""")
_KEYWORD = re.compile("and|else|for|if|in|is|not|or")
_BACKSLASH = re.compile(r"""\\([\\'"abfnrtvxuUN])?""")


def build_model(name: str, task: Task, settings: Mapping[str, object], seed: int, priors: Sequence[str] = ()) -> Any:
    """Return an unfitted estimator. The values of `settings` are validated by the estimator, when it is fitted."""
    check_name(name, list(MODELS), "command.unknown_model")
    if task not in MODELS[name]:
        others = [other for other, tasks in MODELS.items() if task in tasks]
        raise InputError(f"command.only_{next(iter(MODELS[name]))}", name=name, others=", ".join(others))
    model = estimator_class(MODELS[name][task])()
    parameters = list(model.get_params())
    if priors:
        from haogua.workflows.common.priors import parse_priors

        if "priors" not in parameters:
            raise InputError("command.takes_no_priors", name=name)
        settings = {**settings, **parse_priors(priors)}
    for key in settings:
        if name == AUTO_MODEL and key not in parameters:
            raise InputError("folds.setting_needs_a_model", name=key, settings=", ".join(parameters))
        check_name(key, parameters, "command.unknown_setting")
    # A file's columns come in any units, and the report and `predict` give probabilities.
    defaults: dict[str, object] = {"random_state": seed, "scale": True, "probability": True}
    if name in ("ridge", "lasso", "elastic-net"):
        defaults["alpha"] = "cv"  # no fixed penalty suits every table, and the lasso's is in the target's units
    if name in ("poisson", "gamma", "tweedie"):
        defaults["alpha"] = 0.0  # as in `linear`, for the tests; the class's default of 1 flattens most fits
        defaults["power"] = 1.5  # the class's default of 0 is least squares
    if name == "knn":
        defaults["n_neighbors"] = "cv"  # five neighbours give rough probabilities, and choosing k costs only one search
    if name == AUTO_MODEL:
        defaults["threshold"] = "rare"  # at 0.5, a rare class would hardly ever be predicted
    return model.set_params(**{**{key: value for key, value in defaults.items() if key in parameters}, **settings})


def parse_settings(assignments: Iterable[str]) -> dict[str, object]:
    """Read each `KEY=VALUE`. A value is a Python literal, or else plain text; nothing is ever run."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not (equals and key.strip() and value.strip()):
            raise InputError("command.bad_setting", text=assignment)
        settings[key.strip()] = _literal(value.strip())
    return settings


def _literal(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    # The parser would warn of "3in", which is no literal, and of the backslash in "'a\d'", which stands for itself.
    if _KEYWORD.search(_QUOTED.sub("", text)):
        return text
    try:
        return ast.literal_eval(_BACKSLASH.sub(lambda match: match[0] if match[1] else r"\\", text))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


SELECTORS: dict[str, tuple[str, dict[str, str]]] = {
    "relief": ("Relief", {}),
    "lvw": ("LasVegasWrapper", {}),
    "forward": ("StepwiseSelector", {"direction": "forward"}),
    "backward": ("StepwiseSelector", {"direction": "backward"}),
    "stepwise": ("StepwiseSelector", {"direction": "both"}),
    "lasso": ("EmbeddedSelector", {"method": "lasso"}),
    "forest": ("EmbeddedSelector", {"method": "forest"}),
}
DEFAULT_SELECTOR = "relief"


def selector_for(method: str, task: Task, seed: int) -> Any:
    """Return an unfitted feature selector."""
    check_name(method, list(SELECTORS), "selection.unknown_method")
    name, parameters = SELECTORS[method]
    return estimator_class(name)(**parameters, task=task, random_state=seed)
