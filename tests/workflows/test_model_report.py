import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.inspection import partial_dependence
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg
from haogua.validation.permutation_importance import MAX_COLUMNS

PENGUINS = hg.datasets.load("penguins")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def keys_of_notes(report):
    return [block["key"] for block in report.to_dict()["blocks"] if block["kind"] == "note"]


def test_importance_is_the_rise_in_squared_error(random):
    X = random.normal(size=(2000, 3))
    reliance = hg.report(hg.LinearRegression(), X, X @ [1, 0, 2])["reliance"]
    # Swapping a column of variance 1 and coefficient b adds 2b² to the squared error, and 2b/√π to the absolute one.
    assert reliance["column"].to_list() == ["x2", "x0", "x1"]
    assert reliance["percent"].to_list() == pytest.approx([80, 20, 0], abs=2)
    for measure in "score_lost", "moves":
        assert reliance[measure].to_list() == pytest.approx(np.array([4, 2, 0]) / np.sqrt(np.pi), rel=0.06, abs=1e-9)


def test_importance_for_a_rare_class_is_that_of_all_the_rows(random):
    X = random.normal(size=(20_000, 2))
    y = X @ [2, 1] + random.logistic(size=20_000) > 6
    model = hg.LogisticRegression().fit(X, y)

    def brier(rows):
        return np.mean((model.predict_proba(rows)[:, 1] - y) ** 2)

    rises = np.array([brier(np.where(np.arange(2) == at, random.permutation(X), X)) - brier(X) for at in range(2)])
    assert hg.report(model, X, y)["reliance"]["percent"].to_list() == pytest.approx(100 * rises / rises.sum(), abs=6)


@pytest.mark.parametrize("model", [hg.DecisionTreeClassifier(), hg.NaiveBayes()], ids=str)
def test_a_wide_table_has_its_likeliest_columns_tested(random, model):
    X = random.normal(size=(150, 120))
    report = hg.report(model, X, X[:, -1] > 0)
    assert (report["reliance"].height, report["reliance"]["column"][0]) == (MAX_COLUMNS, "x119")


def test_partial_dependence_is_scikit_learns_and_differs_from_what_the_rows_show(random):
    cause = random.normal(size=1500)
    X = pd.DataFrame({"cause": cause, "echo": cause + random.normal(0, 0.5, 1500)})
    y = np.square(X["cause"]) + 3 * X["cause"] + 0.5 * X["echo"]
    model = hg.KNeighborsRegressor().fit(X[:1000], y[:1000])
    echo = hg.report(model, X[1000:], y[1000:], held_out=True)["dependence"].filter(column="echo")
    values = echo["value"].cast(float).to_numpy()
    expected = partial_dependence(model, X[1000:], ["echo"], custom_values={"echo": values})["average"][0]
    assert echo["partial"].to_list() == pytest.approx(expected, abs=1e-9)
    assert echo["rows"].to_list() == [50] * 10
    in_order = y[1000:].to_numpy()[np.argsort(X["echo"][1000:].to_numpy())]
    assert echo["actual"].to_list() == pytest.approx(in_order.reshape(10, 50).mean(axis=1))


def test_a_model_that_memorised_noise_gets_no_credit_in_any_part(random):
    X, y = random.normal(size=(400, 3)), random.integers(2, size=400)
    model = hg.DecisionTreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    report = hg.report(model, X, y)
    assert report["metrics"]["model"][0] < 0.58
    assert report["reliance"]["score_lost"].abs().max() < 0.1
    assert report["small_tree"]["tree"][0] < 0.58
    assert report["worst_rows"].height == 5
    assert {"report.chances_off", "report.copies_scored"} <= set(keys_of_notes(report))


def test_the_target_beside_a_models_columns_does_not_reach_its_clones(random):
    table = pl.DataFrame({"x": random.normal(size=200), "y": random.normal(size=200)})
    model = hg.LinearRegression().fit(table[["x"]], table["y"])
    assert hg.report(model, table, table["y"])["metrics"].filter(metric="r2")["model"].item() < 0.05


def test_held_out_rows_score_the_model_itself_whatever_classes_they_have():
    train, test = PENGUINS[::2].filter(pl.col("species") != "Gentoo"), PENGUINS[1::2]
    model = hg.NaiveBayes().fit(train.drop("species"), train["species"])
    with pytest.warns(hg.HaoguaWarning, match="never saw"):
        report = hg.report(model, test, test["species"], held_out=True)
    assert report["metrics"]["model"][0] == pytest.approx(model.score(test, test["species"]))
    assert set(report["worst_rows"]["actual"]) == {"Gentoo"}


