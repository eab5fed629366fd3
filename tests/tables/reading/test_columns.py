import datetime as dt
import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import haogua as hg
from haogua.tables.reading.parsing.numbers import parse_numbers
from haogua.tables.reading.parsing.plain_numbers import cast_plain_numbers

JUNE_14 = dt.date(2023, 6, 14)


def table(cells, separator=","):
    return f"row{separator}x\n" + "".join(f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3", " 4 "], [1, -2, 3, 4]),
        (["1.5", "2", ".5", "1e-3", "7."], [1.5, 2.0, 0.5, 0.001, 7.0]),
        (["1", "", "?", "NA", "n/a", "null", "-", "—", "无", "#N/A", "NaN"], [1] + [None] * 10),
        (["12,5", "1.200,5", "1.200"], [12.5, 1200.5, 1200.0]),
        (["1,200", "35"], [1200, 35]),
        (["1.200", "35"], [1.2, 35.0]),
        (["1.200.000", "1.200"], [1_200_000, 1200]),
        (["1\u00a0200,5", "1'300", "2 000"], [1200.5, 1300.0, 2000.0]),
        (["12,34,567", "5"], [1_234_567, 5]),
        (["12%", "7.1 %", "-3％", "0", "5‰"], [0.12, 0.071, -0.03, 0.0, 0.005]),
        (["¥1,200", "￥35", "-¥5", "40元"], [1200, 35, -5, 40]),
        (["$(45.50)", "($3)", "$-1"], [-45.5, -3.0, -1.0]),
        ([" $1,200.00 ", " $-   ", "-"], [1200.0, 0.0, None]),
        (["12,5 €", "-   €"], [12.5, 0.0]),
        (["45,000元/平", "5.2万元/平"], [45_000.0, 52_000.0]),
        (["3.5 mg/L", "12 mg/L"], [3.5, 12.0]),
        (["2023-06-14", "0000-00-00"], [JUNE_14, None]),
        (
            ["2023/06/14 8:00:00 AM GMT+8", "2023/06/14 5:30 GMT+5:30"],
            [dt.datetime(2023, 6, 14, *at) for at in ((8,), (5, 30))],
        ),
        (["12,5 €", "3 €"], [12.5, 3.0]),
        (["(45)", "−2", "3-"], [-45, -2, -3]),
        (["1.1万", "3亿", "500", "2万亿"], [11_000.0, 3e8, 500.0, 2e12]),
        (["１２", "３．５"], [12.0, 3.5]),
        (["12 kg", "7.5kg", "3"], [12.0, 7.5, 3.0]),
        (["1", "inf", "-Infinity"], [1.0, math.inf, -math.inf]),
        (["1"] * 300 + ["2.5"], [1.0] * 300 + [2.5]),
        (["007", "12", "NA"], ["007", "12", None]),
        (["12"] * 300 + ["000001"], ["12"] * 300 + ["000001"]),
        (["110101199003071234", "11010119900307123X"], ["110101199003071234", "11010119900307123X"]),
        (["+8613800138000", "+8613900139000"], ["+8613800138000", "+8613900139000"]),
        (['=""007""', '=""120""'], ["007", "120"]),
        (["20250303", "20250304"], [20250303, 20250304]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2023-06-14", "2023/6/14", "2023年6月14日", "2023.06.14", "-"], [JUNE_14] * 4 + [None]),
        (["14.06.2023", "01.02.2023"], [JUNE_14, dt.date(2023, 2, 1)]),
        (["6/14/23", "1/2/99"], [JUNE_14, dt.date(1999, 1, 2)]),
        (["14 Jun 2023", "14-JUN-23", "June 14th, 2023"], [JUNE_14] * 3),
        (["01/01/2023", "02/02/2023"], [dt.date(2023, 1, 1), dt.date(2023, 2, 2)]),
        (["2023.1", "2023.9", "2023.10"], [dt.date(2023, month, 1) for month in (1, 9, 10)]),
        (["2023.1", "2010.5", "1998.12"], [2023.1, 2010.5, 1998.12]),
        (["2023.10", "2010.11"], [2023.1, 2010.11]),
        (["2023年6月", "2023-07"], [dt.date(2023, 6, 1), dt.date(2023, 7, 1)]),
        (
            ["2023-06-14", "2023-06-14T08:05:09.25"],
            [dt.datetime(2023, 6, 14), dt.datetime(2023, 6, 14, 8, 5, 9, 250000)],
        ),
        (["6/14/2023 12:30 AM", "6/14/2023 1:30 PM"], [dt.datetime(2023, 6, 14, hour, 30) for hour in (0, 13)]),
        (["2023年6月14日 下午3:05", "2023年6月14日15时05分"], [dt.datetime(2023, 6, 14, 15, 5)] * 2),
        (["2023-06-14T00:00:00+00:00", "2023-06-14 00:00Z"], [dt.datetime(2023, 6, 14, tzinfo=dt.UTC)] * 2),
        (["2023-06-14T08:00+01:00", "2023-06-14T08:00+02:00"], [dt.datetime(2023, 6, 14, 8)] * 2),
        (
            ["2023/6/14 19:16:5", "2023/6/14 9:3:41"],
            [dt.datetime(2023, 6, 14, *at) for at in ((19, 16, 5), (9, 3, 41))],
        ),
        (["2023-06-13 24:00", "2023-06-14 00:00"], [dt.datetime(2023, 6, 14)] * 2),
        (["18:00", "24:00"], [dt.timedelta(hours=18), dt.timedelta(hours=24)]),
        ([" -   ", " 1,200.00 ", " (310.50)", "-"], [0.0, 1200.0, -310.5, None]),
        ([" - ", " 1,200 "], [0, 1200]),
        ([" -   ", "cough", "fever"], ["-", "cough", "fever"]),
        (["共200次带看", "共3次带看", "暂无数据", "共15次带看"], [200, 3, None, 15]),
        (["首付98万", "首付1.5万"], [980_000.0, 15_000.0]),
        ([f"{count} reviews" for count in range(12)], list(range(12))),
        (["3千克", "2公斤"], [3, 2]),
        (["8:30", "23:59:01"], [dt.time(8, 30), dt.time(23, 59, 1)]),
        (["18.00.00", "00.30.00"], [dt.time(18), dt.time(0, 30)]),
        (["PT1.5S", "-P1DT2H"], [dt.timedelta(seconds=1.5), -dt.timedelta(hours=26)]),
        (["cough", "?", "#N/A"], ["cough", None, None]),
        (["是", " 是 ", "\u3000是", "否"], ["是", "是", "是", "否"]),
        (["yes", "Yes", "YES", "Yes", "ＹＥＳ", "no", "NO"], ["Yes"] * 5 + ["no"] * 2),
        (["M", "m", "F", "f", "M"], ["M", "M", "F", "F", "M"]),
        (["A"] * 30 + ["a", "B"], ["A"] * 31 + ["B"]),
        (["Ko\u0308ln", "New\u00a0York", "New York", "New  York"], ["Köln"] + ["New York"] * 3),
    ],
    ids=lambda cells: ascii(cells[:2]),
)
def test_cells_are_read_as_what_they_mean(columns, cells, values):
    found = columns(table(cells))["x"]
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    "cells",
    [
        ["CN", "NA", "US"],
        ["cough", "None", "无", "-", "null"],
        ["AA", "Aa", "aa", "Aa"],
        ["AaBb", "AABB", "aabb"],
        ["A", "a", "B", "b"],
        ["2", "3", "4", "5more"] * 3,
        ["<= 30", "31 - 40", "> 40"],
        ["20-24", "5-9", "10-14"],
        ["2010-11", "2011-12", "2012-13"],
        ["1.2.10", "1.3.0", "2.0.1"],
        ["10.0.0.1", "192.168.1.20"],
        ["12:30", "25:10", "08:15"],
        ["3G", "4G", "5G"],
        ["1班", "2班"],
        [f"{number}号楼" for number in range(15)],
        [f"第{number}人" for number in range(15)],
        [f"店{number}" for number in range(15)],
        ["3:1", "2:0", "1:1"],
        ["1,3", "2", "2,4", "1"],
        ["1,2,5", "2", "1,5"],
        ["①", "②", "10²"],
    ],
    ids=lambda cells: ascii(cells[:2]),
)
def test_labels_stay_as_they_are(columns, cells):
    assert columns(table(cells))["x"] == cells


