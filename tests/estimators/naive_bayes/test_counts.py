"""Naive Bayes on counts and on sparse tables."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes

import haogua as hg


def documents(n_rows=90, n_words=25):
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % 3
    return random.poisson(random.gamma(0.5, 1, (3, n_words))[y]), y, random.uniform(0.1, 1, n_rows)


@pytest.mark.filterwarnings("ignore:The table is unlike")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "parameters", [{}, {"alpha": np.linspace(0.1, 2, 25)}, {"fit_prior": False}, {"class_prior": [0.7, 0.2, 0.1]}]
)
def test_multinomial_numbers_are_those_of_scikit_learn(layout, parameters, tmp_path):
    X, y, weights = documents()
    hg.save(hg.MultinomialNB(**parameters).fit(layout(X), y, weights), tmp_path / "model.haogua")
    ours, theirs = hg.load(tmp_path / "model.haogua"), naive_bayes.MultinomialNB(**parameters).fit(X, y, weights)
    for name in "class_count_", "class_log_prior_", "feature_count_", "feature_log_prob_":
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    for name in "predict_proba", "predict_log_proba", "predict_joint_log_proba":
        assert_allclose(getattr(ours, name)(layout(100 * X)), getattr(theirs, name)(100 * X), atol=1e-9)


def mixed():
    X, y, _ = documents(n_words=2)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "from": np.array(["shop", "bank", "club"])[y * (X[:, 0] < 2)]})
    table.loc[::5, "b"], table.loc[::7, "from"] = np.nan, None
    return table, y


def test_a_level_counts_once_and_a_gap_not_at_all():
    table, y = mixed()
    counts = pd.get_dummies(table, prefix_sep="=", dtype=float).fillna(0)
    model = hg.MultinomialNB().fit(table, y)
    assert model.term_names_ == list(counts)
    assert_allclose(model.predict_proba(table), naive_bayes.MultinomialNB().fit(counts, y).predict_proba(counts))


def test_batches_may_bring_new_levels_and_classes():
    table, y = mixed()
    model = hg.MultinomialNB()
    for rows in y < 2, y == 2:
        model.partial_fit(table[rows], y[rows])
    assert_allclose(model.predict_proba(table), hg.MultinomialNB().fit(table, y).predict_proba(table))


def test_without_smoothing_the_fewest_zero_factors_win():
    model = hg.MultinomialNB(0).fit([[2, 0, 1], [0, 1, 1]], ["a", "b"])
    assert_allclose(model.predict_proba([[1, 0, 0], [1, 2, 0], [0, 0, 1]]), [[1, 0], [0, 1], [0.4, 0.6]])
    assert "Every class has a factor of 0" in model.explain_prediction([1, 2, 0]).to_text("en")


def test_the_workings_name_the_terms_that_matter():
    X = pd.DataFrame({"the": [9, 8, 9, 9], "prize": [4, 3, 0, 0], "agenda": [0, 1, 3, 5], "rare": [1, 0, 0, 0]})
    model = hg.MultinomialNB().fit(X, ["spam", "spam", "work", "work"])
    terms = model.explain()["terms"].unique("class", keep="first", maintain_order=True)
    assert terms["term"].to_list() == ["prize", "agenda"]
    own, logs = model.explain_prediction(X[1:2])["terms"], model.predict_log_proba(X[1:2])[0]
    assert own["term"].to_list() == ["prize", "agenda", "the"]
    assert_allclose(own["log_odds"].sum(), logs[0] - logs[1])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_negative_count_is_refused_by_column(layout):
    with pytest.raises(hg.InputError, match=r'"x1".*use NaiveBayes'):
        hg.MultinomialNB().fit(layout(np.array([[1, 2], [3, -1]])), [0, 1])


@pytest.mark.parametrize("cls", [hg.NaiveBayes, hg.MultinomialNB])
def test_a_sparse_table_gives_the_dense_model_at_once_or_in_batches(cls):
    X, y, weights = documents()
    # A constant, an empty column, and one far from 0.
    X = np.column_stack([X, np.full(90, 0.1), np.zeros(90), 1e9 * (cls is hg.NaiveBayes) + y + weights])
    csr, weights = sparse.csr_array(X), 3 * weights
    expected = cls().fit(X, y, weights).predict_proba(X)
    batches = cls().partial_fit(csr[:40], y[:40], None, weights[:40]).partial_fit(csr[40:], y[40:], None, weights[40:])
    for model in cls().fit(csr, y, weights), batches:
        assert_allclose(model.predict_proba(csr), expected, atol=1e-6)
        assert_allclose(model.predict_proba(X), expected, atol=1e-6)
        assert_array_equal(model.predict(csr), expected.argmax(axis=1))


@pytest.mark.parametrize("cls", [hg.NaiveBayes, hg.MultinomialNB])
def test_a_large_sparse_table_is_never_made_dense(cls):
    X = sparse.random_array((5000, 5000), density=0.001, rng=np.random.default_rng(0)).tocsr()
    tracemalloc.start()
    cls().fit(X, np.arange(5000) % 2).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


def test_a_sparse_table_of_booleans_is_counted():
    X, y, _ = documents()
    present = sparse.csr_array(X > 0)
    theirs = naive_bayes.BernoulliNB().fit(present, y).predict_proba(present)
    assert_allclose(hg.NaiveBayes().fit(present, y).predict_proba(present), theirs)
    batches = hg.NaiveBayes().partial_fit(present[:30], y[:30]).partial_fit(present[30:], y[30:])
    assert_allclose(batches.predict_proba(present), theirs)


def test_a_row_of_a_sparse_array_is_explained():
    X, y, _ = documents()
    counts = sparse.csr_array(X)
    model = hg.MultinomialNB().fit(counts, y)
    assert str(model.explain_prediction(counts[3])) == str(model.explain_prediction(X[3]))
