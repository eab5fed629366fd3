"""What ID3, C4.5 and CART share: the traps, limits on growth, pruning, Shapley values and safe files."""

import contextlib
import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import haogua as hg
from cases import mixed_table, target_for
from haogua.algorithms.data.sampling import stratified_ranks

CLASSIFIERS = [hg.ID3Classifier(), hg.C45Classifier(), hg.DecisionTreeClassifier()]
ALL = [*CLASSIFIERS, hg.DecisionTreeRegressor()]
each_classifier = pytest.mark.parametrize("tree", CLASSIFIERS, ids=repr)
each_tree = pytest.mark.parametrize("tree", ALL, ids=repr)


def like(tree, **parameters):
    return clone(tree).set_params(**parameters)


def noisy(tree, n_rows, seed=0):
    X, score = mixed_table(n_rows, seed)
    return X, target_for(tree, score + np.random.default_rng(seed + 9).normal(0, 0.7, n_rows))


@each_tree
@pytest.mark.parametrize(
    "values",
    [
        [20250303, 20250304, 20250305],
        [2e-9, 5e-9],
        [1.0, np.nextafter(1.0, 2)],
        [2**60, 2**60 + 1],
        [-1.7e308, 1.7e308],
    ],
)
def test_close_and_extreme_values_are_told_apart(tree, values):
    X, y = {"x": np.repeat(values, 6)}, np.repeat(np.arange(len(values)), 6)
    np.testing.assert_array_equal(clone(tree).fit(X, y).predict(X), y)


@each_tree
@pytest.mark.parametrize("mark", [4, "是"])
def test_a_split_on_missingness(tree, mark):
    X, y = pl.DataFrame({"x": [mark] * 3 + [None] * 3}), [0, 0, 0, 1, 1, 1]
    model = clone(tree).fit(X, y)
    assert model.predict(X).tolist() == y
    assert "x is missing" in model.explain()["rules"]["rule"]


@each_tree
def test_node_counts_equal_a_recount(tree):
    X, y = noisy(tree, 300)
    model = clone(tree).fit(X, y)
    nodes = model.explain()["nodes"]
    np.testing.assert_allclose(model.decision_path(X).sum(axis=0)[nodes["node"]], nodes["rows"], atol=1e-9)


@pytest.mark.parametrize("tree", CLASSIFIERS[:2], ids=repr)
def test_a_level_that_a_node_never_saw_gets_the_node_s_prediction(tree):
    X = pl.DataFrame({"色泽": pl.Series(["青绿"] * 8 + ["乌黑"] * 12, dtype=pl.Enum(["浅白", "青绿", "金黄", "乌黑"]))})
    model = clone(tree).fit(X, [0] * 8 + [1] * 12)
    assert model.get_n_leaves() == 4
    assert model.explain()["nodes"]["test"].to_list()[1:] == ["色泽 = 青绿", "色泽 = 乌黑", "色泽 ∈ {浅白, 金黄}"]
    np.testing.assert_allclose(model.predict_proba({"色泽": ["浅白", "金黄", None]}), [[0.4, 0.6]] * 3)


@each_classifier
def test_ties_go_to_the_earlier_column_and_the_first_declared_class(tree):
    x = np.repeat([0, 1], 10)
    assert clone(tree).fit({"b": x, "a": 1 - x}, x).feature_importances_.tolist() == [1, 0]
    X, labels = np.zeros((4, 1)), ["是", "否"] * 2
    assert clone(tree).fit(X, labels).predict(X[:1]) == "否"
    for y in pl.Series(labels, dtype=pl.Enum(["也许", "是", "否"])), pd.Series(pd.Categorical(labels, ["是", "否"])):
        model = clone(tree).fit(X, y)
        assert model.predict(X[:1]) == model.classes_[model.predict_proba(X[:1]).argmax()] == "是"
        assert model.explain_prediction([0]).blocks[0].text.fields["label"] == "是"


