"""Models whose files hold more than their kind's plain one: each loss, free text, and all that the command adds."""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import haogua as hg
from cases import mixed_table
from cases.remarks import remarks
from haogua.algorithms.boosting.losses import LOSS_NAMES
from haogua.cli.main import main

ROWS = 120
_BASE, _SCORE = mixed_table(ROWS)
_REMARKS = {lang: remarks(ROWS, lang) for lang in ("en", "zh")}
TABLE = _BASE.with_columns(
    **{lang: table["remark"] for lang, (table, _) in _REMARKS.items()},
    户型=pl.Series([f"{1 + row % 4}室{1 + row % 3}厅" if row % 7 else "面议" for row in range(ROWS)]),
    爱好=pl.Series(
        ["┋".join(own for at, own in enumerate("琴棋书画") if (1 + row % 15) >> at & 1) for row in range(ROWS)]
    ),
    价格=pl.Series([f"{1 + row * 37 % 90 / 10:.1f}万" if row != 5 else "待定" for row in range(ROWS)]),
    编号=pl.Series(range(ROWS)) // 2,
)
_EVENTS = np.arange(300)
LOG = pl.DataFrame(
    {
        "编号": _EVENTS % 70,
        "日期": _BASE["入职"].gather(_EVENTS % 97),
        "金额": _EVENTS * 37 % 101 + 0.5,
        "门店": np.array(["东", "西", "南"])[_EVENTS % 3],
    }
)
LOOKUP = pl.DataFrame({"色泽": ["青绿", "乌黑", "浅白"], "甜度": [0.3, 0.9, 0.5]})
JOINS = ["--join", "log.csv", "--join", "lookup.csv"]


def write_tables(folder):
    for name, table in ("table", TABLE.with_columns(y=_SCORE)), ("log", LOG), ("lookup", LOOKUP):
        table.write_csv(Path(folder, f"{name}.csv"))


def _zoned(table):
    return table.with_columns(
        打卡=(pl.col("入职").cast(pl.Datetime) + pl.duration(hours=pl.col("工龄").cast(int))).dt.replace_time_zone(
            "Asia/Shanghai"
        )
    )


def boosting(loss):
    if loss in ("logistic", "softmax"):
        classes = np.digitize(_SCORE, [2] if loss == "logistic" else [2, 3])
        return hg.GradientBoostingClassifier(n_estimators=3, random_state=0).fit(_BASE, classes)
    return hg.GradientBoostingRegressor(loss=loss, n_estimators=3, random_state=0).fit(_BASE, np.abs(_SCORE) + 0.5)


def fitted_by_command(*options):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_tables(folder)
        assert main(["fit", "table.csv", "--drop", "en", "--drop", "zh", "--numbers", "价格", *options]) == 0
        return hg.load("table.haogua")


SHAPED = [
    *("--add", "high=y > 2.5", "--target", "high", "--add", "dark=色泽 = '乌黑'", "--add", "share=工龄 / 年龄"),
    *("--where", "工龄 > 1", "--missing", "工龄=-1", "--add", "w=1 + 工龄 / 30", "--weight", "w"),
    *(*JOINS, "--on", "编号", "--on", "色泽", "--before", "入职", "--group", "编号"),
    *("--model", "logistic", "--impute", "median", "--cost", "missed=3,false_alarm=1"),
]
VARIANTS = {
    **{loss: partial(boosting, loss) for loss in LOSS_NAMES},
    "free_text": lambda: hg.Ridge().fit(TABLE["en", "zh", "工龄"], _REMARKS["en"][1] + _REMARKS["zh"][1]),
    "time_zone": lambda: hg.Ridge().fit(_zoned(_BASE), _SCORE),
    "log_target": lambda: hg.EngineeredRegressor(hg.Ridge(), log_target=True).fit(_BASE, np.exp(_SCORE)),
    "constraints": lambda: hg.GradientBoostingRegressor(
        n_estimators=3, monotonic_cst={"工龄": 1}, interaction_cst=[["工龄", "年龄"]], random_state=0
    ).fit(_BASE, _SCORE),
    "monotonic_tree": lambda: hg.DecisionTreeRegressor(max_depth=3, monotonic_cst={"工龄": 1}).fit(_BASE, _SCORE),
    "sampled_prior": lambda: hg.BayesianLinearRegression(
        priors={"工龄": hg.Laplace(0, 1)}, n_draws=100, max_draws=100, random_state=0
    ).fit(_BASE["工龄", "色泽"], _SCORE),
    "blend": lambda: hg.AutoRegressor(
        candidates=[("tree", hg.DecisionTreeRegressor(max_depth=3)), ("knn", hg.KNeighborsRegressor(3, scale=True))]
    ).fit(_BASE, _SCORE),
    "two_targets": lambda: hg.Ridge().fit(_BASE, np.column_stack([_SCORE, _SCORE**2])),
    "intervals": partial(fitted_by_command, "--target", "y", "--model", "cart"),
    "shaped": partial(fitted_by_command, *SHAPED),
}


def table_to_predict():
    """A model doesn't join in Python, so the table brings the joined columns."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_tables(folder)
        shaping = {"join": JOINS[1::2], "on": ["编号", "色泽"], "before": "入职", "numbers": "价格"}
        return _zoned(hg.read_table("table.csv", **shaping)).head(12)
