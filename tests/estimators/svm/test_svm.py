import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels

import haogua as hg

SETUPS = [
    {"kernel": "rbf"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "linear"},
    {"kernel": "linear", "solver": "smo"},
]


def table(n_rows, seed=0, n_classes=2):
    random = np.random.default_rng(seed)
    X = random.normal(0.5, 1, (n_rows, 4))
    numbers = X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(0, 0.3, n_rows)
    return X, numbers, np.argsort(np.argsort(numbers)) * n_classes // n_rows


def for_peer(setup):
    return {name: value for name, value in setup.items() if name != "solver"}


@pytest.mark.parametrize("setup", SETUPS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 9999), C=st.sampled_from([0.01, 1, 30]), shrinking=st.booleans(), is_regression=st.booleans()
)
def test_solutions_meet_the_kkt_conditions(setup, seed, C, shrinking, is_regression):
    random = np.random.default_rng(seed)
    X, numbers, classes = table(random.integers(10, 400), seed)
    X = X.round(random.choice([0, 8]))
    weights, options = random.integers(1, 4, len(X)), {"C": C, "gamma": 0.3, "shrinking": shrinking, **setup}
    model = hg.SVR(**options) if is_regression else hg.SVC(**options)
    model.fit(X, numbers if is_regression else classes, weights)

    betas, bounds, slack = np.zeros(len(X)), C * weights, 1.1e-3
    betas[model.support_] = model.dual_coef_[0]
    kernel = pairwise_kernels(X, metric=setup["kernel"], filter_params=True, gamma=0.3, degree=2, coef0=1)
    f = kernel @ betas + model.intercept_
    np.testing.assert_allclose(f, model.predict(X) if is_regression else model.decision_function(X), atol=slack)
    assert abs(betas.sum()) < 1e-5 * C
    assert (np.abs(betas) <= bounds).all()
    pulls = np.where(betas == 0, np.sign(numbers - f), np.sign(betas)) if is_regression else 2.0 * classes - 1
    beyond = pulls * (numbers - f) - 0.1 if is_regression else 1 - pulls * f
    assert (pulls * betas >= 0).all()
    assert (beyond[np.abs(betas) < bounds] < slack).all()
    assert (beyond[betas != 0] > -slack).all()


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_decision_values_equal_scikit_learns(setup, n_classes):
    (X, _, y), queries = table(500, n_classes=n_classes), table(100, seed=1)[0]
    options = {"class_weight": {0: 3}, "gamma": 0.2, "decision_function_shape": "ovo", **setup}
    ours, theirs = hg.SVC(**options).fit(X, y), svm.SVC(tol=1e-6, **for_peer(options)).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(queries), theirs.decision_function(queries), atol=1e-2)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-2)
    assert len(set(ours.support_) ^ set(theirs.support_)) <= 4
    if setup["kernel"] == "linear":
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-2)
    clear = queries[np.abs(theirs.decision_function(queries)).reshape(100, -1).min(axis=1) > 1e-2]
    ours.set_params(decision_function_shape="ovr")
    theirs.set_params(decision_function_shape="ovr", break_ties=True)
    np.testing.assert_allclose(ours.decision_function(clear), theirs.decision_function(clear), atol=1e-2)
    np.testing.assert_array_equal(ours.predict(clear), theirs.predict(clear))


@pytest.mark.parametrize("setup", SETUPS)
def test_regression_equals_scikit_learns(setup):
    X, y, _ = table(400)
    expected = svm.SVR(tol=1e-6, **for_peer(setup)).fit(X, y).predict(X)
    np.testing.assert_allclose(hg.SVR(**setup).fit(X, y).predict(X), expected, atol=1e-2)


def test_three_points_by_hand():
    model = hg.SVC(1e6, kernel="linear").fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    working = model.explain()
    assert working["weights"]["weight"].to_list() == pytest.approx([0.5, 0.5, -2])
    assert dict(working["support_vectors"].select("row", "beta").rows()) == pytest.approx({1: 0.25, 3: -0.25})
    margin, primal, gap = working["machines"].select("margin", "primal", "gap").row(0)
    assert (margin, primal, gap) == pytest.approx((8**0.5, 0.25, 0), abs=1e-4)


