"""Row sampling for bagging (Breiman, 1996): bootstrap samples, subsamples, or disjoint parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.sampling import draw_by_weight, draw_distinct_by_weight, stratified_ranks

Sampling: TypeAlias = Literal["bootstrap", "subsample", "disjoint"]


@dataclass(frozen=True)
class BagSampler:
    sampling: Sampling
    n_draws: int
    n_members: int
    y: Floats
    weights: Floats
    frequencies: Integers | None
    """In a frequency table, the number of cases in each row. Cases are sampled, not rows."""
    seed: int
    member_takes_weights: bool
    has_classes: bool
    row_numbers: Integers
    """Each row's position in the user's table, which may also have rows of zero weight."""

    def draw(self, member: int, random: np.random.Generator) -> tuple[Integers, Floats]:
        """How many times each row is drawn for one member, and the weight of each of its draws."""
        weights = self.weights
        if self.frequencies is not None:
            return self._draw_evenly(member, random), weights / self.frequencies
        if self.sampling == "disjoint" or weights.min() == weights.max():
            return self._draw_evenly(member, random), weights
        if self.member_takes_weights:
            draw = draw_by_weight if self.sampling == "bootstrap" else draw_distinct_by_weight
            return draw(weights, self.n_draws, random)
        if self.sampling == "bootstrap":  # the member takes no weights, so the draw counts must express them
            return random.multinomial(self.n_draws, weights / weights.sum()), np.ones(len(weights))
        return self._draw_evenly(member, random), weights

    def has_rows_of(self, other: "BagSampler") -> bool:
        """Whether both draw from rows with the same targets and weights, in the same order."""
        return np.array_equal(self.y, other.y) and np.array_equal(self.weights, other.weights)

    def _draw_evenly(self, member: int, random: np.random.Generator) -> Integers:
        n_rows = len(self.y)
        if self.frequencies is None and self.sampling == "disjoint":
            return np.where(self._ranks % self.n_members == member, 1, 0)
        if self.frequencies is None:
            return np.bincount(random.choice(n_rows, self.n_draws, self.sampling == "bootstrap"), minlength=n_rows)
        if self.sampling == "disjoint":
            return np.asarray(np.diff((np.r_[0, np.cumsum(self.frequencies)] + member) // self.n_members))
        if self.sampling == "bootstrap":
            return random.multinomial(self.n_draws, self.frequencies / self.frequencies.sum())
        return random.multivariate_hypergeometric(self.frequencies, self.n_draws)

    @cached_property
    def _ranks(self) -> Integers:
        """An order that stratifies the disjoint parts by class, or by range of the target."""
        return stratified_ranks(self.y, self.seed)


class MemberSample(NamedTuple):
    """All that it takes to draw one member's rows, as often as they are asked for."""

    sampler: BagSampler
    member: int
    seed: int

    def draw(self) -> tuple[Integers, Floats, np.random.Generator]:
        """What `BagSampler.draw` gives, and the generator, for the member's other random choices."""
        sampler, random = self.sampler, np.random.default_rng(self.seed)
        counts, weight_per_draw = sampler.draw(self.member, random)
        counts = with_a_second_class(counts, sampler.y, random) if sampler.has_classes else counts
        return counts, weight_per_draw, random


def with_a_second_class(counts: Integers, y: Floats, random: np.random.Generator) -> Integers:
    """No classifier can be fitted on one class, so a sample that has only one gets a row of another."""
    drawn = y[counts > 0]
    others = np.flatnonzero(y != drawn[0])
    if drawn.min() < drawn.max() or not len(others):
        return counts
    return counts + np.bincount([random.choice(others)], minlength=len(y))
