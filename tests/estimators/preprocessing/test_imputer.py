import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import haogua as hg


@pytest.mark.parametrize(
    ("ours", "theirs"), [("mean", "mean"), ("median", "median"), ("mode", "most_frequent"), ("constant", "constant")]
)
def test_agrees_with_scikit_learn(ours, theirs):
    random = np.random.default_rng(0)
    training, new = np.where(random.random((2, 40, 5)) < 0.2, np.nan, random.integers(9, size=(2, 40, 5)) / 2)
    training[:, 1], training[:, 3] = np.nan, np.arange(40)
    expected = SimpleImputer(strategy=theirs, add_indicator=True, keep_empty_features=True).fit(training).transform(new)
    np.testing.assert_allclose(hg.Imputer(ours, add_indicator=True).fit(training).transform(new), expected)


KINDS = pl.DataFrame(
    {
        "整": pl.Series([1, 3, 8, None], dtype=pl.Int16),
        "文": ["乙", "甲", "甲", None],
        "档": pl.Series(["高", "高", "低", None], dtype=pl.Enum(["低", "高"])),
        "类": pl.Series(["a", "a", "b", None], dtype=pl.Categorical),
        "是": [True, True, False, None],
        "日": [*(dt.date(2024, 1, day) for day in (1, 5, 6)), None],
        "刻": pl.Series([*(dt.datetime(2024, 7, 1, hour) for hour in (1, 7, 9)), None]).dt.replace_time_zone("CET"),
        "时": [dt.time(1), dt.time(7, 30), dt.time(9), None],
        "长": [*(dt.timedelta(hours=hours) for hours in (1, 2, 9)), None],
    }
)


def test_every_kind_of_column_is_filled_and_keeps_its_type():
    expected = KINDS[[0, 1, 2, 1]]
    assert_frame_equal(hg.Imputer("median").fit_transform(KINDS), expected)
    types = {"整": "Int16", "是": "boolean"}
    out = hg.Imputer("median").fit_transform(KINDS.to_pandas().astype(types))
    pd.testing.assert_frame_equal(out, expected.to_pandas().astype(types))


def test_a_row_with_nothing_in_it_is_filled_alone():
    out = hg.Imputer("median").fit(KINDS).transform([dict.fromkeys(KINDS.columns)])
    assert out.row(0) == KINDS.row(1)


def test_a_fraction_is_not_cut_to_fit_a_column_of_integers():
    assert hg.Imputer().fit_transform(pl.DataFrame({"x": [1, 2, None]}))["x"].to_list() == [1, 2, 1.5]


def test_codes_get_their_mode_and_stay_numbers():
    out = hg.Imputer(categorical="区").fit_transform(pd.DataFrame({"区": [1, 9, 9, None]}))
    assert out["区"].tolist() == [1, 9, 9, 9]


def test_a_column_of_a_few_ticks_is_not_ticked_throughout():
    out = hg.Imputer().fit_transform({"已核实": ["√", None, None], "国": ["中国", "中国", None]})
    assert out.row(2) == ("missing_value", "中国")


def test_given_values():
    imputer = hg.Imputer("median", fill_value={"整": 0, "档": "未知", "日": "2000-01-01"})
    out = imputer.fit_transform(KINDS)
    assert out["整", "档", "日", "文"].row(3) == (0, "未知", dt.date(2000, 1, 1), "甲")
    assert out["档"].dtype == pl.Enum(["低", "高", "未知"])
    assert hg.Imputer("constant", fill_value="无").fit_transform(KINDS)["整", "文"].row(3) == (None, "无")
    with pytest.raises(hg.InputError, match='"整" must hold numbers, but has "无"'):
        hg.Imputer(fill_value={"整": "无"}).fit(KINDS)
    with pytest.raises(hg.InputError, match="one value, or a dict"):
        hg.Imputer("constant", fill_value=[0, 1]).fit(KINDS)
    with pytest.raises(hg.InputError, match='needs strategy="constant"'):
        hg.Imputer(fill_value=0).fit(KINDS)


