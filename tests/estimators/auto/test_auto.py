import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import haogua as hg
from haogua.algorithms.runtime.progress import report_step
from haogua.estimators.auto.candidates import candidates_for
from haogua.explain.evaluation.working import cross_validated
from haogua.validation.cross_validation import cross_validate, plan_for
from haogua.validation.folds import plan_folds


@pytest.fixture
def random():
    return np.random.default_rng(0)


def outcomes(model):
    grid = model.explain()["comparison"]
    return dict(zip(grid["model"], grid["outcome"], strict=True))


def rare_table(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2))
    return X, np.where(1.5 * X[:, 0] + random.logistic(size=n_rows) > 4, "违约", "正常")


class Line(RegressorMixin, BaseEstimator):
    """Predicts its first column, and notes the rows, named by the last, that it learns from and is asked about."""

    asked = []  # noqa: RUF012

    def __init__(self, most_rows=np.inf, steps=0, factor=1.0):
        self.most_rows, self.steps, self.factor = most_rows, steps, factor

    def fit(self, X, y):
        if len(X) > self.most_rows:
            raise MemoryError("out of memory")
        for step in range(self.steps):
            report_step(step, self.steps)
        self.rows_ = X[:, -1].astype(int)
        return self

    def predict(self, X):
        Line.asked.append((self.rows_, X[:, -1].astype(int)))
        return self.factor * X[:, 0]


def line_table(random, n_rows=200):
    Line.asked.clear()
    x = random.normal(size=n_rows)
    return np.c_[x, np.arange(n_rows)], x + random.normal(0, 0.1, n_rows)


def test_a_straight_line_goes_to_the_linear_model_fitted_on_all_rows(random):
    X = random.normal(size=(300, 3))
    y = X @ [1, 2, 0] + random.normal(size=300)
    model = hg.AutoRegressor().fit(X, y)
    assert model.winner_ == "ridge"
    assert model.predict(X) == pytest.approx(hg.Ridge("cv", scale=True).fit(X, y).predict(X))
    assert list(outcomes(model))[:6] == ["baseline", "ridge", "cart", "knn", "forest", "boosting"]
    assert "dropped" in outcomes(model).values()


