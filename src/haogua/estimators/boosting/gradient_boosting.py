"""Histogram-based gradient-boosted decision trees (GBDT), for classification and regression."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.boosting import defaults
from haogua.algorithms.boosting.backend import BoostingData
from haogua.algorithms.boosting.fit import BoostedTrees, EarlyStopping, fit_boosted
from haogua.algorithms.boosting.local import LocalData
from haogua.algorithms.boosting.losses import LOGISTIC, LOSSES, SOFTMAX, Loss
from haogua.algorithms.boosting.rounds import BoostingParams
from haogua.algorithms.boosting.target_stats import TargetStats, target_stats
from haogua.algorithms.boosting.validation_splits import MAX_ROWS_TO_STRATIFY, RowDependence
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.distributed_binning import BinnedShard, bin_shards
from haogua.algorithms.tree.frequency_weights import has_frequency_weights
from haogua.algorithms.tree.histogram.fixed_point import MAX_ROWS
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.contributions import TreeModel, TreeSum
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.groups import grouping_of, grouping_of_shards, groups_of_shards, key_features
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, count_of, one_of, real, seed_of, whole
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import ROW_COUNT, TREE_PARAMETERS, limit_of, max_features_of
from haogua.explain.base.importances import shares_by_column
from haogua.explain.boosting.gradient_boosting import explain_boosting
from haogua.tables.encoding import Encoded

_REGRESSION_LOSSES = {spec.name: code for code, spec in LOSSES.items() if not spec.is_classification}


def _chosen(value: Any, default: Any) -> Any:
    return default if value == "auto" else value


class _GradientBoosting(HoldsOutRows[BoostedTrees], TreeModel[BoostedTrees], Distributable[BoostedTrees]):
    state_type = BoostedTrees
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TREE_PARAMETERS,
        "n_estimators": AUTO | whole(1),
        "learning_rate": AUTO | real("(0, inf)"),
        "max_leaf_nodes": AUTO | TREE_PARAMETERS["max_leaf_nodes"],
        "min_samples_leaf": AUTO | ROW_COUNT,
        "subsample": AUTO | real("(0, 1]"),
        "max_features": AUTO | TREE_PARAMETERS["max_features"],
        "l2_regularization": AUTO | real("[0, inf)"),
        "min_split_gain": real("[0, inf)"),
        "early_stopping": AUTO | FLAG,
        "validation_fraction": AUTO | real("(0, 1)"),
        "n_iter_no_change": AUTO | whole(1),
        "tol": AUTO | real("[0, inf)"),
    }

    n_estimators: int | str
    learning_rate: float | str
    max_leaf_nodes: int | str | None
    max_depth: int | None
    min_samples_leaf: float | str
    subsample: float | str
    max_features: float | str | None
    l2_regularization: float | str
    min_split_gain: float
    max_bins: int
    early_stopping: bool | str
    validation_fraction: float | str
    n_iter_no_change: int | str
    tol: float | str
    random_state: Any

    def explain(self) -> Working:
        """Show the settings, the loss round by round, and which columns the trees rely on."""
        return explain_boosting(self._learned.state, self.schema_, self._target)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits."""
        return shares_by_column(self._learned.state.gain_by_feature, self.schema_)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model. With many classes, each round has a tree for each."""
        return self._learned.state.n_rounds

    @property
    def n_iter_(self) -> int:
        """The same as `n_estimators_`."""
        return self.n_estimators_

    @abstractmethod
    def _loss(self, stats: TargetStats) -> Loss: ...

    def _learn(self, training: Training) -> BoostedTrees:
        table, weights, n_threads = training.table, training.weights, self._threads()
        binned = bin_table(table.lazy_values, table.schema.level_counts, weights, self.max_bins, n_threads)
        n_classes = len(training.target.labels)

        def dependence() -> RowDependence:
            if table.n_rows <= MAX_ROWS_TO_STRATIFY or training.has_groups_or_times:
                return RowDependence(training.relations)
            return RowDependence(Relations(), key_features(grouping_of(table, training.y, n_classes > 0), table.schema))

        return self._boost(LocalData(BinnedShard(binned, training.y, weights), n_threads), n_classes, dependence)

    def _learn_sharded(self, table: Sharded) -> BoostedTrees:
        # Imported here, since setting up their kernels would slow every start.
        from haogua.algorithms.boosting.distributed.driver import DistributedData
        from haogua.algorithms.boosting.distributed.worker import WorkerState

        if table.shards.n_rows > MAX_ROWS:
            raise InputError("distributed.too_many_to_boost", rows=table.shards.n_rows, most=MAX_ROWS)

        def dependence() -> RowDependence:
            grouping = grouping_of_shards(table)
            if table.shards.n_rows <= MAX_ROWS_TO_STRATIFY:
                return RowDependence(Relations(groups_of_shards(table, grouping)))
            return RowDependence(Relations(), key_features(grouping, table.schema))

        # Find the groups now, before boosting occupies the workers.
        found = dependence() if self._stops_early(table.shards.n_rows) else RowDependence(Relations())
        bins, shards = bin_shards(table.shards, table.schema.level_counts, self.max_bins)
        with shards.worker_group(WorkerState, self._threads()) as workers:
            return self._boost(DistributedData(workers, bins, shards.n_rows), table.n_classes, lambda: found)

    def _stops_early(self, n_rows: int) -> bool:
        if self.early_stopping != "auto":
            return bool(self.early_stopping)
        return self._has_stopping_params() or (self.n_estimators == "auto" and n_rows >= defaults.MIN_ROWS_TO_HOLD_OUT)

    def _has_stopping_params(self) -> bool:
        params = self.early_stopping, self.validation_fraction, self.n_iter_no_change, self.tol
        return any(setting != "auto" for setting in params)

    def _boost(self, rows: BoostingData, n_classes: int, dependence: Callable[[], RowDependence]) -> BoostedTrees:
        stats, n_features = target_stats(rows, n_classes), len(rows.bins.is_category)
        loss, size, stops = self._loss(stats), stats.weight, self._stops_early(rows.n_rows)
        if stops and not self._has_stopping_params() and not stats.has_even_weights and has_frequency_weights(rows):
            stops = False  # holding out a row of a frequency table would hide a whole outcome
        tunes_rounds = stops and self.n_estimators == "auto"
        # A row is held out whole, so it counts once however much it weighs, as with survey weights.
        n_rows = rows.n_rows if tunes_rounds else size
        suggested = defaults.suggest(n_rows, n_features, loss, tunes_rounds=tunes_rounds)
        row_weight = size / n_rows
        # A size limit that is left at "auto" must not keep a tree from reaching one that the user gave.
        leaves = _chosen(self.max_leaf_nodes, suggested.max_leaf_nodes if self.max_depth is None else None)
        capacity = n_rows if self.max_leaf_nodes in ("auto", None) else max(1, n_rows // (2 * leaves))
        by_default = [round(min(own, capacity) * row_weight) for own in suggested.leaf_sizes]
        leaf_sizes = list(dict.fromkeys(count_of(_chosen(self.min_samples_leaf, own), size) for own in by_default))
        params = BoostingParams(
            learning_rate=float(_chosen(self.learning_rate, suggested.learning_rate)),
            max_leaf_nodes=limit_of(leaves),
            max_depth=limit_of(self.max_depth),
            min_samples_leaf=leaf_sizes[0],
            subsample=float(_chosen(self.subsample, suggested.subsample)),
            max_features=max_features_of(_chosen(self.max_features, suggested.max_features), n_features),
            l2_regularization=float(_chosen(self.l2_regularization, suggested.l2_regularization * row_weight)),
            min_split_gain=float(self.min_split_gain),
        )
        patience = int(_chosen(self.n_iter_no_change, defaults.patience(params.learning_rate)))
        refit = self.early_stopping == "auto"
        fraction = _chosen(self.validation_fraction, defaults.VALIDATION_FRACTION)
        tolerance = _chosen(self.tol, defaults.TOLERANCE)
        options = [replace(params, min_samples_leaf=own) for own in leaf_sizes]
        min_level_weight = suggested.min_level_weight * row_weight if self.min_samples_leaf == "auto" else 0.0
        stopping = EarlyStopping(fraction, patience, tolerance, refit, dependence()) if stops else None
        max_rounds, seed = int(_chosen(self.n_estimators, suggested.max_rounds)), seed_of(self.random_state)
        try:
            return fit_boosted(rows, stats, loss, options, min_level_weight, max_rounds, stopping, seed)
        except OverflowError:
            raise InputError("parameter.diverged") from None

    def _check_state(self, learned: Learned[BoostedTrees]) -> None:
        n_classes = count_classes(learned)
        require(learned.state.loss.is_classification == (n_classes > 0), "loss")
        learned.state.check(learned.schema.level_counts, n_classes if n_classes > 2 else 1)

    def _tree_sum(self) -> TreeSum:
        model = self._learned.state
        return TreeSum(model.trees, model.start, 1, model.loss.link.scale)


class GradientBoostingClassifier(_GradientBoosting, Classifier[BoostedTrees]):
    """Gradient-boosted trees: small trees added one after another, each correcting the errors of those before it.

    A parameter left at "auto" follows the size of the table, and `explain()` shows what it became.

    Parameters
    ----------
    n_estimators : int or "auto"
        The number of rounds, or with early stopping the maximum.
    loss : "log_loss"
        Logistic for two classes and softmax for more.
    learning_rate : float or "auto"
        The shrinkage factor on each tree's values.
    max_leaf_nodes, max_depth : int or None
        Limits on each tree. Trees grow leaf-wise, best split first. Given only a depth, the leaves have no limit.
    min_samples_leaf : int, float or "auto"
        The minimum number of rows in a leaf, by weight, or their fraction of the table.
    subsample : float or "auto"
        The fraction of rows that each round draws.
    max_features : float, int, "sqrt", "log2", None or "auto"
        The fraction or number of features that each node considers.
    l2_regularization : float or "auto"
        The penalty λ in a leaf's value, −G / (H + λ).
    min_split_gain : float
        The minimum gain of a split: its increase in the sum of G² / (H + λ).
    max_bins : int
        The maximum number of bins for a numeric column.
    early_stopping : bool or "auto"
        True holds out `validation_fraction` of the rows and keeps the rounds up to their best loss. "auto" uses
        held-out rows only to choose the number of rounds, and then fits on all rows. It holds none out if
        `n_estimators` is given and none of the next three is.
    validation_fraction : float or "auto"
        The fraction of rows to hold out. "auto" is 0.2.
    n_iter_no_change : int or "auto"
        Stop after this many rounds without a better held-out loss.
    tol : float or "auto"
        The minimum improvement, as a fraction of the starting loss. "auto" is 1e-4.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_GradientBoosting._allowed, "loss": one_of("log_loss")}

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        loss: str = "log_loss",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        l2_regularization: float | str = "auto",
        min_split_gain: float = 0.0,
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        n_iter_no_change: int | str = "auto",
        tol: float | str = "auto",
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """The raw scores: for two classes the log odds of the second, and otherwise a score for each class."""
        scores = self._raw_predictions(self._encode(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _loss(self, stats: TargetStats) -> Loss:
        n_classes = len(stats.class_sizes)
        return Loss(LOGISTIC) if n_classes == 2 else Loss(SOFTMAX, n_classes)

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._learned.state.loss.link.inverse(self._raw_predictions(table))


class GradientBoostingRegressor(_GradientBoosting, Regressor[BoostedTrees]):
    """Gradient-boosted trees for regression.

    The parameters are those of `GradientBoostingClassifier`, without `class_weight`, and with these.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber", "quantile" or "poisson"
        They predict the mean, the median, a mean that resists outliers, a quantile, and the mean of a count.
    quantile : float or None
        The quantile to predict. If it is None, `alpha` is used.
    alpha : float
        For Huber's loss, the quantile of the absolute residuals beyond which the loss is linear.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_GradientBoosting._allowed,
        "loss": one_of(*_REGRESSION_LOSSES),
        "quantile": NONE | real("(0, 1)"),
        "alpha": real("(0, 1)"),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        name: ("loss", one_of(*(spec.name for spec in LOSSES.values() if name in spec.parameters)))
        for name in ("quantile", "alpha")
    }

    loss: str

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        alpha: float = 0.9,
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        l2_regularization: float | str = "auto",
        min_split_gain: float = 0.0,
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        n_iter_no_change: int | str = "auto",
        tol: float | str = "auto",
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _loss(self, stats: TargetStats) -> Loss:
        code = _REGRESSION_LOSSES[self.loss]
        if not LOSSES[code].accepts_targets(stats.lowest, stats.highest):
            raise InputError(f"parameter.{self.loss}_target")
        given = [value for name in LOSSES[code].parameters if (value := getattr(self, name)) is not None]
        return Loss(code, quantile=float(given[0])) if given else Loss(code)

    def _predict(self, table: Encoded) -> Floats:
        return self._learned.state.loss.link.inverse(self._raw_predictions(table)[:, 0])
