"""Cells that mean one thing or another are read as the file shows, or else asked about."""

import datetime as dt

import polars as pl
import pytest

import haogua as hg

NEXT_YEAR = dt.date.today().year + 1


def table(name, cells):
    return f"n,{name}\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))


def seconds(*counts):
    return [dt.timedelta(seconds=count) for count in counts]


def june_14(*years):
    return [dt.date(year, 6, 14) for year in years]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("出生日期", ["14/06/55", "14/06/03"], june_14(1955, 2003)),
        ("dob", [f"14-Jun-{NEXT_YEAR % 100}"], june_14(NEXT_YEAR - 100)),
        ("x", ["14/06/62", "14/06/85", "14/06/03"], june_14(1962, 1985, 2003)),
        ("x", [f"14/06/{NEXT_YEAR % 100}", "14/06/99"], june_14(NEXT_YEAR, 1999)),
        ("到期日", ["14/06/55", "14/06/98"], june_14(2055, 1998)),
        ("born", ["14/06/2055", "14/06/55"], june_14(2055, 1955)),
        ("出生日期", ["19550614", "20030614", "-"], [*june_14(1955, 2003), None]),
        ("x", ["20230614", "2024-06-14"], june_14(2023, 2024)),
        ("x", ["2023年6月14日 星期三", "2024/6/14（周五）", "25年6月14日"], june_14(2023, 2024, 2025)),
        ("出生年月", ["1985.06", "1972.10"], [dt.date(1985, 6, 1), dt.date(1972, 10, 1)]),
        ("x", ["1985.06", "1972.10"], [1985.06, 1972.1]),
        ("工龄", ["3年", "0.5年"], [3.0, 0.5]),
        ("x", ["3KG", "2.5公斤"], [3.0, 2.5]),
        ("身份证号", ["3.30102E+17", "1.10101E+17"], None),
        ("通话时长", ["3:45", "75:10"], seconds(225, 4510)),
        ("x (h:mm)", ["3:45", "-0:30"], seconds(13_500, -1800)),
        ("通话时长（时:分）", ["3:45"], seconds(13_500)),
        ("x（分:秒）", ["3:45.5"], seconds(225.5)),
        ("duration", ["3:45", "1:02:03"], seconds(225, 3723)),
        ("用时", ["0:03:45", "26:00:00"], seconds(225, 93_600)),
        ("x", ["3分45秒", "1小时2分", "50秒"], seconds(225, 3720, 50)),
        ("x", ["3:45", "15:10"], [dt.time(3, 45), dt.time(15, 10)]),
        ("x (clock)", ["03:45", "04:10"], [dt.time(3, 45), dt.time(4, 10)]),
        ("start", ["3:45", "4:10"], [dt.time(3, 45), dt.time(4, 10)]),
        ("length", ["3.5", "12"], [3.5, 12.0]),
        ("版本", ["1.1", "1.10", "2"], None),
        ("x", ["1.1"] * 300 + ["1.9", "1.10"], None),
        ("x", ["1.1", "1.10", "1.05"], [1.1, 1.1, 1.05]),
        ("x", ["2.19", "2.20", "2.2"], None),
        ("x", ["2.5", "2.50", "3"], [2.5, 2.5, 3.0]),
        ("x", ["1.10", "1.20"], [1.1, 1.2]),
        ("房间号", ["101", "1E1", "2E3"], None),
        ("x", ["2.5", "1E1"], [2.5, 10.0]),
        ("x", ["1e5", "1E+06"], [1e5, 1e6]),
        ("联系电话", ["13800138000", "0571-88886666"], None),
        ("手机", ["1200000", "980000"], [1_200_000, 980_000]),
        ("x", ["1", "", "1", "", ""], [True, False, True, False, False]),
        ("x", ["√", "", "√", "", ""], [True, False, True, False, False]),
        ("x", ["1", "", "0", "", "1"], [1, None, 0, None, 1]),
    ],
    ids=lambda part: ascii(part)[:24],
)
def test_the_name_or_the_other_cells_tell(columns, name, cells, values):
    found = columns(table(name, cells))[name]
    assert [(type(cell), cell) for cell in found] == [(type(cell), cell) for cell in values or cells]


