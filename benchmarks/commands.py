"""CPU time, peak memory and the progress bar of `cluster`, `embed` and `predict`, on large made-up tables.

Run `python -m benchmarks.commands`, with words to choose cases by name. It needs Linux or macOS. Each command runs
under a pseudo-terminal, after a run on a smaller table that compiles its kernels.
"""

import argparse
import multiprocessing
import os
import pty
import re
import subprocess
import sys
import tempfile
import time
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

_HAOGUA = [sys.executable, "-c", "import sys; from haogua.cli.main import main; sys.exit(main())"]
_WARM_UP_ROWS = 6000
_HEADER = ["Command", "CPU s", "Goal", "Peak MB", "Goal", "Longest standstill, s", "Steps back"]


class Case(NamedTuple):
    command: str
    kind: str
    rows: int
    goal_seconds: int | None = None
    goal_megabytes: int | None = None

    @property
    def name(self) -> str:
        return f"{self.command}, {self.kind}, {self.rows:,} rows"


CASES = [
    Case("cluster", "clusters", 20_000, 15),
    Case("cluster", "noise", 20_000, 15),
    Case("cluster", "categories", 20_000, 15),
    Case("cluster", "clusters", 200_000, None, 1000),
    Case("cluster", "noise", 200_000, None, 1000),
    Case("cluster", "categories", 200_000, None, 1000),
    Case("embed", "clusters", 20_000),
    Case("embed", "noise", 20_000),
    Case("embed", "categories", 20_000),
    Case("predict", "workbook", 100_000, 12, 500),
]


def write_table(kind: str, rows: int, path: Path) -> None:
    """30 columns with five clusters, with none, or with five and ten category columns; or a workbook's 25."""
    import numpy as np
    import polars as pl

    from haogua.tables import writing

    rng = np.random.default_rng(0)
    centres, cluster = 3 * rng.standard_normal((5, 30)), rng.integers(5, size=rows)
    numbers = (rng.standard_normal((rows, 30)) + (kind != "noise") * centres[cluster]).round(4)
    columns = {f"x{n}": column for n, column in enumerate(numbers.T)}
    levels = pl.Series([f"level {n}" for n in range(30)])
    if kind in ("categories", "workbook"):
        for n in range(20, 30):
            columns[f"x{n}"] = levels.gather(np.where(rng.random(rows) < 0.6, cluster, rng.integers(30, size=rows)))
    if kind == "workbook":
        columns = {name: columns[name] for name in [f"x{n}" for n in (*range(12), *range(20, 26))]}
        columns |= {f"count{n}": rng.poisson(20, rows) for n in range(3)}
        columns |= {
            "id": [f"C{n:07}" for n in range(rows)],
            "day": np.datetime64("2020-01-01") + rng.integers(1500, size=rows),
            "flag": rng.random(rows) < 0.3,
            "y": np.where(numbers[:, 0] + rng.standard_normal(rows) > 0, "yes", "no"),
        }
    writing.write_table(pl.DataFrame(columns), path)


def table(kind: str, rows: int, folder: Path) -> str:
    path = folder / f"{kind}_{rows}.{'xlsx' if kind == 'workbook' else 'csv'}"
    if not path.exists():  # in a process of its own, since a child's peak memory starts from its parent's
        writer = multiprocessing.get_context("spawn").Process(target=write_table, args=(kind, rows, path))
        writer.start()
        writer.join()
    return path.name


def run(words: list[str], folder: Path) -> tuple[float, float, float, int]:
    """CPU seconds, peak megabytes, the longest time for which the bar shows one percentage, and how often it falls."""
    ours, theirs = pty.openpty()
    terminal = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    child = subprocess.Popen([*_HAOGUA, *words], cwd=folder, env=terminal, stdout=subprocess.DEVNULL, stderr=theirs)
    os.close(theirs)
    shown, text = [], b""
    while chunk := _read(ours):
        text += chunk
        shown += [(int(percent), time.perf_counter()) for percent in re.findall(rb"(\d+)%\x1b", chunk)]
    os.close(ours)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(text.decode(errors="replace")[-2000:])
    changes = [next(same) for _, same in groupby(shown, lambda each: each[0])] + shown[-1:]
    standstill = max((later[1] - earlier[1] for earlier, later in pairwise(changes)), default=0)
    steps_back = sum(later[0] < earlier[0] for earlier, later in pairwise(changes))
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return usage.ru_utime + usage.ru_stime, megabytes, standstill, steps_back


def _read(terminal: int) -> bytes:
    try:
        return os.read(terminal, 1 << 16)
    except OSError:  # how Linux says that the child has closed it
        return b""


def words_for(case: Case, rows: int, folder: Path) -> list[str]:
    name = table(case.kind, rows, folder)
    if case.command != "predict":
        return [case.command, name, "-o", "result.csv"]
    if not (folder / "model.haogua").exists():
        training = table(case.kind, _WARM_UP_ROWS, folder)
        run(["fit", training, "--target", "y", "--model", "boosting", "-o", "model.haogua"], folder)
    return ["predict", "model.haogua", name, "-o", "result.xlsx"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names have one of these")
    parser.add_argument("--folder", type=Path, help="keep the tables here")
    parser.add_argument("--no-warm-up", action="store_true", help="the kernels are compiled already")
    arguments = parser.parse_args()
    print(f"| {' | '.join(_HEADER)} |\n{'|---' * len(_HEADER)}|", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder, is_warm = arguments.folder or Path(temporary), set()
        for case in CASES:
            if arguments.words and not any(word in case.name for word in arguments.words):
                continue
            if not (arguments.no_warm_up or case[:2] in is_warm):
                run(words_for(case, _WARM_UP_ROWS, folder), folder)
                is_warm.add(case[:2])
            seconds, megabytes, standstill, steps_back = run(words_for(case, case.rows, folder), folder)
            cells = [f"{seconds:.1f}", case.goal_seconds or "", f"{megabytes:.0f}", case.goal_megabytes or ""]
            print("|", " | ".join(map(str, [case.name, *cells, f"{standstill:.1f}", steps_back])), "|", flush=True)


if __name__ == "__main__":
    main()
