from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.manifold import trustworthiness

import haogua as hg


def test_all_seven_methods_are_written_and_compared(haogua):
    figures = haogua("embed penguins.csv --method all --color species --set max_iter=100 --json").json
    names = ["pca", "lda", "mds", "isomap", "lle", "eigenmaps", "tsne"]
    assert list(figures["methods"]) == names
    assert all(0.6 < own["trustworthiness"] <= 1 and own["seconds"] > 0 for own in figures["methods"].values())
    assert "species" not in figures["columns"]
    source, written = hg.read_table("penguins.csv"), hg.read_table(figures["table_file"])
    assert written.columns == source.columns + [f"{name}_{number}" for name in names for number in (1, 2)]
    assert_allclose(written["pca_1", "pca_2"], hg.PCA(2, scale=True).fit_transform(source.drop("species")), atol=1e-9)
    assert Path(figures["report_file"]).read_text("utf-8").count("Trustworthiness 0.") == 7


def test_trustworthiness_is_scikit_learns_on_the_standardised_rows(haogua):
    table = hg.read_table("penguins.csv").select(pl.selectors.numeric()).drop_nulls()
    table.write_csv("numbers.csv")
    figures = haogua("embed numbers.csv --method pca --json").json
    X = table.to_numpy()
    expected = trustworthiness(X / X.std(axis=0), hg.read_table("numbers_map.csv")["pca_1", "pca_2"].to_numpy())
    assert figures["methods"]["pca"]["trustworthiness"] == pytest.approx(expected, abs=1e-4)


def test_without_classes_lda_is_left_out_of_all_and_refused_alone(haogua):
    figures = haogua("embed loan.csv --method all --json").json
    assert len(figures["methods"]) == 6
    assert "--color" in figures["skipped"][0]
    assert "--color" in haogua("embed loan.csv --method lda").refusal


def test_a_column_of_many_numbers_colours_by_range(haogua):
    assert haogua("embed penguins.csv --method pca --color body_mass_g --lang zh").status == 0
    page = Path("penguins_map.html").read_text("utf-8")
    assert "</i>2700 – 3" in page and "</i>缺失" in page


def test_results_go_where_asked_and_older_ones_make_way(haogua):
    assert haogua("embed loan.csv --method pca -o -").out.splitlines()[0].endswith("pca_1,pca_2")
    assert not Path("loan_map.csv").exists()
    assert "loan_map.1.html" in haogua("embed loan.csv --method pca").err
    assert haogua("embed loan.csv --method pca -o 结果/图.xlsx").status == 0
    assert sorted(path.name for path in Path("结果").iterdir()) == ["图.html", "图.xlsx"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method tsen", '"tsne"'),
        ("--color specie", '"species"'),
        ("--method pca --set perplexity=5", '"perplexity"'),
        ("--method all --set perplexity=-1", '"perplexity"'),
        ("-o penguins.csv", "penguins.csv"),
        ("-o map.html", ".csv"),
        ("-o - --json", "--json"),
    ],
)
def test_bad_requests_get_one_message_and_write_nothing(haogua, arguments, message):
    assert message in haogua(f"embed penguins.csv {arguments}").refusal
    assert sorted(path.name for path in Path().iterdir()) == ["loan.csv", "penguins.csv"]
