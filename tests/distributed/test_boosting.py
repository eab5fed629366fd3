"""Boosting on shards against boosting on one machine."""

import _thread
import os
import signal
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier

import haogua as hg
from haogua.algorithms.boosting import leaf_wise, target_stats
from haogua.algorithms.boosting.distributed import batched_grower
from haogua.algorithms.data.distributed_quantiles import SortedGroups, quantiles_by_group
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.runtime.progress import Callbacks, using_callbacks
from haogua.distributed import actors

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
        hg.GradientBoostingRegressor(**DEEP, monotonic_cst={"工龄": 1, "年龄": -1}, interaction_cst="pairwise"),
        hg.GradientBoostingRegressor(**DEEP, loss="absolute_error", monotonic_cst={"工龄": -1}, subsample=0.7),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("weight", [1, 1.37])
def test_the_model_file_is_that_of_one_machine(model, weight, staff, in_partitions, tmp_path):
    target, staff = "grade" if is_classifier(model) else "score", staff.assign(weight=staff.weight * weight + 1)
    found, expected = (
        clone(model).fit(own[FEATURES], own[target], own["weight"]) for own in (in_partitions(staff), staff)
    )
    assert saved(found, tmp_path) == saved(expected, tmp_path)
    assert len(found.learned_.state.trees.nodes) > 50


@pytest.mark.parametrize("kind", [hg.GradientBoostingClassifier, hg.GradientBoostingRegressor])
def test_narrow_rows_give_the_model_of_one_machine(kind, staff, in_partitions, tmp_path, monkeypatch):
    monkeypatch.setattr(target_stats, "_MIN_ROWS_FOR_NARROW", 1)
    model = kind(**DEEP, subsample=0.5)
    target = "grade" if is_classifier(model) else "score"
    found, expected = (clone(model).fit(own[FEATURES], own[target]) for own in (in_partitions(staff), staff))
    assert saved(found, tmp_path) == saved(expected, tmp_path)


def test_the_gamma_loss_is_corrected_to_the_total_as_on_one_machine(staff, in_partitions, tmp_path):
    model = hg.GradientBoostingRegressor(loss="gamma", learning_rate=0.5, random_state=0)
    staff = staff.assign(amount=np.exp(staff.score))
    found, expected = (clone(model).fit(own[FEATURES], own["amount"]) for own in (in_partitions(staff), staff))
    assert saved(found, tmp_path) == saved(expected, tmp_path)
    assert found.predict(staff[FEATURES]).sum() == pytest.approx(staff.amount.sum())


def test_a_leader_without_room_for_histograms_grows_the_same_trees(staff, in_partitions, tmp_path, monkeypatch):
    monkeypatch.setattr(leaf_wise, "HISTOGRAM_BYTES", 20_000)
    model = hg.GradientBoostingRegressor(**DEEP)
    found, expected = (clone(model).fit(own[FEATURES], own["score"]) for own in (in_partitions(staff), staff))
    assert saved(found, tmp_path) == saved(expected, tmp_path)


def test_a_tree_takes_about_as_many_exchanges_as_it_has_levels(monkeypatch):
    random, requests, grow = np.random.default_rng(0), [], batched_grower.BatchedGrower.grow

    def counted(self, exchange, *others):
        return grow(self, lambda request: requests.append(request) or exchange(request), *others)

    monkeypatch.setattr(batched_grower.BatchedGrower, "grow", counted)
    extra = []  # 3 to 7 with the sample, where one exchange for each split would be about 115
    for X in random.normal(size=(6, 5000, 6)):
        requests.clear()
        model = hg.GradientBoostingRegressor(1, max_leaf_nodes=127).fit(da.from_array(X, (2000, 6)), X.sum(axis=1))
        trees = model.learned_.state.trees
        assert trees.count_leaves() == 127
        assert sum(len(request.parents) for request in requests) < 150
        extra.append(len(requests) - len(trees.levels()))
    assert min(extra) >= 0
    assert np.mean(extra) <= 6


