"""The fast and the copy-free paths for encoding a table, against the general one."""

import datetime as dt
import tracemalloc
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from haogua.errors import InputError
from haogua.tables.cells import PlainCells, as_coded
from haogua.tables.encoding import encode, encode_to_fit
from haogua.tables.frames import source_of

TRAINING = {"number": [0.5, 2], "boolean": [True, False], "words": ["a", "true"], "codes": pd.Categorical([1, 7])}
CELLS = [None, np.nan, 1, 7.0, 0.1, True, 2**60 + 1, np.inf, "a", " A", "7", "new", "", Decimal("1.5")]
CELLS += [dt.datetime(2024, 2, 29), dt.timedelta(1)]
FORMS = {
    "pandas": lambda cells: pd.DataFrame({"x": cells}),
    "pandas in nanoseconds": lambda cells: pd.DataFrame({"x": pd.Series(cells).astype(_finest(cells[0]))}),
    "nullable": lambda cells: pd.DataFrame({"x": pd.array(cells)}),
    "categorical": lambda cells: pd.DataFrame({"x": pd.Categorical(cells)}),
    "polars": lambda cells: pl.DataFrame({"x": cells}),
    "records": lambda cells: [{"x": cell} for cell in cells],
    "array": lambda cells: np.array(cells, _finest(cells[0]))[:, None],
}


def _finest(cell):
    return {dt.datetime: "M8[ns]", dt.timedelta: "m8[ns]", float: "f4"}.get(type(cell), object)


def outcome(schema, table):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return str(float(encode(schema, source_of(table), "Model").values[0, 0])), len(caught)
        except InputError as error:
            return error.phrase.key


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TRAINING)
def test_one_row_is_encoded_as_it_is_among_many(kind, form):
    schema = encode_to_fit(source_of(pd.DataFrame({"x": TRAINING[kind]}))).schema
    for cell in CELLS:
        assert outcome(schema, FORMS[form]([cell])) == outcome(schema, FORMS[form]([cell] * 50)), cell


def mixed_table(n_rows):
    random = np.random.default_rng(0)
    columns = {f"x{number}": random.standard_normal(n_rows, dtype=np.float32) for number in range(20)}
    columns["x0"][::7] = np.nan
    return pd.DataFrame(
        columns
        | {"fine": random.random(n_rows), "count": random.integers(-5, 2**40, n_rows), "flag": columns["x1"] > 0}
        | {"level": pd.Categorical.from_codes(random.integers(-1, 3, n_rows), ["a", "b", "c"])}
    )


def in_chunks(frame):
    table = pl.from_pandas(frame)
    return pl.concat([table[:1000], table[1000:]], rechunk=False)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, in_chunks])
def test_a_frame_is_read_in_chunks_without_a_copy(form):
    frame = mixed_table(50_000)
    expected = frame.assign(level=frame["level"].cat.codes.replace(-1, np.nan)).to_numpy(np.float64)
    table = form(frame)
    tracemalloc.start()
    encoded = encode_to_fit(source_of(table))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 0.1 * frame.memory_usage().sum()
    assert (encoded.lazy_values.shape, encoded.lazy_values.size, encoded.n_rows) == (
        expected.shape,
        expected.size,
        len(expected),
    )
    for key in np.s_[990:1010], np.s_[49_990:60_000], *(np.s_[:, feature] for feature in range(24)):
        np.testing.assert_array_equal(encoded.lazy_values[key], expected[key])
    np.testing.assert_array_equal(encoded.values, expected, strict=True)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.int64])
@pytest.mark.parametrize("values", [[3, 0, 3, 1, 0], [1, 1], [100, 2], [2, 2, 5, 2, 2, 2], []])
def test_counted_integers_are_coded_as_sorted_ones(values, dtype):
    values = np.array(values, dtype)
    distinct, codes = np.unique(values, return_inverse=True)
    coded = as_coded(PlainCells(values))
    assert list(map(repr, coded.distinct)) == list(map(repr, distinct))
    np.testing.assert_array_equal(coded.codes, codes)


def test_numbers_whose_sum_overflows_are_not_taken_for_infinity():
    X = np.full((4, 2), 3e38, np.float32)
    assert encode_to_fit(source_of(X)).values is X


@pytest.mark.parametrize("n_rows", [0, 1, 50])
@pytest.mark.parametrize("kept", [[], [0, 23]])
def test_no_rows_and_no_columns_keep_their_shape(n_rows, kept):
    frame = mixed_table(50)
    schema = encode_to_fit(source_of(frame)).schema.select(np.array(kept, int))
    assert encode(schema, source_of(frame[:n_rows]), "Model").values.shape == (n_rows, len(kept))


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64, pl.Int128, pl.Decimal(10, 2), pl.Float16, pl.Boolean], ids=str)
@pytest.mark.parametrize("cells", [[1, None, 0], [1, 1, 0]])
def test_polars_numbers_of_any_type_may_be_in_chunks(dtype, cells):
    column = pl.Series("x", cells).cast(dtype)
    encoded = encode_to_fit(source_of(pl.concat([column[:2], column[2:]], rechunk=False).to_frame()))
    for numbers in encoded.lazy_values[:, 0], encoded.values[:, 0]:
        np.testing.assert_array_equal(numbers, np.array(cells, float), strict=True)
