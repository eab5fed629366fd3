"""Random forests for classification, regression and quantile regression."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.forest.distributed import fit_by_pasting, fit_on_replicas, plan_sampling
from haogua.algorithms.forest.fit import Forest, ForestParams, fit_forest
from haogua.algorithms.forest.quantiles import forest_quantiles
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.distributed_binning import BinnedShard, WholeTable, bin_shards, join_binned
from haogua.algorithms.tree.frequency_weights import has_frequency_weights
from haogua.algorithms.tree.histogram.splitting import ENTROPY, SQUARES, SplitConstraints
from haogua.display.working import Working
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.contributions import TreeModel, TreeSum
from haogua.estimators.base.estimator import Distributable, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, NONE, SHARED, Allowed, count_of, one_of, real, seed_of, whole
from haogua.estimators.base.supervised import Classifier, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import TREE_PARAMETERS, growth_limits, min_leaf_weight_of
from haogua.explain.base.contributions import Scale
from haogua.explain.base.importances import shares_by_column
from haogua.explain.forest.random_forest import explain_forest
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_LEVEL_COST_FOR_CLASSES, _LEVEL_COST_FOR_NUMBERS = 2.0, 1.0
_QUANTILE = real("[0, 1]")


def _level_cost(n_classes: int, mean_weight: float, bootstrap: bool) -> float:
    """The penalty per category. It grows with the weight of a draw, as the gain of a spurious split does."""
    cost = _LEVEL_COST_FOR_CLASSES if n_classes else _LEVEL_COST_FOR_NUMBERS
    return cost * 2 * mean_weight if bootstrap else cost


def _is_frequency_table(table: BinnedShard) -> bool:
    return bool(table.weights.min() < table.weights.max()) and has_frequency_weights(WholeTable(table))


class _RandomForest(TreeModel[Forest], Distributable[Forest]):
    state_type = Forest
    _allowed: ClassVar[dict[str, Allowed]] = {
        **TREE_PARAMETERS,
        "n_estimators": whole(1),
        "bootstrap": FLAG,
        "oob_score": FLAG,
        "max_samples": NONE | whole(1, 10**9) | real("(0, 100]"),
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
    max_samples: float | None
    max_bins: int
    random_state: Any

    def explain(self) -> Working:
        """Show the out-of-bag error as trees were added, and which columns the forest relies on."""
        return explain_forest(self._learned.state, self.schema_, self._target)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity decrease, measured on out-of-bag rows."""
        return shares_by_column(self._learned.state.gain_by_feature, self.schema_)

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² on the rows that each tree left out."""
        forest = self._forest_with_out_of_bag_rows()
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

    def _learn(self, training: Training) -> Forest:
        values, y, weights, n_threads = training.table.lazy_values, training.y, training.weights, self._threads()
        n_classes, seed, draws = len(training.target.labels), seed_of(self.random_state), self._draws(len(y))
        binned = bin_table(values, training.table.schema.level_counts, weights, self.max_bins, n_threads)
        is_counted = partial(_is_frequency_table, BinnedShard(binned, y, weights))
        params = self._params(values.shape, float(weights.sum()), draws, n_classes, is_counted)
        return fit_forest(binned, y, weights, n_classes, params, seed, n_threads).aligned_to(training.kept)

    def _learn_sharded(self, table: Sharded) -> Forest:
        n_rows, n_features, total = table.shards.n_rows, len(table.schema.features), table.total_weight
        n_classes, seed, draws = table.n_classes, seed_of(self.random_state), self._draws(n_rows)
        bins, shards = bin_shards(table.shards, table.schema.level_counts, self.max_bins)
        shards = shards.kept()
        if sampling := plan_sampling(shards, bins, n_classes, int(self.n_estimators)):
            size = sampling.rows_per_sample
            params = self._params((size, n_features), total * size / n_rows, min(draws, size), n_classes, lambda: False)
            return fit_by_pasting(shards, sampling, n_classes, params, seed)
        copy = shards.joined(join_binned).kept()
        del shards  # and with that the workers drop them
        params = self._params((n_rows, n_features), total, draws, n_classes, lambda: copy.first(_is_frequency_table))
        return fit_on_replicas(copy, n_classes, params, seed).aligned_to(table.kept())

    def _draws(self, n_rows: int) -> int:
        if self.max_samples is not None and not self.bootstrap:
            raise InputError("parameter.max_samples_without_bootstrap")
        return n_rows if self.max_samples is None else int(count_of(self.max_samples, n_rows))

    def _params(
        self, shape: tuple[int, ...], total: float, draws: int, n_classes: int, is_frequency_table: Callable[[], bool]
    ) -> ForestParams:
        """Resolve the parameters for the rows that a tree draws from, whose weight is `total`."""
        n_rows, n_features = shape
        leaf = min_leaf_weight_of(self.min_samples_leaf, self.min_weight_fraction_leaf, total)
        limits = growth_limits(self, total, n_features, leaf, self.min_impurity_decrease * total * draws / n_rows)
        criterion = ENTROPY if self.criterion in ("entropy", "log_loss") else SQUARES
        # Bootstrapping the cases that a frequency table counts would keep all its rows, at about their weights.
        is_counted = self.max_samples is None and total > 2 * n_rows and is_frequency_table()
        bootstrap = self.bootstrap and not is_counted
        rules = SplitConstraints(
            criterion, min_leaf_weight=leaf, level_cost=_level_cost(n_classes, total / n_rows, bootstrap)
        )
        return ForestParams(int(self.n_estimators), draws if bootstrap else None, limits, rules)

    def _check_state(self, learned: Learned[Forest]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _tree_sum(self) -> TreeSum:
        trees = self._learned.state.trees
        scale: Scale = "probability" if self._target.labels else "number"
        return TreeSum(trees, np.zeros(trees.values.shape[1]), len(trees), scale)


class RandomForestClassifier(_RandomForest, Classifier[Forest]):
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
    oob_score : bool
        Has no effect: the out-of-bag score comes free with the fit, so it is always there.
    max_samples : int, float or None
        How many rows each tree draws, or their fraction of the table.
    max_bins : int
        The maximum number of bins for a numeric column.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows. "balanced_subsample" is taken as "balanced".
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_RandomForest._allowed,
        "criterion": one_of("gini", "entropy", "log_loss"),
        "class_weight": SHARED["class_weight"] | one_of("balanced_subsample"),
    }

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
        oob_score: bool = True,
        max_samples: float | None = None,
        max_bins: int = 255,
        class_weight: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def oob_decision_function_(self) -> Floats:
        """Each training row's class probabilities from the trees that left it out, or NaN if none did."""
        return self._oob_predictions()

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)


class RandomForestRegressor(_RandomForest, Regressor[Forest]):
    """A random forest for regression: the mean of many deep trees.

    The parameters are those of `RandomForestClassifier`, without `class_weight`, and with `criterion="squared_error"`.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_RandomForest._allowed, "criterion": one_of("squared_error")}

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
        oob_score: bool = True,
        max_samples: float | None = None,
        max_bins: int = 255,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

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
        forest, values, level_counts = self._learned.state, self._encode(X).values, self.schema_.level_counts
        assert forest.leaf_samples is not None
        return forest_quantiles(
            forest.trees, forest.leaf_samples, values, level_counts, wanted.astype(float), self._threads()
        )

    def _predict(self, table: Encoded) -> Floats:
        return self._raw_predictions(table)[:, 0]
