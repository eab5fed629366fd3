import io

import numpy as np
import pytest
from sklearn import ensemble, metrics
from sklearn import tree as sklearn_tree
from sklearn.datasets import make_friedman1

import haogua as hg
from cases import mixed_table
from cases.constraints import DIRECTIONS, assert_monotonic, steps_along, wavy_table

X, Y = make_friedman1(200, 5, noise=1, random_state=0)
X, Y = X.astype(np.float32).astype(float), np.abs(Y)
ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}


def saved(model):
    hg.save(model, stream := io.BytesIO())
    return io.BytesIO(stream.getvalue())


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("RandomForestRegressor", {}),
        ("RandomForestRegressor", {"criterion": "absolute_error", "min_samples_leaf": 3}),
        ("RandomForestRegressor", {"criterion": "poisson", "ccp_alpha": 1e-4}),
        ("RandomForestClassifier", {}),
        ("RandomForestClassifier", {"criterion": "entropy", "class_weight": "balanced_subsample"}),
        ("ExtraTreesRegressor", {"max_leaf_nodes": 100}),
        ("ExtraTreesClassifier", {}),
    ],
)
def test_monotonic_constraints_hold_exactly(name, parameters):
    table, y = wavy_table(1000)
    y, weights = y > 2 if "Classifier" in name else y - y.min(), np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = getattr(hg, name)(4, monotonic_cst=DIRECTIONS, random_state=0, warm_start=True, **parameters)
    model.fit(table, y, weights).set_params(n_estimators=8).fit(table[:600], y[:600])
    assert_monotonic(hg.load(saved(model)), table)
    np.testing.assert_allclose(
        model.contributions(table[:5]).sum(axis=1), getattr(model, "predict_proba", model.predict)(table[:5]), atol=1e-9
    )


def test_the_table_would_break_the_constraints_and_the_working_states_them():
    table, y = wavy_table(500)
    free = hg.RandomForestRegressor(5, random_state=0).fit(table, y)
    assert steps_along(free.predict, free, table, "up").min() < 0
    model = hg.RandomForestClassifier(5, monotonic_cst=DIRECTIONS).fit(table, y > 2)
    assert model.explain()["monotonic_constraints"]["column", "direction"].rows() == [("up", 1), ("down", -1)]
    assert model.set_positive_class(False).explain()["monotonic_constraints"]["direction"].to_list() == [-1, 1]
    with pytest.raises(hg.InputError, match="quantiles"):
        free.set_params(monotonic_cst=DIRECTIONS).fit(table, y).predict_quantiles(table, [0.5])


def test_constraints_cost_less_than_scikit_learn_s():
    rows, y = make_friedman1(1200, 5, noise=1, random_state=0)
    parameters = {"monotonic_cst": [0, 0, 0, 1, 1], "max_features": 0.6, "random_state": 0}
    models = [library.RandomForestRegressor(20, **parameters).fit(rows[::2], y[::2]) for library in (hg, ensemble)]
    assert models[0].score(rows[1::2], y[1::2]) > models[1].score(rows[1::2], y[1::2])


