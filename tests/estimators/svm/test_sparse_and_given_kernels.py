import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_predict

import haogua as hg


def documents(n_rows, n_words, n_classes=2, density=0.05):
    random = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_words), density=density, rng=random).tocsr()
    numbers = X @ random.normal(size=n_words) + random.normal(0, 0.3, n_rows)
    return X, numbers, np.argsort(np.argsort(numbers)) * n_classes // n_rows


def points(n_classes=3):
    X, numbers, y = documents(120, 4, n_classes, density=1)
    return X.toarray() * 3, numbers, y


@pytest.mark.parametrize("n_words", [30, 400], ids=["interior point", "coordinate descent"])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 1), (2, 1e-4), (3, 10)])
def test_a_sparse_linear_classifier_is_that_of_libsvm(n_words, n_classes, C, tmp_path):
    X, _, y = documents(200, n_words, n_classes)
    weights = np.random.default_rng(1).uniform(0.5, 2, 200)
    setup = {"C": C, "kernel": "linear", "tol": 1e-7, "decision_function_shape": "ovo"}
    hg.save(hg.SVC(**setup).fit(X, y, weights), tmp_path / "model.haogua")
    ours, theirs = hg.load(tmp_path / "model.haogua"), svm.SVC(**setup).fit(X.toarray(), y, weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X.toarray()), atol=1e-3)
    assert_allclose(ours.coef_.toarray(), theirs.coef_, atol=1e-3)
    assert_array_equal(ours.support_vectors_.toarray(), X[ours.support_].toarray())
    assert ours.fit_status_ == 0


@pytest.mark.parametrize("cls", [hg.SVC, hg.SVR])
def test_a_scaled_sparse_table_gives_the_dense_model(cls):
    X, numbers, y = documents(150, 300)
    X, y = sparse.hstack([X, 1e6 + numbers[::-1, None]]).tocsr(), y if cls is hg.SVC else numbers
    thin, dense = (cls(kernel="linear", scale=True, tol=1e-7).fit(table, y) for table in (X, X.toarray()))
    assert_allclose(thin.coef_.toarray(), dense.coef_, atol=1e-5)
    assert_allclose(thin.intercept_, dense.intercept_, atol=1e-5)
    method = "decision_function" if cls is hg.SVC else "predict"
    assert_allclose(getattr(thin, method)(X.toarray()), getattr(dense, method)(X), atol=1e-5)
    assert "dual coordinate descent" in thin.explain().to_text("en")


@pytest.mark.filterwarnings("ignore::haogua.HaoguaWarning")
@pytest.mark.parametrize("seed", range(30))
def test_coordinate_descent_reaches_the_optimum_of_tiny_problems(seed):
    random = np.random.default_rng(seed)
    X = sparse.random_array((random.integers(2, 7), 3), density=0.5, rng=random).tocsr()
    y, C = np.r_[0, 1, random.integers(2, size=X.shape[0] - 2)], 10.0 ** random.integers(-3, 2)
    ours, exact = (hg.SVC(C, kernel="linear", tol=1e-6, solver=name).fit(X, y) for name in ("coordinate", "interior"))
    assert ours.fit_status_ == 0
    assert_allclose(ours.explain()["machines"]["primal"], exact.explain()["machines"]["primal"], rtol=1e-4)


def test_columns_of_very_different_scales_fall_back_to_the_interior_point_method():
    X, numbers, y = documents(300, 210, density=0.005)
    model = hg.SVC(kernel="linear").fit(sparse.hstack([X, 1e4 * np.sin(99 * numbers)[:, None]]).tocsr(), y)
    assert model.fit_status_ == 0
    assert "interior point" in model.explain().to_text("en")


