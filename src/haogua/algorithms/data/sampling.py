"""Counter-based random numbers, weighted sampling and weighted quantiles.

Inside kernels a random number is a hash of a seed and a counter, so it doesn't matter which thread asks, or when.
"""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline

EITHER_SIDE = np.array([1 - 1e-12, 1 + 1e-12])
"""Factors on the weight below a quantile, which find the values on either side of it."""

_MAX_DRAWS_PER_ROW, _FEW_ROWS = 3, 5
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def draw_seeds(seed: int, count: int) -> list[int]:
    """One seed for each task of a job."""
    return [int(drawn) for drawn in np.random.default_rng(seed).integers(2**62, size=count)]


@inline
def random_bits(seed: int, counter: int) -> int:
    """53 bits of the SplitMix64 generator's output at a position (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(seed) + np.uint64(counter + 1) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)))


@inline
def random_fraction(seed: int, counter: int) -> float:
    """`random_bits` as a uniform number in [0, 1)."""
    return random_bits(seed, counter) * 2.0**-53


@inline
def draw_into_place(items: Integers, place: int, seed: int, counter: int) -> int:
    """One step of a Fisher-Yates shuffle: swap a random one of `items[place:]` into `place`, and return it."""
    other = place + int(random_fraction(seed, counter) * (len(items) - place))
    drawn: int = items[other]
    items[other] = items[place]
    items[place] = drawn
    return drawn


def draw_by_weight(weights: Floats, n_draws: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """A weighted bootstrap sample: how often each row is drawn, and the weight of each of its draws.

    Rows are drawn in proportion to weight. Drawn uniformly, a heavy row would only make a deep tree isolate it sooner,
    and so claim less of the space around it. A row's expected draws are capped, at three in a full-sized sample, or it
    would never be out of bag. The weight of its draws makes up for that.
    """
    n_rows = len(weights)
    # A few rows of huge weight would otherwise leave no draws for the rest.
    last_typical = n_rows - 1 - min(_FEW_ROWS, n_rows // _FEW_ROWS**2)
    typical = np.minimum(weights, np.partition(weights, last_typical)[last_typical]).mean()
    scaled, max_draws = weights * (n_draws / n_rows), _MAX_DRAWS_PER_ROW * max(1.0, n_draws / n_rows)
    expected = np.minimum(scaled / typical, max_draws)
    counts = random.multinomial(max(1, round(expected.sum())), expected / expected.sum())
    return counts, np.maximum(typical, scaled / max_draws)


def draw_distinct_by_weight(weights: Floats, n_draws: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """A weighted sample without replacement, by priority sampling (Duffield, Lund and Thorup, 2007)."""
    priorities, counts = weights / (1 - random.random(len(weights))), np.zeros(len(weights), np.int64)
    order = np.argsort(-priorities)
    counts[order[:n_draws]] = 1
    return counts, np.maximum(weights, priorities[order[n_draws:]].max(initial=0)) * (n_draws / len(weights))


def stratified_ranks(strata: Floats, seed: int) -> Integers:
    """Each row's place in the order of `strata`, with ties shuffled. Every k-th place makes a stratified sample."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    ranks = np.empty(len(strata), np.int64)
    ranks[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata))
    return ranks


def weighted_quantile(values: Floats, weights: Floats, quantile: float) -> float:
    """The value that has this share of the weight below it, or the mean of the two that it falls exactly between."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    wanted = quantile * below[-1]
    either_side = np.searchsorted(below, wanted * EITHER_SIDE)
    return float(values[order[np.minimum(either_side, len(order) - 1)]].mean())
