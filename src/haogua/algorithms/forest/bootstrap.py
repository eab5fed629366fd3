"""The rows that a forest's trees draw. They follow from each tree's seed, so a fitted forest can draw them again."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.sampling import draw_by_weight, random_fraction
from haogua.algorithms.runtime.jit import kernel, unsigned

MAX_DRAWS_PER_ROW = 100
MAX_DRAWS = 10**9


@dataclass(frozen=True)
class Draws:
    """What the trees drew from, and with which seeds. After a warm start on another table, only the newer trees."""

    seeds: Integers
    n_draws: int | None
    digest: str
    """Of the table, for a warm start to recognise it."""
    weights: Floats | None
    """Each row's, with 0 for a row that was dropped. None if all are equal."""

    def rows(self, n_rows: int) -> list[Integers]:
        """Each tree's rows, as often as it drew them."""
        weights = np.ones(n_rows) if self.weights is None else self.weights
        rows = np.flatnonzero(weights)
        if self.n_draws is None:
            return [rows.copy() for _ in self.seeds]
        return [np.repeat(rows, count_draws(weights[rows], self.n_draws, seed)) for seed in self.seeds.tolist()]

    def check(self, n_trees: int, n_rows: int) -> None:
        require(self.seeds.ndim == 1 and len(self.seeds) <= n_trees and n_rows > 0, "draws")
        require(self.seeds >= 0, "draws")
        require(self.n_draws is None or 0 < self.n_draws <= max(MAX_DRAWS, MAX_DRAWS_PER_ROW * n_rows), "draws")
        if self.weights is not None:
            require_finite(self.weights, (n_rows,), "weights")
            require(self.weights.min() >= 0 and self.weights.max() > 0, "weights")


def count_draws(weights: Floats, n_draws: int, seed: int) -> Integers:
    if weights.min() < weights.max():
        return draw_by_weight(weights, n_draws, np.random.default_rng([seed, 1]))[0]
    counts = np.zeros(len(weights))
    draw_evenly(np.ones(len(weights)), n_draws, seed, counts)
    return counts.astype(np.int64)


def draw_unevenly(weights: Floats, n_draws: int, seed: int) -> Floats:
    """The weight of each row's draws."""
    counts, each = draw_by_weight(weights, n_draws, np.random.default_rng([seed, 1]))
    return counts * each


@kernel
def draw_evenly(weights: Floats, n_draws: int, seed: int, in_bag: Floats) -> None:
    for draw in range(n_draws):
        row = unsigned(int(random_fraction(~seed, draw) * len(weights)))
        in_bag[row] += weights[row]


def balance_classes(in_bag: Floats, y: Floats) -> None:
    """Scale each class's draws so that the classes in the sample weigh the same."""
    codes = y.astype(np.intp)
    totals = np.bincount(codes, in_bag, minlength=1)
    in_bag *= (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1.0))[codes]
