"""Dates count as dates however a frame holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import haogua as hg

MONTHS = pd.date_range("2000-01-01", periods=121, freq="MS")
FRAMES = {
    "text": lambda: pd.DataFrame({"date": MONTHS.strftime("%Y-%m-%d")}),
    "months": lambda: pl.DataFrame({"date": list(MONTHS.strftime("%Y-%m"))}),
    "times": lambda: pd.DataFrame({"date": MONTHS.strftime("%Y-%m-%dT08:00:00+05:30")}),
    "period": lambda: pd.DataFrame({"date": MONTHS.to_period("M")}),
    "objects": lambda: FRAMES["period"]().astype(object),
    "arrow": lambda: pa.table(FRAMES["period"]()),
    "polars": lambda: pl.from_arrow(FRAMES["arrow"]()),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_trend_goes_on(kind):
    X, days = FRAMES[kind](), (MONTHS - MONTHS[0]).days.to_numpy(float)
    assert hg.LinearRegression().fit(X[:120], days[:120]).predict(X[120:])[0] == pytest.approx(days[120], abs=2)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_a_time_with_an_offset_keeps_its_clock(convert):
    hours = pd.date_range("2024-03-01", periods=240, freq="h")
    y = np.where((hours.hour >= 9) & (hours.hour < 17), 100, 10)
    model = hg.DecisionTreeRegressor().fit(convert(pd.DataFrame({"when": hours.tz_localize("+05:30")})), y)
    assert model.predict(pd.DataFrame({"when": hours})).tolist() == y.tolist()


def test_a_gap_among_times_with_an_offset_is_filled():
    X = pd.DataFrame({"when": pd.to_datetime(["2024-03-01 10:00+05:30", None, "2024-03-01 10:00+05:30"])})
    assert hg.Imputer().fit_transform(X)["when"].tolist() == [X["when"][0]] * 3


def test_seasons_and_declared_categories_stay_levels():
    X = pl.DataFrame({"season": ["2010-11", "2011-12", "2012-13"], "day": ["2024-01-01", "2024-01-02", "2024-01-03"]})
    model = hg.DecisionTreeRegressor(categorical=["day"]).fit(X, [1, 2, 3])
    assert [column.kind for column in model.schema_.columns] == ["category"] * 2


def test_a_word_among_dates_is_refused():
    with pytest.raises(hg.InputError, match="pending"):
        hg.LinearRegression().fit(pl.DataFrame({"date": [*MONTHS.strftime("%Y-%m-%d"), "pending"]}), np.arange(122))
