"""From the decision values of all pairs of classes to one winner, and to probabilities that agree with it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.data.splits import Relations
from haogua.algorithms.runtime.threads import blocks
from haogua.algorithms.svm.dual import Settings
from haogua.algorithms.svm.fit import Machine, decide, fit_classes

_FOLDS = 5
# One number is fitted, so a large table needn't have all its folds held out in turn.
_ENOUGH_HELD_OUT = 2000
_WIDEST_LOG_TEMPERATURE = 7.0
_VALUES_A_BLOCK = 4_000_000


class Standings(NamedTuple):
    """Rows by classes."""

    scores: Floats
    """The contests won, plus less than a third either way for the summed decision values, as in scikit-learn."""
    margins: Floats
    """The decision value in the class's hardest contest, which is positive only if it wins them all."""


def standings_of(machine: Machine, points: Floats, n_threads: int) -> Standings:
    n_classes = len(machine.group_sizes)
    wins, sums = np.zeros((2, len(points), n_classes))
    margins = np.full_like(wins, np.inf)
    for block in blocks(len(points), max(1, _VALUES_A_BLOCK // len(machine.fits.intercepts))):
        values = decide(machine, points[block], n_threads)
        for earlier in range(n_classes - 1):
            own, values = np.split(values, [n_classes - 1 - earlier], axis=1)
            later = slice(earlier + 1, None)
            wins[block, earlier] += (own <= 0).sum(axis=1)
            wins[block, later] += own > 0
            sums[block, earlier] -= own.sum(axis=1)
            sums[block, later] += own
            margins[block, earlier] = np.minimum(margins[block, earlier], -own.max(axis=1))
            margins[block, later] = np.minimum(margins[block, later], own)
    return Standings(wins + sums / (3 * (np.abs(sums) + 1)), margins)


def chances_of(standings: Standings, temperature: float) -> Floats:
    """For two classes, 1 / (1 + exp(−f / temperature))."""
    chances = probabilities(_logits(standings) / temperature)
    winners = np.arange(len(chances)), standings.scores.argmax(axis=1)
    tied = (chances == chances[winners][:, None]).sum(axis=1) > 1
    chances[winners] = np.where(tied, np.nextafter(chances[winners], 1), chances[winners])
    return chances


def fit_temperature(
    points: Floats,
    labels: Integers,
    n_classes: int,
    weights: Floats,
    cost: float,
    settings: Settings,
    relations: Relations,
    seed: int,
) -> float:
    """The temperature with the least log loss on rows held out from training (Guo and others, 2017)."""
    folds = relations.folds(labels.astype(np.float64), _FOLDS, seed)
    held_out, parts = list[Integers](), []
    for kept, others in folds:
        if sum(map(len, held_out)) >= _ENOUGH_HELD_OUT:
            break
        # A class that the machine never saw says nothing about how far its values can be trusted.
        rows = others[np.isin(labels[others], labels[kept])]
        machine = fit_classes(points[kept], labels[kept], n_classes, cost * weights[kept], settings)
        held_out.append(rows)
        parts.append(_logits(standings_of(machine, points[rows], settings.n_threads)))
    if not parts:
        return 1.0
    rows, logits = np.concatenate(held_out), np.concatenate(parts)
    # Platt's softened targets, which keep a table without mistakes from driving the temperature to 0.
    doubt = 1 / (weights[rows].sum() + 2)
    wanted = np.where(labels[rows, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))

    def loss(log_temperature: float) -> float:
        return float(-(weights[rows, None] * wanted * log_softmax(logits / math.exp(log_temperature), axis=1)).sum())

    bounds = (-_WIDEST_LOG_TEMPERATURE, _WIDEST_LOG_TEMPERATURE)
    return math.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x) if len(rows) else 1.0


def _logits(standings: Standings) -> Floats:
    """Where the contests go round in a circle, the class with most wins is lifted level with the best margin."""
    logits = standings.margins / 2
    logits[np.arange(len(logits)), standings.scores.argmax(axis=1)] = logits.max(axis=1)
    return logits
