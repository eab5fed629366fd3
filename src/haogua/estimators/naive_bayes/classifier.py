"""Naive Bayes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts, Shard, one_shard
from haogua.algorithms.naive_bayes.counts import ClassStats, class_stats, merge_earlier, merge_stats
from haogua.algorithms.naive_bayes.posterior import NaiveBayesFit, expected_costs, posterior
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import Allowed, real, whole
from haogua.estimators.base.summaries import grown_summary_for
from haogua.estimators.base.supervised import Classifier
from haogua.estimators.base.training import Training
from haogua.explain.naive_bayes.classifier import explain_naive_bayes, explain_product
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column, Schema
from haogua.tables.target import Target, row_weights

_MAX_COUNTS = 100_000_000
# The squares of smaller numbers vanish, and their column would pass for a constant.
_SMALLEST = 1e-150


class NaiveBayes(Classifier[NaiveBayesFit], Distributable[NaiveBayesFit]):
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
    _date_style = "indicators"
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

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, to the same effect as fitting on all of them at once.

        They may bring new levels and classes. `classes` is needed only if the first rows are all of one class, or if
        `costs` names classes that they lack. Weights are counts of rows, and are never rescaled. The first
        dates of a column fix which of its cycles are used, so give a batch that spans them.
        """
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        known = vars(self).get("learned_")
        table = (
            self._encode_to_fit(X).with_date_style(self._date_style) if known is None else self._encode_more(X, known)
        )
        column, name = self._target_column(y, len(table.values))
        labels = [*(self._target.labels if known else ()), *(() if classes is None else classes)]
        target, codes = self._encode_target(np.array([*column, *labels], object), name)
        weights = row_weights(sample_weight, len(table.values))
        stats = _sharded_stats(one_shard(table.values, weights, codes[: len(weights)]), table.schema, target)
        if known:
            target = replace(self._target, labels=target.labels)
            class_places = codes[len(weights) :][: count_classes(known)].astype(np.int64)
            stats = merge_earlier(stats, known.state.stats, class_places, _places(known.schema, table.schema))
        elif not weights.any():
            raise InputError("table.zero_weights")
        target = target.with_default_positive(stats.classes)
        self._keep(Learned(table.schema, target, self._model_of(stats, target)))
        if known is None:
            return self._summarise(X, table.take(weights > 0))
        self.learned_ = replace(self.learned_, summary=grown_summary_for(self, known.summary, table.take(weights > 0)))
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row or, given `costs`, the decision of least expected cost."""
        proba, costs = self.predict_proba(X), self._learned.state.costs
        best: Integers = proba.argmax(axis=1) if costs is None else expected_costs(proba, costs).argmin(axis=1)
        return self.classes_[best]

    def explain(self) -> Working:
        """Show the prior, the table of each category, and the Gaussians of each number."""
        return explain_naive_bayes(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show the product behind each class's probability, in exact fractions where it is made of counts."""
        return explain_product(self._learned.state, self._encode_row(row), self._target)

    def _learn(self, training: Training) -> NaiveBayesFit:
        return self._learn_sharded(training.as_sharded())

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

    def _encode_more(self, X: Any, known: Learned[NaiveBayesFit]) -> Encoded:
        """Encode by the known schema, extended by any new levels and by columns that were empty until now."""
        self._check_parameters()
        old, new = known.schema, self._encode_to_fit(X).with_date_style(self._date_style).schema
        by_name = dict(zip(new.names if old.named and new.named else old.names, new.columns, strict=False))
        grown = Schema(tuple(_extended(column, by_name.get(column.name, column)) for column in old.columns), old.named)
        table: Encoded = clone(self)._keep(replace(known, schema=grown, summary=None))._encode(X)
        return table

    def _check_state(self, learned: Learned[NaiveBayesFit]) -> None:
        learned.state.check(_level_counts(learned.schema), count_classes(learned))

    def _predict_proba(self, table: Encoded) -> Floats:
        return posterior(self._learned.state, table.values)


def _level_counts(schema: Schema) -> Integers:
    """Each feature's number of levels. A boolean column is a category of two."""
    return np.where([feature.column.kind == "boolean" for feature in schema.features], 2, schema.level_counts)


def _sharded_stats(shards: Parts[Shard], schema: Schema, target: Target) -> ClassStats:
    level_counts, n_classes = _level_counts(schema), len(target.labels)
    if n_classes * np.maximum(level_counts, 1).sum() > _MAX_COUNTS:
        raise InputError("naive_bayes.too_many_counts", classes=n_classes, levels=int(level_counts.sum()))
    with np.errstate(over="ignore", invalid="ignore"):
        by_shard = shards.map(lambda own: class_stats(own.values, level_counts, own.y, own.weights, n_classes))
        return by_shard.merged(merge_stats)


def _extended(old: Column, new: Column) -> Column:
    if old.kind == "empty":
        return replace(new, name=old.name)
    if old.kind != "category":
        return old
    added = [level for level, at in zip(new.levels, match_levels(new.levels, old.levels), strict=True) if at is None]
    return replace(old, levels=(*old.levels, *added))


def _places(old: Schema, grown: Schema) -> Integers:
    place_of = {(feature.source, feature.part): place for place, feature in enumerate(grown.features)}
    return np.array([place_of.get((feature.source, feature.part), -1) for feature in old.features])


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
