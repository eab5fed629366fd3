import datetime
import decimal
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from haogua.errors import InputError
from haogua.tables.structure import RowStructure
from haogua.workflows.prepare.describe import describe, findings

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 200


@pytest.fixture
def clean():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, ROWS)
    return pl.DataFrame(
        {
            "年龄": age,
            "收入": rng.normal(50, 10, ROWS),
            "城市": rng.choice(["北京", "上海", "广州"], ROWS),
            "违约": np.where(age + rng.normal(0, 15, ROWS) > 40, "是", "否"),
        }
    )


def found(frame, target="违约"):
    return {
        note.text.key.split(".")[1]: note.text.say()
        for note in findings(frame, target, None, RowStructure(), None).blocks
    }


def test_a_clean_table_raises_no_alarm(clean):
    assert found(clean) == {}
    assert "None of the checks found anything." in str(describe(clean, "违约"))


ROW, BAD = pl.int_range(pl.len()), pl.col("违约") == "是"


@pytest.mark.parametrize(
    ("change", "key", "words"),
    [
        ({"罚金": BAD * pl.col("收入")}, "gives_away", '"罚金" ('),
        ({"催收日": pl.when(BAD).then(pl.date(2024, 1, ROW % 28 + 1))}, "blanks_give_away", '"催收日" (100.0%)'),
        ({"评级": BAD ^ (ROW < 5)}, "may_give_away", '"评级" ('),
        ({"违约": ROW % 10 == 0}, "imbalance", '"False" (90.0%) down to "True" (10.0%)'),
        ({"违约": pl.when(ROW > 0).then("违约")}, "unlabelled", "missing in 1 row,"),
        ({"编号": ROW + 1}, "unusable", '"编号", because it numbers the rows'),
        ({"收入": pl.when(ROW % 2 == 0).then("收入")}, "much_missing", '"收入" (50.0%)'),
        ({"收入": pl.when(ROW > 1).then("收入")}, "some_missing", '"收入" (1.0%)'),
        ({"收入": pl.col("收入") / (ROW > 0)}, "infinite", '"收入"'),
        ({"年龄": pl.when(ROW > 0).then("年龄").otherwise(340)}, "outliers_found", '340 in "年龄"'),
        ({"年龄": pl.when(ROW > 0).then(pl.col("年龄").cast(str)).otherwise(pl.lit("不详"))}, "stray_words", '"不详"'),
        ({"城市": pl.when(ROW > 0).then("城市").otherwise(pl.lit("北京 "))}, "spellings", '"北京", "北京 "'),
        ({"代码": pl.col("城市").rank("dense")}, "twins", '"城市", "代码"'),
    ],
)
def test_each_fault_is_named_and_nothing_else(clean, change, key, words):
    notes = found(clean.with_columns(**change))
    assert words in notes.pop(key)
    side_effects = {"blanks_give_away": {"much_missing"}, "much_missing": {"duplicates_by_chance"}}
    assert set(notes) == side_effects.get(key, set())


def test_duplicates_are_found_behind_a_row_number(clean):
    doubled = pl.concat([clean, clean[4:7]])
    assert "3 rows (1.5%). For example, data row 201 repeats data row 5." in found(doubled)["duplicates"]
    assert "3 rows" in found(doubled.with_row_index("id"))["duplicates_but_for_ids"]


def test_a_code_for_missing_is_pointed_out_once_in_a_frame_as_in_a_file(clean, tmp_path):
    coded = clean.with_columns(pl.when(ROW > 20).then("年龄").otherwise(-999))
    coded.write_csv(tmp_path / "coded.csv")
    words = '-999 looks like a code for missing in "年龄"'
    assert words in found(coded)["doubt_missing_code"]
    assert [str(describe(table)).count(words) for table in (coded, tmp_path / "coded.csv")] == [1, 1]


def test_a_row_number_that_sorts_the_classes_is_no_leak(clean):
    assert list(found(clean.sort("违约").with_row_index("id"))) == ["unusable"]


def test_grids_hold_the_figures(clean):
    description = describe(clean, "违约")
    assert description["columns"]["kind"].to_list() == ["number", "number", "category", "category"]
    assert description["numbers"]["median"].to_list() == pytest.approx([clean["年龄"].median(), clean["收入"].median()])
    assert dict(description["classes"]["class", "rows"].rows()) == dict(clean["违约"].value_counts().rows())
    assert description["strengths"]["column"][0] == "年龄"


def test_a_pandas_frame_and_a_file_read_like_the_polars_frame(clean, tmp_path):
    clean.write_parquet(tmp_path / "贷款.parquet")
    expected = describe(clean, "违约")
    for table in (clean.to_pandas(), tmp_path / "贷款.parquet"):
        description = describe(table, "违约")
        assert all(description[key].equals(expected[key]) for key in expected)


def test_a_target_that_cannot_be_learned_is_a_finding_and_a_mistyped_one_an_error(clean):
    assert list(found(clean.with_columns(违约=1))) == ["one_class", "unusable"]
    with pytest.raises(InputError, match="违约"):
        describe(clean, "违纪")
    with pytest.raises(InputError, match="name of one of the table's columns"):
        describe(clean, clean["违约"])
    with pytest.raises(InputError, match="nothing to describe"):
        describe(clean.clear())


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("target", ["yes", "money", "vast", "^.*$", "day"])
def test_every_kind_of_column_is_shown_in_both_languages(rows, target):
    steps = range(rows)
    start = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
    frame = pl.DataFrame(
        {
            "^.*$": [("甲", "乙")[step % 2] for step in steps],
            "^a.*$": [step % 5 / 2 for step in steps],
            "vast": [(-1e300, 1e300, 1e-300)[step % 3] for step in steps],
            "": pl.Series([2**64 - 1 - step % 7 for step in steps], dtype=pl.UInt64),
            "row": pl.Series([(-128, 127)[step % 2] for step in steps], dtype=pl.Int8),
            "money": [decimal.Decimal(step * step) / 4 for step in steps],
            "yes": [step % 3 == 0 for step in steps],
            "day": [datetime.date(1 if step == 5 else 9999 if step % 2 else 2024, 12, 31) for step in steps],
            "moment": [start + datetime.timedelta(hours=step) for step in steps],
            "clock": [datetime.time(step % 24) for step in steps],
            "wait": [datetime.timedelta(minutes=step) for step in steps],
            "list": [[step] for step in steps],
            "nothing": [None] * rows,
            "no number": [np.nan] * rows,
            "endless": [(np.inf, -np.inf)[step % 2] for step in steps],
        }
    )
    description = describe(frame, target)
    assert description["columns"]["column"].to_list() == frame.columns
    assert all(description[key].height for key in description)
    assert "<svg" in description.to_html("zh")
    assert "time of day" in str(description)
    assert json.loads(json.dumps(description.to_dict(), allow_nan=False))["title"] == "What is in the table"


def test_findings_need_no_heavy_library():
    script = """
import sys, polars
from haogua.workflows.prepare.describe import describe
roots = [n**0.5 for n in range(90)]
describe(polars.DataFrame({"x": roots, "z": [root % 1 for root in roots], "y": list("aba") * 30}), "y")
print({"matplotlib", "numba", "scipy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