def test_many_different_words_among_numbers_are_labels_with_a_warning(columns, notes):
    tickets = [str(1000 + number) if number % 3 else f"PC {number}" for number in range(60)]
    assert columns(table(tickets))["x"] == tickets
    assert notes(table(tickets))["doubt_mixed"]["columns"] == ["x"]


@pytest.mark.parametrize(
    ("cells", "key", "cell"),
    [
        (["1", "2", "abc", "4"], "stray", "abc"),
        (["0", "1"] * 200 + ["yes"], "stray", "yes"),
        ([*map(str, range(60, 80)), *["缺考"] * 5], "stray", "缺考"),
        ([*["未检出"] * 50, *(f"0.{number}" for number in range(11, 30))], "stray", "未检出"),
        (["1.5", "14.6 9", "2"], "stray", "14.6 9"),
        (["2023-01-30", "2023-02-30", "2023-03-30"], "stray", "2023-02-30"),
        (["2023-01-30", "soon", "2023-03-30"], "stray", "soon"),
        (["2010-03", "未上牌", "2011-04", "2012-05"], "stray", "未上牌"),
        (["2010年3月", "待定", "2011年4月", "2012年5月"], "stray", "待定"),
        ([*(f"{count}人关注" for count in range(12)), "很多"], "stray", "很多"),
        (["850", "1.200", "990", "2.150"], "ambiguous", "1.200"),
        (["8:30", "late", "9:15"], "stray", "late"),
        (["1.5", "2.5", "3,5"], "two_number_conventions", "3,5"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "two_date_conventions", "01/15/2024"),
        (["$5", "€6"], "mixed_units", "€6"),
        (["12%", "15"], "bare_percentage", "15"),
        (["01/01/2024", "01/02/2024"], "ambiguous", "01/02/2024"),
    ],
    ids=range(17),
)
def test_a_cell_that_does_not_fit_is_refused_with_its_line(refusal, cells, key, cell):
    found, fields = refusal(table(cells))
    assert (found, fields["column"], fields["cell"], fields["line"]) == (key, "x", cell, cells.index(cell) + 2)


