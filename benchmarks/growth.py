"""CPU seconds and peak extra memory at a usual size and at ten times it, beside the growth that the job needs.

Each figure comes from a fresh process on one thread, after a run at the usual size has loaded the compiled code.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from numba.core.event import install_recorder

from benchmarks.growth_cases import CASES, LARGE_BOOSTING, Shape, large_boosting
from benchmarks.memory import Peak
from benchmarks.printing import duration, markdown, size

MOST_BOOSTING_MEMORY = 1.5
"""In units of the table's size."""

_ONE_THREAD = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None
    had_to_compile: bool


def _cost(work: Callable[[], Any]) -> Cost:
    with install_recorder("numba:compile") as compiled, Peak() as peak:
        start = time.process_time()
        work()
        seconds = time.process_time() - start
    return Cost(seconds, peak.megabytes, bool(compiled.buffer))


def _cost_of_case(number: int, shape: Shape) -> Cost:
    warnings.simplefilter("ignore")
    case = CASES[number]
    with tempfile.TemporaryDirectory() as folder:
        case.prepare(case.shape, folder)()
        return _cost(case.prepare(shape, folder))


def _cost_of_large_boosting(form: str) -> Cost:
    large_boosting(form, LARGE_BOOSTING.rows // 20)()
    return _cost(large_boosting(form, LARGE_BOOSTING.rows))


def _in_fresh_process(function: Callable[..., Cost], *arguments: Any) -> Cost:
    """A large table may reach a kernel that the usual one didn't. The second try finds it compiled."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(["benchmarks.growth_cases", "haogua.estimators.auto.estimators", "pandas"])
    for _ in range(2):
        with ProcessPoolExecutor(1, context) as pool:
            cost = pool.submit(function, *arguments).result()
        if not cost.had_to_compile:
            break
    return cost


def _growth_cells(number: int) -> list[str]:
    case = CASES[number]
    larger = case.shape._replace(**{case.grows: 10 * getattr(case.shape, case.grows)})
    seconds, megabytes, _ = zip(
        *(_in_fresh_process(_cost_of_case, number, own) for own in (case.shape, larger)), strict=True
    )
    times, sizes = (" → ".join(map(text, figures)) for text, figures in ((duration, seconds), (size, megabytes)))
    usual = f"{getattr(case.shape, case.grows):,} {case.grows}"
    return [case.name, usual, times, f"{seconds[1] / seconds[0]:.1f}", case.needs, sizes.strip(" →")]


def _boosting_cells(form: str) -> list[str]:
    seconds, megabytes, _ = _in_fresh_process(_cost_of_large_boosting, form)
    if megabytes is None:
        return [form, duration(seconds), "", ""]
    share = megabytes / (4e-6 * LARGE_BOOSTING.rows * LARGE_BOOSTING.columns)
    return [
        form,
        duration(seconds),
        size(megabytes),
        f"**{share:.2f}**" if share > MOST_BOOSTING_MEMORY else f"{share:.2f}",
    ]


def _print_table(header: list[str], cells_of: Callable[[Any], list[str]], keys: list[Any]) -> None:
    if keys:
        print(markdown(header, []), flush=True)
        for key in keys:
            print(f"| {' | '.join(cells_of(key))} |", flush=True)
        print()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="run the work whose name contains any of these")
    only = parser.parse_args().only
    os.environ.update(_ONE_THREAD)
    numbers = [number for number, case in enumerate(CASES) if any(part in case.name for part in only)]
    header = ["Work", "Usual size", "CPU time, at 1× → 10×", "Factor", "The job needs", "Extra MB, at 1× → 10×"]
    _print_table(header, _growth_cells, numbers)
    name = f"Boosting {LARGE_BOOSTING.rows:,} × {LARGE_BOOSTING.columns} float32, from"
    forms = ["NumPy", "pandas", "polars"] if any(part in name for part in only) else []
    _print_table([name, "CPU time", "Extra MB", f"In tables (at most {MOST_BOOSTING_MEMORY})"], _boosting_cells, forms)


if __name__ == "__main__":
    main()
