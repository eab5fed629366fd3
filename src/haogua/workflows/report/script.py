"""Generating Python code that reproduces a fit. Users' names and values are written as literals, by `repr`."""

import inspect
import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import polars as pl

from haogua.tables.reading.record import ReadOptions
from haogua.tables.steps import steps_of
from haogua.workflows.common.labelled import LabelledTable

_WIDTH = 88
_INDENT = "    "


class UnwritableError(Exception):
    """A parameter, such as a user's function or a fitted model, can't be written as code."""


class Script:
    """A Python script under construction: its statements, and the imports that they need."""

    def __init__(self) -> None:
        self._imports = {"import haogua as hg"}
        self._lines: list[str] = []

    def __str__(self) -> str:
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        return "\n".join([*imports, "", *self._lines])

    def read(self, source: str | None, options: ReadOptions, data: LabelledTable) -> None:
        """Add the code that reads `table` from a file, and makes `X` and `y` from it."""
        table, X, y = data.table, data.X, data.y
        given = {field.name: getattr(options, field.name) for field in fields(options) if field.name != "weight"}
        if options.keep:
            given["keep"] = tuple(dict.fromkeys((*options.keep, y.name, *filter(None, [options.weight]))))
        given = {name: value for name, value in given.items() if value is not None and value != ()}
        if source is not None:
            self._lines.append(f"table = {_bracketed('hg.read_table(', [repr(source), *self._keywords(given)], ')')}")
        target, y_code = table.get_column(y.name), _column(y.name)
        if len(y) < table.height:
            blanks = ".fill_nan(None)" if target.dtype.is_float() else ""
            self._lines.append(f"table = table.filter({y_code}{blanks}.is_not_null())")
        if (weights := data.weights) is not None:
            own = f"{_column(weights.name)}.cast({self._polars('Float64')})"
            self._lines += [f"table = table.filter({own}.fill_nan(None) > 0)", f"weights = {own}"]
            if (weights != table.get_column(weights.name).filter(data.has_target)).any():
                self._lines.append("weights = weights / weights.mean()")

        used, types = set(X.columns), table.schema  # polars builds these anew at each access
        if any(map(_is_pattern, table.columns)):
            self._lines.append(f"names = {self._code(X.columns)}")
            self._lines.append(f"X = {self._polars('DataFrame')}([table[name] for name in names])")
        elif len(others := [name for name in table.columns if name not in used]) <= X.width and not options.keep:
            self._lines.append(f"X = {_bracketed('table.drop(', map(repr, others), ')')}")
        else:
            self._lines.append(f"X = {_bracketed('table.select(', map(repr, X.columns), ')')}")
        for position, column in enumerate(X):
            if column.dtype != types[column.name]:
                codes = table.get_column(column.name).rename("").filter(data.has_target)
                self._lines.append(f"X.replace_column({position}, {self._as_levels(column, codes)})")

        kinds = [pl.Float64()] if target.dtype.is_decimal() and y.dtype != pl.Float64 else []
        casts = "".join(f".cast({self._polars(str(kind))})" for kind in [*kinds, y.dtype] if kind != target.dtype)
        self._lines += [f"y = {_renamed(y_code + casts, y.name)}", ""]

    def fit(self, model: Any, more: Mapping[str, str]) -> None:
        """Add the code that builds and fits `model`. `more` maps further arguments of its `fit` to their code."""
        arguments = ["X", "y", *(f"{keyword}={code}" for keyword, code in more.items())]
        self._lines += [f"model = {self._code(model, may_be_fitted=True)}", _bracketed("model.fit(", arguments, ")")]
        if (label := getattr(steps_of(model)[-1], "positive_class_", None)) is not None:
            last = "model"
            while hasattr(model, "steps"):
                model, last = model[-1], f"{last}[-1]"
            self._lines.append(f"{last}.set_positive_class({self._code(label)})")
            if (learned := getattr(steps_of(model)[-1], "learned_", None)) and learned.threshold:
                self._lines.append(f"{last}.set_threshold({learned.threshold.probability!r})")

    def _as_levels(self, column: pl.Series, codes: pl.Series) -> str:
        """Return the code that turns a numeric column into its declared categories, in the same order."""
        levels = {code: level for code, level in zip(codes, column, strict=True) if level is not None}
        kind = _bracketed(f"{self._polars('Enum')}(", [self._code(column.dtype.categories.to_list())], ")")  # type: ignore[attr-defined]
        call = _bracketed(".replace_strict(", [self._code(levels), "default=None", f"return_dtype={kind}"], ")")
        return _renamed(_column(column.name) + call, column.name)

    def _polars(self, name: str) -> str:
        self._imports.add("import polars as pl")
        return f"pl.{name}"

    def _keywords(self, values: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self._code(value)}" for name, value in values.items()]

    def _code(self, value: Any, *, may_be_fitted: bool = False) -> str:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, str, range):
            return repr(value)
        if isinstance(value, list | tuple):
            items = [self._code(item, may_be_fitted=may_be_fitted) for item in value]
            if isinstance(value, list):
                return _bracketed("[", items, "]")
            return f"({items[0]},)" if len(items) == 1 else _bracketed("(", items, ")")
        if isinstance(value, Mapping):
            return _bracketed("{", [f"{self._code(key)}: {self._code(item)}" for key, item in value.items()], "}")
        if inspect.isclass(value) or inspect.isfunction(value):
            return self._name(value)
        if hasattr(value, "get_params") and (may_be_fitted or not hasattr(value, "learned_")):
            settings = value.get_params(deep=False)
        elif is_dataclass(value):
            settings = {field.name: getattr(value, field.name) for field in fields(value)}
        else:
            raise UnwritableError(type(value).__name__)
        steps = [self._code(settings.pop("steps"), may_be_fitted=may_be_fitted)] if "steps" in settings else []
        defaults = inspect.signature(type(value)).parameters
        chosen = {name: own for name, own in settings.items() if repr(own) != repr(defaults[name].default)}
        return _bracketed(f"{self._name(type(value))}(", [*steps, *self._keywords(chosen)], ")")

    def _name(self, thing: Any) -> str:
        """The name of a class or a function under the shortest public module that has it."""
        name, parts = thing.__name__, thing.__module__.split(".")
        for module in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
            if module != "__main__" and getattr(sys.modules.get(module), name, None) is thing:
                if module == "haogua":
                    return f"hg.{name}"
                self._imports.add(f"from {module} import {name}")
                return str(name)
        raise UnwritableError(name)


def _bracketed(opening: str, items: Iterable[str], closing: str) -> str:
    items = list(items)
    if len(line := f"{opening}{', '.join(items)}{closing}") <= _WIDTH and "\n" not in line:
        return line
    lines = [_INDENT + item.replace("\n", f"\n{_INDENT}") + "," for item in items]
    return "\n".join([opening, *lines, closing])


def _is_pattern(name: str) -> bool:
    """Whether polars would take a column's name to stand for other columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def _column(name: str) -> str:
    return f"table[{name!r}]" + (".rename('')" if _is_pattern(name) else "")


def _renamed(code: str, name: str) -> str:
    return f"{code}.rename({name!r})" if _is_pattern(name) else code
