import numpy as np
import pandas as pd
import polars as pl
import pytest

import haogua as hg

MESSY = pd.DataFrame(
    {
        "班": ["一", "一", "一", None, "二", "二", "二", "一"],
        "分": [60, 70, 60, None, 80, None, 900, None],
        "级": ["甲", "甲", "甲", None, "乙", "乙", "乙", None],
        "龄": [9, 10, 9, 11, 10, 11, 9, 10],
        "备注": [None, "转学", None, None, None, None, None, None],
    },
    index=list("abcdefgh"),
)


def test_each_kind_of_row_goes_and_is_listed_by_its_number():
    table, working = hg.clean(MESSY, outliers="iqr")
    pd.testing.assert_frame_equal(table, MESSY.loc[list("abefh")].drop(columns="备注"))
    assert working["duplicates"].rows() == [(3, 1)]
    assert working["sparse_rows"].rows() == [(4, 0.75)]
    assert working["outliers"].rows() == [(7, "分")]
    assert working["dropped_columns"].rows() == [("备注", 6 / 7)]
    assert "保留了 8 行中的 5 行" in working.to_text("zh")


def test_kept_columns_are_neither_dropped_nor_searched():
    table, _ = hg.clean(pl.from_pandas(MESSY), outliers="iqr", keep=["备注", "分"], max_row_missing=None)
    assert table.shape == (7, 5)


def test_duplicates_by_key_spare_rows_that_lack_the_key():
    table = pl.DataFrame({"单号": ["A", "A", None, None], "x": [1, 2, 3, 4]})
    assert hg.clean(table, duplicates=["单号"]).table["x"].to_list() == [1, 3, 4]


def test_rows_that_repeat_by_nature_stay_unless_told():
    answers = np.random.default_rng(0).integers(2, size=(1000, 2))
    table, working = hg.clean(answers)
    np.testing.assert_array_equal(table, answers)
    assert "by chance" in str(working)
    assert len(hg.clean(answers, duplicates=True).table) == 4
    assert len(hg.clean(np.tile(np.random.default_rng(0).random((50, 2)), (3, 1))).table) == 50


def test_filling_by_group_uses_only_the_rows_that_stay():
    table, working = hg.clean(MESSY, outliers="iqr", fill_by="班")
    assert table.loc[["f", "h"], ["分", "级"]].to_numpy().tolist() == [[80, "乙"], [65, "甲"]]
    assert working["fills"].height == 3


@pytest.mark.parametrize("settings", [{"max_row_missing": 50}, {"outliers": True}, {"keep": "无"}, {"fill_by": [0, 1]}])
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(hg.InputError, match=next(iter(settings))):
        hg.clean(MESSY, **settings)
