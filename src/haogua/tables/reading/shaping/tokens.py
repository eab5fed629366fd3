"""The tokens of a SQL expression: splitting and checking them, and guarding the operations that can be undefined."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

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

ORDERINGS = ("<", "<=", ">", ">=")

_KEYWORDS = frozenset(
    {"AND", "OR", "NOT", "IN", "IS", "NULL", "BETWEEN", "LIKE", "ILIKE", "TRUE", "FALSE"}
    | {"CASE", "WHEN", "THEN", "ELSE", "END", "AS"}
)
_TYPES = ("DOUBLE", "BIGINT", "VARCHAR", "DATE")
_SYMBOLS = {"==": "=", "!=": "<>", "≠": "<>", "≥": ">=", "≤": "<=", "×": "*", "÷": "/", "−": "-"}
_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*'|‘[^’]*’)
    |(?P<quoted>"(?:[^"]|"")*"|“[^”]*”|`[^`]*`|\[[^\]]*\])
    |(?P<number>(?:[0-9０-９]+[.．]?[0-9０-９]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    |(?P<word>\w[\w.]*)
    |(?P<symbol>[<>=!＜＞＝！][=＝]|<>|\|\||[-+*/%<>=(),≠≥≤×÷−＜＞＝（），＋－＊／])
    |(?P<other>\S)""",
    re.VERBOSE,
)
# Polars copies the operands of these, so that nesting them makes its expression grow exponentially.
_COPIES = {"BETWEEN": 2, "%": 3, **dict.fromkeys(("MOD", "NULLIF", "SIGN", "SUBSTR", "LEFT", "RIGHT", "STRPOS"), 3)}
MAX_DEPTH = 31
_COMPARISONS = (*ORDERINGS, "=", "<>")
_BETWEEN_TERMS = (",", "AND", "OR", "WHEN", "THEN", "ELSE")
_NAN, _INFINITY, _MINUS_INFINITY = (f"CAST('{number}' AS DOUBLE)" for number in ("NaN", "inf", "-inf"))
# What stands in place of a function's name and opening bracket, and of its closing one.
_GUARDS = {
    **{name: (f"{name}(NULLIF(GREATEST(", ", 0), 0))") for name in ("LN", "LOG10")},
    **{name: (f"NULLIF({name}(", f"), {_NAN})") for name in ("SQRT", "MOD")},
    "EXP": ("NULLIF(EXP(", f"), {_INFINITY})"),
    "POWER": ("NULLIF(NULLIF(NULLIF(POWER(1.0E0 *", f"), {_NAN}), {_INFINITY}), {_MINUS_INFINITY})"),
}
# Such a product stays a whole number, as YEAR(day) * 100 + MONTH(day) should.
_SMALL_FACTOR = re.compile(r"\* \d{1,5}$|^([^*/%]\S* )?\d{1,5} \* ")
_CONTEXT = 30


class Token(NamedTuple):
    kind: Literal["column", "literal", "keyword", "function", "symbol"]
    value: str
    """A column's name, or else standard SQL."""
    start: int
    end: int


def scan(text: str, columns: Collection[str] | None) -> Iterator[Token]:
    matches, open_cases = list(_TOKEN.finditer(text)), 0
    for at, match in enumerate(matches):
        word, span, following = match[0], match.span(), matches[at + 1] if at + 1 < len(matches) else None
        plain = unicodedata.normalize("NFKC", word).upper()
        is_column = word in (columns or ())
        if match.lastgroup == "text":
            inside = word[1:-1].replace("''", "'") if word[0] == "'" else word[1:-1]
            yield Token("literal", quoted(inside, "'"), *span)
        elif match.lastgroup == "quoted":
            name = word[1:-1].replace('""', '"') if word[0] == '"' else word[1:-1]
            yield Token("column", name if columns is None else _column(name, columns, text, span), *span)
        elif match.lastgroup == "number":
            # With an exponent it is a double. Polars would make 1.5 a decimal, and round a quotient to six places.
            yield Token("literal", plain + "E0" if "." in plain and "E" not in plain else plain, *span)
        elif match.lastgroup == "symbol":
            yield Token("symbol", _SYMBOLS.get(plain, plain), *span)
        elif match.lastgroup == "other":
            raise error_at(text, *span, "unclosed" if word in "'\"`[‘“" else "unexpected")
        elif plain in _KEYWORDS and (not is_column or (open_cases and plain == "END")):
            open_cases += {"CASE": 1, "END": -1}.get(plain, 0)
            yield Token("keyword", plain, *span)
        elif following and following[0] in "(（":
            if plain not in FUNCTIONS:
                is_name = any(name.startswith(word + following[0]) for name in columns or ())
                raise error_at(
                    text, *span, "needs_quotes" if is_name else "unknown_function", names=", ".join(FUNCTIONS)
                )
            yield Token("function", plain, *span)
        elif at and matches[at - 1][0].upper() == "AS":
            if plain not in _TYPES:
                raise error_at(text, *span, "unknown_type", names=list(_TYPES))
            yield Token("keyword", plain, *span)
        elif plain == "DATE" and following and following.lastgroup == "text":
            yield Token("keyword", plain, *span)
        else:
            yield Token("column", _column(word, columns or (), text, span), *span)


