"""t-SNE's repulsion in a plane, in time that grows with the points and the map's area, and not with the pairs.

The points are spread on a mesh, which is convolved with Student's kernel by FFT (Linderman and others, 2019). The push
Σ w² (y − y_j) is −½ the slope of Σ w, so with smooth splines one convolution gives both, as in the smooth particle
mesh Ewald method (Essmann and others, 1995).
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
_FEWEST_CELLS, _MOST_CELLS = 48, 2048
_MARGIN = 4


def mesh_field(places: Floats) -> Field:
    """It is right within the places' bounding box."""
    lowest = np.array([places[:, axis].min() for axis in (0, 1)])
    spans = np.array([places[:, axis].max() for axis in (0, 1)]) - lowest
    spacing = 2.0 ** math.floor(math.log2(np.clip(spans.max() / _FEWEST_CELLS, _FINEST, _COARSEST)))
    spacing = max(spacing, float(spans.max()) / _MOST_CELLS)
    height, width = (int(span / spacing) + 2 * _MARGIN for span in spans)
    corner, density = lowest - _MARGIN * spacing, np.zeros((height, width), np.float32)
    _spread(places, corner, spacing, density)

    # Padded to twice the size, so that nothing wraps around. The rows that are all padding are never transformed.
    tall, wide = (16 * fft.next_fast_len(math.ceil(size / 8), real=True) for size in (height, width))
    spectrum = fft.fft(fft.rfft(density, wide), tall, axis=0)
    spectrum *= _kernel_spectrum(tall, wide, spacing)
    potential = fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[:height], wide)[:, :width].copy()

    def at(queries: Floats) -> tuple[Floats, Floats]:
        closeness, push = np.empty(len(queries)), np.zeros((len(queries), 3))
        _gather(np.ascontiguousarray(queries), corner, spacing, potential, closeness, push)
        return closeness, push

    return at


@lru_cache(maxsize=2)
def _kernel_spectrum(tall: int, wide: int, spacing: float) -> Any:
    """Divided by the splines' own spectrum, which undoes the blur of spreading and of gathering."""
    down, across = (spacing * size * fft.fftfreq(size) for size in (tall, wide))
    spectrum = fft.rfft2(1 / (1 + down[:, None] ** 2 + across**2)).real
    blur = np.outer(*((2 + np.cos(2 * np.pi * turns)) / 3 for turns in (fft.fftfreq(tall), fft.rfftfreq(wide))))
    return (spectrum / blur**2).astype(np.float32)


@inline
def _spline(position: float, size: int) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The first of the four nodes around a position, the cubic B-spline's weights on them, and their slopes."""
    position = min(position, size - 2.001) if position > 1.0 else 1.0
    node = int(position)
    t = position - node
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    return node - 1, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@kernel
def _spread(places: Floats, corner: Floats, spacing: float, density: Singles) -> None:
    for row in range(len(places)):
        top, down, _ = _spline((places[row, 0] - corner[0]) / spacing, density.shape[0])
        left, across, _ = _spline((places[row, 1] - corner[1]) / spacing, density.shape[1])
        for i in range(4):
            for j in range(4):
                density[top + i, left + j] += down[i] * across[j]


@kernel
def _gather(
    places: Floats, corner: Floats, spacing: float, potential: Singles, closeness: Floats, push: Floats
) -> None:
    for row in range(len(places)):
        top, down, down_slopes = _spline((places[row, 0] - corner[0]) / spacing, potential.shape[0])
        left, across, across_slopes = _spline((places[row, 1] - corner[1]) / spacing, potential.shape[1])
        total = slope_down = slope_across = 0.0
        for i in range(4):
            level = slope = 0.0
            for j in range(4):
                level += across[j] * potential[top + i, left + j]
                slope += across_slopes[j] * potential[top + i, left + j]
            total += down[i] * level
            slope_down += down_slopes[i] * level
            slope_across += down[i] * slope
        closeness[row] = total
        push[row, 0], push[row, 1] = -slope_down / (2 * spacing), -slope_across / (2 * spacing)
