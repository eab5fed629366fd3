import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from haogua.display.blocks import Chart, Equation, Grid, GridColumn, Note, Section, Tree, TreeNode
from haogua.display.text import printable, wrap
from haogua.display.working import Working


def columns_taken(text):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def test_controls_are_spelled_out_and_other_text_is_left_alone():
    assert printable("a\x1b[2J\r\n\x9b\u202e\ud800") == r"a\x1b[2J\r\n\x9b\u202e\ud800"
    assert printable("色泽　é C:\\数据 👩\u200d🔬") == "色泽　é C:\\数据 👩\u200d🔬"


def test_users_text_stays_text_in_every_block():
    text = "[red]:smile:\x1b]0;x\x07"
    tree = Tree(text, [TreeNode(None, [text]), TreeNode(0, [text], text)])
    blocks = [Note(text), Grid("k", text, [GridColumn("x", text, [text])]), Equation(text, [text]), tree]
    stream = io.StringIO()
    Console(file=stream, force_terminal=True).print(Working(text, blocks).to_rich(width=100), soft_wrap=True)
    assert stream.getvalue().count(r"[red]:smile:\x1b]0;x\x07") == 11
    assert "\x07" not in stream.getvalue()


def test_chinese_and_english_rows_line_up():
    grid = Grid(
        "k", "", [GridColumn("a", "名称", ["青绿色", "green", "ａ"]), GridColumn("b", "增益", [0.5, 10.25, 3.0])]
    )
    assert {columns_taken(line) for line in Working("", [grid]).to_text().splitlines()[-5:]} == {13}


@pytest.mark.parametrize("width", [5, 40, 80])
def test_a_wide_grid_loses_no_digit(width):
    numbers = [123456789 + step for step in range(15)]
    columns = [GridColumn("name", "name", ["一个很长的名字" * 6])]
    columns += [GridColumn(str(number), "a long header", [number]) for number in numbers]
    text = Working("", [Grid("k", "", columns)]).to_text(width=width)
    assert all(f"{number:,}" in text for number in numbers)
    assert max(map(columns_taken, text.splitlines())) <= max(width, 30)


@given(st.text("ab 1.,瓜好，。“”（）", max_size=80), st.integers(2, 30))
def test_wrapping_loses_nothing(text, width):
    assert "".join(wrap(text, width)).replace(" ", "") == text.replace(" ", "")


def test_chinese_wraps_anywhere_but_in_a_number_or_before_a_stop():
    assert wrap("准确率为98.25%，很高。", 10) == ["准确率为", "98.25%，很", "高。"]


def test_a_section_of_charts_alone_is_left_out():
    assert "curves" not in str(Working("title", [Section("curves", [Chart("", "", "", [])])]))
