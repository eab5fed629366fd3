import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model, neighbors, tree
from sklearn.base import clone, is_regressor
from sklearn.model_selection import cross_val_predict
from sklearn.utils import get_tags

import haogua as hg
from cases import build, mixed_table, target_for
from haogua.cli.main import main
from haogua.estimators.catalogue import CATALOGUE

TABLE, SCORE = mixed_table(90)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 4))
Y = X @ RANDOM.normal(size=(4, 3)) + RANDOM.normal(size=(60, 3))
KINDS = [kind for kind in CATALOGUE if get_tags(build(kind)).target_tags.multi_output]


def test_the_linear_models_trees_forests_and_neighbours_take_several_targets():
    families = ("cart", "forest", "knn")
    wanted = {f"{family}_{task}" for family in families for task in ("classifier", "regressor")}
    assert wanted | {"linear_regression", "ridge", "lasso", "elastic_net"} <= set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_each_target_gets_the_model_that_it_would_get_alone_and_all_are_saved(kind):
    model = build(kind)
    first = target_for(model, SCORE)
    targets = pl.DataFrame({"甲": first, "乙": SCORE[::-1] if is_regressor(model) else (SCORE > 2) * 1})
    hg.save(model.fit(TABLE, targets), file := io.BytesIO())
    for own in model, hg.load(file):
        assert own.n_outputs_ == 2
        for position, column in enumerate(targets):
            alone = clone(model).fit(TABLE, column)
            assert own.predict(TABLE)[:, position].tolist() == alone.predict(TABLE).tolist()
            assert own.by_target_[column.name].explain().to_dict() == alone.explain().to_dict()
        assert "目标“乙”" in own.explain().to_text("zh")
        assert 'Target "甲"' in own.explain_prediction(TABLE[0]).to_text()
    assert model.fit(TABLE, first).predict(TABLE).shape == (90,)


@pytest.mark.parametrize(
    ("name", "options"),
    [("LinearRegression", {}), ("Ridge", {"alpha": np.array([0.1, 5, 50])}), ("Lasso", {"alpha": 0.1, "tol": 1e-12})],
)
def test_coefficients_are_scikit_learns(name, options):
    weights = np.arange(60) % 3 + 1
    ours, theirs = (getattr(library, name)(**options).fit(X, Y, weights) for library in (hg, linear_model))
    hg.save(ours, file := io.BytesIO())
    np.testing.assert_allclose(hg.load(file).coef_, theirs.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))


def test_labels_and_neighbours_are_scikit_learns():
    labels = pd.DataFrame(np.digitize(Y, [-1, 1]), columns=list("abc"))
    ours, theirs = hg.KNeighborsClassifier().fit(X, labels), neighbors.KNeighborsClassifier().fit(X, labels)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.classes_, theirs.classes_)
    np.testing.assert_array_equal(ours.kneighbors(X)[1], theirs.kneighbors(X)[1])
    np.testing.assert_allclose(
        cross_val_predict(hg.KNeighborsRegressor(), X, Y), cross_val_predict(neighbors.KNeighborsRegressor(), X, Y)
    )
    np.testing.assert_allclose(
        hg.DecisionTreeRegressor().fit(X, Y.tolist()).predict(X), tree.DecisionTreeRegressor().fit(X, Y).predict(X)
    )


def test_what_needs_one_target_says_so_and_never_answers_for_the_first(tmp_path, capsys):
    model = hg.DecisionTreeRegressor().fit(X, Y)
    assert not hasattr(model, "tree_")
    assert not hasattr(hg.RandomForestClassifier(5).fit(X, Y > 0), "oob_score_")
    with pytest.raises(hg.InputError, match="several targets"):
        hg.evaluate(model, X, Y[:, 1])
    for use in model.apply, model.contributions:
        with pytest.raises(hg.InputError, match=r"by_target_\['y0'\]"):
            use(X)
    hg.save(model, tmp_path / "m.haogua")
    pl.DataFrame(X).write_csv(tmp_path / "t.csv")
    assert main(["predict", str(tmp_path / "m.haogua"), str(tmp_path / "t.csv")]) == 2
    assert "several targets" in capsys.readouterr().err


def test_a_bad_target_or_parameter_is_named():
    with pytest.raises(hg.InputError, match=r'target "b".*missing'):
        hg.Ridge().fit(X[:3], pl.DataFrame({"a": [1, 2, 3], "b": [1, None, 3]}))
    with pytest.raises(hg.InputError, match="alpha has 2 entries, but y has 3"):
        hg.Ridge([1, 2]).fit(X, Y)


def test_a_warm_start_matches_the_targets_by_name():
    targets = pl.DataFrame(Y, schema=["p", "q", "r"])
    warm = hg.RandomForestRegressor(3, warm_start=True, random_state=0).fit(X, targets)
    warm.set_params(n_estimators=5).fit(X, targets["r", "p", "q"])
    whole = hg.RandomForestRegressor(5, random_state=0).fit(X, targets["r", "p", "q"])
    np.testing.assert_array_equal(warm.predict(X), whole.predict(X))


def test_drift_covers_the_columns_alone():
    found = hg.drift(hg.RandomForestRegressor(3).fit(X, Y), X + np.array([5, 0, 0, 0]))
    assert (len(found.drifted), found.prediction_psi) == (1, None)


def test_a_pruning_path_is_of_one_target():
    with pytest.raises(hg.InputError, match="several targets"):
        hg.DecisionTreeRegressor().cost_complexity_pruning_path(X, Y)


def test_a_score_matches_targets_by_name_and_needs_all_of_a_row_s_labels():
    amounts = pd.DataFrame(Y, columns=list("abc"))
    model = hg.Ridge().fit(X, amounts)
    assert model.score(X, amounts[list("cab")]) == pytest.approx(linear_model.Ridge().fit(X, Y).score(X, Y))
    with pytest.raises(hg.InputError, match="a column for each"):
        model.score(X, amounts["a"])

    signs, weights = (Y[:, :2] > 0).astype(int), np.arange(60) % 3
    labels = pd.DataFrame({"word": np.array(["down", "up"])[signs[:, 0]], "digit": signs[:, 1]})
    expected = neighbors.KNeighborsClassifier().fit(X, signs).score(X, signs, weights)
    assert hg.KNeighborsClassifier().fit(X, labels).score(X, labels[["digit", "word"]], weights) == expected < 1


def test_a_failed_fit_of_one_target_leaves_the_model_of_several():
    model = hg.Ridge().fit(X, Y)
    with pytest.raises(hg.InputError):
        model.fit(X, Y[:5, 0])
    assert model.predict(X).shape == Y.shape
    assert model.fit(X, Y[:, 0]).predict(X).shape == (60,)