@pytest.mark.parametrize("n_copies", [1, 3])
def test_a_long_table_is_held_out_alike_and_with_its_duplicates(n_copies, monkeypatch, tmp_path):
    for module in "algorithms.boosting.validation_splits", "estimators.boosting.base":
        monkeypatch.setattr(f"haogua.{module}.MAX_ROWS_TO_STRATIFY", 1000)
    random = np.random.default_rng(0)
    X, y = (
        np.tile(random.normal(size=(3000 // n_copies, 5)), (n_copies, 1)),
        np.tile(random.integers(2, size=3000 // n_copies), n_copies),
    )
    model = hg.GradientBoostingClassifier(random_state=0)
    found = clone(model).fit(da.from_array(X, (700, 5)), y)
    assert saved(found, tmp_path) == saved(model.fit(X, y), tmp_path)
    assert np.abs(found.predict_proba(random.normal(size=(500, 5))) - 0.5).mean() < 0.06


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr("haogua.estimators.boosting.base.MAX_ROWS", 9)
    with pytest.raises(hg.InputError, match="up to 9 rows, and this table has 10"):
        hg.GradientBoostingRegressor().fit(da.ones((10, 1)), np.arange(10))


def test_a_tiny_table_shows_its_gradients():
    X, y = np.arange(10.0)[:, None], np.arange(10.0) ** 2
    model = hg.GradientBoostingRegressor(2).fit(da.from_array(X, (3, 1)), y)
    np.testing.assert_allclose(model.explain()["gradients"]["round_1"], y.mean() - y)


@pytest.mark.parametrize("quantile", [0.01, 0.5, 0.8, 1.0])
def test_quantiles_of_distributed_values_are_exact(quantile):
    random = np.random.default_rng(0)
    groups, weights = random.integers(3, size=200).astype(np.uint32), random.integers(1, 3, 200).astype(float)
    values = random.normal(size=200).round(1) * 10.0 ** random.integers(-200, 200, 200)
    rankings = [SortedGroups(groups[own], 4, values[own], weights[own]) for own in np.split(np.arange(200), [1, 90])]
    found = quantiles_by_group(
        lambda keys: sum(own.weight_up_to(keys) for own in rankings), sum(own.weights for own in rankings), quantile
    )
    expected = [weighted_quantile(values[groups == own], weights[groups == own], quantile) for own in range(3)]
    np.testing.assert_array_equal(found, [*expected, np.nan])


def test_the_model_is_the_same_on_any_number_of_workers(with_workers, staff, in_partitions, tmp_path):
    model, parts = hg.GradientBoostingClassifier(**DEEP, early_stopping=True), in_partitions(staff)
    expected = saved(clone(model).fit(staff[FEATURES], staff["grade"]), tmp_path)
    for count in 1, 2, 3:
        client, members = with_workers(count), set()
        with using_callbacks(Callbacks(lambda *_: members.add(count_actors(client)))):  # noqa: B023
            assert saved(clone(model).fit(parts[FEATURES], parts["grade"]), tmp_path) == expected
        assert members == {count}


def count_actors(client):
    return sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())


@pytest.mark.parametrize("is_leader", [True, False])
def test_a_worker_that_is_killed_costs_only_time(is_leader, with_workers, staff, in_partitions, tmp_path):
    model, parts = hg.GradientBoostingRegressor(**DEEP, loss="absolute_error"), in_partitions(staff)
    client, killed = with_workers(2), []

    def pid_if_leading(dask_worker):
        return os.getpid(), any(actor._others for actor in dask_worker.state.actors.values())

    def kill_once(done, total):
        if done == 3:
            killed.extend(pid for pid, leads in client.run(pid_if_leading).values() if leads == is_leader)
            threading.Timer(0.01, os.kill, (killed[0], signal.SIGKILL)).start()

    with using_callbacks(Callbacks(kill_once)):
        found = clone(model).fit(parts[FEATURES], parts["score"])
    assert len(killed) == 1
    assert saved(found, tmp_path) == saved(model.fit(staff[FEATURES], staff["score"]), tmp_path)


def test_a_worker_may_be_killed_while_the_actors_start(with_workers, staff, in_partitions, tmp_path, monkeypatch):
    model, parts, client = hg.GradientBoostingRegressor(**DEEP), in_partitions(staff), with_workers(2)
    doomed, gather = list(client.run(os.getpid).values())[:1], actors.results_of

    def gather_and_kill(futures):
        members = gather(futures)
        if doomed:
            os.kill(doomed.pop(), signal.SIGKILL)
        return members

    monkeypatch.setattr(actors, "results_of", gather_and_kill)
    found = clone(model).fit(parts[FEATURES], parts["score"])
    assert not doomed
    assert saved(found, tmp_path) == saved(model.fit(staff[FEATURES], staff["score"]), tmp_path)


def test_two_fits_at_once_have_their_leaders_on_one_worker(with_workers, staff, in_partitions, monkeypatch):
    """Or each leader would hold the only thread that could answer the other."""
    client, parts, share, leaders = with_workers(2), in_partitions(staff), actors._assign_parts, []
    model, orders = hg.GradientBoostingRegressor(**DEEP), iter([False, True])
    monkeypatch.setattr(
        actors, "_assign_parts", lambda *given: dict(sorted(share(*given).items(), reverse=next(orders)))
    )

    def note_leader(done, total):
        leads = client.run(lambda dask_worker: any(actor._others for actor in dask_worker.state.actors.values()))
        leaders.extend(worker for worker in leads if leads[worker])

    def fit_another(done, total):
        if done == 1:
            with using_callbacks(Callbacks(note_leader)):
                clone(model).fit(parts[FEATURES], parts["score"])

    with using_callbacks(Callbacks(fit_another)):
        found = clone(model).fit(parts[FEATURES], parts["score"])
    assert len(set(leaders)) == 1
    np.testing.assert_array_equal(found.predict(staff), model.fit(staff[FEATURES], staff["score"]).predict(staff))


def test_ctrl_c_leaves_no_actor(with_workers, staff, in_partitions, wait_until):
    client, parts = with_workers(2), in_partitions(staff)
    interrupt = Callbacks(lambda done, total: done == 2 and threading.Timer(0.01, _thread.interrupt_main).start())
    with using_callbacks(interrupt), pytest.raises(KeyboardInterrupt) as kept:
        hg.GradientBoostingRegressor(100_000).fit(parts[FEATURES], parts["score"])
    wait_until(lambda: not count_actors(client))
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert kept.traceback


def test_a_table_may_be_larger_than_all_the_workers_memory(with_workers, tmp_path):
    client, n_rows, n_columns = with_workers(2), 25_000, 128
    limits = sum(worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
    piece = pl.DataFrame(np.random.default_rng(0).integers(100, size=(n_rows, n_columns), dtype=np.int8))
    piece.with_columns(y=pl.col("column_7") >= 50).write_parquet(tmp_path / "0.parquet")
    n_files = 1 + limits // (8 * n_rows * n_columns)
    for number in range(1, n_files):
        (tmp_path / f"{number}.parquet").hardlink_to(tmp_path / "0.parquet")
    table, processes = dd.read_parquet(tmp_path), client.run(os.getpid)
    model = hg.GradientBoostingClassifier(2, max_leaf_nodes=3).fit(table.drop(columns="y"), table["y"])
    assert model.learned_.state.trees[0].weights[0] == n_files * n_rows
    assert model.score(piece, piece["column_7"] >= 50) == 1
    assert client.run(os.getpid) == processes
