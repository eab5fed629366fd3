"""A helper process for `fit`, since compilation and fits on a small table hold Python's global interpreter lock.

If it fails, the main process does the work itself. It doesn't use `multiprocessing`, which would run the user's
`__main__` again, import from their folder, and print a traceback at Ctrl-C.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any


class SecondProcess:
    """Starts with its first job, and does its jobs in turn. Once stopped, it ignores further ones."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._results: SimpleQueue[bytes] = SimpleQueue()
        self._lock = threading.Lock()
        self._stopped = False

    def run(self, function: Callable[..., Iterable[object] | None], *arguments: object) -> None:
        """Anything that `function` yields becomes a `result`."""
        with self._lock, suppress(OSError):  # it couldn't start, or has ended
            if not self._stopped:
                self._process = self._process or self._start()
                _send((function, arguments), self._process.stdin)

    def result(self) -> Any:
        """Wait for the next result. None if the process has ended without it, or never began."""
        if self._process is None:
            return None
        if message := self._results.get():
            return pickle.loads(message)
        self._results.put(message)  # the end, for the next call too
        return None

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._process:
                with suppress(OSError), self._process as process:
                    process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-m", __name__]  # -P: import nothing from the user's folder
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        _listen(process.stdout, self._results, at_the_end=lambda: self._results.put(b""))
        _send((gc.set_threshold, gc.get_threshold()), process.stdin)
        return process


def _send(message: object, stream: Any) -> None:
    # Wrapped twice, so that a listener reads it at once, without importing what it holds.
    pickle.dump(pickle.dumps(message), stream)
    stream.flush()


def _listen(stream: Any, messages: SimpleQueue[bytes], at_the_end: Callable[[], None]) -> None:
    def listen() -> None:
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(stream))
        at_the_end()

    threading.Thread(target=listen, daemon=True).start()


def _serve(jobs_in: IO[bytes], results_out: IO[bytes]) -> None:
    jobs: SimpleQueue[bytes] = SimpleQueue()
    _listen(jobs_in, jobs, at_the_end=lambda: os._exit(0))  # so it can't outlive even a command that is killed
    while True:
        function, arguments = pickle.loads(jobs.get())
        for result in function(*arguments) or ():
            _send(result, results_out)


def _taken_over(descriptor: int, mode: str) -> IO[bytes]:
    """Duplicate a standard stream for private use, and point the original at the null device.

    A library's prints would garble the results. On Windows, loading one can wait for a read of standard input to end.
    """
    own = os.fdopen(os.dup(descriptor), mode)
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return own


if __name__ == "__main__":
    try:
        _serve(_taken_over(0, "rb"), _taken_over(1, "wb"))
    finally:
        os._exit(1)  # Python's own exit would wait for the listener, which is inside a read
