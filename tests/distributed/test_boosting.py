"""Boosting on shards against boosting on one machine. The tests that need processes are in test_cluster.py."""

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import haogua as hg
from haogua.algorithms.ensembles import holding_out
from haogua.algorithms.sampling import weighted_quantile
from haogua.algorithms.spread_quantiles import Ranking, quantiles_by_group
from haogua.algorithms.trees import batched_tree, copies

FEATURES = ["工龄", "年龄", "色泽", "入职"]
DEEP = {"n_estimators": 6, "max_leaf_nodes": 25, "min_samples_leaf": 2, "random_state": 0}


def saved(model, folder):
    hg.save(model, folder / "model.haogua")
    return (folder / "model.haogua").read_bytes()


@pytest.mark.parametrize(
    "model",
    [
        hg.GradientBoostingClassifier(learning_rate=0.5, random_state=0),
        hg.GradientBoostingClassifier(**DEEP, subsample=0.7, max_features=0.5, class_weight={"低": 2}),
        hg.GradientBoostingRegressor(**DEEP, early_stopping=True, max_depth=4),
        hg.GradientBoostingRegressor(**DEEP, loss="huber"),
        hg.GradientBoostingRegressor(**DEEP, loss="quantile", quantile=0.8, early_stopping=True),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("weight", [1, 1.37])
def test_the_model_file_is_that_of_one_machine(model, weight, staff, in_partitions, tmp_path):
    target, staff = "grade" if is_classifier(model) else "score", staff.assign(weight=staff.weight * weight + 1)
    found, expected = (
        clone(model).fit(own[FEATURES], own[target], own["weight"]) for own in (in_partitions(staff), staff)
    )
    assert saved(found, tmp_path) == saved(expected, tmp_path)
    assert len(found.learned_.state.trees.nodes) > 50


def test_a_leader_without_room_for_histograms_grows_the_same_trees(staff, in_partitions, tmp_path, monkeypatch):
    monkeypatch.setattr(batched_tree, "HISTOGRAM_BYTES", 20_000)
    model = hg.GradientBoostingRegressor(**DEEP)
    found, expected = (clone(model).fit(own[FEATURES], own["score"]) for own in (in_partitions(staff), staff))
    assert saved(found, tmp_path) == saved(expected, tmp_path)


def test_a_tree_takes_about_as_many_exchanges_as_it_has_levels(monkeypatch):
    random, requests, grow = np.random.default_rng(0), [], batched_tree.BatchedGrower.grow

    def counted(self, exchange, *others):
        return grow(self, lambda request: requests.append(request) or exchange(request), *others)

    monkeypatch.setattr(batched_tree.BatchedGrower, "grow", counted)
    X = random.normal(size=(5000, 6))
    model = hg.GradientBoostingRegressor(1, max_leaf_nodes=127).fit(da.from_array(X, (2000, 6)), X.sum(axis=1))
    trees = model.learned_.state.trees
    assert trees.count_leaves() == 127
    assert len(trees.levels()) <= len(requests) <= len(trees.levels()) + 5
    assert sum(len(request.parents) for request in requests) < 150


@pytest.mark.parametrize("n_copies", [1, 3])
def test_a_long_table_is_held_out_alike_and_with_its_copies(n_copies, monkeypatch, tmp_path):
    for module in copies, holding_out:
        monkeypatch.setattr(module, "MOST_ROWS_ALL_WITNESSES", 1000)
    random = np.random.default_rng(0)
    X, y = (
        np.tile(random.normal(size=(3000 // n_copies, 5)), (n_copies, 1)),
        np.tile(random.integers(2, size=3000 // n_copies), n_copies),
    )
    model = hg.GradientBoostingClassifier(random_state=0)
    found = clone(model).fit(da.from_array(X, (700, 5)), y)
    assert saved(found, tmp_path) == saved(model.fit(X, y), tmp_path)
    assert np.abs(found.predict_proba(random.normal(size=(500, 5))) - 0.5).mean() < 0.06


def test_a_tiny_table_shows_its_gradients():
    X, y = np.arange(10.0)[:, None], np.arange(10.0) ** 2
    model = hg.GradientBoostingRegressor(2).fit(da.from_array(X, (3, 1)), y)
    np.testing.assert_allclose(model.explain()["gradients"]["round_1"], y.mean() - y)


@pytest.mark.parametrize("quantile", [0.01, 0.5, 0.8, 1.0])
def test_quantiles_of_spread_values_are_exact(quantile):
    random = np.random.default_rng(0)
    groups, weights = random.integers(3, size=200).astype(np.uint32), random.integers(1, 3, 200).astype(float)
    values = random.normal(size=200).round(1) * 10.0 ** random.integers(-200, 200, 200)
    rankings = [Ranking(groups[own], 4, values[own], weights[own]) for own in np.split(np.arange(200), [1, 90])]
    found = quantiles_by_group(
        lambda keys: sum(own.weight_up_to(keys) for own in rankings), sum(own.weights for own in rankings), quantile
    )
    expected = [weighted_quantile(values[groups == own], weights[groups == own], quantile) for own in range(3)]
    np.testing.assert_array_equal(found, [*expected, np.nan])
