"""The base class of the ID3, C4.5 and CART estimators."""

import os
from abc import abstractmethod
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.exact.cost_complexity import weakest_links
from haogua.algorithms.tree.exact.fit import (
    USES_VALIDATION_ROWS,
    GrowthParams,
    PruningMethod,
    PruningParams,
    SingleTree,
    TreeMethod,
    fit_tree,
)
from haogua.algorithms.tree.exact.presort import RankedTable, rank_table
from haogua.algorithms.tree.exact.replay import replay
from haogua.algorithms.tree.exact.rounded_thresholds import rounded_thresholds
from haogua.algorithms.tree.exact.structure import TreeData
from haogua.algorithms.tree.model.decision_path import visits
from haogua.display.tree_picture import tree_svg
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.contributions import TreeModel, TreeSum
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, real, seed_of, whole
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import TREE_PARAMETERS
from haogua.explain.base.importances import shares_by_column
from haogua.explain.tree.candidate_splits import explain_node
from haogua.explain.tree.conditions import has_subseconds
from haogua.explain.tree.decision_path import explain_path
from haogua.explain.tree.rules import TreeWording
from haogua.explain.tree.single_tree import explain_tree
from haogua.files import written_whole
from haogua.phrases import Language
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import CodedCells, cells_of
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import as_column, source_of
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target, as_row_counts, class_weights, encode_like, row_weights

PRUNING = (None, "validation", "reduced_error", "cost_complexity")


@dataclass(frozen=True)
class _Presorted(Encoded):
    ranked: RankedTable


def presorted(table: Encoded, n_threads: int) -> Encoded:
    """Presort a table, so that many trees can be fitted on it without sorting it again."""
    ranked = rank_table(table.values, table.schema.level_counts, n_threads)
    return _Presorted(table.schema, table.values, ranked, texts=table.texts)


