"""The columns of `--add`, against polars, which computes them for haogua."""

import datetime as dt
import itertools

import numpy as np
import polars as pl
import pytest

from cases.exports import outputs
from haogua import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import Input, Output, Program
from haogua.exporting.lowering.added import added_cells
from haogua.exporting.lowering.columns import number_cell, text_cell
from haogua.tables.reading.shaping.columns import add_columns, derive_again
from haogua.tables.reading.shaping.record import Shaping

NUMBERS = [-3.5, -2.0, 0.0, 0.25, 2.5, 1000.0, None]
FRAME = pl.DataFrame(list(itertools.product(NUMBERS, NUMBERS)), ["x", "y"], orient="row").with_columns(
    s=pl.Series(["a", "A", " a", None, "b"] * 10).head(49),
    b=pl.Series([True, False, None] * 17).head(49),
    d=pl.Series([None, *(dt.date(2023, 12, 25) + dt.timedelta(11 * own) for own in range(48))]),
    t=pl.Series([dt.datetime(2024, 2, 28) + dt.timedelta(minutes=97 * own) for own in range(49)]),
)
KINDS = {"x": "number", "y": "number", "s": "text", "b": "boolean", "d": "date", "t": "datetime"}
LEVELS = ("low", "high", "b")
EXPRESSIONS = [
    *("x + y * 2 - 1", "-x / y", "x % y", "ABS(x) * SIGN(y)", "ROUND(x)", "ROUND(x / 3, 2)", "FLOOR(x) + CEIL(y)"),
    *("SQRT(x)", "EXP(x / 100)", "LN(x)", "LOG10(x)", "POWER(x, 2)", "POWER(x, y / 500)", "CAST(x AS BIGINT) / 2"),
    *("LEAST(x / y, 5)", "GREATEST(x / y, LN(x), 0)", "COALESCE(x / y, 0)", "COALESCE(x / NULLIF(y, 0), 0)"),
    *("COALESCE(EXP(x), 3)", "COALESCE(POWER(x, 0.5), SQRT(y), LN(y), 3)", "x / y > 1", "1 / (x / y)"),
    *("x / y * 2 + 1 <= 3", "(x / y) IS NULL", "x BETWEEN 0 AND y", "x NOT IN (0, 2.5)"),
    *("x % 0.1", "POWER(x, y)", "LN(EXP(x * 100))", "EXP(-x) > 0"),
    *("x > 0 AND b", "NOT (x <> y OR b)", "b IS NOT TRUE", "CAST(b AS BIGINT) + 1", "IF(x > y, x, NULL)"),
    *(
        "s = 'a'",
        "s IN ('A', 'b')",
        "s IS NOT NULL",
        "CASE s WHEN 'a' THEN 1 WHEN 'b' THEN y END",
        "COALESCE(s, 'low')",
    ),
    *(
        "CASE WHEN x < 0 THEN 'low' WHEN x > 1 THEN 'high' END",
        "IF(b, 'low', s) <> 'low'",
        "t - CAST(d AS DATE) IS NULL",
    ),
    *("d - DATE '2024-01-01'", "(d - DATE '2024-01-01') / 365.25", "d > '2024-03-01'", "CAST(t AS DATE) - d"),
    *("YEAR(d) * 100 + MONTH(d)", "QUARTER(d) + DAY(d) / 100", "DAYOFWEEK(d)", "HOUR(t)", "e0 * 2"),
]


def lowered(expressions):
    added = add_columns(FRAME.filter(pl.col("s") != " a"), [f"e{at}={own}" for at, own in enumerate(expressions)])[1]
    frame = derive_again(FRAME, Shaping(added=added), [own.name for own in added], None)[0]
    inputs = tuple(Input(name, kind, has_gaps=True) for name, kind in KINDS.items())
    cells = added_cells(
        added, inputs, {own.name: (text_cell if own.kind == "text" else number_cell)(own) for own in inputs}
    )
    nodes = {name: own.code_in(LEVELS) if frame[name].dtype == pl.String else own.number for name, own in cells.items()}
    return frame, Program(inputs, tuple(Output(name, op.fill(node, -77)) for name, node in nodes.items())).simplified()


def test_expressions_mean_what_they_do_in_polars(engine):
    frame, program = lowered(EXPRESSIONS)
    differing = []
    for text, own in zip(EXPRESSIONS, outputs(program, FRAME, engine), strict=True):
        wanted = frame[own.name]
        if wanted.dtype == pl.String:
            wanted = wanted.replace_strict(LEVELS, range(3), default=None)
        if not np.allclose(own.to_numpy(), wanted.cast(pl.Float64).fill_null(-77).to_numpy(), rtol=1e-13, atol=0):
            differing.append(text)
    assert differing == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("LEFT(s, 1)", "LEFT"),
        ("s LIKE 'a%'", "LIKE"),
        ("s < 'b'", "<"),
        ("x > 0 IS NULL", "IS NULL"),
        ("x * 1e400", "1E400"),
    ],
)
def test_other_expressions_are_refused_by_name(text, named):
    with pytest.raises(InputError, match=f'"e0" can\'t be exported, because of .*{named}'):
        lowered([text])
