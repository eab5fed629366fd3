"""A table's other columns as a small sparse design, which a regression on text can adjust for."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers

_MAX_COLUMNS, _MIN_ROWS_PER_COLUMN = 30, 20
_MAX_BINS, _MIN_BINS, _ROWS_PER_BIN = 16, 3, 100
_STANDARD_ERRORS = 2
# Indicators of bins only bend the straight line, and so are penalised more than those of levels.
_BIN_WEIGHT = 0.5


def covariates_of(columns: Iterable[tuple[Floats, bool]], y: Floats) -> Any:
    """Of the columns that explain most of `y`: indicators of levels, or a number's value and indicators of its bins.

    `columns` gives each one's cells, and whether they are category codes.
    """
    n_rows, found = len(y), list[tuple[float, Any]]()
    for cells, is_category in columns:
        codes = np.unique(cells, return_inverse=True)[1] if is_category else _bins_of(cells)
        indicators: Any = sparse.csr_array((np.ones(n_rows), codes, np.arange(n_rows + 1)))
        if (explained := _explained(indicators, y)) > 0:
            parts = [indicators] if is_category else [_BIN_WEIGHT * indicators, _standardised(cells)]
            found.append((explained, sparse.hstack(parts)))
            found = sorted(found, key=lambda pair: -pair[0])[: min(_MAX_COLUMNS, n_rows // _MIN_ROWS_PER_COLUMN)]
    return sparse.hstack([sparse.csr_array((n_rows, 1)), *(design for _, design in found)], "csr")


def _bins_of(numbers: Floats) -> Integers:
    """Quantile bins. Missing values are in the last."""
    present, count = np.sort(numbers[~np.isnan(numbers)]), np.clip(len(numbers) // _ROWS_PER_BIN, _MIN_BINS, _MAX_BINS)
    edges = np.unique(present[np.arange(1, count) * len(present) // count]) if len(present) else present
    if len(edges) and edges[-1] == present[-1]:  # the highest value is common, and so gets a bin to itself
        edges[-1] = np.nextafter(edges[-1], -np.inf)
    return np.where(np.isnan(numbers), len(edges) + 1, edges.searchsorted(numbers))


def _explained(indicators: Any, y: Floats) -> float:
    """The sum of squares between the levels, less what chance would easily give."""
    sizes, deviations = indicators.sum(axis=0), y - y.mean(axis=0)
    between = np.square(indicators.T @ deviations).sum(axis=1) @ (1 / sizes.clip(1))
    freedom = np.count_nonzero(sizes) - 1
    return float(between - (freedom + _STANDARD_ERRORS * np.sqrt(2 * freedom)) * deviations.var(axis=0).sum()) * (
        freedom > 0
    )


def _standardised(numbers: Floats) -> Any:
    clipped = np.clip(numbers, *np.nanquantile(numbers, [0.005, 0.995], method="nearest"))
    clipped /= np.nanmax(np.abs(clipped)) or 1
    return sparse.csr_array(np.nan_to_num((clipped - np.nanmean(clipped)) / (np.nanstd(clipped) or 1))[:, None])
