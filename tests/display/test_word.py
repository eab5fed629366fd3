"""Word documents, read back as XML and, where it is installed, laid out by LibreOffice."""

import re
import shutil
import subprocess

import docx
import pytest
from lxml import etree

import haogua as hg
from haogua.display.blocks import Chart, Code, Equation, Grid, GridColumn, Note, Section, Series, Tree, TreeNode

BARS = Chart("各城市的销量", "城市", "销量", [Series(["北京", "上海"], [1, 3], "今年", "bars")])


@pytest.fixture
def saved(tmp_path):
    def save(*blocks, title="Title", lang="en"):
        hg.Working(title, blocks).save(tmp_path / "working.docx", lang)
        return docx.Document(tmp_path / "working.docx")

    return save


def rows_of(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


def wide_grid(n_columns):
    numbers = [GridColumn(f"c{place}", f"Column {place}", [1234.5 + place] * 40) for place in range(n_columns)]
    return Grid("wide", "Wide", [GridColumn("name", "Name", ["a long name " * 9] * 40), *numbers])


def test_sections_are_headings_and_grids_are_three_line_tables(saved):
    grid = Grid("g", "表", [GridColumn("a", "列", ["甲", "乙"]), GridColumn("b", "占比", [0.25, None], "percent")])
    hidden = Grid("h", "Data only", grid.columns, most_rows=0)
    document = saved(Section("一", [Section("二", [Note("点", "item"), grid, hidden], folded=True)]))
    styles = [(paragraph.style.name, paragraph.text) for paragraph in document.paragraphs if paragraph.text]
    assert styles == [
        ("Title", "Title"),
        ("Heading 1", "一"),
        ("Heading 2", "二"),
        ("List Bullet", "点"),
        ("Caption", "表"),
    ]
    (table,) = document.tables
    assert rows_of(table) == [["列", "占比"], ["甲", "25.0%"], ["乙", ""]]
    assert [bool(row._tr.xpath("w:trPr/w:tblHeader")) for row in table.rows] == [True, False, False]
    lines = table.style.element.xpath(".//w:tblBorders/* | .//w:tcBorders/*")
    assert {etree.QName(line).localname for line in lines} == {"top", "bottom"}
    assert document.styles.element.xpath("//w:rPrDefault//@w:eastAsia") == ["DengXian", "zh-CN"]


def test_a_wide_grid_goes_on_below_and_a_long_one_is_cut(saved):
    document = saved(wide_grid(25))
    page, headers = document.sections[0], [rows_of(table)[0] for table in document.tables]
    assert {header[0] for header in headers} == {"Name"}
    assert [name for header in headers for name in header[1:]] == [f"Column {place}" for place in range(25)]
    for table in document.tables:
        assert sum(column.width for column in table.columns) < 1.001 * (page.page_width - 2 * page.left_margin)
    assert document.paragraphs[-1].text == "Showing 30 of 40 rows. A workbook (.xlsx) has them all."


def test_a_chart_has_its_labels_as_text_and_its_bars_in_proportion(saved):
    body = saved(BARS, BARS).element.body
    assert body.xpath("(.//w:drawing)[1]//w:t/text()")[-2:] == ["北京", "上海"]
    across = list(map(int, body.xpath("(.//a:custGeom[../a:solidFill])[1]//a:pt/@x")))
    assert (across[6] - across[5]) / (across[1] - across[0]) == pytest.approx(3, rel=1e-3)
    ids = body.xpath(".//@id")
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize(("n_leaves", "n_drawings"), [(3, 1), (40, 0)])
def test_a_tree_is_a_picture_or_if_too_wide_an_outline(saved, n_leaves, n_drawings):
    leaves = [TreeNode(0, [f"leaf {leaf}"], f"edge {leaf}", [1, leaf]) for leaf in range(n_leaves)]
    body = saved(Tree("Tree", [TreeNode(None, ["root"]), *leaves], ["no", "yes"])).element.body
    assert len(body.xpath(".//w:drawing")) == n_drawings
    assert re.findall(r"leaf (\d+)", " ".join(body.xpath(".//w:t/text()"))) == list(map(str, range(n_leaves)))


@pytest.mark.parametrize("text", ['</w:t>&"{x}', "a\x00\x1b\ud800\uffffb"])
def test_text_stays_text(saved, text):
    chart = Chart(text, text, text, [Series([text[:4]], [1], text, "bars")], text)
    tree = Tree(text, [TreeNode(None, [text])], [text])
    grid = Grid("key", text, [GridColumn("values", text, [text])])
    document = saved(
        Section(text, [Note(text), Equation(text, [text]), Code(text), chart, tree, grid]), title=text * 99
    )
    shown = text.encode("unicode_escape").decode()
    assert [found.strip() for found in document.element.body.xpath(".//w:t/text()")].count(shown) == 16


@pytest.mark.skipif(not (shutil.which("soffice") and shutil.which("pdftotext")), reason="needs LibreOffice")
def test_libreoffice_lays_out_every_label_and_column_within_the_margins(saved, tmp_path):
    saved(BARS, wide_grid(12), lang="zh")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "pdf", "working.docx"], cwd=tmp_path, check=True)
    boxes = subprocess.check_output(["pdftotext", "-bbox", "working.pdf", "-"], cwd=tmp_path).decode()
    words = re.findall(r'xMax="([\d.]+)"[^>]*>([^<]+)</word>', boxes)
    assert {"北京", "上海", "1246"} <= {word for _, word in words}
    assert max(float(right) for right, _ in words) < 595 - 56
