import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import haogua as hg
from haogua.workflows.predict import reasons
from haogua.workflows.predict.reasons import effects_of, reason_columns

PENGUINS = hg.datasets.load("penguins").drop_nulls()


def test_a_linear_models_effects_are_its_shapley_values():
    X = pl.DataFrame(np.random.default_rng(0).normal(3, 1, (50, 3)), ["^a.*$", "b", "c"])
    model = hg.LinearRegression().fit(X, X.to_numpy() @ [1, -4, 0])
    expected = (X.to_numpy() - X.to_numpy().mean(axis=0)) * [1, -4, 0]
    np.testing.assert_allclose(effects_of(model, X).values, expected, atol=1e-9)
    columns, _ = reason_columns(model, X, "en")
    np.testing.assert_allclose(columns["effect_1"], expected[np.arange(50), np.abs(expected).argmax(axis=1)])
    assert columns["reason_3"].null_count() == 50


@pytest.mark.parametrize("target", ["sex", "species", "body_mass_g"])
@pytest.mark.parametrize("kind", ["GradientBoosting", "RandomForest"])
def test_a_tree_models_reasons_are_those_of_its_working(kind, target):
    model = getattr(hg, kind + ("Regressor" if target == "body_mass_g" else "Classifier"))(8, random_state=0)
    model.fit(PENGUINS.drop(target), PENGUINS[target])
    rows = PENGUINS[[0, 1, 200, 300]]
    columns, meaning = reason_columns(model, rows, "en")
    assert "Shapley" in meaning.say("en")
    for number, (reason, effect) in enumerate(columns.select("reason_1", "effect_1").rows()):
        working = model.explain_prediction(rows[number])["contributions"]
        if target != "body_mass_g":
            is_for = target == "species" or model.predict(rows[number])[0] == "female"
            working = working.sort("contribution", descending=bool(is_for or working["contribution"].sum() > 0))
        name, value, expected = working.row(0)
        assert (reason, effect) == (f"{name} = {value}", pytest.approx(expected))


@pytest.mark.parametrize(
    "model",
    [
        hg.SVC(scale=True),
        make_pipeline(hg.Imputer(), hg.Scaler(), hg.DecisionTreeClassifier()),
        make_pipeline(hg.PCA(2, scale=True), hg.DecisionTreeClassifier(max_depth=2)),
        hg.AutoClassifier(candidates=["cart"], random_state=0),
    ],
    ids=["decision values", "scaled", "components", "search"],
)
def test_the_deciding_cell_is_named_as_the_user_wrote_it_alone_or_in_any_batch(model, monkeypatch):
    random = np.random.default_rng(0)
    X = pl.DataFrame({"noise": random.normal(size=120), "size": [100, 900] * 60})
    model.fit(X, ["small", "large"] * 60)
    together, _ = reason_columns(model, X, "en")
    assert together["reason_1"].is_in(["size = 100", "size = 900"]).mean() >= 0.5
    assert (together["effect_1"] * np.where(model.predict(X) == "small", 1, -1)).min() > 0
    monkeypatch.setattr(reasons, "MAX_CELLS", 20)
    np.testing.assert_allclose(reason_columns(model, X[:9], "en")[0]["effect_1"], together["effect_1"][:9])


def test_clusters_are_refused_by_name():
    with pytest.raises(hg.InputError, match="not for KMeans"):
        reason_columns(hg.KMeans(2).fit(PENGUINS), PENGUINS, "en")


def test_reasons_are_for_the_class_that_a_threshold_gives():
    X = pl.DataFrame({"x": [0] * 50 + [1] * 50})
    y = ["no"] * 85 + ["yes"] * 15
    model = hg.AutoClassifier(candidates=["naive-bayes"], threshold=0.2, random_state=0).fit(X, y)
    assert model.predict(X[-1]) == "yes"
    assert model.predict_proba(X[-1])[0, 1] < 0.5
    assert reason_columns(model, X[-1], "en")[0]["reason_1"].item() == "x = 1"


@pytest.mark.parametrize("risky", ["bad", "worse"], ids=["first", "second"])
@pytest.mark.parametrize(
    "model",
    [
        hg.LogisticRegression(),
        hg.NaiveBayes(),
        hg.LinearDiscriminantAnalysis(),
        hg.GradientBoostingClassifier(20, max_depth=2, random_state=0),
        hg.RandomForestClassifier(20, min_samples_leaf=30, random_state=0),
        make_pipeline(hg.Scaler(), hg.AutoClassifier(candidates=["logistic"])),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_riskiest_rows_get_reasons_for_the_risk_though_few_are_predicted_to_fail(model, risky):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(1500, 2)), ["debt", "income"])
    odds = np.exp(-2.5 + X["debt"] - 0.5 * X["income"])
    model.fit(X, np.where(random.random(1500) < (odds / (1 + odds)).to_numpy(), risky, "good"))
    order = np.argsort(model.predict_proba(X)[:, model.classes_.tolist().index(risky)])
    safest, riskiest = X[order[:150]], X[order[-150:]]
    assert np.mean(model.predict(riskiest) == "good") > 0.4
    for rows, sign in (riskiest, 1), (safest, -1):
        columns, _ = reason_columns(model, rows, "en")
        assert set(columns["effect_1"].sign()) == {sign}
        cells = [reason.split(" = ") for reason in columns["reason_1"]]
        assert np.mean([sign * float(value) * (1 if name == "debt" else -1) > 0 for name, value in cells]) > 0.95


def test_a_gap_that_says_a_lot_is_a_reason_and_a_filled_cell_is_not():
    random = np.random.default_rng(0)
    income, debt = random.normal(size=(2, 600))
    is_hidden = random.random(600) < 0.2
    X = pl.DataFrame({"income": np.where(is_hidden, np.nan, income), "debt": debt})
    members = [("a", hg.GradientBoostingRegressor(n_estimators=60)), ("b", hg.DecisionTreeRegressor(max_depth=5))]
    model = hg.VotingRegressor([*members, ("c", hg.KNeighborsRegressor())], weights=[5, 5, 1]).fit(
        X, debt + 10 * is_hidden
    )
    effects = effects_of(model, X)
    assert not effects.are_shapley_values
    assert effects.values[is_hidden, 0].mean() > 7
    assert np.abs(effects.values[~is_hidden, 0]).mean() < 0.5
