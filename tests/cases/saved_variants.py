"""Models whose files hold more than their kind's plain one: each loss, free text, and all that the command adds."""

import contextlib
import tempfile
from functools import partial

import numpy as np
import polars as pl

import haogua as hg
from cases import mixed_table
from cases.remarks import remarks
from haogua.algorithms.boosting.losses import LOSS_NAMES
from haogua.cli.main import main

ROWS = 120
_BASE, _SCORE = mixed_table(ROWS)
TABLE = _BASE.with_columns(
    remarks(ROWS, "zh")[0]["remark"],
    户型=pl.Series([f"{1 + row % 4}室{1 + row % 3}厅" for row in range(ROWS)]),
    编号=pl.Series(range(ROWS)) // 2,
)
LOG = pl.DataFrame({"编号": np.arange(300) % 70, "日期": _BASE["入职"].gather(np.arange(300) % 97), "金额": range(300)})


def boosting(loss):
    if loss in ("logistic", "softmax"):
        classes = np.digitize(_SCORE, [2] if loss == "logistic" else [2, 3])
        return hg.GradientBoostingClassifier(n_estimators=3, random_state=0).fit(_BASE, classes)
    return hg.GradientBoostingRegressor(loss=loss, n_estimators=3, random_state=0).fit(_BASE, np.abs(_SCORE) + 0.5)


def fitted_by_command(*options):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        TABLE.with_columns(y=_SCORE).write_csv("table.csv")
        LOG.write_csv("log.csv")
        assert main(["fit", "table.csv", "--drop", "remark", *options]) == 0
        return hg.load("table.haogua")


SHAPED = [
    *("--add", "high=y > 2.5", "--target", "high", "--add", "dark=色泽 = '乌黑'", "--add", "share=工龄 / 年龄"),
    *("--where", "工龄 > 1", "--missing", "工龄=-1", "--add", "w=1 + 工龄 / 30", "--weight", "w"),
    *("--join", "log.csv", "--on", "编号", "--before", "入职", "--group", "编号"),
    *("--model", "logistic", "--impute", "median", "--cost", "missed=3,false_alarm=1"),
]
VARIANTS = {
    **{loss: partial(boosting, loss) for loss in LOSS_NAMES},
    "free_text": lambda: hg.Ridge().fit(TABLE["remark", "工龄"], _SCORE),
    "two_targets": lambda: hg.Ridge().fit(_BASE, np.column_stack([_SCORE, _SCORE**2])),
    "intervals": partial(fitted_by_command, "--target", "y", "--model", "cart"),
    "shaped": partial(fitted_by_command, *SHAPED),
}


def table_to_predict():
    """A model doesn't join in Python, so the table brings the joined columns."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        TABLE.write_parquet("table.parquet")
        LOG.write_csv("log.csv")
        return hg.read_table("table.parquet", join="log.csv", on="编号", before="入职").head(12)
