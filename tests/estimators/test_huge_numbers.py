import numpy as np
import pytest

import haogua as hg

X, Y = {"距离": np.arange(12.0)}, [0] * 8 + [1] * 4
VAST = {"距离": X["距离"] * 1e200}


@pytest.mark.parametrize("model", [hg.KNeighborsClassifier(1), hg.DBSCAN(), hg.AgglomerativeClustering()], ids=repr)
def test_distances_that_would_overflow_are_refused(model):
    with pytest.raises(hg.InputError, match=r"距离.*too large"):
        model.fit(VAST, Y)
    with pytest.raises(hg.InputError, match=r"距离.*too large"):
        model.fit(X, Y).predict(VAST)


def test_a_kd_tree_refuses_them_too():
    with pytest.raises(hg.InputError, match="too large"):
        hg.KDTree(VAST)


def test_scaled_neighbours_take_any_unit():
    assert hg.KNeighborsClassifier(1, scale=True).fit(VAST, Y).predict(VAST).tolist() == Y


@pytest.mark.filterwarnings("error")
def test_smote_blends_the_largest_floats():
    column = np.r_[np.linspace(1.6, 1.7, 8), -1.7, -1.6, -1.5, 1.0] * 1e308
    model = hg.ResampledClassifier(hg.DecisionTreeClassifier(), random_state=0).fit({"x": column}, Y)
    assert model.predict({"x": column}).tolist() == Y


@pytest.mark.parametrize("model", [hg.DBSCAN(10**400), hg.SVC(tol=1e-300), hg.StepwiseSelector(cv=b"x")])
def test_parameters_that_no_fit_could_use_are_refused(model):
    with pytest.raises(hg.InputError, match="parameter"):
        model.fit(X, Y)
