"""The regression table of a real questionnaire, in which two respondents make a separated level."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import haogua as hg


def test_two_respondents_cost_only_their_own_level(reference_data):
    path = reference_data / "jobs" / "survey.xlsx"
    table = hg.read_table(path).to_pandas()
    names, target = list(table.columns[1:4]), table.columns[5]
    found = hg.regress(path, target, positive=["每天1-2次", "每天3次以上"], keep=names)["coefficients"]
    assert found.filter(found["p_value"].is_null())["term"].to_list() == [f"{names[1]}=18以下"]

    found, adults = found.drop_nulls("p_value"), table[table[names[1]] != "18以下"]
    design = pd.get_dummies(adults[names], prefix_sep="=", dtype=float).assign(intercept=1.0)[found["term"].to_list()]
    peer = sm.Logit(adults[target].str.startswith("每天"), design).fit(disp=False)
    assert_allclose(
        found["estimate", "standard_error", "p_value"], np.c_[peer.params, peer.bse, peer.pvalues], rtol=1e-6
    )

    with pytest.warns(hg.HaoguaWarning, match="18以下"):
        model = hg.LogisticRegression(np.inf).fit(table[names], table[target].str.startswith("每天"))
    assert_allclose(np.sort(model.p_values_[0])[:-1], np.sort(peer.pvalues[1:]), rtol=1e-5)
