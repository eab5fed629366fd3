"""Naive Bayes."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts, Shard, one_shard
from haogua.algorithms.naive_bayes.counts import ClassStats, class_stats, merge_earlier, merge_stats, sparse_class_stats
from haogua.algorithms.naive_bayes.posterior import NaiveBayesFit, expected_costs, posterior, sparse_posterior
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import Allowed, real, whole
from haogua.estimators.naive_bayes.batches import Batch, CountsInBatches, Earlier, check_size
from haogua.explain.naive_bayes.classifier import explain_naive_bayes, explain_product
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Schema
from haogua.tables.sparse import is_sparse, to_dense
from haogua.tables.target import Target

# The squares of smaller numbers vanish, and their column would pass for a constant.
_SMALLEST = 1e-150


class NaiveBayes(CountsInBatches[NaiveBayesFit], Distributable[NaiveBayesFit]):
    """Categorical and Gaussian naive Bayes in one model, which takes the columns as independent given the class.

    Missing cells are skipped, in fitting and in predicting.

    Parameters
    ----------
    alpha : float
        Additive smoothing of every count, the classes' included. 1 is Laplace smoothing, and 0 maximum likelihood.
    ddof : 0 or 1
        A class's variance divides by n − ddof, where n is its number of non-missing cells.
    min_variance : float
        The minimum variance of a column within a class, as a share of its variance over all classes. It keeps a column
        that never varies in some class from overruling all the others.
    costs : matrix, dict or None
        `costs[true][decided]`, by position in `classes_` or by label. `predict` then gives the decision of least
        expected cost. What a dict leaves out costs 1 if it is a mistake, and otherwise 0.
    categorical : names, positions or a mask
        Number columns to take as categories.
    """

    state_type = NaiveBayesFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "alpha": real("[0, 1e100]"),
        "ddof": whole(0, 1),
        "min_variance": real("(0, 1]"),
    }

    alpha: float
    ddof: int
    min_variance: float
    costs: Any

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        ddof: int = 1,
        min_variance: float = 1e-4,
        costs: Any = None,
        categorical: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def class_count_(self) -> Floats:
        return self._learned.state.stats.classes

    @property
    def class_prior_(self) -> Floats:
        return self._learned.state.prior.values

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row or, given `costs`, the decision of least expected cost."""
        proba, costs = self.predict_proba(X), self._learned.state.costs
        if costs is None or self._threshold:
            return self._decide(proba)
        best: Integers = expected_costs(proba, costs).argmin(axis=1)
        return self.classes_[best]

    def explain(self) -> Working:
        """Show the prior, the table of each category, and the Gaussians of each number."""
        return explain_naive_bayes(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show the product behind each class's probability, in exact fractions where it is made of counts."""
        return explain_product(self._learned.state, self._encode_row(row), self._target)

    def _encode_to_fit(self, X: Any) -> Encoded:
        # A sparse table's columns are all numbers, whereas true/false ones must be counted.
        return super()._encode_to_fit(to_dense(X) if is_sparse(X) and X.dtype == bool else X)

    def _count(self, batch: Batch, earlier: Earlier[NaiveBayesFit] | None) -> NaiveBayesFit:
        table, target, y, weights = batch
        if table.sparse is None:
            stats = _sharded_stats(one_shard(table.values, weights, y), table.schema, target)
        else:
            check_size(len(target.labels), len(table.schema.columns))
            with np.errstate(over="ignore", invalid="ignore"):
                stats = sparse_class_stats(table.sparse, y, weights, len(target.labels))
        if earlier:
            stats = merge_earlier(stats, earlier.state.stats, earlier.class_places, earlier.feature_places)
        return self._model_of(stats, target)

    def _learn_sharded(self, table: Sharded) -> NaiveBayesFit:
        assert table.target is not None
        return self._model_of(_sharded_stats(table.shards, table.schema, table.target), table.target)

    def _model_of(self, stats: ClassStats, target: Target) -> NaiveBayesFit:
        if not np.isfinite(stats.squares).all():
            raise InputError("naive_bayes.too_large")
        sizes = np.abs(stats.means).max(axis=0)
        if ((sizes > 0) & (sizes < _SMALLEST) & ~stats.squares.any(axis=0)).any():
            raise InputError("naive_bayes.too_small")
        costs = None if self.costs is None else _cost_matrix(self.costs, target)
        return NaiveBayesFit(stats, float(self.alpha), int(self.ddof), float(self.min_variance), costs)

    def _check_state(self, learned: Learned[NaiveBayesFit]) -> None:
        learned.state.check(_level_counts(learned.schema), count_classes(learned))

    def _predict_proba(self, table: Encoded) -> Floats:
        model = self._learned.state
        return posterior(model, table.values) if table.sparse is None else sparse_posterior(model, table.sparse)


def _level_counts(schema: Schema) -> Integers:
    """Each feature's number of levels. A boolean column is a category of two."""
    return np.where([feature.column.kind == "boolean" for feature in schema.features], 2, schema.level_counts)


def _sharded_stats(shards: Parts[Shard], schema: Schema, target: Target) -> ClassStats:
    level_counts, n_classes = _level_counts(schema), len(target.labels)
    check_size(n_classes, int(np.maximum(level_counts, 1).sum()))
    with np.errstate(over="ignore", invalid="ignore"):
        by_shard = shards.map(lambda own: class_stats(own.values, level_counts, own.y, own.weights, n_classes))
        return by_shard.merged(merge_stats)


def _cost_matrix(costs: Any, target: Target) -> Floats:
    n_classes = len(target.labels)
    refusal = InputError("naive_bayes.bad_costs", classes=[level_text(label) for label in target.labels])
    try:
        if isinstance(costs, Mapping):
            matrix = 1 - np.eye(n_classes)
            for true, row in costs.items():
                for decided, cost in row.items():
                    places = match_levels([true, decided], target.labels)
                    if None in places:
                        raise refusal
                    matrix[places[0], places[1]] = cost
        else:
            matrix = np.array(costs, np.float64)
    except (TypeError, ValueError, AttributeError, OverflowError):
        raise refusal from None
    if matrix.shape != (n_classes, n_classes) or not np.isfinite(matrix).all():
        raise refusal
    return matrix
