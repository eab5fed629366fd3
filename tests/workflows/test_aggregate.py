import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import haogua as hg

LOG = pl.DataFrame(
    [
        ("甲", dt.date(2024, 1, 20), 30, "网店"),
        ("乙", dt.date(2024, 1, 31), None, None),
        ("甲", dt.date(2024, 1, 5), 10, "门店"),
        ("甲", dt.date(2024, 2, 1), 500, "电话"),
        ("丙", dt.date(2024, 2, 9), 7, "门店"),
    ],
    schema=["客户", "日期", "金额", "^渠.*$"],
    orient="row",
)


def test_days_roll_up_to_months_as_in_pandas():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2023-11-01") + pd.to_timedelta(random.integers(200, size=500), "D")
    sales = pd.DataFrame({"店": random.choice(["A", "B"], 500), "日": days, "额": random.random(500)})
    grouped = sales.groupby(["店", pd.Grouper(key="日", freq="MS")])["额"]
    expected = grouped.agg(count="size", 额_sum="sum", 额_mean="mean").reset_index()
    pd.testing.assert_frame_equal(hg.aggregate(sales, by="店", time="日", every="month"), expected)


@pytest.mark.parametrize(
    "cutoff", ["2024-02-01", dt.date(2024, 2, 1), pd.Timestamp("2024-02-01"), np.datetime64("2024-02")]
)
def test_a_log_becomes_a_row_for_each_entity_known_before_the_cutoff(cutoff):
    out = hg.aggregate(LOG, by="客户", time="日期", cutoff=cutoff)
    assert out.to_dict(as_series=False) == {
        "客户": ["乙", "甲"],
        "count": [1, 2],
        "金额_sum": [None, 40],
        "金额_mean": [None, 20],
        "金额_last": [None, 30],
        "^渠.*$_distinct": [0, 2],
        "^渠.*$_last": [None, "网店"],
        "days_since_first": [1, 27],
        "days_since_last": [1, 12],
    }


def test_without_a_cutoff_days_count_to_the_latest_event_and_undated_rows_are_reported():
    log = LOG.with_columns(LOG["日期"].cast(pl.String).scatter(1, None))
    with pytest.warns(hg.HaoguaWarning, match="missing: 1"):
        out = hg.aggregate(log, "客户", time="日期", summaries={"金额": "max"})
    assert out.rows() == [("丙", 1, 7, 0, 0), ("甲", 3, 500, 35, 8)]


def test_each_entity_may_have_its_own_cutoff():
    log = LOG.with_columns(申请=pl.Series(["2024-01-10", "2024-03-01", "2024-01-10", "2024-01-10", "2024-01-01"]))
    out = hg.aggregate(log, "客户", time="日期", cutoff="申请")
    assert out["客户", "count", "days_since_last"].rows() == [("乙", 1, 30), ("甲", 1, 5)]
    with pytest.raises(hg.InputError, match="differs between rows"):
        hg.aggregate(log.with_columns(申请=pl.col("日期") + dt.timedelta(1)), "客户", time="日期", cutoff="申请")


def test_a_cutoff_is_on_the_clock_of_the_events():
    moments = pl.Series([dt.datetime(2024, 1, 31, 23), dt.datetime(2024, 2, 1, 1)]).dt.replace_time_zone(
        "Asia/Shanghai"
    )
    out = hg.aggregate(pl.DataFrame({"谁": "甲", "时": moments}), "谁", time="时", cutoff="2024-02-01")
    assert out["count", "days_since_last"].row(0) == (1, pytest.approx(1 / 24))


def test_a_table_without_rows_is_refused():
    with pytest.raises(hg.InputError, match="no rows"):
        hg.aggregate(LOG[:0], "客户", time="日期")


def test_sums_do_not_wrap_and_row_numbers_are_not_summed():
    table = pl.DataFrame({"序号": [1, 2], "店": "A", "额": pl.Series([2**31 - 1] * 2, dtype=pl.Int32)})
    assert hg.aggregate(table, "店").rows() == [("A", 2, 2**32 - 2, 2**31 - 1)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "nothing to group"),
        ({"by": "顾客"}, 'Did you mean "客户"'),
        ({"every": "month"}, "needs a column of dates"),
        ({"time": "日期", "every": "monthly"}, "not a period"),
        ({"time": "金额", "every": "day"}, "must hold dates"),
        ({"by": "客户", "time": "日期", "cutoff": "二月"}, "neither a column nor a date"),
        ({"by": "客户", "time": "日期", "cutoff": "2020-01-01"}, "No row is before"),
        ({"by": "客户", "summaries": {"日期": "sum"}}, "doesn't hold numbers"),
        ({"by": "客户", "summaries": {"金额": "total"}}, "no summary"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(hg.InputError, match=message):
        hg.aggregate(LOG, **settings)


def test_identifiers_that_repeat_are_not_added_up():
    lines = pl.DataFrame({"shop": list("aabb"), "Order ID": [501, 501, 502, 502], "paid": [1, 2, 3, 4]})
    assert hg.aggregate(lines, "shop").columns == ["shop", "count", "paid_sum", "paid_mean"]


@pytest.mark.parametrize("cutoff", ["2024/2/4", "2024年2月4日", "20240204"])
def test_dates_as_people_write_them(cutoff):
    payments = pl.DataFrame({"day": [20240103, 20240203, 20240204], "paid": [5, 6, 7]})
    months = hg.aggregate(payments, time="day", every="month", cutoff=cutoff)
    assert months["day"].dt.month().to_list() == [1, 2]
    assert months["paid_sum"].to_list() == [5, 6]
