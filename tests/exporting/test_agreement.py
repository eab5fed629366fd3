"""Exports give the model's own answers, on every engine, with each setting that takes another path."""

import datetime as dt
import itertools
from functools import cache
from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import haogua as hg
from cases import mixed_table
from cases.exports import assert_agrees, is_sql
from haogua.algorithms.preprocessing.features import DatePart
from haogua.errors import quietly

DATE_PARTS = get_args(DatePart)
TABLE, SCORE = mixed_table(150)
RANDOM = np.random.default_rng(0)
TABLE = TABLE.with_columns(
    city=pl.Series(RANDOM.choice([f"Town {number}" for number in range(40)], 150)),
    owns=pl.Series(RANDOM.random(150) < 0.4),
    tick=pl.Series(RANDOM.choice(np.array(["x", None]), 150).tolist(), dtype=pl.String),
    grade=pl.Series(RANDOM.integers(4, size=150)),
)
SCORE = np.abs(SCORE + TABLE["city"].str.slice(5).cast(int).to_numpy() % 3 + TABLE["owns"].to_numpy()) + 0.1
THREE, TWO = np.digitize(SCORE, np.quantile(SCORE, [0.3, 0.7])), np.quantile(SCORE, 0.7) < SCORE


def booster(**settings):
    return hg.GradientBoostingRegressor(8, min_samples_leaf=3, random_state=0, **settings)


def after(*steps):
    """Trees notice the last digit of a step's result."""
    return make_pipeline(*steps, hg.VotingRegressor([("trees", booster()), ("line", hg.Ridge())]))


MODELS = {
    **{loss: booster(loss=loss) for loss in ("absolute_error", "huber", "poisson", "gamma", "tweedie")},
    "quantile": booster(loss="quantile", quantile=0.8),
    "two classes": (hg.GradientBoostingClassifier(10, random_state=0), TWO),
    "forest of two classes": (hg.RandomForestClassifier(9, random_state=0), TWO),
    "unsplit trees": hg.RandomForestClassifier(9, min_samples_split=1000, random_state=0),
    "numbers as levels": booster(categorical=["grade"]),
    "c45": hg.C45Classifier(pruning=None),
    "one-vs-rest": hg.LogisticRegression(multi_class="ovr", scale=True),
    "unsmoothed bayes": hg.NaiveBayes(alpha=0),
    "bayes with costs": hg.NaiveBayes(costs=[[0, 1, 1], [9, 0, 1], [1, 3, 0]]),
    "binned network": hg.MLPRegressor((6, 5), n_bins=3, max_iter=5, batch_norm=True, random_state=0),
    "tanh": hg.MLPClassifier((4,), activation="tanh", max_iter=5, random_state=0),
    "logistic units": (hg.MLPClassifier((4,), activation="logistic", max_iter=5, random_state=0), TWO),
    "bagged columns": hg.BaggingClassifier(hg.NaiveBayes(), 3, max_features=0.5, max_samples=4, random_state=0),
    "boosted lines": (hg.AdaBoostClassifier(hg.LogisticRegression(scale=True), n_estimators=3), TWO),
    "weighted median": hg.AdaBoostRegressor(n_estimators=6, random_state=0),
    "pipeline in a vote": hg.VotingRegressor([("own", make_pipeline(hg.Imputer(add_indicator=True), hg.Ridge()))]),
    "engineered": hg.EngineeredRegressor(booster(), init=hg.Ridge(), log_target=True, max_columns=6, random_state=0),
    "two parts": (hg.HurdleRegressor(hg.LogisticRegression(scale=True), booster()), SCORE * TWO),
    "blend": (hg.AutoClassifier(candidates=["logistic", "naive-bayes", "cart"], threshold=0.2), TWO),
    "scorecard": (hg.ScorecardClassifier(special_codes={"grade": [0]}, min_iv=0), TWO),
    **{f"fill by {how}": after(hg.Imputer(how, add_indicator=True)) for how in ("mean", "constant", "model")},
    "fill by class": make_pipeline(hg.Imputer("class_mean", columns=["年龄", "色泽"]), hg.NaiveBayes()),
    **{f"scale by {how}": after(hg.Scaler(how)) for how in ("minmax", "robust", "log", "sigmoid", "quantile")},
    **{how: after(hg.OutlierSmoother(action=how, threshold=0.3)) for how in ("clip", "blank", "bin_means")},
    "bins": after(hg.Discretizer(hierarchy={"色泽": {"深": ["乌黑", "青绿"]}}), hg.Imputer("mode")),
    "built": after(hg.FeatureBuilder(ratios=[("工龄", "grade")], products=[("年龄", "owns")], date_parts=DATE_PARTS)),
}
NOT_IN_SQL = {
    **{metric: hg.KNeighborsClassifier(4, metric=metric) for metric in ("gower", "cosine", "correlation")},
    **{f"p = {p}": hg.KNeighborsRegressor(3, p=p, weights="distance", scale=True) for p in (1, 2, 3, np.inf)},
    "mahalanobis": hg.KNeighborsRegressor(3, metric="mahalanobis"),
    **{own: hg.SVC(kernel=own, scale=True, probability=True, random_state=0) for own in ("poly", "sigmoid", "rbf")},
    "votes only": hg.SVC(scale=True, break_ties=False),
}


