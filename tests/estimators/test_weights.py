"""What `sample_weight` and `class_weight` do, beyond the contract's "a weight of 2 is the row twice"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model, svm
from sklearn.neighbors import KNeighborsClassifier

import haogua as hg
from haogua.algorithms.data.sampling import draw_by_weight, draw_distinct_by_weight

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(1000, 3)), RANDOM.normal(size=(2000, 3))
RARE = (RANDOM.random(1000) < 1 / (1 + np.exp(2.5 - X[:, 0]))).astype(int)
NUMBER = 2 * X[:, 0] + RANDOM.normal(size=1000)
SHARES = RANDOM.dirichlet(np.full(1000, 3))


def count_rare(model, factor):
    return model.fit(X, RARE, sample_weight=np.where(RARE, factor, 1.0)).predict(NEW).sum()


@pytest.mark.parametrize(
    "model",
    [
        hg.RandomForestClassifier(random_state=0),
        hg.RandomForestClassifier(max_samples=0.3, random_state=0),
        hg.RandomForestClassifier(bootstrap=False, max_depth=4, random_state=0),
        hg.BaggingClassifier(n_estimators=30, random_state=0),
        hg.BaggingClassifier(n_estimators=30, bootstrap=False, max_samples=0.1, random_state=0),
        hg.BaggingClassifier(KNeighborsClassifier(), random_state=0),
        hg.DecisionTreeClassifier(min_weight_fraction_leaf=0.02),
    ],
    ids=repr,
)
def test_a_heavier_class_is_predicted_more_often(model):
    counts = [count_rare(model, factor) for factor in (0.2, 1, 5.5, 100)]
    assert counts == sorted(counts) and counts[-1] > 5 * counts[1]


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 100}])
def test_a_forest_s_class_weight_does_what_scikit_learn_s_does(class_weight):
    ours, theirs = (
        own.RandomForestClassifier(class_weight=class_weight, random_state=0).fit(X, RARE).predict(NEW).sum()
        for own in (hg, ensemble)
    )
    assert ours == pytest.approx(theirs, rel=0.25)


@pytest.mark.parametrize("model", [hg.RandomForestRegressor(random_state=0), hg.BaggingRegressor(random_state=0)])
def test_a_regressor_leans_to_its_heavy_rows_but_is_not_lost_to_one(model):
    is_high = 2 * X[:, 0] < NUMBER
    assert (model.fit(X, NUMBER, sample_weight=1 + 49 * is_high).predict(NEW) - 2 * NEW[:, 0]).mean() > 0.5
    assert model.fit(X, NUMBER, sample_weight=np.r_[1e6, np.ones(999)]).score(NEW, 2 * NEW[:, 0]) > 0.85


def test_heavy_rows_are_sometimes_out_of_bag():
    forest = hg.RandomForestClassifier(class_weight={0: 1, 1: 1000}, random_state=0).fit(X, RARE)
    assert np.isfinite(forest.oob_decision_function_[RARE == 1]).mean() > 0.95


@pytest.mark.parametrize("draw", [draw_by_weight, draw_distinct_by_weight])
def test_on_average_a_row_s_draws_carry_its_weight(draw):
    weights, random = np.r_[np.ones(40), np.full(8, 4.0), 30, 300], np.random.default_rng(0)
    carried = np.mean([np.multiply(*draw(weights, 25, random)) for _ in range(10_000)], axis=0)
    assert_allclose(carried, weights / 2, rtol=0.1)


def test_bagging_without_unseen_rows_has_no_out_of_bag_score():
    with pytest.raises(hg.InputError, match="no out-of-bag"):
        hg.BaggingClassifier(bootstrap=False, oob_score=True).fit(X, RARE)


@pytest.mark.parametrize("weight", [0.01, 2.0, 1000.0])
@pytest.mark.parametrize("model", [hg.LinearRegression(), hg.Ridge(0)], ids=repr)
def test_equal_weights_leave_a_wide_fit_alone(model, weight):
    random = np.random.default_rng(0)
    wide, y, new = random.random((100, 120)), random.random(100), random.random((20, 120))
    expected = linear_model.LinearRegression().fit(wide, y).predict(new)
    assert_allclose(model.fit(wide, y, sample_weight=np.full(100, weight)).predict(new), expected, atol=1e-8)
    assert_allclose(model.fit(np.tile(wide, (2, 1)), np.tile(y, 2)).predict(new), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        (hg.Ridge(), linear_model.Ridge(), NUMBER),
        (hg.Lasso(0.1), linear_model.Lasso(0.1, tol=1e-10), NUMBER),
        (hg.LogisticRegression(), linear_model.LogisticRegression(tol=1e-10), RARE),
        (hg.SVR(kernel="linear"), svm.SVR(kernel="linear", tol=1e-8), NUMBER),
    ],
)
def test_small_weights_meet_a_penalty_as_in_scikit_learn(ours, theirs, y):
    found, expected = (model.fit(X, y, sample_weight=SHARES).coef_ for model in (ours, theirs))
    assert_allclose(np.ravel(found), np.ravel(expected), atol=1e-4)


def test_a_member_gets_small_weights_as_they_are():
    vote = hg.VotingRegressor([("line", hg.Ridge())]).fit(X, NUMBER, sample_weight=SHARES)
    assert_allclose(vote.predict(NEW), linear_model.Ridge().fit(X, NUMBER, sample_weight=SHARES).predict(NEW))
