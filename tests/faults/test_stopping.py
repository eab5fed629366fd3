"""A command that is killed, interrupted or out of disk space leaves the earlier files whole."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

FIT = "fit loan.csv --target 类别 --model naive-bayes"
# The command stalls halfway through the model file, in a call that no signal handler can break.
STALLING = """
import sys, hashlib, haogua.storage.model_file as files
from haogua.cli.main import main
def stall(stream, *rest):
    stream.write(b"half"), stream.flush(), print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
files.write_archive = stall
sys.exit(main())
"""
# Windows sends Ctrl-C to a whole console, so there the command has one of its own, and presses the keys when told to.
PRESSING = """
import ctypes, os, threading, time
def press():
    while not os.path.exists("press"):
        time.sleep(0.05)
    os.rmdir("press")
    ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
threading.Thread(target=press, daemon=True).start()
"""


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture
def earlier(haogua):
    for name in "loan.haogua", "loan.html":
        Path(name).write_text("earlier")
    return contents()


def stopped_while_saving(by_ctrl_c):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if sys.platform == "win32":
        program, start = PRESSING + STALLING, {"creationflags": subprocess.CREATE_NO_WINDOW}
    else:  # the tests may be a background job
        program, start = STALLING, {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([sys.executable, "-c", program, *FIT.split()], text=True, **start, **pipes) as command:
        try:
            assert command.stdout.readline() == "\n"
            if not by_ctrl_c:
                command.kill()
            elif sys.platform == "win32":
                Path("press").mkdir()
            else:
                command.send_signal(signal.SIGINT)
            return command.communicate(timeout=60)[1], command.returncode
        finally:
            command.kill()


def test_a_kill_while_saving_leaves_the_earlier_files_under_their_names(earlier):
    stopped_while_saving(by_ctrl_c=False)
    assert {name: content for name, content in contents().items() if not name.endswith(".part")} == earlier


def test_ctrl_c_waits_for_no_compiled_code_and_leaves_nothing(earlier):
    said, status = stopped_while_saving(by_ctrl_c=True)
    assert (said.splitlines()[-1], status) == ("Stopped. No file was left half written.", 130)
    assert contents() == earlier


@pytest.mark.parametrize(
    "line",
    [
        FIT,
        f"{FIT} -o loan.haogua",
        "describe loan.csv -o loan.html",
        *(f"prepare penguins.csv -o out.{ending}" for ending in ("csv", "xlsx", "parquet")),
    ],
)
def test_a_full_disk_gets_one_message_and_changes_nothing(line, haogua, earlier, monkeypatch):
    resource = pytest.importorskip("resource", reason="Windows can't limit the size of a process's files")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a .pyc that the limit had cut short
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        run = haogua(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write" in run.refusal
    assert "free space" in run.refusal
    assert contents() == earlier
