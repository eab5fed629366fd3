"""The forecasts that need no model, which one that is tested forward in time must beat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.splits import Split
from haogua.tables.date_features import calendar_parts
from haogua.tables.times import days_of, order_of
from haogua.validation.folds import FoldPlan
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import as_answers
from haogua.validation.scores import Forecast

_LATEST_TIMES = (1, 7, 28)
_FOUR_WEEKS, _YEAR = 28, 365


def best_forecast(answers: Outcomes, plan: FoldPlan) -> tuple[Forecast, Outcomes]:
    """The one that does best on the plan's held-out rows, with its outcomes for them, split by split.

    `answers` holds the truth of every row. Each forecast is a mean, or the classes' shares, of a split's training rows.
    """
    assert plan.time is not None
    truth, times, days = as_answers(answers.truth, len(answers.classes)), order_of(plan.time), days_of(plan.time)
    seasons = {} if days is None else _seasons(days)
    forecasts: dict[Forecast, list[Floats]] = defaultdict(list)
    for split in plan.splits:
        for forecast, guesses in _forecasts(truth, times, days, seasons, split, has_classes=bool(answers.classes)):
            forecasts[forecast].append(guesses)
    rows = np.concatenate([split.held_out for split in plan.splits])
    pooled = {forecast: np.concatenate(parts) for forecast, parts in forecasts.items()}
    best = min(pooled, key=lambda own: (np.abs(pooled[own] - truth[rows]) ** (2 if answers.classes else 1)).sum())
    scored, guesses = answers.take(rows), pooled[best]
    if answers.classes:
        return best, replace(scored, predicted=guesses.argmax(axis=1), scores=guesses, are_probabilities=True)
    return best, replace(scored, predicted=guesses[:, 0])


def _seasons(days: Floats) -> dict[Forecast, tuple[Integers, float]]:
    """For each seasonal forecast, every row's season and the days that it looks back."""
    _, month, _, weekday, hour = np.nan_to_num(calendar_parts((days * 86_400e3).astype("datetime64[ms]"))).astype(int)
    distinct = np.unique(np.floor(days[~np.isnan(days)]))
    seasons: dict[Forecast, tuple[Integers, float]] = {}
    if len(distinct) > 1 and np.median(np.diff(distinct)) < 7:
        seasons[Forecast("weekday")] = weekday, np.inf
        seasons[Forecast("recent_weekday")] = weekday, _FOUR_WEEKS
    if np.ptp(hour[~np.isnan(days)]):
        seasons[Forecast("hour")] = hour, _FOUR_WEEKS
        seasons[Forecast("weekday_and_hour")] = weekday * 24 + hour, _FOUR_WEEKS
    if np.ptp(distinct) > _YEAR:
        seasons[Forecast("month")] = month, _YEAR
    return seasons


def _forecasts(
    truth: Floats,
    times: Floats,
    days: Floats | None,
    seasons: dict[Forecast, tuple[Integers, float]],
    split: Split,
    *,
    has_classes: bool,
) -> Iterator[tuple[Forecast, Floats]]:
    known, later = split
    overall, no_season = truth[known].mean(axis=0), np.zeros(len(truth), np.int64)

    def means(season: Integers, is_used: Flags) -> Floats:
        """One more row of the overall shares keeps a class from a probability of 0. It also fills an empty season."""
        rows = known[is_used]
        counts, sums = np.bincount(season[rows], minlength=season.max() + 1), np.zeros((season.max() + 1, len(overall)))
        np.add.at(sums, season[rows], truth[rows])
        extra = np.maximum(has_classes, counts == 0)
        return np.asarray(((sums + extra[:, None] * overall) / (counts + extra)[:, None])[season[later]])

    yield Forecast("mean"), np.tile(overall, (len(later), 1))
    for count in _LATEST_TIMES:
        yield Forecast("latest", count), means(no_season, times[known] >= np.unique(times[known])[-count:][0])
    for forecast, (season, reach) in seasons.items():
        assert days is not None
        yield forecast, means(season, days[known] > days[known].max() - reach)
