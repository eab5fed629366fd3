import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from haogua.algorithms.blas import one_blas_thread
from haogua.algorithms.threads import map_in_order


def test_results_come_in_order_from_several_threads():
    together = threading.Barrier(3, timeout=30)

    def task(number):
        if number < 3:
            together.wait()
        return number * number

    assert list(map_in_order(task, range(50), 3)) == [number * number for number in range(50)]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(lambda number: 1 / (number - 7), range(50), 2))


def test_jobs_may_nest():
    assert list(map_in_order(lambda n: sum(map_in_order(abs, range(n), 2)), range(5), 2)) == [0, 0, 1, 3, 6]


def test_blas_is_held_until_the_last_holder_leaves():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with one_blas_thread():
            with one_blas_thread():
                pass
            assert blas_threads() <= {1}
        assert blas_threads() == before
