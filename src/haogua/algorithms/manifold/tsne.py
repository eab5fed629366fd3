"""t-SNE: t-distributed stochastic neighbour embedding (van der Maaten and Hinton, 2008).

It uses PCA initialisation and the learning rate of Belkina et al. (2019). Internally an embedding always has three
coordinates, of which the unused ones stay 0.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import draw_landmarks, padded
from haogua.algorithms.decomposition.pca import principal_components
from haogua.algorithms.manifold.classical import classical_scaling
from haogua.algorithms.manifold.graph import SHARE_OF_SEARCH
from haogua.algorithms.manifold.tsne_fft import fft_field
from haogua.algorithms.manifold.tsne_gradient import Affinities, Field, attraction, calibrate, edge_cost, exact_field
from haogua.algorithms.neighbors.point_set import PointSet
from haogua.algorithms.runtime.progress import progress_between, report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_for

_START_SPREAD, _START_LANDMARKS = 1e-4, 300
_MOMENTUM, _MAX_STEP = 0.9, 5.0
_MAX_EARLY_STEPS, _STEPS_PER_RECORD = 150, 50
# New rows use a low perplexity, since many neighbours would pull them into the gap between two clusters.
_NEW_PERPLEXITY, _TRANSFORM_STEPS = 5.0, 40


class TSNEParams(NamedTuple):
    n_components: int
    perplexity: float
    exaggeration: float
    learning_rate: float | None
    n_steps: int
    is_exact: bool
    start: str | Floats
    """The name of a method, or the coordinates themselves."""
    seed: int
    n_threads: int
    patience: int | None = None
    min_gradient: float = 0.0


@dataclass(frozen=True)
class TSNEFit:
    perplexity: float
    is_exact: bool
    n_neighbors: int
    widths: Floats
    """The minimum, median and maximum bandwidth σ of the points' Gaussians."""
    steps: Integers
    divergences: Floats

    def transform(self, points: PointSet, coords: Floats, queries: Floats, n_threads: int) -> Floats:
        """Embed each new row independently, by minimising its KL divergence against the fixed embedding."""
        perplexity = min(self.perplexity, _NEW_PERPLEXITY)
        distances, rows = points.nearest(queries, min(math.ceil(3 * perplexity), len(points)), n_threads)
        proba = calibrate(distances, perplexity, n_threads)[0]
        fixed = padded(coords, 3)
        field, anchors = _field(fixed, self.is_exact or coords.shape[1] == 3, n_threads), fixed[rows]
        own, lowest, highest = anchors[:, 0], fixed.min(axis=0), fixed.max(axis=0)
        for _ in range(_TRANSFORM_STEPS):
            gaps = anchors - own[:, None]
            pulls = proba / (1 + (gaps**2).sum(axis=2))
            similarity, push = field(own)
            force = (pulls[:, :, None] * gaps).sum(axis=1) + push / np.maximum(similarity, 1e-3)[:, None]
            own = np.clip(own + 0.5 * force / pulls.sum(axis=1, keepdims=True), lowest, highest)
        return own[:, : coords.shape[1]]

    def check(self, points: Floats, n_components: int) -> None:
        require(n_components <= 3 and 0 < self.perplexity < np.inf, "settings of the map")
        require(self.steps.ndim == 1 and self.steps.size, "steps")
        require_finite(self.divergences, self.steps.shape, "divergences")
        require_finite(self.widths, (3,), "widths")


def fit_tsne(points: PointSet, params: TSNEParams) -> tuple[Floats, TSNEFit]:
    n_points = len(points)
    perplexity = min(params.perplexity, max((n_points - 1) / 3, 1.0))
    k = n_points - 1 if params.is_exact else min(math.ceil(3 * perplexity), n_points - 1)
    with progress_between(0, SHARE_OF_SEARCH):
        affinities, widths = joint_affinities(points, perplexity, k, params.n_threads)
    with progress_between(SHARE_OF_SEARCH, 1):
        coords, steps, divergences = _descend(affinities, _initialize(points, params), params)
    fit = TSNEFit(perplexity, params.is_exact, k, np.quantile(widths, [0, 0.5, 1]), steps, divergences)
    return coords[:, : params.n_components].copy(), fit


