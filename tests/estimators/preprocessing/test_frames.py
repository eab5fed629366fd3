"""What all the preparing steps promise about the tables that they take and give."""

import datetime as dt
import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import haogua as hg
from cases import mixed_table

STEPS = [
    hg.Imputer("median", columns=["x"], add_indicator=True),
    hg.OutlierSmoother(columns=["x"], action="blank"),
    hg.Scaler(columns=["x"]),
    hg.Discretizer(columns=["x"]),
    hg.FeatureBuilder([("x", "x")], columns=["x"]),
]
each_step = pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
TABLE = pl.DataFrame(
    {
        "号": pl.Series([2**60 + row for row in range(6)]),
        "x": [1.0, 2.0, None, 3.0, 2.5, 90.0],
        "档": pl.Series(["高", "低", None, "高", "低", "低"], dtype=pl.Enum(["低", "高"])),
        "小": pl.Series(range(6), dtype=pl.Int8),
        "时": pl.Series([dt.datetime(2024, 1, 1, hour) for hour in range(6)]).dt.replace_time_zone("Asia/Shanghai"),
        "串": [[1], [2], [], [3], [4], [5]],
    }
)
UNTOUCHED = ["号", "档", "小", "时", "串"]


@each_step
def test_other_columns_keep_their_values_and_types_in_each_library(step):
    out = step.fit_transform(TABLE)
    assert out.columns == list(step.get_feature_names_out())
    assert_frame_equal(out[UNTOUCHED], TABLE[UNTOUCHED])
    assert not out.equals(TABLE)
    assert_frame_equal(step.transform(TABLE.lazy()).collect(), out)

    frame = TABLE.to_pandas().set_axis(list("ffedcb"))
    before = frame.copy()
    pd.testing.assert_frame_equal(step.transform(frame)[UNTOUCHED], before[UNTOUCHED])
    pd.testing.assert_frame_equal(frame, before)

    arrow = TABLE.to_arrow().set_column(2, "档", pa.array(TABLE["档"].to_list(), pa.string()))
    assert step.transform(arrow).select(UNTOUCHED).equals(arrow.select(UNTOUCHED))


def test_an_array_gives_an_array_and_is_not_written_to():
    X = np.array([[1, np.nan], [3, 4]], np.float32)
    for step in hg.Imputer(), hg.Scaler():
        assert step.fit_transform(X).dtype == np.float32
    assert np.isnan(X[0, 1])
    assert hg.Imputer().fit_transform([[1, "甲"], [None, None], [3, "甲"]]).tolist()[1] == [2, "甲"]


def test_pandas_labels_that_are_not_text_stay_as_they_are():
    assert list(hg.Scaler().fit_transform(pd.DataFrame({2023: [1, 2], 2024: [3, 5]}))) == [2023, 2024]
    assert list(hg.Scaler().fit_transform(pd.DataFrame([[1, 2], [3, 5]]))) == [0, 1]


def test_set_output_chooses_the_library():
    out = hg.Imputer(add_indicator=True).set_output(transform="pandas").fit_transform(np.array([[1], [np.nan]]))
    assert out.to_dict("list") == {"x0": [1, 1], "x0_missing": [0, 1]}


def test_an_identifier_with_more_values_than_a_category_may_have_passes_through():
    table = pl.DataFrame({"单号": [f"A{row}" for row in range(70_000)], "x": np.arange(70_000.0)})
    assert make_pipeline(hg.Imputer(), hg.Scaler()).fit_transform(table)["单号"].equals(table["单号"])


def test_a_chosen_column_of_the_wrong_kind_is_refused():
    with pytest.raises(hg.InputError, match='"档", which doesn\'t hold numbers'):
        hg.Scaler(columns="档").fit(TABLE)


def _pipeline(*last):
    cut = hg.Discretizer(edges={"年龄": [35, 50]})
    builder = hg.FeatureBuilder([("工龄", "年龄")])
    return make_pipeline(hg.OutlierSmoother(action="blank"), hg.Imputer(), builder, cut, hg.Scaler(), *last)


def test_a_pipeline_saves_to_one_file_and_only_the_model_warns_of_a_new_level(tmp_path):
    X, y = mixed_table(200)
    model = _pipeline(hg.RandomForestRegressor(20, random_state=0)).fit(X, y)
    assert model.score(*mixed_table(200, seed=1)) > 0.6
    hg.save(model, tmp_path / "model.haogua")
    np.testing.assert_array_equal(hg.load(tmp_path / "model.haogua").predict(X.to_pandas()), model.predict(X))
    row = X[0].with_columns(色泽=pl.lit("金黄"))
    assert model[:-1].transform(row)["色泽"][0] == "金黄"
    with pytest.warns(hg.HaoguaWarning, match="金黄"):
        model.predict(row)


def test_a_number_column_that_is_blank_in_one_fold_still_suits_a_foreign_model():
    X = np.column_stack([np.arange(6.0), np.full(6, np.nan)])
    model = make_pipeline(hg.Imputer(), hg.Scaler(), Ridge(1e-9)).fit(X, X[:, 0])
    assert model.predict([[2.0, 7.0], [2.0, np.nan]]) == pytest.approx([2, 2])


def _rows(steps, X):
    return [column.to_list() for column in steps.transform(X)]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_polars_frame_is_prepared_in_a_forked_process():
    X = mixed_table(3000)[0]
    steps = _pipeline().fit(X)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(_rows(steps, X)))
    child.start()
    try:
        assert receiver.poll(30)
        assert receiver.recv() == _rows(steps, X)
    finally:
        child.kill()
