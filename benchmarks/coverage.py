"""How often the 95% interval that `haogua fit` states holds the score on truly new rows, with default settings."""

import argparse
import tempfile
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import haogua as hg
from benchmarks.coverage_tables import Case, cases
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.fit.report import fit_figures
from haogua.workflows.fit.run import fit


def trial(case: Case, seed: int, model: str, folder: Path) -> dict[str, Any]:
    known, new = case.make(np.random.default_rng([seed, zlib.crc32(case.name.encode())]))
    known.to_parquet(folder / "known.parquet", index=False)
    result = fit(folder / "known.parquet", Recipe("y", model))
    figures: Any = fit_figures(result)
    metric, (low, high), standing = (figures["headline"][key] for key in ("metric", "interval", "standing"))
    true = hg.evaluate(result.model, new.drop(columns="y"), new["y"]).metrics[metric]
    stated = figures["metrics"][metric]
    print(
        f"{case.structure:8}{case.name:40}{seed:2} {figures['validation']['split']:9}{standing:10}{metric:9}"
        f"{stated:9.3f} ({low:.3f} to {high:.3f}), new rows {true:.3f}{'' if low <= true <= high else '  missed'}",
        flush=True,
    )
    return {
        "structure": case.structure,
        "real": case.is_real,
        "tables": 1,
        "held": low <= true <= high,
        "too good": true > high if metric == "mae" else true < low,
        "noise": case.is_noise,
        "noise called better": case.is_noise and standing in ("better", "ranks"),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="each table is drawn once for each")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--only", default="", help="run the tables whose structure or name contains this")
    options = parser.parse_args()
    warnings.simplefilter("ignore", hg.HaoguaWarning)
    chosen = [case for case in cases() if options.only in f"{case.structure} {case.name}"]
    with tempfile.TemporaryDirectory() as folder:
        trials = pl.DataFrame(
            trial(case, seed, options.model, Path(folder)) for seed in options.seeds for case in chosen
        )
    print(trials.group_by("structure", "real", maintain_order=True).sum(), trials.drop("structure").sum(), sep="\n")


if __name__ == "__main__":
    main()
