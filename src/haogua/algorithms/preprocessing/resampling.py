"""Resampling for class imbalance: random oversampling, random undersampling and SMOTE (Chawla et al., 2002)."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix
from haogua.algorithms.neighbors.search import Index

ResampleMethod: TypeAlias = Literal["over", "under", "smote"]


class ResampledRows(NamedTuple):
    """Rows of one class, perhaps repeated, and the weight that each stands for."""

    rows: Integers
    weights: Floats


def target_totals(totals: Floats, method: ResampleMethod, ratio: float) -> Floats:
    """Each class's weight afterwards, so that the smallest is `ratio` times the largest or more."""
    if method == "under":
        return totals.clip(max=totals[totals > 0].min() / ratio)
    return np.where(totals > 0, np.maximum(totals, ratio * totals.max()), 0.0)


def undersample(rows: Integers, weights: Floats, wanted: float, random: np.random.Generator) -> ResampledRows:
    """Undersample without replacement, and scale the weights to sum to `wanted`."""
    count = max(1, round(len(rows) * wanted / weights[rows].sum()))
    kept = np.sort(random.choice(rows, count, replace=False))
    own = weights[kept]
    return ResampledRows(kept, own if (weights == 1).all() else own * wanted / own.sum())


def oversample(rows: Integers, weights: Floats, lacking: float, random: np.random.Generator) -> ResampledRows:
    """Oversample by systematic sampling in proportion to weight, to add the weight `lacking` to a class."""
    count = math.floor(lacking / weights.mean() + 0.5)
    order = random.permutation(rows)
    below = np.cumsum(weights[order])
    drawn = order[np.searchsorted(below[:-1], (np.arange(count) + random.random()) * below[-1] / max(count, 1))]
    return ResampledRows(drawn, np.full(count, 1.0 if (weights == 1).all() else lacking / max(count, 1)))


def draw_neighbours(points: Floats, starts: Integers, k: int, random: np.random.Generator, n_threads: int) -> Integers:
    """For each of `starts`, one of its `k` nearest other points. A point that is alone is its own neighbour."""
    k = min(k, len(points) - 1)
    if not k:
        return starts
    return Index(points).nearest_others(k, n_threads).rows[starts, random.integers(k, size=len(starts))]


def smote_rows(starts: Matrix, ends: Matrix, blends: Flags, whole: Flags, random: np.random.Generator) -> Matrix:
    """SMOTE's interpolation: a synthetic row at a random point between each start and its end.

    Features not marked in `blends`, and cells missing in either row, are copied from the nearer row. Integer features
    are rounded, or a tree could recognise the minority class by its fractional values.
    """
    fraction = random.random((len(starts), 1))
    half_step = fraction * (ends / 2 - starts / 2)  # a whole one may overflow
    mixed = starts + half_step + half_step
    mixed[:, whole] = np.round(mixed[:, whole])
    return np.where(blends & ~np.isnan(mixed), mixed, np.where(fraction < 0.5, starts, ends)).astype(starts.dtype)
