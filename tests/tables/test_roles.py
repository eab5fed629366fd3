import datetime as dt

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.tables.roles import unusable_columns

RANDOM = np.random.default_rng(0)
COUNT = list(range(1, 41))
SCATTERED = (RANDOM.permutation(40) * 977 + 50_000).tolist()


def reason(name, cells):
    frame = pl.DataFrame({name: cells, "other": [row % 3 for row in range(len(cells))], "y": range(len(cells))})
    reasons = unusable_columns(frame, "y")
    assert set(reasons) <= {name}
    assert all(phrase.say("en") != phrase.say("zh") for phrase in reasons.values())
    return reasons[name].key.removeprefix("roles.") if reasons else None


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("instant", COUNT, "row_number"),
        ("n", [float(number) for number in COUNT], "row_number"),
        ("^n.*$", [number for number in COUNT if number % 5], "row_number"),
        ("case", RANDOM.permutation(COUNT), "row_number"),
        ("case", [number + 1000 for number in COUNT], "row_number"),
        ("编号", [1, 2, 3, 4], "row_number"),
        ("column_1", [0, 1, 2, 3], "row_number"),
        ("序号", COUNT[:12] + COUNT[:7] + COUNT[:9], "row_number"),
        ("PassengerId", SCATTERED, "identifier"),
        ("用户ID", SCATTERED, "identifier"),
        ("order_no", SCATTERED, "identifier"),
        ("record_id", [2**62 + number for number in range(0, 80, 2)], "identifier"),
        ("customer", [f"C{number}" for number in COUNT], "identifier"),
        ("姓名", ["张三", "李四", "王五"], "identifier"),
        ("客户姓名", [f"王{number % 30}" for number in COUNT], "personal"),
        ("site", ["A"] * 4, "constant"),
        ("blank", [None] * 4, "empty"),
        ("blank", [float("nan")] * 4, "empty"),
    ],
)
def test_a_column_that_cannot_help_is_named_with_its_reason(name, cells, expected):
    assert reason(name, cells) == expected


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", COUNT),
        ("week", COUNT),
        ("天数", COUNT),
        ("built", list(range(1981, 2021))),
        ("built", list(range(2001, 2021))),
        ("temperature", list(range(20, 60))),
        ("when", [dt.date(2024, 1, 1) + dt.timedelta(days) for days in COUNT]),
        ("paid", SCATTERED),
        ("NO", SCATTERED),
        ("index", SCATTERED),
        ("column_1", SCATTERED),
        ("length", RANDOM.normal(size=40)),
        ("length", [1.0, 2.0, float("inf")] * 4),
        ("shop_id", [1, 2, 3, 4] * 10),
        ("colour", ["red", "green", "blue"]),
        ("ticked", ["Y", None, "Y", None]),
    ],
)
def test_a_real_feature_is_kept(name, cells):
    assert reason(name, cells) is None


def test_the_classroom_tables_lose_only_the_loan_tables_row_number():
    tables = {name: hg.datasets.load(name) for name in hg.datasets.names()}
    found = {name: list(unusable_columns(table, None)) for name, table in tables.items()}
    assert {name: columns for name, columns in found.items() if columns} == {"loan": ["ID"]}
