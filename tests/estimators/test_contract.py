"""What every estimator in the catalogue must do. A new one gets these tests by being listed."""

import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter

import haogua as hg
from cases import answers, build, case_of, mixed_table, target_for
from cases.exports import assert_agrees
from haogua.estimators.catalogue import CATALOGUE, class_of_kind

pytestmark = pytest.mark.parametrize("kind", CATALOGUE)

TABLE, SCORE = mixed_table(120)
NOT_EXPORTED = ("agglomerative", "dbscan", "gaussian_mixture", "metric_learner")


@pytest.fixture(autouse=True)
def _skip_where_not_applicable(request, kind):
    if reason := case_of(kind).not_applicable.get(request.node.originalname):
        pytest.skip(reason)


def fit(kind, X, score, **parameters):
    model = build(kind, **parameters)
    return model.fit(X, target_for(model, np.asarray(score)))


@cache
def fitted(kind):
    return fit(kind, TABLE, SCORE)


def assert_same(first, second, tolerance=1e-9):
    assert_frame_equal(first, second, check_dtypes=False, rel_tol=tolerance, abs_tol=tolerance)


def saved_bytes(model, path):
    hg.save(model, path)
    return path.read_bytes()


def skill(model, X, score):
    """R², or the share of the most common class's errors that the model avoids."""
    y = target_for(model, score)
    if is_regressor(model):
        return model.score(X, y)
    common = np.unique(y, return_counts=True)[1].max() / len(y)
    return (model.score(X, y) - common) / (1 - common)


def test_is_a_top_level_name(kind):
    assert getattr(hg, CATALOGUE[kind][1]) is class_of_kind(kind)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(kind):
    reason = case_of(kind).inexact_weights
    excused = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse") if reason}
    results = check_estimator(build(kind), expected_failed_checks=excused, on_fail=None)
    assert len(results) > 30
    assert {each["check_name"]: repr(each["exception"]) for each in results if each["status"] == "failed"} == {}


def test_saved_and_pickled_models_predict_and_explain_alike(kind, tmp_path):
    model = fitted(kind)
    content = saved_bytes(model, tmp_path / "model.haogua")
    for twin in hg.load(tmp_path / "model.haogua"), pickle.loads(pickle.dumps(model)):
        assert type(twin) is type(model)
        assert repr(twin) == repr(model)
        assert_frame_equal(answers(twin, TABLE), answers(model, TABLE), check_exact=True)
        assert twin.explain().to_dict() == model.explain().to_dict()
        assert saved_bytes(twin, tmp_path / "again.haogua") == content


def test_same_model_at_one_and_two_threads(kind, tmp_path):
    case = case_of(kind)
    X, score = mixed_table(case.rows_for_threads)
    X = X.with_columns(副本=pl.col("工龄"))
    one, two = (fit(kind, X, score, n_jobs=n_jobs, **case.sampling) for n_jobs in (1, 2))
    assert saved_bytes(one, tmp_path / "one") == saved_bytes(two, tmp_path / "two")
    assert_frame_equal(answers(one, X), answers(two, X), check_exact=True)


def test_a_row_alone_or_with_reordered_categories_gets_its_prediction_in_the_batch(kind):
    levels = ["青绿", "乌黑", "浅白"]
    X = pd.DataFrame(
        {"色泽": pd.Categorical(np.repeat(levels, 20), levels), "重量": np.random.default_rng(0).random(60)}
    )
    model = fit(kind, X, np.repeat([1.0, 5.0, 9.0], 20) + np.linspace(0, 0.01, 60))
    batch = answers(model, X)
    alone = X.iloc[[45]].assign(色泽=pd.Categorical(["浅白"]))
    assert_same(answers(model, alone).cast({pl.Enum: pl.String}), batch[45].cast({pl.Enum: pl.String}))
    reordered = X.assign(色泽=X["色泽"].cat.reorder_categories(levels[::-1]))
    assert_same(answers(model, reordered).cast({pl.Enum: pl.String}), batch.cast({pl.Enum: pl.String}))


