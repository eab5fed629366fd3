"""Each limit, tried in a process that has too little memory to do the work that it refuses."""

import json
import os
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

from haogua.tables.reading import limits
from haogua.tables.reading.formats import xlsx_xml

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")

READ_UNDER_CAP = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
import haogua as hg
outcomes = []
for path in sys.argv[1:]:
    try:
        outcomes.append(list(hg.read_table(path).shape))
    except hg.InputError as error:
        outcomes.append(error.phrase.fields.get("fault", error.phrase).key.removeprefix("reading."))
print(json.dumps(outcomes))
"""


def read_under_cap(*paths):
    threads = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}  # each thread's stack counts against the cap
    command = [sys.executable, "-c", READ_UNDER_CAP, *paths]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def workbook(path, cells):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for (row, column), value in cells.items():
            sheet.write(row, column, value)
    return path


def test_text_files(saved):
    width = limits.MAX_COLUMNS + 1
    assert read_under_cap(
        saved(",".join(["name"] * width) + "\n" + ",".join(["1"] * width) + "\n"),
        saved("a,b\n1," + "x" * (limits.MAX_CELL_LENGTH + 1) + "\n"),
        saved('a,b\n1,5" ' + "x" * (limits.MAX_CELL_LENGTH + 1) + "\n"),
        saved("a,b\n" + "1,2\n" * 100_000 + "," * 40_000 + "\n"),
        saved("a,b\n1," + "中" * limits.MAX_CELL_LENGTH + "\n"),
        saved(",".join(f"c{position}" for position in range(200)) + "\n" * 1_000_000 + "1," * 199 + "1\n"),
    ) == ["too_many_columns", "cell_too_long", "cell_too_long", "far_cell", [1, 2], [1, 200]]


def test_workbooks(tmp_path):
    table = {(0, 0): "a", (0, 1): "b", (1, 0): 1, (1, 1): 2}
    far = workbook(tmp_path / "far.xlsx", table | {(1_000_000, 90): 1})
    echo = workbook(tmp_path / "echo.xlsx", dict.fromkeys(((row, 0) for row in range(70_000)), "x" * 32_000))

    # The size in the zip's directory is what counts, since unpacking stops there.
    large = workbook(tmp_path / "large.xlsx", table)
    with zipfile.ZipFile(large, "a") as archive:
        archive.writestr("xl/media/image1.png", b"")
        archive.getinfo("xl/media/image1.png").file_size = limits.MAX_UNPACKED_BYTES

    with xlsxwriter.Workbook(formatted := tmp_path / "formatted.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 1])
        sheet.write_blank(1_000_000, 90, None, book.add_format({"bold": True}))
    assert read_under_cap(far, echo, large, formatted) == ["far_cell", *["workbook_too_large"] * 2, [1, 1]]


def test_a_sheets_cell_count(refusal, read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 6)
    monkeypatch.setattr(xlsx_xml, "_BLOCK", 50)
    assert read([["a", "b"], [1, 2], [3, 4]]).frame.height == 2
    assert refusal([["a", "b"], [1, 2], [3, 4], [5, 6]])[0] == "too_many_cells"


def test_parquet(tmp_path):
    column = pl.repeat(None, 1_000_001, dtype=pl.Null, eager=True)
    pl.DataFrame(dict.fromkeys(map(str, range(1000)), column)).write_parquet(path := tmp_path / "blank.parquet")
    assert read_under_cap(path) == ["too_many_cells"]
