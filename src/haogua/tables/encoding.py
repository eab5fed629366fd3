"""Encoding a table as one matrix of numbers and category codes. The same code runs at fit and at predict."""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.errors import HaoguaWarning, InputError, warn
from haogua.phrases import Phrase
from haogua.tables import date_features as dates
from haogua.tables.cells import Cells, CodedCells, PlainCells, as_coded, as_plain, cells_of, is_blank, parse_iso
from haogua.tables.columnar import ColumnarMatrix, LazyValues, StoredColumn, rows_at
from haogua.tables.date_features import DateStyle
from haogua.tables.frames import CellGetter, Source
from haogua.tables.free_text.cells import Texts
from haogua.tables.free_text.features import TextFeatures
from haogua.tables.inference import chosen_columns, infer_column
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column, Schema
from haogua.tables.sparse import SparseMatrix

Numbers = NDArray[np.float64]

_LARGEST_EXACT = 2**53
# Up to here, a loop over the cells is quicker than the calls to NumPy and the frame's library that a column takes.
_FEW_ROWS = 8
_PROBE_ROWS = 4
_FLOATS = frozenset({float, np.float64, np.float32})
_INTEGERS = frozenset({int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])})


@dataclass(frozen=True)
class Encoded:
    """A matrix of shape (rows, features) with its schema. It holds numbers, category codes, and NaN for missing."""

    schema: Schema
    lazy_values: LazyValues
    """`values` without copying the frame, for callers that read one column or one block of rows at a time."""
    texts: Mapping[str, Texts] = field(default_factory=dict, kw_only=True)
    """The cells of each text column, by its name, since they can't be recovered from its features."""

    @cached_property
    def values(self) -> NDArray[np.floating[Any]]:
        return self.lazy_values if isinstance(self.lazy_values, np.ndarray) else self.lazy_values[:]

    @property
    def sparse(self) -> Any:
        """The `csr_array`, if the table is one. Otherwise None. Reading `values` would make it dense."""
        return self.lazy_values.csr if isinstance(self.lazy_values, SparseMatrix) else None

    def dense(self) -> "Encoded":
        return self if self.sparse is None else Encoded(self.schema, self.values)

    @property
    def n_rows(self) -> int:
        return len(self.lazy_values)

    @property
    def cells(self) -> LazyValues:
        """`first_features` without copying the frame."""
        schema, lazy_values = self.schema, self.lazy_values
        if len(schema.features) == len(schema.columns) and not schema.has_date_features:
            return lazy_values
        columns: list[StoredColumn] = [
            lazy_values[:, first]
            if column.date_features is None
            else dates.collapse(column, self.values[:, first : first + len(column.parts)])
            for column, first in zip(schema.columns, schema.first_positions, strict=True)
        ]
        return ColumnarMatrix(columns, self.n_rows, np.float64)

    def sample(self, rows: NDArray[np.int64]) -> "Encoded":
        """A few rows, without the copy of a whole frame that `take` makes."""
        return Encoded(self.schema, rows_at(self.lazy_values, rows), texts=self._texts_at(rows))

    def take(self, rows: NDArray[Any]) -> "Encoded":
        """Some rows, by position or by mask."""
        values = self.values[rows] if self.sparse is None else SparseMatrix(self.sparse[rows])
        return Encoded(self.schema, values, texts=self._texts_at(rows))

    def select(self, columns: NDArray[np.int64]) -> "Encoded":
        """Some of the user's columns, by ascending position."""
        if len(columns) == len(self.schema.columns):
            return self
        if self.sparse is not None:
            return Encoded(self.schema.select(columns), SparseMatrix(self.sparse[:, columns]))
        sources = [feature.source for feature in self.schema.features]
        schema, values = self.schema.select(columns), self.values[:, np.isin(sources, columns)]
        return Encoded(schema, values, texts={name: own for name, own in self.texts.items() if name in schema.names})

    def first_features(self) -> NDArray[np.floating[Any]]:
        """A matrix of shape (rows, input columns). A date gives its elapsed time, which determines its other parts."""
        if not self.schema.has_date_features:
            return self.values[:, self.schema.first_positions]
        return np.column_stack(
            [dates.collapse(*pair) for pair in zip(self.schema.columns, self._by_column(), strict=True)]
        )

    def with_date_style(self, style: DateStyle) -> "Encoded":
        """The table with date features chosen for a model of this style, from these rows."""

        def times_of(position: int) -> Numbers:
            first = self.schema.first_positions[position]
            return dates.distinct_times(self.schema.columns[position], self.lazy_values[:, first])

        return self.like(dated_schema(self.schema, style, lambda: self.lazy_values[:_PROBE_ROWS], times_of))

    def like(self, schema: Schema) -> "Encoded":
        """The table with the date and text features of another schema of the same columns."""
        table = self
        for position in self.schema.text_positions if self.texts else ():
            if (wanted := schema.columns[position].text_features) != self.schema.columns[position].text_features:
                features = self.texts[self.schema.names[position]].features(wanted)
                table = table.with_text_features(position, wanted, features)
        return table if self.schema.has_date_features or not schema.has_date_features else table._dated_like(schema)

    def with_text_features(
        self, position: int, learned: TextFeatures | None, features: list[NDArray[Any]]
    ) -> "Encoded":
        """The table with other features in place of those of one text column."""
        columns, first = list(self.schema.columns), self.schema.first_positions[position]
        stored: list[StoredColumn] = [self.lazy_values[:, feature] for feature in range(len(self.schema.features))]
        stored[first : first + len(columns[position].parts)] = features
        columns[position] = replace(columns[position], text_features=learned)
        return _as_columnar(Schema(tuple(columns), self.schema.named), stored, self.n_rows, self.texts)

    def _texts_at(self, rows: NDArray[Any]) -> dict[str, Texts]:
        return {name: own.take(rows) for name, own in self.texts.items()}

    def _dated_like(self, schema: Schema) -> "Encoded":
        features: list[NDArray[Any]] = []
        for column, own in zip(schema.columns, self._by_column(), strict=True):
            features += list(own.T) if column.date_features is None else dates.expand(column, own[:, 0])
        return Encoded(schema, np.array(features, np.float64).T, texts=self.texts)

    def _by_column(self) -> list[NDArray[Any]]:
        return np.split(self.values, self.schema.first_positions[1:], axis=1)


