import io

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
    np.testing.assert_allclose(predicted[:, -2:], model.predict_interval(hg.read_table("penguins.csv"), 0.9), rtol=1e-5)


def test_a_model_fitted_after_selection_has_no_tests(haogua):
    assert haogua("fit penguins.csv --target body_mass_g --model linear --select relief").status == 0
    assert np.isnan(hg.load("penguins.haogua")[-1].p_values_).all()
    assert "came from feature selection" in haogua("explain penguins.haogua").out
