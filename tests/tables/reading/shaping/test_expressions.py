"""Expressions against SQLite's answers, and the mistakes that polars alone would let through."""

import datetime as dt
import math
import sqlite3
from contextlib import suppress
from functools import partial

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haogua.errors import InputError
from haogua.tables.reading.shaping.expressions import parse_expression
from haogua.tables.reading.shaping.tokens import FUNCTIONS

TABLE = pl.DataFrame(
    {
        "age": [17, 18, 64, None],
        "收入": [1200.5, 0.0, None, 3.0],
        "city name": ["Xi'an", "北京", None, "oslo"],
        "^a.*$": [1, 2, 3, 4],
        "end": [dt.date(2024, 3, 1), dt.date(2024, 1, 1), None, dt.date(2023, 12, 31)],
        "start": [dt.datetime(2024, 2, 28, 12)] * 4,
        "paid": [True, False, None, True],
    }
)


def values(text):
    return parse_expression(text, TABLE.columns).evaluate(TABLE).to_list()


def or_null(function, *numbers):
    with suppress(TypeError, ValueError):
        return function(*numbers)


def refusal(text):
    with pytest.raises(InputError) as caught:
        values(text)
    assert caught.value.phrase.say("zh")
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "age >= 18",
        "age BETWEEN 18 AND 60 OR 收入 > 1000",
        "NOT age IN (17, 64)",
        "收入 / age * 1.5 - 2",
        "age / 7.0",
        "age / 收入",
        "CASE WHEN age < 18 THEN 'minor' WHEN age < 60 THEN 'adult' ELSE 'senior' END",
        "\"city name\" = 'Xi''an'",
        "\"city name\" LIKE '北%'",
        'COALESCE(收入, 0) + ABS(-"^a.*$")',
        "UPPER(SUBSTR(\"city name\", 1, 2)) || '!'",
        "收入 IS NULL",
        "CAST(age * 100 + 3 AS VARCHAR) || CAST(12 * age AS VARCHAR)",
        "收入 / 收入 >= 0.8",
        "COALESCE(age / -收入 / (1 / 收入), 7) + 1",
        "age % CASE WHEN age = 18 THEN 0 ELSE 5 END IS NULL",
        "LN(收入 - 3) > 0 OR SQRT(收入 - 2) > 0 OR POWER(收入, -1) > 1",
        "age * 4000000000 * 4000000000 + POWER(age, 30)",
        "NULLIF(age, 18) % 5",
    ],
)
def test_values_are_those_of_sqlite(text):
    with sqlite3.connect(":memory:") as database:
        for name, function in ("LN", math.log), ("SQRT", math.sqrt), ("POWER", math.pow):
            database.create_function(name, -1, partial(or_null, function))
        database.execute('CREATE TABLE t (age, 收入, "city name", "^a.*$")')
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", TABLE[:, :4].rows())
        expected = [row[0] for row in database.execute(f"SELECT {text} FROM t")]
    database.close()
    assert values(text) == [pytest.approx(own, rel=1e-15) if isinstance(own, float) else own for own in expected]
    assert parse_expression(parse_expression(text, TABLE.columns).sql).evaluate(TABLE).to_list() == values(text)


@pytest.mark.parametrize(
    "text", ["AGE≥18", "（age＞＝１８）", "[age] >= 18", "`age` != 17 and “age” == age", "age>17.5"]
)
def test_other_spellings(text):
    assert values(text) == [False, True, True, None]


def test_whole_numbers_divide_exactly_and_dates_subtract_in_days():
    assert values("age / 4") == [4.25, 4.5, 16, None]
    assert values("end - start") == [1.5, -58.5, None, -59.5]
    assert values("CASE WHEN end >= '2024-01-01' THEN YEAR(end) END".replace("end", '"end"')) == [
        2024,
        2024,
        None,
        None,
    ]
    assert values("LN(收入)")[1] is None


def test_every_listed_function_is_one_that_polars_has():
    arguments = {
        "age, 2": "POWER MOD LEAST GREATEST COALESCE NULLIF",
        "paid, 1, 2": "IF",
        "age AS DOUBLE": "CAST TRY_CAST",
    }
    arguments |= {"[city name]": "LOWER UPPER TRIM LENGTH", "[city name], 1": "LEFT RIGHT SUBSTR"}
    arguments |= {"[city name], 'o'": "CONCAT STRPOS", "start": "YEAR QUARTER MONTH DAY DAYOFWEEK HOUR"}
    by_function = {name: own for own, names in arguments.items() for name in names.split()}
    for name in FUNCTIONS:
        assert values(f"{name}({by_function.get(name, 'age')})")[0] is not None, name


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("agee >= 18", '▶agee◀ >= 18", at character 1: there is no column agee. Did you mean "age"'),
        ("age >= >= 18", "age >= ▶>=◀ 18"),
        ("age 18", "age ▶18◀"),
        ("age >=", "ends too early"),
        ("(age > 1", "▶(◀age"),
        ("age > 1)", "1▶)◀"),
        ("[city name] = 'oslo", "never closed"),
        ('[city name] = "oslo"', "Text goes in single quotes"),
        ("'age' > '18'", "uses no column"),
        ("age - AVG(age)", "▶AVG◀"),
        ("age IN (SELECT x FROM read_csv('other.csv'))", "▶SELECT◀"),
        ("age) AS a FROM read_csv('other.csv') --", "is not one of the types"),
        ("age; DROP TABLE t", "▶;◀"),
        ("end > 2024", "mixes a date with a number"),
        ("end >= 2024-01-01", "mixes a date with a number"),
        ("end - start > 30", "mixes a length of time"),
        ("LN(age, 10)", "takes one number"),
        ("FLOOR((end - start) / 365.25)", "Add the length as a column first"),
        ("18 <= age <= 65", "18 <= age ▶<=◀ 65"),
        ("paid = 'yes'", "TRUE or FALSE"),
        ("[city name] IN (1, 2)", "compares text with a number"),
        ("SQRT(age) AND YEAR([city name])", '"city name" holds text'),
        ("age" + " BETWEEN 1 AND 2" * 30, "too long"),
        ("NULLIF(" * 20 + "age" + ", 1)" * 20, "too long"),
        ("CASE " * 12 + "age" + " WHEN 1 THEN 2 WHEN 2 THEN 3 WHEN 3 THEN 4 END" * 12, "too long"),
        ("age" + " + 1" * 2000, "too long"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes_are_named_at_their_place(text, said):
    assert said in refusal(text)


WORDS = "( ) , + - * / % = < || ' 1 2.5 'a' age 收入 end paid AND NOT IN IS NULL CASE WHEN THEN END AS DATE"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), *FUNCTIONS]), min_size=1, max_size=9))
def test_any_words_give_a_value_for_each_row_or_a_message(words):
    try:
        found = values(" ".join(words))
    except InputError as error:
        assert error.phrase.say("zh")
    else:
        assert len(found) == TABLE.height
