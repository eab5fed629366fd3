"""Type inference for a column of text, from all of its distinct cells."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import polars as pl

from haogua.tables.reading.missing import NA_VALUES
from haogua.tables.reading.parsing.dates import could_be_fractions, parse_dates, parse_times
from haogua.tables.reading.parsing.durations import END_OF_DAY, SURELY_A_DURATION, parse_durations
from haogua.tables.reading.parsing.hints import CROSSES, TICKS, are_section_numbers
from haogua.tables.reading.parsing.numbers import CODE, parse_numbers, usual_wording
from haogua.tables.reading.record import CellKind

Family: TypeAlias = Literal[
    "empty", "number", "date", "time", "duration", "boolean", "code", "text", "mixed", "choices"
]

_FAMILY_OF: dict[CellKind, Family] = {"integer": "number", "datetime": "date"}
_TRUTH = {"true": True, "false": False}
_MAX_CLASS_LABELS = 10
_MAX_STRAY_WORDS = 5
_RARE = 0.02
_FEW = 0.05


@dataclass(frozen=True)
class ParsedCells:
    """A column's distinct cells, parsed as one type. The decimal mark or the date order may still be undecided."""

    family: Family
    values: pl.Series
    """The distinct cells, in order of appearance, without markers for missing."""
    counts: pl.Series
    readings: dict[str, pl.Series] = field(default_factory=dict)
    """The values under each convention that the family has, with null for a cell that doesn't fit."""
    units: pl.Series | None = None
    plain: bool = True
    multipliers: pl.Series | None = None

    @property
    def fitting(self) -> list[str]:
        return [convention for convention, values in self.readings.items() if not values.null_count()]

    @property
    def readable(self) -> pl.Series:
        return pl.select(pl.any_horizontal(values.is_not_null() for values in self.readings.values())).to_series()

    def rows(self, mask: pl.Series) -> int:
        return int(self.counts.filter(mask).sum())

    def only(self, mask: pl.Series) -> "ParsedCells":
        readings = {convention: values.filter(mask) for convention, values in self.readings.items()}
        units, multipliers = (None if own is None else own.filter(mask) for own in (self.units, self.multipliers))
        values, counts = self.values.filter(mask), self.counts.filter(mask)
        plain = self.plain or not values.cast(pl.Float64, strict=False).has_nulls()
        return ParsedCells(self.family, values, counts, readings, units, plain, multipliers)

    def usual_multiplier(self, values: pl.Series) -> str | None:
        """The commonest multiplier, such as 万, if nearly every non-zero number has one."""
        assert self.multipliers is not None
        written = self.multipliers.is_not_null()
        if self.rows(written) <= (1 - _FEW) * self.rows(written | (values != 0)):
            return None
        words = self.multipliers.drop_nulls().unique(maintain_order=True)
        return max(words, key=lambda word: self.rows(self.multipliers == word), default=None)


def parse_cells(cells: pl.Series, expected: CellKind | None, unit: str | None = None) -> ParsedCells:
    """Read the distinct cells as the expected kind, or else as the kind that they suggest."""
    frequencies = cells.drop_nulls().to_frame("value").group_by("value", maintain_order=True).len()
    text = ParsedCells("text", frequencies["value"], frequencies["len"])
    values, counts = frequencies.filter(~pl.col("value").is_in(NA_VALUES)).get_columns()
    if expected == "text":
        return text
    if expected == "code":
        return ParsedCells("code", values, counts)
    if expected not in (None, "empty"):
        return _read_as(_FAMILY_OF.get(expected, expected), values, counts, unit)  # type: ignore[arg-type]
    if values.is_empty():
        return text if frequencies.height else ParsedCells("empty", values, counts)
    inferred = _infer_type(values, counts)
    if inferred.family in ("text", "mixed"):
        return ParsedCells(inferred.family, text.values, text.counts)
    return inferred


def parse_most(text: ParsedCells) -> ParsedCells:
    """Read text as numbers, dates or times, whichever the most rows are."""
    filled = text.only(~text.values.is_in(NA_VALUES))
    values, counts = filled.values, filled.counts
    with_digits = values.filter(values.str.contains(r"\d"))
    candidates = [_read_as("number", values, counts)]
    if len(with_digits) and (wording := usual_wording(with_digits)):
        candidates.append(_read_as("number", values, counts, wording))
    others: tuple[Family, ...] = ("date", "time", "duration")
    candidates += [_read_as(family, values, counts) for family in others]
    return max(candidates, key=lambda parsed: parsed.rows(parsed.readable))


