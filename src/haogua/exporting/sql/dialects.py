"""What differs between databases: literals, reading a column, keeping steps apart, and limits.

SQLGlot quotes names and text, and spells casts. It isn't given whole queries, since a model's has a million nodes.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from sqlglot import exp

from haogua.errors import InputError
from haogua.exporting.spellings import SPACES

_LARGEST_PLAIN_INTEGER = 10**9
_PLAIN_DIGITS = 15
_SAFE_SHARE_OF_ULP = Fraction(48, 100)


class Inputs(NamedTuple):
    """How each kind of column is read. `date` serves for a date with a time too."""

    number: str
    boolean: str
    text: str
    date: str
    time: str
    duration: str


@dataclass(frozen=True)
class Dialect:
    """In a template, `{}` stands for an expression."""

    name: str
    title: str
    inputs: Inputs
    trim: str
    max_columns: int
    max_case_depth: int = 20
    max_sum_length: float = math.inf
    """Longer sums of trees are split among columns, where planning takes time in the square of an expression."""
    max_name_bytes: int | None = None
    """The database cuts names to this."""
    ignores_case_of_names: bool = True
    lowers_any_letter: bool = True
    """Whether LOWER knows more than ASCII, whatever the database's locale."""
    as_bytes: str = "{}"
    """Makes a comparison of text exact, whatever the column's collation."""
    fence: str = ""
    """Stops the planner from copying a step's expressions to wherever they are used, which can take for ever."""
    whole_row: tuple[str, str] | None = None
    """How to make one value of the table's row, and how to make its columns again."""
    local_time: str | None = None
    """The time on the clock in the zone `{1}`, whether or not the column has a zone."""
    functions: dict[str, str] = field(default_factory=dict)

    def identifier(self, name: str) -> str:
        self._check(name)
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def column(self, name: str) -> str:
        """A column of the table. Unless it is qualified, SQLite takes a name that the table lacks for a string."""
        return ("hg_rows." if self.name == "sqlite" else "") + self.identifier(name)

    def string(self, text: str) -> str:
        self._check(text)
        return exp.Literal.string(text).sql(self.name)

    def _check(self, text: str) -> None:
        # Spark replaces ${...} before it parses, even between quotes.
        if "\0" in text or text.encode(errors="replace").decode() != text or (self.name == "spark" and "${" in text):
            raise InputError("export.unquotable", text=text, database=self.title)

    def as_double(self, text: str) -> str:
        return f"CAST({text} AS {exp.DataType.build('double').sql(self.name)})"

    def double(self, number: float) -> str:
        """A literal of exactly this double. Without an exponent or a cast, most databases would make it a decimal."""
        if math.isnan(number):
            return "NULL"
        text = repr(number)
        if self.name == "sqlite":
            # Its parser rounds twice, and so misses a double whose shortest digits lie almost halfway to the next.
            is_safe = abs(Fraction(text) - Fraction(number)) < _SAFE_SHARE_OF_ULP * Fraction(math.ulp(number))
            return text if is_safe else f"{number:.17e}"
        return f"{text}::float8" if self.name == "postgres" else text if "e" in text else f"{text}e0"

    def number(self, number: float) -> str:
        return str(int(number)) if is_plain_integer(number) else self.double(number)

    def bound(self, number: float) -> str:
        """A literal to compare a double with. A short decimal is converted exactly, and is easier to read."""
        text = repr(number)
        is_short = len(text) <= _PLAIN_DIGITS and "e" not in text and not is_plain_integer(number)
        return text if is_short and self.name != "sqlite" else self.number(number)


def is_plain_integer(number: float) -> bool:
    return abs(number) < _LARGEST_PLAIN_INTEGER and number == int(number)


# A column may hold text there, and a cast alone would make 0 of "NA".
_SQLITE_NUMBER = "IIF(CAST({0} AS NUMERIC) = {0}, CAST({0} AS REAL), NULL)"
_MYSQL_NUMBER = "IF({0} REGEXP '^ *[-+]?[0-9.]+([eE][-+]?[0-9]+)? *$', CAST({0} AS DOUBLE), NULL)"
_ESCAPED_SPACES = "".join(rf"\u{code:04x}" for code in SPACES)

