"""The order in which a comparison spends its rows, so that clear losers leave before the costly fits."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import stratified_ranks
from haogua.algorithms.data.splits import Split
from haogua.validation.folds import FoldPlan, Positions

_ENOUGH_ROWS = 1500
_MOST_HELD_OUT = 10_000
_MOST_ANSWERS = 1_000_000
_MOST_LEARNED = 100_000
_FIRST_SAMPLE = 2000
_SAMPLE_GROWTH = 8
_LEAST_SAVING = 4
_ROWS_OF_A_CLASS = 100
_MOST_STRETCH = 5

Heat = dict[int, Split]
"""Folds by number. One that comes again has more rows to learn from, and the same rows held out."""


def plan_heats(plan: FoldPlan, y: Floats, n_classes: int, seed: int) -> list[Heat]:
    """Growing samples of the first fold, if it is large; that fold; and then the others that are needed, in pairs."""
    stretch = 1.0
    if n_classes:  # a sample must hold enough of the rarer of two classes, or of a typical one of many
        typical = max(1, np.sort(np.bincount(y.astype(np.intp), minlength=n_classes))[(n_classes - 1) // 2])
        stretch = max(1.0, _ROWS_OF_A_CLASS * len(y) / typical / _FIRST_SAMPLE)

    def sample(rows: Positions, size: float) -> Positions:
        if size >= len(rows):
            return rows
        ranks = stratified_ranks(y[rows], seed) * (size / len(rows))
        return rows.compress(np.floor(ranks + size / len(rows)) > np.floor(ranks))

    most = min(stretch, _MOST_STRETCH)
    most_held_out = min(most * _MOST_HELD_OUT, _MOST_ANSWERS / max(1, n_classes))
    splits = [
        Split(sample(training, most * _MOST_LEARNED), sample(held_out, most_held_out))
        for training, held_out in plan.cut_to(_ENOUGH_ROWS, y, classify=n_classes > 0).splits
    ]
    heats, size = [], stretch * _FIRST_SAMPLE
    while size * _LEAST_SAVING <= len(splits[0].training):
        heats.append({0: Split(sample(splits[0].training, size), splits[0].held_out)})
        size *= _SAMPLE_GROWTH
    later = list(enumerate(splits))[1:]
    return [*heats, {0: splits[0]}, *(dict(later[start : start + 2]) for start in range(0, len(later), 2))]
