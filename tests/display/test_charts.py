import datetime
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from haogua.display.blocks import Chart, Regions, Series
from haogua.display.chart_picture import draw_chart
from haogua.display.working import Working

pytestmark = pytest.mark.filterwarnings("error")

POINTS = Chart(
    "点", "x", "y", [Series([0, 1], [0, 1], "否", "points")], regions=Regions([0, 1], [0, 1], np.eye(2), ["是", "否"])
)
BARS = Chart("条", "x", "y", [Series(["色泽", r"$\frac$ <b>"], [2, 1], mark="bars")])
LINES = Chart("线", "x", "y", [Series([0, 1, 2], [0, 1, 0]), Series([0, 1], [0, 1], mark="guide")])


def drawn(*series):
    return draw_chart(Chart("", "", "", series), "en", 0)


def labels(drawing):
    return [text.text for text in ElementTree.fromstring(drawing.svg).iter("text")]


def test_a_page_is_the_same_in_any_thread_and_under_any_settings():
    working = Working("", [POINTS, BARS, LINES])
    page = working.to_html()
    settings = {"text.usetex": True, "font.size": 30, "lines.linewidth": 9, "lines.marker": "x", "axes.grid": True}
    settings |= {"figure.autolayout": True, "figure.dpi": 300, "patch.linewidth": 5, "svg.fonttype": "path"}
    with matplotlib.rc_context(settings), ThreadPoolExecutor(4) as pool:
        before = dict(matplotlib.rcParams.copy().find_all(r"\."))
        assert set(pool.map(working.to_html, ["en"] * 4)) == {page}
        assert dict(matplotlib.rcParams.find_all(r"\.")) == before


def test_ids_are_distinct_and_every_reference_finds_one():
    page = Working("", [POINTS, POINTS]).to_html()
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids)) == 2
    assert set(re.findall(r'href="#([^"]+)"', page)) == set(ids)


def test_names_are_text_and_not_mathematics():
    assert labels(draw_chart(BARS, "en", 0))[-2:] == ["色泽", r"$\frac$ <b>"]


def test_bars_are_as_long_as_their_values():
    picture = ElementTree.fromstring(drawn(Series(["a", "b"], [3, 1], mark="bars")).svg)
    xs = [float(x) for x in re.findall(r"[ML] (\S+)", picture.findall("path")[-1].get("d"))]
    ticks = {text.text: float(text.get("x")) for text in picture.iter("text")}
    assert [xs[0], xs[1], xs[6]] == pytest.approx([ticks["0"], ticks["3"], ticks["1"]], abs=0.1)


def test_intervals_reach_their_ends_on_a_log_axis():
    series = Series(["a", "b", "c"], [1, 2, 1], mark="intervals", low=[0.5, 1, None], high=[2, np.inf, None])
    picture = ElementTree.fromstring(draw_chart(Chart("", "", "", [series], log_scale=True), "en", 0).svg)
    xs = [float(x) for x in re.findall(r"[ML] (\S+)", picture.findall("path")[-1].get("d"))]
    ticks = {text.text: float(text.get("x")) for text in picture.iter("text")}
    assert xs[:3] == pytest.approx([ticks["0.5"], ticks["2"], ticks["1"]], abs=0.1)
    assert ticks["2"] - ticks["1"] == pytest.approx(ticks["1"] - ticks["0.5"], abs=0.2)
    assert len(xs) == 4
    assert xs[3] > ticks["2"]


@pytest.mark.parametrize(("low", "high"), [(0.98, 1.03), (0.4, 1.9), (0.02, 30), (1e-9, 1e12), (1e-300, 1e300)])
def test_a_log_axis_of_any_width_has_a_few_ticks(low, high):
    series = Series(["a"], [1], mark="intervals", low=[low], high=[high])
    assert 2 <= len(labels(draw_chart(Chart("", "", "", [series], log_scale=True), "en", 0))) - 1 <= 9


def test_points_take_the_colour_of_their_region():
    drawing = draw_chart(POINTS, "en", 0)
    assert [entry.label for entry in drawing.legend] == ["是", "否"]
    assert all(drawing.legend[1].colour in use for use in re.findall("<use [^>]+>", drawing.svg))


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([1990, 2020], "2000"),
        ([1.7e9, 1.7e9 + 1], "1,700,000,001"),
        ([2e-9, 5e-9], "3e-09"),
        ([datetime.date(2019, 6, 1), datetime.date(2024, 6, 1)], "2022"),
        (np.array(["2024-01-01", "2024-01-04"], "M8[ns]"), "2024-01-03"),
        (np.array(["2024-01-01T08:10", "2024-01-01T11:50"], "M8[m]"), "10:00"),
        ([datetime.date(2020, 1, 1), datetime.date(9999, 12, 31)], "6000"),
    ],
)
def test_ticks_read_in_the_datas_own_terms(x, expected):
    assert expected in labels(drawn(Series(x, [0.1, 0.2])))


@pytest.mark.parametrize("mark", ["line", "steps", "points", "bars", "guide"])
@pytest.mark.parametrize("values", [[], [5], [0, 0], [np.nan, None], [1, np.inf, 2], [-1e300, 1e300]])
def test_odd_series_still_draw(mark, values):
    drawing = drawn(Series(values, values, mark=mark))
    assert labels(drawing)
    assert "nan" not in drawing.svg


def test_large_series_are_thinned_and_keep_their_extremes():
    x, y = np.arange(300_000), np.random.default_rng(0).normal(size=300_000)
    y[123_457] = 100
    line, points = drawn(Series(x, y)), drawn(Series(x, y, mark="points"))
    assert len(line.svg) < 40_000
    assert len(points.svg) < 250_000
    assert points.notice.fields["total"] == 300_000
    assert min(map(float, re.findall(r"L \S+ ([\d.]+)", line.svg.split("<path")[-1]))) < 20
    assert min(map(float, re.findall(r'<use [^>]* y="([\d.]+)', points.svg))) < 20


def test_too_many_named_bars_are_cut_with_a_notice():
    drawing = drawn(Series([f"c{n}" for n in range(100)], range(100), mark="bars"))
    assert drawing.notice.say() == "Showing 30 of 100 bars."
    assert labels(drawing)[-1] == "c29"


def test_the_axes_of_regions_name_a_categorys_levels():
    regions = Regions([-0.5, 1.5], [-0.5, 0.5], np.eye(2, dtype=int), ["a", "b"], ["青绿", "<乌黑>"], ["蜷缩"])
    page = Working("", [Chart("", "x", "y", [], regions=regions)]).to_html()
    assert all(f">{level}</text>" in page for level in ("青绿", "&lt;乌黑&gt;", "蜷缩"))
