"""Every command that has a report writes it as a page, a workbook or a document."""

import html
import re
import sys
from pathlib import Path

import docx
import openpyxl
import pytest

TITLE = "=企鹅<报告>"
FORMATS = ["a.html", "a.xlsx", "a.docx"]
WITH_REPORTS = [
    "fit penguins.csv --target species --model cart",
    "cluster penguins.csv --k 2",
    "embed penguins.csv --method pca",
    "select penguins.csv --target species",
    "prepare penguins.csv --impute mean -o out.csv",
]


def title_of(path):
    if path.endswith(".xlsx"):
        return openpyxl.load_workbook(path).active["A1"].value
    if path.endswith(".docx"):
        return docx.Document(path).paragraphs[0].text
    return html.unescape(re.search("<h1>(.*)</h1>", Path(path).read_text("utf-8"))[1])


@pytest.mark.parametrize("line", WITH_REPORTS)
def test_reports_take_the_place_of_the_usual_page(haogua, line):
    run = haogua(f"{line} --lang zh --title {TITLE}", *(f"--report={path}" for path in FORMATS))
    assert run.out.startswith(TITLE)
    assert [title_of(path) for path in FORMATS if path in run.err] == [TITLE] * 3
    assert [path.name for path in Path().glob("*.html")] == ["a.html"]


@pytest.mark.usefixtures("fitted")
@pytest.mark.parametrize("path", FORMATS)
@pytest.mark.parametrize("command", ["describe", *(f"{name} penguins.haogua" for name in ("evaluate", "drift"))])
def test_the_suffix_of_the_output_chooses_the_format(haogua, command, path):
    assert haogua(f"{command} penguins.csv -o {path} --title {TITLE}").status == 0
    assert title_of(path) == TITLE


@pytest.mark.usefixtures("fitted")
def test_a_title_reaches_the_json(haogua):
    assert haogua(f"explain penguins.haogua -o a.docx --title {TITLE} --json").json["title"] == title_of("a.docx")


def test_a_named_report_is_replaced_and_an_unnamed_model_is_kept(haogua):
    for title in "first", "second":
        figures = haogua(f"{WITH_REPORTS[0]} --report a.docx --report a.xlsx --json --title {title}").json
    assert (figures["report_file"], figures["report_files"]) == ("a.docx", ["a.docx", "a.xlsx"])
    assert title_of("a.docx") == "second"
    assert len(list(Path().glob("*.docx"))) == 1
    assert len(list(Path().glob("*.haogua"))) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --target y --report a.pdf", ".docx for a Word document"),
        ("fit absent.csv --target y --report a.docx", 'pip install "haogua[word]"'),
        ("describe absent.csv -o a.docx", 'pip install "haogua[word]"'),
        ("fit absent.csv --target y -o a.xlsx", "--report"),
        ("cluster absent.csv -o a.docx", "--report"),
        ("fit absent.csv --target y --report a.html --report ./a.html", "both be written"),
        ("cluster absent.csv -o a.xlsx --report A.xlsx", "both be written"),
        ("select absent.csv --target y -o a.xlsx --report a.xlsx", "both be written"),
        ("prepare absent.csv -o a.xlsx --report a.xlsx", "both be written"),
        ("fit input.xlsx --target y --report input.xlsx", "never overwritten"),
        ("embed input.xlsx --report input.xlsx", "never overwritten"),
    ],
)
def test_a_bad_name_or_a_missing_extra_is_refused_before_the_table_is_read(haogua, monkeypatch, line, message):
    monkeypatch.setitem(sys.modules, "docx", None)
    Path("input.xlsx").write_text("not a workbook")
    assert message in haogua(line).refusal
