"""The decorators that compile kernels with Numba.

Kernels release the GIL and allocate nothing: their callers pass in every array. That lets Numba leave out
reference counting, whose atomic updates would make threads fight over the arrays that they share.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from haogua.algorithms.runtime.caching import KernelCache
from haogua.algorithms.runtime.linking import Function, KernelCompiler, register_callee
from haogua.algorithms.runtime.progress import current_callbacks

unsigned = cast("Callable[[Any], int]", np.uint64)
"""Marks an index as not negative, which spares Numba's test for counting from the end."""

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    dispatcher.targetctx = _context_for_loading()
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return register_callee(function, _OPTIONS)


def inline(function: Function) -> Function:
    """Like `inner`, for a few lines that sit in a hot loop."""
    return register_callee(function, _OPTIONS, always_inline=True)


def strict(function: Function) -> Function:
    """Like `inline`, for arithmetic whose order matters. Others are regrouped too when a `reduction` calls them."""
    return register_callee(function, _OPTIONS | {"fastmath": False}, always_inline=True)


def reduction(function: Function) -> Function:
    """Like `inner`, but sums may be regrouped so that they vectorise. The grouping is fixed when it is compiled."""
    return register_callee(function, _OPTIONS | {"fastmath": {"reassoc", "contract"}}, alone=True)


@cache
def _context_for_loading() -> Any:
    """Before reading its cache, Numba imports all that it can compile, in 0.2 s. Only compiling needs that."""
    context = cpu_target.target_context
    return context.subtarget(refresh=lambda: rtsys.initialize(context))


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("haogua."):
            current_callbacks().on_compile()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
