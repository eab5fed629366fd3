"""Random tables, saved in every supported form, must read back equal."""

import csv
import datetime as dt
import io
import random

import openpyxl
import polars as pl
import pytest

from haogua.tables.writing import write_table

WORDS = ["北京", "上海", "青绿", "red", "New York", "a,b", "x;y", 'say "hi"', "two\nlines", "None", "=A1", "<= 30"]
NAMES = ["城市", "收入[元]", "age", "a,b", 'x<"1"&', "PM2.5", "unit price", "2024年", "类别"]
DATE_FORMS = ["{0.year}-{0.month:02}-{0.day:02}", "{0.year}/{0.month}/{0.day}", "{0.year}年{0.month}月{0.day}日"]
DATE_FORMS += ["{0.day:02}.{0.month:02}.{0.year}", "{0.month}/{0.day}/{0.year}", "{0:%d %b %Y}"]
NUMBER_FORMS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "${:,.2f}".format,
    lambda number: f"({-number:,.2f})" if number < 0 else f"{number:,.2f}",
    lambda number: f"{number * 100:.0f}%",
    lambda number: f"{number / 1e4:.6f}万",
]


def random_day(rng):
    return dt.date(1990, 1, 1) + dt.timedelta(rng.randrange(15_000))


MAKERS = {
    "integer": lambda rng: rng.randint(-5000, 10**7),
    "number": lambda rng: (rng.randint(-(10**6), 10**6) * 2 + 1) / 100,
    "word": lambda rng: rng.choice(WORDS),
    "code": lambda rng: f"{rng.randrange(1000):0{rng.choice([4, 18])}}",
    "boolean": lambda rng: rng.random() < 0.5,
    "date": random_day,
    "datetime": lambda rng: dt.datetime.combine(random_day(rng), MAKERS["time"](rng)),
    "time": lambda rng: dt.time(rng.randrange(24), rng.randrange(60), rng.randrange(1, 60)),
}


def random_table(rng):
    """Columns by name, and their kinds. The first is complete, so that no row is empty."""
    height = rng.choice([1, 2, 5, 30, 250])
    names = rng.sample(NAMES, rng.randint(2, 7))
    kinds = ["number", *rng.choices(list(MAKERS), k=len(names) - 1)]
    table = {name: [MAKERS[kind](rng) for _ in range(height)] for name, kind in zip(names, kinds, strict=True)}
    for name, kind in list(zip(names, kinds, strict=True))[1:]:
        table[name] = [None if rng.random() < 0.15 else cell for cell in table[name]]
        # One cell that shows the kind, and for dates the order of day and month.
        table[name][rng.randrange(height)] = {"date": dt.date(2023, 6, 14), "word": "red"}.get(kind, MAKERS[kind](rng))
    return table, kinds


def as_typed_by_hand(rng, cells, kind, decimal_comma):
    if kind == "number":
        form = rng.choice(NUMBER_FORMS)
        swap = str.maketrans(".,", ",.") if decimal_comma else {}
        texts = [None if cell is None else form(cell).translate(swap) for cell in cells]
    else:
        form = rng.choice(DATE_FORMS) if kind == "date" else "{}"
        texts = [None if cell is None else form.format(cell) for cell in cells]
    markers = ["", "?"] if kind == "word" else ["", "?", "NA", "n/a", "-", "—", "无", "#N/A"]
    return [rng.choice(markers) if text is None else text + rng.choice(["", "", " "]) for text in texts]


def surrounded(rng, header, rows):
    """Add a title, an empty row, a repeated header and a note, each by chance."""
    rows = [list(row) for row in rows]
    padding = [""] * (len(header) - 1) * rng.randint(0, 1)
    for extra in ([], list(header)):
        if len(rows) > 4 and rng.random() < 0.3:
            rows.insert(rng.randrange(1, len(rows)), extra)
    above = rng.choice([[], [["年度报表", *padding]], [["Report", *padding], []]])
    return [
        *above,
        header,
        *rows,
        *rng.choice([[], [["注：初步数据", *padding]], [[], ["Source: survey", *padding]]]),
    ]


def assert_same(frame, table):
    assert frame.columns == list(table)
    for name, cells in table.items():
        assert [(type(cell), cell) for cell in frame[name]] == [(type(cell), cell) for cell in cells]


@pytest.mark.parametrize("seed", range(60))
def test_text_files(read, seed):
    rng = random.Random(seed)
    table, kinds = random_table(rng)
    separator = rng.choice(",;\t|")
    decimal_comma = separator == ";" and rng.random() < 0.7
    columns = [as_typed_by_hand(rng, *column, decimal_comma) for column in zip(table.values(), kinds, strict=True)]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"]), quoting=quoting)
    writer.writerows(surrounded(rng, list(table), zip(*columns, strict=True)))
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "gb18030", "utf-16"]))
    assert_same(read(content).frame, table)


@pytest.mark.parametrize("seed", range(25))
def test_workbooks(read, tmp_path, seed):
    rng = random.Random(seed)
    table, kinds = random_table(rng)
    columns = [
        cells if rng.random() < 0.7 else as_typed_by_hand(rng, cells, kind, False)
        for cells, kind in zip(table.values(), kinds, strict=True)
    ]
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Data")
    margin = rng.randint(1, 3)
    for line, row in enumerate(surrounded(rng, list(table), zip(*columns, strict=True)), margin):
        for position, value in enumerate(row, margin):
            cell = sheet.cell(line, position, value)
            if isinstance(value, str):
                cell.data_type = "s"
    workbook.save(tmp_path / "table.xlsx")
    assert_same(read(tmp_path / "table.xlsx").frame, table)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("seed", range(12))
def test_files_that_haogua_writes(read, tmp_path, suffix, seed):
    rng = random.Random(seed)
    table, _ = random_table(rng)
    table["span"] = [dt.timedelta(seconds=rng.randint(-(10**6), 10**6) * 2 + 1) for _ in next(iter(table.values()))]
    write_table(pl.DataFrame(table), path := tmp_path / f"table{suffix}")
    assert_same(read(path).frame, table)