def test_the_duality_gap_closes_as_the_solver_goes_on():
    X, _, y = table(300)
    with pytest.warns(hg.HaoguaWarning, match="stopped short"):
        early = hg.SVC(max_iter=20).fit(X, y).explain()["machines"].row(0, named=True)
    late = hg.SVC(tol=1e-6).fit(X, y).explain()["machines"].row(0, named=True)
    assert early["dual"] < late["dual"] <= late["primal"] < early["primal"]
    assert late["gap"] < 1e-4 < 1 < early["gap"]


def test_the_size_of_the_cache_changes_nothing():
    X, _, y = table(700, n_classes=3)
    np.testing.assert_array_equal(hg.SVC(10, cache_size=1e-9).fit(X, y).dual_coef_, hg.SVC(10).fit(X, y).dual_coef_)


@pytest.mark.filterwarnings("error")
def test_the_linear_solver_does_not_mind_units():
    X, _, y = table(2000)
    raw = X * [1e5, 1, 1e-3, 1e7] + [0, 0, 0, 1.7e9]
    with pytest.warns(hg.HaoguaWarning, match="depends on units"):
        model = hg.SVC(kernel="linear").fit(raw, y)
    assert model.n_iter_[0] < 80
    assert model.score(raw, y) == pytest.approx(hg.SVC(kernel="linear").fit(X, y).score(X, y), abs=0.01)


def test_with_scale_the_unit_of_the_target_changes_nothing():
    X, y, _ = table(200)
    expected = hg.SVR(scale=True).fit(X, y).predict(X)
    np.testing.assert_allclose(hg.SVR(scale=True).fit(X * 1e6, y * 1e6).predict(X * 1e6) / 1e6, expected, atol=1e-2)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_probabilities_are_calibrated_and_agree_with_predict(n_classes):
    (X, _, y), (fresh, _, truth) = table(500, n_classes=n_classes), table(3000, 1, n_classes)
    model = hg.SVC(probability=True, random_state=0).fit(X, y)
    proba = model.predict_proba(fresh)
    np.testing.assert_array_equal(proba.argmax(axis=1), model.predict(fresh))
    assert proba.max(axis=1).mean() == pytest.approx(model.score(fresh, truth), abs=0.06)
    assert log_loss(truth, proba) < 0.7 * np.log(n_classes)


def test_probabilities_are_offered_only_if_fitted_and_survive_a_class_of_one_row():
    X, _, y = table(17)
    y[0] = 2
    assert not hasattr(hg.SVC().fit(X, y).set_params(probability=True), "predict_proba")
    assert (hg.SVC(probability=True, random_state=0).fit(X, y).predict_proba(X) > 0).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_terms_of_the_closest_pair_add_up_to_its_value(kernel):
    X, _, y = table(120, n_classes=4)
    model = hg.SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    for row in X[:8]:
        working = model.explain_prediction(row)
        pair = sorted([model.predict([row])[0], int(working["contests"]["opponent"][0])])
        place = list(zip(*np.triu_indices(4, 1), strict=True)).index(tuple(pair))
        expected = model.intercept_[place] - model.decision_function([row])[0, place]
        assert working["terms"]["product"].sum() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"kernel": "poly", "gamma": 1e9, "degree": 9}, "too large"), ({"solver": "interior"}, "kernel='linear'")],
)
def test_what_cannot_be_solved_is_named(options, cause):
    X, _, y = table(50)
    with pytest.raises(hg.InputError, match=cause):
        hg.SVC(**options).fit(X, y)


def test_too_many_classes_are_refused():
    with pytest.raises(hg.InputError, match="201 classes"):
        hg.SVC().fit(np.zeros((201, 1)), np.arange(201))


def test_a_vast_cell_is_far_from_every_vector_or_else_refused():
    X, numbers, classes = table(60)
    far = [[1e200, 0, 0, 0]]
    model = hg.SVR().fit(X, numbers)
    np.testing.assert_allclose(model.predict(far), model.intercept_)
    model = hg.SVC(kernel="poly").fit(X, classes)
    for ask in model.predict, model.decision_function, model.explain_prediction:
        with pytest.raises(hg.InputError, match="too large"):
            ask(far)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_trend_over_dates_is_learned_whatever_the_year(kernel):
    days = np.arange(900)
    y, predictions = 100 + 0.05 * days, []
    for start in "1970-01-05", "2020-01-06":
        X = {"day": np.datetime64(start) + days}
        predictions.append(hg.SVR(kernel).fit(X, y).predict(X))
    centred = days[:, None] - days.mean()
    np.testing.assert_allclose(predictions, [svm.SVR(kernel=kernel).fit(centred, y).predict(centred)] * 2, atol=0.2)
