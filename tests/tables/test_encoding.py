import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from polars.testing import assert_frame_equal

import haogua as hg
from haogua.errors import HaoguaWarning, InputError
from haogua.estimators.preprocessing.imputer import Imputer
from haogua.tables.encoding import encode, encode_to_fit
from haogua.tables.frames import as_frame, source_of
from haogua.tables.levels import match_levels

nan = np.nan
COLUMNS = {
    "色泽": ["青绿", None, "乌黑"],
    "count": [3, 1, None],
    "weight": [None, 0.5, 2.5],
    "ripe": [True, None, False],
    "picked": [dt.date(2024, 2, 29), dt.date(1969, 12, 31), None],
    "weighed": [dt.datetime(1970, 1, 2, 6), None, dt.datetime(1970, 1, 4)],
    "opens": [dt.time(8, 30), None, dt.time(0)],
    "kept": [dt.timedelta(minutes=1), dt.timedelta(0), None],
}
ENCODED = [
    [1, 3, nan, 1, 19782, 2, 29, 4, 1.25, 1, 2, 5, 6, 8.5, 60],
    [nan, 1, 0.5, nan, -1, 12, 31, 3, nan, nan, nan, nan, nan, nan, 0],
    [0, nan, 2.5, 0, nan, nan, nan, nan, 3, 1, 4, 7, 0, 0, nan],
]
FORMS = {
    "dict": dict,
    "records": lambda columns: pl.DataFrame(columns).to_dicts(),
    "rows": lambda columns: pl.DataFrame(columns).rows(),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": pa.table,
}


def fit(X, categorical=None):
    return encode_to_fit(source_of(X), categorical)


def again(training, X, categorical=None):
    return encode(fit(training, categorical).schema, source_of(X), "Model").values


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_is_encoded_alike(form):
    table = FORMS[form](COLUMNS)
    np.testing.assert_array_equal(fit(table).values, ENCODED)
    np.testing.assert_array_equal(again(COLUMNS, table), ENCODED)


def test_a_pandas_frame_becomes_the_same_polars_frame():
    expected = pl.DataFrame(COLUMNS).drop("picked")
    frame = as_frame(pd.DataFrame(expected.to_dict(as_series=False)).convert_dtypes())
    in_microseconds = pl.col("weighed", "kept").dt.cast_time_unit("us")  # pandas 2 makes nanoseconds
    assert_frame_equal(frame.with_columns(in_microseconds), expected)


def test_a_float_array_is_not_copied_and_a_sparse_one_is_filled():
    X = np.eye(3, dtype=np.float32)
    assert fit(X).values is X
    assert again(X, X) is X
    np.testing.assert_array_equal(fit(scipy.sparse.csr_array(X)).values, X)


def test_declared_levels_keep_their_order_and_others_are_sorted():
    X = pl.DataFrame({"a": pl.Series(["高", "低"], dtype=pl.Enum(["高", "中", "低"])), "b": ["y", "x"], "c": [10, 9]})
    assert [column.levels for column in fit(X, ["c"]).schema.columns] == [("高", "中", "低"), ("x", "y"), ("9", "10")]


@pytest.mark.parametrize(
    ("values", "levels", "expected"),
    [
        ([2.0, "2", "２", " 2.0", np.int8(2), Decimal("2.0")], [1, 2], [1] * 6),
        (["YES ", "Ｎｏ", "maybe"], ["Yes", "no"], [0, 1, None]),
        (["aA", " Aa"], ["AA", "Aa", "aa"], [None, 1]),
        (["7", 7], ["007"], [None, None]),
    ],
)
def test_levels_match_by_value_then_loosely(values, levels, expected):
    assert match_levels(values, levels) == expected


def test_one_warning_names_every_unseen_value():
    with pytest.warns(HaoguaWarning, match='"丙" in column "a" .rows: 2.*"z" in column "b" .rows: 1') as caught:
        values = again({"a": ["甲", "乙"], "b": ["x", "y"]}, {"a": ["丙", "丙", "甲"], "b": ["x", "z", "y"]})
    assert len(caught) == 1
    np.testing.assert_array_equal(values, [[nan, 0], [nan, nan], [1, 1]])


def test_datetimes_are_read_on_the_training_table_s_clock():
    shanghai = pd.DataFrame({"at": pd.to_datetime(["2024-01-01 02:00"]).tz_localize("Asia/Shanghai")})
    values = again(shanghai, shanghai.assign(at=shanghai["at"].dt.tz_convert("UTC")))
    np.testing.assert_array_equal(values[0, 1:], [1, 1, 1, 2])


