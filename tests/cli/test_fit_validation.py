"""The score that `fit` states must hold on the next file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def random():
    return np.random.default_rng(3)


@pytest.fixture
def fit(haogua):
    def run(rows, options="--model boosting"):
        rows.to_csv("t.csv", index=False)
        return haogua(f"fit t.csv --target y -o m.haogua --json {options}").json

    return run


@pytest.fixture
def visits(random):
    """Six visits of each customer, whose answer has nothing to do with any column."""
    people = pd.DataFrame({"customer_id": [f"C{number:05}" for number in range(150)]})
    people["age"], people["income"] = random.integers(20, 70, 150), random.integers(3000, 30000, 150)
    people["y"] = random.choice(["yes", "no"], 150)
    return people.loc[people.index.repeat(6)].assign(basket=random.gamma(3, 30, 900).round(2))


def prices(random, spelling="%Y%m"):
    """Their level wanders from month to month."""
    months = pd.date_range("2018-01-01", periods=72, freq="MS").repeat(15)
    rows = pd.DataFrame({"period": months.strftime(spelling), "size": random.uniform(30, 90, 1080).round(1)})
    level = 100 + random.normal(0, 6, 72).cumsum().repeat(15)
    return rows.assign(y=(level + rows["size"] / 5 + random.normal(size=1080)).round(1))


def test_repeated_customers_do_not_flatter_the_score(fit, visits):
    figures = fit(visits, "")
    assert figures["metrics"]["accuracy"] < 0.65 and figures["headline"]["standing"] != "better"
    assert (figures["validation"]["split"], figures["validation"]["group"]) == ("grouped", "customer_id")
    assert "new customers" in figures["validation"]["applies_to"] and "customer_id" not in figures["columns"]


@pytest.mark.parametrize("how", ["absent", "dropped"])
def test_nor_do_they_without_their_key(fit, visits, how):
    figures = fit(visits.drop(columns="customer_id")) if how == "absent" else fit(visits, "--drop customer_id")
    assert figures["metrics"]["accuracy"] < 0.65 and figures["validation"]["split"] == "grouped"


def test_group_none_scores_the_same_customers(fit, visits):
    figures = fit(visits, "--model forest --group none")
    assert figures["metrics"]["accuracy"] > 0.9 and figures["validation"]["split"] == "shuffled"


def test_a_postcode_is_kept_and_its_unseen_levels_are_scored_too(fit, random):
    places = random.integers(40, size=800)
    rows = pd.DataFrame({"postcode": [f"N{place}" for place in places], "area": random.normal(size=800)})
    figures = fit(rows.assign(y=random.normal(0, 5, 40)[places] + rows["area"] + random.normal(size=800)))
    assert "postcode" in figures["columns"] and figures["metrics"]["mae"] < 1.2
    assert figures["validation"]["unseen_levels"]["metrics"]["mae"] > 3
    assert any('--group "postcode"' in warning for warning in figures["warnings"])


@pytest.mark.parametrize("spelling", ["%Y%m", "%Y-%m-%d"])
def test_the_stated_error_holds_in_the_next_months(fit, haogua, random, spelling):
    rows = prices(random, spelling)
    figures = fit(rows[:990])
    rows[990:].to_csv("next.csv", index=False)
    low, high = figures["headline"]["interval"]
    assert low < haogua("evaluate m.haogua next.csv --json").json["metrics"]["mae"] < high
    validation = figures["validation"]
    assert (validation["split"], validation["time"]) == ("forward", "period")
    assert "later months" in validation["applies_to"] and validation["shuffled"]["metrics"]["mae"] < low + 3


def test_time_none_shuffles(fit, random):
    figures = fit(prices(random), "--model boosting --time none")
    assert figures["validation"]["split"] == "shuffled" and "later_rows" not in figures


def test_a_date_that_changes_nothing_leaves_the_headline_to_all_the_rows(fit, random):
    rows = pd.DataFrame({"date": pd.date_range("2023-01-01", periods=600), "x": random.normal(size=600)})
    figures = fit(rows.assign(y=3 * rows["x"] + random.normal(size=600)))
    assert (figures["validation"]["split"], figures["scored_rows"]) == ("shuffled", 600)
    assert figures["later_rows"]["rows"] == 300


def test_a_date_that_gives_the_target_away_changes_the_verdict(fit, random):
    idle = random.integers(0, 300, 600)
    rows = pd.DataFrame({"a": random.normal(size=600), "last_login": np.datetime64("2024-12-31") - idle})
    figures = fit(rows.assign(y=np.where(idle > 90, "left", "stayed")))
    assert (figures["headline"]["standing"], figures["validation"]["leaks"]) == ("leak", ["last_login"])


def test_columns_that_add_up_to_the_target_change_the_verdict(fit, random):
    rows = pd.DataFrame(random.uniform(0, 500, (600, 3)).round(2), columns=["revenue", "cost", "a"])
    figures = fit(rows.assign(y=(rows["revenue"] - rows["cost"]).round(2)))
    assert (figures["headline"]["standing"], figures["validation"]["leaks"]) == ("leak", ["revenue", "cost"])


def test_describe_points_the_columns_out(haogua, visits):
    visits.assign(date=pd.date_range("2020-01-01", periods=900)).to_csv("t.csv", index=False)
    said = haogua("describe t.csv --target y").out
    assert '"customer_id" says whom each row is about' in said and '"date" says when each row happened' in said


def test_a_model_that_knows_only_the_weekday_is_not_called_better(fit, random):
    days = pd.date_range("2023-01-02", periods=420)
    rows = pd.DataFrame({"date": days, "noise": random.normal(size=420).round(2)})
    figures = fit(
        rows.assign(y=(100 + 30 * (days.day_of_week >= 5) + random.normal(0, 5, 420)).round(1)), "--model ridge"
    )
    assert figures["validation"]["split"] == "forward" and figures["headline"]["standing"] != "better"


def test_a_date_that_most_leavers_and_no_others_have_is_a_leak(fit, random):
    has_left = random.random(600) < 0.3
    closed = pd.Series(np.datetime64("2024-01-01") + random.integers(365, size=600))
    rows = pd.DataFrame({"a": random.normal(size=600), "closed": closed.where(has_left & (random.random(600) < 0.92))})
    figures = fit(rows.assign(y=np.where(has_left, "left", "stayed")), "--model cart")
    assert (figures["headline"]["standing"], figures["validation"]["leaks"]) == ("leak", ["closed"])


def test_a_suspected_leak_keeps_the_standing_and_is_named_in_the_verdict(fit, haogua, random):
    size = random.uniform(30, 90, 400)
    figures = fit(pd.DataFrame({"size": size, "y": size + random.normal(0, 6, 400)}), "--model linear")
    assert (figures["headline"]["standing"], figures["validation"]["suspected_leaks"]) == ("better", ["size"])
    assert 'from "size" alone' in " ".join(haogua("fit t.csv --target y -o m.haogua --model linear").out.split())


def test_a_year_and_a_month_in_two_columns_are_tested_forward(fit, random):
    month = np.arange(24).repeat(20)
    y = random.normal(0, 6, 24).cumsum()[month] + random.normal(size=480)
    figures = fit(pd.DataFrame({"year": 2022 + month // 12, "month": month % 12 + 1, "y": y}))
    assert (figures["validation"]["split"], figures["validation"]["time"]) == ("forward", "year, month")
    assert "] * 100 + table[" in Path("m.html").read_text("utf-8")


def growth(random, spell=str):
    """Forty animals, each weighed twelve times. Its age tells far more of a weight than its own rate does."""
    who, age = np.repeat(np.arange(1, 41), 12), np.tile(np.arange(12), 40)
    rate = random.normal(15, 3, 41)[who]
    return pd.DataFrame(
        {"Lamb": [spell(each) for each in who], "t": age, "y": 40 + rate * age + random.normal(size=480)}
    )


@pytest.mark.parametrize("spell", [int, "L{}".format])
def test_repeated_measures_with_one_constant_column_are_grouped(fit, random, spell):
    rows = growth(random, spell).assign(feed=np.repeat(list("abcd"), 120))
    assert fit(rows)["validation"]["group"] == "Lamb"


@pytest.mark.parametrize("spell", [int, "L{}".format])
def test_a_label_that_the_model_relies_on_gets_a_score_for_unseen_levels(fit, random, spell):
    validation = fit(growth(random, spell))["validation"]
    assert validation["unseen_levels"]["group"] == "Lamb"
    assert validation["unseen_levels"]["metrics"]["mae"] > 1.5 * validation["metrics"]["mae"]


def test_evaluate_counts_a_customer_once_and_reads_past_rows_without_a_target(haogua, random):
    people = pd.DataFrame({"customer_id": range(100), "x": random.normal(size=100), "y": random.normal(size=100)})
    people.to_csv("once.csv", index=False)
    rows = people.loc[people.index.repeat(9)]
    pd.concat([rows, pd.DataFrame({"customer_id": [100], "x": ["sold"]})]).to_csv("often.csv", index=False)
    assert haogua("fit once.csv --target y --model linear --drop customer_id").status == 0
    once, often = (haogua(f"evaluate once.haogua {name}.csv --json").json["headline"] for name in ("once", "often"))
    assert np.ptp(often["interval"]) == pytest.approx(np.ptp(once["interval"]), rel=0.1)
