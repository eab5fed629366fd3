"""Holding BLAS to one thread, since its own threads change the last bits of a result with their number."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  SciPy brings its own BLAS, which must be loaded before it can be found
from threadpoolctl import ThreadpoolController


class _Holders:
    """The limit is the whole process's, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0
        self.limit: Any = None


_holders = cache(_Holders)
_controller = cache(ThreadpoolController)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holders.cache_clear)
_holders()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. For speed, spread fixed blocks over `threads.map_in_order` inside it."""
    holders = _holders()
    with holders.lock:
        if holders.count == 0:
            holders.limit = _controller().limit(limits=1, user_api="blas")
        holders.count += 1
    try:
        yield
    finally:
        with holders.lock:
            holders.count -= 1
            if holders.count == 0:
                holders.limit.restore_original_limits()
