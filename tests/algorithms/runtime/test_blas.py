"""BLAS is held to one thread on whichever thread asks, and is always given back as it was."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import haogua as hg
from haogua.algorithms.runtime import blas
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.interruptible import interruptibly
from haogua.algorithms.runtime.threads import map_in_order


def limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def users_limit():
    """The main thread sets it, so threadpoolctl lets no other thread change it."""
    blas._libraries()
    with threadpool_limits(3, "blas"):
        if limits() != {3}:
            pytest.skip("this BLAS has no limit to set")
        yield


class Holder:
    """A thread that stays inside the limit until it is told to leave."""

    def __init__(self):
        self._thread, self._stack = ThreadPoolExecutor(1), ExitStack()
        self.run(lambda: self._stack.enter_context(one_blas_thread()))

    def run(self, function):
        return self._thread.submit(function).result()

    def leave(self):
        self.run(self._stack.close)
        self._thread.shutdown()


def test_the_limit_nests_and_is_lifted_after_an_error():
    with pytest.raises(ZeroDivisionError), one_blas_thread():
        with one_blas_thread():
            pass
        assert limits() == {1}
        raise ZeroDivisionError
    assert limits() == {3}


def test_the_first_thread_in_may_be_the_first_out():
    first, second = Holder(), Holder()
    assert first.run(limits) == {1}
    first.leave()
    assert second.run(limits) == {1}
    second.leave()
    assert limits() == {3}


def test_a_users_limit_that_ends_during_a_fit_is_not_brought_back():
    with threadpool_limits(2, "blas"):
        holder = Holder()
    holder.leave()
    assert limits() == {3}


def test_afterwards_any_thread_of_the_users_can_set_a_limit():
    def own_limit():
        with threadpool_limits(2, "blas"):
            return limits()

    with one_blas_thread():
        pass
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(own_limit).result() == {2}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_does_not_inherit_another_threads_limit():
    holder = Holder()
    if (child := os.fork()) == 0:
        os._exit(max(limits()))
    holder.leave()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


def test_a_limit_for_each_thread_reaches_the_threads_that_help(monkeypatch):
    class Mkl:
        """As MKL_Set_Num_Threads_Local: 0 follows the process, and the replaced value is returned."""

        internal_api = "mkl"

        def __init__(self):
            self.own = {}

        @property
        def num_threads(self):
            return self.own.get(threading.get_ident()) or 8

        def set_num_threads(self, count):
            replaced, self.own[threading.get_ident()] = self.own.get(threading.get_ident(), 0), count
            return replaced

    mkl, together, ended = Mkl(), threading.Barrier(2, timeout=120), threading.Semaphore(0)
    restore = blas._restore
    monkeypatch.setattr(blas, "_libraries", lambda: [mkl])
    monkeypatch.setattr(blas, "_restore", lambda own: (restore(own), ended.release()))

    def limit_beside_another(_):
        together.wait()
        return mkl.num_threads

    assert list(map_in_order(limit_beside_another, range(2), 2)) == [8, 8]
    with one_blas_thread():
        assert list(map_in_order(limit_beside_another, range(2), 2)) == [1, 1]
        assert interruptibly(lambda _: mkl.num_threads) == 1
        assert ended.acquire(timeout=120) and ended.acquire(timeout=120)  # a helper leaves after its last result
    assert set(mkl.own.values()) == {0}


def test_fits_on_any_thread_give_the_same_bits():
    X = np.random.default_rng(0).normal(size=(3000, 300))
    first = hg.PCA(20).fit(X).components_
    with ThreadPoolExecutor(2) as pool:
        for other in pool.map(lambda _: hg.PCA(20).fit(X).components_, range(4)):
            np.testing.assert_array_equal(other, first)
    assert limits() == {3}
