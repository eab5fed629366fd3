"""Serialising dataclasses to JSON and arrays, and back, by walking their type annotations.

The file never says what class a value has. The annotation does, and a value that doesn't fit it raises ValueError.

A field with a default may be absent from a file, so its default must mean what older files meant. A field's `metadata`
may give `stored_as`, its name in the file, and `words`, which the file holds in place of the integer codes 0, 1, 2…
The value of a field marked `shared` is written once, and equal values later in the file refer to it.
"""

import math
from collections.abc import Mapping
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from haogua.algorithms.arrays import require

_SCALARS = (bool, int, float, str, NoneType)


class ValueStore(Protocol):
    """The store for values that JSON doesn't hold itself: arrays and nested models."""

    shared: list[Any]
    """The distinct values of `shared` fields so far."""

    def put_array(self, array: NDArray[Any]) -> int: ...
    def get_array(self, number: int) -> NDArray[Any]: ...
    def put_model(self, model: Any) -> Any: ...
    def get_model(self, data: Any) -> Any: ...


class StoredField(NamedTuple):
    attribute: str
    annotation: Any
    words: tuple[str, ...]
    is_required: bool
    is_shared: bool


@cache
def stored_fields(record: type) -> dict[str, StoredField]:
    """A record's fields, by their names in a file."""
    hints = get_type_hints(record)

    def stored(field: Field[Any]) -> StoredField:
        is_required = field.default is MISSING and field.default_factory is MISSING
        words, is_shared = field.metadata.get("words", ()), field.metadata.get("shared", False)
        return StoredField(field.name, hints[field.name], words, is_required, is_shared)

    return {field.metadata.get("stored_as", field.name): stored(field) for field in fields(record)}


def dump(value: Any, parts: ValueStore) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": parts.put_array(value)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, _SCALARS):
        return value
    if is_dataclass(value):
        record: type = type(value)
        items = ((name, field, getattr(value, field.attribute)) for name, field in stored_fields(record).items())
        return {name: _dump_field(item, field, parts) for name, field, item in items}
    if isinstance(value, Mapping):
        return {key: dump(item, parts) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [dump(item, parts) for item in value]
    return parts.put_model(value)


def _dump_field(value: Any, field: StoredField, parts: ValueStore) -> Any:
    if field.is_shared and value is not None:
        if value in parts.shared:
            return {"same_as": parts.shared.index(value)}
        parts.shared.append(value)
    return field.words[value] if field.words else dump(value, parts)


@dataclass(frozen=True)
class _Loader:
    parts: ValueStore
    type_arguments: Mapping[Any, Any]

    def load(self, data: Any, annotation: Any) -> Any:
        annotation = resolved(annotation, self.type_arguments)
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin in (Union, UnionType):
            return self.load(data, _branch_for(data, arguments))
        if origin is Literal:
            require(any(type(data) is type(option) and data == option for option in arguments), f"option {data!r:.40}")
            return data
        if origin in _SCALARS:
            return _scalar(data, origin)
        if origin is np.ndarray:
            return self._array(data, get_args(arguments[1])[0])
        if origin in (tuple, list):
            require(isinstance(data, list), "a list")
            kinds = arguments if origin is tuple and arguments[-1] is not Ellipsis else arguments[:1] * len(data)
            return origin(self.load(item, kind) for item, kind in zip(data, kinds, strict=True))
        require(isinstance(data, dict), "a record")
        if origin is dict:
            return {key: self.load(item, arguments[1]) for key, item in data.items()}
        if issubclass(origin, BaseEstimator):
            model = self.parts.get_model(data)
            require(isinstance(model, origin), "an inner model")
            check_is_fitted(model)
            return model
        return self._record(data, origin, arguments)

    def _array(self, data: Any, item_type: Any) -> NDArray[Any]:
        require(isinstance(data, dict) and list(data) == ["array"], "an array")
        array = self.parts.get_array(_scalar(data["array"], int))
        require(np.issubdtype(array.dtype, get_origin(item_type) or item_type) and array.dtype.isnative, "array type")
        return array

    def _record(self, data: dict[str, Any], record: Any, arguments: tuple[Any, ...]) -> Any:
        require(_has_fields_of(data, record), f"fields of {record.__name__}")
        known = [self.type_arguments.get(argument, argument) for argument in arguments]
        loader = _Loader(self.parts, dict(zip(getattr(record, "__parameters__", ()), known, strict=True)))
        present = ((field, data[name]) for name, field in stored_fields(record).items() if name in data)
        return record(**{field.attribute: loader._field(item, field) for field, item in present})

    def _field(self, data: Any, field: StoredField) -> Any:
        if field.is_shared and data is not None:
            return self._shared(data, field.annotation)
        if not field.words:
            return self.load(data, field.annotation)
        require(data in field.words, f"option {data!r:.40}")
        return field.words.index(data)

    def _shared(self, data: Any, annotation: Any) -> Any:
        shared = self.parts.shared
        if isinstance(data, dict) and list(data) == ["same_as"]:
            number = _scalar(data["same_as"], int)
            require(0 <= number < len(shared) and isinstance(shared[number], annotation), "a shared value")
            return shared[number]
        shared.append(value := self.load(data, annotation))
        return value


def load(data: Any, annotation: Any, parts: ValueStore) -> Any:
    return _Loader(parts, {}).load(data, annotation)


def resolved(annotation: Any, type_arguments: Mapping[Any, Any]) -> Any:
    """What a type variable, or an alias such as NDArray from Python 3.12, stands for."""
    if isinstance(annotation, TypeVar):
        annotation = type_arguments[annotation]
    while hasattr(annotation, "__value__") and hasattr(get_origin(annotation), "__type_params__"):
        annotation = annotation.__value__[get_args(annotation)]
    return annotation


def _has_fields_of(data: dict[str, Any], record: Any) -> bool:
    known = stored_fields(record)
    return data.keys() <= known.keys() and all(name in data for name, field in known.items() if field.is_required)


def _scalar(data: Any, kind: type) -> Any:
    if kind is float and type(data) is int:
        return float(data)
    if kind is float and data in ({"float": "inf"}, {"float": "-inf"}, {"float": "nan"}):
        return float(data["float"])
    require(type(data) is kind, f"a value of type {kind.__name__}")
    if kind is str:
        data.encode()  # JSON can spell half of a surrogate pair, which no table can hold
    return data


def _branch_for(data: Any, branches: tuple[Any, ...]) -> Any:
    """Tell a union's branches apart by the JSON type, and records by their field names."""
    if type(data) in branches:
        return type(data)
    others = [branch for branch in branches if branch is not NoneType]
    for branch in others:
        if is_dataclass(branch) and isinstance(data, dict) and _has_fields_of(data, branch):
            return branch
    is_container = isinstance(data, list) or (isinstance(data, dict) and list(data) != ["float"])
    fitting = [branch for branch in others if (branch in _SCALARS or get_origin(branch) is Literal) != is_container]
    return float if float in fitting else (fitting or others)[0]
