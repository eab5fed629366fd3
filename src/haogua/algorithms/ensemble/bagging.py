"""Which rows and columns each member of a bag sees (Breiman, 1996)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.sampling import draw_by_weight, draw_distinct_by_weight, stratified_ranks

Sampling: TypeAlias = Literal["bootstrap", "subsample", "disjoint"]


@dataclass(frozen=True)
class Sampler:
    sampling: Sampling
    n_draws: int
    n_members: int
    y: Floats
    weights: Floats
    tally: Integers | None
    """In a table of counts, how many rows each line stands for. Those are drawn, and not the lines."""
    seed: int
    member_takes_weights: bool

    def draw(self, member: int, random: np.random.Generator) -> tuple[Integers, Floats]:
        """How many times each row of the table is drawn, and what each of its draws weighs."""
        weights = self.weights
        if self.tally is not None:
            return self._draw_evenly(member, random), weights / self.tally
        if self.sampling == "disjoint" or weights.min() == weights.max():
            return self._draw_evenly(member, random), weights
        if self.member_takes_weights:
            draw = draw_by_weight if self.sampling == "bootstrap" else draw_distinct_by_weight
            return draw(weights, self.n_draws, random)
        if self.sampling == "bootstrap":  # the draws have to carry all of the weight
            return random.multinomial(self.n_draws, weights / weights.sum()), np.ones(len(weights))
        return self._draw_evenly(member, random), weights

    def _draw_evenly(self, member: int, random: np.random.Generator) -> Integers:
        n_rows = len(self.y)
        if self.tally is None and self.sampling == "disjoint":
            return np.where(self._ranks % self.n_members == member, 1, 0)
        if self.tally is None:
            return np.bincount(random.choice(n_rows, self.n_draws, self.sampling == "bootstrap"), minlength=n_rows)
        if self.sampling == "disjoint":
            return np.asarray(np.diff((np.r_[0, np.cumsum(self.tally)] + member) // self.n_members))
        if self.sampling == "bootstrap":
            return random.multinomial(self.n_draws, self.tally / self.tally.sum())
        return random.multivariate_hypergeometric(self.tally, self.n_draws)

    @cached_property
    def _ranks(self) -> Integers:
        """Dealt in this order, every part gets its share of each class, or of each range of the target."""
        return stratified_ranks(self.y, self.seed)


def with_a_second_class(counts: Integers, y: Floats, random: np.random.Generator) -> Integers:
    """No classifier can be fitted on one class, so a sample that has only one gets a row of another."""
    drawn = y[counts > 0]
    others = np.flatnonzero(y != drawn[0])
    if drawn.min() < drawn.max() or not len(others):
        return counts
    return counts + np.bincount([random.choice(others)], minlength=len(y))
