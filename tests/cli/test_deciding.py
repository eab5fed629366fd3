"""KS, the gains table, --cost and --top."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

import haogua as hg
from haogua.validation.gains import Costs, Ranking, cheapest_threshold, gains_by_tenths
from haogua.validation.outcomes import Outcomes

ROWS = 500


@pytest.fixture
def customers(haogua):
    random = np.random.default_rng(0)
    calls, months = random.normal(size=(2, ROWS)).round(3)
    churn = np.where(random.random(ROWS) < 1 / (1 + np.exp(1.5 - 1.5 * calls + months)), "left", "stayed")
    table = pl.DataFrame({"calls": calls, "months": months, "churn": churn})
    table.write_csv("customers.csv")
    return table


def outcomes_of(proba, truth, weights=None):
    weights = np.ones(len(truth)) if weights is None else weights
    return Outcomes(truth * 1, (proba > 0.5) * 1, weights, (0, 1), np.column_stack([1 - proba, proba]), True)


def test_ks_and_gains_equal_a_count_by_hand(customers):
    X, y = customers.drop("churn"), customers["churn"]
    model = hg.LogisticRegression().fit(X, y)
    scores, left = model.predict_proba(X)[:, 0], (y == "left").to_numpy()
    evaluation = hg.evaluate(model, X, y)
    assert evaluation.metrics["ks"] == pytest.approx(ks_2samp(scores[left], scores[~left]).statistic)
    gains, tenths = evaluation["gains"], np.argsort(-scores).reshape(10, -1)
    assert gains["positives"].to_numpy() == pytest.approx(left[tenths].sum(axis=1))
    assert gains["lift"].to_numpy() == pytest.approx(left[tenths].mean(axis=1) / left.mean())
    assert gains["caught"].to_numpy() == pytest.approx(left[tenths].sum(axis=1).cumsum() / left.sum())
    assert gains["lowest_score"].to_numpy() == pytest.approx(scores[tenths].min(axis=1))


def test_gains_take_a_weight_as_repeats_and_share_out_ties():
    random = np.random.default_rng(0)
    proba, truth, weights = random.random(60).round(1), random.random(60) < 0.4, random.integers(1, 4, 60)
    weighted = gains_by_tenths(Ranking.of(outcomes_of(proba, truth, weights * 1.0), 1))
    repeated = gains_by_tenths(Ranking.of(outcomes_of(proba.repeat(weights), truth.repeat(weights)), 1))
    assert np.array(weighted) == pytest.approx(np.array(repeated))
    assert gains_by_tenths(Ranking.of(outcomes_of(np.full(60, 0.3), np.sort(truth)), 1)).lift == pytest.approx(1)


def test_the_threshold_is_tuned_only_where_the_probabilities_are_wrong():
    random, costs, rows = np.random.default_rng(0), Costs(4, 1), np.arange(5000)
    proba = random.random(len(rows))
    truth = random.random(len(rows)) < proba
    assert cheapest_threshold(outcomes_of(proba, truth), 1, costs, rows).threshold == 0.2
    assert cheapest_threshold(outcomes_of(proba**4, truth), 1, costs, rows).threshold ** 0.25 == pytest.approx(
        0.2, abs=0.06
    )


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "svm", "cart --resample over", "auto --effort quick"])
def test_costs_choose_the_saved_model_s_threshold(haogua, customers, model):
    figures = haogua(f"fit customers.csv --target churn --model {model} --cost missed=500,false_alarm=50 --json").json
    [chosen] = [row for row in figures["costs"] if row["chosen"]]
    (caught, missed), (false_alarms, _) = figures["confusion"]
    assert chosen["threshold"] == figures["threshold"]
    assert chosen["cost"] == pytest.approx(500 * missed + 50 * false_alarms)
    assert chosen["caught"] == pytest.approx(caught / (caught + missed))
    predicted = pl.read_csv(io.StringIO(haogua("predict customers.haogua customers.csv").out))
    assert ((predicted["probability_left"] >= figures["threshold"]) == (predicted["prediction"] == "left")).all()
    assert hg.load("customers.haogua").fit(customers.drop("churn"), customers["churn"]).learned_.threshold is None


@pytest.mark.parametrize("cost", ["missed=5", "missed=5,false_alarm=0", "missed=a,false_alarm=1", "5,1"])
def test_bad_costs(haogua, customers, cost):
    assert "--cost takes two numbers" in haogua(f"fit customers.csv --target churn --cost {cost}").refusal


def test_costs_and_ranking_need_two_classes(haogua, fitted):
    assert "two classes" in haogua("fit penguins.csv --target species --cost missed=5,false_alarm=1").refusal
    assert "gives neither" in haogua("predict penguins.haogua penguins.csv --top 5").refusal


@pytest.mark.parametrize(("top", "count"), [("10%", 50), ("7", 7), ("0.1%", 1), ("9999", ROWS)])
def test_top_writes_the_head_of_the_sorted_predictions_with_reasons(haogua, customers, monkeypatch, top, count):
    assert haogua("fit customers.csv --target churn --model logistic").status == 0
    every = pl.read_csv(io.StringIO(haogua("predict customers.haogua customers.csv --explain").out))
    customers.write_parquet("customers.parquet")
    monkeypatch.setattr("haogua.tables.pieces.CELLS_A_PIECE", 400)
    for table in "customers.csv", "customers.parquet":
        ranked = pl.read_csv(io.StringIO(haogua(f"predict customers.haogua {table} --top {top}").out))
        assert ranked["rank"].to_list() == list(range(1, count + 1))
        expected = every.sort("probability_left", descending=True)[:count]
        assert ranked["calls", "reason_1"].equals(expected["calls", "reason_1"])
    assert "--top takes" in haogua("predict customers.haogua customers.csv --top 0.1").refusal


def test_the_summary_says_what_drives_the_outcome_and_what_acting_catches(haogua, customers):
    lines = haogua("fit customers.csv --target churn --model logistic").out.splitlines()
    assert any("calls" in line and 'the higher the probability of "left"' in line for line in lines)
    assert any("months" in line and 'the lower the probability of "left"' in line for line in lines)
    assert any(line.startswith("Acting on the 10%") for line in lines)
    customers.with_columns(pl.col("churn").shuffle(0)).write_csv("noise.csv")
    out = haogua("fit noise.csv --target churn --model logistic").out
    assert "Acting on" not in out and "What drives" not in out


def test_a_direction_that_the_column_alone_contradicts_is_marked(haogua):
    random = np.random.default_rng(0)
    months = random.normal(size=ROWS)
    spent = months + 0.4 * random.normal(size=ROWS)
    pl.DataFrame({"months": months, "spent": spent, "y": spent - 2 * months}).write_csv("both.csv")
    lines = haogua("fit both.csv --target y --model linear --brief").out.splitlines()
    assert [line.split()[0] for line in lines if "goes the other way" in line] == ["spent"]
    assert "<details" not in Path("both.html").read_text("utf-8")
