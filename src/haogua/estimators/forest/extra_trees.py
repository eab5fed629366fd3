"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from collections.abc import Callable
from typing import Any

from haogua.estimators.base.multi_output import multi_output
from haogua.estimators.forest.base import ForestClassifier, ForestRegressor


@multi_output
class ExtraTreesClassifier(ForestClassifier):
    """A forest whose nodes draw one random split for each of a few random columns, and take the best of those.

    A threshold is uniform between the node's least and greatest value, and a category's levels are divided by coin
    tosses. The parameters are those of `RandomForestClassifier`, but by default every tree sees all rows. Out-of-bag
    results need `bootstrap=True`.
    """

    _random_splits = True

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
        bootstrap: bool = False,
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
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for regression, with the splits of `ExtraTreesClassifier`.

    The parameters are those of `RandomForestRegressor`, but by default every tree sees all rows and columns.
    """

    _random_splits = True

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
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
