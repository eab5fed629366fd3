"""The paired difference between two models' scores on the same rows, with its standard error."""

from collections.abc import Iterator

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.validation.inspection_results import PerformanceGap
from haogua.validation.outcomes import Outcomes


def performance_gaps(
    own: Outcomes, other: Outcomes, positive: int | None, groups: Integers
) -> Iterator[PerformanceGap]:
    """How much worse `own` is than `other`, by each metric that applies. A group counts as one observation.

    Two classes are compared by AUC where possible, since that doesn't depend on a threshold.
    """

    shares = own.weights / own.weights.sum()

    def measured(metric: str, gap: float, influences: Floats) -> PerformanceGap:
        return PerformanceGap(metric, float(gap), float(abs(np.hypot.reduce(np.bincount(groups, influences)))))

    def of_mean(metric: str, gaps: Floats) -> PerformanceGap:
        return measured(metric, shares @ gaps, (gaps - shares @ gaps) * shares)

    if not own.classes:
        errors, other_errors = (np.abs(each.predicted - each.truth) for each in (own, other))
        yield of_mean("mae", errors - other_errors)
        roots = [np.hypot.reduce(each * np.sqrt(shares)) for each in (errors, other_errors)]
        # The difference of two roots is that of their squares over their sum.
        yield of_mean("rmse", (errors - other_errors) * ((errors + other_errors) / (sum(roots) or 1)))
        return
    present = np.unique(own.truth).tolist()
    codes = present if positive is None else [positive]
    can_rank = other.scores is not None and len(present) > 1 and codes[0] in present
    if len(own.classes) > 2 or not can_rank:
        yield of_mean("accuracy", (other.predicted == own.truth) * 1.0 - (own.predicted == own.truth))
    if can_rank:
        aucs, influences = zip(*(_auc(each, code) for each in (other, own) for code in codes), strict=True)
        signs = np.repeat([1, -1], len(codes)) / len(codes)
        yield measured("auc", signs @ aucs, signs @ np.array(influences))


def _auc(outcomes: Outcomes, code: int) -> tuple[float, Floats]:
    """One class's one-vs-rest AUC, and each row's influence on it (DeLong, DeLong and Clarke-Pearson, 1988)."""
    assert outcomes.scores is not None
    scores, is_member = outcomes.scores[:, code], outcomes.truth == code
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = (outcomes.weights * rows / outcomes.weights[rows].sum() for rows in (is_member, ~is_member))
    # For each row, the share of the members, and of the others, that rank below it. A tie counts as half.
    by_rank = (np.bincount(ranks, shares) for shares in (members, others))
    members_below, others_below = ((own.cumsum() - own / 2)[ranks] for own in by_rank)
    auc = float(members @ others_below)
    return auc, members * (others_below - auc) + others * (1 - members_below - auc)
