"""Bagging, voting, AdaBoost and the two-part model."""

import numpy as np
import polars as pl
import pytest
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import haogua as hg
from cases import mixed_table, target_for

PENGUINS = hg.datasets.load("penguins")
FEATURES, SPECIES = PENGUINS.drop("species"), PENGUINS["species"]


class Scripted(ClassifierMixin, BaseEstimator):
    """Gets the cases in `wrong` wrong, and the others right. A case is a row number."""

    def __init__(self, wrong=()):
        self.wrong = wrong

    def fit(self, X, y):
        self.classes_, self.truth_ = np.unique(y), np.asarray(y)
        return self

    def predict(self, X):
        cases = X[:, 0].astype(int)
        return self.truth_[cases] ^ np.isin(cases, self.wrong)


@pytest.mark.parametrize(
    ("wrong", "right_by_vote", "overlap"),
    [([[0], [1], [2]], 3, 0), ([[2], [2], [2]], 2, 1), ([[1, 2], [0, 2], [0, 1]], 0, 1)],
)
def test_three_voters_on_three_cases(wrong, right_by_vote, overlap):
    X, y = [[0], [1], [2]], np.array([0, 1, 1])
    model = hg.VotingClassifier([(name, Scripted(cases)) for name, cases in zip("abc", wrong, strict=True)]).fit(X, y)
    assert (model.predict(X) == y).sum() == right_by_vote
    for working in model.explain(), model.explain(X, y):
        assert working["combined"]["error"][0] == pytest.approx(1 - right_by_vote / 3)
        np.testing.assert_allclose(working["members"]["error"], len(wrong[0]) / 3)
        assert working["overlap"]["with_b"][0] == pytest.approx(overlap / 3)
    assert model.explain_prediction([2])["votes"]["answer"].to_list() == [str(int(2 not in cases)) for cases in wrong]


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_voting_equals_scikit_learn(voting):
    X, y = make_classification(200, n_informative=5, n_classes=3, random_state=0)
    members = [("line", LogisticRegression()), ("bayes", GaussianNB()), ("near", KNeighborsClassifier())]
    ours, theirs = (
        each.VotingClassifier(members, voting=voting, weights=[2, 1, 1]).fit(X, y) for each in (hg, ensemble)
    )
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_members_are_tuned_and_dropped_by_name():
    X, y = make_friedman1(150, random_state=0)
    model = hg.VotingRegressor([("line", Ridge()), ("tree", hg.DecisionTreeRegressor())])
    assert GridSearchCV(model, {"line__alpha": [1e6, 0.1]}).fit(X, y).best_params_ == {"line__alpha": 0.1}
    np.testing.assert_allclose(model.set_params(tree="drop").fit(X, y).predict(X), Ridge().fit(X, y).predict(X))


@pytest.mark.parametrize("ensemble_of", [hg.BaggingClassifier, hg.AdaBoostClassifier])
def test_another_library_s_estimator_gets_a_mixed_table_as_numbers(ensemble_of, tmp_path):
    member = (
        tree.DecisionTreeClassifier(max_depth=2) if ensemble_of is hg.AdaBoostClassifier else KNeighborsClassifier(1)
    )
    model = ensemble_of(member, random_state=0).fit(FEATURES, SPECIES)
    assert model.score(FEATURES, SPECIES) > 0.95
    with pytest.raises(hg.ModelFileError, match=type(member).__name__):
        hg.save(model, tmp_path / "model")


def test_a_bag_of_pipelines_saves(tmp_path):
    member = make_pipeline(hg.Scaler(), hg.KNeighborsClassifier())
    model = hg.BaggingClassifier(member, 3, max_features=0.8, random_state=0).fit(FEATURES, SPECIES)
    hg.save(model, tmp_path / "model")
    np.testing.assert_array_equal(hg.load(tmp_path / "model").predict_proba(FEATURES), model.predict_proba(FEATURES))


def test_bagging_beats_its_members_and_its_out_of_bag_score_is_honest():
    X, y = make_friedman1(1200, noise=1, random_state=0)
    model = hg.BaggingRegressor(n_estimators=40, oob_score=True, random_state=0).fit(X[:600], y[:600])
    working = model.explain()
    assert working["combined"]["error"][0] < 0.6 * working["members"]["error"].min()
    assert model.oob_score_ == pytest.approx(model.score(X[600:], y[600:]), abs=0.04)
    assert working["combined"]["error"][0] == pytest.approx(np.mean((model.oob_prediction_ - y[:600]) ** 2))


