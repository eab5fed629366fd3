"""Workbooks, read back by openpyxl."""

import datetime as dt
import math

import numpy as np
import openpyxl
import pytest

import haogua as hg
from haogua.display.blocks import Code, Equation, Grid, GridColumn, Note, Section, Tree, TreeNode
from haogua.display.cells import cell_as_text

HOSTILE = ["=1+1", "{=SUM(A1)}", "+1", "@x", "https://example.invalid", "007", "<r><t>x</t></r>", "a&b", "😀"]


@pytest.fixture
def saved(tmp_path):
    def save(working, lang="en"):
        working.save(tmp_path / "working.XLSX", lang)
        return openpyxl.load_workbook((tmp_path / "working.XLSX").rename(tmp_path / "working.xlsx"))

    return save


def one_column(values, style="plain", title="Grid"):
    return Grid("key", title, [GridColumn("values", "Values", values, style)])


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_each_grid_has_a_sheet_with_all_of_its_numbers(saved, lang):
    penguins = hg.datasets.load("penguins")
    working = hg.DecisionTreeRegressor().fit(penguins.drop("year"), penguins["year"]).explain()
    front, *sheets = saved(working, lang)
    assert max(sheet.max_row for sheet in sheets) > 100
    for key, sheet in zip(working, sheets, strict=True):
        for column, (_, *cells) in zip(working[key], sheet.iter_cols(values_only=True), strict=True):
            if column.dtype.is_numeric():
                assert cells == pytest.approx(column.to_list())
    links = {cell.value: cell.hyperlink.location for cell in front["A"] if cell.hyperlink}
    assert links == {sheet.title: f"'{sheet.title}'!A1" for sheet in sheets}


@pytest.mark.parametrize(
    ("values", "style", "formats"),
    [
        ([0.123456, 0.9], "percent", ["0.0%", "0.0%"]),
        ([0.00001, 1.0], "percent", ["0.0000%", "0.0%"]),
        ([1999, 2024], "plain", ["0", "0"]),
        ([123456.7, 20000.0], "bar", ["#,##0", "#,##0"]),
        ([0.51234, 3e-12, 0.4], "plain", ["0.0000", "0.00E+00", "0.0000"]),
        ([dt.datetime(2024, 2, 29, 8, 30)], "plain", ["yyyy-mm-dd hh:mm:ss"]),
    ],
)
def test_cells_keep_their_value_and_are_shown_rounded(saved, values, style, formats):
    cells = saved(hg.Working("", [one_column(values, style)]))["Grid"]["A"][1:]
    assert [(cell.value, cell.number_format) for cell in cells] == list(zip(values, formats, strict=True))


def test_a_number_in_a_column_of_text_is_a_number_only_in_the_workbook(saved):
    working = hg.Working("", [one_column(list(map(cell_as_text, [np.float64(2.5), "3", math.inf])))])
    assert [cell.value for cell in saved(working)["Grid"]["A"][1:]] == [2.5, "3", "inf"]
    assert working["key"]["values"].to_list() == ["2.5", "3", "inf"]


def test_what_excel_cannot_hold_becomes_text(saved):
    values = [math.inf, np.nan, 10**17 + 1, dt.date(1850, 1, 1), "长" * 40_000, True]
    cells = [cell.value for cell in saved(hg.Working("", [one_column(values)]), "zh")["Grid"]["A"][1:]]
    assert cells == ["∞", None, "100,000,000,000,000,001", "1850-01-01", "长" * 32_766 + "…", "是"]


@pytest.mark.parametrize("text", [*HOSTILE, "a\x00\x1b\ud800b"])
def test_text_stays_text(saved, text):
    grid = Grid("key", text, [GridColumn("values", text, [text])])
    blocks = [Note(text), Equation(text, [text]), Code(text), Tree(text, [TreeNode(None, [text])]), grid]
    front, sheet = saved(hg.Working(text, [Section(text, blocks)]))
    shown = text if text in HOSTILE else r"a\x00\x1b\ud800b"
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [(shown, "s", None)] * 2
    assert [cell.value for cell in front["A"] if not cell.hyperlink].count(shown) == 8
    assert {cell.data_type for row in front for cell in row} == {"s", "n"}


def test_any_title_makes_a_sheet_name_of_its_own(saved):
    titles = ["a/b[1]:*?\\", "'it's'", "'", "History", "overview", "", "X", "x", *["长" * 40] * 11, "😀" * 20]
    book = saved(hg.Working("", [one_column([place], title=title) for place, title in enumerate(titles)]))
    assert book.sheetnames[:9] == ["Overview", "a b 1", "it's", "_", "History (2)", "overview (2)", "key", "X", "x (2)"]
    assert max(len(name.encode("utf-16-le")) for name in book.sheetnames) == 62
    assert [sheet["A2"].value for sheet in book.worksheets[1:]] == list(range(len(titles)))
    assert "'it''s'!A1" in [cell.hyperlink.location for cell in book.active["A"] if cell.hyperlink]


def test_a_grid_longer_than_a_sheet_is_said_to_be_cut(saved, monkeypatch):
    monkeypatch.setattr("haogua.display.workbook._MAX_ROWS", 3)
    front, sheet = saved(hg.Working("", [one_column(range(5))]))
    assert sheet.max_row == 4
    assert "cut short" in front["A"][-1].value


def test_the_text_shows_where_its_grids_stand(saved):
    blocks = [one_column(["tenure", "age"], title="Drivers"), Note("These are patterns.")]
    blocks.append(Section("Long title " * 12, [one_column(range(50), title="Rows"), Note("So it is.")]))
    front = saved(hg.Working("Title", blocks)).active
    lines = [cell.value for cell in front["A"] if cell.value]
    assert lines[1:5] == ["Drivers", "tenure", "age", "These are patterns."]
    assert lines[-2:] == ['See the sheet "Rows".', "So it is."]
    short, long = (front.row_dimensions[cell.row].height for cell in front["A"] if cell.hyperlink)
    assert long > 2 * short
