"""All that naive Bayes needs from a table. The tallies of two tables add up to the tallies of both."""

from dataclasses import astuple, dataclass

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require, require_finite


@dataclass(frozen=True)
class Tallies:
    """Weights by class. A missing cell is in no tally of its feature."""

    level_counts: Integers
    """By feature, and 0 for a number."""
    classes: Floats
    levels: Floats
    """Classes by the levels of all the categories, one category after another."""
    present: Floats
    """Classes by features, like the next two, which are 0 for a category."""
    means: Floats
    squares: Floats
    """Summed squared distances from the mean."""

    def of_category(self, feature: int) -> Floats:
        start = self.level_counts[:feature].sum()
        return self.levels[:, start : start + self.level_counts[feature]]

    def with_blanks(self, feature: int) -> Floats:
        """The same, but a category of one level is a tick or a blank, so any blanks count as its second level."""
        counts, blanks = self.of_category(feature), self.classes - self.present[:, feature]
        blanks = np.where(blanks > 1e-12 * self.classes, blanks, 0.0)
        return np.column_stack([counts, blanks]) if counts.shape[1] == 1 and blanks.any() else counts

    def codes_of(self, feature: int, cells: Floats) -> Floats:
        """Positions among the columns of `with_blanks`."""
        return np.nan_to_num(cells, nan=1.0) if self.level_counts[feature] == 1 else cells

    def check(self, level_counts: Integers, n_classes: int) -> None:
        require(np.array_equal(self.level_counts, level_counts), "levels of the tallies")
        require_finite(self.classes, (n_classes,), "tallies of classes")
        require_finite(self.levels, (n_classes, int(level_counts.sum())), "tallies of levels")
        for figures in self.present, self.means, self.squares:
            require_finite(figures, (n_classes, len(level_counts)), "tallies of features")
        for figures in self.classes, self.levels, self.present, self.squares:
            require(figures >= 0, "signs of the tallies")
        require(self.classes.any(), "tallies of classes")


def tally(values: Matrix, level_counts: Integers, y: Floats, weights: Floats, n_classes: int) -> Tallies:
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
    return Tallies(level_counts, classes, np.hstack(levels), present, means, squares)


def is_known(cells: Floats, n_levels: int) -> Flags:
    return (cells >= 0) & (cells < n_levels) if n_levels else ~np.isnan(cells)


def add_tallies(first: Tallies, second: Tallies) -> Tallies:
    """Of the same classes, features and levels."""
    return add_earlier(second, first, np.arange(len(first.classes)), np.arange(len(first.level_counts)))


def add_earlier(tallies: Tallies, earlier: Tallies, class_places: Integers, feature_places: Integers) -> Tallies:
    """Add tallies that may know fewer classes, features and levels (Chan, Golub and LeVeque, 1979).

    The places say where each of their classes and features is now, or -1 for a feature that was all missing. A
    category's new levels come after its old ones.
    """
    level_counts, classes, levels, present, means, squares = astuple(tallies)  # which copies them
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
    return Tallies(level_counts, classes, levels, present, means, squares)
