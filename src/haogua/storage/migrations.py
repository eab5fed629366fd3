"""Turn the manifest of an older format into the current one, so that the records need to know only one format.

A field that was added with a default needs no migration. The names here are frozen with their format, and so are
spelled out and not imported.
"""

from collections.abc import Callable
from typing import Any

from haogua.algorithms.arrays import require

FORMAT = 2

_LOSSES_OF_FORMAT_1 = ("logistic", "softmax", "squared_error", "absolute_error", "huber", "quantile", "poisson")
_PRIORS_OF_FORMAT_1 = (
    *("flat", "normal", "student_t", "laplace", "uniform"),
    *("known", "half_normal", "half_cauchy", "inverse_gamma"),
)
# Left as numbers, these defaults would pass for the user's choice, and change how a clone is fitted.
_STOPPING = (("validation_fraction", 0.2, "auto"), ("tol", 1e-4, "auto"))
_DEFAULTS_OF_FORMAT_1: dict[str, tuple[tuple[str, float, str | None], ...]] = {
    "boosting_classifier": _STOPPING,
    "boosting_regressor": _STOPPING,
    "auto_classifier": (("beta", 2.0, None),),
}


def migrated(model: Any, from_format: int) -> Any:
    """Convert a manifest's `model`, and every model inside it, to the current format."""
    require(from_format >= 1, "format")
    for number in range(from_format, FORMAT):
        if number in _MIGRATIONS:
            _for_each_model(model, _MIGRATIONS[number])
    return model


def _from_format_1(model: dict[str, Any]) -> None:
    for name, old, new in _DEFAULTS_OF_FORMAT_1.get(model["kind"], ()):
        if model["parameters"][name] == old:
            model["parameters"][name] = new
    if model["learned"] is not None:
        _codes_to_words(model["kind"], model["learned"]["state"])


def _codes_to_words(kind: str, state: dict[str, Any]) -> None:
    if kind in ("boosting_classifier", "boosting_regressor"):
        state["loss"] = _word(state.pop("loss_code"), _LOSSES_OF_FORMAT_1)
    elif kind == "bayesian_linear_regression":
        for prior in (*state["model"]["laws"], state["model"]["noise"]):
            prior["family"] = _word(prior["family"], _PRIORS_OF_FORMAT_1)


_MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_format_1}
"""Keyed by the format that each converts from. A migration changes one model in place."""


def _word(code: int, words: tuple[str, ...]) -> str:
    require(type(code) is int and 0 <= code < len(words), "a code")
    return words[code]


def _for_each_model(data: Any, migrate: Callable[[dict[str, Any]], None]) -> None:
    if isinstance(data, dict) and data.keys() >= {"kind", "parameters", "learned"}:
        migrate(data)
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        _for_each_model(item, migrate)
