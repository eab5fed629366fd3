"""A model fitted on shards is the one that a single machine fits."""

import math
from dataclasses import is_dataclass

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import haogua as hg
from cases import build, mixed_table, target_for
from haogua.algorithms.cluster import kmeans_sums as shares
from haogua.algorithms.data.parts import WorkerResources
from haogua.distributed.dask_parts import DaskParts
from haogua.estimators.base.estimator import Distributable
from haogua.estimators.catalogue import CATALOGUE, class_of_kind
from haogua.estimators.cluster import kmeans

FEATURES = ["工龄", "年龄", "色泽", "入职"]


def assert_same_record(found, expected, place="model"):
    if is_dataclass(expected):
        for name in expected.__dataclass_fields__:
            assert_same_record(getattr(found, name), getattr(expected, name), f"{place}.{name}")
    elif isinstance(expected, tuple):
        for own, other in zip(found, expected, strict=True):
            assert_same_record(own, other, place)
    elif np.asarray(expected).dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, place)
    else:
        if place.endswith("triangle"):  # whose rows' signs are free
            found, expected = found.T @ found, expected.T @ expected
        if place.endswith("root"):
            found, expected = found @ found.T, expected @ expected.T
        scale = np.abs(np.nan_to_num(expected, posinf=0)).max(initial=1)
        np.testing.assert_allclose(found, expected, 1e-7, 1e-9 * scale, err_msg=place)


@pytest.mark.parametrize(
    "model",
    [
        hg.NaiveBayes(),
        hg.PCA(3, scale=True),
        hg.PCA(4, svd_solver="full", whiten=True, scale=True),
        hg.PCA(2, svd_solver="randomized", random_state=0),
        hg.KMeans(3, n_init=2, scale=True, random_state=0),
        hg.KMeans("auto", init="random", n_init=1, random_state=0),
        hg.LinearRegression(),
        hg.Ridge(2.0, scale=True, fit_intercept=False),
        hg.Lasso(0.01, scale=True),
        hg.LogisticRegression(scale=True, class_weight="balanced"),
        hg.LogisticRegression(math.inf, multi_class="ovr"),
        hg.RandomForestClassifier(4, random_state=0),
        hg.RandomForestRegressor(4, max_samples=0.5, random_state=0),
    ],
    ids=repr,
)
def test_all_that_is_learned_is_the_same(model, staff, in_partitions, tmp_path):
    target, parts = "grade" if is_classifier(model) else "score", in_partitions(staff)
    expected = clone(model).fit(staff[FEATURES], staff[target], staff.weight)
    found = clone(model).fit(parts[FEATURES], parts[target], parts.weight)
    assert_same_record(found.learned_, expected.learned_)
    hg.save(found, tmp_path / "model.haogua")
    assert hg.load(tmp_path / "model.haogua").explain().to_text("zh") == found.explain().to_text("zh")


def test_an_ill_conditioned_line_is_refined_across_shards():
    x = np.arange(21.0)
    powers = x[:, None] ** np.arange(1, 9)
    model = hg.LinearRegression().fit(da.from_array(powers, 4), 1 + powers.sum(axis=1))
    np.testing.assert_allclose([model.intercept_, *model.coef_], 1, 1e-9)


def test_separation_and_a_sampled_start_are_found_across_shards():
    random = np.random.default_rng(0)
    X = random.normal(size=(90_000, 2))
    y = X[:, 0] + random.logistic(size=len(X)) > 0
    found = hg.LogisticRegression().fit(da.from_array(X, 40_000), y)
    assert found.learned_.state.solutions[0].steps.sampled_start
    np.testing.assert_allclose(found.coef_, hg.LogisticRegression().fit(X, y).coef_, 1e-8)
    with pytest.warns(hg.HaoguaWarning, match="x1"):
        hg.LogisticRegression(math.inf).fit(da.from_array(X[:60], 25), X[:60, 1] > 0)


def test_ridge_chooses_its_penalty_on_folds_that_keep_duplicates_together():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 40)), random.normal(size=60)
    once = hg.Ridge("cv").fit(da.from_array(X, 25), y)
    copied = hg.Ridge("cv").fit(da.from_array(np.tile(X, (4, 1)), 50), np.tile(y, 4))
    assert once.alpha_ > 30  # there is nothing to learn
    assert copied.alpha_ == pytest.approx(4 * once.alpha_)
    with pytest.raises(hg.InputError, match="number of folds"):
        hg.Ridge("cv", cv=[([0], [1])]).fit(da.from_array(X), y)


@pytest.mark.parametrize("has_room", [True, False])
def test_k_means_fills_empty_clusters_with_or_without_cached_state(has_room, monkeypatch):
    if not has_room:
        monkeypatch.setattr(DaskParts, "room", lambda self: WorkerResources(1, shares.bytes_per_row(2)))
    X = np.random.default_rng(0).normal(size=(90, 2))
    model = hg.KMeans(4, init=[[0, 0], [1, 1], [50, 50], [60, 60]])
    assert_same_record(clone(model).fit(da.from_array(X, 35)).learned_, model.fit(X).learned_)


