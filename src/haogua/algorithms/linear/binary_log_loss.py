"""The log loss of two classes on a large table: one compiled pass over the rows as they lie, with no scaled copy."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.linear.factor import streamed_blocks
from haogua.algorithms.linear.gram import CELLS_A_LINE, Columns, for_reading
from haogua.algorithms.linear.log_loss import LogLoss
from haogua.algorithms.runtime.elementary import exp, log1p_of_fraction
from haogua.algorithms.runtime.intrinsics import multiply_add, prefetch
from haogua.algorithms.runtime.jit import inline, kernel, reduction, strict, unsigned

# A chunk is read twice, for its scores and then for the gradient, so it should stay in the first-level cache.
_CELLS_A_CHUNK = 1024
_TOGETHER = 4
# Rows past a multiple of this would be left over by the vectorised loop.
_ROWS_A_STRIDE = 16


@dataclass(frozen=True)
class CompiledLogLoss(LogLoss):
    """The solver's columns are `(matrix - centre) * stretch`, after a column of ones if there is an `intercept`."""

    centre: Floats
    stretch: Floats
    intercept: bool

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.intercept + len(self.centre)

    def _blocks(self, curvature: bool) -> list[slice]:
        return super()._blocks(curvature) if curvature else streamed_blocks(*self.matrix.shape)

    def _sums(self, rows: slice, by_class: Floats, curvature: bool) -> list[Floats]:
        matrix, own = for_reading(self.matrix[rows]), slice(1 - self.intercept, 1 + len(self.centre))
        terms, gradient = np.zeros((2, 1 + len(self.centre)))
        terms[own] = by_class[1]
        terms[1:] *= self.stretch
        slopes = np.empty(max(_TOGETHER, _CELLS_A_CHUNK // len(terms) // _ROWS_A_STRIDE * _ROWS_A_STRIDE))
        labels, weights, bends = for_reading(self.labels[rows]), for_reading(self.weights[rows]), np.empty(len(matrix))
        loss = _add_gradient(matrix, for_reading(self.centre), labels, weights, terms, slopes, bends, gradient)
        gradient[1:] *= self.stretch
        sums = [np.array(loss), gradient[own]]
        if curvature:
            sums.append(Columns(matrix, self.centre, self.stretch, bends, bends).products(compiled=True)[own, own])
        return sums


@kernel
def _add_gradient(
    matrix: Floats,
    centre: Floats,
    labels: Integers,
    weights: Floats,
    terms: Floats,
    slopes: Floats,
    bends: Floats,
    gradient: Floats,
) -> float:
    """Return the loss, and leave in `bends` its second derivative by each row's score."""
    loss = 0.0
    for start in range(0, len(matrix), len(slopes)):
        stop = min(start + len(slopes), len(matrix))
        chunk = matrix[start:stop]
        _score(chunk, centre, terms, slopes)
        loss += _differentiate(labels[start:stop], weights[start:stop], slopes, bends[start:stop])
        for place in range(len(chunk), len(slopes)):
            slopes[place] = 0.0
        for place in range(0, len(chunk), _TOGETHER):
            _fetch_half(chunk, place, 1)
            a, b, c, d = _rows_from(place, len(chunk))
            of_a, of_b, of_c, of_d = slopes[place], slopes[place + 1], slopes[place + 2], slopes[place + 3]
            gradient[0] += of_a + of_b + of_c + of_d
            for column in range(len(centre)):
                middle = centre[column]
                first = multiply_add(of_a, chunk[a, column] - middle, of_b * (chunk[b, column] - middle))
                second = multiply_add(of_c, chunk[c, column] - middle, of_d * (chunk[d, column] - middle))
                gradient[unsigned(column + 1)] += first + second
    return loss


@inline
def _rows_from(first: int, n_rows: int) -> tuple[int, int, int, int]:
    """Four rows at once share their loads of the other operands. Past the end, the last row is repeated."""
    last = n_rows - 1
    return (
        unsigned(first),
        unsigned(min(first + 1, last)),
        unsigned(min(first + 2, last)),
        unsigned(min(first + 3, last)),
    )


@inline
def _fetch_half(chunk: Floats, place: int, half: int) -> None:
    """Each of the two readings of a chunk asks for half of the next one, so that memory is never idle for long."""
    if chunk.size > _CELLS_A_CHUNK:  # the processor follows rows this long by itself
        return
    start = chunk.size + (half * len(chunk) + place) * chunk.shape[1] // 2
    for line in range(1 + _TOGETHER * chunk.shape[1] // 2 // CELLS_A_LINE):
        prefetch(chunk, start + line * CELLS_A_LINE)


@reduction
def _score(chunk: Floats, centre: Floats, terms: Floats, scores: Floats) -> None:
    for place in range(0, len(chunk), _TOGETHER):
        _fetch_half(chunk, place, 0)
        a, b, c, d = _rows_from(place, len(chunk))
        of_a = of_b = of_c = of_d = 0.0
        for column in range(len(centre)):
            middle, coefficient = centre[column], terms[unsigned(column + 1)]
            of_a += _less(chunk[a, column], middle) * coefficient
            of_b += _less(chunk[b, column], middle) * coefficient
            of_c += _less(chunk[c, column], middle) * coefficient
            of_d += _less(chunk[d, column], middle) * coefficient
        scores[place], scores[place + 1] = of_a + terms[0], of_b + terms[0]
        scores[place + 2], scores[place + 3] = of_c + terms[0], of_d + terms[0]


@strict
def _less(value: float, centre: float) -> float:
    """Not to be regrouped, or a column far from zero would lose its digits."""
    return value - centre


@reduction
def _differentiate(labels: Integers, weights: Floats, scores: Floats, bends: Floats) -> float:
    """Sum the rows' losses, and replace each score by the loss's slope along it."""
    for row in range(len(labels)):  # a loop of its own, since the processor overlaps short chains of steps better
        bends[row] = exp(-abs(scores[row]))
    loss = 0.0
    for row in range(len(labels)):
        sign = 1.0 if labels[row] == 0 else -1.0
        against = sign * scores[row]  # the log odds of the wrong class
        odds = bends[row]
        likelier = 1 / (1 + odds)
        loss += weights[row] * ((against + abs(against)) / 2 + log1p_of_fraction(odds))
        scores[row] = sign * weights[row] * (likelier if against > 0 else odds * likelier)
        bends[row] = weights[row] * odds * likelier * likelier
    return loss
