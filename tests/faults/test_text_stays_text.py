"""Markup, formulas and terminal escapes in names, cells and file names, followed through every command."""

import csv
import re
import sys
import zipfile
from pathlib import Path

import docx
import numpy as np
import polars as pl
import pytest

import haogua as hg

TRICKS = [
    "<img src=x.png onerror=alert(1)>",
    "</text></title></svg></style><script>alert(2)</script>",
    "=1+cmd|' /C calc'!A0",
    "@SUM(1)\x1b[2J\x9b\x07",
    "[red]\u202e{0}{{7*7}}%s $\\frac{$ ",
    "\"' onload=alert(3) ''' \"\"\"\\",
    "-2+3\r\x1b]0;title\x07",
]
NUMBER, OTHER, CATEGORY, ASIDE, TARGET, AMOUNT, DATE = TRICKS
STEM = "=<img src=x onerror=alert(4)>\x1b[2J\u202e{0} ' $x$" if sys.platform != "win32" else "=&amp;\u202e{0} ' $x$"
TABLE, MODEL = f"{STEM}.parquet", "model.haogua"
STEERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
OWN_ESCAPES = re.compile(r"\x1b\[(?:[0-9;]*m|\?25[hl]|2K|1A)|\r(?=\x1b)")
LOG, NEW = f"{STEM}2.parquet", "@<script>alert(5)</script>\x1b[2Jx"


def sql_name(name):
    return '"' + name.replace('"', '""') + '"'


COMMANDS = {
    "fit": [["fit", TABLE, "--target", TARGET, "--model", "cart"]],
    "fit numbers": [["fit", TABLE, "--target", AMOUNT, "--model", "linear", "--group", ASIDE, "--lang", "zh"]],
    "fit shaped": [
        [
            *("fit", TABLE, "--target", NEW, "--model", "logistic", "--cost", "missed=3,false_alarm=1"),
            *("--add", f"{NEW}={sql_name(AMOUNT)} > 3", "--where", f"{sql_name(CATEGORY)} <> '{OTHER}'"),
            *("--join", LOG, "--on", CATEGORY, "--before", "none", "--title", OTHER),
            *("--report", "out.html", "--report", "out.xlsx", "--report", "out.docx", "-o", "shaped.haogua"),
        ],
        ["predict", "shaped.haogua", TABLE, "--join", LOG, "--top", "9", "-o", "out.csv"],
    ],
    "describe": [["describe", TABLE, "--target", TARGET, "-o", "out.html"], ["describe", TABLE, "--json"]],
    "predict": [["predict", MODEL, TABLE, "--explain", "-o", f"out.{ending}"] for ending in ("csv", "tsv", "xlsx")]
    + [["predict", MODEL, TABLE]],
    "evaluate": [["evaluate", MODEL, TABLE, "-o", "out.html"]],
    "explain": [["explain", MODEL, "-o", "out.html"], ["explain", MODEL, TABLE, "--row", "1", "-o", "row.html"]],
    "prepare": [["prepare", TABLE, "-o", "out.csv", "--impute", "mean", "--flag-missing", "--report", "out.html"]],
    "select": [["select", TABLE, "--target", TARGET, "--method", "relief", "-o", "out.csv", "--report", "out.html"]],
    "regress": [["regress", TABLE, "--target", name, "-o", "out.html"] for name in (TARGET, AMOUNT)],
    "embed": [["embed", TABLE, "--method", "pca", "--color", TARGET]],
    "cluster": [["cluster", TABLE, "--k", "2", "--truth", TARGET]],
}


def tricky_table():
    random = np.random.default_rng(0)
    kinds, numbers = np.arange(70) % 7, random.normal(size=(3, 70))
    return pl.DataFrame(
        {
            NUMBER: numbers[0] + kinds,
            OTHER: pl.Series(numbers[1]).scatter(3, None),
            CATEGORY: np.array(TRICKS)[kinds],
            ASIDE: random.choice(TRICKS, 70),
            TARGET: np.array(TRICKS)[np.where(numbers[2] > 1, 0, kinds)],
            AMOUNT: numbers[2] + kinds,
            DATE: np.datetime64("2020-01-01") + random.integers(1000, size=70),
        }
    )


@pytest.fixture
def on_a_terminal(haogua, monkeypatch):
    """Runs a command as if a person were watching, and checks that nothing printed can steer their terminal."""
    table = tricky_table()
    table.write_parquet(TABLE)
    table.write_parquet(LOG)
    known = table.filter(table[ASIDE] != NUMBER)  # so that a warning names an unseen level
    hg.save(hg.DecisionTreeClassifier().fit(known.drop(TARGET), known[TARGET]), MODEL)
    monkeypatch.setenv("TERM", "xterm")

    def run(words):
        for stream in sys.stdout, sys.stderr:
            monkeypatch.setattr(stream, "isatty", lambda: True)
        result = haogua("", *words)
        assert not STEERS.search(OWN_ESCAPES.sub("", result.out + result.err))
        return result

    return run


def assert_page_is_inert(page):
    assert page.locator("script, img, [onload], [onerror]").count() == 0
    assert not STEERS.search(page.locator("body").text_content())
    assert any(trick in page.locator("body").text_content() for trick in TRICKS)


@pytest.mark.parametrize("name", ["out.sql", "out.onnx", "out.py"])
def test_through_an_export(name, on_a_terminal):
    run = on_a_terminal(["export", MODEL, "-o", name, "--check", TABLE])
    assert run.status == 0, run.err
    if name != "out.onnx":
        assert not STEERS.search(Path(name).read_bytes().decode().partition("\n\n")[0])


@pytest.mark.parametrize("name", COMMANDS)
def test_through_a_command(name, on_a_terminal, open_page):
    for words in COMMANDS[name]:
        run = on_a_terminal(words)
        assert run.status == 0, run.err
    written = [path for path in Path().iterdir() if path.stem not in ("penguins", "loan")]
    assert any(path.suffix in (".html", ".csv") for path in written)
    for path in written:
        if path.suffix == ".html":
            assert_page_is_inert(page := open_page(path))
            if name.startswith("fit"):
                script = {}
                exec(page.locator("pre", has_text="import haogua").text_content(), script)
                assert script["y"].name in (TARGET, AMOUNT, NEW)
        elif path.suffix in (".csv", ".tsv"):
            with path.open(encoding="utf-8-sig", newline="") as stream:
                cells = [
                    cell for row in csv.reader(stream, delimiter="," if path.suffix == ".csv" else "\t") for cell in row
                ]
            assert not [cell for cell in cells if re.match(r"\s*[=@]|-2\+", cell)]
        elif path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as workbook:
                sheets = [workbook.read(own) for own in workbook.namelist() if own.startswith("xl/worksheets/sheet")]
            # A report's list of sheets links to them, and to nothing outside the workbook.
            assert not any(re.search(b"<f[ >]|<hyperlink [^>]*r:id", sheet) for sheet in sheets)
        elif path.suffix == ".docx":
            assert docx.Document(path).paragraphs[0].text == OTHER


@pytest.mark.parametrize("trick", [*TRICKS, STEM])
def test_through_an_error(trick, on_a_terminal):
    for words in (
        [trick],
        ["describe", trick],
        ["describe", TABLE, f"--{trick}"],
        ["describe", TABLE, f"x{trick}"],
        ["describe", TABLE, f"--target=x{trick}"],
        ["describe", TABLE, f"--where={trick} >"],
        ["describe", TABLE, f"--join=x{trick}"],
        ["explain", trick],
        ["predict", MODEL, "loan.csv", "-o", trick],
    ):
        assert on_a_terminal(words).status == 2
