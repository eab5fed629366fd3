"""The public `KDTree`, for nearest-neighbour and radius queries."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Matrix
from haogua.algorithms.neighbors.metrics import Metric
from haogua.algorithms.neighbors.search import LEAF_SIZE, Index
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.distance import METRIC_PARAMETERS, MINKOWSKI_P, check_arguments
from haogua.estimators.base.parameters import SHARED, one_of, threads_of, whole
from haogua.estimators.base.points import check_magnitude
from haogua.explain.neighbors.kd_tree import explain_search, explain_tree
from haogua.tables.encoding import Encoded, encode, encode_to_fit
from haogua.tables.frames import as_one_row, source_of

_ALLOWED = {**SHARED, **METRIC_PARAMETERS, "metric": one_of(*MINKOWSKI_P, "minkowski"), "leaf_size": whole(1)}


class KDTree:
    """A kd-tree for exact nearest-neighbour search. It is fast in up to about ten dimensions.

    Parameters
    ----------
    points : table
        Numbers, with no cell missing.
    leaf_size : int
        The maximum number of points in a leaf. 1 gives the textbook tree: a point at every node, and cycling axes.
    metric : "euclidean", "manhattan", "chebyshev" or "minkowski"
        The distance.
    p : float
        The order of the Minkowski distance.
    n_jobs : int or None
        Threads. The default is all usable cores. No result depends on it.
    """

    def __init__(
        self,
        points: Any,
        leaf_size: int = LEAF_SIZE,
        metric: str = "minkowski",
        *,
        p: float = 2,
        n_jobs: int | None = None,
    ) -> None:
        check_arguments("KDTree", _ALLOWED, leaf_size=leaf_size, metric=metric, p=p, n_jobs=n_jobs)
        table = encode_to_fit(source_of(points)).with_date_style("circles")
        self._schema, self._n_jobs = table.schema, n_jobs
        own_copy = np.array(_coordinates(table), np.float64, order="C")
        self._index = Index(own_copy, Metric(MINKOWSKI_P.get(metric, p)), "kd_tree", leaf_size)
        self._index.tree(threads_of(n_jobs))

    def query(self, X: Any, k: int = 1, return_distance: bool = True) -> Any:
        """The distances and positions of the `k` nearest points to each row: nearest first, ties in row order."""
        distances, rows = self._index.nearest(self._queries(X), self._checked(k), threads_of(self._n_jobs))
        return (distances, rows) if return_distance else rows

    def query_radius(self, X: Any, r: Any, return_distance: bool = False, count_only: bool = False) -> Any:
        """For each row, an array of the positions of the points at most `r` away, nearest first.

        `r` is one radius, or one for each row. `return_distance` gives the positions and then the distances, and
        `count_only` just their number.
        """
        queries, n_threads = self._queries(X), threads_of(self._n_jobs)
        radii = _radii(r, len(queries))
        if count_only:
            return self._index.count_within(queries, radii, n_threads)
        found = self._index.within(queries, radii, n_threads)
        rows, distances = (
            np.fromiter(np.split(flat, found.starts[1:-1]), object, len(queries))
            for flat in (found.rows, found.distances)
        )
        return (rows, distances) if return_distance else rows

    def explain(self) -> Working:
        """Show the tree, and in two dimensions how it partitions the plane."""
        return explain_tree(self._index.tree(), self._schema.names)

    def explain_query(self, point: Any, k: int = 1) -> Working:
        """Show each step of the search for the `k` nearest to one point."""
        queries = self._queries(point)
        if len(queries) != 1:
            raise InputError("table.one_row", rows=len(queries))
        query = queries[0].astype(np.float64)
        return explain_search(self._index, query, *self._index.trace(query, self._checked(k)), self._schema.names)

    def _queries(self, X: Any) -> Matrix:
        is_matrix = isinstance(X, np.ndarray) and X.ndim == 2
        return _coordinates(encode(self._schema, source_of(X if is_matrix else as_one_row(X)), "KDTree"))

    def _checked(self, k: int) -> int:
        check_arguments("KDTree", {"k": whole(1, len(self._index.points))}, k=k)
        return int(k)


def _coordinates(table: Encoded) -> Matrix:
    if others := [column.name for column in table.schema.columns if column.kind not in ("number", "boolean")]:
        raise InputError("neighbors.not_numbers", columns=others)
    if table.values.size and np.isnan(table.values.min()):
        row, position = np.argwhere(np.isnan(table.values))[0]
        raise InputError("neighbors.missing_cell", column=table.schema.names[position], row=int(row) + 1)
    check_magnitude(table.values, table, np.arange(table.values.shape[1]))
    return table.values


def _radii(r: Any, n_queries: int) -> Floats:
    try:
        radii = np.full(n_queries, r, np.float64)
    except (TypeError, ValueError):
        raise InputError("neighbors.bad_radius") from None
    if not (radii >= 0).all():
        raise InputError("neighbors.bad_radius")
    return radii
