"""CART: binary decision trees for classification and regression."""

from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.tree.exact.cart_search import CartParams
from haogua.algorithms.tree.exact.fit import SingleTree
from haogua.algorithms.tree.exact.row_scan import IMPURITIES, ScanParams
from haogua.algorithms.tree.exact.structure import TreeData
from haogua.algorithms.tree.histogram.splitting import ENTROPY, SQUARES, SplitConstraints
from haogua.errors import InputError
from haogua.estimators.base.constraints import MONOTONIC_CST, monotonic_directions
from haogua.estimators.base.multi_output import multi_output
from haogua.estimators.base.node_arrays import NodeArrays, as_sklearn_tree, node_arrays
from haogua.estimators.base.parameters import Allowed, one_of
from haogua.estimators.base.supervised import Classifier, Regressor
from haogua.estimators.base.tree_parameters import growth_limits, max_features_of, min_leaf_weight_of
from haogua.estimators.tree.base import SingleTreeModel
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

# Friedman's criterion for a split is its decrease in squared error.
_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


class _DecisionTree(SingleTreeModel):
    _method = "cart"
    _allowed: ClassVar[dict[str, Allowed]] = {
        **SingleTreeModel._allowed,
        "splitter": one_of("best", "random"),
        "monotonic_cst": MONOTONIC_CST,
    }

    criterion: str
    splitter: str
    monotonic_cst: Any
    max_features: float | str | None
    min_impurity_decrease: float

    @property
    def tree_(self) -> NodeArrays:
        """The pruned tree as scikit-learn's read-only arrays. A tree that splits a category or a date has none."""
        shape = self._learned.state.shape
        # Tools read `tree_` again for every node.
        if (cached := vars(self).get("_node_arrays")) is None or cached[0] is not shape:
            if not np.array_equal(shape.numbers, np.arange(len(shape.numbers))):
                raise AttributeError(Phrase("tree.older_numbers").say())
            cached = self._node_arrays = (
                shape,
                node_arrays(shape.tree, self.schema_, shape.impurities, shape.row_counts),
            )
        return cached[1]

    @property
    def max_features_(self) -> int:
        """The number of features that each node samples."""
        return max_features_of(self.max_features, len(self.schema_.features))

    def to_sklearn(self) -> Any:
        """This tree inside scikit-learn's class, which its `plot_tree` and `export_text` insist on."""
        classes = self._target.classes if self._target.labels else None
        return as_sklearn_tree(self.tree_, self.schema_, classes, self._learned.state.impurity)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_node_arrays"}

    def _growth_params(self, problem: TreeData, schema: Schema, seed: int, n_declared_classes: int) -> CartParams:
        impurity, is_random = _SYNONYMS.get(self.criterion, self.criterion), self.splitter == "random"
        if impurity == "poisson" and (problem.y.min(initial=0) < 0 or not problem.y.any()):
            raise InputError("parameter.poisson_target")
        directions, scan = monotonic_directions(self.monotonic_cst, schema, problem.n_classes), None
        if is_random or directions.any() or impurity in ("absolute_error", "poisson"):
            scan = ScanParams(IMPURITIES.index(impurity), is_random, directions)
        total = float(problem.weights.sum())
        leaf = min_leaf_weight_of(self.min_samples_leaf, self.min_weight_fraction_leaf, total)
        # A gain equal to the minimum is enough, whichever way it was rounded.
        min_gain = self.min_impurity_decrease * total * (1 - 1e-8)
        limits = growth_limits(self, total, len(problem.level_counts), leaf, min_gain)
        rules = SplitConstraints(ENTROPY if impurity == "entropy" else SQUARES, min_leaf_weight=leaf)
        return CartParams(limits, rules, float(getattr(self, "min_entropy", 0.0)), seed, scan)


@multi_output
class DecisionTreeClassifier(_DecisionTree, Classifier[SingleTree]):
    """CART: each node splits in two, at an exact threshold or by a subset of levels, wherever impurity falls most.

    Ties go to the earlier column, and then to the lower threshold. Missing values go to the side that gains more.

    Parameters
    ----------
    criterion : "gini", "entropy" or "log_loss"
        The impurity that a split reduces. The last two are the same.
    splitter : "best" or "random"
        Whether each feature offers its best split, or one at random, as in an extremely randomised tree.
    max_depth, max_leaf_nodes : int or None
        Limits on the tree. With a limit on leaves, the best splits are made first.
    min_samples_split, min_samples_leaf : int or float
        The minimum rows in a node that is split, and in a leaf, or a fraction of the table. A row counts as its weight.
    min_weight_fraction_leaf : float
        The minimum fraction of the total weight in a leaf.
    max_features : "sqrt", "log2", int, float or None
        The number or fraction of features that each node samples for its split search.
    min_impurity_decrease : float
        The minimum decrease in the tree's weighted mean impurity that a split must bring.
    min_entropy : float
        A node whose classes have no more entropy than this, in bits, is a leaf.
    pruning : None, "validation", "reduced_error" or "cost_complexity"
        "validation" is pre-pruning: it makes only splits that lower the validation error. "reduced_error" grows the
        whole tree and then prunes it on those rows. "cost_complexity" cross-validates `ccp_alpha`.
    validation_fraction : float
        The fraction of rows held out for the first two, unless `fit` is given `X_val` and `y_val`.
    prune_ties : bool
        Whether "reduced_error" also cuts a subtree that is exactly as good as a leaf.
    ccp_alpha : float
        The complexity parameter. The tree is pruned to minimise its mean impurity plus `ccp_alpha` per leaf.
    n_folds : int
        The number of folds for "cost_complexity".
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    monotonic_cst : dict from column to 1, 0 or -1, a list with one for each column, or None
        1 means that the prediction never falls as the column rises, and -1 that it never rises. For a classifier,
        which must have two classes, that is the probability of `classes_[1]`.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed for `max_features`, random splits, held-out rows and folds. Nothing else is random.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_DecisionTree._allowed,
        "criterion": one_of("gini", "entropy", "log_loss"),
    }

    def __init__(
        self,
        criterion: str = "gini",
        *,
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_entropy: float = 0.0,
        pruning: str | None = None,
        validation_fraction: float = 0.3,
        prune_ties: bool = False,
        ccp_alpha: float = 0.0,
        n_folds: int = 10,
        class_weight: Any = None,
        monotonic_cst: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)


@multi_output
class DecisionTreeRegressor(_DecisionTree, Regressor[SingleTree]):
    """A CART regression tree: each split minimises the error, and a leaf predicts the mean or median of its rows.

    The parameters are those of `DecisionTreeClassifier`, without `class_weight` and `min_entropy`.

    Parameters
    ----------
    criterion : "squared_error", "friedman_mse", "absolute_error" or "poisson"
        The first two are the same. Under "absolute_error" a leaf predicts its median. "poisson", half the Poisson
        deviance, is for counts: it needs targets that aren't negative, and makes no leaf whose mean is 0.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_DecisionTree._allowed,
        "criterion": one_of("squared_error", "friedman_mse", "absolute_error", "poisson"),
    }

    def __init__(
        self,
        criterion: str = "squared_error",
        *,
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        pruning: str | None = None,
        validation_fraction: float = 0.3,
        prune_ties: bool = False,
        ccp_alpha: float = 0.0,
        n_folds: int = 10,
        monotonic_cst: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _predict(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)[:, 0]