@each_classifier
def test_limits_on_growth(tree):
    X, y = noisy(tree, 400)
    X = X.drop_nulls()[:300]
    y, free = y[:300], like(tree, pruning=None)

    def nodes(**limit):
        return like(free, **limit).fit(X, y).explain()["nodes"]

    def splits(**limit):
        return nodes(**limit).drop_nulls("column")

    assert nodes(max_depth=2)["depth"].max() <= 2 < nodes()["depth"].max()
    assert like(free, max_leaf_nodes=5).fit(X, y).get_n_leaves() <= 5 < clone(free).fit(X, y).get_n_leaves()
    assert splits(min_samples_split=30)["rows"].min() >= 30 > splits()["rows"].min()
    assert splits(min_samples_leaf=15)["rows"].min() >= 30
    if "entropy" not in nodes().columns:
        free.set_params(criterion="entropy")
    assert splits(min_entropy=1.0)["entropy"].min() > 1.0 > splits()["entropy"].min()


def test_min_gain_is_in_bits_at_the_node():
    loan = hg.datasets.load("loan").drop("ID")
    leaves = [
        hg.ID3Classifier(min_gain=gain).fit(loan.drop("类别"), loan["类别"]).get_n_leaves() for gain in (0.41, 0.43)
    ]
    assert leaves == [3, 1]


@each_tree
@pytest.mark.parametrize("pruning", ["validation", "reduced_error", "cost_complexity"])
def test_pruning_shrinks_a_tree_and_helps_on_new_rows(tree, pruning, tmp_path):
    (X, y), new = noisy(tree, 500), noisy(tree, 2000, seed=1)
    whole = like(tree, pruning=None, min_samples_leaf=1).fit(X, y)
    pruned = like(whole, pruning=pruning, prune_ties=True, n_folds=3, random_state=0).fit(X, y)
    assert 1 < pruned.get_n_leaves() < whole.get_n_leaves() / 2
    assert pruned.score(*new) > whole.score(*new)
    hg.save(pruned, tmp_path / "tree")
    assert hg.load(tmp_path / "tree").explain().to_text("zh") == pruned.explain().to_text("zh")


@pytest.mark.parametrize("pruning", ["validation", "reduced_error"])
def test_the_working_reports_the_true_validation_scores(pruning):
    for tree, measure in (hg.DecisionTreeClassifier(), "accuracy"), (hg.DecisionTreeRegressor(), "mean_squared_error"):
        (X, y), (X_val, y_val) = noisy(tree, 300), noisy(tree, 150, seed=1)
        pruned = like(tree, pruning=pruning).fit(X, y, X_val=X_val, y_val=y_val)
        predictions = [model.predict(X_val) for model in (tree.fit(X, y), pruned)]
        scores = [np.mean(own == y_val if measure == "accuracy" else (own - y_val) ** 2) for own in predictions]
        assert pruned.explain()["validation"][measure][1:].to_list() == pytest.approx(scores)


def test_cross_validation_keeps_the_splits_that_find_a_class_which_is_nowhere_the_likelier():
    random = np.random.default_rng(0)
    X = random.random((3000, 3))
    y = random.random(3000) < np.where(X[:, 0] > 0.7, 0.3, 0.03)
    tree = hg.DecisionTreeClassifier(min_samples_leaf=100)
    model = like(tree, pruning="cost_complexity", n_folds=3, random_state=4).fit(X, y)
    assert model.predict_proba([[0.9, 0.5, 0.5], [0.2, 0.5, 0.5]])[:, 1] == pytest.approx([0.3, 0.03], abs=0.04)

    folds = stratified_ranks(y.astype(float), 4) % 3
    fits = [like(tree, ccp_alpha=model.ccp_alpha_).fit(X[folds != fold], y[folds != fold]) for fold in range(3)]
    proba = np.choose(folds, [fit.predict_proba(X)[:, 1] for fit in fits])
    brier = model.explain()["path"].filter("chosen")["cv_brier_score"].item()
    assert brier == pytest.approx(2 * np.mean((proba - y) ** 2))


