"""Feature engineering: adding ratios, products and the parts of dates to a table."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.preprocessing.features import DatePart, NewFeature, combine, date_part
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import Allowed, one_of
from haogua.estimators.preprocessing.base import Preprocessor, TrainingTable, require_columns
from haogua.explain.preprocessing.transformers import explain_features
from haogua.phrases import Phrase
from haogua.tables.cells import Cells, PlainCells, is_missing
from haogua.tables.matched import Matched
from haogua.tables.schema import Kind

MAX_PAIRS = 5000

_NUMBERS: tuple[Kind, ...] = ("number", "boolean")
_DATES: tuple[Kind, ...] = ("date", "datetime")
_PARTS = get_args(DatePart)
_PAIRS = one_of(None, "all") | Allowed(
    lambda value: isinstance(value, list | tuple) and all(isinstance(p, list | tuple) and len(p) == 2 for p in value),
    Phrase("preparation.pairs"),
)


@dataclass(frozen=True)
class Features:
    built: tuple[NewFeature, ...]


class FeatureBuilder(Preprocessor[Features]):
    """Adds ratios, products and the parts of dates after a table's own columns.

    Parameters
    ----------
    ratios, products : a list of pairs of columns, "all" or None
        Each pair adds a column named `a/b` or `a*b`. "all" takes each pair of number columns once. Division by zero
        gives a missing cell.
    date_parts : a list of "year", "quarter", "month", "week", "day", "day_of_year", "weekday", "weekend" and "hour"
        Each adds a column named like `sold_month` for each date column. Monday is 1, and weeks are those of ISO 8601.
    columns : names, positions or a mask
        The columns that "all" and `date_parts` draw on. The default is all.
    categorical : names, positions or a mask
        Number columns to take as categories, and so to leave out of "all".
    """

    state_type = Features
    _allowed: ClassVar[dict[str, Allowed]] = {
        "ratios": _PAIRS,
        "products": _PAIRS,
        "date_parts": Allowed(
            lambda value: value is None or (isinstance(value, list | tuple) and all(part in _PARTS for part in value)),
            Phrase("preparation.list_of", options=_PARTS),
        ),
    }

    ratios: Any
    products: Any
    date_parts: Any

    def __init__(
        self,
        ratios: Any = None,
        *,
        products: Any = None,
        date_parts: Any = ("year", "month", "weekday"),
        columns: Any = None,
        categorical: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show each new column, what it is made from, and how many training rows it leaves blank."""
        names = self._names_out(self.schema_.names)[self.n_features_in_ :]
        return explain_features(self._learned.state.built, names, self.schema_)

    def _learn(self, sample: TrainingTable) -> Features:
        dates = sample.columns_of_kind(*_DATES)
        wanted = [
            *_pairs(sample, "ratio", self.ratios),
            *_pairs(sample, "product", self.products),
            *(NewFeature(part, (position,)) for position in dates for part in self.date_parts or ()),
        ]
        numbers = cache(sample.numbers)
        blanks = {built: float(sample.weights[is_missing(_cells_of(built, numbers))].sum()) for built in wanted}
        return Features(tuple(replace(built, blanks=weight) for built, weight in blanks.items()))

    def _check_state(self, learned: Learned[Features]) -> None:
        for built in learned.state.built:
            is_part = built.operation in _PARTS
            require(len(built.columns) == (1 if is_part else 2), "columns of a feature")
            require_columns(built.columns, learned.schema, *(_DATES if is_part else _NUMBERS))

    def _added(self, table: Matched) -> list[Cells]:
        numbers = cache(table.numbers)
        return [_cells_of(built, numbers) for built in self._learned.state.built]

    def _added_names(self, names: list[str]) -> list[str]:
        return [built.name(names) for built in self._learned.state.built]


def _pairs(sample: TrainingTable, operation: Literal["ratio", "product"], given: Any) -> list[NewFeature]:
    parameter = f"{operation}s"
    if given == "all":
        positions = sample.columns_of_kind("number")
        if (count := len(positions) * (len(positions) - 1) // 2) > MAX_PAIRS:
            raise InputError("preparation.too_many_pairs", parameter=parameter, count=count, most=MAX_PAIRS)
        return [NewFeature(operation, pair) for pair in itertools.combinations(positions, 2)]
    return [
        NewFeature(operation, tuple(sample.position_of(column, parameter, *_NUMBERS) for column in pair))
        for pair in given or ()
    ]


def _cells_of(built: NewFeature, numbers: Callable[[int], Floats]) -> PlainCells:
    if built.operation not in _PARTS:
        return PlainCells(combine(built.operation, *map(numbers, built.columns)))
    elapsed = numbers(built.columns[0])
    values = date_part(built.operation, np.nan_to_num(elapsed))
    return PlainCells(values.astype(bool) if built.operation == "weekend" else values, np.isnan(elapsed))
