"""A cluster that fails for good gives an error, never a hang. Its workers are threads, which are quick to start."""

import logging
import threading
import time

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import haogua as hg
from haogua.algorithms.runtime.progress import Callbacks, using_callbacks
from haogua.distributed import waiting
from haogua.distributed.cluster import connected
from haogua.distributed.tasks import cluster_map
from haogua.errors import InputError

X = np.random.default_rng(0).normal(size=(400, 3))
Y = X.sum(axis=1)


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(waiting, "_SECONDS_FOR_A_WORKER", 0.3)
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0.1)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1, "distributed.comm.timeouts.connect": "2s"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster.scheduler_address) as own,
    ):
        own.own_cluster = cluster
        yield own


def dismiss_workers(client):
    for worker in list(client.own_cluster.workers.values()):
        client.own_cluster.sync(worker.close)


def stop_scheduler(client):
    client.own_cluster.sync(client.own_cluster.scheduler.close)


def fit_a_forest(midway):
    with using_callbacks(Callbacks(lambda done, total: midway())):
        hg.RandomForestRegressor(500).fit(da.from_array(X, (100, 3)), Y)


def boost(midway):
    with using_callbacks(Callbacks(lambda done, total: done == 1 and midway())):
        hg.GradientBoostingRegressor(500).fit(da.from_array(X, (100, 3)), Y)


def spread_some_work(midway):
    with joblib.parallel_config("dask"), cluster_map(time.sleep) as spread:
        assert list(spread([0])) == [None]
        timer = threading.Timer(0.1, midway)
        timer.start()
        try:
            list(spread([0.05] * 1000))
        finally:
            timer.join()


@pytest.mark.parametrize("work", [fit_a_forest, boost, spread_some_work])
@pytest.mark.parametrize(("fault", "message"), [(dismiss_workers, "no workers"), (stop_scheduler, "went away")])
def test_a_cluster_that_goes_midway_is_named(work, fault, message, client):
    with pytest.raises(InputError, match=message):
        work(lambda: fault(client))


def test_a_result_that_is_lost_before_it_is_fetched_is_not_waited_for_for_ever(client, monkeypatch):
    wait_for = waiting.wait_for

    def wait_and_lose(futures):
        wait_for(futures)
        dismiss_workers(client)

    monkeypatch.setattr(waiting, "wait_for", wait_and_lose)
    with pytest.raises(InputError, match="no workers"):
        waiting.results_of([client.submit(abs, -1)])


def test_a_command_does_not_wait_for_ever_for_a_first_worker(client):
    dismiss_workers(client)
    with pytest.raises(InputError, match="no workers"), connected(client.scheduler.address, None):
        pass


def cut_off_the_worker(rows):
    get_worker().batched_stream.abort()
    return rows


def test_a_partition_that_kills_every_worker_is_named(client):
    table = da.from_array(X, X.shape).map_blocks(cut_off_the_worker, meta=X[:0])
    with pytest.raises(InputError, match="Workers died 2 times"):
        hg.LinearRegression().fit(table, Y)


def test_a_distributed_fit_that_kills_every_worker_is_named(client):
    killing = cluster_map(cut_off_the_worker)
    with joblib.parallel_config("dask"), pytest.raises(InputError, match="Workers died 2 times"), killing as spread:
        list(spread([1]))
