import numpy as np
import pytest

from haogua import datasets
from haogua.display.blocks import Chart, Equation, Grid, GridColumn, Note, Section, Series, Tree, TreeNode
from haogua.display.working import Working
from haogua.workflows.prepare.describe import describe

LONG_NAMES = ["一个非常非常非常非常非常非常长的中文列名", "WWWW_MEDIAN_HOUSE_VALUE_IN_DOLLARS", "色泽"]


def every_block(text):
    tree = Tree(text, [TreeNode(None, [text], shares=[1, 2]), *(TreeNode(0, [n], n) for n in LONG_NAMES)], [text, "b"])
    grid = Grid("k", text, [GridColumn(str(n), text, [text, 1234567.0]) for n in range(12)])
    bars = Chart(text, text, text, [Series([text, *LONG_NAMES], [1e6, -2e6, 3e6, 4e6], text, "bars")], text)
    line = Chart("line", "x", "y", [Series(np.arange(5) * 1e7, np.arange(5) * -1e5)])
    return Working(text, [Note(text, "verdict"), Section(text, [grid, bars, line, Equation(text, [text]), tree])])


def test_users_text_stays_text(open_page):
    text = '"></style></svg><img src=x><script>alert(1)</script>{{ 7 * 7 }}'
    working = every_block(text)
    for html in (working.to_html(), working._repr_html_()):
        page = open_page(html)
        assert page.locator("img, script").count() == 0
        assert page.inner_text("h1") == page.inner_text("td") == page.inner_text(".hg-legend span") == text


@pytest.mark.parametrize("width", [360, 1200])
def test_nothing_is_clipped_and_the_page_does_not_scroll_sideways(open_page, width):
    page = open_page(every_block("含糖率" * 12).to_html("zh"), width=width)
    clipped = """labels => labels.filter(label => {
        const box = label.getBoundingClientRect(), frame = label.closest("svg").getBoundingClientRect();
        return box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom;
    }).map(label => label.textContent)"""
    assert page.locator("svg text").count() > 15
    assert page.eval_on_selector_all("svg text", clipped) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    first, second = (chart.bounding_box() for chart in page.locator(".hg-chart").all())
    assert (first["y"] == second["y"]) == (width == 1200)


def test_a_fragment_takes_the_notebooks_colour_and_leaves_its_style_alone(open_page):
    notebook = '<body style="color: rgb(250, 250, 240)"><div id="own"><h1>a</h1><p>b</p><table><tr><td>c</table>'
    notebook += '<svg><path d="M0 0h9"/></svg></div>'
    styles = """nodes => nodes.map(node => {
        const style = getComputedStyle(node);
        return [...style].map(name => style.getPropertyValue(name)).join();
    })"""
    alone, beside = open_page(notebook), open_page(notebook + every_block("melon")._repr_html_())
    assert alone.eval_on_selector_all("#own *", styles) == beside.eval_on_selector_all("#own *", styles)
    assert beside.eval_on_selector(".hg-chart text", "node => getComputedStyle(node).fill") == "rgb(250, 250, 240)"
    assert beside.eval_on_selector(".hg-grid td", "node => getComputedStyle(node).color") == "rgb(250, 250, 240)"


def test_a_folded_section_opens_on_a_click_and_on_paper(open_page):
    page = open_page(Working("", [Section("more", [Note("hidden")], folded=True)]).to_html())
    shown = "node => node.checkVisibility()"
    assert not page.eval_on_selector("details p", shown)
    page.emulate_media(media="print")
    assert page.eval_on_selector("details p", shown)
    page.emulate_media(media="screen")
    page.click("summary")
    assert page.eval_on_selector("details p", shown)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_description_charts_every_column_on_a_phone(open_page, lang):
    table = datasets.load("penguins")
    page = open_page(describe(table).to_html(lang), width=360, dark=True)
    assert page.locator(".hg-chart figcaption").all_inner_texts() == table.columns
    assert page.locator(".hg-spark").count() == table.width
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
