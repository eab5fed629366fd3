"""`--increasing` and `--decreasing`. The constraints go against the data, so a model that ignored them would fail."""

import numpy as np
import polars as pl
import pytest

import haogua as hg


def swept(path, column, method):
    """Predictions of shape (values of the column, rows, ...)."""
    model, rows = hg.load(path), hg.read_table("penguins.csv")[::9]
    values = hg.read_table("penguins.csv")[column].drop_nulls().unique().sort()
    with hg.errors.quietly():
        return np.array([getattr(model, method)(rows.with_columns(pl.lit(value).alias(column))) for value in values])


@pytest.mark.parametrize(("positive", "position"), [("female", 0), ("male", 1)])
def test_the_direction_is_that_of_the_positive_class(haogua, positive, position):
    along, against = ("--decreasing", "--increasing")[:: 1 - 2 * position]
    options = f"--model boosting --positive {positive} {along} body_mass_g {against} bill_depth_mm"
    run = haogua(f"fit penguins.csv --target sex {options}")
    assert f'the probability of "{positive}" never' in run.err
    of_male = {
        name: swept("penguins.haogua", name, "predict_proba")[..., 1] for name in ("body_mass_g", "bill_depth_mm")
    }
    assert np.diff(of_male["body_mass_g"], axis=0).min() == 0 < np.diff(of_male["body_mass_g"], axis=0).max()
    assert np.diff(of_male["bill_depth_mm"], axis=0).max() <= 0


def test_auto_compares_only_the_models_that_keep_a_constraint(haogua):
    figures = haogua("fit penguins.csv --target body_mass_g --decreasing flipper_length_mm --scale zscore --json").json
    assert figures["headline"]["standing"] == "better"
    assert np.diff(swept("penguins.haogua", "flipper_length_mm", "predict"), axis=0).max() <= 0
    assert "can't keep the constraints" in haogua("explain penguins.haogua").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target sex --increasing body_mas", "body_mass_g"),
        ("--target sex --increasing island", "is a category"),
        ("--target sex --increasing body_mass_g --drop body_mass_g", "doesn't learn from"),
        ("--target sex --increasing body_mass_g --decreasing body_mass_g", "Keep one"),
        ("--target sex --increasing body_mass_g --model knn", "These can: auto, boosting, forest"),
        ("--target sex --increasing body_mass_g --impute model", "with --impute"),
        ("--target species --increasing body_mass_g", "has 3 classes"),
    ],
)
def test_a_constraint_that_cannot_be_kept_is_refused(haogua, options, cause):
    assert cause in haogua(f"fit penguins.csv {options}").refusal
