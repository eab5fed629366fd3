"""A sparse table gives the model of the dense one, without being made dense."""

import io
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import haogua as hg
from haogua.errors import HaoguaWarning, InputError
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.groups import relations_of

pytestmark = pytest.mark.filterwarnings("ignore:.*scale=True")


def counts(n_rows, n_columns, per_row=12, seed=0):
    """Counts of words, a few of them frequent, with a score that follows from them and a weight for each row."""
    random = np.random.default_rng(seed)
    columns = (n_columns * random.random(n_rows * per_row) ** 3).astype(np.int32)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), per_row)
    X = sparse.csr_array((random.integers(1, 3, len(rows)).astype(float), (rows, columns)), (n_rows, n_columns))
    score = X @ (random.normal(size=n_columns) * (random.random(n_columns) < 0.3)) + random.normal(size=n_rows)
    return X, score, random.uniform(0.5, 3, n_rows)


def awkward(n_rows, n_columns):
    """With an empty column, a constant one, and one that is far from zero."""
    X, score, weights = counts(n_rows, n_columns)
    more = np.column_stack([np.zeros(n_rows), np.full(n_rows, 0.3), 500 + np.tanh(score) / 10 + weights / 5])
    return sparse.hstack([X, more], "csr"), score, weights


def classes(score, count):
    return np.digitize(score, np.quantile(score, np.arange(1, count) / count))


REGRESSORS = [
    hg.Ridge(2.0, tol=1e-12),
    hg.Ridge(2.0, scale=True, tol=1e-12),
    hg.Ridge(2.0, fit_intercept=False, tol=1e-14),
    hg.Ridge(2.0, positive=True, tol=1e-11),
    hg.Lasso(0.02),
    hg.ElasticNet(0.05, scale=True, positive=True),
    hg.ElasticNet(0.02, l1_ratio=0.3),
    hg.ElasticNet(0.02, l1_ratio=0, tol=1e-12),
]


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
@pytest.mark.parametrize("shape", [(700, 160), (250, 420), (2000, 60)])
def test_penalised_least_squares_is_the_dense_model(model, shape):
    X, y, weights = awkward(*shape)
    ours, dense = clone(model).fit(X, y, weights), clone(model).fit(X.toarray(), y, weights)
    np.testing.assert_allclose(ours.coef_, dense.coef_, atol=2e-6)
    np.testing.assert_allclose(ours.predict(X), dense.predict(X.toarray()), atol=2e-6)
    np.testing.assert_allclose(dense.predict(X), dense.predict(X.toarray()), atol=1e-9)


@pytest.mark.parametrize("kind", [hg.Ridge, hg.Lasso, hg.ElasticNet])
@pytest.mark.parametrize("cv", [None, KFold(3)])
def test_cross_validation_has_the_dense_errors_and_choice(kind, cv):
    X, y, weights = counts(700, 160)
    ours, dense = (kind("cv", cv=cv, scale=cv is None).fit(table, y, weights) for table in (X, X.toarray()))
    assert ours.alpha_ == pytest.approx(dense.alpha_)
    errors = ours.explain()["cross_validation"]["squared_error"].to_numpy()
    np.testing.assert_allclose(errors, dense.explain()["cross_validation"]["squared_error"][: len(errors)], rtol=2e-3)


def test_least_squares_keeps_its_tests_on_a_narrow_table():
    X, y, weights = awkward(1500, 80)
    ours, dense = (hg.LinearRegression().fit(table, y, weights) for table in (X, X.toarray()))
    np.testing.assert_allclose(ours.p_values_, dense.p_values_, atol=1e-9)
    np.testing.assert_allclose(ours.predict_interval(X[:5]), dense.predict_interval(X[:5].toarray()))


