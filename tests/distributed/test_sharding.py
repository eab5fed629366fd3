"""Shards must agree on what one machine would make of the whole table."""

import datetime as dt
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import haogua as hg
from haogua.algorithms.data.parts import gather_rows
from haogua.algorithms.tree.binning import bin_table
from haogua.algorithms.tree.distributed_binning import bin_shards, join_binned
from haogua.distributed import extra
from haogua.distributed.sharding import EncodingOptions, sharded
from haogua.tables.encoding import encode_to_fit
from haogua.tables.frames import source_of

OPTIONS = EncodingOptions(
    "Model", None, None, has_classes=False, keep_integers_apart=True, date_style="calendar", counts_rows=True
)
DAYS = pd.to_datetime(["2024-01-05", "2024-03-01", "2024-07-09"])
MOMENTS = DAYS + pd.to_timedelta([0, 5, 0], "h")
BLANK = [np.nan, np.nan]

COLUMNS = {
    "levels differ": (["乌黑", "青绿"], ["浅白"], ["青绿", None]),
    "text is blank in one": (BLANK, ["b", "a"], [None]),
    "blank in all": (BLANK, [None]),
    "integers and floats": ([1, 2], [2.5, np.nan]),
    "numbers in one and words in another": ([3, 1, 2], [7, 5, 6], ["many", "few", "some", "most"]),
    "numbers and their text": ([1.5, 2.5], pd.Series(["3.5", "4"], dtype=object)),
    "booleans": ([True, True], BLANK, [False]),
    "nullable integers": (pd.array([1, None], "Int64"), pd.array([5, 3], "Int64")),
    "vast integers": ([2**60 + 5, 2**60 + 9], [2**60 + 1, 2**60 + 2]),
    "known categories": (pd.Categorical(["hi"], ["lo", "mid", "hi"]), pd.Categorical(["lo"], ["lo", "mid", "hi"])),
    "category in one": (pd.Categorical(["b", "a"]), ["c"]),
    "dates": (DAYS, [pd.NaT], DAYS[:1]),
    "a time of day in one": (DAYS, MOMENTS, DAYS),
    "time zone": (MOMENTS.tz_localize("Asia/Shanghai"), DAYS.tz_localize("Asia/Shanghai")),
    "date objects": ([dt.date(2024, 1, 2)], [None], [dt.date(2023, 5, 6), dt.date(2024, 2, 2)]),
    "clock times": ([dt.time(8)], [dt.time(9, 30), None]),
    "durations": (DAYS - DAYS[0], [pd.Timedelta(3, "s")]),
}


def assert_encoded_as_whole(X, whole, categorical=None):
    expected = encode_to_fit(source_of(whole), categorical, keep_integers_apart=True)
    with sharded(X, None, None, OPTIONS._replace(categorical=categorical)) as table:
        assert table.schema == expected.schema
        np.testing.assert_array_equal(gather_rows(table.shards, np.arange(len(whole))).values, expected.values)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_is_what_it_would_be_in_one_table(name, in_partitions):
    pieces = [pd.DataFrame({name: cells}) for cells in COLUMNS[name]]
    # pandas 2 would join booleans and blanks as numbers.
    whole = pd.concat([piece.astype(object) if name == "booleans" else piece for piece in pieces * 4])
    assert_encoded_as_whole(in_partitions([pieces[0][:0], *pieces * 4]), whole)


def test_unknown_categories_and_numbers_taken_as_categories(in_partitions):
    X = in_partitions(pd.DataFrame({"a": list("zzybax"), "b": [9, 1, 5, 5, 2, 7]}), (2, 2, 5)).astype({"a": "category"})
    assert not X["a"].cat.known
    assert_encoded_as_whole(X, X.compute(), categorical=["b"])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, "U3"])
def test_an_array_may_be_cut_both_ways(dtype):
    whole = np.arange(40).reshape(10, 4).astype(dtype)
    assert_encoded_as_whole(da.from_array(whole, ((3, 0, 7), (3, 1))), whole)


