"""DBSCAN, or density-based clustering."""

from typing import Any, ClassVar

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.cluster.dbscan import DBSCANFit, fit_dbscan
from haogua.algorithms.cluster.fitted import Clustering
from haogua.algorithms.data.design import Design
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.estimators.base.distance import METRIC_PARAMETERS, SEARCH_PARAMETERS, checked_values, learn_space
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import AUTO, FLAG, Allowed, real, threads_of, whole
from haogua.estimators.base.precomputed import TakesMetric
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.cluster.base import Clusterer, ClusterResult
from haogua.explain.cluster.dbscan import explain_dbscan, nearest_core_blocks
from haogua.tables.encoding import Encoded


class DBSCAN(TakesMetric[Clustering[DBSCANFit]], Clusterer[DBSCANFit]):
    """Finds dense regions of any shape. A row that is in none is noise, with the label -1.

    Clusters are numbered from the largest. A row, old or new, goes with its nearest core row, if that is within `eps`.

    Parameters
    ----------
    eps : float or "auto"
        The radius. "auto" takes it from the knee of the k-distance curve, with k = `min_samples`.
    min_samples : int
        A core row has this many rows within the radius, itself included.
    metric, metric_params, p
        The distance, as for `KNeighborsClassifier`. "gower" suits a table with categories and missing cells.
    algorithm, leaf_size
        They have no effect. The search is exact, by whichever method has the lower estimated cost.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    """

    state_type = Clustering[DBSCANFit]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **METRIC_PARAMETERS,
        **SEARCH_PARAMETERS,
        "eps": AUTO | real("(0, inf)"),
        "min_samples": whole(1),
        "scale": FLAG,
    }

    def __init__(
        self,
        eps: float | str = "auto",
        *,
        min_samples: int = 5,
        metric: str = "minkowski",
        metric_params: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def eps_(self) -> float:
        """The radius that was given, or suggested."""
        return self._method.radius

    @property
    def core_sample_indices_(self) -> Integers:
        return self._method.core_rows

    def explain(self) -> Working:
        """Show the clusters, and the curve from which the radius is suggested."""
        return explain_dbscan(self._learned.state, self.schema_)

    def _cluster(self, rows: Unlabelled, design: Design, points: Floats) -> ClusterResult[DBSCANFit]:
        radius = None if self.eps == "auto" else float(self.eps)
        space = learn_space(rows.table, rows.weights, self.metric, self.p, self.metric_params, scale=bool(self.scale))
        points, n_threads = space.transform(rows.table.values), threads_of(self.n_jobs)
        labels, density = fit_dbscan(space, points, rows.weights, rows.kept, radius, int(self.min_samples), n_threads)
        return ClusterResult(labels, int(labels.max()) + 1, density)

    def _check_state(self, learned: Learned[Clustering[DBSCANFit]]) -> None:
        learned.state.check(learned.schema.level_counts)
        learned.state.method.check(len(learned.state.sizes), learned.schema.level_counts)
        if learned.state.method.space.is_precomputed:
            require(len(learned.state.labels) == len(learned.schema.columns), "number of items")

    def _points(self, table: Encoded) -> Floats:
        return self._method.space.transform(checked_values(table, self._method.space))

    def _labels(self, table: Encoded) -> Integers:
        return self._method.labels_of(self._points(table), threads_of(self.n_jobs))

    def _reasons(self, row: Encoded) -> list[Block]:
        return nearest_core_blocks(self._method, self._points(row))
