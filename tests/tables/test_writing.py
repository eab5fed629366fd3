import csv
import datetime as dt
import gc
import io
import sys
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
import xlsxwriter

import haogua as hg
from haogua.tables import workbook_writing
from haogua.tables.writing import check_writable_format, csv_bytes, keeps_types, write_table

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "＝A1", "{=A1}", "'=A1", "- see note", "<r>x</r>", "http://example.com"]
ORDINARY = ["-200", "-1,5", "-12%", "+86 138 0000", "+", "--", "a=b", "'quoted'", "-¥5", "O'Brien"]


def parsed(frame):
    return list(csv.reader(io.StringIO(csv_bytes(frame).decode())))


def test_a_csv_file_has_a_byte_order_mark_and_standard_output_has_none(tmp_path):
    frame = pl.DataFrame({"城市": ["北京"], "n": [-1.5]})
    write_table(frame, tmp_path / "out.CSV")
    assert csv_bytes(frame) == "城市,n\n北京,-1.5\n".encode()
    assert (tmp_path / "out.CSV").read_bytes() == b"\xef\xbb\xbf" + csv_bytes(frame)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_no_csv_cell_or_name_starts_a_formula(dtype):
    rows = parsed(pl.DataFrame({"=name": pl.Series([*FORMULAS, "\t=A1", " =A1"], dtype=dtype)}))
    assert not [cell for (cell,) in rows if cell.lstrip().startswith(tuple("=+-@＝"))]


def test_ordinary_text_is_written_unchanged():
    assert parsed(pl.DataFrame({"x": ORDINARY})) == [["x"], *([cell] for cell in ORDINARY)]


def test_a_workbook_holds_text_as_text_and_keeps_every_digit(tmp_path):
    frame = pl.DataFrame({"=name": [*FORMULAS, "007"], "long": [110101199003071234] * 11, "short": [-5] * 11})
    write_table(frame, tmp_path / "out.xlsx")
    text, long, short = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in text] == [(cell, "s") for cell in ["=name", *FORMULAS, "007"]]
    assert (long[1].value, short[1].value) == ("110101199003071234", -5)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_awkward_text_and_names_read_back_equal(tmp_path, suffix):
    frame = pl.DataFrame({"=a": FORMULAS, "^b.*$": ORDINARY[::-1], "*": range(10), 'c,"d': ['x\n"y",\tz'] * 10})
    write_table(frame, path := tmp_path / f"out{suffix}")
    assert hg.read_table(path, text="^b.*$").to_dict(as_series=False) == frame.to_dict(as_series=False)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_types_that_a_sheet_lacks_keep_their_values(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "single": pl.Series([0.1, float("nan")], dtype=pl.Float32),
            "infinite": [float("-inf"), 0.5],
            "price": [Decimal("1.50"), Decimal("2.25")],
            "old": [dt.date(1850, 1, 2), dt.date(1900, 2, 1)],
            "zoned": pl.Series([dt.datetime(2024, 1, 1, 8), None]).dt.replace_time_zone("Asia/Shanghai"),
            "list": [["甲"], None],
        }
    )
    write_table(frame, path := tmp_path / f"out{suffix}")
    assert hg.read_table(path).rows() == [
        (0.1, float("-inf"), 1.5, dt.date(1850, 1, 2), dt.datetime(2024, 1, 1, 8), '["甲"]'),
        (None, 0.5, 2.25, dt.date(1900, 2, 1), None, None),
    ]