def _column(name: str, columns: Collection[str], text: str, span: tuple[int, int]) -> str:
    if name in columns:
        return name
    if len(alike := [own for own in columns if folded(own) == folded(name)]) == 1:
        return alike[0]
    raise error_at(text, *span, "unknown_column", advice=nearest_names(name, list(columns)))


def guarded(tokens: Sequence[Token]) -> list[Token]:
    """The same expression, with NULL in place of an infinite or undefined number, and with products in doubles.

    Polars would rank 0 / 0 above every number, and let whole numbers overflow. The brackets must pair up.
    """
    result, closers = list[Token](), list[str]()
    divisors: list[int] = []  # the depth at which each unfinished one began

    def write(sql: str, like: Token) -> None:
        for own in scan(sql, ()):
            result.append(own._replace(start=like.start, end=like.end))

    for at, token in enumerate(tokens):
        word = "" if token.kind in ("column", "literal") else token.value
        if word == "(" and at and tokens[at - 1].kind == "function" and tokens[at - 1].value in _GUARDS:
            opening, closing = _GUARDS[result.pop().value]
            write(opening, token)
            closers.append(closing)
        elif word in (")", "END"):
            write(closers.pop(), token)
        else:
            result.append(token)
            closers += {"(": [")"], "CASE": ["END"]}.get(word, [])
        if word in ("", ")", "END", "NULL", "TRUE", "FALSE"):
            while divisors and divisors[-1] == len(closers):
                divisors.pop()
                write(", 0)", token)
        elif word in ("/", "%"):
            divisors.append(len(closers))
            write("NULLIF(", token)
        elif word == "*" and not _SMALL_FACTOR.search(" ".join(own.value for own in tokens[max(at - 2, 0) : at + 2])):
            write("1.0E0 *", token)
    return result


def expanded_size(text: str, tokens: Sequence[Token]) -> float:
    """An upper bound on the nodes of polars' expression. It also checks the brackets, and refuses a < b < c."""

    @dataclass
    class Level:
        opener: Token | None
        copies: int
        takes_one: bool = False
        finished: int = 0
        current: int = 0
        has_compared: bool = False
        subject: int = 0
        """The size of `x` in `CASE x WHEN`, which each branch copies."""

    levels = [Level(None, 1)]
    for at, token in enumerate(tokens):
        word, level = "" if token.kind in ("column", "literal") else token.value, levels[-1]
        if word in ("(", "CASE"):
            is_call = word == "(" and at > 0 and tokens[at - 1].kind == "function"
            function = tokens[at - 1].value if is_call else ""
            levels.append(Level(token, _COPIES.get(function, 1), takes_one=function in ("LN", "LOG10")))
        elif word in (")", "END"):
            if level.opener is None or (level.opener.value == "(") != (word == ")"):
                raise error_at(text, token.start, token.end, "unexpected")
            levels.pop()
            levels[-1].current += level.copies * (level.finished + level.current)
        elif word in (",", "OR", "WHEN", "THEN", "ELSE"):
            if word == "WHEN" and not level.finished:
                level.subject = level.current
            level.finished, level.current = level.finished + level.current + level.subject + 1, 0
        else:
            level.current = (level.current + 1) * (1 if token.kind == "function" else _COPIES.get(word, 1))
        if word == "," and level.takes_one:
            raise error_at(text, token.start, token.end, "one_argument")
        if word in _COMPARISONS and level.has_compared:
            raise error_at(text, token.start, token.end, "chained")
        level.has_compared = word in _COMPARISONS or (level.has_compared and word not in _BETWEEN_TERMS)
        if len(levels) - 1 > MAX_DEPTH:
            return float("inf")
    if opener := levels[-1].opener:
        raise error_at(text, opener.start, opener.end, "unclosed")
    return levels[0].finished + levels[0].current


def error_at(text: str, start: int, end: int, key: str, **fields: object) -> InputError:
    """The fault, with its place marked in the text."""
    before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    word = excerpt(text[start:end])
    marked = f"{'…' * (start > _CONTEXT)}{before}▶{word}◀{after}{'…' * (end + _CONTEXT < len(text))}"
    fault = Phrase(f"shaping.{key}", word=word, **fields)
    return InputError("shaping.at_place", text=marked, place=start + 1, fault=fault)


def quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark
