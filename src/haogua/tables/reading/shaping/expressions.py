"""The SQL expressions of `--where` and `--add`. They are split into tokens here, and parsed and run by polars.

Polars sees only the tokens that were checked, written out again, so no subquery, comment or table function reaches it.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.bands import in_band_order
from haogua.tables.reading.notes import excerpt
from haogua.tables.reading.shaping.tokens import ORDERINGS, Token, error_at, expanded_size, guarded, quoted, scan

MAX_CHARACTERS = 4000
MAX_RESULT_BYTES = 100_000
MAX_SIZE = 10_000

_MAX_BANDS = 100
_PLACE = re.compile(r"sql parser error.*Line: 1, Column: (\d+)")
_SELECT = "SELECT ("


@dataclass(frozen=True)
class Expression:
    typed: str
    tokens: tuple[Token, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(token.value for token in self.tokens if token.kind == "column"))

    @property
    def sql(self) -> str:
        """Standard SQL, with every name in double quotes."""
        return " ".join(quoted(own.value, '"') if own.kind == "column" else own.value for own in self.tokens)

    def evaluate(self, frame: pl.DataFrame) -> pl.Series:
        """A value for each row. A difference of dates is in days, and an undefined or infinite number is missing."""
        # Polars would take a name such as "^a.*$" for a pattern, so inside, the columns go by their positions.
        inner = {name: f"c{position}" for position, name in enumerate(self.columns)}
        inputs = pl.DataFrame([_widened(frame.get_column(name)).alias(own) for name, own in inner.items()])
        tokens = guarded(self.tokens)
        words = [inner[own.value] if own.kind == "column" else own.value for own in tokens]
        with suppress(pl.exceptions.PolarsError):  # the query reports it
            self._refuse_mixed_types(pl.sql_expr(f"({' '.join(words)})"), inputs.clear())
        try:
            values = inputs.sql(f"{_SELECT}{' '.join(words)} ) AS result FROM self").to_series()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._failure(str(error), tokens, words, frame) from None
        if values.dtype == pl.String and (values.str.len_bytes() > MAX_RESULT_BYTES).any():
            raise self._error("too_large")
        if values.dtype == pl.Duration:
            values = values.dt.total_microseconds() / 86_400e6
        if values.dtype.is_float() or values.dtype.is_decimal():
            return (numbers := values.cast(pl.Float64)).set(~numbers.is_finite().fill_null(False), None)
        return _widened(values)

    def kinds(self, frame: pl.DataFrame) -> tuple[str, ...]:
        dtypes = (frame.get_column(name).dtype for name in self.columns)
        return tuple("datetime" if own == pl.Datetime else "time" if own == pl.Time else _kind(own) for own in dtypes)

    @property
    def texts(self) -> list[str]:
        """The texts that it spells out."""
        return [
            own.value[1:-1].replace("''", "'") for own in self.tokens if own.kind == "literal" and own.value[0] == "'"
        ]

    def refuse_ordering_levels(self, frame: pl.DataFrame) -> None:
        """Text is ordered by its characters, which is not the order of bands or of a survey's labels."""
        for one, other in pairwise(own for own in self.tokens if own.value not in ("(", ")", "TRIM", "LOWER", "UPPER")):
            name, sign = (one, other) if one.kind == "column" else (other, one)
            if name.kind == "column" and sign.kind != "column" and sign.value in (*ORDERINGS, "BETWEEN") and self.texts:
                cells = frame.get_column(name.value).alias("").drop_nulls()
                levels = (
                    cells.unique().head(_MAX_BANDS).cast(pl.String).to_list() if _kind(cells.dtype) == "text" else []
                )
                if cells.dtype == pl.Enum or (len(levels) > 1 and in_band_order(sorted(levels))):
                    raise error_at(self.typed, name.start, name.end, "orders_levels", levels=levels)

    def _refuse_mixed_types(self, expression: pl.Expr, inputs: pl.DataFrame) -> None:
        """Polars would compare a date with 2020 as days since 1970, and TRUE with 'yes' as text."""
        pending = [expression]
        while pending:
            operands = (node := pending.pop()).meta.pop()
            pending += operands
            kinds = {_kind_of(operand, inputs) for operand in operands}
            if len(operands) == 2 and _kind_of(node, inputs) in ("truth", None):
                for pair in "date_number", "days_number", "text_number", "truth_text":
                    if kinds == set(pair.split("_")):
                        raise self._error(f"compares_{pair}")

    def _failure(self, message: str, tokens: Sequence[Token], words: Sequence[str], frame: pl.DataFrame) -> InputError:
        if place := _PLACE.search(message):
            starts = accumulate((len(word) + 1 for word in words), initial=len(_SELECT) + 1)
            at = sum(start <= int(place[1]) for start in starts) - 1
            return error_at(self.typed, *tokens[at][2:], "unexpected") if at < len(words) else self._error("ends")
        if "sql parser error" in message:
            return self._error("ends")
        if "duration" in message:
            return self._error("compares_days_number")
        types = [Phrase(f"shaping.holds_{_kind(frame.schema[name])}", name=name) for name in self.columns]
        return self._error("failed", types=types, reason=message.partition("\n")[0][:200])

    def _error(self, key: str, **fields: object) -> InputError:
        return InputError("shaping.in_expression", text=excerpt(self.typed), fault=Phrase(f"shaping.{key}", **fields))


def parse_expression(text: str, columns: Collection[str] | None = None) -> Expression:
    """Check an expression's words. Without `columns`, any name in quotes is taken for a column."""
    expression = Expression(text, () if len(text) > MAX_CHARACTERS else tuple(scan(text, columns)))
    if len(text) > MAX_CHARACTERS or expanded_size(text, expression.tokens) > MAX_SIZE:
        raise expression._error("too_large")
    if expression.tokens and expression.tokens[-1].kind == "symbol" and expression.tokens[-1].value != ")":
        raise expression._error("ends")
    if expanded_size(text, guarded(expression.tokens)) > MAX_SIZE:
        raise expression._error("too_large")
    if not expression.columns:
        raise expression._error("no_column")
    return expression


def _widened(column: pl.Series) -> pl.Series:
    column = column.alias("")
    if column.dtype.is_integer():
        return column.cast(pl.Int64, strict=False)
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _kind_of(expression: pl.Expr, inputs: pl.DataFrame) -> str | None:
    with suppress(pl.exceptions.PolarsError):
        dtype = inputs.lazy().select(expression).collect_schema().dtypes()[0]
        return _kind(dtype.inner if isinstance(dtype, pl.List) else dtype)
    return None


def _kind(dtype: Any) -> str:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "days" if dtype == pl.Duration else "date"
    return "truth" if dtype == pl.Boolean else "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else "other"
