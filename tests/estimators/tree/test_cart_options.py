import pickle

import numpy as np
import polars as pl
import pytest
from sklearn import tree as peer
from sklearn.metrics import mean_poisson_deviance

import haogua as hg
from haogua.algorithms.tree.exact.running_median import running_medians

KINDS = [(0, "squared_error"), (0, "absolute_error"), (0, "poisson"), (2, "gini"), (2, "entropy")]


def numbers(n_rows, n_classes=0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4)).astype(np.float32).astype(np.float64)
    y = np.exp((np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] - X[:, 2] + random.normal(size=n_rows)) / 3)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y, random.uniform(1, 3, n_rows)


def mixed(n_rows, n_classes=0):
    X, y, weights = numbers(n_rows, n_classes)
    gaps = np.where((X[:, 3] > 0.8) & (y >= 1), np.nan, X[:, 0].round(1))
    level = np.array(list("caebd"))[np.digitize(X[:, 1], [-1, -0.3, 0.3, 1])]
    return pl.DataFrame({"up": gaps, "level": level, "down": X[:, 2]}), y, weights


def build(n_classes, library=hg, **parameters):
    kind = library.DecisionTreeClassifier if n_classes else library.DecisionTreeRegressor
    return kind(**{"random_state": 0, **parameters})


def last_output(model, X):
    return model.predict_proba(X)[:, -1] if hasattr(model, "predict_proba") else model.predict(X)


def in_preorder(tree, name):
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        pending += [tree.children_right[node], tree.children_left[node]] if tree.children_left[node] >= 0 else []
    return getattr(tree, name)[order]


def median_error(y, weights):
    return (np.abs(y[:, None] - y) @ weights).min()


