"""The base class of the preprocessing transformers, which change or add some columns and pass the others through."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.runtime.threads import blocks
from haogua.errors import InputError
from haogua.estimators.base.estimator import Estimator, Learned, State
from haogua.estimators.base.lazy import lazy_transform_on_dask
from haogua.estimators.base.summaries import keeps_summary, prepared_summary, warn_of_mismatches
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import Cells
from haogua.tables.decoding import decoded
from haogua.tables.encoding import Encoded, positions_in
from haogua.tables.frames import Source, as_column, source_of
from haogua.tables.inference import chosen_columns
from haogua.tables.matched import Matched, match_to_fit
from haogua.tables.rebuilding import free_names, table_like
from haogua.tables.schema import Kind, Schema
from haogua.tables.target import Target, as_row_counts, encode_classes, row_weights


@dataclass(frozen=True)
class TrainingTable(Matched):
    """The training table, with the columns that the user chose, if any, and the classes, if the step needs them."""

    weights: Floats
    chosen: Collection[int] | None
    target: Target | None
    classes: Integers

    def present(self, position: int) -> tuple[Floats, Floats]:
        """A column's non-missing values in rows of positive weight, and those weights."""
        numbers = self.numbers(position)
        rows = ~np.isnan(numbers) & (self.weights > 0)
        return (numbers, self.weights) if rows.all() else (numbers[rows], self.weights[rows])

    def position_of(self, column: Any, parameter: str, *kinds: Kind) -> int:
        """Find a column by name or position, and refuse it unless it is of one of `kinds`."""
        [position] = chosen_columns(self.source, [column], parameter)
        found = self.schema.columns[position]
        if kinds and found.kind not in kinds:
            wanted = Phrase(f"preparation.{kinds[0]}_column")
            raise InputError("preparation.wrong_kind", parameter=parameter, column=found.name, wanted=wanted)
        return position

    def by_column(self, values: Mapping[Any, Any], parameter: str, *kinds: Kind) -> dict[int, Any]:
        return {self.position_of(column, parameter, *kinds): value for column, value in values.items()}

    def number_columns(self) -> list[int]:
        """The chosen columns, which must hold numbers, or else all that do."""
        if self.chosen is not None:
            return [self.position_of(position, "columns", "number") for position in sorted(self.chosen)]
        return self.columns_of_kind("number")

    def columns_of_kind(self, *kinds: Kind) -> list[int]:
        """The chosen columns (by default all) that are of one of `kinds`."""
        positions = range(len(self.schema.columns)) if self.chosen is None else sorted(self.chosen)
        return [position for position in positions if self.schema.columns[position].kind in kinds]


@lazy_transform_on_dask
class Preprocessor(TransformerMixin, Estimator[State]):  # type: ignore[misc]
    """A subclass defines what it learns, and which columns it changes and adds."""

    columns: Any = None
    categorical: Any

    @abstractmethod
    def _learn(self, sample: TrainingTable) -> State: ...

    def _changed(self, table: Matched) -> dict[int, Cells]:
        return {}

    def _added(self, table: Matched) -> list[Cells]:
        return []

    def _added_names(self, names: list[str]) -> list[str]:
        return []

    def _needs_classes(self) -> bool:
        return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._needs_classes()
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the training rows. A `sample_weight` of 2 means the row twice."""
        self._check_parameters()
        self._refuse_partitioned(X)
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        source = _by_columns(_as_table(X))
        chosen = None if self.columns is None else chosen_columns(source, self.columns, "columns")
        table = match_to_fit(source, chosen_columns(source, self.categorical, "categorical"), chosen)
        weights = as_row_counts(row_weights(sample_weight, source.n_rows))
        target, classes = self._classes_in(y, source.n_rows) if self._needs_classes() else (None, np.empty(0))
        sample = TrainingTable(table.schema, source, table.positions, weights, chosen, target, classes.astype(np.int64))
        state = self._learn(sample)
        summary = prepared_summary(table, weights > 0) if keeps_summary(X) else None
        return self._keep(Learned(table.schema, target, state, summary))

    def transform(self, X: Any) -> Any:
        """The training table's columns, prepared, as a table of the same library as `X`."""
        table = self._match(X := self._as_read(_as_table(X)))
        warn_of_mismatches(self, table)
        return self._rebuilt(X, table, self._changed(table), self._added(table))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` gives."""
        return np.array(self._names_out(self._input_names(input_features)), object)

    def _names_out(self, names: list[str]) -> list[str]:
        return [*names, *free_names(self._added_names(names), names)]

    def _match(self, X: Any) -> Matched:
        schema, source = self.schema_, _by_columns(X)
        return Matched(schema, source, positions_in(source, schema, type(self).__name__))

    def _rebuilt(self, X: Any, table: Matched, changed: Mapping[int, Cells], added: Iterable[Cells] = ()) -> Any:
        names = table.schema.names if table.schema.named else table.source.names
        columns = [changed.get(position) or table.column(position) for position in range(len(names))]
        return table_like(X, dict(zip(self._names_out(names), [*columns, *added], strict=True)))

    def _classes_in(self, y: Any, n_rows: int) -> tuple[Target, Floats]:
        if y is None:
            raise InputError("preparation.needs_classes", model=type(self).__name__)
        if (column := as_column(y)).shape != (n_rows,):
            raise InputError("table.target_shape", rows=n_rows, shape=str(column.shape))
        return encode_classes(column, None)


def _as_table(X: Any) -> Any:
    return decoded(X) if isinstance(X, Encoded) else X


def _by_columns(X: Any) -> Source:
    source = source_of(X)
    if source.matrix is None or source.matrix.flags.f_contiguous:
        return source
    # Each column is read several times, so transpose to column-major order first, in cache-sized blocks.
    matrix = np.empty_like(source.matrix, order="F")
    for rows in blocks(len(matrix), 1024):
        matrix[rows] = source.matrix[rows]
    return source_of(matrix)


def require_columns(positions: Iterable[int], schema: Schema, *kinds: Kind) -> None:
    """Validate a loaded record: `positions` must be columns of the schema, of one of `kinds`."""
    for position in positions:
        require(0 <= position < len(schema.columns) and (not kinds or schema.columns[position].kind in kinds), "column")