def _read_as(family: Family, values: pl.Series, counts: pl.Series, unit: str | None = None) -> ParsedCells:
    if family == "number":
        return ParsedCells(family, values, counts, *parse_numbers(values, unit))
    if family == "date":
        return ParsedCells(family, values, counts, parse_dates(values))
    if family == "duration":
        return ParsedCells(family, values, counts, parse_durations(values))
    if family == "time":
        result = parse_times(values.str.replace(END_OF_DAY, "23:59:59.999999"))
    else:
        spellings = _TRUTH | dict.fromkeys(TICKS, True) | dict.fromkeys(CROSSES, False)
        result = values.str.to_lowercase().replace_strict(spellings, default=None, return_dtype=pl.Boolean)
    return ParsedCells(family, values, counts, {"": result})


def _infer_type(values: pl.Series, counts: pl.Series) -> ParsedCells:
    text = ParsedCells("text", values, counts)
    if len(values) <= 6 and values.str.to_lowercase().is_in(list(_TRUTH)).all():
        return _read_as("boolean", values, counts)
    # The cheap tests in this function spare a column of words the full parsers.
    if not values.str.contains(r"^\D{0,10}\d").any():
        return text
    if values.str.contains(CODE).any() and not values.str.contains(r"^-?[0-9]+[.,][0-9]+$").any():
        return ParsedCells("code" if values.str.contains(r"^[+-]?[0-9]+[Xx]?$").all() else "text", values, counts)
    if values.str.contains(SURELY_A_DURATION).any() and (durations := _read_as("duration", values, counts)).fitting:
        return durations

    candidates = []
    if values.str.contains(r"\d[-/.年 ].*\d\d|\d年\d").any() and not could_be_fractions(values):
        candidates.append(_read_as("date", values, counts))
        if candidates[0].fitting:
            return candidates[0]
    if values.str.contains(r"\d[:：时点]\d\d|^\d\d\.\d\d\.\d\d$").any():
        times, lengths = _read_as("time", values, counts), _read_as("duration", values, counts)
        # A clock has no 25:10, and its 24:00 would be the start of the day. A few such cells may be scores.
        is_length = (lengths.readable & ~times.readable).any()
        is_sure = len(values) > _MAX_CLASS_LABELS or values.str.contains(":.*:").all()
        is_sure &= not values.str.contains("^[0-9]+:(?:[0-9]|[6-9][0-9])$").any()  # a score or a range
        if values.str.contains(END_OF_DAY).any() or (is_length and is_sure):
            candidates.append(lengths)
        elif not is_length:
            candidates.append(times)
    for parsed in sorted(candidates, key=lambda parsed: not parsed.fitting):
        if parsed.fitting or _has_strays(parsed):
            return parsed

    if are_section_numbers(values):
        return ParsedCells("code", values, counts)
    numbers = _read_as("number", values, counts)
    if numbers.readable.sum() <= len(values) / 2 and (wording := usual_wording(values)):
        numbers = _read_as("number", values, counts, wording)
    if numbers.readable.all() or _has_strays(numbers):
        return numbers
    for parsed in [numbers, *candidates]:
        if parsed.rows(parsed.readable) > int(counts.sum()) / 2 or parsed.readable.sum() > len(values) / 2:
            return ParsedCells("mixed", values, counts)
    return text


def _has_strays(parsed: ParsedCells) -> bool:
    """Whether the unparsed cells are errors in a numeric or date column, rather than levels of a category."""
    readable = parsed.readable
    good_values, odd_values = int(readable.sum()), int((~readable).sum())
    good_rows, odd_rows = parsed.rows(readable), parsed.rows(~readable)
    odd_share = odd_rows / (good_rows + odd_rows)
    if good_values > _MAX_CLASS_LABELS and odd_values <= min(_MAX_STRAY_WORDS, good_values / 4):
        return True  # "not detected" may well be in most rows
    if good_rows < odd_rows or not good_rows:
        return False
    whole = parsed.family == "number" and parsed.readings["."].dtype == pl.Int64
    repeated = bool((parsed.counts.filter(~readable) > 1).all())
    if whole and good_values <= _MAX_CLASS_LABELS and repeated and odd_share >= _RARE and good_rows >= 3 * good_values:
        return False  # classes 1, 2, 3 and U; or 2, 3, 4 and "5 or more" doors
    return odd_share <= _FEW or odd_rows == 1 or (odd_values <= _MAX_STRAY_WORDS and odd_values < good_values)
