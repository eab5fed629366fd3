"""The sufficient statistics of naive Bayes: counts and moments by class. Those of two tables can be merged."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require, require_finite


@dataclass(frozen=True)
class ClassStats:
    """Weighted counts and moments by class. A missing cell is left out of its feature's statistics."""

    level_counts: Integers
    """Each feature's number of levels, and 0 for a numeric one."""
    classes: Floats
    levels: Floats
    """Counts of shape (classes, levels), with the levels of all categories one after another."""
    present: Floats
    """Counts of non-missing cells. It is (classes, features), like the next two, which are 0 for a category."""
    means: Floats
    squares: Floats
    """Sums of squared deviations from the mean."""

    def of_category(self, feature: int) -> Floats:
        start = self.level_counts[:feature].sum()
        return self.levels[:, start : start + self.level_counts[feature]]

    def with_blanks(self, feature: int) -> Floats:
        """A category's counts. One with a single level is a checkbox, so any blanks count as its second level."""
        counts, blanks = self.of_category(feature), self.classes - self.present[:, feature]
        blanks = np.where(blanks > 1e-12 * self.classes, blanks, 0.0)
        return np.column_stack([counts, blanks]) if counts.shape[1] == 1 and blanks.any() else counts

    def codes_of(self, feature: int, cells: Floats) -> Floats:
        """Positions among the columns of `with_blanks`."""
        return np.nan_to_num(cells, nan=1.0) if self.level_counts[feature] == 1 else cells

    def check(self, level_counts: Integers, n_classes: int) -> None:
        require(np.array_equal(self.level_counts, level_counts), "levels of the counts")
        require_finite(self.classes, (n_classes,), "counts of classes")
        require_finite(self.levels, (n_classes, int(level_counts.sum())), "counts of levels")
        for array in self.present, self.means, self.squares:
            require_finite(array, (n_classes, len(level_counts)), "counts of features")
        for array in self.classes, self.levels, self.present, self.squares:
            require(array >= 0, "signs of the counts")
        require(self.classes.any(), "counts of classes")


def class_stats(values: Matrix, level_counts: Integers, y: Floats, weights: Floats, n_classes: int) -> ClassStats:
    labels, levels = y.astype(np.intp), [np.empty((n_classes, 0))]
    present, means, squares = (np.zeros((n_classes, len(level_counts))) for _ in range(3))
    for feature, n_levels in enumerate(level_counts):
        cells = values[:, feature].astype(np.float64)
        known = is_known(cells, n_levels)
        rows = slice(None) if known.all() else known
        cells, own, own_weights = cells[rows], labels[rows], weights[rows]
        present[:, feature] = total = np.bincount(own, own_weights, n_classes)
        if n_levels:
            by_level = np.bincount(own * n_levels + cells.astype(np.intp), own_weights, n_classes * n_levels)
            levels.append(by_level.reshape(n_classes, n_levels).astype(np.float64))
        elif len(cells):
            excess = cells - cells[0]  # so that a constant column has exactly no variance
            centres = np.bincount(own, own_weights * excess, n_classes) / np.where(total > 0, total, 1.0)
            means[:, feature] = cells[0] + centres
            squares[:, feature] = np.bincount(own, own_weights * (excess - centres[own]) ** 2, n_classes)
    classes = np.bincount(labels, weights, n_classes).astype(np.float64)
    return ClassStats(level_counts, classes, np.hstack(levels), present, means, squares)


def sparse_class_stats(csr: Any, y: Floats, weights: Floats, n_classes: int) -> ClassStats:
    """What `class_stats` gives for the same numbers in a dense matrix."""
    labels, n_features = y.astype(np.intp), csr.shape[1]
    classes = np.bincount(labels, weights, n_classes).astype(np.float64)
    means, squares = np.zeros((2, n_classes, n_features))
    # Measured from a cell of its own, a column without zeros has exactly no variance if it is constant.
    origins = np.where(np.bincount(csr.indices, minlength=n_features) == len(y), csr[:1].toarray()[0], 0.0)
    for label in np.flatnonzero(classes):
        own, own_weights = csr[labels == label], weights[labels == label]
        columns, stored = own.indices, np.repeat(own_weights, np.diff(own.indptr))
        excess = own.data - origins[columns]
        centres = np.bincount(columns, stored * excess, n_features) / classes[label]
        has_zeros = np.bincount(columns, minlength=n_features) < len(own_weights)
        zeros = has_zeros * np.maximum(classes[label] - np.bincount(columns, stored, n_features), 0)
        means[label] = origins + centres
        squares[label] = zeros * centres**2 + np.bincount(
            columns, stored * (excess - centres[columns]) ** 2, n_features
        )
    present = np.repeat(classes[:, None], n_features, axis=1)
    return ClassStats(np.zeros(n_features, np.int64), classes, np.empty((n_classes, 0)), present, means, squares)


def is_known(cells: Floats, n_levels: int) -> Flags:
    return (cells >= 0) & (cells < n_levels) if n_levels else ~np.isnan(cells)


def merge_stats(first: ClassStats, second: ClassStats) -> ClassStats:
    """Merge statistics that have the same classes, features and levels."""
    return merge_earlier(second, first, np.arange(len(first.classes)), np.arange(len(first.level_counts)))


def merge_earlier(
    stats: ClassStats, earlier: ClassStats, class_places: Integers, feature_places: Integers
) -> ClassStats:
    """Merge in statistics that may have fewer classes, features and levels (Chan, Golub and LeVeque, 1979).

    The places give the new index of each of their classes and features, or -1 for a feature that was all missing. A
    category's new levels come after its old ones.
    """
    level_counts, classes, levels, present, means, squares = astuple(stats)  # which copies them
    classes[class_places] += earlier.classes
    starts = np.cumsum(level_counts) - level_counts
    for feature in np.flatnonzero(earlier.level_counts):
        start = starts[feature_places[feature]]
        levels[class_places, start : start + earlier.level_counts[feature]] += earlier.of_category(int(feature))
    had = feature_places >= 0
    own, weight, mean = np.ix_(class_places, feature_places[had]), earlier.present[:, had], earlier.means[:, had]
    total, gap = present[own] + weight, mean - means[own]
    share = weight / np.where(total > 0, total, 1.0)
    squares[own] += earlier.squares[:, had] + gap**2 * share * present[own]
    means[own] = np.where(share == 1, mean, means[own] + gap * share)
    present[own] = total
    return ClassStats(level_counts, classes, levels, present, means, squares)
