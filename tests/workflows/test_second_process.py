import os
import subprocess
import sys
import time

import pytest

from haogua.workflows.fit.second_process import SecondProcess


@pytest.fixture
def second():
    process = SecondProcess()
    yield process
    process.stop()


def test_results_come_in_order_and_printing_does_not_spoil_them(second):
    second.run(print, "noise", *range(10_000))
    second.run(map, bytes, [1, 1_000_000])
    second.run(range, 7, 8)
    assert [second.result() for _ in range(3)] == [bytes(1), bytes(1_000_000), 7]


def test_a_failure_ends_the_results_in_silence(second, capfd):
    second.run(map, int, ["1", "one", "2"])
    assert [second.result() for _ in range(3)] == [1, None, None]
    second.run(range, 1, 2)
    assert second.result() is None
    assert capfd.readouterr() == ("", "")


def test_a_stop_ends_a_job_and_no_other_starts(second):
    second.run(time.sleep, 3600)
    second.stop()
    second.run(range, 1, 2)
    assert second.result() is None


def test_a_process_that_cannot_start_gives_no_results(second, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", os.fspath(tmp_path / "absent"))
    second.run(range, 1, 2)
    assert second.result() is None


def test_nothing_is_imported_from_the_users_folder(second, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "queue.py").write_text("raise SystemExit")
    second.run(range, 1, 2)
    assert second.result() == 1


def test_a_busy_process_ends_when_its_command_dies():
    # Here it shares the command's standard error, which closes only when both have gone.
    program = (
        "import os, subprocess, time; from haogua.workflows.fit.second_process import SecondProcess;"
        "subprocess.DEVNULL = None; second = SecondProcess(); second.run(range, 1, 2); second.run(time.sleep, 120);"
        "os._exit(second.result())"
    )
    command = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60, check=False)
    assert (command.returncode, command.stderr) == (1, b"")