@pytest.mark.parametrize(("n_classes", "criterion"), KINDS)
@pytest.mark.parametrize("monotonic_cst", [None, [1, 0, -1, 0]])
@pytest.mark.parametrize("limit", [{"max_depth": 3}, {"max_leaf_nodes": 15}, {"ccp_alpha": 0.002}])
def test_the_arrays_equal_scikit_learn(n_classes, criterion, monotonic_cst, limit):
    X, y, weights = numbers(800, n_classes)
    settings = {"criterion": criterion, "monotonic_cst": monotonic_cst, "min_weight_fraction_leaf": 0.03, **limit}
    ours, theirs = (build(n_classes, own, **settings).fit(X, y, weights) for own in (hg, peer))
    for name in "node_count", "max_depth", "n_leaves", "n_features", "n_outputs", "n_classes":
        np.testing.assert_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name))
    for name in "feature", "threshold", "value", "impurity", "n_node_samples", "weighted_n_node_samples":
        np.testing.assert_allclose(in_preorder(ours.tree_, name), in_preorder(theirs.tree_, name), atol=1e-5)
    np.testing.assert_allclose(ours.tree_.compute_feature_importances(), theirs.feature_importances_, atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("pruning", [None, "reduced_error", "cost_complexity"])
def test_the_arrays_the_leaves_and_the_working_share_their_node_numbers(pruning):
    X, y, _ = numbers(300, 3)
    X[::7, 0] = np.nan
    model = build(3, pruning=pruning).fit(X, y)
    tree, passed = model.tree_, model.decision_path(X).toarray()
    for row, leaf, path in zip(X, model.apply(X), passed, strict=True):
        nodes = [0]
        while (feature := tree.feature[node := nodes[-1]]) >= 0:
            goes_left = (
                tree.missing_go_to_left[node] if np.isnan(row[feature]) else row[feature] <= tree.threshold[node]
            )
            nodes.append((tree.children_left if goes_left else tree.children_right)[node])
        assert (nodes[-1], nodes) == (leaf, np.flatnonzero(path).tolist())
    np.testing.assert_array_equal(tree.decision_path(X).toarray(), passed)
    assert model.explain()["nodes"]["node"].to_list() == list(range(tree.node_count))
    last_split = np.flatnonzero(tree.feature >= 0)[-1]
    cuts = model.explain(X, y, node=last_split)["thresholds"]
    assert set(cuts["left_rows"] + cuts["right_rows"]) == {tree.n_node_samples[last_split]}


@pytest.mark.parametrize("n_classes", [0, 3])
def test_scikit_learns_tools_read_the_tree(n_classes):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    X, y, _ = numbers(300, n_classes)
    ours, theirs = (build(n_classes, own, max_depth=2).fit(X, y) for own in (hg, peer))
    assert peer.export_text(ours.to_sklearn(), show_weights=True) == peer.export_text(theirs, show_weights=True)
    assert peer.export_graphviz(ours, max_depth=0, filled=True).count(f"{ours.tree_.threshold[0]:.3}") == 1
    drawn = (
        peer.plot_tree(own, filled=True, ax=FigureCanvasAgg(Figure()).figure.add_subplot())
        for own in (ours.to_sklearn(), theirs)
    )
    np.testing.assert_equal(*([box.get_text() for box in boxes] for boxes in drawn))
    np.testing.assert_allclose(ours.to_sklearn().predict(X), theirs.predict(X))


def test_the_arrays_are_read_only_follow_a_refit_and_are_not_pickled():
    X, y, _ = numbers(50)
    model = build(0).fit(X, y)
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.threshold[0] = 0
    with pytest.raises(ValueError, match="4 columns"):
        model.tree_.apply(X[:, :2])
    assert b"NodeArrays" not in pickle.dumps(model)
    assert model.set_params(max_depth=1).fit(X, y).tree_.node_count == 3


def test_a_split_on_a_category_has_no_arrays_and_an_unused_date_moves_no_column():
    X, y, _ = mixed(200)
    with pytest.raises(AttributeError, match=r'"level".*explain'):
        _ = build(0).fit(X, y).tree_
    dated = {"day": np.arange(4).astype("datetime64[D]"), "x": [0.0, 5.0, 1.0, 7.0]}
    tree = build(2).fit(dated, [0, 1, 0, 1]).tree_
    assert (tree.feature[0], tree.threshold[0], tree.n_features) == (1, 3, 2)


@pytest.mark.parametrize(("n_classes", "criterion"), KINDS)
@pytest.mark.parametrize("settings", [{}, {"splitter": "random"}, {"pruning": "reduced_error"}])
def test_constraints_hold_with_gaps_and_categories(n_classes, criterion, settings):
    X, y, weights = mixed(3500, n_classes)  # enough rows for subtrees to be grown apart
    model = build(n_classes, criterion=criterion, monotonic_cst={"up": 1, "down": -1}, **settings).fit(X, y, weights)
    for name, direction in ("up", 1), ("down", -1):
        swept = X[:150].drop(name).join(pl.DataFrame({name: np.linspace(-3, 3, 61)}), how="cross")
        steps = direction * np.diff(last_output(model, swept).reshape(150, -1))
        assert steps.min() == 0 < steps.max()


@pytest.mark.parametrize(("n_classes", "criterion"), KINDS)
def test_a_constraint_on_a_constant_column_changes_nothing(n_classes, criterion):
    """Which compares the two searches, on gaps and categories."""
    X, y, weights = mixed(500, n_classes)
    X = X.with_columns(constant=1.0)
    free, bound = (
        build(n_classes, criterion=criterion, max_depth=4, monotonic_cst=own) for own in (None, [0, 0, 0, 1])
    )
    np.testing.assert_allclose(*(last_output(own.fit(X, y, weights), X) for own in (free, bound)), atol=1e-12)


@pytest.mark.parametrize(("n_classes", "criterion"), KINDS)
@pytest.mark.parametrize("settings", [{}, {"monotonic_cst": {"up": 1, "down": -1}}, {"splitter": "random"}])
def test_the_working_is_true_and_is_saved(n_classes, criterion, settings, tmp_path):
    X, y, weights = mixed(200, n_classes)
    model = build(n_classes, criterion=criterion, max_depth=4, ccp_alpha=1e-3, **settings).fit(X, y, weights)
    hg.save(model, tmp_path / "tree.haogua")
    working, replayed = hg.load(tmp_path / "tree.haogua").explain(), model.explain(X, y, weights, node=1)
    for lang in "en", "zh":
        assert working.to_text(lang=lang) == model.explain().to_text(lang=lang)
        assert replayed.to_text(lang=lang)
    gains, nodes = working["gains"].filter(node=1), working["nodes"]
    np.testing.assert_allclose(replayed["gains"]["gain"], gains["gain"], rtol=1e-6)
    assert gains.filter(outcome="chosen")["threshold"].to_list() == [nodes["threshold"][1]]
    if not settings:
        best = replayed["thresholds"].filter(column="down")["gain"].max()
        assert best == pytest.approx(gains.filter(column="down")["gain"].item())
    total = model.contributions(X).sum(axis=1)
    np.testing.assert_allclose(total[:, -1] if n_classes else total, last_output(model, X), atol=1e-12)


def test_a_clipped_leaf_says_so():
    X, y, _ = numbers(300)
    model = build(0, monotonic_cst=[1, 0, -1, 0]).fit(X, y)
    means = np.bincount(leaves := model.apply(X), y)[leaves] / np.bincount(leaves)[leaves]
    is_clipped = ~np.isclose(means, model.predict(X))
    assert "clips to" in model.explain_prediction(X[is_clipped][0]).to_text()
    assert "clips to" not in model.explain_prediction(X[~is_clipped][0]).to_text()


def test_running_medians_against_trying_every_target():
    random = np.random.default_rng(0)
    y, counts = random.integers(20, size=60) + 1e6, random.integers(1, 4, 60)
    medians, errors = running_medians(y, counts * 1.0)
    for stop in range(1, 61):
        assert medians[stop - 1] == np.median(np.repeat(y[:stop], counts[:stop]))
        assert errors[stop - 1] == median_error(y[:stop], counts[:stop])


def test_poisson_leaves_are_positive_and_their_impurity_is_half_the_deviance():
    X, y, _ = numbers(300)
    y = np.floor(y)
    model = build(0, criterion="poisson").fit(X, y)
    assert model.predict(X).min() > 0
    assert model.tree_.impurity[0] == pytest.approx(mean_poisson_deviance(y, np.full(300, y.mean())) / 2)
    for bad in y - 1, 0 * y:
        with pytest.raises(ValueError, match="never negative"):
            model.fit(X, bad)


def test_the_absolute_error_is_validated_by_absolute_errors():
    X, y, _ = numbers(200)
    model = build(0, criterion="absolute_error", pruning="reduced_error")
    model.fit(X[:120], y[:120], X_val=X[120:], y_val=y[120:])
    error = np.abs(model.predict(X[120:]) - y[120:]).mean()
    assert model.explain()["validation"]["mean_absolute_error"][-1] == pytest.approx(error)


def test_random_thresholds_are_uniform_over_the_range():
    from scipy.stats import kstest

    x = np.array([[0.0], [1], [2], [10]])
    stumps = (build(0, splitter="random", max_depth=1, random_state=seed).fit(x, x[:, 0]) for seed in range(200))
    assert kstest([own.tree_.threshold[0] / 10 for own in stumps], "uniform").pvalue > 0.01


def test_a_random_tree_fits_its_rows_and_is_the_same_at_any_thread_count():
    X, y, _ = mixed(4000, 4)
    one, two = (build(4, splitter="random", n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert one.score(X, y) == 1
    np.testing.assert_array_equal(one.apply(X), two.apply(X))
