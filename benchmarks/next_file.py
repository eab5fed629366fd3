"""How often an ordinary next file is refused, has a warning on a row, or is said to have drifted.

It needs HAOGUA_REFERENCE_DATA. Each table is split at random, and the model sees 80% of the rows or only 200.
"""

import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import haogua as hg
from haogua.workflows.predict.next_file import NextFile, next_file

JOBS = {"auto_loans.csv": "bad_ind", "car_listings.csv": "nowprice", "flat_listings.csv": "挂牌价", "survey.xlsx": None}
MISSING = ["未上牌", "暂无数据"]
FEW_ROWS = (1, 3, 5, 10, 30, 100)


def tables(folder: Path) -> Iterator[tuple[str, pl.DataFrame, pl.Series]]:
    for entry in json.loads((folder / "tables" / "index.json").read_bytes()):
        table = pl.read_parquet(folder / "tables" / entry["file"])
        yield entry["name"], table.drop(entry["target"]), table[entry["target"]]
    for name, target in JOBS.items():
        table = read_job(folder / "jobs" / name)
        target = target or table.columns[-1]
        table = table.drop_nulls(target)
        yield name, table.drop(target), table[target]


def read_job(path: Path) -> pl.DataFrame:
    if path.name != "flat_listings.csv":
        return hg.read_table(path, missing=MISSING)
    lines = path.read_bytes().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:  # without its rows of too many cells, which are refused
        copy = Path(folder) / path.name
        copy.write_bytes(b"".join(line for line in lines if line.count(b",") == lines[0].count(b",")))
        return hg.read_table(copy, missing=MISSING)


def segments(X: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The rows of each level of a column that has few, and the lowest and highest 2% by each number."""
    for column in X:
        if column.n_unique() <= 12:
            yield from X.partition_by(column.name)
        elif column.dtype.is_numeric():
            ordered, count = X.drop_nulls(column.name).sort(column.name), max(3, X.height // 50)
            yield from (part for part in (ordered.head(count), ordered.tail(count)) if part.height)


def checked(model: object, X: pl.DataFrame) -> NextFile:
    file = next_file(model, X)
    assert file is not None
    return file


def is_refused(model: object, X: pl.DataFrame) -> bool:
    return any(each.is_plain for each in checked(model, X).mismatches)


def trial(X: pl.DataFrame, y: pl.Series, n_training: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    rows = random.permutation(X.height)
    known, new = np.sort(rows[:n_training]), X[np.sort(rows[n_training:])]
    kind = hg.GradientBoostingRegressor if y.dtype.is_numeric() else hg.GradientBoostingClassifier
    model = kind(n_estimators=20, random_state=0).fit(X[known], y[known])
    few = [new.sample(min(count, new.height), seed=seed) for count in FEW_ROWS for seed in range(5)]
    parts = list(segments(new))
    parts = [parts[at] for at in random.permutation(len(parts))[:60]]
    numbers = [own for own in new if own.dtype.is_numeric() and (own.drop_nulls() != 0).sum() > 30][:10]
    return {
        "rows": new.height,
        "warned": checked(model, new).warnings("en").count(),
        "files": len(few) + 1,
        "refused": sum(is_refused(model, part) for part in [new, *few]),
        "drifted": sum(hg.drift(model, part).standing in ("large", "moderate") for part in [new, *few]),
        "segments": len(parts),
        "segments refused": sum(is_refused(model, part) for part in parts),
        "rescaled": 2 * len(numbers),
        "rescaled refused": sum(
            is_refused(model, new.with_columns(own.cast(pl.Float64) * factor))
            for own in numbers
            for factor in (1e-3, 1e3)
        ),
    }


def main() -> None:
    warnings.simplefilter("ignore", hg.HaoguaWarning)
    results = [
        {"table": name, "training": size, **trial(X, y, n_training)}
        for name, X, y in tables(Path(os.environ["HAOGUA_REFERENCE_DATA"]))
        for size, n_training in (("80%", X.height * 4 // 5), ("200", min(200, X.height // 2)))
    ]
    table = pl.DataFrame(results).with_columns((100 * pl.col("warned") / pl.col("rows")).round(2).alias("% warned"))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200):
        print(table.sort("training", maintain_order=True))
        print(table.group_by("training").agg(pl.exclude("table", "% warned").sum(), pl.mean("% warned")))


if __name__ == "__main__":
    main()
