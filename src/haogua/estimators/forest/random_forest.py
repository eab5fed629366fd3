"""Random forests for classification, regression and quantile regression."""

from collections.abc import Callable
from typing import Any

from haogua.estimators.base.multi_output import multi_output
from haogua.estimators.forest.base import ForestClassifier, ForestRegressor


@multi_output
class RandomForestClassifier(ForestClassifier):
    """The average of many deep trees, each grown on a bootstrap sample and a few random columns at each node.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    criterion : "gini", "entropy" or "log_loss"
        The impurity that a split reduces. The last two are the same.
    max_depth, max_leaf_nodes : int or None
        Limits on each tree. With a limit on leaves, the best splits are made first.
    min_samples_split, min_samples_leaf : int or float
        The minimum number of rows in a node that is split, and in a leaf, or their fraction of the table. A row counts
        as often as it is drawn, times its weight.
    min_weight_fraction_leaf : float
        The minimum fraction of the total weight in a leaf.
    max_features : "sqrt", "log2", int, float or None
        The number or fraction of features that each node considers.
    min_impurity_decrease : float
        The minimum decrease in the tree's mean impurity for a split.
    bootstrap : bool
        Whether each tree draws its rows, with replacement. Otherwise it sees them all.
    oob_score : bool or function
        A function of the true and the predicted targets gives `oob_score_`. True and False have no effect: the
        out-of-bag score comes free with the fit, so it is always there.
    max_samples : int, float or None
        How many rows each tree draws, or their fraction of the table.
    ccp_alpha : float
        Each tree is pruned to minimise its mean impurity plus `ccp_alpha` per leaf.
    monotonic_cst : dict, list or None
        For a column, 1 if the prediction must not fall as the column rises, or -1 if it must not rise. For two
        classes, that is the probability of `classes_[1]`.
    max_bins : int
        The maximum number of bins for a numeric column.
    class_weight : dict, "balanced", "balanced_subsample" or None
        A factor on the weight of each class's rows. "balanced_subsample" also balances each tree's own sample.
    categorical : names, positions or a mask
        Number columns to take as categories.
    warm_start : bool
        Whether `fit` keeps the fitted trees, and adds more up to `n_estimators`.
    verbose : int
        Has no effect.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = True,
        max_samples: float | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: int = 255,
        class_weight: Any = None,
        categorical: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())


@multi_output
class RandomForestRegressor(ForestRegressor):
    """A random forest for regression: the mean of many deep trees.

    The parameters are those of `RandomForestClassifier`, without `class_weight`, and with these criteria.

    Parameters
    ----------
    criterion : "squared_error", "friedman_mse", "absolute_error" or "poisson"
        The impurity that a split reduces. The first two are the same. With absolute error a leaf predicts its median.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 0.5,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = True,
        max_samples: float | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: int = 255,
        categorical: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())
