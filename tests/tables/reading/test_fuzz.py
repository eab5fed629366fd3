"""Whatever is in a file, reading gives a table or an `InputError`; and in chunks, what it gives whole.

For a longer search, set HAOGUA_FUZZ_SEEDS to a larger number.
"""

import datetime as dt
import io
import os
import random
import re
import zipfile
from functools import cache
from itertools import product

import openpyxl
import polars as pl
import pytest

import haogua as hg
from cases import other_formats
from haogua.tables import pieces, text_pieces
from haogua.tables.reading.read import read_with_cells
from haogua.tables.reading.record import ReadOptions

SEEDS = range(int(os.environ.get("HAOGUA_FUZZ_SEEDS", "15")))
COLUMNS = {
    "城市": ["杭州", "宁波", "New York", "new york", "a,b", "two\nlines"],
    "金额": ["1.5", "1,200.25", "-3", "(45)", "1.2万"],
    "出生日期": ["2023-06-14", "1955/6/14", "19990101", "2023年6月14日"],
    "通话时长": ["3:45", "1:02:03", "3分5秒"],
    "签约": ["1", ""],
    "版本": ["1.1", "1.10", "007"],
    "时刻": ["08:30", "23:59:59"],
    "count": ["1", "20", "300"],
}
ODD_CELLS = [
    *["", " ", "?", "NA", "-", "合计", "Total", "平均", "杭州 汇总", "注：x", "单位：元", "(kg)", "2021", "2022", "0"],
    *[
        "1e999",
        "-inf",
        "nan",
        "1E999",
        "1E1",
        "9" * 19,
        "9" * 400,
        "1.200",
        "12,5",
        "12%",
        "¥-",
        "１２",
        "²",
        "٣",
        "1.9",
    ],
    *["14/06/55", "01/02/03", "9999-12-31", "0001-01-01", "2023-02-30", "2023.10", "9999-12-31 23:59-12:00", "25:61"],
    *[
        "2023-06-14T08:00+08:00",
        "P999999D",
        "PT",
        "99999:59:59",
        "TRUE",
        "√",
        '"',
        "'=A1",
        '="007"',
        "^a.*$",
        "*",
        "\0",
    ],
    *["\ufeff", "\r", "城市", "金额", "value", "column_1"],
]
ODD_BYTES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\x81", b"\xff\xff\xff\x7f", b" "]
ODD_XML = [b"", b"0", b"-1", b"1e308", b"NaN", b"4294967295", b"A1:XFD1048576", b"B3:A1", b"ZZZZZ9", b"A0", b"s", b"d"]
OPTIONS = {
    "header": [True, False, 2, 9],
    "separator": [",", "space", "，", "1", "\0"],
    "missing": [("1",), ("金额=-3", "")],
    "decimal": [".", ","],
    "date_order": ["dmy", "ymd"],
    "text": [("金额",)],
    "numbers": [("金额",), ("出生日期", "count"), ("城市",), ("通话时长",), ("签约",), ("版本",), ("时刻",)],
    "skip_bad_rows": [True],
    "target": ["金额", "城市"],
    "unused": [("金额", "count")],
    "encoding": ["utf-16", "latin-1", "utf-7", "unicode_escape", "hex", "a\0"],
}


def clean_rows(rng, names, height):
    return [list(names), *([rng.choice(COLUMNS[name]) for name in names] for _ in range(height))]


def odd_rows(rng):
    rows = clean_rows(rng, rng.sample(list(COLUMNS), rng.randint(1, 5)), rng.choice([0, 1, 2, 3, 6, 12]))
    for _ in range(rng.randint(0, 4)):
        row, odd, how = rng.choice(rows), rng.sample(ODD_CELLS, 2), rng.randrange(4)
        position = rng.randrange(len(row))
        if how == 0:
            rows.insert(rng.randint(0, len(rows)), rng.choices(odd, k=rng.choice([1, len(row), 6])))
        for own in [] if how == 0 else rows[1:] if how == 1 else [row]:
            own[min(position, len(own) - 1)] = rng.choice(odd)
    return rows


def as_text(rows, separator=","):
    quoted = ([f'"{cell}"' if re.search("[,\n]", cell) else cell for cell in row] for row in rows)
    return "".join(separator.join(row) + "\n" for row in quoted)


def damaged(rng, content):
    for _ in range(rng.randint(1, 3)):
        at, odd = rng.randrange(len(content) + 1), rng.choice([*ODD_BYTES, rng.randbytes(1)])
        content = content[:at] + odd + content[at + rng.choice([len(odd)] * 4 + [0, 9]) :]
    return content


def text_file(rng):
    text = as_text(odd_rows(rng), rng.choice(",,,;\t| "))
    content = text.encode(rng.choice(["utf-8", "utf-8", "gb18030", "utf-16"]))
    return damaged(rng, content) if rng.random() < 0.3 else content


