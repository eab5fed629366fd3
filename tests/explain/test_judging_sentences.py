"""Every judging sentence is true of the figures that it shows, over many seeded tables."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import haogua as hg
from cases.claims import Figures, checked
from haogua.explain.cluster.scores import silhouette_verdict
from haogua.explain.evaluation.calibration import calibration_warning
from haogua.explain.evaluation.metrics import verdict
from haogua.phrases import Phrase
from haogua.validation.assessment import assess
from haogua.validation.calibration import calibrate
from haogua.validation.outcomes import Outcomes, dummy_outcomes


def made_up_outcomes(random):
    """Of a model that may be useless, slight, good, exact, biased or overconfident, in units of any size."""
    rows, n_classes = random.choice([12, 60, 400, 3000]), random.choice([0, 0, 2, 2, 3])
    strength = random.choice([0, 0.01, 0.3, 1, 4])
    if not n_classes:
        signal, origin = strength * random.normal(size=rows) ** random.choice([1, 5]), random.choice([0, 205, 1e6])
        noise = random.choice([0, 0.01, 1]) * random.choice([random.normal, random.lognormal])(size=rows)
        said = random.choice([1, 1, 0.5, 1.5]) * signal + random.choice([0, 0.02, 1]) + random.normal(0, 1e-3, rows)
        return Outcomes(origin + signal + noise, origin + said, np.ones(rows))
    scores = strength * random.normal(size=(rows, n_classes)) + random.choice([0, 3]) * np.eye(n_classes)[0]
    truth = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    chances = softmax(random.choice([1, 3]) * scores, axis=1)
    predicted = (chances / chances.mean(axis=0) ** random.integers(2)).argmax(axis=1)
    return Outcomes(truth, predicted, np.ones(rows), tuple("abc"[:n_classes]), chances, True)


@pytest.mark.filterwarnings("ignore")
def test_verdicts_and_warnings_of_a_lean():
    random, seen = np.random.default_rng(0), Counter()
    for _ in range(300):
        own = made_up_outcomes(random)
        assessment = assess(own, dummy_outcomes(own), 1 if len(own.classes) == 2 else None, 2, 1)
        pair = (own.scores[:, 1], 1.0 * (own.truth == 1)) if own.classes else (own.predicted, own.truth)
        calibration = calibrate(*pair, are_chances=bool(own.classes))
        seen.update(checked([verdict(assessment), *calibration_warning(calibration, assessment)]).keys())
    standings = [f"standing_{name}" for name in ("better", "ranks", "unproven", "no_better", "mixed")]
    remarks = ["headline_rmse", "headline_rmse_ahead", "headline_auc_ahead", "answers_behind", "answers_level"]
    wanted = {*(f"evaluation.{name}" for name in standings + remarks), "report.numbers_lean", "report.chances_off"}
    assert wanted - seen.keys() == set()


def made_up_table(random):
    rows = random.choice([40, 300, 1000])
    X = random.normal(size=(rows, 4))
    shapes = [0 * X[:, 0], 0.3 * X[:, 0], 4 * (X[:, 0] > 0), X.sum(axis=1), X[:, 0] + 3 * (abs(X[:, 1]) > 1)]
    score, kind = shapes[random.integers(len(shapes))], random.integers(4)
    if kind == 0:
        y = 205 + random.choice([0.01, 1]) * (score + random.normal(size=rows) * np.where(X[:, 2] > 1, 2, 0.2))
        return random.choice([hg.Ridge(), hg.DecisionTreeRegressor(max_depth=3)]), X, y
    y = np.digitize(2 * score + random.logistic(size=rows), [[0], [2], [-1, 1]][kind - 1])
    models = [hg.NaiveBayes(), hg.LogisticRegression(class_weight="balanced"), hg.DecisionTreeClassifier(max_depth=3)]
    return random.choice(models), X, y


def test_whole_reports():
    random, seen = np.random.default_rng(0), Counter()
    for _ in range(40):
        seen.update(checked(hg.report(*made_up_table(random)).blocks).keys())
    trees = {f"report.tree_{name}" for name in ("worse", "neither", "unsure", "will_do", "better")}
    assert {*trees, "reliance.slight", "reliance.cannot_tell", "reliance.weakest_number"} - seen.keys() == set()


def test_an_exact_fit_has_no_lean_no_weak_spot_and_no_worst_row():
    X = np.random.default_rng(0).normal(size=(600, 3))
    said = checked(hg.report(hg.LinearRegression(), X, 205 + X @ [1, 2, 3]).blocks)
    assert "report.no_mistakes" in said


def test_a_leak_is_not_said_to_fall_short_of_the_baseline():
    X = np.random.default_rng(0).normal(size=(300, 2))
    said = checked(hg.report(hg.Ridge(), X, 3 * X[:, 0] + 0.01 * X[:, 1]).blocks)
    assert {"evaluation.standing_leak", "report.tree_worse"} <= said.keys()


def columns_of(said, key):
    return {name for phrase in said.get(key, []) for name in phrase.fields["columns"]}


def test_a_modest_effect_on_a_rare_class_is_found_where_there_are_rows_and_never_denied_where_there_are_few():
    random, effects = np.random.default_rng(0), np.r_[1, 0.35, np.zeros(8)]
    for rows, tables in (10_000, 2), (300, 6):
        for _ in range(tables):
            X = random.normal(size=(rows, 10))
            y = random.random(rows) < expit(X @ effects - 1.5)
            said = checked(hg.report(hg.LogisticRegression(), X, y).blocks)
            if rows > 300:
                assert "x1" not in columns_of(said, "reliance.cannot_tell") | columns_of(said, "reliance.slight")
                assert len(columns_of(said, "reliance.slight")) >= 7
            else:
                assert "x1" not in columns_of(said, "reliance.slight")


def test_the_margin_of_a_share_allows_for_rows_of_one_group():
    random, groups = np.random.default_rng(0), np.arange(1200) // 20
    X = random.normal(size=(60, 2))
    y = X @ [1, 0.5] + random.normal(size=60)
    X, y = X[groups] + random.normal(0, 0.3, (1200, 2)), y[groups] + random.normal(0, 0.1, 1200)
    apart, together = (hg.report(hg.Ridge(), X, y, groups=own)["reliance"]["margin"][0] for own in ("none", groups))
    assert together > 2 * apart


def test_a_tree_is_not_judged_by_its_accuracy_at_another_threshold():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 6))
    y = random.random(3000) < expit(0.5 * X.sum(axis=1) - 2.5)
    report = hg.report(hg.AutoClassifier(threshold="rare", candidates=["logistic"]), X, y)
    said = checked(report.blocks)
    assert {"auto.threshold_rare", "report.tree_auc", "report.tree_worse", "report.leaf_share"} <= said.keys()
    assert report["small_tree"]["metric"].to_list() == ["auc", "average_precision"]


def test_why_a_model_won_and_its_threshold():
    random, seen = np.random.default_rng(0), Counter()
    for turn in range(50):
        _, X, y = made_up_table(random)
        if y.dtype == float:
            model = hg.AutoRegressor(candidates=["ridge", "cart"]).fit(X, y)
        else:
            model = hg.AutoClassifier(
                threshold="rare", candidates=["logistic" if turn % 2 else "naive-bayes", "cart"]
            ).fit(X, y)
        working = model.explain()
        said = checked([*working.blocks, *model.explain_prediction(X[:1]).blocks])
        seen.update(said.keys())
        if "auto.best_won" in said:
            gaps = working["comparison"]["gap"].to_list()
            nearest = Figures(said["auto.best_won"][0].fields["nearest"]).gap
            assert nearest == pytest.approx(min(gaps[: gaps.index(0)]), rel=1e-3)
    wanted = ["rival_behind", "rival_dropped", "simpler_won", "baseline_best", "baseline_won", "threshold_rare"]
    assert {f"auto.{name}" for name in wanted} - seen.keys() == set()


def test_a_rare_class_that_is_found_as_it_is_gets_no_threshold():
    y = np.arange(600) % 10 == 0
    model = hg.AutoClassifier(threshold="rare", candidates=["cart"]).fit(1.0 * y[:, None] + np.zeros((600, 2)), y)
    assert (model.winner_, model.threshold_, model.threshold_note()) == ("cart", None, None)


def test_a_probability_just_under_the_threshold_is_shown_under_it():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1))
    model = hg.AutoClassifier(threshold=0.3, candidates=["logistic"]).fit(X, X[:, 0] + random.logistic(size=300) > 1)
    rows = np.linspace(-3, 3, 100_000)[:, None]
    below = rows[model.predict_proba(rows)[:, 1] < 0.3][-1:]
    assert "auto.row_falls_short" in checked(model.explain_prediction(below).blocks)


def test_a_silhouette_that_is_shown_alike_is_judged_alike():
    keys = {}
    for silhouette in np.linspace(-0.1, 1, 2000).tolist():
        said = silhouette_verdict(silhouette, 2)
        assert keys.setdefault(f"{silhouette:z.2f}", said.key) == said.key


def test_an_outlier_is_shown_outside_a_narrow_middle():
    longitudes = np.r_[np.random.default_rng(0).normal(116.4, 0.001, 200), 116.44]
    assert "describe.outliers_found" in checked(hg.describe(pl.DataFrame({"east": longitudes})).blocks)


def test_no_share_is_rounded_to_none_or_all():
    rule = Phrase("segments.rule_is", text="x", coverage=0.996, precision=0.004).say()
    assert "covers >99% of the cluster, and <1% of" in rule
    assert (
        "covers 100% of the cluster, and 0% of"
        in Phrase("segments.rule_is", text="x", coverage=sum([0.1] * 10), precision=0.0).say()
    )
