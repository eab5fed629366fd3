import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from haogua.algorithms.runtime import jit
from haogua.algorithms.runtime.linking import KernelCompiler


@jit.inline
def capped(value, most):
    return value if value < most else most


@jit.inner
def capped_sum(values, most):
    total = 0.0
    for value in values:
        total += capped(value, most)
    return total


@jit.reduction
def regrouped_sum(values):
    return capped_sum(values, 1e300)


def caller(values):
    return capped_sum(values, 1) + capped_sum(values, 2) + capped(values[0], 0.5) + regrouped_sum(values)


@pytest.mark.parametrize("options", [{"pipeline_class": KernelCompiler}, {}])
def test_merged_functions_return_what_python_does(options):
    values = np.random.default_rng(0).normal(size=100) * 3
    assert numba.njit(**options)(caller)(values) == pytest.approx(caller(values), rel=1e-12)


def test_a_function_that_a_reduction_has_called_keeps_its_order_for_others():
    values = np.tile([1e16, 1.0, -1e16, 1.0], 64)
    numba.njit(pipeline_class=KernelCompiler)(lambda values: regrouped_sum(values))(values)
    in_order = numba.njit(pipeline_class=KernelCompiler)(lambda values: capped_sum(values, 1e300))
    assert in_order(values) == capped_sum(values, 1e300) == 1


def test_a_cached_kernel_runs_without_numbas_library_of_functions(tmp_path):
    program = (
        "import sys, numpy as np; from haogua.algorithms.neural.optimizers import OptimizerParams, optimizer_step;"
        "one = np.ones(1, np.float32); params = OptimizerParams(True, 0.5, 0.9, False, 0.999, 1e-8);"
        "optimizer_step(params, 1, one, one.copy(), np.zeros(1), np.zeros(1), 1, 0.0);"
        "print(f'{one[0]:.3f}', 'numba.np.linalg' in sys.modules)"
    )
    environment = os.environ | {"HAOGUA_CACHE_DIR": str(tmp_path)}
    outputs = [subprocess.check_output([sys.executable, "-c", program], env=environment).split() for _ in range(2)]
    assert outputs == [[b"0.500", b"True"], [b"0.500", b"False"]]


_AFTER_ANOTHER_KERNEL = """
import sys, numba, numpy as np
from haogua.algorithms.data.distances import squared_distances
if sys.argv[1] == "after":
    numba.njit(lambda x: x**2, error_model="numpy")(1.5)
points = np.random.default_rng(0).normal(size=(50, 9))
print(squared_distances(points, points).tobytes().hex())
"""


def test_a_reduction_does_not_depend_on_what_was_compiled_before_it(tmp_path):
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", _AFTER_ANOTHER_KERNEL, order],
            env=os.environ | {"HAOGUA_CACHE_DIR": str(tmp_path / order)},
        )
        for order in ("first", "after")
    ]
    assert outputs[0] == outputs[1]
