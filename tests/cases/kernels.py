import numba

from haogua.algorithms.runtime.linking import KernelCompiler


def compiled(function):
    """Let Python call a function that is meant for kernels."""
    return numba.njit(pipeline_class=KernelCompiler, error_model="numpy")(function)