def test_the_defaults_learn_from_seventeen_rows_and_repeat_at_any_thread_count(random, tmp_path):
    decides = np.arange(17) % 2
    X = pl.DataFrame({"纹理": np.array(["清晰", "模糊"])[decides], "密度": random.random(17)})
    assert hg.AutoClassifier().fit(X, decides).score(X, decides) == 1

    X = random.normal(size=(700, 8))
    y = X[:, 0] * X[:, 1] + random.normal(size=700) > 0
    for n_jobs in 1, 2:
        hg.save(hg.AutoClassifier(n_jobs=n_jobs).fit(X, y), tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_noise_goes_to_the_baseline(random):
    X, y = random.normal(size=(200, 3)), random.exponential(size=200)
    for metric, guess in ("rmse", y.mean()), ("mae", np.median(y)):
        model = hg.AutoRegressor(metric, candidates=["cart", "forest"]).fit(X, y)
        assert (model.winner_, model.estimators_) == ("baseline", [])
        assert model.predict(X[:2]) == pytest.approx([guess] * 2)
    assert "every row gets this prediction" in model.explain_prediction(X[0]).to_text(width=200)


def test_a_blend_wins_where_it_is_clearly_better_and_shows_its_sum(random, tmp_path):
    X = random.normal(size=(1200, 7))
    y = X[:, 1:].sum(axis=1) + 4 * (np.abs(X[:, 0]) > 0.7)
    model = hg.AutoRegressor(candidates=["ridge", "cart"]).fit(X[:800], y[:800])
    assert model.winner_ == "blend"
    assert model.score(X[800:], y[800:]) > max(member.score(X[800:], y[800:]) for member in model.estimators_)
    hg.save(model, tmp_path / "blend")
    grid = hg.load(tmp_path / "blend").explain_prediction(X[0])["blend"]
    assert (grid["answer"] * grid["say"]).sum() == pytest.approx(model.predict(X[:1])[0])
    assert "融合模型" in model.explain().to_text("zh")


def suited(X, y, effort="normal"):
    model = hg.AutoRegressor() if y.dtype == float else hg.AutoClassifier()
    candidates = candidates_for(model._training(X, y, None), None, "rmse", effort, 0)
    return {each.name for each in candidates if not each.skip_reason}


def test_the_families_follow_the_table(random):
    x = random.normal(size=(60_000, 1))
    assert suited(x[:99], x[:99, 0].clip(0)) - suited(x[:99], x[:99, 0]) == {"hurdle"}
    assert suited(x[:500], np.exp(x[:500, 0])) - suited(x[:500], x[:500, 0] + 9) == {"boosting-on-log"}
    assert suited(x, x[:, 0]) == {"ridge", "cart", "forest", "boosting", "boosting-on-linear", "mlp"}
    assert suited(x, x[:, 0], "quick") == {"ridge", "cart", "boosting"}
    coded = suited({"code": (np.arange(6000) // 2).astype(str)}, x[:6000, 0] > 0)
    assert coded == {"naive-bayes", "cart", "forest", "boosting", "boosting-derived"}


def test_a_wide_table_gets_the_lasso_and_screening_in_place_of_the_costly_families(random):
    X = random.normal(size=(200, 3000))
    y = 2 * X[:, 5] - X[:, 700] + random.normal(0, 0.3, 200)
    model = hg.AutoRegressor().fit(X[:120], y[:120])
    assert model.winner_ == "lasso"
    assert model.score(X[120:], y[120:]) > 0.9
    assert outcomes(model)["boosting"] == outcomes(model)["mlp"] == "too_costly"
    assert outcomes(model)["boosting-screened"] != "too_costly"


def test_the_best_effort_searches_settings_and_averages_seeds(random, tmp_path):
    X = random.uniform(-1, 1, (900, 3))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + (X[:, 2] > 0) + random.normal(0, 0.1, 900)
    quick = hg.AutoRegressor(effort="quick").fit(X[:200], y[:200])
    best = hg.AutoRegressor(effort="best", candidates=["boosting", "mlp"]).fit(X[:200], y[:200])
    assert best.explain()["comparison"].height > 12
    assert [len(member.estimators_) for member in best.estimators_] == [4] * len(best.estimators_)
    assert 1 - best.score(X[200:], y[200:]) < 0.8 * (1 - quick.score(X[200:], y[200:]))
    hg.save(best, tmp_path / "best")
    assert (hg.load(tmp_path / "best").predict(X) == best.predict(X)).all()


def test_refit_keeps_the_choice_and_learns_the_new_rows(random):
    X = random.normal(size=(600, 3))
    y = X @ [1, 2, 0] + random.normal(size=600)
    model = hg.AutoRegressor(candidates=["ridge", "cart"]).fit(X[:300], y[:300])
    before, other = model.predict(X), model.refit(X[300:], -y[300:])
    assert other.predict(X) == pytest.approx(hg.Ridge("cv", scale=True).fit(X[300:], -y[300:]).predict(X))
    assert (model.predict(X) == before).all()
    with pytest.raises(hg.InputError, match="refit needs the classes"):
        hg.AutoClassifier(candidates=["cart"]).fit(X, y > 0).refit(X, np.arange(600) % 3)


@pytest.mark.parametrize("family", ["ridge", "boosting", "forest"])
def test_intervals_hold_their_share_of_new_rows_where_errors_are_small_and_where_they_are_large(random, family):
    X = random.uniform(1, 10, (8000, 2))
    y = X[:, 0] * random.lognormal(0, 0.4, 8000)
    model = hg.AutoRegressor(candidates=[family]).fit(X[:2000], y[:2000])
    low, high = model.predict_interval(X[2000:], 0.8).T
    is_inside, is_small = (low <= y[2000:]) & (y[2000:] <= high), X[2000:, 0] < 4
    assert [is_inside[is_small].mean(), is_inside[~is_small].mean()] == pytest.approx([0.8, 0.8], abs=0.05)


def test_an_interval_needs_enough_held_out_rows(random):
    model = hg.AutoRegressor(candidates=["ridge"]).fit(*line_table(random, 30))
    assert model.predict_interval([[0, 1]], 0.9).shape == (1, 2)
    with pytest.raises(hg.InputError, match="errors of 39 held-out rows, and this model has 30"):
        model.predict_interval([[0, 1]], 0.95)


def test_a_search_is_scored_on_all_of_a_middling_table_with_few_searches(random):
    X, y = line_table(random, 5000)
    X, y = pl.DataFrame(X), pl.Series("y", y)
    model = hg.AutoRegressor(candidates=[("line", Line())])
    plan = plan_for(model, plan_folds(X, y, stratify=False), y)
    assert len(cross_validate(model, X, y, plan).rows) == 5000
    assert all(set(learned).isdisjoint(asked) for learned, asked in Line.asked)
    assert sum(len(learned) < 4000 for learned, _ in Line.asked) == 2 * 2  # two searches, of two inner folds each


@pytest.mark.parametrize(("broken", "words"), [(Line(0), "MemoryError: out of"), (Line(factor=np.nan), "not finite")])
def test_a_failure_is_reported_and_the_rest_go_on(random, broken, words):
    with pytest.warns(hg.HaoguaWarning, match=f"broken, failed.*{words}"):
        model = hg.AutoRegressor(candidates=[("broken", broken), "ridge"]).fit(*line_table(random))
    assert (model.winner_, outcomes(model)["broken"]) == ("ridge", "failed")
    assert words in model.explain().to_text(width=300)


def test_a_winner_that_fails_on_all_rows_keeps_its_earlier_fit(random):
    X, y = line_table(random)
    with pytest.warns(hg.HaoguaWarning, match="last fit of line"):
        model = hg.AutoRegressor(candidates=[("line", Line(most_rows=180))]).fit(X, y)
    assert model.score(X, y) > 0.9
    assert "its fit on 160 of them" in model.explain().to_text(width=300)


def test_the_time_limit_interrupts_a_fit_and_keeps_the_best_so_far(random, monkeypatch):
    clock = SimpleNamespace(time=itertools.count().__next__)
    for module in "auto.estimators", "auto.search":
        monkeypatch.setattr(f"haogua.estimators.{module}.time", clock)
    candidates = [("quick", Line(factor=0.8)), ("slow", Line(steps=10_000)), ("last", DummyRegressor())]
    X, y = line_table(random)
    model = hg.AutoRegressor(candidates=candidates, time_limit=100, n_jobs=1).fit(X, y)
    assert clock.time() < 100
    assert (model.winner_, outcomes(model)["slow"], outcomes(model)["last"]) == ("quick", "out_of_time", "out_of_time")
    assert len(model.estimators_[0].rows_) == 200
    assert "time limit cut the search short" in model.explain().to_text(width=300)
    assert hg.AutoRegressor(candidates=candidates, time_limit=1e-9).fit(X, y).score(X, y) > 0.9


def test_groups_and_times_reach_every_fold(random):
    X, y = line_table(random)
    model = hg.AutoRegressor(candidates=[("line", Line()), ("twin", Line())])
    model.fit(X, y, groups=pd.Series(np.arange(200) % 10).map("店{}".format))
    *folds, (all_rows, _) = Line.asked  # the final model is asked too, for the summary of its answers
    assert (len(folds), len(all_rows)) == (10, 200)
    assert all(set(learned % 10).isdisjoint(asked % 10) for learned, asked in folds)
    Line.asked.clear()
    model.fit(X, y, np.arange(200) % 7, times=pd.date_range("2024-01-01", periods=200)[::-1])
    assert len(Line.asked) == 11
    assert all(learned.min() > asked.max() for learned, asked in Line.asked[:10])


def test_remembering_a_group_wins_only_without_groups(random):
    groups = np.arange(300) // 5
    X, y = random.normal(size=(60, 3))[groups] + random.normal(0, 0.01, (300, 3)), random.normal(size=60)[groups]
    model = hg.AutoRegressor(candidates=[("nearest", KNeighborsRegressor(1))])
    assert model.fit(X, y, groups=range(300)).winner_ == "nearest"
    assert model.fit(X, y).winner_ == "baseline"
    assert model.fit(X, y, groups=groups).winner_ == "baseline"
    with pytest.warns(hg.HaoguaWarning, match="compared on shuffled rows"):
        model.fit(X, y, times=np.zeros(300))


def test_a_threshold_is_stated_for_a_rare_class_and_applied_when_asked():
    (X, y), (new_X, new_y) = rare_table(3000), rare_table(5000, seed=1)
    plain, rare, by_metric, given = (
        hg.AutoClassifier(candidates=["logistic"], **options).fit(X, y)
        for options in ({}, {"threshold": "rare"}, {"metric": "f1"}, {"threshold": 0.1})
    )
    assert plain.threshold_ is None
    assert (plain.predict(new_X) == plain.classes_[plain.predict_proba(new_X).argmax(axis=1)]).all()
    assert f"{rare.threshold_:.3g}" in plain.threshold_note().say()
    assert given.threshold_ == 0.1

    def f1(model):
        return f1_score(new_y, model.predict(new_X), pos_label="违约")

    for model in rare, by_metric, given:
        proba = model.predict_proba(new_X)[:, list(model.classes_).index(model.pos_label_)]
        assert ((model.predict(new_X) == "违约") == (proba >= model.threshold_)).all()
        assert f1(model) > f1(plain) + 0.05
        between = new_X[(proba >= model.threshold_) & (proba < 0.5)][0]
        assert 'The prediction is "违约"' in str(model.explain_prediction(between))
        assert f"{model.threshold_:.3g}" in model.explain().to_text("zh", width=400)


def test_resampling_happens_inside_the_comparisons_folds(random):
    X, y = random.normal(size=(200, 5)), np.arange(200) < 30
    model = hg.AutoClassifier(candidates=["knn", "forest"], resample="smote").fit(X, y)
    assert model.explain()["comparison"]["score"].max() < 0.7
    X, y = rare_table(600)
    model.set_params(candidates=["naive-bayes"]).fit(X, y)
    assert (model.predict(X) == "违约").mean() > 0.15
    assert roc_auc_score(y == "违约", model.predict_proba(X)[:, 1]) > 0.75


def test_the_nested_score_of_a_search_has_no_selection_bias(random):
    X, y = pl.DataFrame(random.normal(size=(60, 30))), pl.Series("y", np.arange(60) % 2)
    stumps = [
        (str(seed), hg.DecisionTreeClassifier(max_depth=1, max_features=1, random_state=seed)) for seed in range(30)
    ]
    model = hg.AutoClassifier("accuracy", candidates=stumps)
    own = model.fit(X, y).explain()["comparison"]["score"].max()
    honest = cross_validated(cross_validate(model, X, y, plan_folds(X, y, stratify=True)))
    assert honest.metrics["accuracy"] < own - 0.05
    assert not honest.assessment.comparison.beats_baseline


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"metric": "rmse"}, {}, "log_loss"),
        ({"candidates": ["ridge"]}, {}, "naive-bayes"),
        ({"candidates": ["cart", "cart"]}, {}, "repeated names"),
        ({"time_limit": 0}, {}, "time_limit"),
        ({"threshold": 0.3}, {}, "two classes, and there are 3"),
        ({}, {"groups": [1, 2]}, "one value for each of the 9 rows"),
        ({}, {"times": list("abcdefghi")}, "neither dates nor numbers"),
    ],
)
def test_bad_arguments_are_refused(options, arguments, message):
    with pytest.raises(hg.InputError, match=message):
        hg.AutoClassifier(**options).fit(np.arange(9.0)[:, None], np.arange(9) % 3, **arguments)