def test_columns_are_found_by_name(kind):
    model = fitted(kind)
    shuffled = TABLE.select(pl.lit("x").alias("备注"), *reversed(TABLE.columns))
    assert_same(answers(model, shuffled), answers(model, TABLE))
    with pytest.raises(hg.InputError, match="年龄"):
        answers(model, TABLE.drop("年龄"))


def test_pandas_and_polars_give_one_model(kind):
    assert_same(answers(fit(kind, TABLE.to_pandas(), SCORE), TABLE), answers(fitted(kind), TABLE))


def test_an_unseen_category_is_taken_as_missing_with_a_warning(kind):
    model = fitted(kind)
    with pytest.warns(hg.HaoguaWarning, match='"金黄" in column "色泽" .rows: 120'):
        unseen = answers(model, TABLE.with_columns(色泽=pl.lit("金黄")))
    assert_same(unseen, answers(model, TABLE.with_columns(色泽=pl.lit(None, pl.String))))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(unseen.select(pl.col("^predict_proba.*$")).sum_horizontal(), 1)


def test_text_or_infinity_in_a_number_column_is_refused(kind):
    for cell, example in ("很多", "很多"), (np.inf, "inf"):
        with pytest.raises(hg.InputError, match=f"工龄.*{example}"):
            answers(fitted(kind), TABLE.with_columns(工龄=pl.lit(cell)))


def test_every_marker_is_missing_and_codes_match_by_value(kind):
    random = np.random.default_rng(0)
    codes, noise = random.integers(1, 4, 60), random.random(60)

    def frame(markers, numbers):
        return pd.DataFrame({"等级": pd.Series(["甲", *markers, "乙"] * 12, dtype=object), "代码": numbers, "x": noise})

    model = fit(kind, frame([None, np.nan, pd.NA], codes), codes + noise, categorical=["代码"])
    assert model.schema_.columns[0].levels == ("乙", "甲")
    with warnings.catch_warnings(action="error", category=hg.HaoguaWarning):
        as_floats = answers(model, frame([None] * 3, np.r_[codes[:-1], np.nan]))
    assert_same(as_floats[:-1], answers(model, frame([pd.NA, None, np.nan], codes))[:-1])


def test_awkward_names_survive_fitting_saving_and_drawing(kind, tmp_path):
    names = ["收入[元]", "a,b", 'x<"1"&', "^.*$"]
    X = pl.DataFrame([column.alias(name) for column, name in zip(TABLE, names, strict=True)])
    path = tmp_path / "模型" / "西瓜 1" / "model.haogua"
    hg.save(fit(kind, X, SCORE), path)
    model = hg.load(path)
    assert list(model.feature_names_in_) == names
    assert len(answers(model, X)) == len(X)
    workings = [model.explain(), *([model.explain_prediction(X[0])] if hasattr(model, "explain_prediction") else [])]
    for working in workings:
        assert working.to_text("en") != working.to_text("zh")
        assert 'x<"1"&' not in working.to_html(lang="zh")


def test_a_weight_of_two_is_the_row_twice(kind):
    model = build(kind)
    if not has_fit_parameter(model, "sample_weight"):
        pytest.skip("it takes no weights")
    X, score = TABLE[:40], SCORE[:40]
    X = X.with_columns(工龄=X["工龄"].scatter(3, 1000.0))
    y, weights = target_for(model, score), np.tile([2, 1, 3, 0], 10)
    weighted = answers(build(kind).fit(X, y, sample_weight=weights), TABLE)
    kept = np.flatnonzero(weights)
    assert_same(weighted, answers(build(kind).fit(X[kept], y[kept], sample_weight=weights[kept]), TABLE), 1e-6)
    if not case_of(kind).inexact_weights:
        repeated = np.repeat(np.arange(40), weights)
        assert_same(weighted, answers(build(kind).fit(X[repeated], y[repeated]), TABLE), 1e-6)


