"""Large-margin nearest neighbour metric learning (LMNN; Weinberger and Saul, 2009).

The loss pulls each row towards its target neighbours, the k nearest of its class, and pushes away impostors: rows of
other classes that aren't at least 1 farther in squared distance. Listing all impostors is quadratic, so each round adds
the nearest few under the current metric to an active set, and minimises over that set by L-BFGS.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.distances import squared_distance
from haogua.algorithms.data.sampling import stratified_ranks
from haogua.algorithms.neighbors.search import Index
from haogua.algorithms.runtime.jit import inline, kernel
from haogua.algorithms.runtime.progress import report_step

_NONE = -1
_MAX_ANCHORS = 10_000
_IMPOSTORS_PER_ROUND = 10
_STEPS_PER_ROUND = 25
_MIN_GAIN = 1e-3


class _Pairs(NamedTuple):
    """The target neighbours and impostors of each anchor (a row that has loss terms), padded with _NONE."""

    anchors: Integers
    shares: Floats
    targets: Integers
    impostors: Integers


class LMNNParams(NamedTuple):
    k: int
    regularization: float
    """The weight of the penalty on L's squared distance from its initial value, relative to the summed loss."""
    max_rounds: int
    seed: int
    n_threads: int


def fit_lmnn(points: Floats, labels: Integers, weights: Floats, params: LMNNParams) -> tuple[Floats, Floats]:
    """Return the transform L, and the loss at the start and after each round."""
    k, regularization, max_rounds, seed, n_threads = params
    anchors = np.flatnonzero(stratified_ranks(labels.astype(np.float64), seed) % -(-len(labels) // _MAX_ANCHORS) == 0)
    targets, shares = _targets(points, labels, anchors, k, n_threads), weights[anchors] / weights[anchors].sum() / k
    pairs = _Pairs(anchors, shares, targets, np.empty((len(anchors), 0), np.int64))
    # Rescale so that a target neighbour is about 1 away. The margin then means the same on any table.
    squares = [((points[anchors] - points[own])[own != _NONE] ** 2).sum() for own in targets.T]
    unit = np.sqrt(np.sum(squares) / targets.size) or 1.0
    points, start, penalty = points / unit, np.eye(points.shape[1]), regularization / weights.sum()

    def objective(flat: Floats) -> tuple[float, Floats]:
        projected, drift = points @ flat.reshape(start.shape), flat - start.ravel()
        gradient = np.zeros_like(projected)
        loss = _loss_and_gradient(projected, pairs, gradient, *np.empty((2, k)))
        return loss + penalty * float(drift @ drift), (points.T @ gradient).ravel() + 2 * penalty * drift

    root, best, losses = start, start, list[float]()
    for number in range(max_rounds + 1):
        found = _impostors(points @ root, labels, anchors, n_threads)
        pairs = pairs._replace(impostors=_union(pairs.impostors, found))
        losses.append(objective(root.ravel())[0])
        # The initial loss isn't comparable with the others, since it counts fewer impostors.
        best = root if losses[-1] == min(losses[1:], default=None) else best
        report_step(number, max_rounds)
        if number == max_rounds or (number and abs(losses[-2] - losses[-1]) <= _MIN_GAIN * losses[-1]):
            break
        result = minimize(objective, root.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS_PER_ROUND})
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
    impostors = np.full((len(anchors), _IMPOSTORS_PER_ROUND), _NONE)
    for label in np.unique(labels[anchors]):
        others, own = np.flatnonzero(labels != label), labels[anchors] == label
        if count := min(_IMPOSTORS_PER_ROUND, len(others)):
            impostors[own, :count] = others[Index(points[others]).nearest(points[anchors[own]], count, n_threads).rows]
    return impostors


def _union(known: Integers, found: Integers) -> Integers:
    both = np.sort(np.hstack([known, found]), axis=1)
    both[:, 1:][both[:, 1:] == both[:, :-1]] = _NONE
    return both


@kernel
def _loss_and_gradient(points: Floats, pairs: _Pairs, gradient: Floats, to_targets: Floats, pulls: Floats) -> float:
    """Return the loss, a smoothed hinge, and add its gradient with respect to the points to `gradient`."""
    loss = 0.0
    for pos, anchor in enumerate(pairs.anchors):
        targets, share, n_targets = pairs.targets[pos], pairs.shares[pos], 0
        for target in targets:
            if target != _NONE:
                to_targets[n_targets], pulls[n_targets] = squared_distance(points[anchor], points[target]), 1.0
                loss += share * to_targets[n_targets]
                n_targets += 1
        for impostor in pairs.impostors[pos]:
            if impostor == _NONE:
                continue
            to_impostor, push = squared_distance(points[anchor], points[impostor]), 0.0
            for rank in range(n_targets):
                violation = max(1.0 + to_targets[rank] - to_impostor, 0.0)
                force = min(violation, 1.0)
                loss += share * force * (violation - force / 2)
                pulls[rank] += force
                push += force
            if push:
                _add_pair_gradient(points, gradient, anchor, impostor, -share * push)
        for rank in range(n_targets):
            _add_pair_gradient(points, gradient, anchor, targets[rank], share * pulls[rank])
    return loss


@inline
def _add_pair_gradient(points: Floats, gradient: Floats, first: int, second: int, strength: float) -> None:
    """Add the gradient of `strength` times the squared distance between two points."""
    a, b, gradient_a, gradient_b = points[first], points[second], gradient[first], gradient[second]
    for feature in range(len(a)):
        force = 2.0 * strength * (a[feature] - b[feature])
        gradient_a[feature] += force
        gradient_b[feature] -= force
