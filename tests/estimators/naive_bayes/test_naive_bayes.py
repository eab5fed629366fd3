import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import haogua as hg
from cases import mixed_table, target_for

TEXTBOOK = hg.datasets.load("naive_bayes")
ROW = {"X1": 2, "X2": "S"}


def fit_textbook(**options):
    return hg.NaiveBayes(categorical=["X1"], **options).fit(TEXTBOOK.drop("Y"), TEXTBOOK["Y"])


def test_the_textbook_example_without_smoothing():
    working = fit_textbook(alpha=0).explain_prediction(ROW)
    assert working["posterior"].select("class", "fraction").rows() == [("-1", "1/15"), ("1", "1/45")]


def test_the_textbook_example_with_laplace_smoothing():
    model = fit_textbook()
    working = model.explain_prediction(ROW)
    assert working["factors"]["class=1"].to_list() == ["10/17", "4/12", "2/12"]
    assert working["factors"]["class=-1"].to_list() == ["7/17", "3/9", "4/9"]
    assert working["posterior"]["fraction"].to_list() == ["28/459", "5/153"]
    assert working["posterior"]["product"].to_list() == pytest.approx([0.0610, 0.0327], abs=5e-5)
    assert model.predict([ROW]).tolist() == [-1]
    assert model.predict_proba([ROW])[0, 0] == pytest.approx(0.651, abs=5e-4)
    assert model.explain()["conditionals"].filter(level="S").rows() == [("X2", "S", "4/9", "2/12")]


def test_numbers_and_categories_equal_scikit_learns():
    random = np.random.default_rng(0)
    y = random.integers(3, size=200)
    numbers, codes = random.normal(y[:, None], size=(200, 3)), random.binomial(3, (y[:, None] + 1) / 4, (200, 2))
    ours = hg.NaiveBayes(0, ddof=0).fit(numbers, y)
    np.testing.assert_allclose(ours.predict_proba(numbers), GaussianNB().fit(numbers, y).predict_proba(numbers), 1e-6)
    ours = hg.NaiveBayes(0.5, categorical=[0, 1]).fit(codes, y)
    theirs = CategoricalNB(alpha=0.5, class_prior=(np.bincount(y) + 0.5) / 201.5).fit(codes, y)
    np.testing.assert_allclose(ours.predict_proba(codes), theirs.predict_proba(codes))


def test_a_missing_cell_is_as_if_its_column_were_not_there():
    table, score = mixed_table(100)
    y = target_for(hg.NaiveBayes(), score)
    blanked = table.with_columns(年龄=None, 色泽=None)
    without = hg.NaiveBayes().fit(table.drop("年龄", "色泽"), y).predict_proba(table)
    np.testing.assert_allclose(hg.NaiveBayes().fit(table, y).predict_proba(blanked), without)


def test_units_and_origin_change_nothing():
    table, score = mixed_table(100)
    y, moved = score > 2, table.with_columns(工龄=pl.col("工龄") * 1e-12, 年龄=pl.col("年龄") + 1.7e9, 体温=36.6)
    expected = hg.NaiveBayes().fit(table, y).predict_proba(table)
    np.testing.assert_allclose(hg.NaiveBayes().fit(moved, y).predict_proba(moved), expected, atol=1e-6)


def test_true_and_false_are_counted():
    model = hg.NaiveBayes().fit(pl.DataFrame({"有房": [True, True, False]}), ["是", "是", "否"])
    assert model.explain()["conditionals"].rows() == [("有房", "False", "2/3", "1/4"), ("有房", "True", "1/3", "3/4")]


def test_when_every_class_is_ruled_out_the_fewest_zeros_win():
    model = hg.NaiveBayes(0).fit([["a", "a", "a"], ["b", "b", "b"]], [0, 1])
    assert model.predict_proba([["a", "b", "b"]]).tolist() == [[0, 1]]
    assert "Every class has a factor of 0" in str(model.explain_prediction(["a", "b", "b"]))


def test_a_product_too_small_for_a_float_is_still_shown():
    X = np.random.default_rng(0).normal(size=(20, 900))
    working = hg.NaiveBayes().fit(X, np.arange(20) % 2).explain_prediction(X[0])
    assert "e-5" in str(working)
    assert working["posterior"]["probability"].sum() == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_partial_fit_takes_new_levels_classes_and_columns_and_equals_one_fit():
    table, score = mixed_table(90)
    order = np.argsort(score)
    table, y, weights = table[order], target_for(hg.NaiveBayes(), score)[order], np.tile([1, 2, 3], 30)
    table = table.drop("入职").with_columns(工龄=pl.when(pl.int_range(90) >= 5).then("工龄"))
    model = hg.NaiveBayes()
    for part in np.split(np.arange(90), [5, 6, 40, 70]):
        model.partial_fit(table[part], y[part], classes=["低", "高"], sample_weight=weights[part])
    whole = hg.NaiveBayes().fit(table, y, weights)
    assert list(model.classes_) == list(whole.classes_)
    np.testing.assert_allclose(model.predict_proba(table), whole.predict_proba(table))


@pytest.mark.parametrize("costs", [[[0, 1], [3, 0]], {1: {-1: 3}}])
def test_costs_change_the_decision_and_not_the_probabilities(costs):
    model = fit_textbook(costs=costs)
    assert model.predict([ROW]).tolist() == [1]
    np.testing.assert_array_equal(model.predict_proba([ROW]), fit_textbook().predict_proba([ROW]))
    assert model.explain_prediction(ROW)["posterior"]["risk"].to_list() == pytest.approx([3 * 15 / 43, 28 / 43])


@pytest.mark.parametrize("costs", [[1, 2], {1: 3}, {7: {1: 2}}, [[0, np.nan], [1, 0]], "high"])
def test_bad_costs_are_refused(costs):
    with pytest.raises(hg.InputError, match=r"costs\[true\]\[decided\]"):
        fit_textbook(costs=costs)


@pytest.mark.parametrize(("unit", "cause"), [(1e200, "too large"), (1e-200, "too small")])
def test_a_variance_beyond_the_range_of_a_float_is_refused(unit, cause):
    with pytest.raises(hg.InputError, match=cause):
        hg.NaiveBayes().fit(np.array([[1], [2], [5], [7]]) * unit, [0, 0, 1, 1])
