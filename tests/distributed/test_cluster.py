"""What needs workers that are processes: their number, their memory, their death, and the commands."""

import _thread
import json
import os
import signal

import dask.dataframe as dd
import joblib
import numpy as np
import polars as pl
import psutil
import pytest
from distributed import get_task_stream
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

import haogua as hg
from haogua.algorithms.runtime.progress import Callbacks, using_callbacks
from haogua.cli.main import main
from haogua.distributed.tasks import cluster_map
from haogua.errors import is_quiet, quietly

FEATURES = ["工龄", "年龄", "色泽", "入职"]
MODELS = [
    hg.NaiveBayes(),
    hg.PCA(3, scale=True),
    hg.KMeans(3, n_init=2, max_iter=4, scale=True, random_state=0),
    hg.LinearRegression(),
    hg.Ridge(scale=True),
    hg.LogisticRegression(scale=True),
    hg.RandomForestClassifier(12, random_state=0),
]


def fit(model, table):
    return clone(model).fit(table[FEATURES], table["grade" if is_classifier(model) else "score"], table["weight"])


def answers(model, X):
    return next(getattr(model, name) for name in ("predict_proba", "transform", "predict") if hasattr(model, name))(X)


def saved(model, folder):
    hg.save(model, folder / "model.haogua")
    return (folder / "model.haogua").read_bytes()


