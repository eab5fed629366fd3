"""Large-margin nearest neighbours (Weinberger and Saul, 2009).

Each row pulls on its k nearest of its own class, its targets, and pushes away any row of another class, an impostor,
that isn't at least 1 farther in squared distance. Listing all impostors would be quadratic, so each round searches
for the nearest few under the metric so far, adds them to those already known, and minimises over these.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.distances import squared_gap
from haogua.algorithms.data.sampling import stratified_ranks
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.runtime.jit import inline, kernel
from haogua.algorithms.runtime.progress import report_step

_NONE = -1
_MOST_ANCHORS = 10_000
_IMPOSTORS_A_ROUND = 10
_STEPS_A_ROUND = 25
_LEAST_GAIN = 1e-3


class _Pairs(NamedTuple):
    """By anchor, a row whose neighbourhood is judged. Lists are padded with _NONE."""

    anchors: Integers
    shares: Floats
    targets: Integers
    impostors: Integers


class Settings(NamedTuple):
    k: int
    regularization: float
    """The penalty on L's squared distance from where it started, beside a loss that is summed over the rows."""
    most_rounds: int
    seed: int
    n_threads: int


def learn_large_margin(points: Floats, labels: Integers, weights: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """L, and the loss at the start and after each round."""
    k, regularization, most_rounds, seed, n_threads = settings
    anchors = np.flatnonzero(stratified_ranks(labels.astype(np.float64), seed) % -(-len(labels) // _MOST_ANCHORS) == 0)
    targets, shares = _targets(points, labels, anchors, k, n_threads), weights[anchors] / weights[anchors].sum() / k
    pairs = _Pairs(anchors, shares, targets, np.empty((len(anchors), 0), np.int64))
    # In these units a target is about 1 away, so the margin means the same on any table.
    squares = [((points[anchors] - points[own])[own != _NONE] ** 2).sum() for own in targets.T]
    unit = np.sqrt(np.sum(squares) / targets.size) or 1.0
    points, start, stiffness = points / unit, np.eye(points.shape[1]), regularization / weights.sum()

    def objective(flat: Floats) -> tuple[float, Floats]:
        moved, drift = points @ flat.reshape(start.shape), flat - start.ravel()
        slopes = np.zeros_like(moved)
        loss = _pull_and_push(moved, pairs, slopes, *np.empty((2, k)))
        return loss + stiffness * float(drift @ drift), (points.T @ slopes).ravel() + 2 * stiffness * drift

    root, best, losses = start, start, list[float]()
    for number in range(most_rounds + 1):
        found = _impostors(points @ root, labels, anchors, n_threads)
        pairs = pairs._replace(impostors=_united(pairs.impostors, found))
        losses.append(objective(root.ravel())[0])
        # The start's loss is no rival: it counts fewer impostors than any round's.
        best = root if losses[-1] == min(losses[1:], default=None) else best
        report_step(number, most_rounds)
        if number == most_rounds or (number and abs(losses[-2] - losses[-1]) <= _LEAST_GAIN * losses[-1]):
            break
        result = minimize(objective, root.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS_A_ROUND})
        root = result.x.reshape(start.shape)
    return best / unit, np.array(losses)


def _targets(points: Floats, labels: Integers, anchors: Integers, k: int, n_threads: int) -> Integers:
    targets = np.full((len(anchors), k), _NONE)
    for label in np.unique(labels[anchors]):
        members, own = np.flatnonzero(labels == label), labels[anchors] == label
        found = members[Index(points[members]).nearest(points[anchors[own]], min(k + 1, len(members)), n_threads).rows]
        self_last = np.argsort(found == anchors[own, None], axis=1, kind="stable")
        targets[own, : found.shape[1] - 1] = np.take_along_axis(found, self_last[:, :-1], axis=1)
    return targets


def _impostors(points: Floats, labels: Integers, anchors: Integers, n_threads: int) -> Integers:
    impostors = np.full((len(anchors), _IMPOSTORS_A_ROUND), _NONE)
    for label in np.unique(labels[anchors]):
        others, own = np.flatnonzero(labels != label), labels[anchors] == label
        if count := min(_IMPOSTORS_A_ROUND, len(others)):
            impostors[own, :count] = others[Index(points[others]).nearest(points[anchors[own]], count, n_threads).rows]
    return impostors


def _united(known: Integers, found: Integers) -> Integers:
    both = np.sort(np.hstack([known, found]), axis=1)
    both[:, 1:][both[:, 1:] == both[:, :-1]] = _NONE
    return both


@kernel
def _pull_and_push(points: Floats, pairs: _Pairs, slopes: Floats, to_targets: Floats, pulls: Floats) -> float:
    """The loss, with its gradient in the points added to `slopes`. The hinge is rounded off over the margin."""
    loss = 0.0
    for place, anchor in enumerate(pairs.anchors):
        targets, share, n_targets = pairs.targets[place], pairs.shares[place], 0
        for target in targets:
            if target != _NONE:
                to_targets[n_targets], pulls[n_targets] = squared_gap(points[anchor], points[target]), 1.0
                loss += share * to_targets[n_targets]
                n_targets += 1
        for impostor in pairs.impostors[place]:
            if impostor == _NONE:
                continue
            to_impostor, push = squared_gap(points[anchor], points[impostor]), 0.0
            for rank in range(n_targets):
                intrusion = max(1.0 + to_targets[rank] - to_impostor, 0.0)
                force = min(intrusion, 1.0)
                loss += share * force * (intrusion - force / 2)
                pulls[rank] += force
                push += force
            if push:
                _add_spring(points, slopes, anchor, impostor, -share * push)
        for rank in range(n_targets):
            _add_spring(points, slopes, anchor, targets[rank], share * pulls[rank])
    return loss


@inline
def _add_spring(points: Floats, slopes: Floats, first: int, second: int, strength: float) -> None:
    """Add the gradient of `strength` times the squared distance between two points."""
    a, b, slope_of_a, slope_of_b = points[first], points[second], slopes[first], slopes[second]
    for feature in range(len(a)):
        force = 2.0 * strength * (a[feature] - b[feature])
        slope_of_a[feature] += force
        slope_of_b[feature] -= force
