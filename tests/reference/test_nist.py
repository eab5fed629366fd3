"""NIST's Statistical Reference Datasets for linear least squares."""

import json

import numpy as np
import polars as pl
import pytest

import haogua as hg

DIGITS = dict.fromkeys(["Norris", "Pontius", "NoInt1", "NoInt2", "Longley", *(f"Wampler{n}" for n in range(1, 6))], 8)


@pytest.mark.parametrize(("name", "digits"), (DIGITS | {"Filip": 7}).items())
def test_coefficients_and_errors_have_the_certified_digits(reference_data, name, digits):
    certified = json.loads((reference_data / "reference/nist" / "certified.json").read_text("utf-8"))[name]
    table = pl.read_csv(reference_data / "reference/nist" / certified["file"], infer_schema=False).cast(pl.Float64)
    powers = [term.partition("^") for term in certified["terms"] if term != "1"]
    X = np.column_stack([table[column].to_numpy() ** int(power or 1) for column, _, power in powers])
    model = hg.LinearRegression(fit_intercept=certified["intercept"]).fit(X, table["y"])
    found = model.confidence_intervals()[not certified["intercept"] :]
    assert model.rank_ == len(powers)
    np.testing.assert_allclose(model.coef_, certified["coefficients"][-len(powers) :], rtol=10.0**-digits)
    np.testing.assert_allclose(found["estimate"], certified["coefficients"], rtol=10.0**-digits)
    np.testing.assert_allclose(found["standard_error"], certified["standard_errors"], rtol=10.0**-digits)
    assert model.r2_ == pytest.approx(certified["r_squared"], rel=10.0**-digits)
