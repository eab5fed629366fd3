"""Exports of small models of the fifteen real tables. `benchmarks/exports.py` checks those of full size."""

import json
from functools import cache

import polars as pl
import pytest

import haogua as hg
from cases.exports import assert_agrees
from haogua.errors import quietly

TABLES = (
    *("adult", "ames", "bike_daily", "california_housing", "concrete", "credit_data", "dna", "hpc_jobs"),
    *("lending_club", "letter", "medical_spending", "nmes_visits", "orange_juice", "soybean", "spam"),
)


@cache
def fitted(folder, name):
    [entry] = [own for own in json.loads((folder / "index.json").read_text()) if own["name"] == name]
    table = pl.read_parquet(folder / entry["file"]).sample(fraction=1, shuffle=True, seed=0).head(1500)
    X, y = table.drop(entry["target"]), table[entry["target"]]
    if entry["task"] in ("binary", "multiclass"):
        members = hg.GradientBoostingClassifier(3), hg.RandomForestClassifier(2), hg.LogisticRegression(scale=True)
        model = hg.VotingClassifier(list(zip("abc", members, strict=True)), voting="soft", random_state=0)
    else:
        members = hg.GradientBoostingRegressor(10), hg.RandomForestRegressor(2), hg.Ridge(scale=True)
        model = hg.VotingRegressor(list(zip("abc", members, strict=True)), random_state=0)
    with quietly():
        return model.fit(X.slice(40), y.slice(40)), X.head(80)


@pytest.mark.parametrize("name", TABLES)
def test_answers_agree_with_gaps_unseen_levels_and_thresholds(reference_data, name, engine):
    assert_agrees(*fitted(reference_data / "tables", name), engine)


def test_a_scorecard_of_real_loans(reference_data, engine):
    table = hg.read_table(reference_data / "jobs" / "auto_loans.csv")
    X = table.drop("application_id", "account_number", "bad_ind", "weight")
    card = hg.ScorecardClassifier(special_codes={"vehicle_year": [9999]}).fit(X, table["bad_ind"], table["weight"])
    assert_agrees(card, X.head(300), engine)
