import html
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg


@pytest.mark.parametrize(
    ("model", "target", "name"),
    [
        ("linear", "body_mass_g", "LinearRegression"),
        ("ridge", "body_mass_g", "Ridge"),
        ("lasso", "body_mass_g", "Lasso"),
        ("logistic", "species", "LogisticRegression"),
    ],
)
def test_each_model_is_fitted_and_saved(haogua, model, target, name):
    assert haogua(f"fit penguins.csv --target {target} --model {model}").status == 0
    saved, penguins = hg.load("penguins.haogua"), hg.read_table("penguins.csv").drop_nulls()
    assert type(saved).__name__ == name
    assert saved.score(penguins, penguins[target]) > 0.85


def test_a_prior_reaches_the_model_and_predict_gives_its_intervals(haogua):
    run = haogua("fit penguins.csv --target body_mass_g --model bayes --prior", "flipper_length_mm=normal(30, 0.01)")
    assert run.status == 0
    model = hg.load("penguins.haogua")
    assert model.coef_[model.coef_names_.index("flipper_length_mm")] == pytest.approx(30, abs=0.01)
    predicted = pl.read_csv(io.StringIO(haogua("predict penguins.haogua penguins.csv --interval 0.9").out))
    np.testing.assert_allclose(
        predicted[:, -3:-1], model.predict_interval(hg.read_table("penguins.csv"), 0.9), rtol=1e-5
    )


def test_a_model_fitted_after_selection_has_no_tests(haogua):
    assert haogua("fit penguins.csv --target body_mass_g --model linear --select relief").status == 0
    assert np.isnan(hg.load("penguins.haogua")[-1].p_values_).all()
    assert "came from feature selection" in haogua("explain penguins.haogua").out


def test_selection_may_drop_a_column_that_has_a_prior_but_a_misspelled_one_is_refused(haogua):
    line = "fit penguins.csv --target body_mass_g --model bayes --select backward --prior"
    assert haogua(line, "island=normal(0,100)", "--prior", "sex=normal(0,100)").status == 0
    assert "island" not in hg.load("penguins.haogua")[-1].feature_names_in_
    assert '"isle"' in haogua(line, "isle=normal(0,100)").refusal


@pytest.mark.parametrize(("options", "ratio"), [("--positive bad", 4), ("", 4), ("--positive good", 0.25)])
def test_odds_ratios_are_of_the_positive_class_which_the_file_remembers(haogua, options, ratio):
    """The odds of "bad" are 1 in smokers and 1/4 in the others."""
    rows = [("no", "bad")] * 20 + [("no", "good")] * 80 + [("yes", "bad")] * 40 + [("yes", "good")] * 40
    pl.DataFrame(rows, ["smokes", "y"], orient="row").write_csv("t.csv")
    assert haogua(f"fit t.csv --target y --model logistic --set C=inf {options}").status == 0
    label = "bad" if ratio > 1 else "good"
    assert f'log odds of "{label}"' in haogua("explain t.haogua").out
    assert f'log odds of "{label}"' in html.unescape(Path("t.html").read_text("utf-8"))
    assert hg.load("t.haogua").explain()["coefficients"]["odds_ratio"][1] == pytest.approx(ratio)
    assert haogua("evaluate t.haogua t.csv --json").json["positive"] == label

    run = haogua("predict t.haogua t.csv --explain")
    assert f'makes "{label}" more likely' in run.err
    smokers = pl.read_csv(io.StringIO(run.out)).filter(smokes="yes")
    assert set(smokers["effect_1"].sign()) == {1 if label == "bad" else -1}
    way = "more" if label == "bad" else "less"
    assert f'makes "{label}" {way} likely here: smokes = yes' in haogua("explain t.haogua t.csv --row 180").out
