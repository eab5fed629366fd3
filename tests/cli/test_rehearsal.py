import sys

import pytest

from haogua.algorithms.progress import Watcher, current_watcher, watched_by
from haogua.cli import rehearsal


@pytest.fixture
def started(monkeypatch):
    """The second processes of a command that has two cores."""
    processes, start = [], rehearsal.start

    def noted(families):
        processes.append(start(families))
        return processes[-1]

    monkeypatch.setattr(rehearsal, "start", noted)
    monkeypatch.setattr("haogua.estimators.parameters.threads_of", lambda n_jobs: 2)
    return processes


def test_nothing_starts_when_nothing_is_compiled(started):
    with rehearsal.compiling_ahead("auto"):
        current_watcher().on_step(1, 2)
    assert started == []


def test_nothing_starts_on_a_single_core(started, monkeypatch):
    monkeypatch.setattr("haogua.estimators.parameters.threads_of", lambda n_jobs: 1)
    with rehearsal.compiling_ahead("auto"):
        current_watcher().on_compile()
    assert started == []


def test_one_process_starts_and_an_interrupt_ends_it(started):
    heard = []

    def interrupted():
        with watched_by(Watcher(on_compile=lambda: heard.append(1))), rehearsal.compiling_ahead("auto"):
            current_watcher().on_compile()
            current_watcher().on_compile()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    [process] = started
    assert process.returncode not in (None, 0)
    assert heard == [1, 1]


def test_the_process_leaves_when_its_command_is_gone():
    with rehearsal.start(["no such family, which would fail"]) as process:
        process.stdin.close()
        assert process.wait(60) == 0


def test_the_process_imports_nothing_from_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    with rehearsal.start([]) as process:
        assert process.wait(300) == 0


def test_a_fit_goes_on_where_no_process_can_start(started, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with rehearsal.compiling_ahead("boosting"):
        current_watcher().on_compile()
    assert started == []
