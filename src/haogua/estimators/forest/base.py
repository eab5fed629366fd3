"""What random forests and extremely randomised trees share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.forest.bootstrap import MAX_DRAWS, MAX_DRAWS_PER_ROW
from haogua.algorithms.forest.distributed import fit_by_pasting, fit_on_replicas, plan_sampling
from haogua.algorithms.forest.fit import CRITERIA, Criterion, Forest, ForestParams, WarmStart, fit_forest
from haogua.algorithms.forest.quantiles import forest_quantiles
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.distributed_binning import BinnedShard, WholeTable, bin_shards, join_binned
from haogua.algorithms.tree.frequency_weights import has_frequency_weights
from haogua.algorithms.tree.histogram.splitting import SplitConstraints
from haogua.algorithms.tree.isotonic import Directions
from haogua.algorithms.tree.model.decision_path import visits
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.constraints import MONOTONIC_CST, monotonic_directions
from haogua.estimators.base.contributions import TreeModel, TreeSum
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, NONE, SHARED, Allowed, count_of, one_of, real, seed_of, whole
from haogua.estimators.base.supervised import Classifier, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import TREE_PARAMETERS, growth_limits, min_leaf_weight_of
from haogua.estimators.forest.members import members_of
from haogua.explain.base.contributions import Scale
from haogua.explain.base.importances import shares_by_column
from haogua.explain.forest.random_forest import explain_forest
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

_LEVEL_COST_FOR_CLASSES, _LEVEL_COST_FOR_NUMBERS = 2.0, 1.0
_QUANTILE = real("[0, 1]")
_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def _level_cost(n_classes: int, mean_weight: float, bootstrap: bool) -> float:
    """The penalty per category. It grows with the weight of a draw, as the gain of a spurious split does."""
    cost = _LEVEL_COST_FOR_CLASSES if n_classes else _LEVEL_COST_FOR_NUMBERS
    return cost * 2 * mean_weight if bootstrap else cost


def _is_frequency_table(table: BinnedShard) -> bool:
    return bool(table.weights.min() < table.weights.max()) and has_frequency_weights(WholeTable(table))


class _Forest(TreeModel[Forest], Distributable[Forest]):
    state_type = Forest
    _random_splits: ClassVar[bool] = False
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TREE_PARAMETERS,
        "n_estimators": whole(1),
        "bootstrap": FLAG,
        "oob_score": FLAG | Allowed(callable, Phrase("forest.oob_function")),
        "max_samples": NONE | whole(1, MAX_DRAWS) | real(f"(0, {MAX_DRAWS_PER_ROW}]"),
        "ccp_alpha": real("[0, inf)"),
        "monotonic_cst": MONOTONIC_CST,
        "warm_start": FLAG,
    }

    n_estimators: int
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    bootstrap: bool
    oob_score: bool | Callable[..., float]
    max_samples: float | None
    ccp_alpha: float
    monotonic_cst: Any
    warm_start: bool
    max_bins: int
    random_state: Any

    def explain(self) -> Working:
        """Show the out-of-bag error as trees were added, and which columns the forest relies on."""
        return explain_forest(self._learned.state, self.schema_, self._target, random_splits=self._random_splits)

    @lazy_on_dask
    def apply(self, X: Any) -> Integers:
        """The node number of each row's leaf in each tree, in shape (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, Integers]:
        """A sparse matrix of rows by all the trees' nodes, with 1 where a row passes, and where each tree starts."""
        trees, values, is_category = self._learned.state.trees, self._encode(X).values, self.schema_.level_counts > 0
        paths = []
        for tree in map(trees.__getitem__, range(len(trees))):
            blocks = [reached for _, reached in visits(tree, values, is_category, leaves_only=False)]
            paths.append(sparse.vstack([sparse.csr_array((0, len(tree.nodes))), *blocks], format="csr"))
        return sparse.hstack(paths, format="csr", dtype=np.int64), trees.node_starts.copy()

    @property
    def estimators_(self) -> Sequence[Any]:
        """Each tree as a fitted scikit-learn tree, to draw or to read. The trees must split only on numbers."""
        forest = self._learned.state
        return members_of(forest, self.schema_, self._target, forest.criterion or self._criterion())

    @property
    def estimators_samples_(self) -> list[Integers]:
        """The positions of the rows that each tree drew, as often as it drew them."""
        forest = self._learned.state
        if forest.draws is None or len(forest.draws.seeds) < len(forest.trees):
            raise AttributeError(Phrase("forest.no_samples").say())
        return forest.draws.rows(len(forest.oob_predictions))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity decrease, measured on out-of-bag rows."""
        return shares_by_column(self._learned.state.gain_by_feature, self.schema_)

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² on the rows that each tree left out, or what the function `oob_score` made of them."""
        forest = self._forest_with_out_of_bag_rows()
        if forest.custom_oob_score is not None:
            return forest.custom_oob_score
        scale = 1.0 if self._target.labels else forest.baseline_error
        return 1 - float(forest.out_of_bag_errors[-1]) / (scale or 1.0)

    def _forest_with_out_of_bag_rows(self) -> Forest:
        if np.isnan(self._learned.state.out_of_bag_errors[-1]):
            raise AttributeError(Phrase("parameter.no_out_of_bag").say())
        return self._learned.state

    def _oob_predictions(self) -> Floats:
        forest = self._forest_with_out_of_bag_rows()
        if forest.sampling:
            raise AttributeError(Phrase("distributed.no_rows_remembered").say())
        return forest.oob_predictions

    def _encode_to_fit(self, X: Any) -> Encoded:
        if not self._continues():
            return super()._encode_to_fit(X)
        self._check_parameters()
        return self._encode(X)

    def _learn(self, training: Training) -> Forest:
        schema, directions = training.table.schema, self._directions(training.table.schema, len(training.target.labels))
        warm = WarmStart(self._earlier(training, directions), training.table.values) if self._continues() else None
        self._check_target(training.y.min(), training.y.max())
        values, y, weights, n_threads = training.table.lazy_values, training.y, training.weights, self._threads()
        n_classes, seed, draws = len(training.target.labels), seed_of(self.random_state), self._draws(len(y))
        binned = bin_table(values, schema.level_counts, weights, self.max_bins, n_threads)
        is_counted = partial(_is_frequency_table, BinnedShard(binned, y, weights))
        params = self._params(values.shape, float(weights.sum()), draws, n_classes, directions, is_counted)
        forest = fit_forest(binned, y, weights, n_classes, params, seed, n_threads, warm)
        return replace(forest, custom_oob_score=self._custom_score(forest, training)).aligned_to(training.kept)

    def _earlier(self, training: Training, directions: Directions | None) -> Forest:
        """The forest that a warm start adds to."""
        forest, criterion = self._learned.state, self._criterion()
        if training.table.schema != self.schema_ or training.target.labels != self._target.labels:
            raise InputError("forest.other_table")
        if (forest.criterion or criterion) != criterion:
            raise InputError("constraints.changed", name="criterion")
        if not np.array_equal(np.asarray(directions), np.asarray(forest.directions)):
            raise InputError("constraints.changed", name="monotonic_cst")
        if self.n_estimators < len(forest.trees):
            raise InputError("forest.fewer_trees", asked=self.n_estimators, fitted=len(forest.trees))
        if self.n_estimators == len(forest.trees):
            warn(HaoguaWarning("forest.no_new_trees", fitted=len(forest.trees)), 5)
        return forest

    def _custom_score(self, forest: Forest, training: Training) -> float | None:
        if not callable(self.oob_score):
            return None
        if not (is_known := ~np.isnan(forest.oob_predictions[:, 0])).any():
            raise InputError("parameter.no_out_of_bag")
        y, predictions = training.y[is_known], forest.oob_predictions[is_known]
        if not training.target.labels:
            return float(self.oob_score(y, predictions[:, 0]))
        classes = training.target.classes
        return float(self.oob_score(classes[y.astype(np.intp)], classes[predictions.argmax(axis=1)]))

    def _learn_sharded(self, table: Sharded) -> Forest:
        if self._continues() or callable(self.oob_score):
            raise InputError("forest.not_on_dask", what="warm_start=True" if self._continues() else "oob_score=f")
        directions = self._directions(table.schema, table.n_classes)
        n_rows, n_features, total = table.shards.n_rows, len(table.schema.features), table.total_weight
        n_classes, seed, draws = table.n_classes, seed_of(self.random_state), self._draws(n_rows)
        bins, shards = bin_shards(table.shards, table.schema.level_counts, self.max_bins)
        shards = shards.kept()
        if self.criterion == "poisson":
            ranges = np.array(shards.map(lambda own: (own.y.min(initial=0), own.y.max(initial=0))).gather())
            self._check_target(ranges.min(), ranges.max())
        if sampling := plan_sampling(shards, bins, n_classes, int(self.n_estimators)):
            size = sampling.rows_per_sample
            params = self._params(
                (size, n_features), total * size / n_rows, min(draws, size), n_classes, directions, lambda: False
            )
            return fit_by_pasting(shards, sampling, n_classes, params, seed)
        copy = shards.joined(join_binned).kept()
        del shards  # and with that the workers drop them
        params = self._params(
            (n_rows, n_features), total, draws, n_classes, directions, lambda: copy.first(_is_frequency_table)
        )
        return fit_on_replicas(copy, n_classes, params, seed).aligned_to(table.kept())

    def _criterion(self) -> Criterion:
        return cast(Criterion, _SYNONYMS.get(self.criterion, self.criterion))

    def _check_target(self, lowest: float, highest: float) -> None:
        if self.criterion == "poisson" and (lowest < 0 or highest == 0):
            raise InputError("parameter.poisson_target")

    def _directions(self, schema: Schema, n_classes: int) -> Directions | None:
        directions = monotonic_directions(self.monotonic_cst, schema, n_classes)
        return directions if directions.any() else None

    def _draws(self, n_rows: int) -> int:
        if self.max_samples is not None and not self.bootstrap:
            raise InputError("parameter.max_samples_without_bootstrap")
        return n_rows if self.max_samples is None else int(count_of(self.max_samples, n_rows))

    def _params(
        self,
        shape: tuple[int, ...],
        total: float,
        draws: int,
        n_classes: int,
        directions: Directions | None,
        is_frequency_table: Callable[[], bool],
    ) -> ForestParams:
        """Resolve the parameters for the rows that a tree draws from, whose weight is `total`."""
        n_rows, n_features = shape
        leaf = min_leaf_weight_of(self.min_samples_leaf, self.min_weight_fraction_leaf, total)
        limits = growth_limits(self, total, n_features, leaf, self.min_impurity_decrease * total * draws / n_rows)
        # Bootstrapping the cases that a frequency table counts would keep all its rows, at about their weights.
        is_counted = self.max_samples is None and total > 2 * n_rows and is_frequency_table()
        bootstrap = self.bootstrap and not is_counted
        rules = SplitConstraints(
            CRITERIA[self._criterion()],
            min_leaf_weight=leaf,
            level_cost=_level_cost(n_classes, total / n_rows, bootstrap),
        )
        return ForestParams(
            int(self.n_estimators),
            draws if bootstrap else None,
            limits,
            rules,
            self._criterion(),
            self._random_splits,
            directions,
            float(self.ccp_alpha),
            getattr(self, "class_weight", None) == "balanced_subsample",
        )

    def _check_state(self, learned: Learned[Forest]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _tree_sum(self) -> TreeSum:
        trees = self._learned.state.trees
        scale: Scale = "probability" if self._target.labels else "number"
        return TreeSum(trees, np.zeros(trees.values.shape[1]), len(trees), scale)


class ForestClassifier(_Forest, Classifier[Forest]):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Forest._allowed,
        "criterion": one_of("gini", "entropy", "log_loss"),
        "class_weight": SHARED["class_weight"] | one_of("balanced_subsample"),
    }

    @property
    def oob_decision_function_(self) -> Floats:
        """Each training row's class probabilities from the trees that left it out, or NaN if none did."""
        return self._oob_predictions()

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)


class ForestRegressor(_Forest, Regressor[Forest]):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Forest._allowed,
        "criterion": one_of("squared_error", "friedman_mse", "absolute_error", "poisson"),
    }

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction from the trees that left it out, or NaN if none did."""
        return self._oob_predictions()[:, 0]

    @lazy_on_dask
    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> Floats:
        """Predict quantiles, in shape (rows, quantiles). `[0.05, 0.95]` gives a 90% prediction interval."""
        wanted = np.atleast_1d(quantiles)
        if wanted.ndim != 1 or not all(_QUANTILE.accepts(quantile) for quantile in wanted):
            raise InputError("parameter.quantiles", value=repr(quantiles))
        if self._learned.state.directions is not None:
            raise InputError("forest.no_monotonic_quantiles")
        forest, values, level_counts = self._learned.state, self._encode(X).values, self.schema_.level_counts
        assert forest.leaf_samples is not None
        return forest_quantiles(
            forest.trees, forest.leaf_samples, values, level_counts, wanted.astype(float), self._threads()
        )

    def _predict(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)[:, 0]
