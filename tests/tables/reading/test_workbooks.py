import datetime as dt
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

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
