"""Compiling on an idle core what a first `fit` will need later.

Numba compiles one kernel at a time, in Python. So a second process fits the same kinds of model to a made-up table, and
the command finds their kernels in the disk cache. Nothing depends on it: what isn't there in time is compiled as usual.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from haogua.workflows.models import AUTO_MODEL

_FOR_A_REPORT = ("cart",)
# A comparison starts with boosting, which is the longest to compile, and next reaches the last of these.
_FOR_A_COMPARISON = ("cart", "forest", "svm", "mlp", "knn")
_ROWS, _COLUMNS = 120, 4


@contextmanager
def compiling_ahead(model: str) -> Iterator[None]:
    """Start the second process if anything has to be compiled in this context, and end it with the context."""
    from haogua.algorithms.progress import current_watcher, watched_by
    from haogua.estimators.parameters import threads_of

    watcher, first_time, has_idle_core = current_watcher(), threading.Lock(), threads_of(None) > 1

    def on_compile() -> None:
        watcher.on_compile()
        if has_idle_core and first_time.acquire(blocking=False):
            with suppress(OSError):
                process = ending.enter_context(start(_FOR_A_COMPARISON if model == AUTO_MODEL else _FOR_A_REPORT))
                ending.callback(process.kill)

    with ExitStack() as ending, watched_by(replace(watcher, on_compile=on_compile)):
        yield


def start(families: Sequence[str]) -> "subprocess.Popen[bytes]":
    """The process ends when its standard input closes, so it can't outlive even a command that is killed."""
    command = [sys.executable, "-P", "-m", __name__, *families]  # -P: import nothing from the user's folder
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def rehearse(families: Sequence[str]) -> None:
    import numpy as np

    from haogua.workflows.models import build_model

    X = np.random.default_rng(0).standard_normal((_ROWS, _COLUMNS))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    for family in families:
        build_model(AUTO_MODEL, "classify", {"candidates": [family], "n_jobs": 1}, 0).fit(X, y)
    build_model("cart", "classify", {}, 0).fit(X, y).contributions(X)


def _leave_with_the_command() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_the_command, daemon=True).start()
    gc.disable()
    rehearse(sys.argv[1:])
