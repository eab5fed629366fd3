"""The steps that `fit` adds, and what the commands offer for the models that have it."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.estimators.catalogue import MODELS

FOREST = "--model forest --set n_estimators=20"


def table_in(text):
    return pl.read_csv(io.StringIO(text))


@pytest.mark.parametrize(("name", "task"), [(name, task) for name, tasks in MODELS.items() for task in tasks])
def test_every_model_fits_reports_predicts_and_explains_a_row(haogua, name, task):
    table = hg.read_table("penguins.csv")[::3]
    table.filter(name != "scorecard" or pl.col("species") != "Gentoo").write_csv("some.csv")  # it takes two classes
    target = "species" if task == "classify" else "body_mass_g"
    figures = haogua(f"fit some.csv --target {target} --model {name} --json").json
    assert figures["headline"]["standing"] == "better"
    assert sum(figures["importance"].values()) == pytest.approx(1)
    assert ("probability_Adelie" in haogua("predict some.haogua some.csv").out) == (task == "classify")
    assert haogua("explain some.haogua some.csv --row 2 --json").json["title"].startswith("Row 2: ")


def test_steps_are_saved_with_the_model_and_shown(haogua):
    steps = {"outliers": "zscore:2", "impute": "median", "scale": "minmax", "resample": "smote"}
    options = " ".join(f"--{name} {how}" for name, how in steps.items())
    figures = haogua(f"fit penguins.csv --target species {FOREST} {options} --json").json
    assert (figures["steps"], figures["rows"]) == (steps, 344)
    assert figures["metrics"]["accuracy"] > 0.95
    model = hg.load("penguins.haogua")
    assert [type(step) for step in model] == [hg.OutlierSmoother, hg.Imputer, hg.Scaler, hg.ResampledClassifier]
    for text in Path("penguins.html").read_text("utf-8"), haogua("explain penguins.haogua").out:
        for title in "The limits of each", "What fills each", "Min-max scaling", "The classes before and after":
            assert title in text
    predicted = table_in(haogua("predict penguins.haogua penguins.csv").out)["prediction"]
    assert predicted.to_list() == model.predict(hg.read_table("penguins.csv")).tolist()
    assert haogua("evaluate penguins.haogua penguins.csv --json").json["rows"] == 344
    assert "Cells that were changed" in haogua("explain penguins.haogua penguins.csv --row 4").out


@pytest.mark.parametrize("options", ["--resample smote", "--resample over", "--impute class_mean", "--select relief"])
def test_steps_find_nothing_in_noise(haogua, options):
    scores = []
    for seed in range(3):
        values = np.random.default_rng(seed).normal(size=(100, 3))
        values[::3, 0] = np.nan
        pl.DataFrame(values).with_columns(y=np.arange(100) % 10 == 0).write_csv("noise.csv")
        scores.append(haogua(f"fit noise.csv --target y {FOREST} {options} --json").json["metrics"]["auc"])
    assert np.mean(scores) < 0.62


def test_codes_named_as_categories_are_not_scaled_or_averaged(haogua):
    haogua(f"fit penguins.csv --target sex {FOREST} --impute mean --scale zscore --set categorical=['year']")
    model = hg.load("penguins.haogua")
    assert model[-1].schema_.columns[-1].levels == ("2007", "2008", "2009")
    assert haogua("predict penguins.haogua penguins.csv").err == ""


@pytest.mark.parametrize("model", ["linear", "forest", "bayes"])
def test_an_interval_holds_about_its_share_of_new_rows(haogua, model):
    random = np.random.default_rng(0)
    for name in "old", "new":
        x = random.random(400)
        pl.DataFrame({"x": x, "y": 10 * x + random.normal(size=400)}).write_csv(f"{name}.csv")
    settings = "--set min_samples_leaf=15" if model == "forest" else ""
    haogua(f"fit old.csv --target y --model {model} --scale minmax {settings}")
    out = table_in(haogua("predict old.haogua new.csv --interval 0.8").out)
    assert 0.73 < out["y"].is_between(out["prediction_low"], out["prediction_high"]).mean() < 0.87
    assert "between 0 and 1" in haogua("predict old.haogua new.csv --interval 90").refusal


def test_the_lasso_learns_a_target_in_small_units(haogua):
    x = np.random.default_rng(0).random(60)
    pl.DataFrame({"x": x, "rate": x / 100}).write_csv("rates.csv")
    assert haogua("fit rates.csv --target rate --model lasso --json").json["metrics"]["r2"] > 0.99


def test_a_prior_reaches_the_model_in_the_columns_own_units(haogua):
    line = "fit penguins.csv --target body_mass_g --model bayes --prior flipper_length_mm=normal(77,0.001)"
    assert haogua(line).status == 0
    assert np.isclose(hg.load("penguins.haogua").coef_, 77, atol=0.01).sum() == 1
    assert haogua(f"{line} --prior year=normal(0,1) --select lasso").status == 0
    assert "own units" in haogua(f"{line} --scale zscore").refusal


def test_a_selector_is_saved_with_the_model_and_the_columns_that_it_drops_count_for_nothing(haogua):
    values = np.random.default_rng(0).normal(size=(200, 6))
    pl.DataFrame(values).with_columns(y=values[:, 4] > 0).write_csv("t.csv")
    figures = haogua("fit t.csv --target y --model logistic --select relief --json").json
    kept = list(hg.load("t.haogua")[-1].feature_names_in_)
    assert "column_4" in kept
    assert len(kept) < 6
    assert figures["importance"]["column_4"] > 0.95
    assert haogua("explain t.haogua t.csv --row 1").status == 0
    assert "Did you mean" in haogua("fit t.csv --target y --select releif").refusal


def test_a_wide_table_has_its_telling_column_tested_whatever_the_model(haogua):
    values = np.random.default_rng(0).normal(size=(150, 60))
    pl.DataFrame(values).with_columns(y=values[:, -1] > 0).write_csv("wide.csv")
    importance = haogua("fit wide.csv --target y --model naive-bayes --json").json["importance"]
    assert (len(importance), next(iter(importance))) == (40, "column_59")


@pytest.mark.parametrize("target", ["^a.*$", "^b.*$"])
def test_names_that_look_like_patterns_are_only_names(haogua, target):
    rows = "".join(f"{n % 7}.5,{'甲乙'[n % 7 > 3]},{n % 4 or ''}\n" for n in range(40))
    Path("odd.csv").write_text(f"^a.*$,^b.*$,^c.*$\n{rows}", "utf-8")
    for line in (
        f"describe odd.csv --target {target}",
        f"fit odd.csv --target {target} {FOREST} --impute median --scale zscore",
        "explain odd.haogua odd.csv --row 1",
        "predict odd.haogua odd.csv -o out.xlsx",
        f"prepare odd.csv --target {target} --drop-duplicates --impute mode --outliers iqr -o out.csv",
        "prepare odd.csv --target ^b.*$ --bins ^a.*$=entropy -o out.csv",
        "prepare odd.csv --by ^b.*$ -o out.csv",
    ):
        assert haogua(line).status == 0, line


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target species --model ridge", "predicts numbers, but the target is taken as classes. Choose one of auto"),
        ("--target body_mass_g --model logistic", "--task classify"),
        ("--target body_mass_g --resample over", "--resample needs a target of classes"),
        ("--target body_mass_g --impute class_mean", "class_mean needs a target of classes"),
        ("--target body_mass_g --prior year=normal(0,1)", "--model bayes"),
        ("--target species --outliers drop", "--outliers takes"),
        ("--target species --scale yes", "--scale takes"),
    ],
)
def test_options_that_do_not_fit_are_refused(haogua, options, message):
    assert message in haogua(f"fit penguins.csv {options}").refusal


@pytest.mark.usefixtures("fitted")
def test_rows_count_from_one(haogua):
    assert '"Chinstrap"' in haogua("explain penguins.haogua penguins.csv --row 344").out
    assert "the last is 344" in haogua("explain penguins.haogua penguins.csv --row 345").refusal
    assert "count from 1" in haogua("explain penguins.haogua penguins.csv --row 0").refusal
    assert "--row N" in haogua("explain penguins.haogua penguins.csv").refusal
    assert "needs the table" in haogua("explain penguins.haogua --row 1").refusal
    assert "gives no intervals" in haogua("predict penguins.haogua penguins.csv --interval 0.9").refusal
