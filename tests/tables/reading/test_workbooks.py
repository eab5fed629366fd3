import datetime as dt
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import haogua as hg
from haogua.tables.reading.formats.workbook import _text, _texts

TABLE = [["x", "y"], ["a", 1], ["b", 2]]
EXPECTED = {"x": ["a", "b"], "y": [1, 2]}


def test_stored_values_keep_their_meaning(columns):
    expected = {
        "whole": [1, 2],
        "fraction": [1.234, 2.0],
        "huge": [1e15, 2e20],
        "code": ["007", "12"],
        "truth": [True, False],
        "day": [dt.date(2023, 2, 1), dt.date(2023, 1, 2)],
        "moment": [dt.datetime(2023, 2, 1), dt.datetime(2023, 2, 1, 8, 30)],
        "clock": [dt.time(8, 30), dt.time(23, 0, 5)],
        "span": [dt.timedelta(hours=36), dt.timedelta(seconds=90)],
    }
    assert columns([list(expected), *zip(*expected.values(), strict=True)]) == expected


def test_typed_text_joins_stored_numbers(columns):
    rows = [["x", "y"], [1.234, "1,5"], ["1,200", "2,5"], ["#N/A", "3"]]
    assert columns(rows) == {"x": [1.234, 1200.0, None], "y": [1.5, 2.5, 3.0]}


def test_a_late_word_among_numbers_is_refused_with_its_row(refusal):
    key, fields = refusal([[], [None, "x"], *([None, number] for number in range(1200)), [None, "n.d."], [None, 5]])
    assert (key, fields["line"], fields["cell"]) == ("stray", 1203, "n.d.")


def test_a_table_may_start_anywhere(columns):
    assert columns([[], ["Report"], [], *([None, None, *row] for row in TABLE)]) == EXPECTED


@pytest.mark.parametrize(
    "first",
    [
        {"One": []},
        {"One": [["About"], ["Made in May"]]},
        {"One": [["By:", "Ann"], ["On:", "May"]]},
        {"说明": TABLE[:2]},
    ],
)
def test_the_first_sheet_that_holds_a_table_is_read_and_named(read, first):
    loaded = read({**first, "Data": TABLE, "More": [["z", "w"], [1, 2]]})
    assert loaded.frame.to_dict(as_series=False) == EXPECTED
    assert loaded.reading.sheet == loaded.notes[0].fields["sheet"] == "Data"


@pytest.mark.parametrize("sheet", ["Data ", "data", 2, "2"])
def test_a_sheet_is_chosen_by_name_or_position(columns, sheet):
    assert columns({"First": [["z", "w"], [1, 2]], "Data ": TABLE}, sheet=sheet) == EXPECTED


def test_an_unknown_or_empty_sheet_lists_the_sheets(refusal):
    assert refusal({"A": TABLE, "B": []}, sheet="C") == ("no_such_sheet", {"sheet": "C", "sheets": ["A", "B"]})
    assert refusal({"A": TABLE, "B": []}, sheet="B") == ("empty_sheet", {"sheets": ["A", "B"]})


def test_hidden_sheets_are_passed_over_and_merged_cells_fill_their_rows(saved, columns):
    path = saved({"Lists": TABLE, "Data": [["省", "量"], ["江苏", 1], [None, 2], [None, 3]]})
    workbook = openpyxl.load_workbook(path)
    workbook["Lists"].sheet_state = "hidden"
    workbook["Data"].merge_cells("A2:A3")
    workbook.save(path)
    assert columns(path) == {"省": ["江苏", "江苏", None], "量": [1, 2, 3]}


def test_the_contents_tell_the_format_and_not_the_suffix(saved, columns):
    assert columns(saved(TABLE).read_bytes(), suffix=".csv") == EXPECTED
    assert columns("x\ty\na\t1\nb\t2\n", suffix=".xls") == EXPECTED