def test_flags_take_a_free_name_and_the_working_counts_the_gaps():
    imputer = hg.Imputer(add_indicator=True)
    out = imputer.fit_transform(pl.DataFrame({"x": [1, None, None, 4], "x_missing": [0] * 4}))
    assert out["x_missing_2"].to_list() == [False, True, True, False]
    assert imputer.explain()["fills"].row(0) == ("x", 2, 0.5, "mean", 2.5)


def _related(seed, n_rows=300):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    table = pl.DataFrame(
        {
            "线索": y * 6 + random.normal(size=n_rows),
            "收入": y * 10 + random.normal(size=n_rows),
            "等级": np.array(["乙", "甲"])[y],
        }
    )
    return table, np.array(["否", "是"])[y]


@pytest.mark.parametrize("strategy", ["model", "class_mean"])
def test_numbers_and_categories_are_recovered_from_other_columns(strategy, tmp_path):
    imputer = hg.Imputer(strategy, random_state=0).fit(*_related(0))
    hg.save(imputer, tmp_path / "imputer.haogua")
    loaded, new = hg.load(tmp_path / "imputer.haogua"), _related(1)[0]
    assert (loaded.transform(new.with_columns(收入=None))["收入"] - new["收入"]).abs().mean() < 1.2
    assert (loaded.transform(new.with_columns(等级=None))["等级"] == new["等级"]).mean() > 0.97
    assert set(loaded.explain()["fills"]["strategy"]) == {strategy}
    assert loaded.explain().to_text("zh") == imputer.explain().to_text("zh")

    state = imputer.learned_.state
    for damaged in replace(state, models=state.models[::-1]), replace(state, predictors=(0, 1, 7)):
        with pytest.raises(ValueError, match="column"):
            hg.Imputer().restore(replace(imputer.learned_, state=damaged))


def test_skip_complete_models_only_the_columns_with_gaps():
    X = _related(0)[0]
    X = X.with_columns(X["收入"].scatter([0, 1], None))
    fills = hg.Imputer("model", skip_complete=True).fit(X).explain()["fills"]
    assert dict(fills["column", "strategy"].rows()) == {"收入": "model", "线索": "mean", "等级": "mode"}


def _noise(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 3))
    X[random.random(300) < 0.5, 0] = np.nan
    return X, random.integers(2, size=300)


def test_class_mean_ignores_the_labels_of_the_rows_that_it_fills():
    X, y = _noise(0)
    flipped = np.where(np.isnan(X[:, 0]), 1 - y, y)
    imputer = hg.Imputer("class_mean", skip_complete=True, random_state=0)
    np.testing.assert_array_equal(imputer.fit_transform(X, y), imputer.fit_transform(X, flipped))
    with pytest.raises(hg.InputError, match="learns from the classes"):
        imputer.fit(X)


def test_class_mean_raises_neither_an_out_of_bag_nor_a_cross_validated_score_on_noise():
    forest = hg.RandomForestClassifier(40, random_state=0)
    model = make_pipeline(hg.Imputer("class_mean", skip_complete=True, random_state=0), forest)
    out_of_bag, in_folds, by_own_label = [], [], []
    for X, y in map(_noise, range(4)):
        out_of_bag.append(model.fit(X, y)[-1].oob_score_)
        in_folds.append(roc_auc_score(y, cross_val_predict(model, X, y, cv=3, method="predict_proba")[:, 1]))
        means = np.array([np.nanmean(X[y == label, 0]) for label in (0, 1)])
        by_own_label.append(forest.fit(np.where(np.isnan(X), means[y, None], X), y).oob_score_)
    assert max(np.mean(out_of_bag), np.mean(in_folds)) < 0.55
    assert np.mean(by_own_label) > 0.65


def test_times_of_day_that_are_present_keep_their_fractions_of_a_second():
    laps = pl.DataFrame({"at": [dt.time(8, 0, 0, 250_000), None, dt.time(9, 59, 59, 750_000)]})
    assert_frame_equal(hg.Imputer().fit_transform(laps), laps.fill_null(dt.time(9)))
