"""A credit scorecard for real car loans, whose good rows were sampled."""

import polars as pl
import pytest

import haogua as hg


@pytest.fixture
def loans(reference_data):
    table = hg.read_table(reference_data / "jobs/auto_loans.csv", missing=["vehicle_year=9999", "veh_mileage=999999"])
    return table.drop("application_id", "account_number", "bad_ind", "weight"), table["bad_ind"], table["weight"]


def test_the_card_is_as_good_as_optbinnings(loans):
    X, y, weights = loans
    report = hg.report(hg.ScorecardClassifier(), X, y, sample_weight=weights)
    assert report["against_boosting"].filter(metric="auc")["scorecard"].item() > 0.7497 - 0.005
    assert report["score_bands"]["bad"].sum() == pytest.approx(y.sum())


@pytest.mark.parametrize("model", [hg.ScorecardClassifier(), hg.NaiveBayes()], ids=repr)
def test_loan_to_value_is_found_to_matter(loans, model):
    X, y, weights = loans
    reliance = hg.report(model, X, y, sample_weight=weights)["reliance"]
    assert "ltv" in reliance.filter(pl.col("percent") > pl.col("margin"))["column"]