def test_parquet_keeps_its_own_types_and_cells(read, tmp_path):
    frame = pl.DataFrame(
        {
            "text": ["1", " NA"],
            "small": pl.Series([1, -100], dtype=pl.Int8),
            "level": pl.Series(["a", "A"], dtype=pl.Categorical),
            "price": [Decimal("1.50"), None],
            "list": [[1], []],
        }
    )
    frame.write_parquet(path := tmp_path / "table.parquet")
    assert read(path).frame.equals(frame)
    assert read(path).frame.schema == frame.schema
    assert read(path, missing=("-100", "A")).frame.row(1)[:3] == (" NA", None, None)
    assert read(path, text=("small",)).frame["small"].to_list() == ["1", "-100"]


def written(path, fill):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet("Data"), book)
    return path


def rezipped(path, rename=str, change=bytes):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy := path.with_stem("copy"), "w") as archive:
        for name in source.namelist():
            archive.writestr(rename(name), change(source.read(name)))
    return copy


@pytest.mark.parametrize("program", ["xlsxwriter", "openpyxl"])
def test_formulas_that_were_never_calculated_are_missing(saved, columns, notes, tmp_path, program):
    rows = [["price", "count", "amount"], *([2.5 + 3 * i, i % 3, f"=A{i + 2}*B{i + 2}"] for i in range(8))]
    path = saved(rows)
    if program == "xlsxwriter":
        path = written(
            tmp_path / "a.xlsx", lambda sheet, _: [sheet.write_row(at, 0, row) for at, row in enumerate(rows)]
        )
    assert columns(path)["amount"] == [None] * 8
    assert notes(path)["doubt_uncalculated"]["columns"] == ["amount"]


@pytest.mark.parametrize("error", [b"#N/A", b"#SPILL!", b"#NEW!"])
@pytest.mark.parametrize("values", [[1, 1, 1], [0, 2, 0]])
def test_an_error_is_missing_and_a_calculated_value_stays(columns, tmp_path, error, values):
    def fill(sheet, _):
        sheet.write_column(0, 0, ["x", *"abcdef"])
        sheet.write(0, 1, "found")
        for row, value in enumerate([*values, *["#N/A"] * 3], 1):
            sheet.write_formula(row, 1, "=NA()", None, value)

    path = rezipped(written(tmp_path / "a.xlsx", fill), change=lambda part: part.replace(b"#N/A", error))
    assert columns(path)["found"] == [*values, None, None, None]


def test_a_block_is_in_every_cell_that_it_covers_but_a_title_is_not(columns, tmp_path):
    def fill(sheet, _):
        sheet.merge_range("A1:D2", "Scores")
        for row, cells in enumerate(
            [["name", "home", "work", "n"], ["a", "x", "y", 1], ["b", None, None, 5], ["c", None, None, 2]], 2
        ):
            sheet.write_row(row, 0, cells)
        sheet.merge_range("B5:C6", "z")

    table = columns(written(tmp_path / "a.xlsx", fill))
    assert (table["home"], table["work"]) == (["x", "z", "z"], ["y", "z", "z"])


@pytest.mark.parametrize("last", [24, 25.5])
def test_times_that_reach_midnight_keep_their_order(columns, tmp_path, last):
    def fill(sheet, book):
        sheet.write_column(0, 0, ["shop", *"abc"])
        sheet.write_column(0, 1, ["closes", 0.75, last / 24, 0.875], book.add_format({"num_format": "h:mm"}))

    assert columns(written(tmp_path / "a.xlsx", fill))["closes"] == [dt.timedelta(hours=own) for own in (18, last, 21)]


def test_hidden_rows_are_read_and_pointed_out(columns, notes, tmp_path):
    def fill(sheet, _):
        for row, cells in enumerate(TABLE):
            sheet.write_row(row, 0, cells)
        sheet.set_row(2, options={"hidden": True})

    path = written(tmp_path / "a.xlsx", fill)
    assert columns(path) == EXPECTED
    assert notes(path)["doubt_hidden_rows"]["lines"] == [3]


