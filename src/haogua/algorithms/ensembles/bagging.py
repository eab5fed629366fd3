"""Which rows and columns each member of a bag sees (Breiman, 1996)."""

from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.sampling import stratified_ranks

Sampling: TypeAlias = Literal["bootstrap", "subsample", "disjoint"]


def draw_rows(sampling: Sampling, n_rows: int, n_draws: int, random: np.random.Generator) -> Integers:
    """How many times each row is drawn."""
    return np.bincount(random.choice(n_rows, n_draws, replace=sampling == "bootstrap"), minlength=n_rows)


def disjoint_parts(y: Floats, n_parts: int, seed: int) -> Integers:
    """Each row's part. Every part gets its share of each class, or of each range of the target."""
    return stratified_ranks(y, seed) % n_parts


def with_a_second_class(counts: Integers, y: Floats, random: np.random.Generator) -> Integers:
    """No classifier can be fitted on one class, so a sample that has only one gets a row of another."""
    drawn = y[counts > 0]
    others = np.flatnonzero(y != drawn[0])
    if drawn.min() < drawn.max() or not len(others):
        return counts
    return counts + np.bincount([random.choice(others)], minlength=len(y))
