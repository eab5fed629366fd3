import numpy as np
import polars as pl
import pytest

from haogua.tables.profile.columns import profile_column
from haogua.tables.profile.target import profile_target, target_by_group


def strength(x, y, *, classify=True):
    feature, target = profile_column(pl.Series("x", x)), profile_column(pl.Series("y", y))
    return profile_target(target, [feature], classify=classify).links[0].strength


def leave_one_out(y, neighbours_of):
    truth = np.eye(y.max() + 1)[y]
    others = [np.arange(len(y)) != row for row in range(len(y))]
    chosen = [near if (near := other & neighbours_of(row)).any() else other for row, other in enumerate(others)]
    errors = [np.square(truth - [truth[rows].mean(axis=0) for rows in sets]).sum() for sets in (chosen, others)]
    return 1 - errors[0] / errors[1]


def test_a_category_agrees_with_a_naive_leave_one_out():
    rng = np.random.default_rng(0)
    x = rng.integers(40, size=120)
    y = np.where(rng.random(120) < 0.9, x % 3, 0)
    assert strength(x.astype(str), y) == pytest.approx(leave_one_out(y, lambda row: x == x[row]))


def test_a_number_agrees_with_a_naive_leave_one_out():
    rng = np.random.default_rng(0)
    x = rng.permutation(125)
    y = (x + rng.normal(0, 20, 125) > 60).astype(int)
    expected = max(leave_one_out(y, lambda row, reach=reach: abs(x - x[row]) <= reach) for reach in (1, 5))
    assert strength(x, y) == pytest.approx(expected)


@pytest.mark.parametrize("classify", [True, False])
def test_noise_is_weak_however_many_levels_and_however_the_rows_are_sorted(classify):
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(2, size=2000) if classify else rng.lognormal(0, 3, 2000))
    for x in (rng.integers(900, size=2000).astype(str), rng.random(2000), rng.integers(3, size=2000)):
        assert strength(x, y, classify=classify) < 0.02


def test_a_sharp_rule_for_a_very_rare_class_is_found():
    x = np.random.default_rng(0).random(300_000)
    assert strength(x, x > 0.9999) > 0.95


def test_groups_give_their_range_rows_and_mean():
    x, y = pl.Series("x", [*range(8), None]), pl.Series("y", [0, 0, 1, 1, 4, 4, 4, 4, 9])
    groups = target_by_group(profile_column(y), profile_column(x), [], max_groups=2)
    assert groups == [(0, 3, 4, 0.5), (4, 7, 4, 4), (None, None, 1, 9)]