def test_each_cure_that_a_message_offers_works(columns):
    assert columns(table(["1", "abc", "4"]), missing=("abc",))["x"] == [1, None, 4]
    assert columns(table(["1", "abc", "ABC"]), text=("x",))["x"] == ["1", "abc", "ABC"]
    assert columns(table(["01/02/2024"]), date_order="dmy")["x"] == [dt.date(2024, 2, 1)]
    assert columns(table(["01/02/2024"]), date_order="mdy")["x"] == [dt.date(2024, 1, 2)]
    assert columns(table(["1.200"], ";"), decimal=",")["x"] == [1200]
    assert columns(table(["1.200"], ";"), decimal=".")["x"] == [1.2]


@pytest.mark.parametrize("content", ["a;b\n1.200;x\n", "a;b\n1,200;x\n", "a\tb\n1,200\tx\n", "a;b;c\n1,200;1.5;2,5\n"])
def test_a_mark_that_nothing_settles_is_asked_for(refusal, content):
    assert refusal(content)[0] == "ambiguous"


def test_other_columns_settle_a_convention(columns):
    assert columns("a;b;c\n1.200;1,200;0,5\n") == {"a": [1200], "b": [1.2], "c": [0.5]}
    assert columns("a;b;c\n1.200;1,200;0.5\n") == {"a": [1.2], "b": [1200], "c": [0.5]}
    assert columns("a,b\n01/02/2024,31/01/2024\n")["a"] == [dt.date(2024, 2, 1)]


