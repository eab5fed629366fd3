"""The CPU time of the default `haogua fit` on tables of awkward shapes: `python -m benchmarks.auto_shapes`.

The unit is the CPU time of `python -c "import sklearn.ensemble"`. The tables are simulated. It needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import run
from benchmarks.printing import markdown

# Rows, number columns, category columns, classes (0 for a number), and the goal.
SHAPES = {
    "20,000 × 24, mixed": (20_000, 16, 8, 2, 12),
    "20,000 × 24, mixed, regression": (20_000, 16, 8, 0, 12),
    "250 × 4,000": (250, 4000, 0, 2, 20),
    "250 × 4,000, regression": (250, 4000, 0, 0, 20),
    "10,000 × 20, 99 classes": (10_000, 20, 0, 99, 30),
}


def simulated(n_rows: int, n_numbers: int, n_categories: int, n_classes: int) -> pl.DataFrame:
    """The target follows ten of the numbers, a product of two, and the categories, which have 3 to 60 levels."""
    random = np.random.default_rng(0)
    numbers, n_scores = random.normal(size=(n_rows, n_numbers)).round(3), n_classes if n_classes > 2 else 1
    terms = np.column_stack([numbers[:, :10], numbers[:, 0] * numbers[:, 1]])
    scores = terms @ random.normal(size=(11, n_scores)) + random.logistic(size=(n_rows, n_scores))
    columns = {f"x{number}": column for number, column in enumerate(numbers.T)}
    for number, n_levels in enumerate(np.geomspace(3, 60, n_categories).astype(int)):
        codes = random.integers(n_levels, size=n_rows)
        columns[f"c{number}"] = np.char.add("level ", codes.astype(str))
        scores += random.normal(0, 0.5, (n_levels, n_scores))[codes]
    labels = scores.argmax(axis=1) if n_classes > 2 else (scores[:, 0] > 0).astype(int)
    return pl.DataFrame(columns | {"y": np.char.add("class ", labels.astype(str)) if n_classes else scores[:, 0]})


def unit_seconds() -> float:
    def once() -> float:
        usage = os.wait4(subprocess.Popen([sys.executable, "-c", "import sklearn.ensemble"]).pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    return float(np.median([once() for _ in range(5)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-warm-up", action="store_true", help="the kernels are compiled already")
    repeats, unit, rows = 1 if parser.parse_args().no_warm_up else 2, unit_seconds(), []
    with tempfile.TemporaryDirectory() as folder:
        for name, (*shape, goal) in SHAPES.items():
            simulated(*shape).write_csv(Path(folder, "table.csv"))
            seconds = [run(["fit", "table.csv", "--target", "y"], Path(folder))[0] for _ in range(repeats)][-1]
            rows.append([name, f"{seconds:.1f}", f"{seconds / unit:.1f}", str(goal)])
    print(markdown(["Table", "CPU s", "Units", "Goal"], rows))


if __name__ == "__main__":
    main()
