"""Dates as the features of models that aren't made of trees."""

import numpy as np
import pandas as pd
import pytest

import haogua as hg


def dates(start, periods, step="D"):
    return pd.DataFrame({"date": pd.date_range(start, periods=periods, freq=step)})


@pytest.mark.parametrize("model", [hg.LinearRegression(), hg.Ridge(alpha="cv", scale=True)], ids=["linear", "ridge"])
@pytest.mark.parametrize(("start", "days"), [("2023-10-01", 92), ("2023-01-01", 365), ("2024-02-01", 29)])
def test_a_trend_goes_on_over_new_year_and_a_months_end(model, start, days):
    X, trend = dates(start, days + 3), 100 + 0.5 * np.arange(days + 3)
    model.fit(X[:days], trend[:days] + np.random.default_rng(0).normal(0, 1, days))
    assert model.predict(X[days:]) == pytest.approx(trend[days:], abs=2)


def test_a_trend_goes_on_over_midnight():
    X = dates("2024-05-01 04:00", 123, "10min")
    assert hg.LinearRegression().fit(X[:120], np.arange(120.0)).predict(X[120:]) == pytest.approx([120, 121, 122])


def test_a_trend_in_months_written_as_numbers_goes_on_over_new_year():
    X = pd.DataFrame({"period": [*range(202301, 202313), 202401]})
    assert hg.LinearRegression().fit(X[:12], np.arange(12.0)).predict(X[12:]) == pytest.approx([12], abs=0.2)


@pytest.mark.parametrize(("step", "length"), [("D", 7), ("h", 24), ("MS", 12)], ids=["weekday", "hour", "month"])
def test_a_cycle_can_take_any_shape(step, length):
    X, y = dates("2023-01-01", 6 * length, step), np.tile(np.random.default_rng(0).uniform(0, 50, length), 6)
    model = hg.LinearRegression().fit(X[:-length], y[:-length])
    assert model.predict(X[-length:]) == pytest.approx(y[-length:], abs=1e-3)


@pytest.mark.parametrize(
    ("days", "cycles"),
    [(10, set()), (30, {"weekday"}), (400, {"weekday", "day"}), (800, {"weekday", "day", "year"})],
)
def test_a_cycle_is_used_only_where_the_table_spans_it_twice(days, cycles):
    [column] = hg.LinearRegression().fit(dates("2020-03-01", days), np.arange(float(days))).schema_.columns
    assert {feature.part for feature in column.date_features} == {"elapsed", *cycles}


def test_neighbours_see_no_gap_at_midnight():
    X = pd.DataFrame({"at": pd.to_datetime(["23:50", "03:00", "08:00", "12:00", "17:00"], format="%H:%M").time})
    model = hg.KNeighborsRegressor(1).fit(X, np.arange(5.0))
    assert model.predict(pd.DataFrame({"at": [pd.Timestamp("00:10").time()]})) == [0]


def test_a_saved_model_keeps_its_cycles(tmp_path):
    X = dates("2020-03-01", 830)
    model = hg.Ridge().fit(X[:800], np.random.default_rng(0).normal(size=800))
    hg.save(model, tmp_path / "m.haogua")
    assert (hg.load(tmp_path / "m.haogua").predict(X[800:]) == model.predict(X[800:])).all()
