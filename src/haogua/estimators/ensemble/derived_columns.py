"""Derived columns for a tree model: arithmetic on pairs of columns, and statistics of high-cardinality categories."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.design import learn_design
from haogua.algorithms.feature_selection.screening import marginal_r_squared
from haogua.algorithms.preprocessing.features import ARITHMETIC, Arithmetic, NewFeature, combine
from haogua.algorithms.preprocessing.target_encoding import (
    LevelStatistic,
    cross_fitted_means,
    level_positions,
    shrunken_means,
)
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.members import fit_member
from haogua.estimators.base.training import Training
from haogua.estimators.boosting.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.rebuilding import free_names
from haogua.tables.schema import Column, Schema
from haogua.tables.target import Target

MIN_LEVELS_TO_ENCODE = 20
MAX_CLASSES_TO_ENCODE = 6

_PAIRED_COLUMNS = 7
_MIN_DISTINCT_VALUES = 6
_MAX_RATIO_IN_A_SUM, _MIN_SPREAD_IN_A_PRODUCT = 6, 0.1
_SCREENING_ROWS, _SCREENING_TREES, _MIN_SCREENING_ROUNDS = 3000, 40, 4
_FOLDS = 5


@dataclass(frozen=True)
class DerivedColumns:
    pairs: list[NewFeature]
    """Their `columns` are positions among the features."""
    statistics: list[LevelStatistic]
    kept: Integers | None = None
    """The columns that passed screening, if there was any. The others are dropped before all else."""

    def screened(self, table: Encoded) -> Encoded:
        return table if self.kept is None else table.select(self.kept)

    def schema_after(self, schema: Schema, target: Target) -> Schema:
        """The schema with the derived columns at its end, under names that are the same in every language."""
        schema = schema if self.kept is None else schema.select(self.kept)
        features = [feature.name for feature in schema.features]
        names = [pair.name(features) for pair in self.pairs]
        for own in self.statistics:
            what = "count" if own.output is None else "mean"
            if own.output is not None and target.labels:
                what = f"share({level_text(target.labels[own.output])})"
            names.append(f"{features[own.feature]}.{what}")
        added = tuple(Column(name, "number") for name in free_names(names, schema.names))
        return Schema(schema.columns + added, schema.named)

    def added_to(self, table: Encoded, target: Target, statistics: list[Floats] | None = None) -> Encoded:
        """`statistics` replace those that would be looked up, as cross-fitted ones do for the training rows."""
        schema, table = self.schema_after(table.schema, target), self.screened(table)
        values = np.asarray(table.values, np.float64)
        if statistics is None:
            statistics = [own.of(values[:, own.feature]) for own in self.statistics]
        pairs = [combine(pair.operation, *values[:, pair.columns].T) for pair in self.pairs]
        return replace(table, schema=schema, lazy_values=np.column_stack([values, *pairs, *statistics]))

    def check(self, schema: Schema, n_classes: int) -> None:
        if (kept := self.kept) is not None:
            require(kept.ndim == 1 and len(kept) > 0, "screened columns")
            require((kept >= 0) & (kept < len(schema.columns)) & (np.diff(kept, prepend=-1) > 0), "screened columns")
            schema = schema.select(kept)
        counts = schema.level_counts
        for pair in self.pairs:
            require(pair.operation in ARITHMETIC and len(pair.columns) == 2, "derived column")
            require(all(0 <= feature < len(counts) for feature in pair.columns), "derived column")
        for own in self.statistics:
            require(0 <= own.feature < len(counts) and counts[own.feature] > 0, "encoded category")
            require(own.output is None or 0 <= own.output < max(n_classes, 1), "encoded category")
            require_finite(own.values, (counts[own.feature] + 1,), "encoded category")


def screen_columns(training: Training, count: int) -> Integers:
    """The positions of the `count` columns that, each alone, are most related to the target."""
    table, weights = training.table, training.weights
    design = learn_design(table.values, table.schema.level_counts, weights, scale=False, flag_missing=True)
    fits = marginal_r_squared(matrix_of(table, design), training.y, len(training.target.labels), weights)
    by_column = np.zeros(len(table.schema.columns))
    np.maximum.at(by_column, np.array([feature.source for feature in table.schema.features])[design.features], fits)
    return np.sort(np.argsort(-by_column, kind="stable")[:count])


def pairable_features(table: Encoded) -> list[int]:
    """The features on which arithmetic makes sense: measurements, and the dates themselves."""
    values = table.values[:: max(1, table.n_rows // _SCREENING_ROWS)]
    return [
        position
        for position, feature in enumerate(table.schema.features)
        if (feature.part == "elapsed" or feature.column.kind in ("number", "duration"))
        and len(np.unique(values[:, position])) >= _MIN_DISTINCT_VALUES
    ]


def screen_pairs(training: Training, count: int, seed: int, n_threads: int) -> list[NewFeature]:
    """The `count` pairs with the most split gain in a short boosted fit, among those of the most useful columns."""
    if not count or len(pairable := pairable_features(training.table)) < 2:
        return []
    rows = np.sort(np.random.default_rng(seed).permutation(len(training.y))[:_SCREENING_ROWS])
    table, y, target = training.table.take(rows), training.y[rows], training.target
    if np.ptp(y) == 0:
        return []
    kind = GradientBoostingClassifier if target.labels else GradientBoostingRegressor
    n_rounds = max(_SCREENING_TREES // (len(target.labels) if len(target.labels) > 2 else 1), _MIN_SCREENING_ROUNDS)
    quick = kind(n_rounds, learning_rate=0.2, max_leaf_nodes=12, max_features=0.5, subsample=0.7, max_bins=63)

    def gains(table: Encoded) -> Floats:
        member = fit_member(quick, table, target, y, training.metadata.take(rows), seed, n_threads)
        return np.asarray(member.model.learned_.state.gain_by_feature)

    useful = np.array(pairable)[_largest(gains(table)[pairable], _PAIRED_COLUMNS)]
    if not (pairs := _possible_pairs(table, sorted(useful.tolist()))):
        return []
    with_pairs = DerivedColumns(pairs, []).added_to(table, target)
    return [pairs[place] for place in _largest(gains(with_pairs)[-len(pairs) :], count)]


def encode_levels(training: Training, seed: int) -> tuple[list[LevelStatistic], list[Floats]]:
    """Each high-cardinality category's statistics, and their cross-fitted values for the training rows."""
    counts, y, weights = training.table.schema.level_counts, training.y, training.weights
    n_classes, features = len(training.target.labels), np.flatnonzero(counts >= MIN_LEVELS_TO_ENCODE).tolist()
    if not features:
        return [], []
    folds = training.relations.ranks(y, seed) % _FOLDS
    outputs = {0: [0], 2: [1]}.get(n_classes, list(range(n_classes)) if n_classes <= MAX_CLASSES_TO_ENCODE else [])
    statistics, cross_fitted = [], []
    for feature in features:
        size = counts[feature] + 1
        levels = level_positions(np.asarray(training.table.values[:, feature], np.float64), size - 1)
        for output in outputs:
            own = (y == output).astype(np.float64) if n_classes else y
            statistics.append(LevelStatistic(feature, output, shrunken_means(levels, own, weights, size)))
            cross_fitted.append(cross_fitted_means(levels, own, weights, size, folds))
        statistics.append(LevelStatistic(feature, None, np.bincount(levels, weights, size).astype(np.float64)))
        cross_fitted.append(statistics[-1].values[levels])
    return statistics, cross_fitted


