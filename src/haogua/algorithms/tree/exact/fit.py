"""Fit one tree: grow it by ID3, C4.5 or CART, and prune it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, require
from haogua.algorithms.data.frequency_weights import frequency_counts, split_counts
from haogua.algorithms.data.sampling import stratified_ranks
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.exact.c45 import C45Grower, C45Params
from haogua.algorithms.tree.exact.c45_nodes import flatten
from haogua.algorithms.tree.exact.cart import grow_cart
from haogua.algorithms.tree.exact.cart_search import CartParams
from haogua.algorithms.tree.exact.cost_complexity import PATH_STEP, cross_validate_path, weakest_links
from haogua.algorithms.tree.exact.error_pruning import ErrorPruner
from haogua.algorithms.tree.exact.presort import BIN_SHIFT
from haogua.algorithms.tree.exact.pruning import PRUNING_STEP, RAISED, errors_by_node, pre_prune, reduced_error_prune
from haogua.algorithms.tree.exact.row_scan import IMPURITIES
from haogua.algorithms.tree.exact.structure import CANDIDATE, NO_GAIN, GrownTree, TreeData, TreeStructure, positions_in
from haogua.algorithms.tree.histogram.splitting import ENTROPY

TreeMethod: TypeAlias = Literal["id3", "c45", "cart"]
Impurity: TypeAlias = Literal["entropy", "gini", "squared_error", "absolute_error", "poisson"]
PruningMethod: TypeAlias = Literal["none", "validation", "reduced_error", "cost_complexity", "error_based"]
GrowthParams: TypeAlias = CartParams | C45Params

USES_VALIDATION_ROWS = ("validation", "reduced_error")


class PruningParams(NamedTuple):
    method: PruningMethod
    alpha: float
    validation_fraction: float
    prune_ties: bool
    n_folds: int
    seed: int
    confidence: float = 0.25
    raises_subtrees: bool = True


@dataclass(frozen=True)
class ValidationSet:
    """The validation set's total weight, and the errors on it of the root alone and of the unpruned tree."""

    weight: float
    root_errors: float
    grown_errors: float
    seed: int | None
    """The seed that drew the rows, if they were held out of the training table."""
    rows: Integers | None = None
    """The rows' positions, if they were split by groups or times, which the seed alone can't reproduce."""


@dataclass(frozen=True)
class SingleTree:
    method: TreeMethod
    impurity: Impurity
    grown: TreeStructure
    pruned: TreeStructure | None
    candidates: Records
    """Each feature's best split at the first nodes. This, `steps` and `path` give nodes by position in `grown`."""
    has_missing: Flags
    """Whether each feature has missing values in the training rows."""
    class_order: Integers
    """A tied vote goes to the class that comes first here."""
    pruning: PruningMethod
    steps: Records
    validation: ValidationSet | None
    path: Records
    alpha: float
    has_subseconds: bool = False
    """Whether any time in the training rows has a fraction of a second, which a printed threshold then needs too."""
    path_has_error_rates: bool = True
    """Whether the errors on a classifier's pruning path are error rates, as in older files, or Brier scores."""
    has_random_cuts: bool = False
    directions: Integers | None = None
    """Each feature's monotonic constraint, if any has one."""
    rounded_thresholds: Floats | None = None
    """The thresholds of `shape` as they are printed. None in AdaBoost's members and in older files."""

    @property
    def shape(self) -> TreeStructure:
        """The tree used for prediction."""
        return self.pruned or self.grown

    def without_held_out(self, rows: TreeData, fraction: float) -> TreeData:
        """Given the whole training table again, return the part that the tree was grown on."""
        if self.validation is None or self.validation.seed is None:
            return rows
        is_whole = np.isclose(rows.weights.sum(), self.grown.trees.weights[0] + self.validation.weight, 1e-9, 0)
        if is_whole and self.validation.rows is not None:
            return rows.take(~np.isin(np.arange(len(rows.y)), self.validation.rows))
        return _hold_out(rows, fraction, self.validation.seed)[0] if is_whole else rows

    def check(self, level_counts: Integers, n_classes: int, method: TreeMethod) -> None:
        require(self.method == method and (self.impurity in ("gini", "entropy")) == (n_classes > 0), "kind of tree")
        for shape in filter(None, [self.grown, self.pruned]):
            shape.check(level_counts, max(1, n_classes), many_way=method != "cart")
        n_grown = len(self.grown.numbers)
        require(np.sort(self.grown.numbers) == np.arange(n_grown), "node numbers")
        require(self.shape.numbers < n_grown + len(self.shape.numbers), "node numbers")
        require(self.directions is None or self.directions.shape == level_counts.shape, "constraints")
        if (rounded := self.rounded_thresholds) is not None:
            require(rounded.shape == self.shape.numbers.shape and not np.isnan(rounded).any(), "rounded thresholds")
        require(self.has_missing.shape == level_counts.shape, "missing cells")
        require(np.array_equal(np.sort(self.class_order), np.arange(n_classes)), "order of the classes")
        for records, dtype, lowest in (
            (self.candidates, CANDIDATE, 0),
            (self.steps, PRUNING_STEP, 0),
            (self.path, PATH_STEP, -1),
        ):
            require(records.dtype == dtype and records.ndim == 1, "layout of the working")
            require((records["node"] >= lowest) & (records["node"] < n_grown), "nodes of the working")
        features = self.candidates["feature"]
        require((features >= 0) & (features < len(level_counts)), "candidates")
        require(self.candidates["standing"] <= NO_GAIN, "candidates")
        require(self.candidates["levels"] <= level_counts[features, None], "candidates")
        require((self.steps["action"] >= 0) & (self.steps["action"] <= RAISED), "pruning steps")
        require((self.validation is not None) == (self.pruning in USES_VALIDATION_ROWS), "validation rows")
        if self.validation:
            require(self.validation.weight > 0 and (self.validation.seed or 0) >= 0, "validation rows")
        require(len(self.path) > 0 or self.pruning != "cost_complexity", "pruning path")