@pytest.mark.parametrize(
    ("name", "cells", "key"),
    [
        ("x", ["14/06/24", "14/06/65"], "two_centuries"),
        ("time", ["12:10", "3:45"], "time_or_duration"),
        ("时长", ["0:00", "3:45"], "hours_or_minutes"),
        ("x", ["1.1", "1.10"], "number_or_code"),
        ("x", ["101", "1E1"], "number_or_code"),
        ("x", ["2.2", "2.20"], "number_or_code"),
        ("x", ["3.4", "3.40", "3.41"], "number_or_code"),
        ("x", ["11:10", "03:45"], "time_or_duration"),
        ("x", ["14:10", "03:45", "04:02"], "time_or_duration"),
        ("x", ["00:00", *(f"{minutes}:10" for minutes in range(20, 32))], "hours_or_minutes"),
        ("x", ["14/06/75", f"14/06/{(NEXT_YEAR + 4) % 100}"], "two_centuries"),
    ],
    ids=range(11),
)
def test_where_nothing_tells_the_user_is_asked(refusal, name, cells, key):
    found, fields = refusal(table(name, cells))
    assert (found, fields["cell"], fields["line"]) == (key, cells[1], 3)


def test_either_answer_about_a_code_works(columns):
    assert columns(table("x", ["101", "1E1"]), text=("x",))["x"] == ["101", "1E1"]
    assert columns(table("x", ["101", "1E1"]), decimal=".")["x"] == [101, 10]


def test_the_next_file_means_what_the_training_file_did(read, tmp_path):
    rows = ["1,1:02:03,1.9,19900614,a", ",3:45,1.10,19910614,b", ",4:00,1.1,19920614,b"] * 2
    trained = read("\n".join(["tick,duration,x,dob,y", *rows]))
    model = hg.NaiveBayes().fit(trained.frame.drop("y"), trained.frame["y"])
    model.reading_ = trained.reading
    row = (False, *seconds(225), "1.10", *june_14(1991))
    assert read("tick,duration,x,dob\n,3:45,1.10,19910614\n", like=model).frame.rows() == [row]
    stored = pl.DataFrame({"tick": [None, 1, 0], "duration": "3:45", "x": "1.10", "dob": 19910614})
    stored.write_parquet(tmp_path / "next.parquet")
    assert read(tmp_path / "next.parquet", like=model).frame.rows() == [row, (True, *row[1:]), row]


@pytest.mark.parametrize("under", ["姓名,城市,金额,次数,省,市,类别", ",,金额,次数,省,市,"], ids=["merged", "exported"])
def test_a_header_of_two_rows_is_found_again_in_the_next_file(read, under):
    content = f"姓名,城市,本月,,地址,,类别\n{under}\n" + "甲,杭州,1.5,2,浙,杭,是\n乙,宁波,2.5,3,苏,宁,否\n" * 3
    trained = read(content)
    assert trained.frame.columns == ["姓名", "城市", "金额", "次数", "省", "市", "类别"]
    model = hg.NaiveBayes().fit(trained.frame["城市", "姓名"], trained.frame["类别"])
    assert read(content, like=model).frame.equals(trained.frame)


def test_a_wrapped_or_padded_chinese_name_has_no_space(read):
    assert read('姓  名,"投诉\n次数","unit\nprice"\n甲,1,2\n').frame.columns == ["姓名", "投诉次数", "unit price"]


def test_own_cells_stay_fit_for_a_workbook(read):
    loaded = read("a,tick,mark,lap,when\n" + "1.5,1,√,3:45,2023-06-14\n—,,,4:00,N/A\n" * 3)
    assert loaded.own_cells(as_text=False).rows()[:2] == [
        (1.5, 1, "√", "3:45", *june_14(2023)),
        (None, None, None, "4:00", None),
    ]


@pytest.mark.parametrize("last", ["合计：3人,,9,12,15,18", "以下空白,,,,,"], ids=["total", "no more"])
def test_a_form_with_three_rows_of_header_and_a_closing_line(read, last):
    header = "姓名,地区,销售,,,\n,,上半年,,下半年,\n,,数量,金额,数量,金额\n"
    frame = read(header + "甲,华东,1,2,3,4\n乙,华北,3,4,5,6\n丙,华南,5,6,7,8\n" + last).frame
    assert frame.columns == ["姓名", "地区", "上半年 数量", "上半年 金额", "下半年 数量", "下半年 金额"]
    assert frame["姓名"].to_list() == ["甲", "乙", "丙"]
