"""FFT-accelerated t-SNE (as in FIt-SNE): the repulsive forces in 2D, in time linear in the points and the map's area.

The points are interpolated onto a grid, which is convolved with the Student-t kernel by FFT (Linderman et al., 2019).
The repulsion Σ w² (y − y_j) is −½ the gradient of Σ w, so with smooth B-splines one convolution gives both, as in the
smooth particle mesh Ewald method (Essmann et al., 1995).
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from haogua.algorithms.arrays import Floats, Singles
from haogua.algorithms.manifold.tsne_gradient import Field
from haogua.algorithms.runtime.jit import inline, kernel

# The kernel's spectrum falls as e^−k, so a spacing of ½ loses about e^−2π of it. Small maps can afford a finer one.
_FINEST, _COARSEST = 1 / 8, 1 / 2
_MIN_CELLS, _MAX_CELLS = 48, 2048
_MARGIN = 4


def fft_field(coords: Floats) -> Field:
    """Approximate the repulsion on a grid. The result is valid only within the bounding box of `coords`."""
    lowest = np.array([coords[:, axis].min() for axis in (0, 1)])
    spans = np.array([coords[:, axis].max() for axis in (0, 1)]) - lowest
    spacing = 2.0 ** math.floor(math.log2(np.clip(spans.max() / _MIN_CELLS, _FINEST, _COARSEST)))
    spacing = max(spacing, float(spans.max()) / _MAX_CELLS)
    height, width = (int(span / spacing) + 2 * _MARGIN for span in spans)
    corner, density = lowest - _MARGIN * spacing, np.zeros((height, width), np.float32)
    _spread(coords, corner, spacing, density)

    # Padded to twice the size, so that nothing wraps around. The rows that are all padding are never transformed.
    tall, wide = (16 * fft.next_fast_len(math.ceil(size / 8), real=True) for size in (height, width))
    spectrum = fft.fft(fft.rfft(density, wide), tall, axis=0)
    spectrum *= _kernel_spectrum(tall, wide, spacing)
    potential = fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[:height], wide)[:, :width].copy()

    def at(queries: Floats) -> tuple[Floats, Floats]:
        similarity, push = np.empty(len(queries)), np.zeros((len(queries), 3))
        _gather(np.ascontiguousarray(queries), corner, spacing, potential, similarity, push)
        return similarity, push

    return at


@lru_cache(maxsize=2)
def _kernel_spectrum(tall: int, wide: int, spacing: float) -> Any:
    """The kernel's spectrum, divided by the splines' to undo the blur of interpolating to and from the grid."""
    down, across = (spacing * size * fft.fftfreq(size) for size in (tall, wide))
    spectrum = fft.rfft2(1 / (1 + down[:, None] ** 2 + across**2)).real
    blur = np.outer(*((2 + np.cos(2 * np.pi * turns)) / 3 for turns in (fft.fftfreq(tall), fft.rfftfreq(wide))))
    return (spectrum / blur**2).astype(np.float32)


@inline
def _spline(position: float, size: int) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The first of the four nodes around a position, the cubic B-spline's weights on them, and their derivatives."""
    position = min(position, size - 2.001) if position > 1.0 else 1.0
    node = int(position)
    t = position - node
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    return node - 1, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@kernel
def _spread(coords: Floats, corner: Floats, spacing: float, density: Singles) -> None:
    for row in range(len(coords)):
        top, down, _ = _spline((coords[row, 0] - corner[0]) / spacing, density.shape[0])
        left, across, _ = _spline((coords[row, 1] - corner[1]) / spacing, density.shape[1])
        for i in range(4):
            for j in range(4):
                density[top + i, left + j] += down[i] * across[j]


@kernel
def _gather(
    coords: Floats, corner: Floats, spacing: float, potential: Singles, similarity: Floats, push: Floats
) -> None:
    for row in range(len(coords)):
        top, down, down_slopes = _spline((coords[row, 0] - corner[0]) / spacing, potential.shape[0])
        left, across, across_slopes = _spline((coords[row, 1] - corner[1]) / spacing, potential.shape[1])
        total = slope_down = slope_across = 0.0
        for i in range(4):
            level = slope = 0.0
            for j in range(4):
                level += across[j] * potential[top + i, left + j]
                slope += across_slopes[j] * potential[top + i, left + j]
            total += down[i] * level
            slope_down += down_slopes[i] * level
            slope_across += down[i] * slope
        similarity[row] = total
        push[row, 0], push[row, 1] = -slope_down / (2 * spacing), -slope_across / (2 * spacing)
