"""The stages of racing: growing samples and then more folds, so that clear losers leave before the costly fits."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import stratified_ranks
from haogua.algorithms.data.splits import Split
from haogua.validation.folds import FoldPlan, Positions
from haogua.validation.search_results import Effort

_ENOUGH_ROWS: dict[Effort, int] = {"quick": 1000, "normal": 1500, "best": 6000}
_MAX_HELD_OUT = 10_000
_MAX_PREDICTIONS = 1_000_000
_MAX_TRAINING_ROWS = 100_000
_FIRST_SAMPLE = 2000
_SAMPLE_GROWTH = 8
_MIN_SAVING = 4
_ROWS_PER_CLASS = 100
_MAX_SCALE = 5

Stage = dict[int, Split]
"""One stage's splits, by fold number. A fold that recurs has more training rows and the same validation rows."""


def plan_stages(plan: FoldPlan, y: Floats, n_classes: int, effort: Effort, seed: int) -> list[Stage]:
    """Growing samples of the first fold, if it is large; that fold; and then the others that are needed, in pairs."""
    scale = 1.0
    if n_classes:  # a sample must hold enough of the minority class, or of the median class of many
        typical = max(1, np.sort(np.bincount(y.astype(np.intp), minlength=n_classes))[(n_classes - 1) // 2])
        scale = max(1.0, _ROWS_PER_CLASS * len(y) / typical / _FIRST_SAMPLE)

    def sample(rows: Positions, size: float) -> Positions:
        if size >= len(rows):
            return rows
        ranks = stratified_ranks(y[rows], seed) * (size / len(rows))
        return rows.compress(np.floor(ranks + size / len(rows)) > np.floor(ranks))

    capped_scale = min(scale, _MAX_SCALE)
    max_held_out = min(capped_scale * _MAX_HELD_OUT, _MAX_PREDICTIONS / max(1, n_classes))
    splits = [
        Split(sample(training, capped_scale * _MAX_TRAINING_ROWS), sample(held_out, max_held_out))
        for training, held_out in plan.cut_to(_ENOUGH_ROWS[effort], y, classify=n_classes > 0).splits
    ]
    stages, size = [], scale * _FIRST_SAMPLE
    while size * _MIN_SAVING <= len(splits[0].training):
        stages.append({0: Split(sample(splits[0].training, size), splits[0].held_out)})
        size *= _SAMPLE_GROWTH
    later = list(enumerate(splits))[1:]
    return [*stages, {0: splits[0]}, *(dict(later[start : start + 2]) for start in range(0, len(later), 2))]