def count_tasks(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_the_model_is_the_same_on_any_number_of_workers(with_workers, staff, in_partitions, tmp_path):
    parts, files = in_partitions(staff), []
    for count in 1, 2, 3:
        client = with_workers(count)
        with get_task_stream(client) as stream:
            fitted = [fit(model, parts) for model in MODELS]
        assert len({task["worker"] for task in stream.data}) == count
        files.append([saved(model, tmp_path) for model in fitted])
    assert files[0] == files[1] == files[2]
    for model in fitted:
        expected = answers(fit(model, staff), staff)
        np.testing.assert_allclose(answers(model, parts).compute(), expected, 1e-7, 1e-9)
    assert files[0][-1] == saved(fit(MODELS[-1], staff), tmp_path)


@pytest.mark.parametrize("model", [MODELS[2], MODELS[-1]], ids=repr)
def test_a_worker_that_is_killed_costs_only_time(model, with_workers, staff, in_partitions):
    client, killed = with_workers(2), []

    def kill_once(done, total):
        if not killed:
            worker, held = max(client.has_what().items(), key=lambda item: len(item[1]))
            assert held
            killed.append(client.run(os.getpid, workers=[worker])[worker])
            os.kill(killed[0], signal.SIGKILL)

    with using_callbacks(Callbacks(kill_once)):
        found = fit(model, in_partitions(staff))
    assert killed
    np.testing.assert_allclose(answers(found, staff), answers(fit(model, staff), staff), 1e-9)


def test_ctrl_c_leaves_nothing_on_the_cluster(with_workers, staff, in_partitions, wait_until):
    client = with_workers(2)

    def interrupt(done, total):
        assert count_tasks(client)
        _thread.interrupt_main()

    # The traceback is kept, as a notebook keeps it, and with it every variable of the fit.
    with using_callbacks(Callbacks(interrupt)), pytest.raises(KeyboardInterrupt) as kept:
        fit(hg.RandomForestClassifier(5000), in_partitions(staff))
    wait_until(lambda: not count_tasks(client))
    assert kept.traceback


def test_a_table_may_be_larger_than_all_the_workers_memory(with_workers, tmp_path):
    client, random = with_workers(2), np.random.default_rng(0)
    limits = sum(worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
    n_rows, n_columns = 100_000, 50
    piece = pl.DataFrame(random.integers(100, size=(n_rows, n_columns), dtype=np.int8))
    piece.with_columns(y=pl.col("column_7") >= 50).write_parquet(tmp_path / "0.parquet")
    n_files = 1 + limits // (8 * n_rows * n_columns)
    for number in range(1, n_files):
        (tmp_path / f"{number}.parquet").hardlink_to(tmp_path / "0.parquet")
    table, processes = dd.read_parquet(tmp_path), client.run(os.getpid)
    forest = hg.RandomForestClassifier(2, max_features=None, max_depth=1, max_samples=5000, random_state=0)
    forest.fit(table.drop(columns="y"), table["y"])
    assert f"{n_files * n_rows:,} rows were too many for one worker" in str(forest.explain())
    assert forest.oob_score_ == 1
    assert client.run(os.getpid) == processes


@pytest.mark.parametrize(
    "model",
    [
        hg.AutoClassifier(candidates=["logistic", "naive-bayes", "forest"], random_state=0),
        hg.StepwiseSelector(hg.NaiveBayes(), cv=2, random_state=0),
        hg.LasVegasWrapper(hg.NaiveBayes(), patience=5, cv=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_searches_distribute_their_fits_through_joblib(model, with_workers, staff, tmp_path):
    client, X, y = with_workers(2), staff[FEATURES][::3], staff.grade[::3]
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        found = clone(model).fit(X, y)
    assert sum("_call" in str(task["key"]) for task in stream.data) >= 4
    assert saved(found, tmp_path) == saved(clone(model).fit(X, y), tmp_path)


def test_a_distributed_search_outlives_the_worker_that_held_its_table(with_workers):
    client = with_workers(2)
    with joblib.parallel_config("dask"), cluster_map(np.arange(10_000).take) as spread:
        assert list(spread([1, 2])) == [1, 2]
        holders = [worker for worker, held in client.has_what().items() if any("lambda" in key for key in held)]
        for process in client.run(os.getpid, workers=holders[:1]).values():
            os.kill(process, signal.SIGKILL)
        assert holders
        assert list(spread([3, 4])) == [3, 4]


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_table_is_distributed_without_a_warning_and_tasks_stay_quiet(with_workers):
    with_workers(2)
    large = np.arange(2_000_000)
    with joblib.parallel_config("dask"), cluster_map(lambda row: (large[row], is_quiet())) as spread:
        assert list(spread([-1])) == [(large[-1], False)]
        with quietly():
            assert list(spread([1])) == [(1, True)]


def test_cross_validation_distributes_its_folds(with_workers, staff):
    client, X, y = with_workers(2), staff[FEATURES], staff.grade
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        page = hg.report(hg.NaiveBayes(), X, y)
        scores = cross_val_score(hg.NaiveBayes(), X, y, cv=2, n_jobs=-1)
    assert sum("_call" in str(task["key"]) for task in stream.data) >= 5
    assert str(page) == str(hg.report(hg.NaiveBayes(), X, y))
    np.testing.assert_array_equal(scores, cross_val_score(hg.NaiveBayes(), X, y, cv=2))


def test_the_commands_run_on_a_scheduler(with_workers, cluster, staff, tmp_path, monkeypatch, capsys, wait_until):
    client, table = with_workers(2), pl.from_pandas(staff[[*FEATURES, "grade"]])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "events").mkdir()
    for number, piece in enumerate(table.iter_slices(250)):
        piece.write_parquet(f"events/{number}.parquet")
    on_cluster = ["--scheduler", cluster.scheduler_address, "--lang", "en"]
    with get_task_stream(client) as stream:
        assert main(["fit", "events/*.parquet", "--target", "grade", "--model", "logistic", "--json", *on_cluster]) == 0
    assert stream.data
    assert json.loads(capsys.readouterr().out)["metrics"]["accuracy"] > 0.6
    assert main(["predict", "events.haogua", "events", "-o", "answers.parquet", *on_cluster]) == 0
    expected = hg.LogisticRegression(scale=True).fit(table.drop("grade"), table["grade"]).predict_proba(table)
    np.testing.assert_allclose(pl.read_parquet("answers.parquet").select("^probability_.*$"), expected, 1e-6)
    wait_until(lambda: not count_tasks(client))


def test_a_local_cluster_listens_only_on_loopback(with_workers):
    processes = map(psutil.Process, [os.getpid(), *with_workers(2).run(os.getpid).values()])
    listening = [own.laddr.ip for process in processes for own in process.net_connections() if own.status == "LISTEN"]
    assert len(listening) >= 4
    assert set(listening) == {"127.0.0.1"}
