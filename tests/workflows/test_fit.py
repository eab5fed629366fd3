from pathlib import Path
from threading import Event

import pytest

import haogua as hg
from haogua.algorithms.runtime.progress import Callbacks, FitCancelled, using_callbacks
from haogua.workflows.common.recipe import Progress, Recipe
from haogua.workflows.fit.report import fit_figures, fit_report
from haogua.workflows.fit.run import fit

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_frame_gives_the_result_of_its_file(library):
    table, recipe = hg.read_table(PENGUINS), Recipe("species", "logistic", drop=("sex",))
    from_file, from_frame = fit(PENGUINS, recipe), fit(table.to_pandas() if library == "pandas" else table, recipe)
    assert fit_figures(from_frame)["metrics"] == pytest.approx(fit_figures(from_file)["metrics"])
    assert from_frame.model.coef_ == pytest.approx(from_file.model.coef_)
    page = fit_report(from_frame).to_html("en")
    assert "read from a data frame" in page
    assert "read_table" not in page


def test_progress_counts_the_stages_in_order():
    stages = []
    fit(PENGUINS, Recipe("species", "naive-bayes"), Progress(on_stage=lambda stage, *counts: stages.append(counts)))
    assert stages[1:] == [(done, 7) for done in range(7)]


def test_a_cancelled_fit_starts_no_further_stage():
    cancel, stages = Event(), []
    progress = Progress(on_stage=lambda stage, *counts: stages.append(stage.key) or cancel.set())
    with pytest.raises(FitCancelled):
        fit(PENGUINS, Recipe("species", "naive-bayes"), progress, cancel)
    assert stages == ["command.reading"]


@pytest.mark.parametrize("model", ["boosting", "auto"])
def test_a_solver_stops_at_its_next_step(model):
    cancel, steps = Event(), []
    callbacks = Callbacks(on_step=lambda done, total: steps.append(done) or cancel.set())
    with using_callbacks(callbacks), pytest.raises(FitCancelled):
        fit(PENGUINS, Recipe("species", model, {"n_jobs": 1}), cancel=cancel)
    assert len(steps) == 1