@pytest.mark.parametrize(
    "first",
    [
        [["column", "meaning"], ["x", "a letter"], ["y", "a count"]],
        [["no", "field", "type"], [1, "x", "text"], [2, "y", "number"]],
        [["sheet", "holds"], ["Data", "the counts"], ["More", "the rest"]],
        [["Author", "Ann"], ["Office", "North"]],
    ],
)
def test_a_sheet_that_describes_another_is_a_cover(read, first):
    assert read({"One": first, "Data": TABLE}).reading.sheet == "Data"


def test_a_first_sheet_of_words_is_no_cover(read):
    words = [["colour", "root", "ripe"], ["green", "curled", "yes"], ["black", "stiff", "no"]]
    assert read({"One": words, "Data": [*TABLE, ["c", 9]]}).reading.sheet == "One"


@pytest.mark.parametrize("folder", ["", "book/"])
def test_parts_need_not_be_under_xl(saved, columns, folder):
    moved = rezipped(
        saved(TABLE), lambda name: name.replace("xl/", folder), lambda part: part.replace(b"xl/", folder.encode())
    )
    assert columns(moved) == EXPECTED


def test_an_error_names_its_sheet(saved):
    with pytest.raises(hg.InputError, match=r'sheet "Sales".*line 4'):
        hg.read_table(saved({"Sales": [*TABLE, ["c", "many"], ["d", 4]]}))


@pytest.mark.parametrize(("name", "kept"), [(None, ["a"]), ("key", ["a", "key"])])
def test_the_index_that_pandas_saved_is_a_column_only_if_it_has_a_name(read, tmp_path, name, kept):
    pd.DataFrame({"a": [1.5, 2.5, 4]}, pd.Index([7, 2, 5], name=name)).to_parquet(path := tmp_path / "a.parquet")
    assert read(path).frame.columns == kept


@pytest.mark.parametrize("frequency", ["Y", "Y-MAR", "Q", "Q-JAN", "M", "W", "W-WED", "W-SAT", "D", "h", "min", "s"])
def test_periods_in_parquet_are_their_start_times(read, tmp_path, frequency):
    periods = pd.Series(pd.to_datetime(["1965-05-17 10:20:30", "2024-02-29 23:00:00", None])).dt.to_period(frequency)
    periods.to_frame("when").to_parquet(path := tmp_path / "a.parquet")
    assert read(path).frame["when"].cast(pl.Datetime("us")).to_list() == [*periods.dt.start_time[:2], None]


@pytest.mark.parametrize("offset", ["+05:30", "-03:30", "+08:00"])
def test_times_in_parquet_keep_their_local_clock(read, tmp_path, offset):
    pd.DataFrame({"when": pd.to_datetime([f"2024-03-01 10:00{offset}"])}).to_parquet(path := tmp_path / "a.parquet")
    assert read(path).frame["when"][0].replace(tzinfo=None) == dt.datetime(2024, 3, 1, 10)


def test_intervals_in_parquet_are_levels(columns, tmp_path):
    pd.DataFrame({"band": pd.interval_range(0, 2)}).to_parquet(path := tmp_path / "a.parquet")
    assert columns(path) == {"band": ["(0, 1]", "(1, 2]"]}


def test_a_column_of_floats_is_spelled_as_each_cell_would_be():
    random = np.random.default_rng(0)
    drawn = random.normal(size=5000) * 10.0 ** random.integers(-8, 20, 5000)
    edges = [0.0, -0.0, 1e-4, 9.9e-5, 100.0, 1e15, 1e15 - 1, float("inf"), "", "1.0", True, dt.date(2020, 1, 2)]
    cells = (*drawn.tolist(), *drawn.round().tolist(), *edges)
    floats = np.array([cell if type(cell) is float else np.nan for cell in cells])
    assert _texts(cells, floats).to_list() == list(map(_text, cells))