def test_a_large_sparse_table_is_never_made_dense():
    X, _, y = documents(4000, 5000, density=0.002)
    hg.SVC(kernel="linear").fit(X[:50], y[:50])  # loads the kernel
    tracemalloc.start()
    model = hg.SVC(kernel="linear", probability=True).fit(X, y)
    model.predict_proba(X)
    weights = model.explain()["weights"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert f"x{abs(model.coef_).argmax()}" in weights["term"][:15]


def test_damaged_sparse_support_vectors_are_refused():
    X, _, y = documents(40, 30)
    machine = hg.SVC(kernel="linear").fit(X, y).learned_.state.machine
    for damage in {"columns": machine.vectors.columns + 30}, {"starts": machine.vectors.starts[::-1]}:
        with pytest.raises(ValueError, match="sparse rows"):
            replace(machine, vectors=replace(machine.vectors, **damage)).check(30, 2)


@pytest.mark.parametrize("kernel", ["precomputed", rbf_kernel])
def test_a_given_kernel_is_the_built_in_one(kernel):
    X, numbers, y = points()
    table, weights = rbf_kernel(X) if kernel == "precomputed" else X, np.arange(120) % 4
    setup = {"probability": True, "random_state": 0, "tol": 1e-7}
    ours = hg.SVC(kernel=kernel, **setup).fit(table, y, weights, groups=np.arange(120) // 2)
    built_in = hg.SVC(gamma="auto", **setup).fit(X, y, weights, groups=np.arange(120) // 2)
    assert_array_equal(ours.support_, built_in.support_)
    assert_allclose(ours.predict_proba(table[:9]), built_in.predict_proba(X[:9]), atol=1e-4)
    terms = ours.explain_prediction(table[5])["terms"], built_in.explain_prediction(X[5])["terms"]
    assert_allclose(*(own.sort("row")["product"] for own in terms), atol=1e-4)
    assert ours.explain().to_text("en") != ours.explain().to_text("zh")
    regressor = hg.SVR(kernel, tol=1e-6).fit(table, numbers)
    assert_allclose(regressor.predict(table), svm.SVR(gamma="auto", tol=1e-6).fit(X, numbers).predict(X), atol=1e-4)


def test_a_precomputed_kernel_is_cross_validated_and_saved(tmp_path):
    X, _, y = points()
    gram, model = rbf_kernel(X), hg.SVC(kernel="precomputed")
    assert_array_equal(cross_val_predict(model, gram, y), cross_val_predict(hg.SVC(gamma="auto"), X, y))
    hg.save(model.fit(gram, y), tmp_path / "model.haogua")
    assert_array_equal(hg.load(tmp_path / "model.haogua").decision_function(gram), model.decision_function(gram))
    with pytest.raises(hg.HaoguaError, match="kernel"):
        hg.save(hg.SVC(kernel=rbf_kernel).fit(X, y), tmp_path / "function.haogua")


@pytest.mark.parametrize(
    ("setup", "X", "message"),
    [
        ({"kernel": "precomputed"}, np.eye(2, 3), "square"),
        ({"kernel": "precomputed"}, [[1, 0.5], [0, 1]], "symmetric"),
        ({"kernel": "precomputed"}, [[1, np.nan], [np.nan, 1]], "missing"),
        ({"kernel": "precomputed", "scale": True}, np.eye(2), "scale=False"),
        ({"kernel": lambda first, second: [1.0]}, np.eye(2), "2 by 2"),
        ({"solver": "coordinate"}, np.eye(2), "needs kernel='linear'"),
    ],
)
def test_a_bad_kernel_is_refused(setup, X, message):
    with pytest.raises(hg.InputError, match=message):
        hg.SVC(**setup).fit(X, [0, 1])


def test_the_sigmoid_kernel_is_that_of_libsvm():
    X, _, y = points(2)
    setup = {"kernel": "sigmoid", "gamma": 0.03, "coef0": -1.0, "tol": 1e-6}
    ours, theirs = hg.SVC(**setup).fit(X, y), svm.SVC(**setup).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_tied_votes_go_to_the_first_class_unless_they_are_broken():
    X, _, _ = points()
    y, new = np.arange(120) % 4, np.random.default_rng(0).uniform(0, 3, (300, 4))
    first, broken = (hg.SVC(tol=1e-8, break_ties=flag).fit(X, y) for flag in (False, True))
    for model in first, broken:
        assert_array_equal(model.predict(new), svm.SVC(tol=1e-8, break_ties=model.break_ties).fit(X, y).predict(new))
    tied = new[first.predict(new) != broken.predict(new)][0]
    assert f'The prediction is "{first.predict([tied])[0]}"' in first.explain_prediction(tied).to_text("en")
