"""What kind of value a column holds, judged from all of its distinct cells."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import polars as pl

from haogua.tables.reading.dates import could_be_fractions, parse_dates, parse_times
from haogua.tables.reading.durations import END_OF_DAY, SURELY_A_DURATION, parse_durations
from haogua.tables.reading.hints import CROSSES, TICKS, counts_past_nine
from haogua.tables.reading.missing import MARKERS
from haogua.tables.reading.numbers import CODE, parse_numbers, usual_wording
from haogua.tables.reading.record import CellKind

Family: TypeAlias = Literal[
    "empty", "number", "date", "time", "duration", "boolean", "code", "text", "mixed", "choices"
]

_FAMILY_OF: dict[CellKind, Family] = {"integer": "number", "datetime": "date"}
_TRUTH = {"true": True, "false": False}
_MOST_CLASS_LABELS = 10
_MOST_STRAY_WORDS = 5
_RARE = 0.02
_FEW = 0.05


@dataclass(frozen=True)
class Draft:
    """A column whose kind is known, but perhaps not yet its decimal mark or its order of day and month."""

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

    def usual_multiplier(self, values: pl.Series) -> str | None:
        """The commonest, if nearly every number has one. Zero needs none."""
        assert self.multipliers is not None
        written = self.multipliers.is_not_null()
        if self.rows(written) <= (1 - _FEW) * self.rows(written | (values != 0)):
            return None
        words = self.multipliers.drop_nulls().unique(maintain_order=True)
        return max(words, key=lambda word: self.rows(self.multipliers == word), default=None)


def draft_column(cells: pl.Series, expected: CellKind | None, unit: str | None = None) -> Draft:
    """Read the distinct cells as the expected kind, or else as the kind that they suggest."""
    tally = cells.drop_nulls().to_frame("value").group_by("value", maintain_order=True).len()
    text = Draft("text", tally["value"], tally["len"])
    values, counts = tally.filter(~pl.col("value").is_in(MARKERS)).get_columns()
    if expected == "text":
        return text
    if expected == "code":
        return Draft("code", values, counts)
    if expected not in (None, "empty"):
        return _read_as(_FAMILY_OF.get(expected, expected), values, counts, unit)  # type: ignore[arg-type]
    if values.is_empty():
        return text if tally.height else Draft("empty", values, counts)
    suggested = _suggested(values, counts)
    if suggested.family in ("text", "mixed"):
        return Draft(suggested.family, text.values, text.counts)
    return suggested


def _read_as(family: Family, values: pl.Series, counts: pl.Series, unit: str | None = None) -> Draft:
    if family == "number":
        return Draft(family, values, counts, *parse_numbers(values, unit))
    if family == "date":
        return Draft(family, values, counts, parse_dates(values))
    if family == "duration":
        return Draft(family, values, counts, parse_durations(values))
    if family == "time":
        parsed = parse_times(values.str.replace(END_OF_DAY, "23:59:59.999999"))
    else:
        spellings = _TRUTH | dict.fromkeys(TICKS, True) | dict.fromkeys(CROSSES, False)
        parsed = values.str.to_lowercase().replace_strict(spellings, default=None, return_dtype=pl.Boolean)
    return Draft(family, values, counts, {"": parsed})


def _suggested(values: pl.Series, counts: pl.Series) -> Draft:
    text = Draft("text", values, counts)
    if len(values) <= 6 and values.str.to_lowercase().is_in(list(_TRUTH)).all():
        return _read_as("boolean", values, counts)
    # The cheap tests in this function spare a column of words the full parsers.
    if not values.str.contains(r"^\D{0,10}\d").any():
        return text
    if values.str.contains(CODE).any() and not values.str.contains(r"^-?[0-9]+[.,][0-9]+$").any():
        return Draft("code" if values.str.contains(r"^[+-]?[0-9]+[Xx]?$").all() else "text", values, counts)
    if values.str.contains(SURELY_A_DURATION).any() and (durations := _read_as("duration", values, counts)).fitting:
        return durations

    drafts = []
    if values.str.contains(r"\d[-/.年 ].*\d\d|\d年\d").any() and not could_be_fractions(values):
        drafts.append(_read_as("date", values, counts))
        if drafts[0].fitting:
            return drafts[0]
    if values.str.contains(r"\d[:：时点]\d\d|^\d\d\.\d\d\.\d\d$").any():
        times, lengths = _read_as("time", values, counts), _read_as("duration", values, counts)
        # A clock has no 25:10, and its 24:00 would be the start of the day. A few such cells may be scores.
        is_length = (lengths.readable & ~times.readable).any()
        is_sure = len(values) > _MOST_CLASS_LABELS or values.str.contains(":.*:").all()
        is_sure &= not values.str.contains("^[0-9]+:(?:[0-9]|[6-9][0-9])$").any()  # a score or a range
        if values.str.contains(END_OF_DAY).any() or (is_length and is_sure):
            drafts.append(lengths)
        elif not is_length:
            drafts.append(times)
    for draft in sorted(drafts, key=lambda draft: not draft.fitting):
        if draft.fitting or _has_strays(draft):
            return draft

    if counts_past_nine(values):
        return Draft("code", values, counts)
    numbers = _read_as("number", values, counts)
    if numbers.readable.sum() <= len(values) / 2 and (wording := usual_wording(values)):
        numbers = _read_as("number", values, counts, wording)
    if numbers.readable.all() or _has_strays(numbers):
        return numbers
    for draft in [numbers, *drafts]:
        if draft.rows(draft.readable) > int(counts.sum()) / 2 or draft.readable.sum() > len(values) / 2:
            return Draft("mixed", values, counts)
    return text


def _has_strays(draft: Draft) -> bool:
    """Whether the cells that don't fit are faults in a column of values, and not labels among labels."""
    readable = draft.readable
    good_values, odd_values = int(readable.sum()), int((~readable).sum())
    good_rows, odd_rows = draft.rows(readable), draft.rows(~readable)
    odd_share = odd_rows / (good_rows + odd_rows)
    if good_values > _MOST_CLASS_LABELS and odd_values <= min(_MOST_STRAY_WORDS, good_values / 4):
        return True  # "not detected" may well be in most rows
    if good_rows < odd_rows or not good_rows:
        return False
    whole = draft.family == "number" and draft.readings["."].dtype == pl.Int64
    repeated = bool((draft.counts.filter(~readable) > 1).all())
    if whole and good_values <= _MOST_CLASS_LABELS and repeated and odd_share >= _RARE and good_rows >= 3 * good_values:
        return False  # classes 1, 2, 3 and U; or 2, 3, 4 and "5 or more" doors
    return odd_share <= _FEW or odd_rows == 1 or (odd_values <= _MOST_STRAY_WORDS and odd_values < good_values)
