"""`haogua fit` and `predict` on real tables, and on files as people saved them."""

import json

import polars as pl
import pytest

from haogua.cli.main import main

TABLES = [
    "adult", "ames", "bike_daily", "california_housing", "concrete", "credit_data", "dna", "hpc_jobs", "lending_club",
    "letter", "medical_spending", "nmes_visits", "orange_juice", "soybean", "spam",
]  # fmt: skip
WILD_FILES = [
    "beijing_air.xlsx", "istanbul_stocks.xlsx", "province_gdp.xls", "province_gdp_gbk.csv", "shop_sales.xls",
    "user_knowledge.xls", "water_colour_gbk.csv", "watermelon_gbk.csv",
]  # fmt: skip


@pytest.fixture
def fit_and_predict(tmp_path, capsys):
    """Runs both commands on a file of an index, and checks them against what the index says of it."""

    def run(path, *options):
        [entry] = [each for each in json.loads((path.parent / "index.json").read_bytes()) if each["file"] == path.name]
        model, output = str(tmp_path / "model.haogua"), str(tmp_path / "predictions.parquet")
        options = ["--target", entry["target"], "--model", "boosting", *options]
        assert main(["fit", str(path), "--json", "-o", model, *options]) == 0
        figures = json.loads(capsys.readouterr().out)
        assert figures["task"] == ("regress" if entry["task"] == "regression" else "classify")
        assert figures["rows"] == entry["rows"]

        assert main(["predict", model, str(path), "-o", output]) == 0
        predictions = pl.read_parquet(output)
        answered = predictions.drop_nulls("prediction").drop("warning", strict=False)  # totals and notes have none
        assert answered.shape == (entry["rows"], entry["columns"] + 1 + len(figures.get("classes", [])))
        return figures, entry

    return run


@pytest.mark.parametrize("name", TABLES)
def test_a_real_table(reference_data, fit_and_predict, name):
    figures, entry = fit_and_predict(reference_data / "tables" / f"{name}.parquet", "--set", "n_estimators=30")
    assert figures["left_out"] == {}
    loss = "mse" if figures["task"] == "regress" else "log_loss"
    assert figures["metrics"][loss] < figures["baseline"][loss]
    if "majority_share" in entry:
        assert figures["baseline"]["accuracy"] == pytest.approx(entry["majority_share"], abs=1e-4)


@pytest.mark.parametrize("name", WILD_FILES)
def test_a_file_as_someone_saved_it(reference_data, fit_and_predict, name):
    figures, entry = fit_and_predict(reference_data / "wild" / name)
    assert list(figures["left_out"]) == [column for column, kind in entry["column_kinds"].items() if kind == "id"]