@cache
def fitted(name):
    model = (MODELS | NOT_IN_SQL)[name]
    model, y = model if isinstance(model, tuple) else (model, THREE if is_classifier(model) else SCORE)
    with quietly():
        return model.fit(TABLE, y)


@pytest.mark.parametrize("name", MODELS)
def test_a_setting(name, engine):
    assert_agrees(fitted(name), TABLE.head(60), engine)


@pytest.mark.parametrize("engine", ["onnx", "python"])
@pytest.mark.parametrize("name", NOT_IN_SQL)
def test_neighbours_and_kernels(name, engine):
    assert_agrees(fitted(name), TABLE.head(40), engine)


def test_a_chosen_threshold_is_kept(engine):
    model = hg.LogisticRegression(scale=True).fit(TABLE, TWO)
    usual = model.predict(TABLE)
    assert (model.set_threshold(0.1).predict(TABLE) != usual).any()
    assert_agrees(model, TABLE, engine, as_they_are=True)


@pytest.mark.parametrize("labels", [("good", "bad"), ("good", "worse")])
def test_a_probability_exactly_on_the_threshold_is_positive(labels, engine):
    X = pl.DataFrame({"x": np.arange(100.0)})
    forest = hg.RandomForestClassifier(10, random_state=0).fit(X, [labels[own % 7 == 0] for own in range(100)])
    assert (forest.set_threshold(0.1).predict_proba(X) == 0.1).any()
    assert assert_agrees(forest, X, engine, as_they_are=True).n_ties == 0


def test_rows_midway_between_centres(engine):
    ratings = pl.DataFrame(list(itertools.product(range(1, 6), repeat=2)), ["a", "b"], orient="row")
    assert_agrees(hg.KMeans(8, scale=True, random_state=0).fit(ratings), ratings, engine, as_they_are=True)
    assert_agrees(hg.KMeans(4, scale=True, random_state=0).fit(TABLE), TABLE.head(30), engine)


def test_empty_text_is_no_gap_to_a_model_fitted_in_python(engine):
    model = make_pipeline(hg.Imputer(add_indicator=True), hg.Ridge()).fit(TABLE[["色泽"]], SCORE)
    rows = pl.DataFrame({"色泽": [None, " ", "?", *([] if engine == "onnx" else [""])]})
    assert_agrees(model, rows, engine, as_they_are=True)


def test_an_array_s_columns_are_numbered(engine):
    X = RANDOM.normal(size=(40, 3)) * [1e-30, 1, 1e30]
    model = make_pipeline(hg.Scaler(), hg.DecisionTreeRegressor()).fit(X, X[:, 1])
    assert_agrees(model, pl.DataFrame(X, model[0].schema_.names), engine, as_they_are=True)


def test_every_threshold_is_written_exactly(engine):
    x = np.sort(RANDOM.normal(size=1500) * 10.0 ** RANDOM.integers(-12, 12, 1500))
    model = hg.DecisionTreeRegressor().fit(pl.DataFrame({"x": x}), np.arange(1500.0))
    bounds = (nodes := model.learned_.state.shape.trees.nodes)["threshold"][nodes["feature"] == 0]
    rows = pl.DataFrame({"x": np.r_[bounds, np.nextafter(bounds, np.inf), np.nextafter(bounds, -np.inf)]})
    assert assert_agrees(model, rows, engine, as_they_are=True).largest_difference == 0