def dated_schema(
    schema: Schema, style: DateStyle, first_rows: Callable[[], NDArray[Any]], times_of: Callable[[int], Numbers]
) -> Schema:
    """Choose each date column's features. `times_of` gives its `distinct_times`. An unnamed array has no dates."""
    if style == "calendar" or schema.has_date_features or (schema.is_plain and not schema.named):
        return schema
    columns, some_rows = list(schema.columns), first_rows()[:, schema.first_positions]
    for position in np.flatnonzero(dates.may_be_dates(schema.columns, some_rows)).tolist():
        features = dates.choose_features(columns[position], times_of(position), style)
        columns[position] = replace(columns[position], date_features=features)
    return Schema(tuple(columns), schema.named)


def encode_to_fit(source: Source, categorical: Any = None, *, keep_integers_apart: bool = False) -> Encoded:
    if not source.names or not source.n_rows:
        raise InputError("table.no_rows" if source.names else "table.no_columns", rows=source.n_rows)
    categories = chosen_columns(source, categorical, "categorical")
    if (source.matrix is not None or source.sparse is not None) and not categories:
        return encode(Schema.of_numbers(source.names, source.named), source, "")
    columns, features, texts = [], [], dict[str, Texts]()
    for position, name in enumerate(source.names):
        own = source.column(position)
        cells = cells_of(own, name)
        column = infer_column(name, cells, as_category=position in categories, keep_integers_apart=keep_integers_apart)
        columns.append(column)
        features += _features_of(own, cells, column, [], texts)
    return _as_columnar(Schema(tuple(columns), source.named), features, source.n_rows, texts)


def positions_in(source: Source, schema: Schema, model_name: str) -> list[int]:
    """Where each of the schema's columns is in a table."""
    if schema.named and source.named:
        position_of = {name: position for position, name in enumerate(source.names)}
        if absent := [name for name in schema.names if name not in position_of]:
            raise InputError("table.absent_columns", columns=absent)
        return [position_of[name] for name in schema.names]
    if source.numbered and set(schema.names) <= set(map(str, range(len(source.names)))):
        return [int(name) for name in schema.names]
    if len(source.names) != len(schema.columns):
        raise InputError("table.wrong_width", given=len(source.names), model=model_name, expected=len(schema.columns))
    if source.named and all(name.isdecimal() for name in source.names):
        in_order = [str(position) for position in range(len(source.names))]
        if source.names != in_order and set(source.names) == set(in_order):
            raise InputError("table.shuffled_numbers", columns=source.names)
    return list(range(len(source.names)))


