"""Start or connect to the Dask cluster that a command runs on."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import joblib
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from haogua.distributed.waiting import translate_failures, wait_for_a_worker
from haogua.errors import InputError

_SECONDS_TO_CONNECT = 5
_LOOPBACK = "127.0.0.1"


def local_cluster(n_workers: int, **options: object) -> LocalCluster:
    """Workers that share this machine's cores and memory. Every port is on loopback."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=max(1, joblib.cpu_count() // n_workers),
        host=_LOOPBACK,
        dashboard_address=None,
        # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )


@contextmanager
def connected(scheduler: str | None, n_workers: int | None) -> Iterator[None]:
    """Send work to a scheduler, or else to new local workers. On leaving, by Ctrl-C too, that work is dropped."""
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # a failure is told once, in the user's language
        if scheduler is None:
            client = stack.enter_context(Client(stack.enter_context(local_cluster(n_workers or 1))))
        else:
            client = stack.enter_context(_client_of(scheduler))
        with translate_failures(client), joblib.parallel_config("dask"):
            if not client.nthreads():
                wait_for_a_worker(client)
            yield


def _client_of(address: str) -> Client:
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError, TypeError):
        raise InputError("distributed.unreachable", address=address) from None