def test_cross_validated_errors_equal_refitting_at_each_alpha():
    X, y = mixed_table(150)
    tree = hg.DecisionTreeRegressor(min_samples_leaf=8)
    model = like(tree, pruning="cost_complexity", n_folds=3, random_state=4).fit(X, y)
    path, folds = model.explain()["path"].reverse(), stratified_ranks(y, 4) % 3
    errors = []
    for alpha in [*np.sqrt(path["alpha"][:-1] * path["alpha"][1:]), 1e9]:
        fits = [like(tree, ccp_alpha=alpha).fit(X.filter(folds != fold), y[folds != fold]) for fold in range(3)]
        errors.append(np.mean((np.choose(folds, [fit.predict(X) for fit in fits]) - y) ** 2))
    assert path["cv_squared_error"].to_list() == pytest.approx(errors)
    assert path.filter("chosen")["cv_squared_error"].item() == pytest.approx(min(errors))
    assert path.filter("chosen")["leaves"].item() == model.get_n_leaves()
    np.testing.assert_array_equal(like(tree, ccp_alpha=model.ccp_alpha_).fit(X, y).predict(X), model.predict(X))


def test_c45_estimates_errors_as_in_quinlan_s_book():
    """Chapter 4: leaves of 6, 9 and 1 rows without an error are expected to make 3.273, and one leaf is better."""
    X, y = {"vote": ["n"] * 6 + ["y"] * 9 + ["u"]}, [0] * 15 + [1]
    model = hg.C45Classifier().fit(X, y)
    step = model.explain()["pruning"].row(0, named=True)
    assert (step["as_subtree"], step["action"], model.get_n_leaves()) == (pytest.approx(3.273, abs=5e-4), "cut", 1)


@each_tree
@pytest.mark.parametrize("pruning", [None, "validation", "reduced_error", "cost_complexity"])
@pytest.mark.parametrize("weights", [[1, 0], [1, 1]])
def test_one_or_two_rows_make_a_tree(tree, pruning, weights, tmp_path):
    hg.save(like(tree, pruning=pruning).fit([[0.0], [1.0]], [0, 1], weights), tmp_path / "tree")
    model = hg.load(tmp_path / "tree")
    assert model.explain()["nodes"]["rows"][0] >= 1
    assert model.explain_prediction([0.5])["path"]["node"][0] == 0
    assert model.apply(np.zeros((0, 1))).shape == (0,)


def test_misuse_is_named():
    X, y = noisy(hg.ID3Classifier(), 50)
    fitted = hg.ID3Classifier().fit(X, y)
    for call, message in [
        (lambda: hg.ID3Classifier().fit(X, y, X_val=X, y_val=y), "doesn't use them"),
        (lambda: hg.ID3Classifier(pruning="validation").fit(X, y, X_val=X), "Both"),
        (lambda: hg.ID3Classifier(pruning="validation").fit(X, y, X_val=X, y_val=["?"] * 50), "None of these rows"),
        (lambda: hg.ID3Classifier(pruning="cost_complexity", ccp_alpha=0.1).fit(X, y), "Leave out one"),
        (lambda: hg.ID3Classifier(pruning="error_based").fit(X, y), "pruning"),
        (lambda: fitted.explain(node=1), "Both"),
        (lambda: fitted.explain(X, y, node=999), "no node 999"),
    ]:
        with pytest.raises(hg.InputError, match=message):
            call()


