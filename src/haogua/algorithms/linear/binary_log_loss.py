"""The binary log loss and its gradient on a large table, in one compiled pass that makes no standardised copy."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.linear.factor import streamed_blocks
from haogua.algorithms.linear.gram import CELLS_PER_CACHE_LINE, WeightedDesign, read_only
from haogua.algorithms.linear.log_loss import LogLoss
from haogua.algorithms.runtime.elementary import exp, log1p_of_fraction
from haogua.algorithms.runtime.intrinsics import multiply_add, prefetch
from haogua.algorithms.runtime.jit import inline, kernel, reduction, strict, unsigned

# A chunk is read twice, for its scores and then for the gradient, so it should fit in the L1 cache.
_CELLS_PER_CHUNK = 1024
_UNROLL = 4
# A chunk's length is a multiple of this, so that the vectorised loop has no remainder.
_VECTOR_ROWS = 16


@dataclass(frozen=True)
class CompiledLogLoss(LogLoss):
    """The solver's columns are `(matrix - centre) * scaling`, after a column of ones if there is an `intercept`."""

    centre: Floats
    scaling: Floats
    intercept: bool

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.intercept + len(self.centre)

    def _blocks(self, with_hessian: bool) -> list[slice]:
        return super()._blocks(with_hessian) if with_hessian else streamed_blocks(*self.matrix.shape)

    def _sums(self, rows: slice, by_class: Floats, with_hessian: bool) -> list[Floats]:
        matrix, own = read_only(self.matrix[rows]), slice(1 - self.intercept, 1 + len(self.centre))
        terms, gradient = np.zeros((2, 1 + len(self.centre)))
        terms[own] = by_class[1]
        terms[1:] *= self.scaling
        scores = np.empty(max(_UNROLL, _CELLS_PER_CHUNK // len(terms) // _VECTOR_ROWS * _VECTOR_ROWS))
        labels, weights, hessians = read_only(self.labels[rows]), read_only(self.weights[rows]), np.empty(len(matrix))
        loss = _add_gradient(matrix, read_only(self.centre), labels, weights, terms, scores, hessians, gradient)
        gradient[1:] *= self.scaling
        sums = [np.array(loss), gradient[own]]
        if with_hessian:
            design = WeightedDesign(matrix, self.centre, self.scaling, hessians, hessians)
            sums.append(design.gram(compiled=True)[own, own])
        return sums


@kernel
def _add_gradient(
    matrix: Floats,
    centre: Floats,
    labels: Integers,
    weights: Floats,
    terms: Floats,
    scores: Floats,
    hessians: Floats,
    gradient: Floats,
) -> float:
    """Add to `gradient`, write each row's second derivative by its score to `hessians`, and return the loss."""
    loss = 0.0
    for start in range(0, len(matrix), len(scores)):
        stop = min(start + len(scores), len(matrix))
        chunk = matrix[start:stop]
        _score(chunk, centre, terms, scores)
        loss += _differentiate(labels[start:stop], weights[start:stop], scores, hessians[start:stop])
        for place in range(len(chunk), len(scores)):
            scores[place] = 0.0
        for place in range(0, len(chunk), _UNROLL):
            _prefetch_half(chunk, place, 1)
            a, b, c, d = _rows_from(place, len(chunk))
            of_a, of_b, of_c, of_d = scores[place], scores[place + 1], scores[place + 2], scores[place + 3]
            gradient[0] += of_a + of_b + of_c + of_d
            for column in range(len(centre)):
                mean = centre[column]
                first = multiply_add(of_a, chunk[a, column] - mean, of_b * (chunk[b, column] - mean))
                second = multiply_add(of_c, chunk[c, column] - mean, of_d * (chunk[d, column] - mean))
                gradient[unsigned(column + 1)] += first + second
    return loss


@inline
def _rows_from(first: int, n_rows: int) -> tuple[int, int, int, int]:
    """Four row indexes, for a loop unrolled to share its loads. Past the end, the last row is repeated."""
    last = n_rows - 1
    return (
        unsigned(first),
        unsigned(min(first + 1, last)),
        unsigned(min(first + 2, last)),
        unsigned(min(first + 3, last)),
    )


@inline
def _prefetch_half(chunk: Floats, place: int, half: int) -> None:
    """Prefetch half of the next chunk. Each of the two passes over a chunk does so, which keeps memory busy."""
    if chunk.size > _CELLS_PER_CHUNK:  # the hardware prefetcher handles rows this long
        return
    start = chunk.size + (half * len(chunk) + place) * chunk.shape[1] // 2
    for line in range(1 + _UNROLL * chunk.shape[1] // 2 // CELLS_PER_CACHE_LINE):
        prefetch(chunk, start + line * CELLS_PER_CACHE_LINE)


@reduction
def _score(chunk: Floats, centre: Floats, terms: Floats, scores: Floats) -> None:
    for place in range(0, len(chunk), _UNROLL):
        _prefetch_half(chunk, place, 0)
        a, b, c, d = _rows_from(place, len(chunk))
        of_a = of_b = of_c = of_d = 0.0
        for column in range(len(centre)):
            mean, coefficient = centre[column], terms[unsigned(column + 1)]
            of_a += _subtract(chunk[a, column], mean) * coefficient
            of_b += _subtract(chunk[b, column], mean) * coefficient
            of_c += _subtract(chunk[c, column], mean) * coefficient
            of_d += _subtract(chunk[d, column], mean) * coefficient
        scores[place], scores[place + 1] = of_a + terms[0], of_b + terms[0]
        scores[place + 2], scores[place + 3] = of_c + terms[0], of_d + terms[0]


@strict
def _subtract(value: float, centre: float) -> float:
    """A subtraction that fast-math may not reassociate, or a column far from zero would lose precision."""
    return value - centre


@reduction
def _differentiate(labels: Integers, weights: Floats, scores: Floats, hessians: Floats) -> float:
    """Return the summed loss, and replace each score by the loss's derivative with respect to it."""
    for row in range(len(labels)):  # a separate loop, since short dependency chains pipeline better
        hessians[row] = exp(-abs(scores[row]))
    loss = 0.0
    for row in range(len(labels)):
        sign = 1.0 if labels[row] == 0 else -1.0
        wrong_log_odds = sign * scores[row]  # the log odds of the wrong class
        odds = hessians[row]
        max_proba = 1 / (1 + odds)
        loss += weights[row] * ((wrong_log_odds + abs(wrong_log_odds)) / 2 + log1p_of_fraction(odds))
        scores[row] = sign * weights[row] * (max_proba if wrong_log_odds > 0 else odds * max_proba)
        hessians[row] = weights[row] * odds * max_proba * max_proba
    return loss
