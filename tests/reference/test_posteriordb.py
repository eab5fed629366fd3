"""Reference posteriors from posteriordb."""

import json

import numpy as np
import polars as pl
import pytest

import haogua as hg

SETTINGS = {
    "sblrc-blr": {
        "priors": {f"x{number}": hg.Normal(0, 10) for number in range(1, 6)},
        "noise": hg.HalfNormal(10),
        "fit_intercept": False,
    },
    "kidiq-kidscore_momhsiq": {
        "priors": dict.fromkeys(["intercept", "mom_hs", "mom_iq"], hg.Flat()),
        "noise": hg.HalfCauchy(2.5),
    },
    "kilpisjarvi_mod-kilpisjarvi": {
        "priors": {"intercept": hg.Normal(9.31290322580645, 100), "x": hg.Normal(0, 0.0333333333333333)},
        "noise": hg.Flat(),
    },
}


@pytest.mark.parametrize("method", ["auto", "mcmc"])
@pytest.mark.parametrize("name", SETTINGS)
def test_means_and_deviations_agree_with_the_reference(reference_data, name, method):
    entry = json.loads((reference_data / "reference/posteriordb" / "posteriors.json").read_text("utf-8"))[name]
    table, reference = (
        pl.read_csv(reference_data / "reference/posteriordb" / entry["file"]),
        pl.DataFrame(entry["parameters"]),
    )
    model = hg.BayesianLinearRegression(**SETTINGS[name], method=method, random_state=0)
    found = model.fit(table.drop(entry["target"]), table[entry["target"]]).credible_intervals(0.9)
    assert model.converged_
    own_errors = found["sd"] / found["ess"].sqrt() if method == "mcmc" else 0
    errors = (reference["mcse_mean"] ** 2 + own_errors**2).sqrt()
    assert ((found["mean"] - reference["mean"]).abs() < 4 * errors).all()
    np.testing.assert_allclose(found["sd"], reference["sd"], rtol=0.05)
    for ours, theirs in ("low", "q05"), ("high", "q95"):
        assert ((found[ours] - reference[theirs]).abs() < 0.15 * reference["sd"]).all()
    if method == "auto":
        np.testing.assert_allclose(found["mean", "sd"], reference["quadrature_mean", "quadrature_sd"], rtol=1e-8)
