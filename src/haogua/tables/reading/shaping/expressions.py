"""The SQL expressions of `--where` and `--add`. They are split into tokens here, and parsed and run by polars.

Polars sees only the tokens that were checked, written out again, so no subquery, comment or table function reaches it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.names import folded, nearest_names
from haogua.tables.reading.notes import excerpt

FUNCTIONS = (
    *("ABS", "SIGN", "ROUND", "FLOOR", "CEIL", "SQRT", "EXP", "LN", "LOG10", "POWER", "MOD", "LEAST", "GREATEST"),
    *("IF", "COALESCE", "NULLIF", "CAST", "TRY_CAST"),
    *("LOWER", "UPPER", "TRIM", "LENGTH", "LEFT", "RIGHT", "SUBSTR", "CONCAT", "STRPOS"),
    *("YEAR", "QUARTER", "MONTH", "DAY", "DAYOFWEEK", "HOUR"),
)
"""Each works on one row at a time, so a row's value never depends on the rest of its file."""

MAX_CHARACTERS = 4000
MAX_RESULT_BYTES = 100_000

_KEYWORDS = frozenset(
    {"AND", "OR", "NOT", "IN", "IS", "NULL", "BETWEEN", "LIKE", "ILIKE", "TRUE", "FALSE"}
    | {"CASE", "WHEN", "THEN", "ELSE", "END", "AS"}
)
_TYPES = ("DOUBLE", "BIGINT", "VARCHAR", "DATE")
_SYMBOLS = {"==": "=", "!=": "<>", "≠": "<>", "≥": ">=", "≤": "<=", "×": "*", "÷": "/", "−": "-"}
_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*'|‘[^’]*’)
    |(?P<quoted>"(?:[^"]|"")*"|“[^”]*”|`[^`]*`|\[[^\]]*\])
    |(?P<number>(?:[0-9０-９]+\.?[0-9０-９]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    |(?P<word>\w[\w.]*)
    |(?P<symbol>[<>=!＜＞＝！][=＝]|<>|\|\||[-+*/%<>=(),≠≥≤×÷−＜＞＝（），＋－＊／])
    |(?P<other>\S)""",
    re.VERBOSE,
)
# Polars copies the operands of these, so that nesting them makes its expression grow exponentially.
_COPIES = {"BETWEEN": 2, "%": 3, **dict.fromkeys(("MOD", "NULLIF", "SIGN", "SUBSTR", "LEFT", "RIGHT", "STRPOS"), 3)}
_MAX_SIZE, _MAX_DEPTH = 10_000, 24
_PLACE = re.compile(r"sql parser error.*Line: 1, Column: (\d+)")
_SELECT = "SELECT ("
_CONTEXT = 30


class _Token(NamedTuple):
    kind: Literal["column", "literal", "keyword", "function", "symbol"]
    value: str
    """A column's name, or else standard SQL."""
    start: int
    end: int


@dataclass(frozen=True)
class Expression:
    typed: str
    tokens: tuple[_Token, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(token.value for token in self.tokens if token.kind == "column"))

    @property
    def sql(self) -> str:
        """Standard SQL, with every name in double quotes."""
        return " ".join(_quoted(own.value, '"') if own.kind == "column" else own.value for own in self.tokens)

    def evaluate(self, frame: pl.DataFrame) -> pl.Series:
        """A value for each row. A difference of dates is in days, and an undefined or infinite number is missing."""
        # Polars would take a name such as "^a.*$" for a pattern, so inside, the columns go by their positions.
        inner = {name: f"c{position}" for position, name in enumerate(self.columns)}
        inputs = pl.DataFrame([_widened(frame.get_column(name)).alias(own) for name, own in inner.items()])
        words = [inner[own.value] if own.kind == "column" else own.value for own in self.tokens]
        with suppress(pl.exceptions.PolarsError):  # the query reports it
            self._refuse_mixed_types(pl.sql_expr(f"({' '.join(words)})"), inputs.clear())
        try:
            values = inputs.sql(f"{_SELECT}{' '.join(words)} ) AS result FROM self").to_series()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._failure(str(error), words, frame) from None
        if values.dtype == pl.String and (values.str.len_bytes() > MAX_RESULT_BYTES).any():
            raise self._error("too_large")
        if values.dtype == pl.Duration:
            values = values.dt.total_microseconds() / 86_400e6
        if values.dtype.is_float() or values.dtype.is_decimal():
            return (numbers := values.cast(pl.Float64)).set(~numbers.is_finite().fill_null(False), None)
        return _widened(values)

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

    def _failure(self, message: str, words: Sequence[str], frame: pl.DataFrame) -> InputError:
        if place := _PLACE.search(message):
            starts = accumulate((len(word) + 1 for word in words), initial=len(_SELECT) + 1)
            at = sum(start <= int(place[1]) for start in starts) - 1
            return _error_at(self.typed, *self.tokens[at][2:], "unexpected") if at < len(words) else self._error("ends")
        if "sql parser error" in message:
            return self._error("ends")
        types = [Phrase(f"shaping.holds_{_kind(frame.schema[name])}", name=name) for name in self.columns]
        return self._error("failed", types=types, reason=message.partition("\n")[0][:200])

    def _error(self, key: str, **fields: object) -> InputError:
        return InputError("shaping.in_expression", text=excerpt(self.typed), fault=Phrase(f"shaping.{key}", **fields))


def parse_expression(text: str, columns: Collection[str] | None = None) -> Expression:
    """Check an expression's words. Without `columns`, any name in quotes is taken for a column."""
    expression = Expression(text, () if len(text) > MAX_CHARACTERS else tuple(_tokens(text, columns)))
    if len(text) > MAX_CHARACTERS or _expanded_size(expression) > _MAX_SIZE:
        raise expression._error("too_large")
    if not expression.columns:
        raise expression._error("no_column")
    return expression


def _tokens(text: str, columns: Collection[str] | None) -> Iterator[_Token]:
    matches, open_cases = list(_TOKEN.finditer(text)), 0
    for at, match in enumerate(matches):
        word, span, following = match[0], match.span(), matches[at + 1] if at + 1 < len(matches) else None
        plain = unicodedata.normalize("NFKC", word).upper()
        is_column = word in (columns or ())
        if match.lastgroup == "text":
            inside = word[1:-1].replace("''", "'") if word[0] == "'" else word[1:-1]
            yield _Token("literal", _quoted(inside, "'"), *span)
        elif match.lastgroup == "quoted":
            name = word[1:-1].replace('""', '"') if word[0] == '"' else word[1:-1]
            yield _Token("column", name if columns is None else _column(name, columns, text, span), *span)
        elif match.lastgroup == "number":
            # With an exponent it is a double. Polars would make 1.5 a decimal, and round a quotient to six places.
            yield _Token("literal", plain + "E0" if "." in plain and "E" not in plain else plain, *span)
        elif match.lastgroup == "symbol":
            yield _Token("symbol", _SYMBOLS.get(plain, plain), *span)
        elif match.lastgroup == "other":
            raise _error_at(text, *span, "unclosed" if word in "'\"`[‘“" else "unexpected")
        elif plain in _KEYWORDS and (not is_column or (open_cases and plain == "END")):
            open_cases += {"CASE": 1, "END": -1}.get(plain, 0)
            yield _Token("keyword", plain, *span)
        elif following and following[0] in "(（":
            if plain not in FUNCTIONS:
                is_name = any(name.startswith(word + following[0]) for name in columns or ())
                raise _error_at(
                    text, *span, "needs_quotes" if is_name else "unknown_function", names=", ".join(FUNCTIONS)
                )
            yield _Token("function", plain, *span)
        elif at and matches[at - 1][0].upper() == "AS":
            if plain not in _TYPES:
                raise _error_at(text, *span, "unknown_type", names=list(_TYPES))
            yield _Token("keyword", plain, *span)
        elif plain == "DATE" and following and following.lastgroup == "text":
            yield _Token("keyword", plain, *span)
        else:
            yield _Token("column", _column(word, columns or (), text, span), *span)


def _column(name: str, columns: Collection[str], text: str, span: tuple[int, int]) -> str:
    if name in columns:
        return name
    if len(alike := [own for own in columns if folded(own) == folded(name)]) == 1:
        return alike[0]
    raise _error_at(text, *span, "unknown_column", advice=nearest_names(name, list(columns)))


def _expanded_size(expression: Expression) -> float:
    """An upper bound on the nodes of polars' expression. It also checks that the brackets pair up."""

    @dataclass
    class Level:
        opener: _Token | None
        copies: int
        finished: int = 0
        current: int = 0
        subject: int = 0
        """The size of `x` in `CASE x WHEN`, which each branch copies."""

    levels, tokens = [Level(None, 1)], expression.tokens
    for at, token in enumerate(tokens):
        word, level = "" if token.kind in ("column", "literal") else token.value, levels[-1]
        if word in ("(", "CASE"):
            is_call = word == "(" and at > 0 and tokens[at - 1].kind == "function"
            levels.append(Level(token, _COPIES.get(tokens[at - 1].value, 1) if is_call else 1))
        elif word in (")", "END"):
            if level.opener is None or (level.opener.value == "(") != (word == ")"):
                raise _error_at(expression.typed, token.start, token.end, "unexpected")
            levels.pop()
            levels[-1].current += level.copies * (level.finished + level.current)
        elif word in (",", "OR", "WHEN", "THEN", "ELSE"):
            if word == "WHEN" and not level.finished:
                level.subject = level.current
            level.finished, level.current = level.finished + level.current + level.subject + 1, 0
        else:
            level.current = (level.current + 1) * (1 if token.kind == "function" else _COPIES.get(word, 1))
        if len(levels) > _MAX_DEPTH:
            return float("inf")
    if opener := levels[-1].opener:
        raise _error_at(expression.typed, opener.start, opener.end, "unclosed")
    return levels[0].finished + levels[0].current


def _error_at(text: str, start: int, end: int, key: str, **fields: object) -> InputError:
    """The fault, with its place marked in the text."""
    before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    word = excerpt(text[start:end])
    marked = f"{'…' * (start > _CONTEXT)}{before}▶{word}◀{after}{'…' * (end + _CONTEXT < len(text))}"
    fault = Phrase(f"shaping.{key}", word=word, **fields)
    return InputError("shaping.at_place", text=marked, place=start + 1, fault=fault)


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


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
