"""Histogram-based gradient-boosted decision trees (GBDT), for classification and regression."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.boosting.boosted_trees import BoostedTrees
from haogua.algorithms.boosting.fit import RoundReport
from haogua.algorithms.boosting.losses import GAMMA, LOGISTIC, LOSSES, SOFTMAX, SQUARED, TWEEDIE, Loss
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real
from haogua.estimators.base.supervised import Classifier, Regressor, flat_for_two
from haogua.estimators.boosting.base import FUNCTION, GradientBoosting
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded

_REGRESSION_LOSSES = {spec.name: code for code, spec in LOSSES.items() if not spec.is_classification}


class GradientBoostingClassifier(GradientBoosting, Classifier[BoostedTrees]):
    """Gradient-boosted trees: small trees added one after another, each correcting the errors of those before it.

    A parameter left at "auto" follows the size of the table, and `explain()` shows what it became.

    Parameters
    ----------
    n_estimators : int or "auto"
        The number of rounds, or with early stopping the maximum.
    loss : "log_loss" or a function
        Logistic for two classes and softmax for more. A function `loss(y, raw)` gets class codes and raw scores, and
        returns each row's gradient and hessian, without weights. A model with one can't be saved.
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
    monotonic_cst : dict, list or None
        By column name or position, or for every column in order: 1 if the prediction must not fall as the column
        rises, -1 if it must not rise, and 0 for neither. For two classes it is the probability of the second.
    interaction_cst : list of sets of columns, "pairwise", "no_interactions" or None
        Each branch splits only on the columns of one set. The columns that no set lists make one more set.
    early_stopping : bool or "auto"
        True holds out `validation_fraction` of the rows and keeps the rounds up to their best loss. "auto" uses
        held-out rows only to choose the number of rounds, and then fits on all rows, unless they are over
        200,000, independent and unweighted. It holds none out if `n_estimators` is given and none of the next four is.
    validation_fraction : float, int, None or "auto"
        The fraction or number of rows to hold out. "auto" is 0.2, or from 0.1 to 0.05 for over 200,000 rows. With
        None, the training rows judge the rounds.
    n_iter_no_change : int, None or "auto"
        Stop after this many rounds without a better held-out loss. With None, all rounds are fitted.
    tol : float or "auto"
        The minimum improvement, as a fraction of the starting loss. "auto" is 1e-4.
    scoring : "loss", a scikit-learn scorer or its name, or None
        What judges the rounds. None is accuracy, or for regression R².
    callback : function or None
        Called after each round, except those of the refit, with a record of `round`, `train_score`,
        `validation_score` and `candidate`. If it returns True, no more rounds are tried, and the fit is completed.
    warm_start : bool
        Whether `fit` adds rounds to the fitted model, up to `n_estimators` in all. On the same table, held-out
        rows then stay held out.
    verbose : int
        1 logs every tenth round's scores and 2 every round's, to the logger "haogua.boosting" or standard error.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**GradientBoosting._allowed, "loss": one_of("log_loss") | FUNCTION}

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        loss: Any = "log_loss",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        l2_regularization: float | str = "auto",
        min_split_gain: float = 0.0,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str | None = "auto",
        n_iter_no_change: int | str | None = "auto",
        tol: float | str = "auto",
        scoring: Any = "loss",
        callback: Callable[[RoundReport], Any] | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """The raw scores: for two classes the log odds of the second, and otherwise a score for each class."""
        return self._decision_function(X) if offset is None else flat_for_two(self._raw_with_offset(X, offset))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each row's probability of each class, in the order of `classes_`. `offset` is added to the log odds."""
        return super().predict_proba(X) if offset is None else self._inverse_link(self._raw_with_offset(X, offset))

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return super().predict_log_proba(X) if offset is None else np.log(self.predict_proba(X, offset=offset))

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The most probable class of each row."""
        return super().predict(X) if offset is None else self._decide(self.predict_proba(X, offset=offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Accuracy: the share of rows whose class is predicted correctly."""
        if offset is None:
            return super().score(X, y, sample_weight)
        from sklearn.metrics import accuracy_score  # imported late, since it would slow every start

        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        return float(accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `decision_function` as it is after each round."""
        yield from map(flat_for_two, self._staged_raw(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `predict_proba` as it is after each round."""
        yield from map(self._inverse_link, self._staged_raw(X, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[NDArray[Any]]:
        """Yield `predict` as it is after each round."""
        yield from map(self._decide, self.staged_predict_proba(X, offset=offset))

    def apply(self, X: Any) -> Integers:
        """The node at which each row ends in each tree, with the shape (rows, rounds, trees in a round)."""
        return self._leaves(X).reshape(-1, self.n_estimators_, self.n_trees_per_iteration_)

    @lazy_on_dask
    def _decision_function(self, X: Any) -> Floats:
        return flat_for_two(self._raw_predictions(self._encode(X)))

    def _loss(self, n_classes: int) -> Loss:
        function = self.loss if callable(self.loss) else None
        return Loss(LOGISTIC, function=function) if n_classes == 2 else Loss(SOFTMAX, n_classes, function=function)

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._inverse_link(self._raw_predictions(table))


class GradientBoostingRegressor(GradientBoosting, Regressor[BoostedTrees]):
    """Gradient-boosted trees for regression.

    The parameters are those of `GradientBoostingClassifier`, without `class_weight`, and with these.

    Parameters
    ----------
    loss : "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie" or a function
        They predict the mean, the median, a mean that resists outliers, a quantile, and the mean of a count, of a
        positive amount and of an amount that is often 0. A function `loss(y, raw)` returns each row's gradient and
        hessian, without weights. The model then predicts the raw score, and can't be saved.
    quantile : float or None
        The quantile to predict. If it is None, `alpha` is used.
    alpha : float
        For Huber's loss, the quantile of the absolute residuals beyond which the loss is linear.
    power : float
        For the Tweedie loss, from 1 (Poisson) to 2 (gamma): the variance is proportional to this power of the mean.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **GradientBoosting._allowed,
        "loss": one_of(*_REGRESSION_LOSSES) | FUNCTION,
        "power": real("[1, 2]"),
        "quantile": NONE | real("(0, 1)"),
        "alpha": real("(0, 1)"),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        name: ("loss", one_of(*(spec.name for spec in LOSSES.values() if name in spec.parameters)))
        for name in ("quantile", "alpha")
    } | {"power": ("loss", one_of("tweedie"))}

    power: float

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        loss: Any = "squared_error",
        quantile: float | None = None,
        alpha: float = 0.9,
        power: float = 1.5,
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        l2_regularization: float | str = "auto",
        min_split_gain: float = 0.0,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str | None = "auto",
        n_iter_no_change: int | str | None = "auto",
        tol: float | str = "auto",
        scoring: Any = "loss",
        callback: Callable[[RoundReport], Any] | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """The predicted number for each row. `offset` is added to the raw score, as in `fit`."""
        return super().predict(X) if offset is None else self._inverse_link(self._raw_with_offset(X, offset)[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R²: the share of the target's variance that the predictions account for."""
        if offset is None:
            return super().score(X, y, sample_weight)
        from sklearn.metrics import r2_score

        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        return float(r2_score(y, self.predict(X, offset=offset), sample_weight=sample_weight))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield `predict` as it is after each round."""
        for raw in self._staged_raw(X, offset):
            yield self._inverse_link(raw[:, 0])

    def apply(self, X: Any) -> Integers:
        """The node at which each row ends in each tree, with the shape (rows, rounds)."""
        return self._leaves(X)

    def _loss(self, n_classes: int) -> Loss:
        if callable(self.loss):
            return Loss(SQUARED, function=self.loss)
        code = _REGRESSION_LOSSES[self.loss]
        if code in (GAMMA, TWEEDIE):
            return Loss(code, power=2.0 if code == GAMMA else float(self.power))
        given = [value for name in LOSSES[code].parameters if (value := getattr(self, name)) is not None]
        return Loss(code, quantile=float(given[0])) if given else Loss(code)

    def _predict(self, table: Encoded) -> Floats:
        return self._inverse_link(self._raw_predictions(table)[:, 0])