def test_text_that_spells_the_right_kind_is_accepted_at_predict():
    training = {"x": [1.5], "flag": [True], "day": [dt.date(1970, 1, 3)]}
    np.testing.assert_array_equal(
        again(training, {"x": [" 2.5"], "flag": ["False"], "day": ["1970-01-03"]})[0, :3], [2.5, 0, 2]
    )


def test_a_numpy_array_of_text_keeps_its_measurements_as_numbers():
    X = np.array([["青绿", 0.697], ["乌黑", 0.774], ["青绿", 0.634]])
    assert [column.kind for column in fit(X).schema.columns] == ["category", "number"]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"x": [*map(str, range(30)), "?"]}, r'"x" holds numbers, but also "\?"'),
        ({"x": [1.5, 2.5, "n/a"]}, '"x" holds numbers, but also "n/a"'),
        ({"x": [1.0, np.inf]}, '"x" holds infinity .inf in row 2'),
        ({"id": [f"k{number}" for number in range(70_000)]}, '"id" has 70,000 different values'),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), 'More than one column is named "a"'),
        ([[1, 2], [3]], "not lists of one length"),
        ("table.csv", "read_table"),
        (pl.DataFrame({"x": [[1], [2]]}), '"x" holds a list'),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(X, message):
    with pytest.raises(InputError, match=message):
        fit(X)


def test_a_mistyped_categorical_column_gets_the_nearest_names():
    with pytest.raises(InputError, match=r'"colur".*"colour"'):
        fit({"colour": [1], "x": [2]}, ["colur"])


@pytest.mark.parametrize("offset", ["+08:00", "-05:00", "Z", "+05:30", "-03:30"])
def test_pandas_datetimes_with_an_offset_in_place_of_a_zone(offset):
    frame = pd.DataFrame({"at": pd.to_datetime([f"2024-03-01T10:00:00{offset}"])})
    table = encode_to_fit(source_of(frame))
    assert table.values[0, -1] == 10
    assert as_frame(frame)["at"][0] == frame["at"][0]
    in_tokyo = frame.assign(at=frame["at"].dt.tz_convert("Asia/Tokyo"))
    np.testing.assert_array_equal(encode(table.schema, source_of(in_tokyo), "").values, table.values)


def test_single_precision_levels_are_the_same_in_a_nullable_column():
    doses = pd.DataFrame({"dose": np.array([0.1, 0.2], np.float32)})
    schema = encode_to_fit(source_of(doses), ["dose"]).schema
    assert encode(schema, source_of(doses.astype("Float32")), "").values[:, 0].tolist() == [0, 1]


def test_numbered_pandas_columns_in_another_order_are_never_taken_by_position():
    frame = pd.DataFrame([[1.0, 2.0, 3.0], [5.0, 4.0, 9.0]])
    backwards = frame[[2, 1, 0]]
    table = encode_to_fit(source_of(backwards))
    np.testing.assert_array_equal(encode(table.schema, source_of(frame), "").values, table.values)
    pd.testing.assert_frame_equal(Imputer().fit(backwards).transform(frame), backwards)
    with pytest.raises(InputError, match="another order: 2, 1"):
        encode(encode_to_fit(source_of(frame)).schema, source_of(backwards), "")


def test_a_dict_of_single_values_is_one_row():
    table = encode_to_fit(source_of(COLUMNS))
    for row in range(3):
        one = encode(table.schema, source_of({name: cells[row] for name, cells in COLUMNS.items()}), "")
        np.testing.assert_array_equal(one.values, table.values[[row]])


@pytest.mark.parametrize("layout", [scipy.sparse.coo_matrix, scipy.sparse.csc_array, scipy.sparse.dok_array])
def test_a_sparse_table_stays_sparse_and_reads_as_the_dense_one(layout):
    dense = np.random.default_rng(0).poisson(0.5, (7, 4))
    table = encode_to_fit(source_of(layout(dense), keep_sparse=True))
    rows, columns = np.array([5, 0, 5]), np.array([1, 3])
    np.testing.assert_array_equal(table.take(rows).select(columns).sparse.toarray(), dense[rows][:, columns])
    np.testing.assert_array_equal(table.lazy_values[:, 2], dense[:, 2])
    np.testing.assert_array_equal(table.dense().values, dense)
    assert source_of(layout(np.where(dense, dense, nan)), keep_sparse=True).sparse is None


def test_the_unused_keys_of_one_row_may_hold_anything():
    model = hg.DecisionTreeRegressor().fit({"a": [1, 2], "b": ["x", "y"]}, [5.0, 7.0])
    assert model.predict({"tags": ["p", "q"], "a": 2, "b": "y", "client": {"id": 1}}).tolist() == [7.0]
