import datetime as dt

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from haogua.errors import InputError
from haogua.explain.evaluation.working import cross_validated
from haogua.validation.cross_validation import cross_validate
from haogua.validation.folds import plan_folds
from haogua.validation.racing_stages import plan_stages


def planned(n_rows, y=None, **columns):
    X = pl.DataFrame({"x": np.random.default_rng(0).normal(size=n_rows)})
    columns = {name: pl.Series("^a.*$", values) for name, values in columns.items()}
    return plan_folds(X, X["x"] if y is None else pl.Series(y), stratify=y is not None, **columns)


def test_a_group_is_in_one_fold_and_a_blank_is_in_no_group():
    group = np.random.default_rng(0).choice(list("甲乙丙丁戊己庚辛"), 200).tolist() + [None] * 20
    plan = planned(220, group=group)
    assert all(len(set(plan.folds[np.array(group) == name])) == 1 for name in group[:200])
    assert len(set(plan.folds[200:])) == 5
    assert sorted(np.concatenate([split.held_out for split in plan.splits])) == list(range(220))


def test_duplicates_tie_their_groups_together():
    X = pl.DataFrame({"x": np.tile(np.random.default_rng(0).normal(size=60), 2)})
    plan = plan_folds(X, X["x"], stratify=False, group=pl.Series("g", np.arange(120) // 3))
    assert (plan.folds[:60] == plan.folds[60:]).all()
    assert (plan.folds[::3] == plan.folds[2::3]).all()


def test_each_period_is_predicted_from_all_the_earlier_rows_and_no_others():
    days = np.random.default_rng(0).permutation(300) // 3
    plan = planned(302, time=[*(dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in days), None, None])
    assert [(days[rows].min(), days[rows].max()) for _, rows in plan.splits] == [(d, d + 9) for d in range(90, 40, -10)]
    for training, held_out in plan.splits:
        assert training.tolist() == np.flatnonzero(days < days[held_out].min()).tolist()


def test_in_a_panel_later_rows_are_predicted_from_other_groups_earlier_rows():
    shop, week = np.arange(400) % 20, np.arange(400) // 20
    plan = planned(400, group=shop, time=week)
    assert len(plan.splits) == 5
    for training, held_out in plan.splits:
        assert week[training].max() < week[held_out].min()
        assert set(shop[training]).isdisjoint(shop[held_out])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"group": ["a"] * 6}, "one group"),
        ({"time": list("abcdef")}, "neither dates nor numbers"),
        ({"time": [1.0] * 5 + [np.nan]}, "fewer than two"),
        ({"time": [1, 1, 1, 1, 2, 2], "group": [0, 0, 0, 0, 0, 1]}, "no group has later rows"),
    ],
)
def test_columns_that_cannot_split_the_rows_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        planned(6, **columns)


@pytest.mark.parametrize(("n_rows", "rare", "folds"), [(1000, 500, 5), (5000, 2000, 2), (9000, 900, 1), (9000, 200, 3)])
def test_only_as_many_folds_are_kept_as_give_enough_rows_of_each_class(n_rows, rare, folds):
    y = (np.arange(n_rows) < rare).astype(np.intp)
    assert len(planned(n_rows, y).cut_to(1500, y, classify=True).splits) == folds


def test_a_long_tail_needs_more_folds():
    plain = np.random.default_rng(0).normal(size=8000)
    kept = [planned(8000).cut_to(1500, y, classify=False).splits for y in (plain, np.exp(2 * plain))]
    assert list(map(len, kept)) == [1, 5]


def test_a_large_table_is_first_tried_on_samples_that_hold_its_rare_class():
    y = (np.arange(100_000) % 50 == 0) * 1.0
    [first], [second] = (heat.values() for heat in plan_stages(planned(100_000, y), y, 2, "normal", seed=0))
    assert (len(first.training), y[first.training].sum()) == pytest.approx((5000, 100), abs=1)
    assert len(second.training) == 80_000
    assert (first.held_out == second.held_out).all()
    assert set(first.training) < set(second.training)


def test_the_interval_of_a_chosen_metric_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    for _ in range(20):
        X = pl.DataFrame({"x": random.normal(size=300)})
        y = pl.Series("y", X["x"].to_numpy() + random.normal(size=300))
        result = cross_validate(LinearRegression(), X, y, plan_folds(X, y, stratify=False), metric="rmse")
        low, high = result.chosen.interval
        assert result.chosen.value == pytest.approx(cross_validated(result).metrics["rmse"])
        assert high - low == pytest.approx(2 * 1.96 / np.sqrt(600), rel=0.3)
        covered += low < 1 < high
    assert covered >= 17


def test_forward_scores_are_those_of_the_later_rows_alone():
    X = pl.DataFrame({"x": np.random.default_rng(0).normal(size=100)})
    y = (X["x"] > 0).rename("y")
    result = cross_validate(LogisticRegression(), X, y, plan_folds(X, y, stratify=True, time=pl.Series(range(100))))
    assert result.rows.tolist() == list(range(50, 100))
    assert result.outcomes.truth.tolist() == y[50:].to_list()