def test_scores_far_out_neither_overflow_nor_underflow(engine):
    X = pl.DataFrame({"x": RANDOM.normal(size=60)})
    for y in np.digitize(X["x"], [0]), np.digitize(X["x"], [-0.5, 0.5]):
        for model in hg.LogisticRegression(), hg.NaiveBayes():
            assert_agrees(model.fit(X, y), pl.DataFrame({"x": [-1e9, -900, 900, 1e9]}), engine, as_they_are=True)


@cache
def dated(style):
    moments = np.datetime64("1967-01-01", "ms") + RANDOM.integers(70 * 365 * 86_400_000, size=300)
    X = pl.DataFrame({"at": moments, "wait": (moments - moments.min()) // 1000}).with_columns(
        pl.col("at").cast(pl.Datetime("us")),
        clock=pl.col("at").dt.time().reverse(),
        zoned=pl.col("at").shuffle(0).dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York"),
        month=pl.Series([201_801 + own // 12 * 100 + own % 12 for own in RANDOM.integers(40, size=300).tolist()]),
        day=pl.Series([dt.date(2023, 12, 1) + dt.timedelta(own) for own in RANDOM.integers(800, size=300).tolist()]),
    )
    models = {
        "calendar": hg.DecisionTreeRegressor(),
        "indicators": hg.Ridge(scale=True),
        "circles": hg.KMeans(5, scale=True, random_state=0),
    }
    model = make_pipeline(hg.Imputer(), hg.FeatureBuilder(date_parts=DATE_PARTS), hg.DecisionTreeRegressor())
    return models.get(style, model).fit(X, RANDOM.normal(size=300)), X


@pytest.mark.parametrize("style", ["calendar", "indicators", "circles", "built"])
def test_dates_times_and_periods(style, engine):
    model, X = dated(style)
    odd_months = X.head(5).with_columns(month=pl.Series([201_813, 20_190_229, 20_200_229, 5, 210_001]))
    assert_agrees(model, pl.concat([X.head(100), odd_months]), engine)


LEVELS = {
    "cases": (
        ["Red", "green", "ÉCOLE", "Москва", "İzmir", "ΟΔΟΣ", "Straße"],
        ["rED ", "\tGREEN", "école", "мОСКВА", "ecole", "STRASSE"],
    ),
    "told apart by case": (["a", "A", "b"], [" a", "A ", "B", "\u00a0b\u3000", "\u2003a\x0b"]),
    "told apart by spaces": (["a", "a ", "b"], [" a", "a  ", " B"]),
    "widths": (
        ["本科（全日制）", "硕士(在职)", "２号", "本科(A)", "北京 朝阳"],
        ["本科(全日制)", " 硕士（在职）", "2号", "本科（全日制） ", "本科（a）", "北京\u3000朝阳"],
    ),
    "digits": (["1", "2", "007", "x"], ["1.0", "2.00", "1.000", "7", "007.0", " 2"]),
    "marks": (["a.c", "a%", "(b", "[", "\\d", "a|b"], ["abc", "ab", "5", "a", " \\D"]),
    "many": ([f"L{number}" for number in range(600)], ["l599 ", "l255", " l256", "L600"]),
}


@pytest.mark.parametrize("name", LEVELS)
def test_levels_match_as_they_do_in_haogua(name, engine):
    levels, others = LEVELS[name]
    model = hg.Ridge(categorical=["x"]).fit(pl.DataFrame({"x": levels}), np.arange(len(levels)) ** 2)
    assert_agrees(model, pl.DataFrame({"x": [*levels, *others, None]}), engine, as_they_are=True)


def test_full_width_letters_match_except_in_sql(engine):
    model = hg.Ridge().fit(pl.DataFrame({"x": ["a1", "b", "c"]}), [1, 5, 9])
    assert_agrees(model, pl.DataFrame({"x": ["A1" if is_sql(engine) else "Ａ１"]}), engine, as_they_are=True)


HOSTILE = ["o'k\"; DROP TABLE data; --", "back\\", "\\'`", "new\nline\r*/", "'''\"\"\"", "收入 {0} %s :a ?", "hg1", "t"]


def test_names_levels_and_classes_stay_text(engine):
    X = pl.DataFrame({name: np.roll(HOSTILE * 3, at) for at, name in enumerate(HOSTILE)})
    model = hg.LogisticRegression(categorical=HOSTILE).fit(X, HOSTILE * 3)
    assert_agrees(model, X, engine, as_they_are=True)
