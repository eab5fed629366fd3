import datetime as dt

import numpy as np
import polars as pl
import pytest

from haogua.tables.structure import find_recurring_column, find_structure, group_rows
from haogua.tables.times import days_of, order_of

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
    assert find_recurring_column(table, y, {}, has_classes=False).name == name
    assert find_recurring_column(table, y.shuffle(0), {}, has_classes=False) is None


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
        ("years", DAYS),
        ("车龄", DAYS),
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


MONTHS = [dt.date(2018 + month // 12, month % 12 + 1, 1) for month in range(48)]
QUARTERS = [(day.year, (day.month + 2) // 3) for day in MONTHS]


@pytest.mark.parametrize(
    "cells",
    [
        *([day.strftime(form) for day in MONTHS] for form in ("%m/%Y", "%b %Y", "%B, %Y", "%Y-%b", "%b-%y", "%Y_%m")),
        [f"{day.year % 100}年{day.month}月" for day in MONTHS],
        [day.year + day.month / 100 for day in MONTHS],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_a_month_is_a_time_however_it_is_written(cells):
    assert time_of(x=np.arange(48.0), when=cells) == "when"
    assert order_of(pl.Series(cells)).tolist() == list(range(1, 49))
    assert days_of(pl.Series(cells)).tolist() == [(day - dt.date(1970, 1, 1)).days for day in MONTHS]


@pytest.mark.parametrize(
    "cells",
    [
        [f"Q{quarter} {year}" for year, quarter in QUARTERS],
        [f"{quarter}Q{year}" for year, quarter in QUARTERS],
        [f"{year}年第{'一二三四'[quarter - 1]}季度" for year, quarter in QUARTERS],
        [f"{year}年{'上下'[quarter > 2]}半年" for year, quarter in QUARTERS],
        [f"FY{year}" for year, _ in QUARTERS],
        [day.strftime("%G-W%V") for day in MONTHS],
        [(day - dt.date(1970, 1, 1)).days * 86_400 for day in MONTHS],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_other_periods_keep_their_order(cells):
    assert time_of(x=np.arange(48.0), time=cells) == "time"
    assert order_of(pl.Series(cells)).tolist() == [len(set(cells[: row + 1])) for row in range(48)]


def test_days_without_a_year_are_not_taken_for_months():
    assert time_of(day=[day.strftime("%b-%d") for day in DAYS]) is None


def test_a_year_and_a_month_column_make_one_time():
    table = pl.DataFrame({"年": [day.year for day in MONTHS[:24]], "月": [day.month for day in MONTHS[:24]]}).reverse()
    assert order_of(find_structure(table, None, has_classes=False).time).tolist() == list(range(24, 0, -1))


def test_weeks_count_if_the_table_runs_through_them_once():
    assert time_of(week_no=np.arange(40).repeat(3)) == "week_no"
    assert time_of(week_no=np.tile(np.arange(40), 3)) is None


def test_the_order_date_comes_before_the_day_of_signing_up():
    assert time_of(signup_date=MONTHS, order_date=[*DAYS[1:], None]) == "order_date"
    assert time_of(signup_date=MONTHS) == "signup_date"


@pytest.mark.parametrize("name", ["USUBJID", "cust_ref", "policy_no", "user_id_hash", "病例号", "客户编号（脱敏）"])
def test_more_names_of_a_person(independent, random, name):
    assert group_of(independent.with_columns(pl.Series(name, WHO * 37 + 5000)), random.normal(size=ROWS)) == name


def test_a_few_very_busy_units_do_not_hide_the_group(independent, random):
    who = np.repeat(np.arange(PEOPLE), np.minimum(random.zipf(1.7, PEOPLE), 60))
    table = independent[who].with_columns(firm=pl.Series([f"K{one}" for one in who]))
    assert group_of(table, random.normal(size=PEOPLE)[who]) == "firm"


def test_scattered_numbers_are_the_group_if_named_as_a_key(visits, random):
    table = visits.with_columns(合同号=random.choice(900_000, PEOPLE, replace=False)[WHO])
    assert group_of(table, random.normal(size=ROWS)) == "合同号"


def test_a_number_of_students_is_a_feature_and_a_students_number_is_not(independent, random):
    table, noise = independent.with_columns(student_num=WHO + 200), random.normal(0, 30, ROWS)
    assert group_of(table, WHO + noise) is None
    assert group_of(table, random.permutation(PEOPLE)[WHO] + noise) == "student_num"


def test_a_few_makes_of_phone_and_rows_numbered_in_each_class_are_not_persons(independent, random):
    table = independent.with_columns(phone=random.choice(list("abcdefgh"), ROWS), 序号=np.arange(ROWS) % PEOPLE + 1)
    assert group_of(table, np.arange(ROWS) // PEOPLE) is None
