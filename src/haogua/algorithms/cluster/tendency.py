"""Tests of clustering tendency: any method returns groups, even for unimodal data, and they can score well.

Numeric columns have clusters if the density dips between two groups far more than in Gaussian reference data of the
same covariance, or if single linkage finds a wide gap. Categorical columns have them if k-means fits them far better
than it fits independently permuted columns.
"""

import itertools

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.cluster.kmeans import KMeansFit, KMeansParams, fit_kmeans
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.sparse_points import SparsePoints, dense_rows
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import progress_between, progress_part

MIN_ROWS = 20

_MAX_ROWS = 2000
# Over-segmenting with many small k-means cells can follow a curved or ring-shaped cluster.
_CELL_COUNTS = (2, 3, 5, 8, 12, 20)
_ROWS_PER_CELL, _MIN_CELL_SIZE = 10, 5
_N_REFERENCES = 9
_DIP_RATIO, _INERTIA_RATIO = 0.45, 0.8
_HALF_WINDOW, _WINDOWS_BETWEEN = 1 / 6, (0.35, 0.5, 0.65)
_SMOOTHING = 2
_GAP_RATIO, _LARGE_SHARE, _MIN_SHARE = 1.75, 0.15, 0.04
# With fewer rows, or with points near a straight line, equally wide gaps arise by chance.
_MIN_ROWS_FOR_GAP, _MIN_BREADTH = 100, 0.2
_RADII_APART, _MAX_TESTED, _MAX_MEASURED = 4, 12, 200


@one_blas_thread()
def has_clusters(points: Floats | SparsePoints, design: Design, seed: int) -> bool:
    random = np.random.default_rng(seed)
    points = dense_rows(points, random.permutation(len(points))[:_MAX_ROWS])
    is_number, numbers = _jittered(points, design, random)
    counts = [k for k in _CELL_COUNTS if k * _ROWS_PER_CELL <= len(points)]
    levels = [points[:, design.features == feature] for feature in np.unique(design.features[~is_number])]
    with progress_part(0, 2):
        if is_number.any() and _has_density_dip(numbers, counts, random):
            return True
    with progress_part(1, 2):
        return len(levels) > 1 and _are_associated(levels, counts[:3], random)


def has_isolated_cluster(points: Floats | SparsePoints, design: Design, labels: Integers, seed: int) -> bool:
    """Whether some cluster is separated from all other rows by a gap far wider than its own and its neighbour's radius.

    This sees what `has_clusters` can't: a group too small to show in a sample, and groups in a table of few rows.
    """
    random = np.random.default_rng(seed)
    order, sizes = random.permutation(len(labels)), np.bincount(labels[labels >= 0])
    tested = [label for label in np.argsort(-sizes, kind="stable")[:_MAX_TESTED] if sizes[label] >= _MIN_CELL_SIZE]
    parts = np.where(np.isin(labels, tested), labels, -1)
    rows = np.concatenate([order[parts[order] == label][:_MAX_ROWS] for label in (*tested, -1)])
    is_number, numbers = _jittered(dense_rows(points, rows), design, random)
    if len(tested) < 2 or not is_number.any():
        return False
    parts = parts[rows]
    radii = {label: np.sqrt(numbers[parts == label].var(axis=0).sum()) for label in tested}
    for label, radius in radii.items():
        others = parts != label
        distances = cdist(numbers[~others][:_MAX_MEASURED], numbers[others]).min(axis=0)
        if distances.min() > _RADII_APART * max(radius, radii.get(parts[others][distances.argmin()], np.inf)):
            return True
    return False


def _jittered(points: Floats, design: Design, random: np.random.Generator) -> tuple[Flags, Floats]:
    """The numeric columns' mask and values, jittered by their resolution so that integers don't form clusters."""
    steps = [np.diff(np.unique(column)) for column in points.T]
    is_number = (design.levels < 0) & (np.array([len(own) for own in steps]) > 1)
    columns = np.flatnonzero(is_number)
    jitter = np.array([min(np.median(steps[column]), 1.5 * points[:, column].std()) for column in columns])
    return is_number, points[:, is_number] + jitter * random.uniform(-0.5, 0.5, (len(points), len(jitter)))


def _has_density_dip(numbers: Floats, counts: list[int], random: np.random.Generator) -> bool:
    spreads = np.linalg.svd(numbers - numbers.mean(axis=0), compute_uv=False)
    is_broad = np.count_nonzero(spreads > _MIN_BREADTH * spreads[0]) > 1
    if is_broad and len(numbers) >= _MIN_ROWS_FOR_GAP and _has_wide_gap(numbers):
        return True
    references = random.standard_normal((_N_REFERENCES, len(numbers), len(spreads))) * spreads
    for number, k in enumerate(counts):
        with progress_part(number, len(counts)):
            own = _bottleneck(numbers, k)
            if own < _DIP_RATIO and all(own < _DIP_RATIO * _bottleneck(reference, k) for reference in references):
                return True
    return False


def _has_wide_gap(points: Floats) -> bool:
    """Whether a gap between two large groups is far wider than the next. It finds curved clusters of few rows."""
    merges = linkage(points, "single")
    shares = np.r_[np.ones(len(points)), merges[:, 3]][merges[:, :2].astype(np.intp)].min(axis=1) / len(points)
    gaps, shares = merges[shares >= _MIN_SHARE, 2], shares[shares >= _MIN_SHARE]
    return bool(((gaps[1:] > _GAP_RATIO * gaps[:-1]) & (shares[1:] >= _LARGE_SHARE)).any())


def _bottleneck(points: Floats, k: int) -> float:
    """Split the points into k cells by k-means. Return the relative density at the bottleneck that connects them."""
    labels, fitted = _kmeans(points, k, 2)
    cells = np.flatnonzero(np.bincount(labels) >= max(_MIN_CELL_SIZE, len(points) / k / 10))
    dips = np.zeros((len(cells),) * 2)
    for (i, this), (j, that) in itertools.combinations(enumerate(cells), 2):
        line = fitted.centres[that] - fitted.centres[this]
        along = (points[(labels == this) | (labels == that)] - fitted.centres[this]) @ line / (line @ line)
        rows = (np.abs(along[:, None] - (0, 1, *_WINDOWS_BETWEEN)) < _HALF_WINDOW).sum(axis=0) + _SMOOTHING
        dips[i, j] = rows[:2].min() / rows[2:].min()
    return 1 / float(minimum_spanning_tree(dips).max()) if len(cells) > 1 else 1.0


def _are_associated(levels: list[Floats], counts: list[int], random: np.random.Generator) -> bool:
    def inertia(columns: list[Floats], k: int) -> float:
        return _kmeans(np.hstack(columns), k, 4)[1].inertia

    shuffled = [[random.permutation(own) for own in levels] for _ in range(_N_REFERENCES)]
    for number, k in enumerate(counts):
        with progress_part(number, len(counts)):
            left = inertia(levels, k) + 1e-9
            if all(left < _INERTIA_RATIO * inertia(own, k) for own in shuffled):
                return True
    return False


def _kmeans(points: Floats, k: int, n_starts: int) -> tuple[Integers, KMeansFit]:
    with progress_between(0, 0):  # how many of these fits a test will need isn't known
        return fit_kmeans(points, np.ones(len(points)), k, KMeansParams(n_starts))
