import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from haogua.tables.profile.columns import profile_column
from haogua.tables.profile.repeats import correlated_pairs, duplicate_columns, repeated_rows


def profiles(**columns):
    return [profile_column(column) for column in pl.DataFrame(columns)]


@given(st.lists(st.tuples(st.sampled_from([0.0, -0.0, 1.5, None]), st.sampled_from(["甲", "", None])), min_size=1))
def test_duplicates_agree_with_a_set(rows):
    repeats = repeated_rows(profiles(a=[row[0] for row in rows], b=[row[1] for row in rows]))
    copies = [(rows.index(row), place) for place, row in enumerate(rows) if rows.index(row) < place]
    assert (repeats and (repeats.count, repeats.example)) == ((len(copies), copies[0]) if copies else None)


def test_chance_duplicates_are_told_from_real_ones():
    rng = np.random.default_rng(0)
    assert repeated_rows(profiles(a=rng.integers(2, size=1000), b=rng.integers(2, size=1000))).by_chance
    assert not repeated_rows(profiles(a=rng.random(300).repeat(3), b=rng.random(300).repeat(3))).by_chance


def test_duplicate_columns_are_equal_or_relabellings_and_not_just_alike():
    rng = np.random.default_rng(0)
    code, x = rng.integers(3, size=100), rng.random(100)
    columns = profiles(
        code=code, name=np.array(list("丙甲乙"))[code], mixed=rng.permutation(code), x=x, copy=x, y=x[::-1]
    )
    assert duplicate_columns(columns) == [["code", "name"], ["x", "copy"]]


def test_correlations_agree_with_scipy():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    b = np.round(b / 2 - a, 1)
    assert correlated_pairs(profiles(a=a, noise=noise, b=b)) == [("a", "b", pytest.approx(spearmanr(a, b).statistic))]
    half_missing = np.where(noise > 0, np.nan, a)
    assert correlated_pairs(profiles(a=a, b=half_missing))[0][2] > 0.99
