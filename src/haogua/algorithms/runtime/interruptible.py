"""Let Ctrl-C through while a library makes one long compiled call."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context

from haogua.algorithms.runtime.blas import Result, inherit_blas_limit

# On Windows a wait without a limit doesn't notice Ctrl-C.
_POLL_SECONDS = 0.2


def interruptibly(job: Callable[[threading.Event], Result]) -> Result:
    """Run a job on a thread that the interpreter won't wait for. The event tells the job that nobody is waiting."""
    result: Future[Result] = Future()
    abandoned = threading.Event()

    def run() -> None:
        try:
            result.set_result(job(abandoned))
        except Exception as error:
            result.set_exception(error)

    try:
        threading.Thread(target=copy_context().run, args=[inherit_blas_limit(run)], daemon=True).start()
        while not wait([result], _POLL_SECONDS).done:
            pass
    finally:
        abandoned.set()
    return result.result()
