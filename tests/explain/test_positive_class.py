"""Whatever a model of two classes shows of a direction is that of its positive class, however the labels sort."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.base import clone

import haogua as hg

_random = np.random.default_rng(0)
X = pl.DataFrame({"debt": _random.normal(size=300), "smokes": _random.choice(["no", "yes"], 300)})
FAILS = (X["debt"] + 1.5 * (X["smokes"] == "yes")).to_numpy() + _random.logistic(size=300) > 1.8
ROW = {"debt": 0.7, "smokes": "yes"}


def labelled(other):
    return np.where(FAILS, "fails", other)


@pytest.mark.parametrize(
    ("model", "of_the_fit", "of_a_row"),
    [
        (hg.LogisticRegression(np.inf), ["coefficients", "tests", "steps"], "contributions"),
        (hg.LogisticRegression(), ["coefficients", "steps"], "contributions"),
        (hg.LinearDiscriminantAnalysis(), ["coefficients"], "contributions"),
        (hg.Perceptron(random_state=0), ["coefficients", "updates"], "terms"),
        (hg.SVC(kernel="linear", tol=1e-9), ["weights"], "terms"),
        (hg.GradientBoostingClassifier(3, random_state=0), [], "contributions"),
        (hg.RandomForestClassifier(3, max_depth=2, random_state=0), [], "contributions"),
        (hg.DecisionTreeClassifier(max_depth=2), [], "contributions"),
        (hg.AutoClassifier(candidates=["logistic"]), ["coefficients"], "contributions"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_figures_are_those_of_a_fit_in_which_the_positive_class_sorts_last(model, of_the_fit, of_a_row):
    first, last = (clone(model).fit(X, labelled(other)) for other in ("pays", "clears"))
    assert first.classes_[0] == last.classes_[1] == first.positive_class_ == last.positive_class_ == "fails"
    for key in of_the_fit:
        assert_frame_equal(first.explain()[key], last.explain()[key], abs_tol=1e-4)
    assert_frame_equal(first.explain_prediction(ROW)[of_a_row], last.explain_prediction(ROW)[of_a_row], abs_tol=1e-4)


def test_boostings_gradients_and_a_networks_slopes_are_of_the_positive_class():
    first, last = (hg.GradientBoostingClassifier(2).fit(X[:40], labelled(other)[:40]) for other in ("pays", "clears"))
    assert_frame_equal(*(own.explain()["gradients"].drop("target") for own in (first, last)), abs_tol=1e-4)
    network = hg.MLPClassifier((4,), random_state=0).fit(X, labelled("pays"))
    slopes = network.explain_prediction({"debt": -1.0, "smokes": "no"})["sensitivity"]
    assert slopes.filter(input="debt")["slope"].item() > 0


def test_a_machines_sign_is_stated_and_its_terms_add_up():
    model = hg.SVC().fit(X, labelled("pays"))
    assert 'A positive f(x) means "fails"' in model.explain().to_text(width=500)
    assert model.explain()["machines"]["positive"].item() == "fails"
    total = model.explain_prediction(X[0])["terms"]["product"].sum() - model.intercept_[0]
    assert total == pytest.approx(-model.decision_function(X[0])[0])


@pytest.mark.parametrize(
    "model",
    [
        hg.LogisticRegression(),
        hg.ResampledClassifier(hg.LogisticRegression(), method="over", random_state=0),
        hg.AutoClassifier(candidates=["logistic"], resample="under"),
    ],
)
def test_a_named_class_reaches_the_members_and_the_file_and_changes_no_answer(model, tmp_path):
    def slope(working):
        return working["coefficients"].filter(term="debt")["coefficient"].item()

    model.fit(X, labelled("pays"))
    before, chances = slope(model.explain()), model.predict_proba(X)
    assert before > 0
    assert slope(hg.report(model, X, labelled("pays"), pos_label="pays", held_out=True)) == -before
    assert slope(model.explain()) == before
    hg.save(model.set_positive_class("pays"), tmp_path / "m.haogua")
    assert slope(hg.load(tmp_path / "m.haogua").explain()) == -before
    np.testing.assert_array_equal(model.predict_proba(X), chances)


@pytest.mark.parametrize(
    ("rare", "common", "positive"), [("a", "b", "a"), (1, 2, 1), (0, 1, 1), (-1, 1, 1), (False, True, True)]
)
def test_the_default_is_the_rarer_class_unless_the_labels_say_which(rare, common, positive):
    y = np.where(FAILS, rare, common)
    assert hg.LogisticRegression(class_weight={rare: 9}).fit(X, y).positive_class_ == positive
    assert hg.NaiveBayes().partial_fit(X, y).positive_class_ == positive
    assert hg.NaiveBayes().fit(X, y, sample_weight=1 + 9 * FAILS).positive_class_ == common


def test_only_one_of_two_known_classes_can_be_named():
    with pytest.raises(hg.InputError, match="fails"):
        hg.NaiveBayes().fit(X, labelled("pays")).set_positive_class("typo")
    with pytest.raises(hg.InputError, match="has 3"):
        hg.NaiveBayes().fit(X, np.arange(300) % 3).set_positive_class(1)


@pytest.mark.parametrize(
    "model",
    [
        hg.LogisticRegression(),
        hg.LogisticRegression(fit_intercept=False),
        hg.Ridge(),
        hg.Lasso(0.001),
        hg.LinearDiscriminantAnalysis(),
        hg.SVC(kernel="linear"),
    ],
)
def test_a_levels_figure_is_what_changing_to_it_from_the_reference_does(model):
    towns = np.where(np.arange(300) % 3, np.where(FAILS, "b", "c"), "a").tolist()
    table = X.with_columns(town=pl.Series([None, "b", "c", "b", "b", "c", "c", *towns[7:]]))
    model.fit(table, FAILS * 1)
    score = getattr(model, "decision_function", model.predict)
    rows = [(0.0, "no", "a"), (1.0, "no", "a"), (0.0, "yes", "a"), (0.0, "no", "b"), (0.0, "no", "c")]
    start, *moved = score(pl.DataFrame(rows, table.columns, orient="row"))
    working = model.explain()
    shown = dict(working["weights" if "weights" in working else "coefficients"][:, :2].rows())
    assert_allclose([shown.pop(term) for term in ("debt", "smokes=yes", "town=b", "town=c")], moved - start, atol=1e-8)
    assert list(shown.values()) == pytest.approx([start])
    if isinstance(model, hg.LogisticRegression | hg.Ridge | hg.Lasso):  # the row has a blank
        assert model.explain_prediction(table[0])["contributions"]["contribution"].sum() == pytest.approx(
            score(table[0])[0]
        )
