"""`metric="precomputed"`: reading a table of distances as people type it, and checking it.

It is encoded as any table of numbers is, with a column for each training item. New rows have the same columns.
"""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.errors import InputError
from haogua.estimators.base.distance import depends_on_units
from haogua.estimators.base.estimator import Estimator, State
from haogua.estimators.base.training import RowMetadata, Unlabelled
from haogua.tables.cells import CodedCells, as_coded
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import Source, is_pandas, source_of
from haogua.tables.inference import infer_column
from haogua.tables.levels import level_text
from haogua.tables.schema import Column, Schema
from haogua.tables.sparse import is_sparse

# As a share of the largest distance. It allows for the rounding of float32.
_TOLERANCE = 1e-6
_DASHES = frozenset("-–—−")


class TakesMetric(Estimator[State]):
    """A mixin for estimators whose `metric` may be "precomputed"."""

    _needs_symmetry: ClassVar[bool] = True

    @property
    def _metric(self) -> str:
        metric = getattr(self, "metric", None)
        return metric if isinstance(metric, str) else "euclidean"

    @property
    def _is_precomputed(self) -> bool:
        return self._metric == "precomputed"

    def _depends_on_units(self) -> bool:
        return super()._depends_on_units() and depends_on_units(self._metric)

    def _encode_to_fit(self, X: Any) -> Encoded:
        if not self._is_precomputed:
            return super()._encode_to_fit(X)
        self._check_parameters()
        self._refuse_partitioned(X)
        if given := [name for name in ("scale", "categorical") if not self._is_default(name)]:
            raise InputError("neighbors.not_with_metric", name=given[0], metric="precomputed")
        table = X if isinstance(X, Encoded) else _read(X, type(self).__name__)
        if table.n_rows != len(table.schema.features):
            raise InputError("distances.not_square", rows=table.n_rows, columns=len(table.schema.features))
        distances, names = _completed(table), table.schema.names
        slack = _check_cells(distances, names)
        if (own := distances.diagonal()).max() > slack:
            raise InputError("distances.diagonal", item=names[own.argmax()], value=float(own.max()))
        if self._needs_symmetry:
            distances = _symmetric(distances, names, slack)
        distances = np.maximum(distances, 0, order="C")
        np.fill_diagonal(distances, 0)
        return Encoded(table.schema, distances)

    def _encode(self, X: Any) -> Encoded:
        if not self._is_precomputed:
            return super()._encode(X)
        schema = self.schema_
        table = X if isinstance(X, Encoded) else _read_new(X, schema, type(self).__name__)
        distances = _completed(table)
        _check_cells(distances, schema.names)
        return Encoded(schema, np.maximum(distances, 0, order="C"))

    def _rows_to_learn(self, table: Encoded, metadata: RowMetadata) -> Unlabelled:
        if not self._is_precomputed:
            return super()._rows_to_learn(table, metadata)
        # Without names, no column is taken for dates.
        rows = super()._rows_to_learn(Encoded(replace(table.schema, named=False), table.values), metadata)
        return replace(rows, table=Encoded(table.schema, rows.table.values))

    def _summarise(self, X: Any, table: Encoded) -> Self:
        return self if self._is_precomputed else super()._summarise(X, table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_precomputed:
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.allow_nan = tags.input_tags.sparse = False
        return tags


def _source(X: Any) -> Source:
    if is_sparse(X):
        raise InputError("distances.sparse")
    if isinstance(X, list | tuple) and X and all(isinstance(row, list | tuple) for row in X):
        lengths = np.array([len(row) for row in X])
        if (np.diff(lengths) == 1).all():  # a lower triangle, typed as rows that grow
            X = [[*row, *[None] * (lengths[-1] - len(row))] for row in X]
    source = source_of(X)
    return replace(source, column=lambda position: _without_dashes(source, position), listed=None)


def _without_dashes(source: Source, position: int) -> Any:
    """A column in which a dash, as typed on the diagonal, is a blank."""
    cells = source.cells(position)
    if not isinstance(cells, CodedCells) or _DASHES.isdisjoint(map(str, cells.distinct)):
        return source.column(position)
    return np.array([*(None if str(own) in _DASHES else own for own in cells.distinct), None], object)[cells.codes]


def _read(X: Any, model_name: str) -> Encoded:
    source, labels = _source(X), None
    if not source.n_rows:
        raise InputError("table.no_rows", rows=0)
    if len(source.names) == source.n_rows + 1 and _starts_with_names(source):
        source, labels = _without_first(source), _first_cells(source)
    elif is_pandas(X, "DataFrame") and X.index.tolist() != list(range(len(X))):
        labels = [level_text(label) for label in X.index]
    if len(source.names) != source.n_rows:
        raise InputError("distances.not_square", rows=source.n_rows, columns=len(source.names) - _is_text(source))
    schema = Schema(tuple(Column(name, "number") for name in _item_names(source, labels)), source.named)
    return encode(schema, source, model_name)


def _read_new(X: Any, schema: Schema, model_name: str) -> Encoded:
    source, n_items = _source(X), len(schema.columns)
    if not (schema.named and source.named):
        if len(source.names) == n_items + 1 and _is_text(source):
            source = _without_first(source)
        if len(source.names) != n_items:
            raise InputError("distances.other_width", given=len(source.names), model=model_name, expected=n_items)
    return encode(schema, source, model_name)


def _item_names(source: Source, labels: list[str] | None) -> list[str]:
    """In the order of the rows. Where rows and columns have the same names, they are matched by name."""
    if labels is None:
        return source.names
    if not source.named:
        return labels if len(set(labels)) == len(labels) else source.names
    if (headers := set(source.names)) == set(labels):
        return labels
    for label, header in zip(labels, source.names, strict=True):
        if label != header and label in headers:
            raise InputError("distances.other_names", row=label, column=header)
    return source.names


def _is_text(source: Source) -> bool:
    """Whether the first column is."""
    if not source.names:
        return False
    column = infer_column(source.names[0], source.cells(0), as_category=False, keep_integers_apart=False)
    return column.kind in ("category", "text")


def _starts_with_names(source: Source) -> bool:
    return _is_text(source) or set(_first_cells(source)) == set(source.names[1:])


def _first_cells(source: Source) -> list[str]:
    cells = as_coded(source.cells(0))
    return [level_text(cells.distinct[code]) if code >= 0 else "" for code in cells.codes]


def _without_first(source: Source) -> Source:
    names = source.names[1:] if source.named else source.names[:-1]
    return Source(names, source.named, source.n_rows, lambda position: source.column(position + 1))


def _completed(table: Encoded) -> Floats:
    """Fill in a square table's blank diagonal, and mirror its triangle if the other holds only blanks or zeros."""
    distances = np.asarray(table.values, np.float64)
    if distances.shape[0] != distances.shape[1] or np.nan_to_num(distances.diagonal()).any():
        return distances
    is_blank = np.isnan(distances)
    is_filled = ~is_blank & (distances != 0)
    if not np.triu(is_filled).any():
        return np.tril(distances, -1) + np.tril(distances, -1).T
    if not np.tril(is_filled).any():
        return np.triu(distances, 1) + np.triu(distances, 1).T
    return np.where(np.eye(len(distances), dtype=bool), 0.0, distances) if is_blank.any() else distances


def _check_cells(distances: Floats, names: list[str]) -> float:
    """Returns the size of a difference that is only rounding."""
    lowest, highest = distances.min(initial=0), distances.max(initial=0)
    if np.isnan(highest):
        raise InputError("distances.blank", **_first_cell(np.isnan(distances), distances, names))
    if highest > MAX_COORDINATE:
        raise InputError("projection.vast_number", column=names[distances.max(axis=0).argmax()])
    if lowest < -(slack := _TOLERANCE * float(highest)):
        raise InputError("distances.negative", **_first_cell(distances < -slack, distances, names))
    return slack


def _first_cell(is_wrong: Flags, distances: Floats, names: list[str]) -> dict[str, Any]:
    row, column = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
    return {"row": int(row) + 1, "column": names[column], "value": float(distances[row, column])}


def _symmetric(distances: Floats, names: list[str], slack: float) -> Floats:
    gaps = distances - distances.T
    row, column = np.unravel_index(gaps.argmax(), gaps.shape)
    if gaps[row, column] > slack:
        values = {"there": float(distances[row, column]), "back": float(distances[column, row])}
        raise InputError("distances.asymmetric", first=names[row], second=names[column], **values)
    return (distances + distances.T) / 2 if gaps[row, column] else distances
