"""Parsing `--outliers`, `--scale` and `--bins` into the parameters of their preprocessing steps."""

import math
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.workflows.common.names import check_columns

# Spelled out, so that the options can be parsed without importing the steps.
OUTLIER_METHODS = ("iqr", "zscore", "mad")
OUTLIER_ACTIONS = ("clip", "blank", "bin_means")
SCALE_METHODS = ("zscore", "minmax", "decimal", "robust", "log", "sigmoid", "quantile")
BIN_METHODS = ("width", "frequency", "entropy")


def outlier_parameters(text: str, more_actions: Sequence[str] = ()) -> dict[str, Any]:
    """Parse a method, an action and a threshold, each optional and in any order: `blank`, `zscore:clip:2.5`."""
    parameters: dict[str, Any] = {}
    actions = (*OUTLIER_ACTIONS, *more_actions)
    for part in _parts(text):
        key = "method" if part in OUTLIER_METHODS else "action" if part in actions else "threshold"
        if key in parameters or (key == "threshold" and not 0 < _number(part) < math.inf):
            _refuse("--outliers", text, Phrase("prepare.outliers_form", methods=OUTLIER_METHODS, actions=actions))
        parameters[key] = _number(part) if key == "threshold" else part
    return parameters


def scale_parameters(text: str) -> dict[str, Any]:
    """Parse a method, or `minmax:-1,1`."""
    method, *rest = _parts(text)
    ends = [_number(end) for part in rest for end in items_in(part)]
    if method not in SCALE_METHODS or (rest and not (method == "minmax" and len(ends) == 2 and ends[0] < ends[1])):
        _refuse("--scale", text, Phrase("prepare.scale_form", methods=SCALE_METHODS))
    return {"method": method} | ({"feature_range": tuple(ends)} if rest else {})


def bin_parameters(text: str) -> dict[str, Any]:
    """Parse `frequency`, `width:4` or `30,60`, optionally followed by names such as `:young,middle,senior`."""
    first, *rest = _parts(text)
    parameters: dict[str, Any] = {"method": first} if first in BIN_METHODS else {}
    if not parameters:
        parameters["edges"] = [_number(edge) for edge in items_in(first)]
    elif rest and re.fullmatch(r"\d{1,18}", rest[0]):
        parameters["n_bins"] = int(rest.pop(0))
    if len(rest) > 1 or any(map(math.isnan, parameters.get("edges", ()))):
        _refuse("--bins", text, Phrase("prepare.bins_form"))
    if rest:
        parameters["names"] = items_in(rest[0])
        if "edges" not in parameters:
            parameters.setdefault("n_bins", len(parameters["names"]))
    return parameters


def items_in(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,，、]", text)]


def column_and_rest(text: str, sign: str, columns: Sequence[str], option: str) -> tuple[str, str]:
    """Split `COL=VALUE` or `A/B` where the left side is a column, since a name may contain the sign too."""
    places = [found.start() for found in re.finditer(re.escape(sign), text)]
    splits = [(text[:place].strip(), text[place + 1 :].strip()) for place in places]
    if not splits:
        _refuse(option, text, "COL=VALUE" if sign == "=" else f"COL{sign}COL")
    best = max(splits, key=lambda split: (split[0] in columns, split[1] in columns))
    check_columns([best[0]], columns)
    return best


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split("[:：]", text)]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _refuse(option: str, text: str, form: Phrase | str) -> NoReturn:
    raise InputError("prepare.bad_option", option=option, text=text, form=form)