def test_weights_that_sum_to_one_are_as_good_as_weights_that_average_one(kind):
    model = build(kind)
    if not has_fit_parameter(model, "sample_weight"):
        pytest.skip("it takes no weights")
    if reason := case_of(kind).absolute_weights:
        pytest.skip(reason)
    y, weights = target_for(model, SCORE), np.tile([0.5, 1.5], 60)
    as_shares = build(kind).fit(TABLE, y, sample_weight=weights / 120)
    assert_same(answers(as_shares, TABLE), answers(model.fit(TABLE, y, sample_weight=weights), TABLE), 1e-6)


def test_pandas_rows_in_another_order_are_refused(kind):
    model, X = build(kind), TABLE.to_pandas()
    y = pd.Series(target_for(model, SCORE))
    with pytest.raises(hg.InputError, match=r"y\.loc\[X\.index\]"):
        model.fit(X[::-1], y)
    if has_fit_parameter(model, "sample_weight"):
        with pytest.raises(hg.InputError, match="X and sample_weight have the same pandas index"):
            model.fit(X, y, sample_weight=pd.Series(np.ones(len(X)))[::-1])
    if is_classifier(model) or is_regressor(model):
        with pytest.raises(hg.InputError, match="index"):
            fitted(kind).score(X[::-1], y)


def test_defaults_learn_from_seventeen_rows(kind):
    """One category decides the target, beside a column of noise. Default limits must not stop so small a fit."""
    model = build(kind)
    if not (is_classifier(model) or is_regressor(model)):
        pytest.skip("it predicts no target")
    decides = np.arange(17) % 2
    X = pl.DataFrame({"纹理": np.array(["清晰", "模糊"])[decides], "密度": np.random.default_rng(0).random(17)})
    score = model.fit(X, decides).score(X, decides)
    assert score > (0.7 if is_regressor(model) else 0.99), "Change the defaults, or give the reason in tests/cases/."


def test_a_column_that_is_blank_in_training_keeps_the_output_in_shape(kind):
    blank = TABLE.with_columns(年龄=pl.lit(None, pl.Float64))
    model = fit(kind, blank, SCORE)
    assert list(model.feature_names_in_) == TABLE.columns
    assert answers(model, TABLE).shape == answers(model, blank).shape
    assert answers(model, TABLE).columns == answers(model, blank).columns


def test_predictions_are_sound(kind):
    model = fitted(kind)
    if not (is_classifier(model) or is_regressor(model)):
        pytest.skip("it predicts no target")
    X, score = mixed_table(300, seed=1)
    assert skill(model, X, score) > 0.15
    if hasattr(model, "predict_proba"):
        np.testing.assert_array_equal(model.predict(X), model.classes_[model.predict_proba(X).argmax(axis=1)])


def _answer(model, X):
    return np.asarray((model.predict if hasattr(model, "predict") else model.transform)(X), object).astype(str)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_predictions_from_four_threads_and_from_a_fork(kind):
    model, X = fitted(kind), mixed_table(2000)[0].to_pandas()
    expected = _answer(model, X)
    with ThreadPoolExecutor(4) as threads:
        for answer in threads.map(_answer, [model] * 4, [X] * 4):
            np.testing.assert_array_equal(answer, expected)
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(_answer, (model, X)).get(timeout=60), expected)


@pytest.mark.parametrize("target", ["sqlite", "onnx", "python"])
def test_exports_and_agrees_or_is_refused_by_name(kind, target):
    model, family = fitted(kind), CATALOGUE[kind].module.partition(".")[0]
    if family in ("preprocessing", "feature_selection") or kind == "pca":
        with pytest.raises(hg.InputError, match=f"{type(model).__name__} predicts nothing"):
            assert_agrees(model, TABLE, target)
        model = make_pipeline(model, hg.Ridge().fit(model.transform(TABLE), SCORE))
    if kind in NOT_EXPORTED or family == "manifold":
        with pytest.raises(hg.InputError, match=f"{type(model).__name__} can't be exported"):
            assert_agrees(model, TABLE, target)
    elif target == "sqlite" and family in ("neighbors", "svm"):
        with pytest.raises(hg.InputError, match=rf"\({CATALOGUE[kind].model}\).* SQL can't express"):
            assert_agrees(model, TABLE, target)
    else:
        assert_agrees(model, TABLE, target)
