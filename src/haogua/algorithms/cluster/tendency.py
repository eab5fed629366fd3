"""Whether a table has real clusters. Any method returns groups, even for one smooth cloud, and they can score well.

Numbers have clusters if the rows thin out between two groups far more than in a Gaussian cloud of the same covariance
that is cut up in the same way, or if an empty lane parts them. Categories have them if their levels go together far
more than when shuffled.
"""

import itertools

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.cluster.kmeans import Settings, fit_kmeans
from haogua.algorithms.data.design import Design
from haogua.algorithms.runtime.blas import one_blas_thread

FEWEST_ROWS = 20

_MOST_ROWS = 2000
# Many small pieces can follow a cluster that is bent or ring-shaped.
_PIECES = (2, 3, 5, 8, 12, 20)
_ROWS_A_PIECE, _FEWEST_IN_A_PIECE = 10, 5
_IMITATIONS = 9
_THINNER, _TIGHTER = 0.45, 0.8
_HALF_WINDOW, _WINDOWS_BETWEEN = 1 / 6, (0.35, 0.5, 0.65)
_SMOOTHING = 2
_WIDER_LANE, _SHARE_BESIDE_A_LANE, _SHARE_BESIDE_A_GAP = 1.75, 0.15, 0.04
# Among fewer rows, or along a straight line, chance leaves gaps as wide as a lane.
_FEWEST_FOR_A_LANE, _LEAST_BREADTH = 100, 0.2
_RADII_APART, _MOST_JUDGED, _MOST_MEASURED = 4, 12, 200


@one_blas_thread()
def has_clusters(points: Floats, design: Design, seed: int) -> bool:
    random = np.random.default_rng(seed)
    points = points[random.permutation(len(points))[:_MOST_ROWS]]
    is_number, numbers = _blurred_numbers(points, design, random)
    counts = [k for k in _PIECES if k * _ROWS_A_PIECE <= len(points)]
    levels = [points[:, design.features == feature] for feature in np.unique(design.features[~is_number])]
    return (bool(is_number.any()) and _numbers_part(numbers, counts, random)) or (
        len(levels) > 1 and _levels_go_together(levels, counts[:3], random)
    )


def one_stands_apart(points: Floats, design: Design, labels: Integers, seed: int) -> bool:
    """Whether a cluster that was found is parted from all other rows by a gap far wider than it and its neighbour.

    This sees what `has_clusters` can't: a group too small to show in a sample, and groups in a table of few rows.
    """
    random = np.random.default_rng(seed)
    order, sizes = random.permutation(len(labels)), np.bincount(labels[labels >= 0])
    judged = [label for label in np.argsort(-sizes, kind="stable")[:_MOST_JUDGED] if sizes[label] >= _FEWEST_IN_A_PIECE]
    parts = np.where(np.isin(labels, judged), labels, -1)
    rows = np.concatenate([order[parts[order] == label][:_MOST_ROWS] for label in (*judged, -1)])
    is_number, numbers = _blurred_numbers(points[rows], design, random)
    if len(judged) < 2 or not is_number.any():
        return False
    parts = parts[rows]
    radii = {label: np.sqrt(numbers[parts == label].var(axis=0).sum()) for label in judged}
    for label, radius in radii.items():
        others = parts != label
        distances = cdist(numbers[~others][:_MOST_MEASURED], numbers[others]).min(axis=0)
        if distances.min() > _RADII_APART * max(radius, radii.get(parts[others][distances.argmin()], np.inf)):
            return True
    return False


def _blurred_numbers(points: Floats, design: Design, random: np.random.Generator) -> tuple[Flags, Floats]:
    """The number columns, each blurred over its own step, since the gaps between whole numbers are no clusters."""
    steps = [np.diff(np.unique(column)) for column in points.T]
    is_number = (design.levels < 0) & (np.array([len(own) for own in steps]) > 1)
    columns = np.flatnonzero(is_number)
    blur = np.array([min(np.median(steps[column]), 1.5 * points[:, column].std()) for column in columns])
    return is_number, points[:, is_number] + blur * random.uniform(-0.5, 0.5, (len(points), len(blur)))


def _numbers_part(numbers: Floats, counts: list[int], random: np.random.Generator) -> bool:
    spreads = np.linalg.svd(numbers - numbers.mean(axis=0), compute_uv=False)
    is_broad = np.count_nonzero(spreads > _LEAST_BREADTH * spreads[0]) > 1
    if is_broad and len(numbers) >= _FEWEST_FOR_A_LANE and _has_a_lane(numbers):
        return True
    clouds = random.standard_normal((_IMITATIONS, len(numbers), len(spreads))) * spreads
    for k in counts:
        own = _thinnest_cut(numbers, k)
        if own < _THINNER and all(own < _THINNER * _thinnest_cut(cloud, k) for cloud in clouds):
            return True
    return False


def _has_a_lane(points: Floats) -> bool:
    """Whether a gap between two large groups is far wider than the next. It finds bent groups of few rows."""
    merges = linkage(points, "single")
    shares = np.r_[np.ones(len(points)), merges[:, 3]][merges[:, :2].astype(np.intp)].min(axis=1) / len(points)
    gaps, shares = merges[shares >= _SHARE_BESIDE_A_GAP, 2], shares[shares >= _SHARE_BESIDE_A_GAP]
    return bool(((gaps[1:] > _WIDER_LANE * gaps[:-1]) & (shares[1:] >= _SHARE_BESIDE_A_LANE)).any())


def _thinnest_cut(points: Floats, k: int) -> float:
    """Cut the points into k pieces, and find the thinnest place that a walk through all of them has to cross."""
    labels, fitted = fit_kmeans(points, np.ones(len(points)), k, Settings(n_starts=2))
    pieces = np.flatnonzero(np.bincount(labels) >= max(_FEWEST_IN_A_PIECE, len(points) / k / 10))
    thinness = np.zeros((len(pieces),) * 2)
    for (i, this), (j, that) in itertools.combinations(enumerate(pieces), 2):
        line = fitted.centres[that] - fitted.centres[this]
        along = (points[(labels == this) | (labels == that)] - fitted.centres[this]) @ line / (line @ line)
        rows = (np.abs(along[:, None] - (0, 1, *_WINDOWS_BETWEEN)) < _HALF_WINDOW).sum(axis=0) + _SMOOTHING
        thinness[i, j] = rows[:2].min() / rows[2:].min()
    return 1 / float(minimum_spanning_tree(thinness).max()) if len(pieces) > 1 else 1.0


def _levels_go_together(levels: list[Floats], counts: list[int], random: np.random.Generator) -> bool:
    def left_over(columns: list[Floats], k: int) -> float:
        return fit_kmeans(np.hstack(columns), np.ones(len(columns[0])), k, Settings(n_starts=4))[1].inertia

    shuffled = [[random.permutation(own) for own in levels] for _ in range(_IMITATIONS)]
    left = {k: left_over(levels, k) + 1e-9 for k in counts}
    return any(all(left[k] < _TIGHTER * left_over(own, k) for own in shuffled) for k in counts)
