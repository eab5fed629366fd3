"""Running a library in a subprocess: polars after a fork or with a process-wide setting, and one that may crash."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import polars as pl

T = TypeVar("T")

_IMPORTING_PROCESS = os.getpid()
_SECONDS_FOR_POLARS = 1


def polars_would_deadlock() -> bool:
    """Whether this process was forked after polars started its thread pool. Work for that pool would never finish."""
    is_worker = multiprocessing.parent_process() and multiprocessing.get_start_method(allow_none=True) == "fork"
    return bool(is_worker or os.getpid() != _IMPORTING_PROCESS) and _probe(os.getpid()).is_alive()


@cache
def _probe(process: int) -> threading.Thread:
    probe = threading.Thread(target=lambda: pl.read_csv(b"a\n1\n").select(pl.len()), daemon=True)
    probe.start()
    probe.join(_SECONDS_FOR_POLARS)
    return probe


def in_new_process(work: Callable[[], T], **variables: str) -> T:
    """Return or raise what `work` does. multiprocessing would refuse, since a pool's worker may have no children."""
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps(work),
        stdout=subprocess.PIPE,
        env=environment,
        check=True,
    )
    outcome: T | Exception = pickle.loads(done.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _serve() -> None:
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except Exception as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
