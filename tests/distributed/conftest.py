"""A real cluster: a scheduler, and workers that are separate processes, on loopback.

Starting a worker costs seconds, so there is one cluster, for the few tests that need processes. The others run the same
graphs on Dask's local threads. pytest-xdist hands out neighbouring tests together, so it seldom starts a second one.
"""

import time

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client

from cases import mixed_table
from haogua.distributed.cluster import local_cluster

WORKER_BYTES = 800_000_000


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(name="wait_until")
def _wait_until():
    return wait_until


@pytest.fixture(scope="package")
def cluster():
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        local_cluster(1, memory_limit=WORKER_BYTES) as own,
    ):
        yield own


@pytest.fixture
def with_workers(cluster):
    """Give the cluster so many workers, and return the client that fits now go to."""
    with Client(cluster) as client:

        def scale(count):
            cluster.scale(count)
            wait_until(lambda: len(client.nthreads()) == count)
            return client

        yield scale


@pytest.fixture(scope="package")
def in_partitions():
    def cut(frame, stops=(0, 40, 40, 41, 330)):
        """A pandas frame in uneven partitions, two of them empty; or a list of frames as they are."""
        pieces = frame
        if not isinstance(frame, list):
            pieces = [frame.iloc[start:stop] for start, stop in zip((0, *stops), (*stops, None), strict=True)]
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_map(lambda own: own, pieces, meta=pieces[0][:0], enforce_metadata=False)

    return cut


@pytest.fixture(scope="package")
def staff():
    """Numbers, text, dates and gaps, sorted by the target, so that no partition has every class or level."""
    table, score = mixed_table(600)
    random = np.random.default_rng(1)
    noisy = score + random.normal(0, 0.6, 600)
    frame = table.to_pandas().assign(
        score=score,
        grade=np.array(["低", "中", "高"])[np.digitize(noisy, np.quantile(noisy, [0.3, 0.7]))],
        weight=random.integers(4, size=600),
    )
    return frame.sort_values(["grade", "score"], ignore_index=True)