def grow_tree(problem: TreeData, growth: GrowthParams, n_threads: int) -> GrownTree:
    if isinstance(growth, CartParams):
        return grow_cart(problem, growth, n_threads)
    return C45Grower(problem, growth, n_threads).grow()[1]


def fit_tree(
    problem: TreeData,
    growth: GrowthParams,
    pruning: PruningParams,
    validation: TreeData | None,
    relations: Relations,
    class_order: Integers,
    n_threads: int,
) -> SingleTree:
    """Grow and prune a tree. If the pruning needs a validation set and none is given, one is held out."""
    method, level_counts, names = pruning.method, problem.level_counts, _names_of(growth, problem.n_classes)
    absolute = names[1] == "absolute_error"
    has_missing, seed = _find_missing(problem), pruning.seed if validation is None else None
    held_out = None
    if method in USES_VALIDATION_ROWS and validation is None:
        is_held = relations.hold_out(problem.y, pruning.validation_fraction, pruning.seed)
        if relations.are_independent or is_held.all() or not is_held.any():
            problem, validation = _hold_out(problem, pruning.validation_fraction, pruning.seed)
        else:
            problem, validation, held_out = problem.take(~is_held), problem.take(is_held), np.flatnonzero(is_held)
    if len(problem.y) == 1 and validation is None:
        method = "none"

    pruned, steps, path, alpha = None, np.zeros(0, PRUNING_STEP), np.zeros(0, PATH_STEP), pruning.alpha
    if isinstance(growth, C45Params) and method == "error_based":
        grower = C45Grower(problem, growth, n_threads)
        root, (grown, candidates) = grower.grow()
        steps = ErrorPruner(grower, pruning.confidence, pruning.raises_subtrees).prune(root)
        pruned = flatten(root, level_counts, len(grown.numbers)).with_tie_order(class_order)
    else:
        grown, candidates = grow_tree(problem, growth, n_threads)
    grown = grown.with_tie_order(class_order)
    validated = None
    if validation:
        errors, weight = errors_by_node(grown, validation, absolute=absolute), float(validation.weights.sum())
        validated = ValidationSet(weight, float(errors[0]), float(errors[grown.is_leaf].sum()), seed, held_out)
        if method == "validation":
            pruned, steps = pre_prune(grown, errors)
        else:
            pruned, steps = reduced_error_prune(grown, errors, pruning.prune_ties)

    if method == "cost_complexity" or alpha > 0:
        path, alphas = weakest_links(pruned or grown, level_counts)
        if method == "cost_complexity":

            def grow(rows: TreeData) -> TreeStructure:
                return grow_tree(rows, growth, n_threads).shape.with_tie_order(class_order)

            alpha = cross_validate_path(path, problem, grow, relations, pruning.n_folds, pruning.seed, absolute)
        pruned = (pruned or grown).cut(alphas <= alpha)

    if pruned and isinstance(growth, CartParams):
        grown, pruned = _numbered_from_pruned(grown, pruned)
    tree = SingleTree(
        *names, grown, pruned, candidates, has_missing, class_order, method, steps, validated, path, alpha
    )
    if isinstance(growth, CartParams) and (scan := growth.scan):
        directions = scan.directions.astype(np.int64) if scan.directions.any() else None
        tree = replace(tree, has_random_cuts=scan.is_random, directions=directions)
    return replace(tree, path_has_error_rates=False)


def _numbered_from_pruned(grown: TreeStructure, pruned: TreeStructure) -> tuple[TreeStructure, TreeStructure]:
    """Number the nodes that are kept first, so that their numbers are their positions in `tree_`."""
    order = np.r_[pruned.numbers, np.setdiff1d(grown.numbers, pruned.numbers)]
    numbers = positions_in(order, len(order))
    return replace(grown, numbers=numbers), replace(pruned, numbers=numbers[pruned.numbers])


def _find_missing(problem: TreeData) -> Flags:
    ranked = problem.ranked
    flags: Flags = ranked.entries[:, 0] >> BIN_SHIFT == MISSING_BIN if ranked else np.isnan(problem.values.min(axis=0))
    return flags


def _hold_out(problem: TreeData, fraction: float, seed: int) -> tuple[TreeData, TreeData | None]:
    """A stratified training/validation split, with at least one row on each side if there are two rows."""
    n_rows = len(problem.y)
    if n_rows == 1:
        return problem, None
    if (counts := frequency_counts(problem.values, problem.y, problem.weights)) is not None:
        kept, held = split_counts(counts, np.array([1 - fraction, fraction]), seed)
        if kept.any() and held.any():
            return problem.portion(kept), problem.portion(held)
    n_held = min(max(round(fraction * n_rows), 1), n_rows - 1)
    is_held = np.isin(stratified_ranks(problem.y, seed), ((np.arange(n_held) + 0.5) * n_rows / n_held).astype(np.int64))
    return problem.take(~is_held), problem.take(is_held)


def _names_of(growth: GrowthParams, n_classes: int) -> tuple[TreeMethod, Impurity]:
    if isinstance(growth, C45Params):
        return "c45" if growth.is_c45 else "id3", "entropy"
    if growth.scan:
        return "cart", cast(Impurity, IMPURITIES[growth.scan.criterion])
    if n_classes == 0:
        return "cart", "squared_error"
    return "cart", "entropy" if growth.rules.criterion == ENTROPY else "gini"
