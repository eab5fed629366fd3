import csv
import gzip
import io
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import haogua as hg
from haogua.tables.reading.formats import delimited
from haogua.tables.reading.notes import Notes

CLEAN = "城市,数量\n北京,1\n上海,2\n"
EXPECTED = {"城市": ["北京", "上海"], "数量": [1, 2]}


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ["utf-8-sig", "gbk", "utf-16"]),
        *(CLEAN.replace("\n", end) for end in ["\r\n", "\r", "\n\n", ",\n", "\0\n"]),
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "|", "，", ", ", " , "]),
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```\n",
        '"城市", "数量"\n"北京", "1"\n"上海", "2"\n',
        "| 城市 | 数量 |\n|---|---:|\n| 北京 | 1 |\n| 上海 | 2 |\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(columns, content):
    assert columns(content) == EXPECTED


def test_aligned_text_is_split_at_runs_of_spaces(columns):
    assert columns("城市   数量\n北京      1 \n 上海     2\n", suffix=".txt") == EXPECTED


def test_r_row_names_do_not_shift_the_header(columns):
    table = columns('"x" "y"\n"a" 1 2.5\n"b" 3 4.5\n', suffix=".txt")
    assert table == {"column_1": ["a", "b"], "x": [1, 3], "y": [2.5, 4.5]}


def test_a_very_wide_table_under_a_title_shows_its_separator(read):
    names = [f"gene_{position:015}" for position in range(500)]
    assert read("Title\n" + ";".join(names) + "\n" + ";".join("1" * 500) + "\n").frame.columns == names


def test_one_column_is_not_split_at_its_spaces(columns):
    assert columns("home town\nNew York\nLos Angeles\n") == {"home town": ["New York", "Los Angeles"]}


def test_options_name_what_cannot_be_detected(columns):
    content = "名稱~數量\n蘋果~3\n".encode("big5")
    assert columns(content, encoding="big5", separator="~") == {"名稱": ["蘋果"], "數量": [3]}


@pytest.mark.parametrize("cell", ["€6", "−2 up", "é"])
def test_a_short_utf8_file_is_never_taken_for_another_encoding(columns, cell):
    assert columns(f"row,x\n1,{cell}\n", text=("x",))["x"] == [cell]


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [
        *(("gb18030", cell) for cell in ["北京", "是", "A级", "T恤", "王喆", "華為"]),
        *(("cp1252", cell) for cell in ["Orléans", "Müller", "Größe", "INFORMAÇÃO", "don’t", "“ok”", "créée"]),
    ],
    ids=ascii,
)
def test_one_foreign_cell_in_an_english_file_shows_its_encoding(read, encoding, cell):
    loaded = read(("id,status\n" + "1,shipped\n" * 30 + f"2,{cell}\n").encode(encoding))
    assert (loaded.frame["status"][-1], loaded.reading.encoding) == (cell, encoding)


def test_traditional_chinese_as_excel_saves_it(read):
    loaded = read("姓名,性別,學歷,收入\n陳一,男,碩士,52000\n林二,女,大學,48000\n黃三,女,博士,61000\n".encode("cp950"))
    assert loaded.frame.columns == ["姓名", "性別", "學歷", "收入"]
    assert loaded.notes[0].fields == {"encoding": "cp950", "example": "姓名"}


def test_columns_parted_by_spaces_and_one_tab(read):
    lines = [f'{20 + i}.0   4   {100 + 7 * i}.0   {70 + i}  1\t"model {name}"\n' for i, name in enumerate("abcdefgh")]
    assert read("".join(lines), suffix=".data").frame.row(0) == (20.0, 4, 100.0, 70, 1, "model a")


def test_rows_with_too_many_cells_are_all_named_and_can_be_left_out(refusal, read):
    content = "a,b\nx,1\ny,2,3\nz,4\nw,5,6,7\nv,9\n"
    assert refusal(content)[1]["more"].fields == {"lines": [5]}
    loaded = read(content, skip_bad_rows=True)
    assert loaded.frame.rows() == [("x", 1), ("z", 4), ("v", 9)]
    assert [note.fields["lines"] for note in loaded.notes] == [[3, 5]]


FORKING = """
import multiprocessing, sys, warnings, haogua as hg
def outcome(path):
    with warnings.catch_warnings(record=True) as caught:
        try:
            table = hg.read_table(path)
        except hg.InputError as error:
            return error.phrase.key
    tree = hg.DecisionTreeRegressor().fit(table[["x"]], table["y"])
    return table.rows()[-1], tree.predict(table[["x"]]).tolist()[-1], len(caught)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(outcome, sys.argv[1:]).get(timeout=100))
    outcome(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_child_reads_a_table_before_and_after_its_parent_has(saved):
    files = saved("x,y\n" + "a,1\nb,2\n" * 150_000), saved('x,y\n"a,1\n')
    done = subprocess.run([sys.executable, "-c", FORKING, *files], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f"(('b', 2), 2.0, {warnings}) reading.open_quote" for warnings in (0, 1)]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("gbk"))))
    assert hg.read_table("-").to_dict(as_series=False) == EXPECTED


def test_a_quotation_mark_inside_a_cell_is_an_ordinary_character(columns):
    assert columns('item,n\n27" screen,1\ncable,2\n32" screen,3\n')["item"] == ['27" screen', "cable", '32" screen']


@pytest.mark.parametrize(
    ("content", "key", "line"),
    [
        ('a,b\nx,1\n"y,2\nz,3\n', "open_quote", 3),
        ('a,b\n"x,1\ny,2\n"z",3\n', "open_quote", 2),
        ('a,b\n"say "hi" now",1\n', "open_quote", 2),
        ('a,b\n"x,1\n' + "y,2\n" * 50_000, "open_quote", 2),
        ("a,b\nx,1\ny,1,200\nz,3\n", "too_long_row", 3),
        ("a,b\nx,1,200\ny,2,300\n", "too_long_row", 2),
        ("a,b\nx,1,2,3,4,5,6\ny,2\n", "too_long_row", 2),
        ("a,b,\nx,1,\ny,1,200,\nz,3,\n", "too_long_row", 3),
        ("a,b\nx,1\ny,1,,200\nz,3\n", "too_long_row", 3),
        ("a,b\n" + "x,1\n" * 500 + "y,1,,200\n", "too_long_row", 502),
        ("1,2\n3,4\n5,6,7\n", "too_long_row", 3),
        ("x\n12,5\n3,25\n", "too_long_row", 2),
        ('a,b\r\n"two\r\nlines",1\r\n\r\ny,2,3\r\n', "too_long_row", 5),
        ('a,b\n"two\nlines",1\n\n5" disk,2\nz,two\n', "stray", 6),
    ],
    ids=range(14),
)
def test_a_broken_row_is_refused_with_its_line(refusal, content, key, line):
    found, fields = refusal(content)
    assert (found, fields["line"]) == (key, line)


def test_a_short_row_is_filled_and_pointed_out(columns, notes):
    content = "a,b,c\nx,1,2\ny,3\nz,4,5\n"
    assert columns(content)["c"] == [2, None, 5]
    assert notes(content)["doubt_uneven_rows"]["lines"] == [3]


def test_ditto_marks_that_swallow_rows_are_warned_of(notes):
    assert notes('a,b\nx,1\n",2\ny,3\n",4\n')["doubt_swallowed_rows"]["lines"] == [3]


@pytest.mark.parametrize(
    ("content", "options", "key"),
    [
        ("", {}, "empty_file"),
        ("\n \n,,\n", {}, "empty_file"),
        ("\ufeff", {}, "empty_file"),
        ("a,b\n", {}, "no_rows"),
        (gzip.compress(b"a,b\n1,2\n"), {}, "other_format"),
        ("<html><table><tr><td>1", {}, "other_format"),
        ("<div>\n<table>\n<tr>\n\t<td>a</td>\n", {}, "other_format"),
        ('[{"a": 1}]', {}, "other_format"),
        (bytes(range(256)) * 4, {}, "not_text"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "not_text"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"\xd0\xcf\x11\xe0 cut short", {}, "damaged"),
        (b"PAR1\x15 cut short", {}, "damaged"),
        (CLEAN.encode("gbk"), {"encoding": "utf-8"}, "wrong_encoding"),
        (CLEAN, {"encoding": "klingon"}, "unknown_encoding"),
        (CLEAN, {"separator": "::"}, "bad_separator"),
        (CLEAN, {"date_order": "day"}, "bad_choice"),
        (CLEAN, {"header": 0}, "bad_header"),
        (CLEAN, {"header": 9}, "no_header_line"),
        (CLEAN, {"text": ("城",)}, "no_such_column"),
    ],
    ids=range(20),
)
def test_what_is_not_a_table_gets_a_message(refusal, content, options, key):
    assert refusal(content, **options)[0] == key


def test_a_path_that_is_no_file_gets_a_message(refusal, tmp_path):
    assert refusal(tmp_path / "absent.csv")[0] == "not_found"
    assert refusal(tmp_path)[0] == "cannot_read"


def test_doubts_are_warnings_in_python_and_plain_decisions_are_not(saved, recwarn):
    hg.read_table(saved("Title\na;b\n1,5;?\n2;3\n"))
    assert not recwarn
    with pytest.warns(hg.HaoguaWarning, match="totals"):
        hg.read_table(saved("a,b\nx,1\ny,2\nTotal,3\n"))


@given(st.lists(st.lists(st.text('ab,"\n 中', max_size=5), min_size=2, max_size=4), min_size=1, max_size=6))
def test_cells_and_lines_agree_with_the_csv_module_across_blocks(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK", 7)
        grid = delimited.split_cells(text.getvalue().encode(), ",", Notes())
    assert grid.lengths.tolist() == list(map(len, rows))
    assert [list(cells[: len(row)]) for cells, row in zip(grid.cells.fill_null("").rows(), rows, strict=True)] == rows
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert grid.lines.tolist() == [1 + sum(heights[:index]) for index in range(len(rows))]
