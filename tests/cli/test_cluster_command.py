import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg


@pytest.mark.parametrize("method", ["kmeans", "mixture", "dbscan", "agglomerative"])
def test_the_saved_model_gives_the_written_clusters(haogua, method):
    figures = haogua(f"cluster penguins.csv --method {method} --truth species --json").json
    assert figures["real_clusters"] is True
    assert figures["metrics"]["purity"] > 0.75
    written = hg.read_table("penguins_clusters.csv")
    assert written.columns == [*hg.read_table("penguins.csv").columns, "cluster"]
    predicted = pl.read_csv(io.StringIO(haogua("predict penguins_clusters.haogua penguins.csv").out))
    assert predicted["cluster"].to_list() == written["cluster"].to_list()
    assert "This row" in haogua("explain penguins_clusters.haogua penguins.csv --row 1").out
    assert "--truth" in haogua("evaluate penguins_clusters.haogua penguins.csv --target species").refusal


def test_clusters_are_told_in_the_tables_own_words(haogua):
    random, is_rich = np.random.default_rng(0), np.arange(200) % 4 == 0
    table = {
        "编号": np.arange(1, 201),
        "收入": np.where(is_rich, 900, 300) + random.normal(0, 20, 200).round(),
        "住房": np.where(is_rich | (random.random(200) < 0.1), "<b>自有", "租房"),
        "入职": np.datetime64("2020-01-01") + random.integers(30, size=200),
    }
    pl.DataFrame(table).write_csv("客户.csv")
    figures = haogua("cluster 客户.csv --k 2 --drop 入职 --lang zh --json").json
    assert (figures["k"], list(figures["left_out"])) == (2, ["入职", "编号"])
    rich = min(figures["clusters"], key=lambda own: own["rows"])
    assert rich["traits"][0].startswith(f"“收入”较高：平均 {table['收入'][is_rich].mean():.1f}")
    assert rich["traits"][1].startswith("“住房”更常是“<b>自有”：占 100%")
    threshold = float(re.fullmatch(r"收入 > (.+)", rich["rule"]["text"])[1])
    assert ((table["收入"] > threshold) == is_rich).all()
    assert (rich["rule"]["coverage"], rich["rule"]["precision"]) == (1, 1)
    assert "<b>自有" not in Path("客户_clusters.html").read_text("utf-8")
    assert haogua("cluster 客户.csv").status == 0


def test_a_table_without_clusters_is_told_so(haogua):
    pl.DataFrame(np.random.default_rng(0).random((300, 3)), schema=["a", "b", "c"]).write_csv("noise.csv")
    assert "No real clusters" in haogua("cluster noise.csv --k 3").out
    assert "No real clusters" in Path("noise_clusters.html").read_text("utf-8")
    pl.DataFrame({"a": np.random.default_rng(0).random(300)}).write_csv("line.csv")
    halves = " ".join(haogua("cluster line.csv --k 2").out.split())
    assert "No real clusters" in halves
    assert re.search(r"silhouette of 0.6\d. That doesn't make them real", halves)
    assert "did not separate them" in " ".join(haogua("cluster penguins.csv --k 1").out.split())
    assert "too few rows" in haogua("cluster loan.csv").out


def test_a_radius_that_leaves_only_noise_still_gives_a_page(haogua):
    figures = haogua("cluster penguins.csv --method dbscan --set eps=1e-9 --truth species --json").json
    assert (figures["k"], figures["noise"], figures["metrics"]["silhouette"]) == (0, 344, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--method dbscan --k 3", "eps"), ("--k 400", "Ask for fewer"), ("--k 0", "--k"), ("--truth 种类", "种类")],
)
def test_bad_requests_get_one_message(haogua, arguments, message):
    assert message in haogua(f"cluster penguins.csv {arguments}").refusal


def test_dates_beside_a_column_of_many_levels_are_clustered_and_no_rule_lists_its_levels(haogua):
    random, side = np.random.default_rng(0), np.arange(600) % 2
    days = np.datetime64("2024-01-01") + random.integers(0, 300, 600)
    codes = [f"T{code}" for code in 2 * random.integers(0, 40, 600) + side]
    pl.DataFrame({"day": days, "code": codes, "size": 5 * side + random.normal(size=600)}).write_csv("trips.csv")
    told = haogua("cluster trips.csv --k 2").out
    assert "size >" in told
    assert "in all" not in told
