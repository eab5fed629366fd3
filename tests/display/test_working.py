import datetime
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from haogua.display.blocks import Chart, Equation, Grid, GridColumn, Note, Regions, Section, Series, Tree, TreeNode
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.phrases import Phrase

GAINS = Grid(
    "gains",
    Phrase("display.contents"),
    [
        GridColumn("column", "列", ["色泽", Phrase("display.yes"), None]),
        GridColumn("gain", "增益", [1, np.float64(0.123456789), math.nan]),
        GridColumn("count", "数", np.array([1, 2, 3])),
        GridColumn("value", "值", [2.5, "a", None]),
    ],
    most_rows=2,
)
WORKING = Working("好瓜", [Section("inner", [GAINS], folded=True)])


def test_a_grid_comes_back_whole_unrounded_and_in_no_language():
    assert WORKING["gains"].to_dict(as_series=False) == {
        "column": ["色泽", "yes", None],
        "gain": [1.0, 0.123456789, None],
        "count": [1, 2, 3],
        "value": ["2.5", "a", None],
    }
    assert WORKING["gains"].dtypes == [pl.String, pl.Float64, pl.Int64, pl.String]


def test_grids_that_share_a_key_can_all_be_reached():
    other = Grid("gains", "other", [GridColumn("x", "x", [7])], most_rows=0)
    working = Working("", [GAINS, other])
    assert working.keys() == list(working) == ["gains", "gains_2"]
    assert working["gains_2"].item() == 7
    assert "other" not in working.to_text() + working.to_html()


def test_an_unknown_key_lists_the_keys():
    assert "gain" not in WORKING
    with pytest.raises(KeyError, match=r'^This working has no grid "gain"\. Its grids are: gains\.$'):
        WORKING["gain"]


@pytest.mark.parametrize("method", ["to_text", "to_html", "to_dict"])
def test_an_unknown_language_is_refused(method):
    with pytest.raises(InputError, match='no language "fr"'):
        getattr(WORKING, method)(lang="fr")


@pytest.mark.parametrize("method", ["to_text", "to_html"])
def test_a_cut_grid_says_so_in_the_readers_language(method):
    assert "Showing 2 of 3 rows" in getattr(WORKING, method)()
    assert "共 3 行，只显示前 2 行" in getattr(WORKING, method)("zh")


def test_every_kind_of_block_is_strict_json():
    odd = [np.float32("nan"), -math.inf, datetime.date(2024, 5, 6), np.int8(3), np.True_, np.array([math.inf])]
    blocks = [
        Grid("odd", "", [GridColumn("x", "", odd)]),
        Note(Phrase("display.no")),
        Equation("H", ["= 1"]),
        Tree("", [TreeNode(None, ["a"], shares=np.array([1, 2])), TreeNode(np.int64(0), ["b"], on_path=np.True_)]),
        Chart("", "", "", [Series(np.arange(2), [math.nan, 1])], regions=Regions([0, 1], [0, 1], np.eye(2), "ab")),
    ]
    grid, note, equation, tree, chart = json.loads(json.dumps(Working("", blocks).to_dict("zh"), allow_nan=False))[
        "blocks"
    ]
    assert [row["x"] for row in grid["rows"]] == [None, "-Infinity", "2024-05-06", 3, True, ["Infinity"]]
    assert (note["text"], equation["steps"], tree["nodes"][1]["parent"]) == ("否", ["= 1"], 0)
    assert chart["series"][0]["y"] == [None, 1]


def test_save_writes_the_page_and_a_pickle_reads_the_same(tmp_path):
    WORKING.save(tmp_path / "报告 1.html", lang="zh")
    assert (tmp_path / "报告 1.html").read_text("utf-8") == WORKING.to_html("zh")
    assert str(pickle.loads(pickle.dumps(WORKING))) == repr(WORKING)


def test_heavy_libraries_wait_until_they_are_needed():
    script = """
import sys
from haogua.display.blocks import *
from haogua.display.working import Working
loaded = lambda: print(sorted({"jinja2", "matplotlib", "matplotlib.pyplot", "polars"} & set(sys.modules)))
charted = Working("", [Chart("", "", "", [Series([1, 2], [3, 4])])])
str(charted); loaded()
Working("", [Note("")]).to_html(); loaded()
charted.to_html(); loaded()
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.splitlines() == ["[]", "['jinja2']", "['jinja2', 'matplotlib']"]


def test_a_notebook_and_print_can_show_chinese():
    english = Working(Phrase("display.contents"), [])
    chinese = english.in_language("zh")
    assert all("目录" in shown for shown in (str(chinese), chinese._repr_html_()))
    assert not any("目录" in shown for shown in (str(english), english._repr_html_()))
