"""The warning for a scale-sensitive model that is given unscaled columns of very different spreads."""

import numpy as np

from haogua.algorithms.arrays import Floats, Matrix
from haogua.errors import HaoguaWarning, warn
from haogua.tables.schema import Schema

_MAX_SPREAD_RATIO = 1000
_MIN_ROWS, _SAMPLE_CELLS = 500, 200_000


def column_spreads(schema: Schema, values: Matrix) -> Floats:
    """Each column's standard deviation in a sample of the rows. A category that varies counts as a standardised one."""
    positions = schema.first_positions
    step = max(1, len(values) // max(_MIN_ROWS, _SAMPLE_CELLS // len(positions)))
    sample = values[::step][:, positions].astype(np.float64)
    # Measured from the lowest cell, so that a constant has no spread, and in a unit in which no square overflows.
    excess = sample / 2 - np.fmin.reduce(sample) / 2
    unit, counts = np.fmax(np.fmax.reduce(excess), 1e-300), np.maximum((~np.isnan(excess)).sum(axis=0), 1)
    excess /= unit
    spreads = np.sqrt(np.nansum((excess - np.nansum(excess, axis=0) / counts) ** 2, axis=0) / counts) * 2 * unit
    return np.asarray(np.where(schema.level_counts[positions] > 0, spreads > 0, spreads))


def warn_of_units(model: str, schema: Schema, spreads: Floats) -> None:
    widest, narrowest = int(spreads.argmax()), int(np.where(spreads > 0, spreads, np.inf).argmin())
    if spreads[widest] / _MAX_SPREAD_RATIO >= spreads[narrowest] > 0:
        wide, narrow = schema.names[widest], schema.names[narrowest]
        warn(HaoguaWarning("table.units_far_apart", model=model, wide=wide, narrow=narrow), stacklevel=4)