def test_a_planted_error_is_the_worst_mistake_and_keeps_its_row_number(random):
    X = pl.DataFrame({"idle": random.normal(size=300), "x": random.normal(size=300)})
    y = 5 * X["x"].to_numpy()
    y[[3, 200]] = np.nan, -20 * np.sign(y[200])
    worst = hg.report(hg.Ridge(), X, y)["worst_rows"].row(0, named=True)
    assert (worst["row"], worst["actual"], worst["reasons"][0]) == (200, y[200], "x")


def test_a_noisy_part_of_the_table_is_named_and_none_where_there_is_none(random):
    X = pl.DataFrame({"x": random.normal(size=2000), "site": random.choice(list("abcd"), 2000)})
    noise = random.normal(size=2000)
    assert "weak_spots" not in hg.report(hg.Ridge(), X, X["x"] + noise)
    spots = hg.report(hg.Ridge(), X, X["x"] + noise * np.where(X["site"] == "c", 5, 1))["weak_spots"]
    assert spots.row(0)[:3] == ("site", "c", (X["site"] == "c").sum())


def test_the_small_tree_is_said_to_do_only_where_it_does(random):
    X = random.normal(size=(600, 6))
    noise = random.normal(0, 0.3, 600)
    assert "only a rough guide" in str(hg.report(hg.Ridge(), X, X.sum(axis=1) + noise)).replace("\n", " ")
    assert "may be all that you need" in str(hg.report(hg.Ridge(), X, 3 * (X[:, 0] > 0) + noise)).replace("\n", " ")


def test_a_smaller_average_miss_that_earns_no_claim_is_accounted_for(random):
    X, y = random.normal(size=(300, 1)), random.lognormal(0, 2, 300)
    verdict = hg.report(hg.SVR(), X, y).to_dict()["blocks"][0]["text"]
    assert "does no better" in verdict
    assert "once large misses count for more" in verdict


def test_groups_keep_a_memory_of_the_group_from_scoring(random):
    groups = np.arange(300) // 10
    X, y = (random.normal(size=30)[groups] + random.normal(0, 1e-3, 300) for _ in range(2))
    r2 = [hg.report(hg.KNeighborsRegressor(), X[:, None], y, groups=g)["metrics"]["model"][-2] for g in (None, groups)]
    assert r2[0] > 0.9
    assert r2[1] < 0.2


@pytest.mark.parametrize(
    "model",
    [
        hg.SVC(scale=True),
        hg.ID3Classifier(),
        hg.VotingClassifier([("bayes", hg.NaiveBayes()), ("tree", hg.DecisionTreeClassifier())]),
        make_pipeline(hg.Imputer(), hg.PCA(2, scale=True), hg.DecisionTreeClassifier()),
    ],
    ids=["no probabilities", "many-way tree", "vote", "components"],
)
def test_any_model_gets_every_part_and_is_left_as_it_was(model):
    X, y = PENGUINS.drop("sex").to_pandas(), PENGUINS["sex"].to_pandas()
    report = hg.report(model, X, y)
    assert {"metrics", "confusion", "reliance", "dependence", "small_tree", "worst_rows", "columns"} <= set(report)
    assert {name for names in report["worst_rows"]["reasons"] for name in names} <= set(X.columns)
    assert not hasattr(model, "classes_")
    assert "复现" in report.to_html("zh")


def test_another_librarys_steps_are_passed_through(random):
    X = random.normal(size=(100, 3))
    model = make_pipeline(StandardScaler(), PCA(2), hg.Ridge()).fit(X, X[:, 0])
    report = hg.report(model, X, X[:, 0])
    assert report["reliance"]["column"][0] == "x0"
    assert "from sklearn.decomposition import PCA" in str(report)


@pytest.mark.filterwarnings("error")
def test_every_kind_of_column_is_charted_whatever_its_name(random):
    day = random.integers(300, size=200)
    X = pl.DataFrame(
        {
            "^d.*$": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in day],
            "*": [dt.time(n % 24) for n in day],
            "wait": [dt.timedelta(hours=int(n)) for n in random.permutation(day)],
            "<b>": [None if n % 7 == 0 else bool(n % 2) for n in day],
            "zoned": [dt.datetime(2024, 1, 1, tzinfo=dt.UTC) + dt.timedelta(hours=int(n)) for n in day],
            "code": day % 3,
            "gaps": np.where(day % 5, np.sqrt(day), np.nan),
        }
    )
    report = hg.report(hg.Ridge(scale=True, categorical=["code"]), X, day + random.normal(size=200), times="none")
    assert set(report["dependence"]["column"]) == set(X.columns)
    assert report["dependence"].group_by("column").agg(pl.col("rows").sum())["rows"].to_list() == [200] * 7
    assert "<b>" not in report.to_html()