# Each date is a whole number of ticks divided by those of a day, which is how haogua's own double comes about.
DIALECTS = {
    "sqlite": Dialect(
        "sqlite",
        "SQLite",
        Inputs(
            number=_SQLITE_NUMBER,
            boolean="CASE LOWER({}) WHEN '1' THEN 1.0 WHEN '1.0' THEN 1.0 WHEN 'true' THEN 1.0 "
            "WHEN '0' THEN 0.0 WHEN '0.0' THEN 0.0 WHEN 'false' THEN 0.0 END",
            text="CAST({} AS TEXT)",
            date="ROUND((JULIANDAY({}) - 2440587.5) * 86400000) / 86400000.0",
            time="ROUND((JULIANDAY({}) - 2451544.5) * 86400000) / 1000.0",
            duration=_SQLITE_NUMBER,
        ),
        trim=f"TRIM({{}}, CHAR({','.join(map(str, SPACES))}))",
        max_columns=2000,
        max_case_depth=10,  # before version 3.46 the parser's stack has 100 places, and a CASE takes six
        lowers_any_letter=False,
        as_bytes="{} COLLATE BINARY",
        fence="LIMIT -1 OFFSET 0",
        functions={
            "max": "MAX",
            "min": "MIN",
            "round": "IIF(ABS(({0}) - ROUND({0})) = 0.5, 2 * ROUND(({0}) / 2.0), ROUND({0}))",
        },
    ),
    "duckdb": Dialect(
        "duckdb",
        "DuckDB",
        Inputs(
            number="NULLIF(CAST({} AS DOUBLE), 'NaN')",
            boolean="CAST({} AS DOUBLE)",
            text="CAST({} AS TEXT)",
            date="EPOCH_US(CAST({} AS TIMESTAMP)) / 864e8",
            time="EPOCH(CAST({} AS TIME))",
            duration="EPOCH({})",
        ),
        trim=r"REGEXP_REPLACE({}, '^[\t-\r\x1c-\x1f\x85\pZ]+|[\t-\r\x1c-\x1f\x85\pZ]+$', '', 'g')",
        max_columns=10_000,
        max_sum_length=20_000,
        as_bytes='{} COLLATE "binary"',
        whole_row=("{}", "{}.*"),
        local_time="IF(TYPEOF({0}) = 'TIMESTAMP WITH TIME ZONE', CAST({0} AS TIMESTAMPTZ) AT TIME ZONE {1}, "
        "CAST({0} AS TIMESTAMP))",
        functions={"round": "ROUND_EVEN({}, 0)"},
    ),
    "postgres": Dialect(
        "postgres",
        "PostgreSQL",
        Inputs(
            number="NULLIF(CAST({} AS float8), 'NaN')",
            boolean="CAST(CAST({} AS INT) AS float8)",
            text="CAST({} AS TEXT)",
            date="CAST(EXTRACT(EPOCH FROM CAST({} AS TIMESTAMP)) * 1000000 AS float8) / 864e8::float8",
            time="CAST(EXTRACT(EPOCH FROM CAST({} AS TIME)) AS float8)",
            duration="CAST(EXTRACT(EPOCH FROM {}) AS float8)",
        ),
        trim=f"BTRIM({{}}, E'{_ESCAPED_SPACES}')",
        max_columns=1664,
        max_name_bytes=63,
        ignores_case_of_names=False,
        lowers_any_letter=False,
        as_bytes='{} COLLATE "C"',
        fence="OFFSET 0",
        whole_row=("{}", "({}).*"),
        local_time="CASE WHEN PG_TYPEOF({0}) = 'timestamptz'::regtype THEN CAST({0} AS timestamptz) AT TIME ZONE {1} "
        "ELSE CAST({0} AS timestamp) END",
    ),
    "mysql": Dialect(
        "mysql",
        "MySQL",
        Inputs(
            number=_MYSQL_NUMBER,
            boolean="CASE WHEN LOWER({0}) = 'true' OR HEX({0}) IN ('1', '31') THEN 1e0 "  # as a number, a bit or text
            "WHEN LOWER({0}) = 'false' OR HEX({0}) IN ('0', '30') THEN 0e0 END",
            text="CONVERT({} USING utf8mb4)",
            date="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {}) / 864e8",
            time="CAST(TIME_TO_SEC({}) AS DOUBLE)",
            duration=_MYSQL_NUMBER,
        ),
        trim="REGEXP_REPLACE({}, '^[[:space:]]+|[[:space:]]+$', '')",
        max_columns=2000,
        as_bytes="CAST({} AS BINARY)",
        fence="LIMIT 18446744073709551615",
    ),
    "spark": Dialect(
        "spark",
        "Spark",
        Inputs(
            number="NANVL(CAST({} AS DOUBLE), NULL)",
            boolean="CAST({} AS DOUBLE)",
            text="CAST({} AS STRING)",
            date="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({} AS TIMESTAMP_NTZ)) / 864e8",
            time="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', "
            "CAST(CONCAT('1970-01-01 ', {}) AS TIMESTAMP_NTZ)) / 1e6",
            duration="CAST({} AS DOUBLE)",
        ),
        trim=f"BTRIM({{}}, '{_ESCAPED_SPACES}')",
        max_columns=10_000,
        max_sum_length=20_000,
        whole_row=("STRUCT({}.*)", "{}.*"),
        local_time="IF(TYPEOF({0}) = 'timestamp', CONVERT_TIMEZONE({1}, CAST({0} AS TIMESTAMP_NTZ)), "
        "CAST({0} AS TIMESTAMP_NTZ))",
        functions={"round": "BROUND({})"},
    ),
}
