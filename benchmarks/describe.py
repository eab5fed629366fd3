"""Time `describe` and its page on tables of three shapes, beside skrub's TableReport where that is installed.

python benchmarks/describe.py
"""

import importlib.util
import time

import numpy as np
import polars as pl

from haogua.workflows.prepare.describe import describe

SHAPES = [(50_000, 15), (20_000, 300), (2_000_000, 20)]


def table(rows, columns):
    """A third each of measurements with gaps, counts and categories, and a target."""
    rng = np.random.default_rng(0)
    levels = pl.Series([f"level {number}" for number in range(30)])
    makers = [
        lambda: pl.Series(np.where(rng.random(rows) < 0.05, np.nan, rng.lognormal(size=rows)), nan_to_null=True),
        lambda: rng.poisson(20, rows),
        lambda: levels.gather(rng.integers(30, size=rows)),
    ]
    return pl.DataFrame({f"x{n}": makers[n % 3]() for n in range(columns - 1)} | {"y": rng.integers(2, size=rows)})


def haogua_page(frame):
    return describe(frame, "y").to_html()


def skrub_page(frame):
    from skrub import TableReport

    return TableReport(frame, verbose=0).html()


def main():
    pages = [haogua_page, skrub_page] if importlib.util.find_spec("skrub") else [haogua_page]
    for page in pages:
        page(table(100, 4))  # imports are not timed
    for shape in SHAPES:
        frame = table(*shape)
        for page in pages:
            start = time.perf_counter()
            size = len(page(frame).encode())
            print(f"{shape[0]:>9,} × {shape[1]:<4}{page.__name__:<12}{time.perf_counter() - start:6.2f} s{size:>11,} B")


if __name__ == "__main__":
    main()
