"""A model that was fitted with `--missing` treats a table with the codes as it treats one with blanks."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import haogua as hg


@pytest.fixture
def fit(haogua):
    """Gives a loaded model, its table with codes and with blanks, and its target."""

    def run(options):
        random = np.random.default_rng(0)
        age, days = random.integers(20, 70, 120), random.integers(0, 900, 120)
        blank = pl.DataFrame({"age": age, "day": np.datetime64("2020-01-01") + days})
        for row in range(0, 120, 6):
            blank[row, "age"], blank[row + 1, "day"] = None, None
        coded = blank.with_columns(pl.col("age").fill_null(999), pl.col("day").fill_null(dt.date(9999, 12, 31)))
        y = age / 15 + days / 300 + random.normal(0, 0.1, 120)
        coded.with_columns(y=y).write_csv("coded.csv")
        haogua(f"fit coded.csv --target y --missing 999 --missing 9999-12-31 {options} -o m.haogua")
        return hg.load("m.haogua"), coded, blank, y

    return run


@pytest.mark.parametrize("steps", ["", "--impute mean"])
def test_dates_and_decimals_can_be_codes(fit, steps):
    model, coded, blank, _ = fit(f"--model linear {steps}")
    decimals = coded.with_columns(pl.col("age").cast(pl.Decimal(10, 2)))
    for table in coded, coded.to_pandas(), coded.to_dicts(), coded.to_pandas().to_dict("records"), decimals.to_dicts():
        assert_allclose(model.predict(table), model.predict(blank))


def test_drift_reports_and_a_trees_working_know_the_codes(fit):
    model, coded, blank, y = fit("--model cart")
    assert str(hg.drift(model, coded)) == str(hg.drift(model, blank))
    assert str(model.explain(coded, y)) == str(model.explain(blank, y))
    assert str(hg.report(model, coded, y)) == str(hg.report(model, blank, y))


def test_a_sum_that_equals_a_code_is_not_missing(haogua):
    pl.DataFrame({"shop": list("aabbcc"), "paid": [90, 9, 1, 99, 5, 6]}).write_csv("log.csv")
    command = "prepare log.csv --by shop --summary paid=sum --missing 99 -o -"
    first = haogua(f"{command} --impute mean --save steps.haogua").out
    assert pl.read_csv(first.encode())["paid_sum"].to_list() == [99, 1, 11]
    assert haogua(f"{command} --using steps.haogua").out == first


def test_a_warm_start_keeps_the_codes(fit):
    model, coded, blank, y = fit("--model boosting")
    model.set_params(warm_start=True, early_stopping=False, n_estimators=model.n_estimators_ + 5)
    other = hg.load("m.haogua").set_params(**model.get_params())
    model.fit(coded, y, X_val=coded, y_val=y)
    other.fit(blank, y, X_val=blank, y_val=y)
    assert_allclose(model.predict(coded), other.predict(blank))
    assert_allclose(model.validation_score_, other.validation_score_)


def test_saving_changes_no_prediction_of_a_pipeline_that_was_fitted_again(fit):
    model, coded, blank, y = fit("--model linear --impute mean")
    hg.save(model, "same.haogua")
    assert_allclose(hg.load("same.haogua").predict(coded), model.predict(blank))
    hg.save(model.fit(coded, y), "again.haogua")
    assert_allclose(hg.load("again.haogua").predict(coded), model.predict(coded))


def test_a_forests_warm_start_keeps_the_codes(fit):
    model, coded, blank, y = fit("--model forest")
    model.set_params(warm_start=True, n_estimators=model.n_estimators + 5)
    other = hg.load("m.haogua").set_params(**model.get_params())
    assert_allclose(model.fit(coded, y).predict(coded), other.fit(blank, y).predict(blank))
