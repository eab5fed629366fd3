"""How a scorecard does on held-out rows: KS, score bands, the gap to boosting, and stability over time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from haogua.display.blocks import Block, Chart, Note, Series, Values
from haogua.explain.base.sentences import sentences
from haogua.explain.scorecard.card import grid_of
from haogua.phrases import Phrase
from haogua.validation.inspection_results import PerformanceGap
from haogua.validation.score_bands import SPAN, Periods, ScoreCounts
from haogua.validation.scores import Assessment, Metrics
from haogua.validation.stability import Stability

_Z_95 = 1.96
_MIN_ROWS_OF_A_CLASS = 30  # for the normal approximation of the gap's interval
_SHIFTED = ("moderate", "large")


class PeriodFigures(NamedTuple):
    rows: float
    mean_score: float
    bad_rate: float
    auc: float | None
    ks: float | None


def card_verdict(assessment: Assessment, population: Phrase | None) -> Note:
    """For a card that beats the baseline. It is judged by how it ranks, since its cut-off is chosen later."""
    auc, (low, high) = assessment.model.metrics["auc"] or 0, assessment.comparison.auc_interval or (0, 1)
    label = assessment.class_names[assessment.positive or 0]
    text = Phrase(
        "scorecard.verdict", label=label, rows=len(assessment.truth), auc=auc, low=low, high=high, gini=2 * auc - 1
    )
    doubt = Phrase("evaluation.suspected_leak", columns=list(names)) if (names := assessment.suspected_leaks) else None
    return Note(sentences(text, doubt, population), "verdict")


def ks_note(counts: ScoreCounts) -> Note:
    good, bad = counts.shares_below()
    at = int((bad - good).argmax())
    shares = {"good": float(good[at]), "bad": float(bad[at]), "ks": float(bad[at] - good[at])}
    return Note(Phrase("scorecard.ks_at", score=int(counts.scores[at]) + 1, **shares))


def band_blocks(counts: ScoreCounts) -> list[Block]:
    """Best band first, so that reading down the table lowers the cut-off."""
    lowest, rows, bad, expected = (own[::-1] for own in counts.in_bands())
    cutoffs = [*lowest[:-1].tolist(), None]
    bands = [
        f"{'(-∞' if low is None else f'[{low}'}, {'∞' if high is None else high})"
        for low, high in zip(cutoffs, [None, *cutoffs], strict=False)
    ]
    approved, approved_bad = rows.cumsum(), bad.cumsum()
    figures: dict[str, Values] = {
        "band": bands,
        "count": rows,
        "bad": bad,
        "bad_rate": bad / rows,
        "expected_rate": expected / rows,
        "approval_rate": approved / approved[-1],
        "approved_bad_rate": approved_bad / approved,
        "bad_refused_share": 1 - approved_bad / approved_bad[-1],
    }
    (good_below, bad_below), score = counts.shares_below(), Phrase("scorecard.score")
    at = int((bad_below - good_below).argmax())
    curves = [
        Series(counts.scores, 100 * bad_below, Phrase("scorecard.bad"), "steps"),
        Series(counts.scores, 100 * good_below, Phrase("scorecard.good"), "steps"),
        Series(counts.scores[[at, at]], [100 * good_below[at], 100 * bad_below[at]], "KS", "guide"),
    ]
    trade = [Series(100 * approved / approved[-1], 100 * approved_bad / approved)]
    axes = Phrase("scorecard.approval_axis"), Phrase("scorecard.approved_bad_axis")
    return [
        grid_of("score_bands", tuple(figures), list(zip(*figures.values(), strict=True)), "bands"),
        Note(Phrase("scorecard.bands_mean")),
        Chart(Phrase("scorecard.ks_chart"), score, Phrase("scorecard.below_axis"), curves),
        Chart(Phrase("scorecard.trade_chart"), *axes, trade),
    ]


def boosting_note(gap: PerformanceGap, card: Metrics, boosting: Metrics, n_rarer: int) -> Note:
    low, high = (gap.size + sign * _Z_95 * gap.standard_error for sign in (-1, 1))
    key = "unsure" if low <= 0 <= high else "behind" if gap.size > 0 else "ahead"
    if key == "ahead":
        low, high = -high, -low
    if n_rarer < _MIN_ROWS_OF_A_CLASS:
        key = "too_few"
    aucs = {"card": card["auc"], "boosting": boosting["auc"], "gap": gap.size, "lead": -gap.size}
    return Note(Phrase(f"scorecard.boosting_{key}", low=low, high=high, **aucs))


def boosting_grid(card: Metrics, boosting: Metrics) -> Block:
    rows = [(Phrase(f"evaluation.{name}"), card[name], boosting[name]) for name in ("auc", "ks")]
    return grid_of("against_boosting", ("metric", "scorecard", "boosting"), rows, "against_boosting")


def stability_note(
    name: str, periods: Periods, scores: Sequence[Stability], columns: Mapping[str, Sequence[Stability]]
) -> Note:
    at = _worst(scores)
    worst, base = scores[at], periods.names[: periods.n_base]
    span = (
        base[0]
        if len(base) == 1
        else Phrase("reliance.range", low=base[0].split(SPAN)[0], high=base[-1].split(SPAN)[-1])
    )
    key = "shifted" if worst.standing in _SHIFTED else worst.standing
    fields = {"name": name, "base": span, "period": periods.names[periods.n_base + at], "psi": worst.psi}
    shifted = [column for column, own in columns.items() if own[_worst(own)].standing in _SHIFTED]
    more = Phrase("scorecard.columns_shifted", columns=shifted) if shifted else None
    tone: Any = "warning" if key == "shifted" or shifted else "plain"
    return Note(sentences(Phrase(f"scorecard.scores_{key}", **fields), more), tone)


def stability_blocks(
    periods: Periods,
    figures: Sequence[PeriodFigures],
    scores: Sequence[Stability],
    columns: Mapping[str, Sequence[Stability]],
    *,
    is_forward: bool,
) -> list[Block]:
    indices = [(None, Phrase("scorecard.base"))] * periods.n_base
    rows = [
        (name, *own, *index)
        for name, own, index in zip(periods.names, figures, [*indices, *map(_index, scores)], strict=True)
    ]
    by_column = []
    for name, own in columns.items():
        at = _worst(own)
        by_column.append((name, periods.names[periods.n_base + at], *_index(own[at])))
    by_column.sort(key=lambda row: -row[2])
    return [
        grid_of("stability", ("period", "count", *PeriodFigures._fields[1:], "psi", "standing"), rows, "by_period"),
        Note(Phrase("scorecard.periods_mean", scored=Phrase(f"scorecard.{'forward' if is_forward else 'held_out'}"))),
        grid_of("column_stability", ("column", "period", "psi", "standing"), by_column, "by_column"),
    ]


def _worst(indices: Sequence[Stability]) -> int:
    """A shift that is beyond chance outranks a higher index from a small period."""
    return max(range(len(indices)), key=lambda at: (indices[at].standing in _SHIFTED, indices[at].psi))


def _index(own: Stability) -> tuple[float, Phrase]:
    return own.psi, Phrase(f"scorecard.{own.standing}")
