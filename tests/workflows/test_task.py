import datetime as dt

import numpy as np
import polars as pl
import pytest

from haogua import InputError
from haogua.workflows.common.task import MAX_CLASSES, prepare_target

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["是", "否", "是"], "classify"),
        ([True, False, True], "classify"),
        ([-1, 1, 1], "classify"),
        ([0.0, 1.0, 2.0] * 5, "classify"),
        (np.repeat([1, 2, 3, 4, 5], [51, 44, 78, 24, 6]), "classify"),
        (np.repeat([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29]), "classify"),
        (RANDOM.integers(10, size=500), "classify"),
        (RANDOM.integers(26, size=2000), "classify"),
        (RANDOM.poisson(0.7, 500), "regress"),
        (RANDOM.poisson(3, 200), "regress"),
        (RANDOM.integers(18, 40, 500), "regress"),
        (RANDOM.integers(1000, size=500), "regress"),
        ([3, 1, 4, 2, 5], "regress"),
        ([0.5, 1.5, 2.5] * 5, "regress"),
    ],
)
def test_the_task_follows_the_target(values, task):
    assert prepare_target(pl.Series("count", values), None).task == task


def test_a_guess_about_whole_numbers_says_how_to_override_it():
    codes = pl.Series("y", [1.0, 2.0, 3.0] * 4)
    guessed, told = prepare_target(codes, None), prepare_target(codes, "regress")
    assert "--task regress" in guessed.reason.say("zh")
    assert (guessed.values.dtype, told.values.dtype, told.task) == (pl.Int64, pl.Float64, "regress")


def test_fractions_can_be_classes():
    assert prepare_target(pl.Series("y", [0.5, 1.5] * 2), "classify").values.to_list() == ["0.5", "1.5"] * 2


@pytest.mark.parametrize(
    ("values", "task", "message"),
    [
        (["a", "b"], None, "At least 3 rows"),
        (["a"] * 5, None, "only one class"),
        ([f"order {n % 90}" for n in range(100)], None, "identifier or free text"),
        ([f"c{n}" for n in range(MAX_CLASSES + 1)] * 3, None, "the limit is 500"),
        (range(1, 31), None, "like a row number"),
        (RANDOM.random(30), "classify", "too many to be classes"),
        (["a", "b", "a"], "regress", "holds text"),
        ([1.0, 2.0, np.inf], None, "infinite"),
        ([dt.date(2024, 1, day) for day in (1, 2, 3)], None, "neither classes nor numbers"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(values, task, message):
    with pytest.raises(InputError, match=message) as refusal:
        prepare_target(pl.Series("y", values), task)
    assert "“y”" in refusal.value.phrase.say("zh")
