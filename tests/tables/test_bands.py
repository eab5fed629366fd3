import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.tables.levels import in_natural_order
from haogua.tables.profile.columns import profile_column
from haogua.tables.profile.target import target_by_group
from haogua.validation.partial_dependence import group_rows

AGES = ["18以下", "18-25岁", "26～30岁", "60岁以上", "不愿透露"]


@pytest.mark.parametrize(
    "levels",
    [
        AGES,
        ["<5", "5-10", "10+"],
        ["没有", "1-3位", "3位以上"],
        ["3000元以下", "3000-5000元", "5000-1万", "1-2万", "2万以上"],
        ["6个月以内", "6个月-1年", "1-3年", "10年以上"],
        ["Under $5,000", "$5,000 to $9,999", "$10k-$20k", "$100,000 or more", "Refused"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["(-inf, -5]", "(-5, 0]", "(0, 5]", "(5, 10]", "(10, 20]"],
        ["A1", "A10", "A2"],
    ],
)
def test_bands_run_from_low_to_high(levels):
    assert in_natural_order(levels[::-1]) == in_natural_order(sorted(levels)) == levels


def test_models_and_charts_keep_the_order():
    random = np.random.default_rng(0)
    ages, y = pl.Series("age", random.choice(AGES, 200)), pl.Series("y", random.normal(size=200))
    assert list(hg.Ridge().fit(ages.to_frame(), y).schema_.columns[0].levels) == AGES
    assert [ages[int(row)] for row in group_rows(ages, as_category=False).typical] == AGES
    assert [group[0] for group in target_by_group(profile_column(y), profile_column(ages), (), 8)] == AGES
