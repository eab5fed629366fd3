"""Serialising estimators' parameters. They have no fixed types, so anything but a plain value carries a type tag."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import numpy as np

from haogua.errors import ModelFileError
from haogua.estimators.bayesian.priors import PRIORS
from haogua.storage.codec import ValueStore, dump

_TAG_OF_PRIOR = {prior: tag for tag, prior in PRIORS.items()}


def dump_parameter(name: str, value: Any, parts: ValueStore) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # fitting advanced its state, so it couldn't reproduce the fit anyway
    if isinstance(value, np.generic):
        value = value.item()
    is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    if is_array or isinstance(value, bool | int | float | str | None):
        return dump(value, parts)
    if tag := _TAG_OF_PRIOR.get(type(value)):
        return {"prior": tag, "numbers": list(astuple(value))}
    if isinstance(value, Mapping) or (name == "monotonic_cst" and hasattr(value, "items")):  # or a pandas Series
        return {"dict": [[dump_parameter(name, part, parts) for part in item] for item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [dump_parameter(name, item, parts) for item in value]}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | range) or hasattr(value, "__array__"):
        return [dump_parameter(name, item, parts) for item in value]
    if hasattr(value, "get_params"):
        return {"model": parts.put_model(value)}
    if callable(value):
        raise ModelFileError("storage.function_parameter", name=name)
    raise ModelFileError("storage.foreign_parameter", name=name, type=type(value).__name__)


def load_parameter(data: Any, parts: ValueStore) -> Any:
    match data:
        case list():
            return [load_parameter(item, parts) for item in data]
        case {"float": str(text)}:
            return float(text)
        case {"dict": list(items)}:
            return {load_parameter(key, parts): load_parameter(value, parts) for key, value in items}
        case {"tuple": list(items)}:
            return tuple(load_parameter(items, parts))
        case {"array": int(number)}:
            return parts.get_array(number)
        case {"prior": str(tag), "numbers": list(numbers)}:
            return PRIORS[tag](*numbers)
        case {"model": model}:
            return parts.get_model(model)
        case dict():
            raise ValueError("a parameter")
    return data