@pytest.mark.parametrize("other", ["1,3", "7,5"])
def test_one_column_s_comma_does_not_make_fractions_of_another_s_thousands(columns, refusal, other):
    content = f'id,other,income\na,"{other}","12,500"\nb,2,850\nc,"2,4","7,200"\n'
    assert columns(content)["income"] == [12_500, 850, 7200]
    assert refusal(f"id;other;income\na;{other};12,500\nb;2;850\nc;2,4;7,200\n")[0] == "ambiguous"


def test_a_decimal_comma_between_commas_settles_no_other_column(refusal, columns):
    content = 'a,b\n"7,5","12,500"\n"3,2","7,200"\n'
    assert refusal(content)[0] == "ambiguous"
    assert columns(content, decimal=",")["b"] == [12.5, 7.2]


@pytest.mark.parametrize("first", ["3,1", "1,2"])
def test_what_may_be_choices_in_any_order_settles_no_other_column(columns, first):
    content = f"ticked;income\n{first};12,500\n1;1,850\n1,4;7,200\n"
    assert columns(content)["income"] == [12.5, 1.85, 7.2]
    with pytest.raises(hg.InputError, match="--decimal"):
        columns(content.replace(";", "\t"))


def test_choices_can_be_declared_fractions(columns):
    assert columns(table(["1,3", "2", "2,4"]), decimal=",")["x"] == [1.3, 2, 2.4]


@pytest.mark.parametrize("content", ["| a | b |\n| x | -   |\n| y | 12  |\n", "a , b , c\nx , - , u\ny , 12 , v\n"])
def test_a_dash_that_is_padded_like_every_cell_is_missing(columns, content):
    assert columns(content)["b"] == [None, 12]


@pytest.mark.parametrize("value", ["2023-06-{:02}".format, "{}.5".format])
def test_values_among_many_words_are_never_levels_in_silence(notes, value):
    cells = [*map(value, range(1, 21)), *["late", "lost", "sold", "void", "held", "sent"] * 5]
    assert notes(table(cells))["doubt_mixed"]["columns"] == ["x"]


def test_one_error_tells_of_each_faulty_column(saved):
    with pytest.raises(hg.InputError, match=r'(?s)"a".*line 3.*"one".*"b".*line 4.*"two"'):
        hg.read_table(saved("a,b\n1,2\none,4\n5,two\n7,8\n"))


def test_an_unused_column_stops_nothing_and_proves_nothing(read, refusal):
    loaded = read("a;old;n\n1;x1;5\n2;2,5;9999\n3;3;7\n4;4;8\n", unused=("old", "n"))
    assert loaded.frame.row(0) == (1, "x1", 5)
    assert [note.key for note in loaded.notes] == ["reading.separator"]
    assert refusal("a;old\n1.200;0,5\n", unused=("old",))[0] == "ambiguous"


@pytest.mark.parametrize("blank", ["", "N/A", "-1"])
def test_rows_without_a_target_decide_nothing(read, blank):
    rows = [f"{10 + row}万,{row}.5" for row in range(8)]
    rows[4:4] = [f"已降{row}000元,{blank}" for row in range(1, 10)]
    loaded = read("\n".join(["price,y", *rows]), target="y", missing=("-1",))
    assert loaded.frame["price"].drop_nulls().to_list() == list(range(100_000, 180_000, 10_000))
    assert loaded.frame.height == 17


def test_a_column_that_contradicts_the_option_is_warned_of(columns, notes):
    assert columns("a;b\n1.200;0.5\n", decimal=",") == {"a": [1200], "b": [0.5]}
    assert notes("a;b\n1.200;0.5\n", decimal=",")["doubt_against_option"]["columns"] == ["b"]


