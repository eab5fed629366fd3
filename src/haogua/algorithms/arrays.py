"""The array types that algorithms pass around, and checks for arrays that come from a file."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.uint32]
Records: TypeAlias = NDArray[np.void]
Matrix: TypeAlias = NDArray[np.floating[Any]]
"""Rows by features, float32 or float64 in any layout: numbers, category codes, and NaN for a missing cell."""


def require(condition: object, what: str) -> None:
    """Refuse a record that a kernel couldn't safely read."""
    if not np.all(np.asarray(condition)):
        raise ValueError(what)


def require_finite(array: NDArray[Any], shape: tuple[int, ...], what: str) -> None:
    require(array.shape == shape, f"shape of {what}")
    require(np.isfinite(array), what)
