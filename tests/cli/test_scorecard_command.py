import io

import numpy as np
import polars as pl
import pytest

import haogua as hg
from cases.loans import loans

FIT = "fit loans.csv --target bad --model scorecard"


@pytest.fixture(autouse=True)
def _table(haogua):
    X, y = loans(1200)
    months = 202401 + np.arange(1200) // 200
    X.with_columns(bad=np.where(y, "yes", "no"), w=np.where(y, 1, 3), month=months).write_csv("loans.csv")


def test_the_command_fixes_bins_and_predict_writes_scores_and_points_lost(haogua):
    options = "--weight w --edges debt=0.25,0.5 --edges region=south|north,west --special months=-1 --decreasing income"
    figures = haogua(f"{FIT} {options} --json").json
    assert "code for missing" not in str(figures) + haogua("predict loans.haogua loans.csv").err
    assert "code for missing" in haogua(FIT, "--special", "months=-2", "-o", "other.haogua").err
    assert "month" in figures["left_out"]
    assert 0.6 < figures["boosting"]["auc"] < 0.9
    model = hg.load("loans.haogua")
    assert {"[0.25, 0.5)", "north, west", "= -1"} <= set(model.explain()["points"]["bin"])
    written = pl.read_csv(io.StringIO(haogua("predict loans.haogua loans.csv --explain").out))
    assert written["score"].to_list() == model.points(written).tolist()
    row = model.explain_prediction(written[0])["points"]
    assert written["reason_1"][0].startswith(row["column"][0])
    assert written.select("effect_1", "effect_2").row(0) == tuple(row["points_lost"][:2])
    assert "lost the most points" in haogua("explain loans.haogua loans.csv --row 1").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--edges debt", "a column and its values"),
        ("--edges dept=1", "debt"),
        ("--edges debt=low", "holds numbers"),
        ("--edges income=1,000,2,000", "thousands"),
        ("--special bad=1", "doesn't learn from"),
        ("--scale zscore", "Leave out --scale"),
        ("--set pos_label=no", "--positive"),
        ("--edges debt=1 --model cart", "is for a scorecard"),
        ("--target region", "classes"),
    ],
)
def test_options_that_a_card_cannot_follow_are_refused(haogua, options, message):
    assert message in haogua(f"{FIT} {options}").refusal
