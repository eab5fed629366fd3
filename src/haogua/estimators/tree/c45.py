"""ID3 and C4.5: decision trees with multiway splits, one branch for each level of a category."""

from typing import Any, ClassVar

from haogua.algorithms.arrays import Floats
from haogua.algorithms.tree.exact.c45 import C45Params
from haogua.algorithms.tree.exact.fit import PruningParams, SingleTree
from haogua.algorithms.tree.exact.structure import TreeData, break_ties
from haogua.algorithms.tree.model.decision_path import predict_fractional
from haogua.estimators.base.parameters import FLAG, Allowed, count_of, one_of, real
from haogua.estimators.base.supervised import Classifier
from haogua.estimators.base.tree_parameters import limit_of
from haogua.estimators.tree.base import PRUNING, SingleTreeModel
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema


class _MultiwayTree(SingleTreeModel, Classifier[SingleTree]):
    _allowed: ClassVar[dict[str, Allowed]] = {**SingleTreeModel._allowed, "min_gain": real("[0, inf)")}

    min_gain: float
    min_entropy: float

    def _growth_params(self, problem: TreeData, schema: Schema, seed: int, n_declared_classes: int) -> C45Params:
        total = float(problem.weights.sum())
        leaf, split = count_of(self.min_samples_leaf, total), count_of(self.min_samples_split, total)
        # A leaf size of 1 means one whole row, however light, and not just the fractions of rows with missing cells.
        min_branch_weight = leaf if leaf > 1 else min(1.0, float(problem.weights.min()))
        min_branch_weight = max(min_branch_weight, self.min_weight_fraction_leaf * total)
        return C45Params(
            is_c45=self._method == "c45",
            max_leaves=limit_of(self.max_leaf_nodes),
            max_depth=limit_of(self.max_depth),
            min_split_weight=max(split if split > 2 else 0.0, 2 * min_branch_weight),
            min_branch_weight=min_branch_weight,
            min_gain=float(self.min_gain),
            min_entropy=float(self.min_entropy),
            n_declared_classes=n_declared_classes,
        )

    def _raw_predictions(self, table: Encoded) -> Floats:
        state = self._learned.state
        return break_ties(
            predict_fractional(state.shape.tree, table.values, self.schema_.level_counts > 0), state.class_order
        )

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)


class ID3Classifier(_MultiwayTree):
    """ID3: each node splits on the column with the largest information gain, the first among ties.

    A category gets a branch for every level, and a number a threshold midway between two values. A row with a missing
    value goes down every branch with a fractional weight, as in C4.5.

    Parameters
    ----------
    max_depth, max_leaf_nodes : int or None
        Limits on the tree. The splits that gain most are made first.
    min_samples_split : int or float
        The minimum number of rows in a node that is split, or a fraction of the table. A row counts as its weight.
    min_samples_leaf : int or float
        A split needs at least two branches with this many rows.
    min_weight_fraction_leaf : float
        The same minimum, as a fraction of the total weight.
    min_gain : float
        The minimum information gain of a split, in bits at the node.
    min_entropy, pruning, validation_fraction, prune_ties, ccp_alpha, n_folds, class_weight, categorical, n_jobs
        As in `DecisionTreeClassifier`.
    random_state : int, generator or None
        The seed for held-out rows and folds. Nothing else is random.
    """

    _method = "id3"

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_gain: float = 0.0,
        min_entropy: float = 0.0,
        pruning: str | None = None,
        validation_fraction: float = 0.3,
        prune_ties: bool = False,
        ccp_alpha: float = 0.0,
        n_folds: int = 10,
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())


class C45Classifier(_MultiwayTree):
    """C4.5, release 8: splits by gain ratio, fractional instances for missing values, and error-based pruning.

    Branches follow the level order of an Enum or Categorical column, and the sorted order of plain text.
    The parameters that aren't listed here are those of `ID3Classifier`.

    Parameters
    ----------
    confidence : float
        The confidence factor, in (0, 0.5]. A lower value estimates more errors for small leaves, and prunes more.
    min_samples_leaf : int or float
        A split needs at least two branches with this many rows, or this fraction of the table.
    pruning : "error_based", None, "validation", "reduced_error" or "cost_complexity"
        The first is C4.5's own. Even with None, splits that correct no training row are undone.
    subtree_raising : bool
        Whether "error_based" may put a node's largest branch in the node's place.
    """

    _method = "c45"
    _allowed: ClassVar[dict[str, Allowed]] = {
        **_MultiwayTree._allowed,
        "confidence": real("(0, 0.5]"),
        "pruning": one_of("error_based", *PRUNING),
        "subtree_raising": FLAG,
    }

    confidence: float
    subtree_raising: bool

    def __init__(
        self,
        confidence: float = 0.25,
        *,
        min_samples_leaf: float = 2,
        pruning: str | None = "error_based",
        subtree_raising: bool = True,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_gain: float = 0.0,
        min_entropy: float = 0.0,
        validation_fraction: float = 0.3,
        prune_ties: bool = False,
        ccp_alpha: float = 0.0,
        n_folds: int = 10,
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _pruning(self, seed: int) -> PruningParams:
        return super()._pruning(seed)._replace(confidence=float(self.confidence), raises_subtrees=self.subtree_raising)