def encode(schema: Schema, source: Source, model_name: str) -> Encoded:
    positions = positions_in(source, schema, model_name)
    if source.matrix is not None and schema.is_plain:
        return Encoded(schema, _checked_matrix(source.matrix, schema))
    if source.sparse is not None and schema.is_plain:
        return Encoded(schema, source.sparse)
    features, unseen, texts = list[Any](), list[Phrase](), dict[str, Texts]()
    listed = source.listed if 0 < source.n_rows <= _FEW_ROWS else None
    for column, position in zip(schema.columns, positions, strict=True):
        if listed and (numbers := _encode_few_cells(listed, position, column)):
            features.append(numbers)
        else:
            own = source.column(position)
            features += _features_of(own, cells_of(own, source.names[position]), column, unseen, texts)
    if unseen:
        warn(HaoguaWarning("table.unseen_levels", columns=unseen), stacklevel=3)
    if listed and features:
        return Encoded(schema, np.array(features, np.float64).T, texts=texts)
    return _as_columnar(schema, features, source.n_rows, texts)


def numbers_of(cells: Cells, column: Column) -> Numbers:
    """The cells of a number column. Text is accepted where it spells a number."""
    if isinstance(cells, CodedCells):
        plain = as_plain(cells)
        if plain is None:
            return _map_to_rows([_parse_number(value, column) for value in cells.distinct], cells)
        cells = plain
    values, missing = cells.values, cells.missing
    if values.dtype.kind in "mM":
        raise _wrong_cell(column, values[0])
    if column.origin and values.dtype.kind in "iu":
        values = values.astype(object) - column.origin
    elif column.origin:
        values = values - column.origin
    numbers = values.astype(np.float64)
    if missing is not None:
        numbers[missing] = np.nan
    _refuse_infinity(numbers, column)
    return numbers


def _checked_matrix(matrix: NDArray[Any], schema: Schema) -> NDArray[Any]:
    # One pass, and no copy the size of the table. A sum is finite unless a cell is infinite, missing or vast.
    if math.isfinite(np.einsum("rf->", matrix)):
        return matrix
    if np.isinf([np.fmax.reduce(matrix, axis=None), np.fmin.reduce(matrix, axis=None)]).any():  # these skip NaN
        for values, column in zip(matrix.T, schema.columns, strict=True):
            _refuse_infinity(values, column)
    return matrix


def _refuse_infinity(numbers: NDArray[Any], column: Column) -> None:
    if (is_infinite := np.isinf(numbers)).any():
        row = int(is_infinite.argmax())
        raise InputError("table.infinity", column=column.name, example=str(numbers[row]), row=row + 1)


def _as_columnar(schema: Schema, features: list[StoredColumn], n_rows: int, texts: Mapping[str, Texts]) -> Encoded:
    is_single = schema.is_plain and all(
        own.dtype == (pl.Float32 if isinstance(own, pl.Series) else np.float32) for own in features
    )
    return Encoded(schema, ColumnarMatrix(features, n_rows, np.float32 if is_single else np.float64), texts=texts)


def _features_of(
    own: Any, cells: Cells, column: Column, unseen: list[Phrase], texts: dict[str, Texts]
) -> list[StoredColumn]:
    """Encode one column, and add to `unseen` and `texts`. `own`, its Series or array, is kept if that saves a copy."""
    if column.kind == "text":
        texts[column.name] = Texts.of(cells)
        return list(texts[column.name].features(column.text_features))
    if column.date_features is not None:
        first = _features_of(own, cells, replace(column, date_features=None), unseen, texts)[0]
        return list(dates.expand(column, np.asarray(first)))
    if column.kind == "empty" or is_blank(cells):
        return [np.full(len(own), np.nan, np.float32)] * len(column.parts)
    if column.kind == "category":
        return [_codes_of(as_coded(cells), column, unseen)]
    if column.kind in ("number", "boolean"):
        if not (isinstance(cells, PlainCells) and _is_encoded_already(cells, column)):
            return [numbers_of(cells, column)]
        if cells.values.dtype.kind == "f":
            _refuse_infinity(cells.values, column)
        return [own if _is_copied_for_numpy(own, cells) else cells.values]
    if column.kind == "time":
        coded = as_coded(cells)
        return [_map_to_rows([_parse_hour(value, column) for value in coded.distinct], coded)]
    if column.kind == "duration":
        return [_temporal(cells, column, "m").values / np.timedelta64(1, "s")]
    return list(_date_parts(_temporal(cells, column, "M"), column)[: len(column.parts)])


