import _thread
import threading

import pytest

from haogua.algorithms.runtime.interruptible import interruptibly


def test_results_and_errors_come_back():
    assert interruptibly(lambda abandoned: (7, abandoned.is_set())) == (7, False)
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda abandoned: 1 / 0)


def test_ctrl_c_returns_before_the_job_does_and_tells_it():
    told = threading.Event()

    def job(abandoned):
        _thread.interrupt_main()
        if abandoned.wait(60):
            told.set()

    with pytest.raises(KeyboardInterrupt):
        interruptibly(job)
    assert told.wait(60)
