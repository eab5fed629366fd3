"""Silencing haogua's warnings in one place leaves them on everywhere else."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import haogua as hg
from haogua.algorithms.runtime.threads import run_all
from haogua.errors import HaoguaWarning, quietly, warn, warnings_to

_PATIENCE = 120


def test_a_warning_points_at_the_caller():
    def library():
        warn(HaoguaWarning("svm.not_converged"), stacklevel=2)

    with pytest.warns(HaoguaWarning) as caught:
        exec(compile("library()", "users_script.py", "exec"), {"library": library})
    assert caught[0].filename == "users_script.py"


def test_a_listener_hears_the_pools_threads_but_not_what_is_quiet():
    together, heard = threading.Barrier(2, timeout=_PATIENCE), []

    def task(text):
        together.wait()
        warn(HaoguaWarning(text), stacklevel=1)

    with warnings_to(heard.append):
        with quietly():
            run_all(task, ["a", "b"], 2)
        run_all(task, ["c", "d"], 2)
    assert sorted(map(str, heard)) == ["c", "d"]


def test_two_comparisons_at_once_silence_only_themselves():
    """The first to start is the first to end, which is the order that `catch_warnings` can't undo."""
    inside, may_end = ([threading.Event(), threading.Event()] for _ in range(2))

    class Waiting(hg.Ridge):
        def _learn(self, training):
            inside[int(self.alpha)].set()
            assert may_end[int(self.alpha)].wait(_PATIENCE)
            warn(HaoguaWarning("a fold"), stacklevel=1)
            return super()._learn(training)

    X = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.warns(HaoguaWarning) as caught, ThreadPoolExecutor(2) as pool:
        fits = []
        for number in range(2):
            auto = hg.AutoRegressor(candidates=[("waiting", Waiting(number))], n_jobs=1, random_state=0)
            fits.append(pool.submit(auto.fit, X, X[:, 0]))
            assert inside[number].wait(_PATIENCE)
        warn(HaoguaWarning("meanwhile"), stacklevel=1)
        for fit, event in zip(fits, may_end, strict=True):
            event.set()
            fit.result()
        warnings.warn("afterwards", stacklevel=1)
    assert [str(each.message) for each in caught] == ["meanwhile", "afterwards"]