def _largest(gains: Floats, count: int) -> list[int]:
    return [place for place in np.argsort(-gains, kind="stable")[:count].tolist() if gains[place] > 0]


def _possible_pairs(table: Encoded, features: list[int]) -> list[NewFeature]:
    """The pairs that differ from both of their columns, and that a reader could make sense of.

    Two dates have only a difference. Sums and differences need columns that could share a unit. A column that hardly
    varies for its size, as a year or a latitude, would only rescale the other in a product or a ratio.
    """
    is_date = {feature: table.schema.features[feature].part == "elapsed" for feature in features}
    ends = {own: np.nanquantile(table.values[:, own] / 2, [0.02, 0.98]) for own in features}
    pairs = []
    for pair in itertools.combinations(features, 2):
        spreads, sizes = np.array([(np.ptp(ends[own]), np.abs(ends[own]).max()) for own in pair]).T
        operations: list[Arithmetic] = []
        if all(own.max() / _MAX_RATIO_IN_A_SUM < own.min() for own in (spreads, sizes)):
            operations += ["sum", "difference"]
        if (spreads > _MIN_SPREAD_IN_A_PRODUCT * sizes).all():
            operations += ["product", "ratio"]
        if n_dates := sum(is_date[feature] for feature in pair):
            operations = ["difference"] if n_dates == 2 else []
        pairs += [NewFeature(operation, pair) for operation in operations]
    return pairs
