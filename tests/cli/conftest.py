import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from haogua.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def refusal(self):
        """The one message of a command that was given bad input."""
        [message] = [line for line in self.err.splitlines() if not line.startswith(("Note: ", "提示："))]
        assert (self.status, self.out) == (2, "")
        return message


@pytest.fixture
def haogua(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in English, in a folder that holds the penguins and the loans."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("COLUMNS", "400")
    # This process has its imports already, and would only wait for a second one to make its own.
    monkeypatch.setattr("haogua.workflows.fit.second_process.SecondProcess.run", lambda *job: None)
    for name in ("penguins.csv", "loan.csv"):
        shutil.copy(EXAMPLES / name, name)

    def run(line, *more):
        return Run(main([*line.split(), *more]), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def penguin_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "penguins.haogua"
    options = ["--target", "species", "--model", "boosting", "-o", str(path)]
    assert main(["fit", str(EXAMPLES / "penguins.csv"), *options]) == 0
    return path


@pytest.fixture
def fitted(haogua, penguin_model):
    """Puts `penguins.haogua` in the folder."""
    shutil.copy(penguin_model, "penguins.haogua")