@pytest.mark.parametrize("code", [-200, 9999, -1])
def test_a_code_for_missing_is_kept_and_pointed_out(columns, notes, code):
    cells = [12, 15, code, 31, 8, code, 22]
    assert columns(table(cells))["x"] == cells
    assert notes(table(cells))["doubt_missing_code"]["code"] == str(code)
    assert columns(table(cells), missing=(str(code),))["x"] == [12, 15, None, 31, 8, None, 22]


@pytest.mark.parametrize("cells", [[60, 72, 85, 91, 99, 99], [-200, -150, -90, 0, 80, 170], [1, -1, 1, -1]])
def test_an_ordinary_extreme_is_not_pointed_out(notes, cells):
    assert not notes(table(cells))


def test_a_code_is_matched_by_value_and_may_be_for_one_column(columns):
    assert columns("a;b\n-200,0;-200\n1,5;2\n", missing=("a=-200",)) == {"a": [None, 1.5], "b": [-200, 2]}


def test_day_numbers_under_a_dates_name_are_warned_of(notes):
    assert notes("日期,sales\n45091,45091\n45092,45300\n")["doubt_serial_dates"]["columns"] == ["日期"]


def test_own_cells_are_as_the_file_had_them(read):
    loaded = read("Title\na,b,c,d,e\n-200,12%,YES ,1.50,2023/6/14\n3,5%,yes,2,2023/6/14\n", missing=("-200",))
    assert loaded.frame.row(0) == (None, 0.12, "YES", 1.5, JUNE_14)
    assert loaded.own_cells(as_text=True).row(0) == ("-200", "12%", "YES ", "1.50", "2023/6/14")
    assert loaded.own_cells(as_text=False).row(0) == (-200, "12%", "YES ", 1.5, JUNE_14)


def test_own_cells_do_not_turn_thousands_into_fractions(read):
    assert read("a;b\n1.200;0,5\n").own_cells(as_text=False).row(0) == ("1.200", "0,5")


@given(st.lists(st.from_regex(r"-?[0-9]{1,17}(\.[0-9]{1,4})?(e-?[0-9])?", fullmatch=True), min_size=1, max_size=4))
def test_the_fast_path_for_plain_numbers_agrees_with_the_general_one(cells):
    full = parse_numbers(pl.Series(cells)).by_mark["."]
    assert full.cast(pl.Float64).to_list() == list(map(float, cells))
    for column in cast_plain_numbers(pl.DataFrame({"0": cells})).values():
        assert column.values.equals(full, check_dtypes=True)


@pytest.mark.parametrize(
    ("cells", "multiplier"),
    [
        ("8万公里 0.5万公里 0公里", "万"),
        ("1.2亿 3亿 9000万", "亿"),
        ("8万 5000 300", None),
        ("8% 5%", None),
        ("0 0 ¥0", None),
    ],
)
def test_a_multiplier_that_nearly_every_cell_has_is_recorded(read, cells, multiplier):
    assert read("\n".join(["x", *cells.split()])).reading.columns[0].multiplier == multiplier


@pytest.mark.parametrize(
    ("usual", "unlabelled", "expected"),
    [
        ("{}万公里", ["7.72万公里", "3万元", "已降价"], [77200, None, None]),
        ("{}%", ["2.5%", "40", "?!"], [0.025, None, None]),
        ("2020-03-{}", ["2021-01-31", "soon"], [dt.date(2021, 1, 31), None]),
        ("2020-03-{} 08:00:00Z", ["2021-01-31 09:00:00Z"], [dt.datetime(2021, 1, 31, 9, tzinfo=dt.UTC)]),
        ("0{}", ["077"], ["077"]),
    ],
)
def test_readable_cells_of_rows_without_a_target_are_kept(read, usual, unlabelled, expected):
    rows = [f"{usual.format(number)},{number % 2}" for number in range(10, 29)]
    rows[5:5] = [f"{cell}," for cell in unlabelled]
    values = read("\n".join(["x,y", *rows]), target="y").frame["x"]
    assert values[5 : 5 + len(expected)].to_list() == expected
    assert values.null_count() == expected.count(None)