def brute_force_shapley(model, row):
    """From the definition, with the tree read from its working: an unknown column follows the training rows."""
    nodes, shape = model.explain()["nodes"], model.learned_.state.shape
    numbers, parents, weights = (nodes[name].to_list() for name in ("node", "parent", "rows"))
    tested = [name and row.columns.index(name.partition(".")[0]) for name in nodes["column"]]

    def branch_share(child, parent):
        """Where the row itself goes at a node, whether or not it gets there."""
        split, feature = shape.trees.nodes[parent], shape.trees.nodes["feature"][parent]
        cell, side = model._encode(row).values[0, feature], child - split["child"]
        if np.isnan(cell) and not isinstance(model, hg.DecisionTreeClassifier | hg.DecisionTreeRegressor):
            return weights[child] / weights[parent]
        test = nodes["test"][int(child)]
        if np.isnan(cell):
            return float("or missing" in test or "is missing" in test)
        if model.schema_.level_counts[feature]:
            return float("is not missing" in test or (row["色泽"][0] in test) != ("≠" in test))
        return float((cell > split["threshold"]) == side)

    own_shares = [child and branch_share(child, numbers.index(parents[child])) for child in range(len(numbers))]

    def worth(known):
        shares = [1.0]
        for child in range(1, len(numbers)):
            parent = numbers.index(parents[child])
            step = own_shares[child] if tested[parent] in known else weights[child] / weights[parent]
            shares.append(shares[parent] * step)
        return (shares * shape.is_leaf) @ shape.trees.values

    n = row.width
    values = np.zeros((n + 1, shape.trees.values.shape[1]))
    for column in range(n):
        for size in range(n):
            for others in combinations(set(range(n)) - {column}, size):
                values[column] += (worth({*others, column}) - worth(others)) / (n * math.comb(n - 1, size))
    values[n] = worth(())
    return values


@each_tree
def test_contributions_equal_brute_force_shapley_values(tree):
    X, y = noisy(tree, 200)
    X = X.with_columns(色泽=pl.col("色泽").replace("浅白", "青绿") if tree._method == "cart" else pl.col("色泽"))
    model = like(tree, max_depth=4, pruning=None).fit(X, y)
    rows = pl.concat([X[:3], X.filter(pl.col("色泽").is_null())[:2], X.filter(pl.col("年龄").is_null())[:2]])
    values = model.contributions(rows)
    for position, own in enumerate(values):
        np.testing.assert_allclose(own, brute_force_shapley(model, rows[position]).reshape(own.shape), atol=1e-9)
    np.testing.assert_allclose(values.sum(axis=1), getattr(model, "predict_proba", model.predict)(rows), atol=1e-9)


@each_classifier
def test_a_damaged_record_is_refused_or_harmless(tree):
    X, y = noisy(tree, 80)
    model = like(tree, max_depth=3, ccp_alpha=0.01).fit(X, y)
    state, random, n_refused = model.learned_.state, np.random.default_rng(0), 0
    for _ in range(150):
        shape, candidates = state.shape, state.candidates.copy()
        trees = replace(shape.trees, nodes=shape.trees.nodes.copy(), subsets=shape.trees.subsets.copy())
        fields = [trees.nodes[name] for name in ("kind", "feature", "child", "subset")]
        fields += [trees.subsets, *(candidates[name] for name in ("node", "feature", "standing", "n_levels"))]
        field = fields[random.integers(len(fields))]
        field[random.integers(len(field))] = random.choice([0, 1, 2, 3, 4, 5, 6, 40, np.iinfo(field.dtype).max])
        damaged = replace(state, pruned=replace(shape, trees=trees), candidates=candidates)
        twin = None
        with contextlib.suppress(ValueError):
            twin = clone(model).restore(replace(model.learned_, state=damaged))
        n_refused += twin is None
        if twin:
            np.testing.assert_allclose(twin.predict_proba(X).sum(axis=1), 1)
            assert twin.explain().to_dict() and twin.explain_prediction(X[0]).to_dict()
    assert 50 < n_refused < 150


def test_multiway_nodes_are_refused_where_only_binary_nodes_can_be_walked():
    X, y = noisy(hg.ID3Classifier(), 80)
    learned = hg.ID3Classifier().fit(X, y).learned_
    with pytest.raises(ValueError, match="node kinds"):
        learned.state.grown.trees.check(learned.schema.level_counts, 3)
