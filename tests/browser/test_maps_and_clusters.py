from pathlib import Path

import pytest

from haogua.tables.reading.record import ReadOptions
from haogua.workflows.unsupervised.cluster import cluster_table
from haogua.workflows.unsupervised.cluster_report import cluster_page
from haogua.workflows.unsupervised.embed import embed_table
from haogua.workflows.unsupervised.options import Request

PENGUINS = str(Path(__file__).parents[2] / "examples" / "penguins.csv")
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.mark.filterwarnings("ignore:The graph of neighbours")
def test_the_seven_maps_sit_side_by_side(open_page):
    request = Request("all", "species", settings={"max_iter": 30})
    page = open_page(embed_table(PENGUINS, request, ReadOptions()).page().to_html())
    boxes = [chart.bounding_box() for chart in page.locator("#section-1 .hg-chart").all()]
    assert len(boxes) == 7
    assert boxes[0]["y"] == boxes[2]["y"] and boxes[0]["x"] + boxes[0]["width"] < boxes[1]["x"]
    assert page.evaluate(OVERFLOW) <= 0


def test_the_clusters_page_fits_a_phone(open_page):
    found = cluster_table(PENGUINS, Request("agglomerative", "species"), 3, ReadOptions())
    page = open_page(cluster_page(found).to_html("zh"), width=390)
    assert page.locator("#section-2 h3").count() == 3
    page.locator("summary").first.click()
    assert page.get_by_role("img", name="树状图").is_visible()
    assert page.evaluate(OVERFLOW) <= 0