@pytest.mark.parametrize(("shape", "positive"), [((900, 130), False), ((150, 700), False), ((900, 130), True)])
def test_least_squares_on_a_wide_table_has_the_dense_fit_and_no_tests(shape, positive, monkeypatch):
    monkeypatch.setattr("haogua.estimators.linear.regression.MAX_SPARSE_COLUMNS_TO_TEST", 100)
    X, y, weights = counts(*shape)
    ours, dense = (hg.LinearRegression(positive=positive, tol=1e-11).fit(own, y, weights) for own in (X, X.toarray()))
    np.testing.assert_allclose(ours.coef_, dense.coef_, atol=1e-6)
    assert ours.r2_ == pytest.approx(dense.r2_)
    assert np.isnan(ours.p_values_).all() and np.isnan(ours.aic_) and not hasattr(ours, "rank_")
    assert "There are no tests" in str(ours.explain())
    with pytest.raises(InputError, match="no prediction intervals"):
        ours.predict_interval(X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": True, "C": 0.1},
        {"multi_class": "ovr", "class_weight": "balanced"},
        {"l1_ratio": 0.5},
        {"l1_ratio": 1, "C": 0.3},
        {"solver": "liblinear", "multi_class": "ovr", "scale": True},
    ],
    ids=str,
)
def test_logistic_regression_is_the_dense_model(n_classes, options):
    X, score, weights = awkward(1000, 110)
    y, model = classes(score, n_classes), hg.LogisticRegression(tol=1e-10, **options)
    ours, dense = clone(model).fit(X, y, weights), clone(model).fit(X.toarray(), y, weights)
    np.testing.assert_allclose(ours.coef_, dense.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), dense.predict_proba(X.toarray()), atol=1e-6)
    assert ours.explain()["steps"]["loss"][-1] == pytest.approx(dense.explain()["steps"]["loss"][-1])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_maximum_likelihood_has_tests_only_while_the_table_is_small(n_classes, monkeypatch):
    X, score, _ = counts(4000, 30, per_row=4)
    y = classes(score, n_classes)
    small = hg.LogisticRegression(np.inf).fit(X, y)
    monkeypatch.setattr("haogua.estimators.linear.logistic.MAX_SPARSE_COLUMNS_TO_TEST", 10)
    large = hg.LogisticRegression(np.inf).fit(X, y)
    np.testing.assert_allclose(large.coef_, small.coef_, atol=1e-5)
    assert np.isfinite(small.p_values_[-1]).all() and np.isnan(large.p_values_).all()
    giveaway = sparse.hstack([X, ((y == 1) & (np.arange(len(y)) < 50))[:, None] * 1.0], "csr")
    with pytest.warns(HaoguaWarning, match='Separation.* by "x30", so'):
        hg.LogisticRegression(np.inf).fit(giveaway, y)


@pytest.mark.parametrize("scale", [False, True])
def test_the_perceptron_makes_the_dense_updates(scale):
    X, score, weights = counts(200, 150)
    y, model = classes(score, 3), hg.Perceptron(scale=scale, max_iter=5)
    ours, dense = clone(model).fit(X, y, weights), clone(model).fit(X.toarray(), y, weights)
    np.testing.assert_allclose(ours.coef_, dense.coef_, atol=1e-8)
    np.testing.assert_allclose(ours.decision_function(X), dense.decision_function(X.toarray()), atol=1e-6)
    np.testing.assert_allclose(ours.explain()["updates"].to_numpy(), dense.explain()["updates"].to_numpy(), atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        hg.LinearRegression(tol=1e-4),
        hg.Ridge("cv", cv=2),
        hg.Lasso("cv", cv=2, scale=True),
        hg.LogisticRegression(scale=True, tol=1e-4),
        hg.LogisticRegression(l1_ratio=1),
        hg.Perceptron(scale=True, max_iter=3),
    ],
    ids=repr,
)
def test_memory_follows_the_stored_cells(model):
    X, score, _ = counts(3000, 8000)  # 192 MB if it were dense
    y = classes(score, 2) if hasattr(model, "decision_function") else score
    clone(model).fit(X[:200, :1100], y[:200]).explain()  # compile and import
    file = io.BytesIO()
    tracemalloc.start()
    try:
        predicted = model.fit(X, y).predict(X)
        model.explain(), model.explain_prediction(X[[0]])
        hg.save(model, file)
        assert tracemalloc.get_traced_memory()[1] < 25e6
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(hg.load(io.BytesIO(file.getvalue())).predict(X), predicted)


@pytest.mark.parametrize("model", [hg.Ridge(max_iter=2), hg.Lasso(1e-3, max_iter=2), hg.LogisticRegression(max_iter=2)])
def test_stopping_early_warns(model):
    X, score, _ = counts(700, 160)
    with pytest.warns(ConvergenceWarning, match="step 2"):
        model.fit(X, classes(score, 2))


@pytest.mark.parametrize(("size", "message"), [(1e200, "overflow"), (1e-200, "vanish")])
def test_extreme_units_are_refused(size, message):
    X, y, _ = counts(700, 160)
    with pytest.raises(InputError, match=f'"x3".*{message}'):
        hg.Ridge().fit(X * np.where(np.arange(160) == 3, size, 1), y)


def test_copies_of_a_row_are_one_group_but_rows_that_repeat_by_chance_are_not():
    X, y, _ = counts(500, 3000)
    short = sparse.csr_array(np.eye(1, 3000))
    X = sparse.vstack([X, X[:40], short, short, 0 * short, 0 * short], "csr")
    table = hg.Ridge()._encode_to_fit(X)
    groups = relations_of(table, np.resize(y, 544), None, None, classify=False).groups
    np.testing.assert_array_equal(groups, np.r_[0:500, 0:40, 540:544])