def _is_encoded_already(cells: PlainCells, column: Column) -> bool:
    values = cells.values
    if column.origin or cells.missing is not None:
        return False
    if values.dtype.kind in "iu":
        return max(-int(values.min()), int(values.max())) <= _LARGEST_EXACT
    return values.dtype in (np.float32, np.float64, np.bool_)


def _is_copied_for_numpy(own: Any, cells: PlainCells) -> bool:
    """Whether a polars column holds the same numbers as the cells, only in chunks or with nulls."""
    if not (isinstance(own, pl.Series) and (own.n_chunks() > 1 or own.has_nulls())):
        return False
    return cells.values.dtype.kind != "f" or own.dtype in (pl.Float32, pl.Float64)


def _encode_few_cells(listed: CellGetter, position: int, column: Column) -> list[float] | None:
    """Fast path for a few cells that are all finite numbers, exact training levels or missing. Otherwise None."""
    if column.kind not in ("number", "boolean", "category") or column.origin or column.date_features:
        return None
    numbers = []
    for cell in listed(position):
        kind, number = type(cell), math.inf
        if cell is None or (kind in _FLOATS and cell != cell):
            number = math.nan
        elif column.levels:
            if kind is str or kind in _INTEGERS:
                number = column.code_of.get(str(cell), math.inf)
        elif kind in _FLOATS or kind in (bool, np.bool_) or (kind in _INTEGERS and abs(int(cell)) <= _LARGEST_EXACT):
            number = float(cell)
        if math.isinf(number):
            return None
        numbers.append(number)
    return numbers


def _map_to_rows(
    by_distinct: list[float], cells: CodedCells, dtype: type[np.floating[Any]] = np.float64
) -> NDArray[Any]:
    return np.array([*by_distinct, np.nan], dtype).take(cells.codes)


def _codes_of(cells: CodedCells, column: Column, unseen: list[Phrase]) -> NDArray[np.float32]:
    matches = match_levels(cells.distinct, column.levels)
    if None in matches:
        counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(matches))
        unseen_codes = [position for position, match in enumerate(matches) if match is None and counts[position]]
        if unseen_codes:
            names = [level_text(cells.distinct[position]) for position in unseen_codes]
            unseen.append(
                Phrase("table.unseen_in", column=column.name, values=names, rows=int(counts[unseen_codes].sum()))
            )
    return _map_to_rows([np.nan if match is None else match for match in matches], cells, np.float32)


def _wrong_cell(column: Column, value: object) -> InputError:
    return InputError(
        "table.wrong_cell", column=column.name, example=str(value), kind=Phrase(f"table.{column.kind}_cells")
    )


def _parse_number(value: Any, column: Column) -> float:
    text = level_text(value).strip().casefold()
    if column.kind == "boolean" and text in ("false", "true"):
        return float(text == "true")
    try:
        number = float(int(text) - column.origin) if text.isdecimal() else float(text or "nan") - column.origin
    except (ValueError, OverflowError):
        raise _wrong_cell(column, value) from None
    if np.isinf(number):
        raise _wrong_cell(column, value)
    return number


def _parse_hour(value: Any, column: Column) -> float:
    try:
        time = value if isinstance(value, dt.time) else dt.time.fromisoformat(value)
    except (ValueError, TypeError):
        raise _wrong_cell(column, value) from None
    return time.hour + time.minute / 60 + (time.second + time.microsecond / 1e6) / 3600


def _temporal(cells: Cells, column: Column, numpy_kind: str) -> PlainCells:
    """Dates or durations, from their own types or, for dates, from ISO text."""
    if isinstance(cells, CodedCells):
        coded = CodedCells(cells.codes, [_parse_date(value, column) for value in cells.distinct])
        cells = as_plain(coded) or coded
    if isinstance(cells, CodedCells) or cells.values.dtype.kind != numpy_kind:
        raise _wrong_cell(column, as_coded(cells).distinct[0])
    return cells


def _parse_date(value: object, column: Column) -> object:
    try:
        return parse_iso(value) if isinstance(value, str) else value
    except ValueError:
        raise _wrong_cell(column, value) from None


def _date_parts(cells: PlainCells, column: Column) -> Numbers:
    """The `calendar_parts`, in the training table's time zone."""
    times = cells.values.astype("datetime64[us]")
    if cells.time_zone:
        zoned = pl.Series(times).dt.replace_time_zone("UTC").dt.convert_time_zone(column.time_zone or cells.time_zone)
        times = zoned.dt.replace_time_zone(None).to_numpy()
    return dates.calendar_parts(times)
