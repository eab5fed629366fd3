import io

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

import haogua as hg
from cases.constraints import DIRECTIONS, assert_monotonic, wavy_table
from haogua.algorithms.tree.model.flat import LEAF

X, Y = wavy_table(1500)
SMALL = {"n_estimators": 12, "learning_rate": 0.4, "min_samples_leaf": 3, "subsample": 0.7, "random_state": 0}


def branches(model):
    """The columns on the way to each leaf."""
    trees, schema = model.learned_.state.trees, model.schema_
    for nodes in (trees[number].nodes for number in range(len(trees))):
        stack = [(0, frozenset())]
        while stack:
            index, above = stack.pop()
            if nodes[index]["kind"] == LEAF:
                yield above
            else:
                own = above | {schema.features[nodes[index]["feature"]].column.name}
                stack += [(nodes[index]["child"], own), (nodes[index]["child"] + 1, own)]


@pytest.mark.parametrize(
    "loss",
    [
        "squared_error",
        "absolute_error",
        "huber",
        "quantile",
        "poisson",
        "gamma",
        "tweedie",
        lambda y, raw: (raw - y, 1),
    ],
)
def test_every_loss_keeps_the_directions_exactly(loss):
    y = Y - Y.min() + 0.1
    assert_monotonic(hg.GradientBoostingRegressor(**SMALL, loss=loss, monotonic_cst=DIRECTIONS).fit(X, y), X)


def test_a_default_classifier_keeps_them_and_an_unconstrained_one_does_not():
    labels = np.where(np.median(Y) < Y, "yes", "no")
    assert_monotonic(hg.GradientBoostingClassifier(monotonic_cst=DIRECTIONS, random_state=0).fit(X, labels), X)
    with pytest.raises(AssertionError):
        assert_monotonic(hg.GradientBoostingClassifier(**SMALL).fit(X, labels), X)


def test_a_true_direction_helps_as_it_helps_scikit_learn():
    X, y = make_friedman1(2400, noise=4, random_state=0)
    options = {"max_leaf_nodes": 31, "min_samples_leaf": 5, "learning_rate": 0.1, "monotonic_cst": {3: 1, 4: 1}}
    ours = hg.GradientBoostingRegressor(60, **options, l2_regularization=0.0).fit(X[:400], y[:400])
    theirs = HistGradientBoostingRegressor(max_iter=60, **options | {"monotonic_cst": [0, 0, 0, 1, 1] + [0] * 5})
    assert ours.score(X[400:], y[400:]) > theirs.fit(X[:400], y[:400]).score(X[400:], y[400:]) - 0.02


@pytest.mark.parametrize("max_features", [None, 0.5])
def test_a_branch_stays_within_one_set_and_the_unlisted_columns_make_another(max_features):
    sets = [{"up", "level"}, {"up", "down", "day"}]
    model = hg.GradientBoostingRegressor(**SMALL, interaction_cst=sets, max_features=max_features).fit(X, Y)
    found = set(branches(model))
    assert all(any(own <= allowed for allowed in [*sets, {"other", "shop"}]) for own in found)
    assert {"up", "level"} in found
    assert any("down" in own and len(own) > 1 for own in found)


@pytest.mark.parametrize(("name", "most"), [("no_interactions", 1), ("pairwise", 2)])
def test_named_interaction_constraints_with_many_classes(name, most):
    model = hg.GradientBoostingClassifier(**SMALL, interaction_cst=name).fit(X, np.digitize(Y, [0, 3]))
    assert max(map(len, branches(model))) == most


def test_constraints_are_saved_shown_and_kept_by_a_warm_start():
    constraints = {"monotonic_cst": DIRECTIONS, "interaction_cst": [["up", "level"]]}
    hg.save(hg.GradientBoostingRegressor(**SMALL, **constraints, warm_start=True).fit(X, Y), file := io.BytesIO())
    model = hg.load(file).set_params(n_estimators=20).fit(X, Y)
    assert_monotonic(model, X)
    assert dict(model.explain()["monotonic_constraints"].select("column", "direction").rows()) == DIRECTIONS
    assert model.explain()["interaction_constraints"]["columns"].to_list() == ["up, level", "day, down, other, shop"]
    with pytest.raises(hg.InputError, match="monotonic_cst"):
        model.set_params(n_estimators=25, monotonic_cst={"up": 1}).fit(X, Y)


@pytest.mark.parametrize(("given", "cause"), [({"level": 1}, "level"), ({"upp": 1}, "upp"), ([1, 0], "6")])
def test_a_constraint_that_cannot_be_kept_is_refused(given, cause):
    with pytest.raises(hg.InputError, match=cause):
        hg.GradientBoostingRegressor(monotonic_cst=given).fit(X, Y)
