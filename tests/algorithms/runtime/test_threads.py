import threading

import pytest

from haogua.algorithms.runtime.threads import map_in_order, run_team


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


def test_a_team_ends_when_its_leader_is_interrupted():
    started, stopped, ended = threading.Barrier(3, timeout=30), threading.Event(), []

    def task(number):
        started.wait()
        if number == 0:
            raise KeyboardInterrupt
        ended.append(stopped.wait(30))

    with pytest.raises(KeyboardInterrupt):
        run_team(task, 3, stopped.set)
    assert ended == [True, True]