def test_the_same_seed_gives_the_same_page():
    model, X = hg.DecisionTreeRegressor(max_depth=4), PENGUINS.drop("body_mass_g")
    first, second = (hg.report(clone(model), X, PENGUINS["body_mass_g"]).to_html() for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (hg.Scaler(), [1, 2, 3, 4], {}, "not Scaler"),
        (DummyRegressor(), [1, 2, 3, 4], {}, "use evaluate"),
        (hg.Ridge(), [1, 2, 3, 4], {"held_out": True}, "has not been fitted"),
        (hg.Ridge(), [1, 2, 3], {}, "each of the 4 rows"),
        (hg.Ridge(), [1, 2, 3, 4], {"groups": [1, 2]}, '"groups" must be one column'),
        (hg.Ridge(), [1, None, None, 4], {}, "at least 3"),
    ],
)
def test_refusals_name_the_cause(model, y, options, message):
    with pytest.raises(hg.InputError, match=message):
        hg.report(model, [[1], [2], [3], [5]], y, **options)


def test_mean_shapley_values_follow_the_effects_of_an_additive_target(random):
    X = random.choice([-1.0, 1.0], (600, 3))
    shapley = hg.report(hg.DecisionTreeRegressor(), X, X @ [1, 0, 3])["shapley"].sort("column")
    assert shapley["percent"].to_list() == pytest.approx([25, 0, 75], abs=2)
    assert "shapley" not in hg.report(hg.Ridge(), X, X @ [1, 0, 3])


@pytest.mark.filterwarnings("error")
def test_a_foreign_step_that_was_fitted_on_an_array_has_nothing_to_warn_of():
    X = np.random.default_rng(0).normal(size=(120, 3))
    model = make_pipeline(StandardScaler(), hg.Ridge()).fit(X[:60], X[:60, 1])
    assert "x1" in str(hg.report(model, X[60:], X[60:, 1], held_out=True))


def test_a_weak_spot_s_range_is_short_and_holds_exactly_its_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    spot = hg.report(hg.Ridge(), {"x": x}, x + random.normal(size=1000) * np.where(abs(x - 0.4) < 0.15, 9, 1))
    low, high = re.search(r"([\d.]+) to ([\d.]+): off by", spot.to_text(width=999)).groups()
    assert max(len(low), len(high)) <= len("0.1234")
    assert ((float(low) <= x) & (x <= float(high))).sum() == spot["weak_spots"]["rows"][0]


@pytest.mark.parametrize(("days", "unit", "zone"), [(400, "us", None), (20, "ns", "Asia/Shanghai")])
def test_a_timestamp_s_partial_dependence_follows_its_trend_and_not_the_hour_of_each_bin(days, unit, zone):
    random = np.random.default_rng(0)
    hours = random.integers(24 * days, size=1500)
    when = pl.Series(np.datetime64("2024-01-01", "ms") + hours.astype("m8[h]")).cast(pl.Datetime(unit, zone))
    y = hours / (24 * days) + 5 * np.sin(hours * np.pi / 12) + random.normal(size=1500) / 100
    X = pl.DataFrame({"when": when.scatter([3, 4], None)})
    partial = hg.report(hg.Ridge(scale=True), X, y, times="none", groups="none")["dependence"].drop_nulls("value")
    assert np.diff(partial["partial"]) == pytest.approx([0.1] * 9, abs=0.06)


def test_importance_finds_the_cause_even_if_the_probabilities_are_far_off():
    """Naive Bayes counts each cause three times, so spoiling one of its columns lowers the Brier score."""
    random = np.random.default_rng(0)
    causes = random.normal(size=(3, 6000))
    y = (0.6 * causes.sum(axis=0) + random.logistic(size=6000) > 3).astype(int)
    X = {f"cause {number}": causes[number % 3] for number in range(9)} | {"noise": random.normal(size=6000)}
    reliance = hg.report(hg.NaiveBayes(), X, y)["reliance"]
    found = reliance.filter(pl.col("percent") > pl.col("margin"))["column"].to_list()
    assert len(found) >= 6
    assert "noise" not in found
