"""How far one model falls short of another on the same rows, by measures that no choice of threshold sways."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from haogua.validation.inspection_results import Shortfall
from haogua.validation.outcomes import Outcomes


def shortfalls(own: Outcomes, other: Outcomes, positive: int | None, groups: NDArray[np.intp]) -> Iterator[Shortfall]:
    """Of `own`, by each measure that suits. Rows of one of the `groups` count as one observation."""

    def measured(metric: str, gap: float, parts: NDArray[np.float64]) -> Shortfall:
        return Shortfall(metric, float(gap), float(abs(np.hypot.reduce(np.bincount(groups, parts)))))

    def of_mean(metric: str, gaps: NDArray[np.float64]) -> Shortfall:
        return measured(metric, gaps.mean(), (gaps - gaps.mean()) / len(gaps))

    if not own.classes:
        misses, other_misses = (np.abs(each.predicted - each.truth) for each in (own, other))
        yield of_mean("mae", misses - other_misses)
        roots = [np.hypot.reduce(each) / np.sqrt(len(each)) for each in (misses, other_misses)]
        # The difference of two roots is that of their squares over their sum.
        yield of_mean("rmse", (misses - other_misses) * ((misses + other_misses) / (sum(roots) or 1)))
        return
    present = np.unique(own.truth).tolist()
    codes = present if positive is None else [positive]
    can_rank = other.scores is not None and len(present) > 1 and codes[0] in present
    if len(own.classes) > 2 or not can_rank:
        yield of_mean("accuracy", (other.predicted == own.truth) * 1.0 - (own.predicted == own.truth))
    if can_rank:
        aucs, parts = zip(*(_auc(each, code) for each in (other, own) for code in codes), strict=True)
        signs = np.repeat([1, -1], len(codes)) / len(codes)
        yield measured("auc", signs @ aucs, signs @ np.array(parts))


def _auc(outcomes: Outcomes, code: int) -> tuple[float, NDArray[np.float64]]:
    """One class's AUC against the rest, and each row's part in its error (DeLong, DeLong and Clarke-Pearson, 1988)."""
    assert outcomes.scores is not None
    scores, is_member = outcomes.scores[:, code], outcomes.truth == code
    ranks, parts = rankdata(scores), np.empty(len(scores))
    # For each row, the share of the rows on the other side that rank below it.
    below = [(ranks[rows] - rankdata(scores[rows])) / (~rows).sum() for rows in (is_member, ~is_member)]
    auc = float(below[0].mean())
    parts[is_member], parts[~is_member] = (below[0] - auc) / len(below[0]), (1 - below[1] - auc) / len(below[1])
    return auc, parts
