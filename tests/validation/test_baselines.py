import numpy as np
import polars as pl
import pytest

from haogua.validation.baselines import best_forecast
from haogua.validation.folds import plan_folds
from haogua.validation.outcomes import Outcomes


def forecast(y, times):
    X = pl.DataFrame({"x": np.random.default_rng(0).normal(size=len(y))})
    plan = plan_folds(X, pl.Series(y), stratify=False, time=pl.Series("t", times))
    return plan, *best_forecast(Outcomes(y, y, np.ones(len(y))), plan)


def test_the_latest_level_is_the_last_that_the_split_knows():
    y = np.arange(100.0)
    plan, best, guesses = forecast(y, np.arange(100))
    assert (best.kind, best.times) == ("latest", 1)
    assert guesses.predicted.tolist() == [training.max() for training, held_out in plan.splits for _ in held_out]


@pytest.mark.parametrize(("unit", "length", "kind"), [("D", 7, "weekday"), ("h", 24, "hour"), ("M", 12, "month")])
def test_a_pure_cycle_is_forecast_exactly(unit, length, kind):
    y = np.tile(np.random.default_rng(0).integers(100, size=length), 10).astype(float)
    _, best, guesses = forecast(y, (np.datetime64("2020-01-01", unit) + np.arange(len(y))).astype("datetime64[ms]"))
    assert best.kind == kind
    assert guesses.predicted == pytest.approx(guesses.truth)