def workbook(rng):
    book, stored = openpyxl.Workbook(), [1.5, 1e300, True, dt.date(1900, 1, 1), dt.time(3, 45), dt.timedelta(9)]
    for row in odd_rows(rng):
        book.active.append([rng.choice(stored) if rng.random() < 0.1 else cell.strip("\0") for cell in row])
    book.active.merge_cells(rng.choice(["A1:A2", "A1:C1", "B2:B99", "A2:B3"]))
    book.save(whole := io.BytesIO())
    victim = rng.choice(["sheet1.xml"] * 4 + ["workbook.xml", "workbook.xml.rels", "styles.xml", "Strings.xml", "?"])
    with zipfile.ZipFile(whole) as parts, zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        for name in parts.namelist():
            part = parts.read(name)
            if name.endswith(victim):
                value = rng.choice(list(re.finditer(rb'(?<==")[^"]*|(?<=<v>)[^<]*', part)))
                part = part[: value.start()] + rng.choice(ODD_XML) + part[value.end() :]
            archive.writestr(zipfile.ZipInfo(name), part)
    return damaged(rng, changed.getvalue()) if victim == "?" else changed.getvalue()


def parquet_file(rng):
    stored = [[1, None], [1.5, float("nan")], [[1], []], [{"a": 1}, None], [b"\xff", b""], [None, None], [True, None]]
    stored += [[dt.date(2023, 6, 14), None], [dt.timedelta(1), None], [dt.time(1), None], rng.sample(ODD_CELLS, 2)]
    frame = pl.DataFrame({name: rng.choice(stored) for name in rng.sample(list(COLUMNS), 4)})
    frame.write_parquet(content := io.BytesIO(), compression=rng.choice(["uncompressed", "zstd"]))
    return damaged(rng, content.getvalue()) if rng.random() < 0.6 else content.getvalue()


def repacked(rng, whole, victims, change):
    victim = rng.choice(victims)
    with zipfile.ZipFile(io.BytesIO(whole)) as parts, zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        for name in parts.namelist():
            archive.writestr(name, change(parts.read(name)) if name.endswith(victim) else parts.read(name))
    return changed.getvalue()


def ods_file(rng):
    def change(part):
        value = rng.choice(list(re.finditer(rb'(?<==")[^"]*', part)))
        changed = part[: value.start()] + rng.choice(ODD_XML) + part[value.end() :]
        return damaged(rng, part) if rng.random() < 0.25 else changed

    return repacked(rng, other_formats.ods(odd_rows(rng)), ["content.xml"] * 4 + ["manifest.xml", "?"], change)


def xlsb_file(rng):
    victims = ["sheet1.bin"] * 3 + ["workbook.bin", "Strings.bin", "styles.bin", ".rels", "?"]
    rows = [[rng.choice([1.5, 7, True]) if rng.random() < 0.2 else cell for cell in row] for row in odd_rows(rng)]
    return repacked(rng, other_formats.xlsb(rows), victims, lambda part: damaged(rng, part))


def spss_file(rng):
    content = other_formats.spss(**rng.choice([{}, {"compress": True}, {"row_compress": True}]))
    return damaged(rng, content) if rng.random() < 0.9 else content


def stata_file(rng):
    content = other_formats.stata(version=rng.choice([114, 117, 118]))
    return damaged(rng, content) if rng.random() < 0.9 else content


def arff_file(rng):
    return damaged(rng, other_formats.ARFF.encode())


@cache
def model():
    content = as_text(clean_rows(random.Random(0), COLUMNS, 40)).encode()
    table = read_with_cells("training.csv", ReadOptions(), content=content)
    fitted = hg.Imputer().fit(table.frame)
    fitted.reading_ = table.reading
    return fitted


IN_THIS_PROCESS = product([text_file, workbook, parquet_file, ods_file, xlsb_file, arff_file], SEEDS)


@pytest.mark.parametrize(("make", "seed"), [*IN_THIS_PROCESS, *product([spss_file, stata_file], SEEDS[::4])])
def test_any_file_gives_a_table_or_a_message(make, seed):
    rng = random.Random(seed)
    content, like = make(rng), rng.choice([None, model()])
    options = ReadOptions(**{name: rng.choice(own) for name, own in OPTIONS.items() if rng.random() < 0.07})
    try:
        table = read_with_cells("table.txt", options, like, content=content)
    except hg.InputError as error:
        said = [error.phrase]
    else:
        said = table.notes
        assert table.frame.height and table.own_cells(as_text=False).shape == table.lined_up(table.frame).shape
    assert all(phrase.say("zh") != phrase.say("en") for phrase in said)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_text_file_in_chunks_is_read_as_it_is_whole_or_refused(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    rows = clean_rows(rng, rng.sample(list(COLUMNS), 3), 330)
    for _ in range(rng.randint(0, 2)):
        extra = rng.choice([[], rows[0], ["合计", "", ""], ["注：x"], rng.choices(ODD_CELLS, k=3), [""] * 3])
        rows.insert(rng.choice([0, len(rows), rng.randrange(len(rows))]), extra)
    path = tmp_path / "table.csv"
    path.write_bytes(as_text(rows).replace("\n", rng.choice(["\n", "\r\n"])).encode(rng.choice(["utf-8", "gb18030"])))

    def frame():
        try:
            parts = [own.read().frame for own in pieces.pieces_like(str(path), ReadOptions(), model())]
        except hg.InputError as error:
            return error.phrase.key
        return [[cells for cells in row.items() if cells[0] in COLUMNS] for part in parts for row in part.to_dicts()]

    whole = frame()
    monkeypatch.setattr(text_pieces, "MAX_BYTES_READ_WHOLE", 0)
    monkeypatch.setattr(text_pieces, "_HEAD_BYTES", 0)
    monkeypatch.setattr(text_pieces, "BYTES_A_PIECE", rng.randint(500, 1500))
    cut = frame()
    assert cut == whole or (isinstance(cut, str) and (isinstance(whole, str) or cut.startswith("distributed.")))
