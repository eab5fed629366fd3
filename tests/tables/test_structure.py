import datetime as dt

import numpy as np
import polars as pl
import pytest

from haogua.tables.structure import find_recurring_column, find_structure, group_rows
from haogua.tables.times import order_of

pytestmark = pytest.mark.filterwarnings("error")

PEOPLE, VISITS = 120, 5
WHO = np.repeat(np.arange(PEOPLE), VISITS)
ROWS = len(WHO)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def independent(random):
    return pl.DataFrame({"age": random.integers(20, 70, ROWS), "income": random.integers(3000, 30000, ROWS)})


@pytest.fixture
def visits(independent, random):
    return independent[WHO].with_columns(basket=random.gamma(3, 30, ROWS).round(2))


def group_of(table, y):
    group = find_structure(table, pl.Series(y), has_classes=False).group
    return None if group is None else group.name


def time_of(**columns):
    time = find_structure(pl.DataFrame(columns), None, has_classes=False).time
    return None if time is None else time.name


@pytest.mark.parametrize("name", ["customer_id", "PatientNo", "subject", "ID", "客户编号", "住院号", "学号", "姓名"])
@pytest.mark.parametrize("cells", [WHO + 1, [f"P{who}" for who in WHO]], ids=["numbers", "text"])
def test_a_column_is_the_group_by_its_name(independent, random, name, cells):
    assert group_of(independent.with_columns(pl.Series(name, cells)), random.normal(size=ROWS)) == name


def test_a_column_of_any_name_is_the_group_if_others_are_constant_within_it(independent, visits, random):
    key, y = pl.Series("ref", [f"K{who}" for who in WHO]), random.normal(size=ROWS)
    assert group_of(visits.with_columns(key), y) == "ref"
    assert group_of(independent.with_columns(key), y) is None


@pytest.mark.parametrize("name", ["postcode", "car model", "store_id", "车型", "城市"])
def test_a_level_that_may_come_again_is_kept_and_pointed_out(visits, random, name):
    table = visits.with_columns(pl.Series(name, [f"K{who}" for who in WHO]))
    y = pl.Series(random.normal(size=PEOPLE)[WHO] + random.normal(0, 0.3, ROWS))
    assert group_of(table, y) is None
    assert group_rows(table, y, has_classes=False, group=None).duplicates == 0
    assert find_recurring_column(table, y, has_classes=False).name == name
    assert find_recurring_column(table, y.shuffle(0), has_classes=False) is None


def test_of_two_identifiers_the_one_with_larger_groups_is_taken(visits, random):
    assert group_of(visits.with_columns(user_id=WHO, family_id=WHO // 3), random.normal(size=ROWS)) == "family_id"


def test_an_identifier_that_never_repeats_is_no_group(independent, random):
    assert group_of(independent.with_columns(customer_id=np.arange(ROWS)), random.normal(size=ROWS)) is None


def test_rows_that_share_a_persons_columns_are_grouped_without_a_key(visits, random):
    found = group_rows(visits, pl.Series(random.integers(2, size=PEOPLE)[WHO]), has_classes=True, group=None)
    assert found.groups.tolist() == (WHO * VISITS).tolist()
    assert (found.are_near, found.shared_columns) == (True, ("age", "income"))


def test_rows_that_differ_by_a_little_noise_are_grouped(random):
    X = pl.DataFrame(random.normal(size=(PEOPLE, 6))[WHO] + random.normal(0, 0.01, (ROWS, 6)))
    found = group_rows(X, pl.Series(random.normal(size=PEOPLE)[WHO]), has_classes=False, group=None)
    assert found.groups.tolist() == (WHO * VISITS).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_independent_rows_are_left_alone_however_coarse_or_clustered(seed):
    random = np.random.default_rng(seed)
    n_rows, width = random.integers(50, 3000), random.integers(2, 9)
    X = random.normal(0, 4, (5, width))[random.integers(5, size=n_rows)] + random.normal(size=(n_rows, width))
    X = X.round(seed % 3 + 1)
    y = pl.Series(X[:, 0] + random.normal(0, 0.1, n_rows))
    assert group_rows(pl.DataFrame(X), y, has_classes=False, group=None).duplicates == 0


DAYS = [dt.date(2023, 1, 1) + dt.timedelta(day) for day in range(48)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("下单日期", DAYS),
        ("period", [201801 + month // 12 * 100 + month % 12 for month in range(48)]),
        ("d", [int(day.strftime("%Y%m%d")) for day in DAYS]),
        ("季度", [f"{2010 + quarter // 4}Q{quarter % 4 + 1}" for quarter in range(48)]),
        ("year", np.repeat(np.arange(2010, 2018), 6)),
    ],
)
def test_an_event_date_or_a_period_is_the_time(name, cells):
    assert time_of(x=np.arange(48.0), **{name: cells}) == name
    assert (np.diff(order_of(pl.Series(cells))) >= 0).all()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("date_of_birth", DAYS),
        ("出生日期", DAYS),
        ("due date", DAYS),
        ("month", np.arange(48) % 12 + 1),
        ("邮编", [200001, 200010, 200120, 201100, 201203, 201900] * 8),
        ("date", [*DAYS[:20], *[None] * 28]),
    ],
)
def test_other_dates_and_numbers_are_not(name, cells):
    assert time_of(x=np.arange(48.0), **{name: cells}) is None


def test_written_periods_are_ordered_by_their_numbers_and_not_their_letters():
    assert order_of(pl.Series(["2020年10月", "2020年9月", None, "2021年1月"]))[[0, 1, 3]].tolist() == [2, 1, 3]


@pytest.mark.parametrize("name", ["family", "household", "child_num", "家庭"])
def test_a_count_of_persons_is_not_a_group(independent, random, name):
    sizes = pl.Series(name, random.geometric(0.3, ROWS))
    assert sizes.n_unique() >= 10 and group_of(independent.with_columns(sizes), random.normal(size=ROWS)) is None


def test_a_few_school_subjects_are_not_persons(independent, random):
    subjects = pl.Series("subject", random.choice(list("abcdefghijkl"), ROWS))
    assert group_of(independent.with_columns(subjects), random.normal(size=ROWS)) is None