def test_disjoint_parts_use_each_row_once():
    y = np.arange(30.0)
    model = hg.BaggingRegressor(n_estimators=3, disjoint=True, random_state=0).fit(y[:, None], y)
    assert sorted(value for member in model.estimators_ for value in set(member.predict(y[:, None]))) == list(y)


def test_a_bag_copes_with_a_class_that_samples_miss():
    X, y = np.arange(21.0)[:, None], ["a"] * 19 + ["b", "c"]
    model = hg.BaggingClassifier(n_estimators=30, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    np.testing.assert_allclose(model.contributions(X).sum(axis=1), model.predict_proba(X), atol=1e-12)


def test_contributions_of_a_bag_land_on_the_right_columns():
    X, y = mixed_table(200)
    X = X.with_columns(常数=pl.lit(1.0)).select("常数", *X.columns)
    model = hg.BaggingRegressor(max_features=3, random_state=0).fit(X, y)
    contributions = model.contributions(X)
    np.testing.assert_allclose(contributions.sum(axis=1), model.predict(X))
    assert not contributions[:, 0].any()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_equals_scikit_learn(n_classes):
    X, y = make_classification(300, 8, n_informative=5, n_classes=n_classes, random_state=0)
    ours, theirs = (each.AdaBoostClassifier(n_estimators=25, learning_rate=0.8).fit(X, y) for each in (hg, ensemble))
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    np.testing.assert_allclose(ours.contributions(X).sum(axis=1), theirs.decision_function(X), atol=1e-12)


def test_adaboost_on_ten_points_by_hand():
    X, y = np.arange(10)[:, None], [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
    model = hg.AdaBoostClassifier(n_estimators=3).fit(X, y)
    rounds = model.explain()["rounds"]
    np.testing.assert_allclose(rounds["error"], [3 / 10, 3 / 14, 2 / 11])
    np.testing.assert_allclose(rounds["say"], np.log([7 / 3, 11 / 3, 9 / 2]))
    assert rounds["heaviest_rows"][1] == "7, 8, 9"
    assert model.score(X, y) == 1


def test_adaboost_with_a_wrong_label_and_a_large_rate_stays_finite():
    X = np.arange(100.0)[:, None]
    y = (X[:, 0] >= 50) ^ (X[:, 0] == 10)
    model = hg.AdaBoostClassifier(n_estimators=500, learning_rate=5).fit(X, y)
    assert np.isfinite(model.estimator_weights_).all() and np.isfinite(model.predict_proba(X)).all()
    assert model.stop_reason_ == "collapsed"
    assert "11" in model.explain()["rounds"]["heaviest_rows"][1].split(", ")


def test_adaboost_for_numbers_is_as_good_as_scikit_learn():
    X, y = make_friedman1(1500, noise=1, random_state=0)
    ours, theirs = (each.AdaBoostRegressor(random_state=0).fit(X[:700], y[:700]) for each in (hg, ensemble))
    assert ours.score(X[700:], y[700:]) > theirs.score(X[700:], y[700:]) - 0.02
    predictions = ours.explain_prediction(X[0])["votes"]
    assert predictions.filter(pl.col("answer") < ours.predict(X[:1])[0])["say"].sum() < predictions["say"].sum() / 2


def test_adaboost_for_numbers_improves_on_a_full_tree():
    X, y = make_friedman1(800, noise=1, random_state=0)
    alone = hg.DecisionTreeRegressor().fit(X[:400], y[:400])
    boosted = hg.AdaBoostRegressor(hg.DecisionTreeRegressor(), n_estimators=20, random_state=0).fit(X[:400], y[:400])
    assert boosted.score(X[400:], y[400:]) > alone.score(X[400:], y[400:]) + 0.1


def test_two_part_model_with_a_useless_column():
    X, y = [[1.0]] * 10, [0] * 8 + [40, 60]
    model = hg.HurdleRegressor(random_state=0).fit(X, y)
    assert [model.predict_chance(X)[0], model.predict_amount(X)[0], model.predict(X)[0]] == pytest.approx([0.2, 50, 10])
    assert model.explain_prediction([1.0])["parts"].row(0) == pytest.approx((0.2, 50, 10))


def test_two_part_model_learns_each_part_from_its_own_column():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(3000, 2))
    y = (random.random(3000) < 0.2 + 0.6 * X[:, 0]) * random.normal(10 + 20 * X[:, 1], 1)
    model, corners = hg.HurdleRegressor(random_state=0).fit(X, y), [[0, 0], [0, 1], [1, 0], [1, 1]]
    np.testing.assert_allclose(model.predict_chance(corners), [0.2, 0.2, 0.8, 0.8], atol=0.04)
    np.testing.assert_allclose(model.predict_amount(corners), [10, 30, 10, 30], atol=0.5)


@pytest.mark.parametrize("amount", [0.0, 7.0])
def test_two_part_model_without_zeros_or_without_amounts(amount):
    model = hg.HurdleRegressor().fit([[1], [2], [3]], [amount] * 3)
    assert model.classifier_ is None
    assert model.predict([[2]]) == amount
    assert model.explain()["parts"]["expected"][0] == amount


@pytest.mark.parametrize("as_table", [np.asarray, lambda X: pl.DataFrame(X).to_pandas()])
def test_decision_regions_of_any_classifier(as_table):
    X, y = make_classification(100, 3, n_informative=3, n_redundant=0, random_state=0)
    model = LogisticRegression().fit(as_table(X), y)
    regions = hg.plot_decision_regions(model, as_table(X), y, [2, 0], resolution=20)["regions"]
    probes = np.column_stack([regions["y"], np.full(400, np.sort(X[:, 1])[49]), regions["x"]])
    assert regions["class"].to_list() == model.predict(as_table(probes)).astype(str).tolist()
    assert regions["class"].n_unique() == 2


def test_decision_regions_over_a_category():
    X, score = mixed_table(200)
    model = hg.DecisionTreeClassifier(max_depth=4)
    y = target_for(model, score)
    working = hg.plot_decision_regions(model.fit(X, y), X, y, ["工龄", "色泽"], resolution=30)
    corner = working["regions"].sort("y", "x").row(-1, named=True)
    assert corner["class"] == model.predict(X[0].with_columns(工龄=corner["x"], 色泽=pl.lit("青绿")))[0]
    assert ">青绿</text>" in working.to_html()
    with pytest.raises(hg.InputError, match="two different"):
        hg.plot_decision_regions(model, X, y, ["工龄", "入职"])


def test_decision_regions_are_over_columns_that_the_model_uses():
    model = hg.C45Classifier().fit(PENGUINS.select("bill_length_mm", "body_mass_g"), SPECIES)
    page = hg.plot_decision_regions(model, PENGUINS, SPECIES, resolution=10).to_html()
    assert "by bill_length_mm and body_mass_g" in page and "island" not in page


def test_decision_regions_of_a_table_too_wide_to_probe_at_once():
    X = np.random.default_rng(0).normal(size=(30, 300))
    y = X[:, 1] > 0
    regions = hg.plot_decision_regions(hg.DecisionTreeClassifier().fit(X, y), X, y)["regions"]
    assert regions.height == 150**2
    clear = regions.filter(pl.col("y").abs() > 0.5)
    assert ((clear["class"] == "true") == (clear["y"] > 0)).all()


def test_a_member_that_only_votes_is_not_shown_as_certain():
    stump = hg.DecisionTreeClassifier(max_depth=1)
    for model in hg.AdaBoostClassifier(n_estimators=2), hg.VotingClassifier([("stump", stump)]):
        assert "probability" not in model.fit(FEATURES, SPECIES).explain_prediction(FEATURES[0])["votes"].columns
    soft = hg.VotingClassifier([("stump", stump)], voting="soft").fit(FEATURES, SPECIES)
    assert soft.explain_prediction(FEATURES[0])["votes"]["probability"][0] == soft.predict_proba(FEATURES[0]).max() < 1


def test_the_two_part_working_says_what_its_first_part_s_classes_mean():
    model = hg.HurdleRegressor(random_state=0).fit([[1], [2], [3], [4]], [0, 0, 5, 7])
    assert '"true" means that there is an amount' in " ".join(str(model.explain_prediction([1])).split())


def test_adaboosts_stages_are_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y = np.digitize(X.sum(axis=1) + random.normal(size=200), [-1, 1])
    ours, theirs = (own.AdaBoostClassifier(n_estimators=5).fit(X, y) for own in (hg, ensemble))
    for method, given in ("decision_function", [X]), ("predict_proba", [X]), ("score", [X, y]):
        np.testing.assert_allclose(
            *(list(getattr(own, f"staged_{method}")(*given)) for own in (ours, theirs)), atol=1e-12
        )
    stages = list(hg.AdaBoostRegressor(n_estimators=4, random_state=0).fit(X, X[:, 0]).staged_predict(X))
    np.testing.assert_array_equal(
        stages[2], hg.AdaBoostRegressor(n_estimators=3, random_state=0).fit(X, X[:, 0]).predict(X)
    )
