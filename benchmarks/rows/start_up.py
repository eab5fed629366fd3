"""Whole commands, in units of the time to import scikit-learn's ensembles."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Contender, Row

_PENGUINS = str(Path(__file__).parents[2] / "examples" / "penguins.csv")
_DEFAULT_FIT = ["fit", _PENGUINS, "--target", "species", "-o", "penguins.haogua"]
_FIT = [*_DEFAULT_FIT, "--model", "boosting"]


def _contenders(arguments: list[str], *, first_ever: bool = False) -> dict[str, Contender]:
    folder = tempfile.TemporaryDirectory()
    haogua = shutil.which("haogua", path=Path(sys.executable).parent) or "haogua"

    def run(*command: str) -> None:
        empty = tempfile.mkdtemp(dir=folder.name)
        caches = {"HAOGUA_CACHE_DIR": empty, "MPLCONFIGDIR": empty} if first_ever else {}
        subprocess.run(command, cwd=folder.name, env=os.environ | caches, check=True, capture_output=True)

    warm_up = _FIT if arguments[0] == "predict" else ["--version"]
    return {
        "haogua": Contender(partial(run, haogua, *arguments), set_up=partial(run, haogua, *warm_up)),
        "import sklearn": Contender(partial(run, sys.executable, "-c", "import sklearn.ensemble")),
    }


ROWS = [
    Row("haogua --help", partial(_contenders, ["--help"]), 0.3, 0.2, cost=True),
    Row("haogua fit, one model", partial(_contenders, _FIT), 4, 2.5, cost=True),
    Row("haogua fit, first run ever", partial(_contenders, _FIT, first_ever=True), 25, 12, cost=True, cold=True),
    Row("haogua fit, default", partial(_contenders, _DEFAULT_FIT), 10, 5, cost=True),
    Row(
        "haogua fit, default, first run ever",
        partial(_contenders, _DEFAULT_FIT, first_ever=True),
        50,
        25,
        cost=True,
        cold=True,
    ),
    Row("haogua predict", partial(_contenders, ["predict", "penguins.haogua", _PENGUINS]), 2, 1.3, cost=True),
]
