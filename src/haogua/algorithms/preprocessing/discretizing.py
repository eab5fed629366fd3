"""Discretization by equal width, equal frequency or entropy (MDLP). Bins are closed on the left."""

import heapq
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy

from haogua.algorithms.arrays import Floats, Integers, require, require_finite

BinMethod: TypeAlias = Literal["width", "frequency", "entropy"]


@dataclass(frozen=True)
class Bins:
    column: int
    method: Literal[BinMethod, "given"]
    edges: Floats
    """The cuts between bins. The first and the last bin are open-ended."""
    names: tuple[str, ...]
    counts: Floats
    gains: Floats | None = None
    """For the entropy method, each cut's information gain in bits, on the interval that it split."""

    def check(self) -> None:
        require(len(set(self.names)) == len(self.names), "names of bins")
        require_finite(self.edges, (len(self.names) - 1,), "edges")
        require_finite(self.counts, (len(self.names),), "counts")
        require(self.gains is None or self.gains.shape == self.edges.shape, "gains")


def bin_numbers(numbers: Floats, edges: Floats) -> Integers:
    return np.searchsorted(edges, numbers, "right")


def equal_width_edges(numbers: Floats, n_bins: int) -> Floats:
    lowest = numbers.min()
    edges = 2 * np.linspace(lowest / 2, numbers.max() / 2, n_bins + 1)[1:-1]
    # Rounding can put the edge 0.3 at 0.30000000000000004, and so the value 0.3 in the bin below.
    rounded = (float(f"{edge:.15g}") for edge in edges)
    return np.unique([edge for edge in rounded if edge > lowest])


def equal_frequency_edges(numbers: Floats, weights: Floats, n_bins: int) -> Floats:
    """Cuts halfway between neighbouring values, as near to equal shares as ties allow. No bin is empty."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    if len(distinct) < 2:
        return np.empty(0)
    below = np.cumsum(np.bincount(positions, weights))
    wanted, below = below[-1] * np.arange(1, n_bins) / n_bins, below[:-1]
    after = np.minimum(np.searchsorted(below, wanted), len(below) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(wanted - below[before] <= below[after] - wanted + 1e-12 * wanted, before, after)
    return _midpoints(distinct, np.unique(nearest) + 1)


def _midpoints(distinct: Floats, firsts_above: Integers) -> Floats:
    lower, upper = distinct[firsts_above - 1], distinct[firsts_above]
    middle = lower / 2 + upper / 2
    return np.where(middle > lower, middle, upper)


class _Cut(NamedTuple):
    """The best cut of the values `start:stop`. The one that removes most entropy from the column sorts first."""

    priority: float
    start: int
    at: int
    stop: int
    gain: float


def entropy_edges(numbers: Floats, classes: Integers, weights: Floats, n_bins: int | None) -> tuple[Floats, Floats]:
    """The edges and their information gains, by best-first splitting on class entropy into at most `n_bins` bins.

    Without `n_bins`, it stops by the minimum description length rule (Fayyad and Irani, 1993).
    """
    distinct, positions = np.unique(numbers, return_inverse=True)
    n_classes = int(classes.max()) + 1
    cells = positions * n_classes + classes
    counts = np.bincount(cells, weights, len(distinct) * n_classes).astype(np.float64).reshape(-1, n_classes)
    waiting: list[_Cut] = []
    made: list[_Cut] = []

    def consider(start: int, stop: int) -> None:
        if stop - start < 2:
            return
        stretch = counts[start:stop]
        left, right = np.cumsum(stretch, axis=0)[:-1], np.cumsum(stretch[::-1], axis=0)[-2::-1]
        whole = stretch.sum(axis=0)
        gains = (_total_bits(whole) - _total_bits(left) - _total_bits(right)) / whole.sum()
        best = int(np.argmax(gains >= gains.max() - 1e-12))
        if gains[best] > (1e-9 if n_bins else _mdl_cost(whole, left[best], right[best])):
            heapq.heappush(waiting, _Cut(-gains[best] * whole.sum(), start, start + best + 1, stop, gains[best]))

    consider(0, len(distinct))
    while waiting and len(made) + 1 < (n_bins or math.inf):
        made.append(cut := heapq.heappop(waiting))
        consider(cut.start, cut.at)
        consider(cut.at, cut.stop)
    made.sort(key=lambda cut: cut.at)
    edges = _midpoints(distinct, np.array([cut.at for cut in made], np.int64))
    return edges, np.array([cut.gain for cut in made], float)


def _total_bits(counts: Floats) -> Floats:
    """Entropy times weight, for class counts along the last axis."""
    total = counts.sum(axis=-1)
    return np.asarray((xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / math.log(2))


def _mdl_cost(whole: Floats, left: Floats, right: Floats) -> float:
    """The MDL cost of a cut in bits per row, which its information gain must exceed."""
    own, of_left, of_right = (np.count_nonzero(part) * _total_bits(part) / part.sum() for part in (whole, left, right))
    delta = math.log2(3 ** int(np.count_nonzero(whole)) - 2) - (own - of_left - of_right)
    return max(1e-9, float((math.log2(max(whole.sum() - 1, 1)) + delta) / whole.sum()))


def bin_names(edges: Floats, numbers: Floats) -> tuple[str, ...]:
    """Name bins like `<30`, `[30, 60)`, `≥60`, with enough digits that each of `numbers` lies in its named interval."""
    if not len(edges):
        return ("(-∞, ∞)",)
    ordered = np.sort(numbers)
    for digits in range(4, 18):
        texts = [_edge_text(edge, digits) for edge in edges]
        shown = np.array(texts, float)
        if len(set(texts)) == len(texts) and (ordered.searchsorted(shown) == ordered.searchsorted(edges)).all():
            break
    return f"<{texts[0]}", *(f"[{low}, {high})" for low, high in pairwise(texts)), f"≥{texts[-1]}"


def _edge_text(number: float, digits: int) -> str:
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number + 0.0:.{digits}g}"