def joint_affinities(points: PointSet, perplexity: float, k: int, n_threads: int) -> tuple[Affinities, Floats]:
    """p_ij = (p_j|i + p_i|j) / 2n over each point's k nearest, and each point's σ."""
    distances, rows = points.nearest_others(k, n_threads)
    proba, widths = calibrate(distances, perplexity, n_threads)
    one_way = sparse.csr_array((proba.ravel(), rows.ravel(), np.arange(len(rows) + 1) * k), (len(rows),) * 2)
    one_way.sort_indices()
    both = one_way + one_way.T
    shares = (both.data / (2 * len(rows))).astype(np.float32)
    return Affinities(both.indptr.astype(np.int64), both.indices.astype(np.uint32), shares), widths


def _initialize(points: PointSet, params: TSNEParams) -> Floats:
    if not isinstance(params.start, str):
        return np.ascontiguousarray(padded(params.start, 3))
    noise = np.random.default_rng(params.seed).standard_normal((len(points), params.n_components))
    if params.start == "random":
        return padded(_START_SPREAD * noise, 3)
    weights, matrix = np.ones(len(points)), points.points
    if points.space:  # classical scaling is what PCA comes to for other distances
        landmarks = draw_landmarks(len(points), _START_LANDMARKS, 0)
        scores = classical_scaling(
            points.distances_to(landmarks, matrix).T ** 2, weights, landmarks, params.n_components
        ).coords
    else:
        count = min(params.n_components, *matrix.shape)
        scores = padded(principal_components(matrix, weights, count).scores(matrix), params.n_components)
    # A little noise lets points that lie on a line leave it.
    return padded(_START_SPREAD * (scores / (scores[:, 0].std() or 1.0) + 0.01 * noise), 3)


def _descend(affinities: Affinities, coords: Floats, params: TSNEParams) -> tuple[Floats, Integers, Floats]:
    """Gradient descent with momentum, and a gain for each coordinate that grows while its gradient keeps its sign."""
    n_points, used = len(coords), slice(params.n_components)
    shares = affinities.shares[affinities.shares > 0].astype(np.float64)
    entropy = -(shares * np.log(shares)).sum()
    velocity, gains = np.zeros((2, params.n_components, n_points))
    early_steps, records = min(_MAX_EARLY_STEPS, params.n_steps // 3), {}
    last = params.n_steps
    for step in range(params.n_steps + 1):
        exaggeration = params.exaggeration if step < early_steps else 1.0
        pull, push, total = _forces(affinities, coords, params)
        if step == last or (step and step % _STEPS_PER_RECORD == 0):
            records[step] = max(edge_cost(affinities, coords) + math.log(total) - entropy, 0.0)
        if step == last:
            break
        if step in (0, early_steps):
            velocity[:], gains[:] = 0.0, 1.0
        gradient = 4 * (exaggeration * pull - push / total).T[used].copy()
        if step >= early_steps and _has_settled(gradient, records, early_steps, params):
            last = step + 1
        gains = np.maximum(np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8), 0.01)
        velocity = _MOMENTUM * velocity - (params.learning_rate or n_points / exaggeration / 4) * gains * gradient
        velocity *= _MAX_STEP / np.maximum(np.sqrt((velocity**2).sum(axis=0)), _MAX_STEP)
        coords.T[used] += velocity - velocity.mean(axis=1, keepdims=True)
        report_step(step + 1, params.n_steps)
    return coords, np.array(list(records)), np.array(list(records.values()))


def _has_settled(gradient: Floats, records: dict[int, float], early_steps: int, params: TSNEParams) -> bool:
    if params.min_gradient and math.sqrt((gradient**2).sum()) <= params.min_gradient:
        return True
    later = [step for step in records if step > early_steps] if params.patience is not None else []
    return bool(later) and later[-1] - min(later, key=records.__getitem__) > (params.patience or 0)


def _forces(affinities: Affinities, coords: Floats, params: TSNEParams) -> tuple[Floats, Floats, float]:
    """With w = 1 / (1 + d²): each point's Σ p w (y − y_j), its Σ w² (y − y_j), and the sum of w over all pairs."""
    is_exact = params.is_exact or params.n_components == 3
    n_threads = threads_for(len(affinities.shares), params.n_threads)
    pull, pulling = attraction(affinities, coords)
    # The FFT repulsion is a single task, so the other threads compute the attraction meanwhile.
    tasks = [lambda: _field(coords, is_exact, n_threads)(coords), *pulling]
    (similarity, push), *_ = map_in_order(lambda task: task(), tasks, n_threads)
    return pull, push, max(float(similarity.sum()) - len(coords), 1e-12)


def _field(coords: Floats, is_exact: bool, n_threads: int) -> Field:
    return exact_field(coords, n_threads) if is_exact else fft_field(coords)