class SingleTreeModel(TreeModel[SingleTree]):
    state_type = SingleTree
    _method: ClassVar[TreeMethod]
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TREE_PARAMETERS,
        "min_entropy": real("[0, inf)"),
        "pruning": one_of(*PRUNING),
        "validation_fraction": real("(0, 1)"),
        "prune_ties": FLAG,
        "ccp_alpha": real("[0, inf)"),
        "n_folds": whole(2),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        "validation_fraction": ("pruning", one_of(*USES_VALIDATION_ROWS)),
        "prune_ties": ("pruning", one_of("reduced_error")),
        "n_folds": ("pruning", one_of("cost_complexity")),
    }

    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_leaf_nodes: int | None
    pruning: PruningMethod | None
    validation_fraction: float
    prune_ties: bool
    ccp_alpha: float
    n_folds: int
    random_state: Any

    @abstractmethod
    def _growth_params(self, problem: TreeData, schema: Schema, seed: int, n_declared_classes: int) -> GrowthParams: ...

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Self:
        """Learn from a table as it is. A `sample_weight` of 2 means the row twice.

        `X_val` and `y_val` are the validation set of `pruning="validation"` or `"reduced_error"`. Without them,
        `validation_fraction` of the rows is held out. In that split, and in the folds of `pruning="cost_complexity"`,
        rows with the same value of `groups` are held out together, and with `times` the later rows are held out.
        """
        training, validation = self._training(X, y, sample_weight, groups, times), None
        schema, target = training.table.schema, training.target
        if any(given is not None for given in (X_val, y_val, sample_weight_val)):
            if self.pruning not in USES_VALIDATION_ROWS:
                raise InputError("tree.unused_validation", pruning=repr(self.pruning))
            refuse_other_orders(X_val=X_val, y_val=y_val, sample_weight_val=sample_weight_val)
            validation = self._labelled_rows(schema, target, X_val, y_val, sample_weight_val)
        return self._keep_for(X, training, self._learn(training, validation, _declared_classes(y, target)))

    def explain(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, node: int | None = None) -> Working:
        """Show the tree, its rules, why each of its first splits won, and how it was pruned.

        Given the training rows again, show instead every threshold and level that one node considered.
        `node` is a number from the picture, and by default the root's, 0.
        """
        wording = self._wording()
        if X is None and y is None and node is None:
            return explain_tree(wording)
        state, node = self._learned.state, 0 if node is None else node
        if not (isinstance(node, Integral) and 0 <= int(node) < len(state.grown.numbers)):
            raise InputError("tree.unknown_node", node=repr(node), last=len(state.grown.numbers) - 1)
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        rows = self._labelled_rows(
            self.schema_, self._target, None if X is None else self._as_read(X), y, sample_weight
        )
        rows = state.without_held_out(rows, self.validation_fraction)
        growth = self._growth_params(rows, self.schema_, 0, len(_declared_classes(y, self._target)))
        position = int(np.argmax(state.grown.numbers == node))
        if (replayed := replay(state, position, rows, growth, self._threads())) is None:
            raise InputError("tree.unreached_node", node=int(node))
        return explain_node(wording, position, replayed)

    def explain_prediction(self, row: Any) -> Working:
        """Show one row's decision path, and each column's contribution to its prediction."""
        table = self._encode_row(row)
        ((_, reached),) = self._visits(table, leaves_only=False)
        blocks = self._contribution_blocks(table)
        return explain_path(self._wording(), table, reached.indices, reached.data, blocks)

    def to_svg(self, path: str | os.PathLike[str] | None = None, *, lang: Language = "en", max_nodes: int = 255) -> str:
        """Return a picture of the top `max_nodes` of the tree as SVG, and write it to `path` if one is given."""
        if lang not in ("en", "zh"):
            raise InputError("display.unknown_language", lang=str(lang))
        picture = tree_svg(self._wording().picture(max_nodes), lang)
        if path is not None:
            with written_whole(path) as stream:
                stream.write(picture.encode())
        return picture

    def get_n_leaves(self) -> int:
        """The number of leaves. In a multiway split every level counts, even one that no training row reached."""
        return self._learned.state.shape.count_leaves(self.schema_.level_counts)

    def get_depth(self) -> int:
        """The maximum depth of a leaf."""
        return len(self._learned.state.shape.levels) - 1

    def apply(self, X: Any) -> Integers:
        """The node number of each row's leaf. A row that goes down several branches gets its heaviest leaf."""
        blocks = self._visits(self._encode(X), leaves_only=True)
        leaves = np.concatenate([np.zeros(0, np.int64), *(reached.argmax(axis=1) for _, reached in blocks)])
        return self._learned.state.shape.numbers.take(leaves)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of rows by node numbers, with the fraction of each row that passes through each node."""
        numbers = self._learned.state.shape.numbers
        blocks = [reached for _, reached in self._visits(self._encode(X), leaves_only=False)]
        path = sparse.vstack([sparse.csr_array((0, len(numbers))), *blocks], format="csr")
        return sparse.csr_array((path.data, numbers[path.indices], path.indptr), (path.shape[0], numbers.max() + 1))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree, and return the `ccp_alphas` at which it loses subtrees, with `impurities` and `n_leaves`."""
        model = clone(self).set_params(ccp_alpha=0.0)
        if self.pruning == "cost_complexity":
            model.set_params(pruning=None, **{name: self._default(name) for name in self._needs})
        model.fit(X, y, sample_weight)
        path = weakest_links(model._learned.state.shape, model.schema_.level_counts).path
        return Bunch(ccp_alphas=path["alpha"], impurities=path["impurity"], n_leaves=path["leaves"])

    @property
    def ccp_alpha_(self) -> float:
        """The alpha that the tree was pruned at: `ccp_alpha`, or the one that cross-validation chose."""
        return self._learned.state.alpha

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total impurity decrease (MDI)."""
        return shares_by_column(self._learned.state.shape.gain_by_feature(len(self.schema_.features)), self.schema_)

    def _learn(
        self, training: Training, validation: TreeData | None = None, declared: list[int | None] | None = None
    ) -> SingleTree:
        table, n_classes, seed = training.table, len(training.target.labels), seed_of(self.random_state)
        ranked = table.ranked if isinstance(table, _Presorted) else None
        problem = TreeData(table.values, table.schema.level_counts, training.y, training.weights, n_classes, ranked)
        if self.pruning == "cost_complexity" and self.ccp_alpha:
            raise InputError("tree.two_alphas")
        declared = declared or list(range(n_classes))
        class_order = np.array([position for position in declared if position is not None], np.int64)
        growth = self._growth_params(problem, table.schema, seed, len(declared))
        holds_out = self.pruning == "cost_complexity" or (self.pruning in USES_VALIDATION_ROWS and validation is None)
        relations = training.relations if holds_out else Relations()
        state = fit_tree(problem, growth, self._pruning(seed), validation, relations, class_order, self._threads())
        if ranked is None:  # a pass over the rows would take AdaBoost longer than finding its stump
            rounded = rounded_thresholds(state.shape.tree, table.values, problem.level_counts > 0, self._threads())
            state = replace(state, rounded_thresholds=rounded)
        return replace(state, has_subseconds=has_subseconds(table))

    def _pruning(self, seed: int) -> PruningParams:
        method: PruningMethod = self.pruning or "none"
        return PruningParams(
            method, float(self.ccp_alpha), self.validation_fraction, self.prune_ties, self.n_folds, seed
        )

    def _labelled_rows(self, schema: Schema, target: Target, X: Any, y: Any, sample_weight: Any) -> TreeData:
        """Encode validation or explanation rows. Rows of an unseen class, which every tree gets wrong, are dropped."""
        if X is None or y is None:
            raise InputError("tree.needs_both")
        table = X if isinstance(X, Encoded) else encode(schema, source_of(X), type(self).__name__)
        codes = encode_like(target, self._target_column(y, len(table.values))[0])
        weights = row_weights(sample_weight, len(codes)) * ~np.isnan(codes)
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            weights *= class_weights(class_weight, target, np.nan_to_num(codes), weights)
        rows = TreeData(table.values, schema.level_counts, codes, as_row_counts(weights), len(target.labels))
        return rows.take(weights > 0)

    def _check_state(self, learned: Learned[SingleTree]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned), self._method)

    def _tree_sum(self) -> TreeSum:
        trees = self._learned.state.shape.trees
        return TreeSum(trees, np.zeros(trees.values.shape[1]), 1.0, "probability" if self._target.labels else "number")

    def _visits(self, table: Encoded, *, leaves_only: bool) -> Any:
        tree = self._learned.state.shape.tree
        return visits(tree, table.values, self.schema_.level_counts > 0, leaves_only=leaves_only)

    def _wording(self) -> TreeWording:
        return TreeWording(self._learned.state, self.schema_, self._target)


def _declared_classes(y: Any, target: Target) -> list[int | None]:
    """The classes' positions in the order of an Enum or Categorical target, with None for a level that has no rows."""
    in_order: list[int | None] = list(range(len(target.labels)))
    if isinstance(column := as_column(y), np.ndarray) or not in_order:
        return in_order
    cells = cells_of(column, "y")
    if not (isinstance(cells, CodedCells) and cells.declared):
        return in_order
    position_of = {level_text(label): position for position, label in enumerate(target.labels)}
    return [position_of.pop(level_text(level), None) for level in cells.distinct] + list(position_of.values())
