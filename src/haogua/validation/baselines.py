"""Naive and seasonal naive forecasts, the baselines of forward (time-series) validation."""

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
from haogua.validation.predictions import target_matrix
from haogua.validation.scores import Forecast

_LATEST_TIMES = (1, 7, 28)
_FOUR_WEEKS, _YEAR = 28, 365

_Seasons = dict[Forecast, tuple[Integers, float]]
"""For each seasonal forecast, every row's season and the number of days that the forecast looks back."""


def best_forecast(targets: Outcomes, plan: FoldPlan) -> tuple[Forecast, Outcomes]:
    """The forecast with the lowest error on the plan's held-out rows, and its outcomes for them, split by split.

    `targets` covers every row. Each forecast is a mean, or the class proportions, of some of a split's training rows.
    """
    assert plan.time is not None
    truth, times, days = target_matrix(targets.truth, len(targets.classes)), order_of(plan.time), days_of(plan.time)
    seasons = {} if days is None else _seasons(days)
    forecasts: dict[Forecast, list[Floats]] = defaultdict(list)
    for split in plan.splits:
        for forecast, predictions in _forecasts(targets, truth, times, days, seasons, split):
            forecasts[forecast].append(predictions)
    rows = np.concatenate([split.held_out for split in plan.splits])
    pooled = {forecast: np.concatenate(parts) for forecast, parts in forecasts.items()}
    power, weights = 2 if targets.classes else 1, targets.weights[rows, None]
    best = min(pooled, key=lambda own: (weights * np.abs(pooled[own] - truth[rows]) ** power).sum())
    scored, predictions = targets.take(rows), pooled[best]
    if targets.classes:
        return best, replace(scored, predicted=predictions.argmax(axis=1), scores=predictions, are_probabilities=True)
    return best, replace(scored, predicted=predictions[:, 0])


def _seasons(days: Floats) -> _Seasons:
    """The seasonal forecasts that suit the spacing and the span of the dates."""
    _, month, _, weekday, hour = np.nan_to_num(calendar_parts((days * 86_400e3).astype("datetime64[ms]"))).astype(int)
    distinct = np.unique(np.floor(days[~np.isnan(days)]))
    seasons: _Seasons = {}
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
    targets: Outcomes, truth: Floats, times: Floats, days: Floats | None, seasons: _Seasons, split: Split
) -> Iterator[tuple[Forecast, Floats]]:
    (training, held_out), weights = split, targets.weights
    overall, no_season = np.average(truth[training], axis=0, weights=weights[training]), np.zeros(len(truth), np.int64)

    def means(season: Integers, is_used: Flags) -> Floats:
        """The mean by season. A pseudo-count of the overall mean fills an empty season, and avoids probability 0."""
        rows = training[is_used]
        counts = np.bincount(season[rows], weights[rows], season.max() + 1)
        sums = np.zeros((len(counts), len(overall)))
        np.add.at(sums, season[rows], weights[rows, None] * truth[rows])
        extra = np.maximum(bool(targets.classes), counts == 0)
        return np.asarray(((sums + extra[:, None] * overall) / (counts + extra)[:, None])[season[held_out]])

    yield Forecast("mean"), np.tile(overall, (len(held_out), 1))
    for count in _LATEST_TIMES:
        yield Forecast("latest", count), means(no_season, times[training] >= np.unique(times[training])[-count:][0])
    for forecast, (season, lookback) in seasons.items():
        assert days is not None
        yield forecast, means(season, days[training] > days[training].max() - lookback)