@pytest.mark.parametrize("alpha", [0, 0.02])
@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_criteria_and_pruning_give_scikit_learn_s_tree(criterion, alpha):
    has_classes = criterion in ("gini", "entropy")
    name, y = ("RandomForestClassifier", Y // 7) if has_classes else ("RandomForestRegressor", Y * (X[:, 4] > 0.2))
    parameters = {"criterion": criterion, "min_samples_leaf": 9, "max_depth": 3, "ccp_alpha": alpha, **ONE_TREE}
    parameters["ccp_alpha"] *= {"squared_error": 50, "poisson": 3, "entropy": 3}.get(criterion, 1)
    ours, theirs = (getattr(library, name)(**parameters).fit(X, y).estimators_[0] for library in (hg, ensemble))
    for attribute in "impurity", "n_node_samples", "value":
        own, expected = (np.sort(getattr(tree.tree_, attribute), axis=0) for tree in (ours, theirs))
        np.testing.assert_allclose(own, expected, atol=1e-9)
    if alpha:
        assert (
            ours.tree_.node_count
            < getattr(hg, name)(**parameters | {"ccp_alpha": 0}).fit(X, y).estimators_[0].tree_.node_count
        )


@pytest.mark.parametrize("seed", range(8))
def test_absolute_error_takes_the_best_split(seed):
    random = np.random.default_rng(seed)
    rows, weights = random.choice([np.nan, *range(6)], (40, 3)), random.integers(1, 5, 40)
    y = random.integers(9, size=40) * random.choice([1, 1.1], 40)

    def error(side):
        repeated = np.repeat(y[side], weights[side])
        return np.abs(repeated - np.median(repeated)).sum()

    sides = [(x <= t) | (np.isnan(x) & gap) for x in rows.T for t in range(-1, 6) for gap in (False, True)]
    least = min(error(side) + error(~side) for side in sides if 0 < side.sum() < 40)
    model = hg.RandomForestRegressor(criterion="absolute_error", max_depth=1, **ONE_TREE).fit(rows, y, weights)
    assert np.abs(y - model.predict(rows)) @ weights == pytest.approx(least)
    tree = model.estimators_[0].tree_
    assert tree.value[0, 0, 0] == np.median(np.repeat(y, weights))
    assert tree.impurity[1:] @ tree.weighted_n_node_samples[1:] == pytest.approx(least)


def test_absolute_error_groups_levels_by_their_medians():
    level = np.arange(120) % 6
    y = level % 2 + 1000.0 * (np.arange(120) == 0)
    model = hg.RandomForestRegressor(criterion="absolute_error", max_depth=1, categorical=[0], **ONE_TREE)
    np.testing.assert_array_equal(model.fit(level[:, None], y).predict(level[:, None]), level % 2)


def test_poisson_refuses_negative_counts():
    with pytest.raises(hg.InputError, match="never negative"):
        hg.RandomForestRegressor(criterion="poisson").fit(X, Y - 5)


def test_members_paths_and_samples_agree_with_the_forest():
    weights = np.arange(200) % 4
    for own_weights in None, weights:
        model = hg.RandomForestRegressor(5, min_samples_leaf=2, random_state=0).fit(X, Y, own_weights)
        model = hg.load(saved(model))
        members, (path, starts) = model.estimators_, model.decision_path(X)
        np.testing.assert_allclose(np.mean([tree.predict(X) for tree in members], axis=0), model.predict(X))
        for index, (tree, drawn) in enumerate(zip(members, model.estimators_samples_, strict=True)):
            np.testing.assert_array_equal(tree.apply(X), model.apply(X)[:, index])
            passes = path[:, starts[index] : starts[index + 1]].toarray()
            np.testing.assert_array_equal(passes, tree.decision_path(X).toarray())
            np.testing.assert_allclose(tree.tree_.value.ravel(), Y[drawn] @ passes[drawn] / passes[drawn].sum(axis=0))
            np.testing.assert_allclose(
                tree.tree_.impurity, [Y[drawn][own > 0].var() for own in passes[drawn].T], atol=1e-9
            )
    assert "feature_3" in sklearn_tree.export_text(members[-1])
    assert "squared_error" in sklearn_tree.export_graphviz(members[:2][1])


def test_trees_that_split_categories_have_paths_but_no_members():
    table, y = mixed_table(100)
    model = hg.RandomForestRegressor(3, random_state=0).fit(table, y)
    path, starts = model.decision_path(table)
    assert path.toarray()[np.arange(100)[:, None], model.apply(table) + starts[:-1]].all()
    with pytest.raises(AttributeError, match="category or date"):
        _ = model.estimators_


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_a_warm_start_gives_the_forest_of_one_fit(name):
    (table, y), weights = mixed_table(300), np.arange(300) % 3
    y = y > 2 if "Classifier" in name else y
    whole = getattr(hg, name)(9, warm_start=True, random_state=0).fit(table, y, weights)
    model = hg.load(saved(getattr(hg, name)(4, random_state=0).fit(table, y, weights)))
    model.set_params(n_estimators=9, warm_start=True).fit(table, y, weights)
    assert saved(model).read() == saved(whole).read()
    with pytest.warns(hg.HaoguaWarning, match="adds no trees"):
        model.fit(table, y, weights)
    with pytest.raises(hg.InputError, match="only adds trees"):
        model.set_params(n_estimators=3).fit(table, y)
    with pytest.raises(hg.InputError, match="can't change monotonic_cst"):
        model.set_params(n_estimators=12, monotonic_cst={"工龄": 1}).fit(table, y)


def test_a_warm_start_on_other_rows_keeps_the_trees_and_scores_only_the_new_ones():
    model = hg.RandomForestRegressor(10, warm_start=True, random_state=0).fit(X, Y)
    before, noise = model.apply(X), np.random.default_rng(0).normal(size=150)
    model.set_params(n_estimators=30).fit(X[:150], noise)
    np.testing.assert_array_equal(model.apply(X)[:, :10], before)
    assert abs(np.nanmean(model.oob_prediction_)) < 0.5
    assert not hasattr(model, "estimators_samples_")
    assert (model.predict_quantiles(X, [0.99]) > 3).mean() > 0.9
    classifier = hg.RandomForestClassifier(2, warm_start=True).fit(X, Y // 10)
    with pytest.raises(hg.InputError, match="classes"):
        classifier.set_params(n_estimators=4).fit(X, Y > 10)


def test_a_function_scores_the_out_of_bag_predictions():
    labels = np.where(Y > 15, "high", "low")
    model = hg.RandomForestClassifier(30, oob_score=metrics.cohen_kappa_score, random_state=0).fit(X, labels)
    assert model.oob_score_ == metrics.cohen_kappa_score(labels, model.classes_[model.oob_decision_function_.argmax(1)])
    model = hg.RandomForestRegressor(30, oob_score=metrics.max_error, random_state=0).fit(X, Y)
    assert model.oob_score_ == np.abs(model.oob_prediction_ - Y).max()
    with pytest.raises(hg.InputError, match="bootstrap=True"):
        model.set_params(bootstrap=False).fit(X, Y)


def test_balanced_subsample_balances_every_tree():
    model = hg.RandomForestClassifier(5, class_weight="balanced_subsample", random_state=0).fit(X, Y > 20)
    np.testing.assert_allclose([tree.tree_.value[0, 0] for tree in model.estimators_], 0.5)
