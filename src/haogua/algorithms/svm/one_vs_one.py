"""One-vs-one voting for multiclass SVMs, and probabilities by temperature scaling that agree with the vote."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.runtime.threads import blocks
from haogua.algorithms.svm.dual import SVMParams
from haogua.algorithms.svm.fit import KernelMachine, decision_values, fit_svc

_FOLDS = 5
# Only one parameter is fitted, so on a large table the first folds are enough.
_ENOUGH_HELD_OUT = 2000
_MAX_LOG_TEMPERATURE = 7.0
_VALUES_PER_BLOCK = 4_000_000


class OvoScores(NamedTuple):
    """Arrays of shape (rows, classes)."""

    scores: Floats
    """The votes, plus less than a third either way for the summed decision values, as in scikit-learn."""
    margins: Floats
    """The class's smallest decision value against any other, which is positive only if it beats them all."""


def ovo_scores(machine: KernelMachine, points: Any, n_threads: int) -> OvoScores:
    n_rows, n_classes = points.shape[0], len(machine.group_sizes)
    votes, sums = np.zeros((2, n_rows, n_classes))
    margins = np.full_like(votes, np.inf)
    for block in blocks(n_rows, max(1, _VALUES_PER_BLOCK // len(machine.fits.intercepts))):
        values = decision_values(machine, points[block], n_threads)
        for earlier in range(n_classes - 1):
            own, values = np.split(values, [n_classes - 1 - earlier], axis=1)
            later = slice(earlier + 1, None)
            votes[block, earlier] += (own <= 0).sum(axis=1)
            votes[block, later] += own > 0
            sums[block, earlier] -= own.sum(axis=1)
            sums[block, later] += own
            margins[block, earlier] = np.minimum(margins[block, earlier], -own.max(axis=1))
            margins[block, later] = np.minimum(margins[block, later], own)
    return OvoScores(votes + sums / (3 * (np.abs(sums) + 1)), margins)


def ovo_proba(ovo: OvoScores, temperature: float) -> Floats:
    """Class probabilities, highest for the predicted class. For two classes, 1 / (1 + exp(−f / temperature))."""
    proba = probabilities(_logits(ovo) / temperature)
    winners = np.arange(len(proba)), ovo.scores.argmax(axis=1)
    tied = (proba == proba[winners][:, None]).sum(axis=1) > 1
    proba[winners] = np.where(tied, np.nextafter(proba[winners], 1), proba[winners])
    return proba


def fit_temperature(
    points: Any,
    labels: Integers,
    n_classes: int,
    weights: Floats,
    cost: float,
    params: SVMParams,
    relations: Relations,
    seed: int,
) -> float:
    """Temperature scaling (Guo et al., 2017): the temperature with the lowest log loss on held-out rows."""
    folds = relations.folds(labels.astype(np.float64), _FOLDS, seed)
    held_out, parts = list[Integers](), []
    for kept, others in folds:
        if sum(map(len, held_out)) >= _ENOUGH_HELD_OUT:
            break
        # A class that the machine never saw says nothing about how far its values can be trusted.
        rows = others[np.isin(labels[others], labels[kept])]
        machine = fit_svc(points[kept], labels[kept], n_classes, cost * weights[kept], params)
        held_out.append(rows)
        queries = points[rows] if params.gram is None else params.gram[points[rows], machine.points.T]
        parts.append(_logits(ovo_scores(machine, queries, params.n_threads)))
    if not parts:
        return 1.0
    rows, logits = np.concatenate(held_out), np.concatenate(parts)
    # Platt's smoothed targets, which keep a table without mistakes from driving the temperature to 0.
    smoothing = 1 / (weights[rows].sum() + 2)
    wanted = np.where(labels[rows, None] == np.arange(n_classes), 1 - smoothing, smoothing / (n_classes - 1))

    def loss(log_temperature: float) -> float:
        return float(-(weights[rows, None] * wanted * log_softmax(logits / math.exp(log_temperature), axis=1)).sum())

    bounds = (-_MAX_LOG_TEMPERATURE, _MAX_LOG_TEMPERATURE)
    return math.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x) if len(rows) else 1.0


def _logits(ovo: OvoScores) -> Floats:
    """Half the margins. If the pairwise results form a cycle, the class with most votes is raised to the highest."""
    logits = ovo.margins / 2
    logits[np.arange(len(logits)), ovo.scores.argmax(axis=1)] = logits.max(axis=1)
    return logits
