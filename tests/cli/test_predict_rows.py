"""People paste the answers beside their table, so every row below the header comes out again."""

import csv
import datetime as dt
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import haogua as hg
from haogua.tables import text_pieces

HEADER = ["客户", "收入", "年龄"]
CASES = [["甲", 4, 30], ["乙", 6, 41], ["丙", 9, 28]]
ROWS = [[], CASES[0], ["", "", ""], CASES[1], [], HEADER, CASES[2], ["合计", 19, 99], [], ["注：单位为万元"]]


@pytest.fixture(autouse=True)
def model(haogua):
    X = pl.DataFrame(np.random.default_rng(0).uniform(1, 50, (30, 2)), schema=HEADER[1:])
    hg.save(hg.LinearRegression().fit(X, X["收入"] * 2), "m.haogua")


def save(rows, name):
    if name.endswith(".csv"):
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")
        return
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)


def answered(haogua, source, output):
    run = haogua(f"predict m.haogua {source} -o {output}")
    assert run.status == 0, run.err
    if output.endswith(".xlsx"):
        rows = list(openpyxl.load_workbook(output).active.values)[1:]
    elif output.endswith(".parquet"):
        rows = pl.read_parquet(output).rows()
    else:
        rows = list(csv.reader((run.out if output == "-" else Path(output).read_text("utf-8")).splitlines()))[1:]
    return [([str(cell or "") for cell in row[:3]], round(float(row[3])) if row[3] else None) for row in rows]


def expected(rows):
    return [([*map(str, row), "", "", ""][:3], 2 * row[1] if row in CASES else None) for row in rows]


@pytest.mark.parametrize("output", ["-", "out.csv", "out.xlsx", "out.parquet"])
@pytest.mark.parametrize("source", ["next.csv", "next.xlsx"])
def test_a_non_data_row_keeps_its_cells_and_has_no_prediction(haogua, source, output):
    save([["客户名单"], HEADER, *ROWS], source)
    assert answered(haogua, source, output) == expected(ROWS)


@pytest.mark.parametrize("last", [["Total", 15, 35], ["上海浦东新区张江高科技园区发展有限责任公司", "", ""]])
def test_a_customer_with_an_odd_name_comes_out(haogua, last):
    save([HEADER, *CASES, last], "next.csv")
    assert [cells for cells, _ in answered(haogua, "next.csv", "-")][3:] == [list(map(str, last))]


@pytest.mark.parametrize("output", ["-", "out.parquet"])
def test_rows_line_up_across_pieces(haogua, output, monkeypatch):
    rows = [*ROWS[:7] * 150, ["注：单位为万元"]]
    save([HEADER, *rows], "next.csv")
    monkeypatch.setattr(text_pieces, "MAX_BYTES_READ_WHOLE", 0)
    monkeypatch.setattr(text_pieces, "_HEAD_BYTES", 0)
    monkeypatch.setattr(text_pieces, "BYTES_A_PIECE", 401)
    assert answered(haogua, "next.csv", output) == expected(rows)


def test_a_sheet_s_text_and_durations_come_back_as_they_were_stored(haogua):
    rows = [
        [str(1001 + n), 4 + n, str(30 + n), f"2024-01-0{n + 1}", dt.timedelta(hours=13 * n, seconds=7)]
        for n in range(4)
    ]
    save([["编号", *HEADER[1:], "日期", "时长"], *rows], "in.xlsx")
    assert haogua("predict m.haogua in.xlsx -o out.xlsx").status == 0
    assert [list(row[:5]) for row in openpyxl.load_workbook("out.xlsx").active.values][1:] == rows
