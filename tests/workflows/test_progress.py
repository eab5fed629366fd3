import numpy as np
import polars as pl
import pytest
import rich.progress

from haogua.algorithms.runtime.progress import Callbacks, progress_between, progress_part, report_step, using_callbacks
from haogua.cli.console import Console
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.unsupervised.cluster import cluster_table
from haogua.workflows.unsupervised.embed import embed_table
from haogua.workflows.unsupervised.options import Request


def shares_reported(workflow, n_rows, folder, *arguments):
    """The share of the whole that each stage and step reports, before the console has a say."""
    random, shares, stage = np.random.default_rng(0), [], [0, 1]
    columns = {f"x{n}": random.normal(size=n_rows) for n in range(3)}
    columns |= {name: random.choice(list("abcd"), n_rows) for name in "uv"}
    pl.DataFrame(columns).write_csv(folder / "table.csv")

    def on_step(done, total):
        shares.append(round((stage[0] + done / total) / stage[1], 9))

    def on_stage(name, *counts):
        stage[:] = counts
        on_step(0, 1)

    with using_callbacks(Callbacks(on_step)):
        workflow(str(folder / "table.csv"), *arguments, ReadOptions(), on_stage=on_stage)
    return shares


@pytest.mark.parametrize("method", ["kmeans", "mixture", "agglomerative"])
def test_the_progress_of_cluster_never_decreases(method, tmp_path):
    shares = shares_reported(cluster_table, 120, tmp_path, Request(method), None)
    assert shares == sorted(shares)
    assert len(set(shares)) > 10


@pytest.mark.parametrize("method", ["tsne", "isomap"])
def test_the_progress_of_embed_moves_during_the_search_for_neighbours(method, tmp_path):
    settings = {"n_jobs": 1} | ({"max_iter": 1} if method == "tsne" else {"n_landmarks": 20})
    shares = shares_reported(embed_table, 4200, tmp_path, Request(method, settings=settings))
    assert shares == sorted(shares)
    assert len({share for share in shares if 0 < share < 0.22}) == 2


def test_parts_nest_and_end_at_their_stop():
    shares = []
    with using_callbacks(Callbacks(lambda done, total: shares.append(done / total))), progress_between(0.5, 1):
        with progress_part(0, 2):
            report_step(1, 4)
        report_step(9, 8)
    assert shares == [0.5625, 0.75, 1, 1]


def test_the_bar_waits_for_a_solver_that_starts_again(monkeypatch):
    shown = []
    monkeypatch.setattr(rich.progress.Progress, "update", lambda *_, **fields: shown.append(fields.get("completed")))
    with Console("en").progress() as begin:
        begin(Phrase("command.reading"), 0, 2)
        report_step(1, 2)
        report_step(1, 10)
        begin(Phrase("command.reporting"), 1, 2)
    assert [share for share in shown if share is not None] == [0, 0.25, 0.25, 0.5]
