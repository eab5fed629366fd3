from pathlib import Path

import pytest

import haogua as hg
from haogua.algorithms.runtime.progress import Callbacks, current_callbacks, using_callbacks
from haogua.workflows.common.recipe import Recipe, Steps
from haogua.workflows.fit import shared_folds
from haogua.workflows.fit.precompile import precompiling
from haogua.workflows.fit.report import fit_figures
from haogua.workflows.fit.run import fit
from haogua.workflows.fit.second_process import SecondProcess

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
QUICK = {"candidates": ["logistic", "cart"]}


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)


@pytest.fixture
def jobs(monkeypatch):
    """The names of what a second process is asked to do. None starts."""
    names = []
    monkeypatch.setattr(SecondProcess, "run", lambda self, function, *arguments: names.append(function.__name__))
    return names


def test_one_model_gets_a_second_process_only_once_something_is_compiled(jobs):
    heard = []
    with using_callbacks(Callbacks(on_compile=lambda: heard.append(list(jobs)))), precompiling(Recipe("y", "boosting")):
        for _ in range(3):
            current_callbacks().on_compile()
    assert heard == [[], ["_precompile"], ["_precompile"]]


@pytest.mark.parametrize(("cores", "settings"), [(1, {}), (2, {"n_jobs": 1})])
def test_nothing_starts_for_a_single_core(monkeypatch, cores, settings):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    with precompiling(Recipe("y", "auto", settings)) as second:
        second.run(range, 1, 2)
        assert second.result() is None


def test_an_interrupt_ends_the_process():
    with pytest.raises(KeyboardInterrupt), precompiling(Recipe("y", "auto")) as second:
        raise KeyboardInterrupt
    assert second.result() is None


def test_shared_folds_give_the_same_result_as_one_process(monkeypatch):
    recipe = Recipe("species", settings=QUICK, steps=Steps(impute="median"), group="year")
    received, result = [], SecondProcess.result
    monkeypatch.setattr(SecondProcess, "result", lambda self: received.append(result(self)) or received[-1])
    shared = fit(PENGUINS, recipe)
    assert [type(model[-1]) for model in received] == [hg.AutoClassifier] * 2
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    alone = fit(PENGUINS, recipe)
    assert (shared.scored.validation.outcomes.scores == alone.scored.validation.outcomes.scores).all()
    assert fit_figures(shared) == fit_figures(alone)


@pytest.mark.parametrize(
    ("time_limit", "most_cells", "asked"),
    [(None, 10_000, ["map", "exit"]), (60, 10_000, ["exit"]), (None, 99, ["exit"])],
)
def test_only_a_small_table_without_a_time_limit_is_shared_and_no_fold_is_lost(
    jobs, monkeypatch, time_limit, most_cells, asked
):
    monkeypatch.setattr(shared_folds, "_MAX_CELLS", most_cells)
    recipe = Recipe("species", settings={"candidates": ["naive-bayes"]}, time_limit=time_limit)
    assert len(fit(PENGUINS, recipe).scored.validation.rows) == 344
    assert jobs == ["_precompile", *asked]
