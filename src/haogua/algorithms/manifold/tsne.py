"""t-SNE: a map in which Student's t gives each point the neighbours that a Gaussian gives it in the table.

After van der Maaten and Hinton (2008), with the learning rate of Belkina and others (2019) and a start from the
principal components. Places always have three coordinates here, of which the unused ones stay 0.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.points import padded
from haogua.algorithms.decomposition.pca import principal_components
from haogua.algorithms.manifold.tsne_fft import mesh_field
from haogua.algorithms.manifold.tsne_gradient import Affinities, Field, attraction, calibrate, exact_field, log_stretch
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_worth

_START_SPREAD = 1e-4
_MOMENTUM, _LONGEST_STEP = 0.9, 5.0
_MOST_EARLY_STEPS, _STEPS_A_RECORD = 150, 50
# A new row follows few neighbours, since many would draw it into the gap between two clusters.
_NEW_PERPLEXITY, _STEPS_TO_PLACE = 5.0, 40


class Settings(NamedTuple):
    n_components: int
    perplexity: float
    exaggeration: float
    learning_rate: float | None
    n_steps: int
    is_exact: bool
    starts_at_random: bool
    seed: int
    n_threads: int


@dataclass(frozen=True)
class Descent:
    perplexity: float
    is_exact: bool
    n_neighbors: int
    widths: Floats
    """The least, median and greatest σ of the points' Gaussians."""
    steps: Integers
    divergences: Floats

    def place(self, points: Floats, places: Floats, queries: Floats, n_threads: int) -> Floats:
        """Each row lowers its own divergence against the finished map, unaware of the other new rows."""
        perplexity = min(self.perplexity, _NEW_PERPLEXITY)
        distances, rows = Index(points).nearest(queries, min(math.ceil(3 * perplexity), len(points)), n_threads)
        chances = calibrate(distances, perplexity, n_threads)[0]
        fixed = padded(places, 3)
        field, anchors = _field(fixed, self.is_exact or places.shape[1] == 3, n_threads), fixed[rows]
        own, lowest, highest = anchors[:, 0], fixed.min(axis=0), fixed.max(axis=0)
        for _ in range(_STEPS_TO_PLACE):
            gaps = anchors - own[:, None]
            pulls = chances / (1 + (gaps**2).sum(axis=2))
            closeness, push = field(own)
            force = (pulls[:, :, None] * gaps).sum(axis=1) + push / np.maximum(closeness, 1e-3)[:, None]
            own = np.clip(own + 0.5 * force / pulls.sum(axis=1, keepdims=True), lowest, highest)
        return own[:, : places.shape[1]]

    def check(self, points: Floats, n_components: int) -> None:
        require(n_components <= 3 and 0 < self.perplexity < np.inf, "settings of the map")
        require(self.steps.ndim == 1 and self.steps.size, "steps")
        require_finite(self.divergences, self.steps.shape, "divergences")
        require_finite(self.widths, (3,), "widths")


def fit_tsne(points: Floats, settings: Settings) -> tuple[Floats, Descent]:
    n_points = len(points)
    perplexity = min(settings.perplexity, max((n_points - 1) / 3, 1.0))
    k = n_points - 1 if settings.is_exact else min(math.ceil(3 * perplexity), n_points - 1)
    affinities, widths = joint_affinities(points, perplexity, k, settings.n_threads)
    places, steps, divergences = _descend(affinities, _start(points, settings), settings)
    descent = Descent(perplexity, settings.is_exact, k, np.quantile(widths, [0, 0.5, 1]), steps, divergences)
    return places[:, : settings.n_components].copy(), descent


def joint_affinities(points: Floats, perplexity: float, k: int, n_threads: int) -> tuple[Affinities, Floats]:
    """p_ij = (p_j|i + p_i|j) / 2n over each point's k nearest, and each point's σ."""
    distances, rows = Index(points).nearest_others(k, n_threads)
    chances, widths = calibrate(distances, perplexity, n_threads)
    one_way = sparse.csr_array((chances.ravel(), rows.ravel(), np.arange(len(rows) + 1) * k), (len(rows),) * 2)
    one_way.sort_indices()
    both = one_way + one_way.T
    shares = (both.data / (2 * len(rows))).astype(np.float32)
    return Affinities(both.indptr.astype(np.int64), both.indices.astype(np.uint32), shares), widths


def _start(points: Floats, settings: Settings) -> Floats:
    noise = np.random.default_rng(settings.seed).standard_normal((len(points), settings.n_components))
    if settings.starts_at_random:
        return padded(_START_SPREAD * noise, 3)
    count = min(settings.n_components, *points.shape)
    scores = padded(principal_components(points, np.ones(len(points)), count).scores(points), settings.n_components)
    # A little noise lets points that lie on a line leave it.
    return padded(_START_SPREAD * (scores / (scores[:, 0].std() or 1.0) + 0.01 * noise), 3)


def _descend(affinities: Affinities, places: Floats, settings: Settings) -> tuple[Floats, Integers, Floats]:
    """Gradient descent with momentum, and a gain for each coordinate that grows while its gradient keeps its sign."""
    n_points, used = len(places), slice(settings.n_components)
    shares = affinities.shares[affinities.shares > 0].astype(np.float64)
    entropy = -(shares * np.log(shares)).sum()
    velocity, gains = np.zeros((2, settings.n_components, n_points))
    early_steps, records = min(_MOST_EARLY_STEPS, settings.n_steps // 3), {}
    for step in range(settings.n_steps + 1):
        exaggeration = settings.exaggeration if step < early_steps else 1.0
        pull, push, total = _forces(affinities, places, settings)
        if step == settings.n_steps or (step and step % _STEPS_A_RECORD == 0):
            records[step] = max(log_stretch(affinities, places) + math.log(total) - entropy, 0.0)
        if step == settings.n_steps:
            break
        if step in (0, early_steps):
            velocity[:], gains[:] = 0.0, 1.0
        gradient = 4 * (exaggeration * pull - push / total).T[used].copy()
        gains = np.maximum(np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8), 0.01)
        velocity = _MOMENTUM * velocity - (settings.learning_rate or n_points / exaggeration / 4) * gains * gradient
        velocity *= _LONGEST_STEP / np.maximum(np.sqrt((velocity**2).sum(axis=0)), _LONGEST_STEP)
        places.T[used] += velocity - velocity.mean(axis=1, keepdims=True)
        report_step(step + 1, settings.n_steps)
    return places, np.array(list(records)), np.array(list(records.values()))


def _forces(affinities: Affinities, places: Floats, settings: Settings) -> tuple[Floats, Floats, float]:
    """With w = 1 / (1 + d²): each point's Σ p w (y − y_j), its Σ w² (y − y_j), and the sum of w over all pairs."""
    is_exact = settings.is_exact or settings.n_components == 3
    n_threads = threads_worth(len(affinities.shares), settings.n_threads)
    pull, pulling = attraction(affinities, places)
    # The mesh is one task, and the other threads work on the attraction meanwhile.
    tasks = [lambda: _field(places, is_exact, n_threads)(places), *pulling]
    (closeness, push), *_ = map_in_order(lambda task: task(), tasks, n_threads)
    return pull, push, max(float(closeness.sum()) - len(places), 1e-12)


def _field(places: Floats, is_exact: bool, n_threads: int) -> Field:
    return exact_field(places, n_threads) if is_exact else mesh_field(places)
