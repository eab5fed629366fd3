"""The array types that algorithms pass around, and checks for arrays that come from a file."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE_BYTES = 64

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Singles: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = NDArray[np.uint32]
Records: TypeAlias = NDArray[np.void]
Matrix: TypeAlias = NDArray[np.floating[Any]]
"""Rows by features, float32 or float64 in any layout: numbers, category codes, and NaN for a missing cell."""


def require(condition: object, what: str) -> None:
    """Raise ValueError unless the condition holds everywhere. Kernels don't check bounds, so loaded records must."""
    if not np.all(np.asarray(condition)):
        raise ValueError(what)


def require_finite(array: NDArray[Any], shape: tuple[int, ...], what: str) -> None:
    require(array.shape == shape, f"shape of {what}")
    require(np.isfinite(array), what)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, because a vector load that straddles two lines costs as much as two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(n_bytes + CACHE_LINE_BYTES, np.uint8)
    return buffer[-buffer.ctypes.data % CACHE_LINE_BYTES :][:n_bytes].view(dtype).reshape(shape)
