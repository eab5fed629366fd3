import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import haogua as hg


@pytest.mark.parametrize("solver", ["lsqr", "eigen"])
def test_another_solver_is_accepted_only_where_it_predicts_the_same(solver):
    X, y = load_wine(return_X_y=True)
    ours, theirs = (cls(solver=solver).fit(X, y) for cls in (hg.LinearDiscriminantAnalysis, LinearDiscriminantAnalysis))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    with pytest.raises(hg.InputError, match=solver):
        ours.set_params(priors=[0.2, 0.2, 0.6]).fit(X, y)