def test_k_means_keeps_no_labels_of_a_very_long_table(monkeypatch, tmp_path):
    monkeypatch.setattr(kmeans, "MAX_ROWS_REMEMBERED", 10)
    X, model = da.from_array(np.repeat([[0.0], [9.0]], 10, axis=0), 7), hg.KMeans(2, n_init=1)
    assert np.bincount(model.fit_predict(X).compute()).tolist() == [10, 10]
    hg.save(model, tmp_path / "model.haogua")
    assert "rows: 20" in str(hg.load(tmp_path / "model.haogua").explain())
    with pytest.raises(AttributeError, match="Use predict"):
        model.labels_  # noqa: B018


@pytest.mark.parametrize("forest", [hg.RandomForestClassifier, hg.RandomForestRegressor])
def test_trees_draw_from_every_shard_of_a_sorted_table_that_fits_on_no_worker(forest, monkeypatch, tmp_path):
    monkeypatch.setattr(DaskParts, "room", lambda self: WorkerResources(2, 1_000_000))
    random = np.random.default_rng(0)
    X = random.normal(size=(24_000, 3))
    y = (X[:, 0] + random.normal(0, 0.5, len(X)) > 0).astype(int)
    order = np.argsort(y[:20_000])
    model = forest(16, min_samples_leaf=5, random_state=0).fit(da.from_array(X[order], 2000), y[order])
    whole = clone(model).fit(X[order], y[order])
    fresh = model.score(X[20_000:], y[20_000:])
    assert fresh == pytest.approx(whole.score(X[20_000:], y[20_000:]), abs=0.02)
    assert model.oob_score_ == pytest.approx(fresh, abs=0.1)
    assert "whole table" in str(whole.explain())
    hg.save(model, tmp_path / "model.haogua")
    assert "20,000 rows were too many for one worker" in str(hg.load(tmp_path / "model.haogua").explain())


@pytest.mark.parametrize("kind", CATALOGUE)
def test_every_model_predicts_lazily_and_none_collects_a_table(kind, in_partitions):
    table, score = mixed_table(60)
    frame, model, reads = table.to_pandas(), build(kind), []
    y = target_for(model, score)
    X = in_partitions(frame, (0, 7)).map_partitions(lambda own: reads.append(1) or own, meta=frame[:0])
    if not issubclass(class_of_kind(kind), Distributable):
        with pytest.raises(hg.InputError, match=r"These models can: .*KMeans.*NaiveBayes"):
            model.fit(X, y)
    model.fit(frame, y)
    row_by_row = "predict", "decision_function", "transform", "score_samples", "contributions"
    methods = [name for name in dir(model) if name.startswith(row_by_row) and callable(getattr(model, name, None))]
    arguments = {name: [[0.1, 0.9]] if name == "predict_quantiles" else [] for name in methods}
    lazy = {name: getattr(model, name)(X, *arguments[name]) for name in methods}
    assert lazy
    assert not reads
    for name, answer in lazy.items():
        found, expected = answer.compute(), getattr(model, name)(frame, *arguments[name])
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(found, expected)
        else:
            assert_same_record(found, expected, name)
            assert answer.dtype == expected.dtype


def test_lazy_predictions_join_their_table_and_survive_a_refit(staff, in_partitions):
    parts, model = in_partitions(staff), hg.Ridge().fit(staff[FEATURES], staff.score)
    expected, joined = model.predict(staff), parts.assign(answer=model.predict(parts))
    model.fit(staff[FEATURES], -staff.score)
    np.testing.assert_allclose(joined.compute().answer, expected)
    with pytest.raises(hg.InputError, match="工龄"):
        model.predict(parts[FEATURES[1:]])


def test_a_pipeline_stays_lazy_with_frames_for_output(staff, in_partitions):
    parts, steps = in_partitions(staff), make_pipeline(hg.PCA(3, scale=True), hg.Ridge()).set_output(transform="pandas")
    found = clone(steps).fit(parts[FEATURES], parts.score).predict(parts[FEATURES])
    np.testing.assert_allclose(found.compute(), steps.fit(staff[FEATURES], staff.score).predict(staff[FEATURES]))


@pytest.mark.parametrize(("model", "target"), [(hg.NaiveBayes(), "grade"), (hg.Ridge(), "score")])
def test_a_score_comes_from_sums(model, target, staff, in_partitions):
    parts, model = in_partitions(staff), clone(model).fit(staff[FEATURES], staff[target])
    expected = model.score(staff, staff[target], staff.weight)
    assert model.score(parts, parts[target], parts.weight) == pytest.approx(expected)


def test_other_arguments_reach_each_partition():
    X = np.random.default_rng(0).normal(size=(30, 3))
    parts, forest, plane = da.from_array(X, 12), hg.RandomForestRegressor(3).fit(X, X[:, 0]), hg.PCA().fit(X)
    np.testing.assert_array_equal(forest.predict_quantiles(parts, [0.1, 0.9]), forest.predict_quantiles(X, [0.1, 0.9]))
    for trees in forest, hg.BaggingRegressor(n_estimators=2).fit(X, X[:, 0]):
        np.testing.assert_allclose(trees.contributions(parts).compute(), trees.contributions(X))
    np.testing.assert_allclose(plane.inverse_transform(plane.transform(parts)).compute(), X)