def test_a_workbook_has_the_cells_that_xlsxwriter_would_write(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writing, "_CELLS_AT_ONCE", 20)
    moments = [dt.datetime(1900, 3, 1), dt.datetime(1969, 12, 31, 23, 59, 59), dt.datetime(2024, 2, 29, 8, 0, 0, 5000)]
    columns = {
        "markup": (["</t></is></c>&amp;", '"]]>', "${0} {} \\1"], "General"),
        "spaces": ([" a", "b\n\tc\n", ""], "General"),
        "codes": (["_x0041_", "a\r\n\x00\x1f\uffff", "_x005F_ 瓜🍉"], "General"),
        "float": ([1e-300, -2.5e22, 3.0], "General"),
        "whole": ([0, -7, 10**15 - 1], "0"),
        "truth": ([True, False, None], "General"),
        "nothing": ([None] * 3, "General"),
        "moment": (moments, "yyyy-mm-dd hh:mm:ss"),
        "day": ([moment.date() for moment in moments], "yyyy-mm-dd"),
        "time": ([moment.time() for moment in moments], "hh:mm:ss"),
    }
    write_table(pl.DataFrame({name: [*own, None, own[0]] for name, (own, _) in columns.items()}), tmp_path / "a.xlsx")
    with xlsxwriter.Workbook(tmp_path / "b.xlsx", {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, columns)
        for row, place in (1, 0), (2, 1), (3, 2), (5, 0):
            for position, (own, code) in enumerate(columns.values()):
                if (cell := own[place]) is not None:
                    write = sheet.write_string if isinstance(cell, str) else sheet.write
                    write(row, position, cell, workbook.add_format({"num_format": code}))

    def cells(name):
        rows = openpyxl.load_workbook(tmp_path / name).active
        return [[(cell.value, cell.data_type, cell.number_format) for cell in row] for row in rows]

    assert cells("a.xlsx") == cells("b.xlsx")
    assert hg.read_table(tmp_path / "a.xlsx")["codes"].to_list()[:3] == columns["codes"][0]


def test_text_that_looks_like_the_markup_of_a_workbook_reads_back_equal(tmp_path):
    texts = ["<r><t>x</t></r>", "<r>a & b</r>", "_x0041_", "a_x000D_b", "&lt;"]
    frame = pl.DataFrame({"<r>_x0041_</r>": texts, "n": range(5)})
    write_table(frame, tmp_path / "out.xlsx")
    assert hg.read_table(tmp_path / "out.xlsx").equals(frame)


def test_a_workbook_reports_its_rows_and_leaves_nothing_when_it_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writing, "_CELLS_AT_ONCE", 3)
    frame, steps = pl.DataFrame({"x": range(10)}), []
    write_table(frame, tmp_path / "out.xlsx", lambda *step: steps.append(step))
    assert steps == [(4, 10), (8, 10), (10, 10)]

    def stop(done, total):
        assert list(tmp_path.glob(".*/*"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(frame, tmp_path / "stopped.xlsx", stop)
    assert [file.name for file in tmp_path.iterdir()] == ["out.xlsx"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_rows", "room"), [(1, 100), (1, 1000), (5000, 100_000)])
def test_a_disk_that_fills_up_at_any_stage_of_a_workbook_leaves_nothing(tmp_path, n_rows, room):
    resource = pytest.importorskip("resource", reason="Windows can't limit the size of a process's files")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(hg.InputError, match="Cannot write"):
            write_table(pl.DataFrame({"x": range(n_rows)}), tmp_path / "out.xlsx")
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_workbook_without_rows_has_its_header(tmp_path):
    write_table(pl.DataFrame(schema={"a": pl.Int64, "b": pl.String}), tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == [("a", "b")]


def test_an_unknown_suffix_is_refused_with_the_known_ones():
    with pytest.raises(hg.InputError, match=r"\.csv, \.tsv, \.xlsx, \.parquet"):
        check_writable_format("out.xls")


def test_only_workbooks_and_parquet_keep_types():
    assert list(map(keeps_types, [None, "a.csv", "a.tsv", "a.xlsx", "a.parquet"])) == [False] * 3 + [True] * 2


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        (lambda: {"x": range(1_048_576)}, "too_many_rows"),
        (lambda: {str(name): [0] for name in range(16_385)}, "too_many_columns"),
        (lambda: {"x": ["a" * 32_768]}, "cell_too_long"),
        (lambda: {"x": ["🍉" * 16_384]}, "cell_too_long"),
    ],
)
def test_what_excel_would_cut_short_is_refused_and_the_old_file_stays(tmp_path, columns, key):
    (path := tmp_path / "out.xlsx").write_bytes(b"old")
    with pytest.raises(hg.InputError) as caught:
        write_table(pl.DataFrame(columns()), path)
    assert caught.value.phrase.key == f"writing.{key}"
    assert ".parquet" in caught.value.phrase.say("zh")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_the_largest_floats_stay_finite_in_a_workbook(tmp_path):
    numbers = [sys.float_info.max, -sys.float_info.max, 0.5]
    write_table(pl.DataFrame({"x": numbers}), tmp_path / "huge.xlsx")
    assert hg.read_table(tmp_path / "huge.xlsx")["x"].to_list() == numbers


def test_a_workbook_can_be_filtered_printed_and_read_at_a_glance(tmp_path):
    columns = {"p": [1 / 3, 0.5], "rare": [1 / 30_000, 0.0], "price": [1e5 / 3, None], "typed": [30.512345, 2.0]}
    frame = pl.DataFrame(columns | {name: ["x" * 40] * 2 for name in "ab"})
    write_table(frame, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.number_format for cell in sheet[2][:4]] == ["0.0000", "0.0000000", "0.00", "General"]
    assert [cell.value for cell in sheet[2][:4]] == pytest.approx(frame.row(0)[:4], rel=1e-15)
    assert (sheet.auto_filter.ref, sheet.print_title_rows, sheet.freeze_panes) == ("A1:F3", "$1:$1", "B2")