@pytest.mark.parametrize(
    "as_given",
    [
        lambda whole, own: own,
        lambda whole, own: own.values,
        lambda whole, own: da.from_array(whole.to_numpy(), 77),
        lambda whole, own: whole.set_axis(whole.index[::-1] + 10_000),
        lambda whole, own: whole.tolist(),
    ],
)
@pytest.mark.parametrize("C", [1.0, np.inf])
def test_target_and_weights_come_in_any_form(as_given, C, staff, in_partitions):
    parts = in_partitions(staff)
    asked = OPTIONS._replace(has_classes=True, class_weight="balanced", counts_rows=np.isinf(C))
    expected = hg.LogisticRegression(C, class_weight="balanced")._training(
        staff[["工龄"]], staff.grade, staff.weight / 9
    )
    y, weights = as_given(staff.grade, parts.grade), as_given(staff.weight / 9, parts.weight / 9)
    with sharded(parts[["工龄"]], y, weights, asked) as table:
        found = gather_rows(table.shards, np.arange(table.shards.n_rows))
        np.testing.assert_array_equal(table.kept(), expected.kept)
    assert table.target.labels == expected.target.labels
    np.testing.assert_array_equal(found.y, expected.y)
    np.testing.assert_allclose(found.weights, expected.weights, 1e-12)


def test_columns_of_one_parquet_table_stay_in_step(staff, tmp_path):
    """Left alone, Dask joins small partitions of a few columns, and so cuts y differently from X."""
    dd.from_pandas(staff, 12).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path).shuffle("weight")
    with sharded(table[["score"]], table["score"], None, OPTIONS) as shuffled:
        found = gather_rows(shuffled.shards, np.arange(600))
    np.testing.assert_array_equal(found.values[:, 0], found.y)


def test_shards_get_the_bins_of_the_whole_table():
    random = np.random.default_rng(0)
    whole, weights = np.sort(random.normal(size=(210_000, 2)), axis=0), random.integers(1, 3, 210_000).astype(float)
    expected = bin_table(whole, np.zeros(2, np.int64), weights, 255, 1)
    with sharded(da.from_array(whole, 50_000), None, weights, OPTIONS) as table:
        found = join_binned(bin_shards(table.shards, table.schema.level_counts, 255)[1].gather()).binned
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: (t[["工龄"]], t.score.repartition(npartitions=2)), "different numbers of partitions"),
        (lambda t: (t[["工龄"]], t.score[t.index != 50]), r"In partition 5, .* \(289 and 288\)"),
        (lambda t: (t[["工龄"]], t.score.map_partitions(lambda own: own[::-1])), "different indexes"),
        (lambda t: (t[["工龄"]], np.zeros(599)), "600"),
        (lambda t: (t[["工龄"]], t[["score", "weight"]]), "must be one column"),
        (
            lambda t: (t[["工龄"]], t.score.map_partitions(lambda own: own.where(own.index % 100 != 99))),
            r"(?s)(?=.*\b6\b)(?=.*\b100\b)",
        ),
        (lambda t: (t[["工龄"]].map_partitions(lambda own: own.div(own.index != 400, axis=0)), t.score), r"\b401\b"),
        (lambda t: (t[t.score > 99][["工龄"]], t[t.score > 99].score), "0 sample|no rows"),
    ],
)
def test_bad_input_is_refused_with_its_place_in_the_table(spoil, message, staff, in_partitions):
    with pytest.raises(hg.InputError, match=message):
        hg.Ridge().fit(*spoil(in_partitions(staff)))


def test_partitions_with_other_columns_are_refused(in_partitions):
    with pytest.raises(hg.InputError, match='others don\'t: "b"'):
        hg.PCA().fit(in_partitions([pd.DataFrame({"a": [1.0]}), pd.DataFrame({"a": [2.0], "b": [3.0]})]))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: None if name == "distributed" else name)
    with pytest.raises(hg.InputError, match=r'not installed: distributed.*"haogua\[dask\]"'):
        hg.PCA().fit(da.ones((4, 2)))


def test_an_ordinary_table_never_imports_dask():
    code = (
        "import sys, haogua as hg, haogua.cli.main\n"
        "hg.NaiveBayes().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).predict([[2]])\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pandas_target_in_another_order_is_refused(staff):
    shuffled = staff.sample(frac=1, random_state=0)
    X = dd.from_pandas(shuffled[["工龄"]], 3)  # which sorts by the index
    with pytest.raises(hg.InputError, match="same pandas index labels"):
        hg.NaiveBayes().fit(X, shuffled.grade)
