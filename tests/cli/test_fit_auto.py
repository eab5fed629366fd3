"""The default `fit`, on the kinds of table that tempt a score to be too good."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg

QUICK = "--set candidates=['naive-bayes','knn']"
NO_CLAIM = ("unproven", "no_better")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def fit(haogua):
    def run(X, y, options="", **columns):
        pl.DataFrame(X, orient="row").with_columns(y=pl.Series(y), **columns).write_csv("t.csv")
        return haogua(f"fit t.csv --target y --json {options}").json

    return run


def test_fifteen_rows_of_noise_give_no_claim_and_a_note(fit, random):
    figures = fit(random.normal(size=(15, 3)), random.permutation(15) % 2)
    assert (figures["model"], type(hg.load("t.haogua"))) == ("auto", hg.AutoClassifier)
    assert figures["headline"]["standing"] in NO_CLAIM
    assert any("too few rows (15)" in warning for warning in figures["warnings"])


@pytest.mark.parametrize("step", ["--resample over", "--resample smote", "--select relief"])
def test_noise_that_is_resampled_or_selected_scores_near_chance(fit, random, step):
    figures = fit(random.normal(size=(100, 30)), np.arange(100) < 10, f"{QUICK} {step}")
    assert figures["metrics"]["auc"] < 0.7
    assert figures["headline"]["standing"] in NO_CLAIM


def test_duplicates_of_noise_score_near_chance_and_do_not_pick_the_winner(fit, random):
    order = random.permutation(450) % 150
    figures = fit(
        random.normal(size=(150, 4))[order], random.integers(2, size=150)[order], "--set candidates=['forest']"
    )
    assert figures["copies"] == 300
    assert figures["metrics"]["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert hg.load("t.haogua").winner_ == "baseline"


def test_rows_that_repeat_by_nature_get_ordinary_folds(fit, random):
    X = random.integers(2, size=(1000, 2))
    figures = fit(X, X[:, 0] ^ X[:, 1], QUICK)
    assert (figures["copies"], figures["metrics"]["accuracy"]) == (0, 1)


def test_a_class_of_one_row_is_scored_and_named(fit, random):
    figures = fit(np.c_[[0] * 8 + [50] + [10] * 8] + random.random((17, 1)), list("AAAAAAAABCCCCCCCC"))
    assert figures["metrics"]["accuracy"] == pytest.approx(16 / 17)
    assert any('"B"' in warning for warning in figures["warnings"])


def test_a_drifting_series_is_scored_on_later_rows(fit, random):
    day = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 7, 18), eager=True)
    X, y = random.normal(size=(200, 1)), np.arange(200) + 30 * (np.arange(200) % 50 < 25) * (np.arange(200) < 80)
    models = "--set candidates=['ridge','forest']"
    shuffled = fit(X, y, f"{models} --time none", day=day)
    assert hg.load("t.haogua").winner_ != "ridge"
    assert "later_rows" not in shuffled
    forward = fit(X, y, models, day=day)
    assert hg.load("t.haogua").winner_ == "ridge"
    assert forward["metrics"] == fit(X, y, f"{models} --time day", day=day)["metrics"]
    assert (forward["rows"], forward["scored_rows"]) == (200, 100)
    assert forward["metrics"]["mae"] > 2 * shuffled["metrics"]["mae"]
    assert "later periods" in hg.load("t.haogua").explain().to_text(width=400)


@pytest.mark.parametrize("options", ["--set candidates=['knn'] --impute mean", "--model knn"])
def test_a_group_stays_in_one_fold_and_is_no_feature(fit, random, options):
    patient = np.arange(400) // 5
    X, y = random.normal(size=(80, 3))[patient] + random.normal(0, 0.01, (400, 3)), random.integers(2, size=80)[patient]
    assert fit(X, y, f"{options} --drop 患者 --group none", 患者=patient)["metrics"]["accuracy"] > 0.8
    figures = fit(X, y, f"{options} --group 患者", 患者=patient)
    assert figures["metrics"]["accuracy"] < 0.65
    assert np.ptp(figures["headline"]["interval"]) > 0.2
    assert list(figures["left_out"]) == ["患者"]


def test_a_rare_class_gets_a_stated_threshold_and_a_large_table_one_search(haogua, fit, random):
    X = random.normal(size=(12_000, 2))
    figures = fit(X, 1.5 * X[:, 0] + random.logistic(size=12_000) > 3.5, "--set candidates=['logistic']")
    model = hg.load("t.haogua")
    assert (figures["rows"], figures["scored_rows"]) == (12_000, 12_000)
    assert "folds: 1)" in Path("t.html").read_text("utf-8")
    assert 0.1 < model.threshold_ < 0.4
    assert figures["metrics"]["recall"] > 0.25
    assert f"{model.threshold_:.3g}" in Path("t.html").read_text("utf-8")


@pytest.mark.parametrize("options", ["--effort quick", "--model boosting", "--model knn"])
def test_any_model_of_a_number_gives_intervals_that_hold_on_the_next_file(haogua, random, options):
    x = random.uniform(1, 9, 4000)
    table = pl.DataFrame({"x": x, "y": x**2 + x * random.normal(size=4000)})
    table[:1000].write_csv("old.csv")
    table[1000:].write_csv("new.csv")
    haogua(f"fit old.csv --target y {options}")
    haogua("predict old.haogua new.csv --interval 0.9 -o out.csv")
    out = hg.read_table("out.csv")
    assert out["y"].is_between(out["prediction_low"], out["prediction_high"]).mean() == pytest.approx(0.9, abs=0.03)


def test_the_metric_and_the_time_limit_reach_the_search(haogua):
    options = "--metric f_beta --beta 3 --positive male --time-limit 600 --effort quick"
    run = haogua(f"fit penguins.csv --target sex {QUICK} {options}")
    model = hg.load("penguins.haogua")
    assert (model.metric, model.beta, model.pos_label_, model.effort) == ("f_beta", 3, "male", "quick")
    assert model.time_limit <= 600 / 6  # five folds and the saved model
    assert "By the metric that you chose, F3, it scores 0.9" in run.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric acuracy", 'Did you mean "accuracy"'),
        ("--metric rmse", "--task regress"),
        ("--time-limit 0", "above 0"),
        ("--time-limit nan", "above 0"),
        ("--time-limit 5 --model forest", "compares none"),
        ("--effort best --model forest", "compares none"),
        ("--group iland", 'Did you mean "island"'),
        ("--time species", "is the target"),
        ("--time island", "neither dates nor numbers"),
        ("--set max_depth=3", "--model boosting"),
    ],
)
def test_options_that_do_not_fit_are_refused(haogua, options, message):
    assert message in haogua(f"fit penguins.csv --target species {options}").refusal
