"""Residuals and the least-squares gradient in double-double arithmetic (Dekker, 1971), for iterative refinement."""

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.jit import inline, kernel

_SPLITTER = 2.0**27 + 1


@inline
def _exact_sum(first: float, second: float) -> tuple[float, float]:
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


@inline
def _exact_product(first: float, second: float) -> tuple[float, float]:
    product = first * second
    first_high = _SPLITTER * first - (_SPLITTER * first - first)
    second_high = _SPLITTER * second - (_SPLITTER * second - second)
    first_low, second_low = first - first_high, second - second_high
    crossed = (first_high * second_high - product) + first_high * second_low + first_low * second_high
    return product, crossed + first_low * second_low


@kernel
def add_exact_gradient(matrix: Floats, y: Floats, weights: Floats, centre: Floats, terms: Floats, sums: Floats) -> None:
    """Add Σ w·r, and Σ w·r·(x − centre) for each column, to the high and low parts in `sums`."""
    for row in range(len(y)):
        high, low = _exact_sum(y[row], -terms[0])
        for column in range(len(centre)):
            product, product_error = _exact_product(matrix[row, column], -terms[column + 1])
            high, error = _exact_sum(high, product)
            low += error + product_error
        residual, rest = _exact_sum(high, low)
        high, low = _exact_product(residual, weights[row])
        low += rest * weights[row]
        for term in range(len(terms)):
            cell, cell_error = _exact_sum(matrix[row, term - 1], -centre[term - 1]) if term else (1.0, 0.0)
            product, product_error = _exact_product(cell, high)
            sums[0, term], error = _exact_sum(sums[0, term], product)
            sums[1, term] += error + product_error + cell * low + cell_error * high