@pytest.mark.parametrize(("signal", "is_moved"), [(0.7, True), (3, False)])
def test_a_minority_gets_a_threshold_if_next_to_none_of_it_would_be_found(signal, is_moved):
    y = np.arange(600) % 5 == 0
    X = np.random.default_rng(0).normal(size=(600, 1)) + signal * y[:, None]
    model = hg.AutoClassifier(threshold="rare", candidates=["logistic"]).fit(X, y)
    assert (model.threshold_note() is not None) == is_moved
    assert model.predict(X)[y].mean() > 0.4


def test_a_fold_whose_rows_do_not_suit_the_earlier_choice_gets_its_own_search(random):
    X = pl.DataFrame({"x": random.normal(size=8000)})
    y = np.exp(X["x"].to_numpy() / 4)
    plan = plan_folds(X, pl.Series("y", y), stratify=False)
    y[plan.splits[0].held_out[0]] = -0.1
    logged = hg.EngineeredRegressor(hg.LinearRegression(), log_target=True)
    model, y = hg.AutoRegressor(candidates=["ridge", ("logged", logged)]), pl.Series("y", y)
    winners = []
    cross_validate(model, X, y, plan_for(model, plan, y), on_fold=lambda fitted, *_: winners.append(fitted.winner_))
    assert winners == ["logged", *["ridge"] * 4]
