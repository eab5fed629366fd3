import threading

import pytest

from haogua.algorithms.runtime.threads import map_in_order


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
