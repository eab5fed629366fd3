"""`--cost`: what a miss and a false alarm cost."""

import math
import re
import unicodedata
from typing import Any

import polars as pl
from sklearn.base import is_classifier

from haogua.errors import InputError
from haogua.explain.base.model_names import model_name
from haogua.validation.gains import Costs
from haogua.workflows.common.recipe import Recipe

_NAMES = {"missed": "missed", "miss": "missed", "漏报": "missed", "false_alarm": "false_alarm", "误报": "false_alarm"}
_MAX_RATIO = 1e9


def checked_costs(recipe: Recipe, model: Any, y: pl.Series) -> Costs | None:
    """The recipe's costs, if the unfitted model and the target suit them."""
    if recipe.cost is None:
        return None
    costs = _parsed(recipe.cost)
    if not is_classifier(model) or y.rename("").n_unique() != 2:
        raise InputError("gains.costs_need_two")
    if not hasattr(model, "predict_proba"):
        raise InputError("gains.needs_probabilities", model=model_name(type(model).__name__))
    return costs


def _parsed(text: str) -> Costs:
    items = [item.partition("=") for item in re.split(r"[,;]", unicodedata.normalize("NFKC", text))]
    try:
        costs = Costs(**{_NAMES[re.sub(r"[- ]", "_", name.strip().lower())]: float(cost) for name, _, cost in items})
    except (KeyError, TypeError, ValueError):
        raise InputError("gains.bad_costs", text=text) from None
    if len(items) != 2 or not all(0 < cost < math.inf for cost in costs) or max(costs) > _MAX_RATIO * min(costs):
        raise InputError("gains.bad_costs", text=text)
    return costs
