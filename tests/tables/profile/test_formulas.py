import numpy as np
import polars as pl
import pytest

from haogua.tables.profile.table import profile_table

A, B, C = pl.col("a"), pl.col("b"), pl.col("c")


def formula(y, seed=0):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(random.uniform(10, 500, (300, 3)).round(2), schema=list("abc"), orient="row")
    table = table.with_columns(noise=random.normal(size=300)).with_columns(y=y).drop("noise")
    found = profile_table(table, "y", classify=False).target.formula
    return found and f"{found.first} {found.sign} {found.second}"


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (A + C, "a + c"),
        (C - A, "c − a"),
        ((A * B).round(), "a × b"),
        ((100 * B / A).round(1), "b ÷ a"),
        (((A - B) / A).round(3), "b ÷ a"),
        (A - C + 100, "a − c"),
        (pl.when(pl.int_range(300) % 25 > 0).then(A - B).otherwise(7), "a − b"),
    ],
)
def test_a_target_made_of_two_columns_is_found_though_rounded_or_in_another_unit(y, expected):
    assert formula(y) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_strong_but_noisy_association_is_no_formula(seed):
    assert formula(A + B + 15 * pl.col("noise"), seed) is None


def test_the_days_between_two_dates_are_a_formula():
    random = np.random.default_rng(0)
    admitted, stay = np.datetime64("2024-01-01") + random.integers(365, size=200), random.integers(1, 40, 200)
    table = pl.DataFrame({"admitted": admitted, "left": admitted + stay, "y": stay})
    assert profile_table(table, "y", classify=False).target.leaks == ["left", "admitted"]


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_an_inclusive_count_of_days_is_a_formula(classify, as_numbers):
    random = np.random.default_rng(0)
    ordered, days = np.datetime64("2024-01-01") + random.integers(365, size=200), random.integers(0, 6, 200)
    table = pl.DataFrame({"ordered": ordered, "sent": ordered + days})
    table = table.select(pl.all().dt.strftime("%Y%m%d").cast(int)) if as_numbers else table
    assert profile_table(table.with_columns(y=days + 1), "y", classify=classify).target.leaks == ["sent", "ordered"]


def test_a_blank_among_few_discounts_counts_as_none():
    random = np.random.default_rng(0)
    price, off = random.uniform(1, 500, (2, 400))
    off[80:] = np.nan
    table = pl.DataFrame({"price": price, "off": off, "y": price - np.nan_to_num(off)}, nan_to_null=True)
    assert profile_table(table, "y", classify=False).target.leaks == ["price", "off"]


def test_years_since_a_date_are_a_leak_and_a_steady_trend_is_not():
    random = np.random.default_rng(0)
    days = pl.Series("day", np.datetime64("2010-01-01") + 7 * np.arange(600))

    def leaks(y):
        return profile_table(pl.DataFrame({"day": days, "y": y}), "y", classify=False, time=days).target.leaks

    assert leaks(2024 - days.dt.year()) == ["day"]
    assert leaks(np.arange(600) + random.normal(0, 3, 600)) == []
