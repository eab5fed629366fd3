"""Gradient boosting."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.boosting import defaults
from haogua.algorithms.boosting.backend import Rows
from haogua.algorithms.boosting.fit import Boosted, Stopping, fit_boosted
from haogua.algorithms.boosting.local import LocalRows
from haogua.algorithms.boosting.losses import ABSOLUTE, HUBER, LOGISTIC, POISSON, QUANTILE, SOFTMAX, SQUARED, Loss
from haogua.algorithms.boosting.rounds import Settings
from haogua.algorithms.boosting.target_stats import Census, take_census
from haogua.algorithms.boosting.validation_splits import MOST_ROWS_TO_STRATIFY, Dependence
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.distributed_binning import BinnedShard, bin_shards
from haogua.algorithms.tree.frequency_weights import has_frequency_weights
from haogua.algorithms.tree.histogram.fixed_point import MOST_ROWS
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.contributions import TreeModel, TreeSum
from haogua.estimators.base.estimator import Classifier, Distributable, HoldsOutRows, Learned, Regressor, count_classes
from haogua.estimators.base.groups import grouping_of, grouping_of_shards, groups_of_shards, key_features
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import (
    AUTO,
    FLAG,
    NONE,
    Allowed,
    count_of,
    one_of,
    real,
    seed_of,
    threads_of,
    whole,
)
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import ROW_COUNT, TREE_PARAMETERS, features_a_node, limit_of
from haogua.explain.base.contributions import Scale
from haogua.explain.base.importances import shares_by_column
from haogua.explain.boosting.gradient_boosting import explain_boosting
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_REGRESSION_LOSSES = {
    "squared_error": SQUARED,
    "absolute_error": ABSOLUTE,
    "huber": HUBER,
    "quantile": QUANTILE,
    "poisson": POISSON,
}


def _chosen(value: Any, default: Any) -> Any:
    return default if value == "auto" else value


class _GradientBoosting(HoldsOutRows[Boosted], TreeModel[Boosted], Distributable[Boosted]):
    state_type = Boosted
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
    n_jobs: int | None
    random_state: Any

    def explain(self) -> Working:
        """Show the settings, the loss round by round, and which columns the trees rely on."""
        return explain_boosting(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show what each column of one row added to its answer."""
        return Working(Phrase("contribution.title"), self._contribution_blocks(self._encode_row(row)))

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
    def _loss(self, census: Census) -> Loss: ...

    def _learn(self, training: Training) -> Boosted:
        table, weights, n_threads = training.table, training.weights, threads_of(self.n_jobs)
        binned = bin_table(table.lazy_values, table.schema.level_counts, weights, self.max_bins, n_threads)
        n_classes = len(training.target.labels)

        def dependence() -> Dependence:
            if table.n_rows <= MOST_ROWS_TO_STRATIFY or training.has_groups_or_times:
                return Dependence(training.relations)
            return Dependence(Relations(), key_features(grouping_of(table, training.y, n_classes > 0), table.schema))

        return self._boost(LocalRows(BinnedShard(binned, training.y, weights), n_threads), n_classes, dependence)

    def _learn_sharded(self, table: Sharded) -> Boosted:
        # Imported here, since setting up their kernels would slow every start.
        from haogua.algorithms.boosting.distributed.driver import SpreadRows
        from haogua.algorithms.boosting.distributed.worker import Member

        if table.shards.n_rows > MOST_ROWS:
            raise InputError("distributed.too_many_to_boost", rows=table.shards.n_rows, most=MOST_ROWS)

        def dependence() -> Dependence:
            grouping = grouping_of_shards(table)
            if table.shards.n_rows <= MOST_ROWS_TO_STRATIFY:
                return Dependence(Relations(groups_of_shards(table, grouping)))
            return Dependence(Relations(), key_features(grouping, table.schema))

        # Before the workers are given over to the boosting.
        found = dependence() if self._stops_early(table.shards.n_rows) else Dependence(Relations())
        bins, shards = bin_shards(table.shards, table.schema.level_counts, self.max_bins)
        with shards.crew(Member, threads_of(self.n_jobs)) as crew:
            return self._boost(SpreadRows(crew, bins, shards.n_rows), table.n_classes, lambda: found)

    def _stops_early(self, n_rows: int) -> bool:
        if self.early_stopping != "auto":
            return bool(self.early_stopping)
        return self._asks_to_stop() or (self.n_estimators == "auto" and n_rows >= defaults.FEWEST_ROWS_TO_HOLD_OUT)

    def _asks_to_stop(self) -> bool:
        settings = self.early_stopping, self.validation_fraction, self.n_iter_no_change, self.tol
        return any(setting != "auto" for setting in settings)

    def _boost(self, rows: Rows, n_classes: int, dependence: Callable[[], Dependence]) -> Boosted:
        census, n_features = take_census(rows, n_classes), len(rows.bins.is_category)
        loss, size, stops = self._loss(census), census.weight, self._stops_early(rows.n_rows)
        if stops and not self._asks_to_stop() and not census.has_even_weights and has_frequency_weights(rows):
            stops = False  # holding out a line of a tally would hide a whole outcome
        tunes_rounds = stops and self.n_estimators == "auto"
        # A row is held out whole, so it is one piece of evidence however much it weighs, as in a survey.
        n_rows = rows.n_rows if tunes_rounds else size
        suggested = defaults.suggest(n_rows, n_features, loss, tunes_rounds=tunes_rounds)
        row_weight = size / n_rows
        # Neither of the limits on a tree's size that is left at "auto" may stop it short of one that was given.
        leaves = _chosen(self.max_leaf_nodes, suggested.max_leaf_nodes if self.max_depth is None else None)
        room = n_rows if self.max_leaf_nodes in ("auto", None) else max(1, n_rows // (2 * leaves))
        by_default = [round(min(own, room) * row_weight) for own in suggested.leaf_sizes]
        leaf_sizes = list(dict.fromkeys(count_of(_chosen(self.min_samples_leaf, own), size) for own in by_default))
        settings = Settings(
            learning_rate=float(_chosen(self.learning_rate, suggested.learning_rate)),
            max_leaf_nodes=limit_of(leaves),
            max_depth=limit_of(self.max_depth),
            min_samples_leaf=leaf_sizes[0],
            subsample=float(_chosen(self.subsample, suggested.subsample)),
            max_features=features_a_node(_chosen(self.max_features, suggested.features_a_node), n_features),
            l2_regularization=float(_chosen(self.l2_regularization, suggested.l2_regularization * row_weight)),
            min_split_gain=float(self.min_split_gain),
        )
        patience = int(_chosen(self.n_iter_no_change, defaults.patience(settings.learning_rate)))
        refit = self.early_stopping == "auto"
        share = _chosen(self.validation_fraction, defaults.HELD_OUT_SHARE)
        tolerance = _chosen(self.tol, defaults.TOLERANCE)
        options = [replace(settings, min_samples_leaf=own) for own in leaf_sizes]
        least_level = suggested.least_level * row_weight if self.min_samples_leaf == "auto" else 0.0
        stopping = Stopping(share, patience, tolerance, refit, dependence()) if stops else None
        most_rounds, seed = int(_chosen(self.n_estimators, suggested.most_rounds)), seed_of(self.random_state)
        try:
            return fit_boosted(rows, census, loss, options, least_level, most_rounds, stopping, seed)
        except OverflowError:
            raise InputError("parameter.diverged") from None

    def _check_state(self, learned: Learned[Boosted]) -> None:
        n_classes, code = count_classes(learned), learned.state.loss_code
        require(code in _REGRESSION_LOSSES.values() if n_classes == 0 else code in (LOGISTIC, SOFTMAX), "loss")
        learned.state.check(learned.schema.level_counts, n_classes if n_classes > 2 else 1)

    def _tree_sum(self) -> TreeSum:
        model = self._learned.state
        scale: Scale = "log_odds" if self._target.labels else "logarithm" if model.loss_code == POISSON else "number"
        return TreeSum(model.trees, model.start, 1, scale)


class GradientBoostingClassifier(_GradientBoosting, Classifier[Boosted]):
    """Small trees added one after another, each correcting the errors of those before it.

    A parameter left at "auto" follows the size of the table, and `explain()` shows what it became.

    Parameters
    ----------
    n_estimators : int or "auto"
        The number of rounds, or with early stopping the most.
    loss : "log_loss"
        Logistic for two classes and softmax for more.
    learning_rate : float or "auto"
        The factor on each tree's values.
    max_leaf_nodes, max_depth : int or None
        Limits on each tree. The splits that gain most are made first. Given only a depth, the leaves have no limit.
    min_samples_leaf : int, float or "auto"
        The fewest rows in a leaf, by weight, or their share of the table.
    subsample : float or "auto"
        The share of rows that each round draws.
    max_features : float, int, "sqrt", "log2", None or "auto"
        What share of the features, or how many, each node looks at.
    l2_regularization : float or "auto"
        The penalty λ in a leaf's value, −G / (H + λ).
    min_split_gain : float
        The least rise in the sum of G² / (H + λ) that a split must bring.
    max_bins : int
        The most bins that a number column is cut into.
    early_stopping : bool or "auto"
        True holds out `validation_fraction` of the rows and keeps the rounds up to their best loss. "auto" uses
        held-out rows only to choose the number of rounds, and then fits on all rows. It holds none out if
        `n_estimators` is given and none of the next three is.
    validation_fraction : float or "auto"
        The share of rows to hold out. "auto" is 0.2.
    n_iter_no_change : int or "auto"
        Stop after this many rounds without a better held-out loss.
    tol : float or "auto"
        What counts as better, as a share of the starting loss. "auto" is 1e-4.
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

    def _loss(self, census: Census) -> Loss:
        n_classes = len(census.class_sizes)
        return Loss(LOGISTIC) if n_classes == 2 else Loss(SOFTMAX, n_classes)

    def _predict_proba(self, table: Encoded) -> Floats:
        return probabilities(self._raw_predictions(table))


class GradientBoostingRegressor(_GradientBoosting, Regressor[Boosted]):
    """Gradient boosting for a number.

    The parameters are those of `GradientBoostingClassifier`, without `class_weight`, and with these.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber", "quantile" or "poisson"
        They predict the mean, the median, a mean that resists outliers, a quantile, and the mean of a count.
    quantile : float or None
        The quantile to predict. If it is None, `alpha` is used.
    alpha : float
        For Huber's loss, the share of residuals that count as squares.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_GradientBoosting._allowed,
        "loss": one_of(*_REGRESSION_LOSSES),
        "quantile": NONE | real("(0, 1)"),
        "alpha": real("(0, 1)"),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        "quantile": ("loss", one_of("quantile")),
        "alpha": ("loss", one_of("huber", "quantile")),
    }

    loss: str
    quantile: float | None
    alpha: float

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

    def _loss(self, census: Census) -> Loss:
        code = _REGRESSION_LOSSES[self.loss]
        if code == POISSON and (census.lowest < 0 or census.highest == 0):
            raise InputError("parameter.poisson_target")
        quantile = self.quantile if code == QUANTILE and self.quantile is not None else self.alpha
        return Loss(code, quantile=float(quantile))

    def _predict(self, table: Encoded) -> Floats:
        scores = self._raw_predictions(table)[:, 0]
        return np.exp(scores) if self._learned.state.loss_code == POISSON else scores
