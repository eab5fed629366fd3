"""A scorecard's held-out rows by band of score, and its stability from one period to the next."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logit

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.scorecard.card import Scale
from haogua.tables.times import days_of, order_of
from haogua.validation.gains import Ranking
from haogua.validation.stability import Stability, psi_terms, stability

SPAN = " – "

_MAX_BANDS, _TAIL_SHARE = 12, 0.02
_MAX_PERIODS, _MIN_PERIOD_ROWS = 12, 100
_BASE_SHARE = 0.2
_PSI_BINS = 10


class ScoreCounts(NamedTuple):
    """For each score or band, lowest first: its lowest score, its weight, its bad weight, and the bad expected."""

    scores: Integers
    rows: Floats
    bad: Floats
    expected: Floats

    @classmethod
    def of(cls, ranking: Ranking, scale: Scale, weight_factor: float) -> "ScoreCounts":
        """`ranking` is by the probability of bad, from which each fold's whole-number score can be recovered."""
        chances = ranking.scores.clip(1e-300, 1 - 1e-16)
        scores = np.rint(scale.offset - scale.factor * logit(chances)).astype(np.int64)
        rows, bad = (weight_factor * np.diff(own) for own in (ranking.rows, ranking.positives))
        return cls(scores, rows, bad, rows * chances)._summed_by(scores)

    def in_bands(self) -> "ScoreCounts":
        """Bands of one round width. The first and the last take in the thin tails, and no band is empty."""
        shares = self.rows.cumsum() / self.rows.sum()
        low, high = self.scores[np.searchsorted(shares, [_TAIL_SHARE, 1 - _TAIL_SHARE])].tolist()
        widths = (first * 10**power // 10 for power in range(1, 13) for first in (10, 20, 25, 50))
        width = next(width for width in widths if high // width - low // width < _MAX_BANDS)
        return self._summed_by(self.scores.clip(low, high) // width * width)

    def shares_below(self) -> tuple[Floats, Floats]:
        """The share of the good rows, and of the bad, with each score or a lower one."""
        good = self.rows - self.bad
        return good.cumsum() / good.sum(), self.bad.cumsum() / self.bad.sum()

    def _summed_by(self, scores: Integers) -> "ScoreCounts":
        distinct, places = np.unique(scores, return_inverse=True)
        return ScoreCounts(distinct, *(np.bincount(places, own).astype(np.float64) for own in self[1:]))


class Periods(NamedTuple):
    codes: Integers
    """Each row's period, or -1 if it has no time."""
    names: list[str]
    n_base: int
    """The first periods, which the later ones are compared with."""


def periods_of(time: pl.Series) -> Periods | None:
    """A few months, quarters or years, or else runs of about equal size. None if the rows don't fill two."""
    order = order_of(time)
    rows = np.flatnonzero(~np.isnan(order))
    most = min(_MAX_PERIODS, max(len(rows) // _MIN_PERIOD_ROWS, 2))
    days = days_of(time)
    found = None if days is None else _calendar_periods(days[rows], most)
    if found is None:
        places = np.searchsorted(np.sort(order[rows]), order[rows]) * most // max(len(rows), 1)
        if len(np.unique(order[rows])) <= most:
            places = order[rows].astype(np.int64)
        distinct, own = np.unique(places, return_inverse=True)
        found = own, [_span(time, rows[own == code], order) for code in range(len(distinct))]
    codes, names = np.full(len(time), -1), found[1]
    codes[rows] = found[0]
    if len(names) < 2:
        return None
    n_base = 1 + int(np.searchsorted(np.bincount(found[0]).cumsum(), _BASE_SHARE * len(rows)))
    return Periods(codes, names, min(n_base, len(names) - 1))


def score_deciles(scores: Integers, weights: Floats, periods: Periods) -> Integers:
    """Each row's bin among the deciles of the base periods."""
    is_base = (periods.codes >= 0) & (periods.codes < periods.n_base)
    tenths = np.arange(1, _PSI_BINS) / _PSI_BINS
    edges = np.quantile(scores[is_base], tenths, method="inverted_cdf", weights=weights[is_base])
    return np.searchsorted(np.unique(edges), scores)


def stability_by_period(bins: Integers, weights: Floats, periods: Periods, n_comparisons: int) -> list[Stability]:
    """The population stability index of each later period, against the base periods."""

    def tally(rows: Integers) -> tuple[Floats, float]:
        own = weights[rows]
        return np.bincount(bins[rows], own, bins.max() + 1).astype(np.float64), own.sum() ** 2 / (own @ own)  # Kish

    expected, n_expected = tally(np.flatnonzero((periods.codes >= 0) & (periods.codes < periods.n_base)))
    later = [tally(np.flatnonzero(periods.codes == code)) for code in range(periods.n_base, len(periods.names))]
    return [
        stability(psi_terms(expected, actual, n_expected, n), n_expected, n, n_comparisons * len(later))
        for actual, n in later
    ]


def _calendar_periods(days: Floats, most: int) -> tuple[Integers, list[str]] | None:
    months = np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) + 1970 * 12
    for length, form in (1, "{}-{:02}"), (3, "{}Q{}"), (6, "{}H{}"), (12, "{}"):
        starts, codes = np.unique(months // length * length, return_inverse=True)
        if 3 <= len(starts) <= most:
            return codes, [form.format(start // 12, start % 12 // length + 1) for start in starts.tolist()]
    return None


def _span(time: pl.Series, rows: Integers, order: Floats) -> str:
    first, last = (str(time[int(rows[end(order[rows])])]).removesuffix(" 00:00:00") for end in (np.argmin, np.argmax))
    return first if first == last else first + SPAN + last
