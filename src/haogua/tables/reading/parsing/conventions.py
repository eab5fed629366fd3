"""Resolving a column's decimal mark, date order or duration unit, where its cells are valid under more than one."""

import numpy as np

from haogua.tables.reading.expectation import ReadContext
from haogua.tables.reading.parsing.durations import duration_format
from haogua.tables.reading.parsing.hints import CHOICES, may_be_choices
from haogua.tables.reading.parsing.inference import ParsedCells


def proven_convention(parsed: ParsedCells, separator: str | None) -> str | None:
    """The one convention that fits a column: 12,5 proves a decimal comma, and 31/01/2024 that the day is first."""
    # 3,1 beside 2 may be an unsorted multiple-choice answer, so it is proof only in a file separated by semicolons.
    is_list = (
        separator != ";" and parsed.values.str.contains(CHOICES).all() and parsed.values.str.contains(r"^\d+$").any()
    )
    is_proof = len(parsed.fitting) == 1 < len(parsed.readings) and not (is_list or may_be_choices(parsed.values))
    return parsed.fitting[0] if is_proof else None


def _mark_by_size(parsed: ParsedCells) -> str | None:
    """The mark under which 1.200 is thousands, if that brings it nearer to the column's whole numbers, such as 850."""
    if parsed.family != "number":
        return None
    point, comma = (np.abs(parsed.readings[mark].to_numpy().astype(float)) for mark in ".,")
    whole = point[(point == comma) & (point > 0)]
    if not len(whole) or np.median(whole) <= np.sqrt(np.median((point * comma)[point != comma])):
        return None
    return "." if (point > comma).any() else ","


class Conventions:
    """The evidence on conventions from the options, the file's unambiguous columns and the training file."""

    def __init__(self, separator: str | None, context: ReadContext) -> None:
        options, self.expected, self.notes = context
        self.given, self.separator = {options.decimal, options.date_order}, separator
        self.seen: set[str] = set()
        """The conventions that the file's unambiguous columns prove."""
        self.remembered = {
            name: convention
            for name, column in self.expected.columns.items()
            if (convention := column.decimal or column.date_order)
        }

    def allowed(self, parsed: ParsedCells) -> list[str]:
        """The conventions to consider: the option's if it fits the column, and otherwise all of them."""
        given: list[str] = [convention for convention in parsed.fitting if convention in self.given]
        return given or list(parsed.readings)

    def resolve(self, name: str, parsed: ParsedCells, allowed: list[str]) -> str | None:
        """Return the convention to read the column with, or None if only the user can tell."""
        fitting = [convention for convention in parsed.fitting if convention in allowed]
        if all(parsed.readings[fitting[0]].equals(parsed.readings[other]) for other in fitting[1:]):
            return fitting[0]

        if parsed.family == "duration":
            known = self.expected.columns.get(name)
            return known.unit if known and known.unit in fitting else duration_format(name, parsed.values)

        own = self.remembered.get(name)
        trained = set(self.remembered.values()).intersection(fitting)
        proved = self.seen.intersection(fitting)
        # Other columns overrule the model only with something that the training file didn't have as well.
        if own in fitting and proved <= trained:
            proved = set()
        by_size, usual = _mark_by_size(parsed), self._usual_mark(parsed)
        if by_size and by_size == usual and own not in fitting:
            return usual
        if len(proved) == 1:
            # One column with a decimal comma is not enough in a file that is separated by commas.
            is_disputed = by_size not in (None, *proved) or (proved == {","} and self.separator == ",")
            return None if is_disputed and own not in proved else proved.pop()
        if proved:
            return usual if parsed.plain and self.separator == "," and not by_size else None

        remembered = {own} if own in fitting else trained
        if len(remembered) != 1:
            return None if by_size else usual
        # A file from another source, such as one that haogua wrote, need not share the training file's decimal comma.
        other_source = self.separator != self.expected.record.separator and usual not in (None, *remembered)
        return None if other_source else remembered.pop()

    def _usual_mark(self, parsed: ParsedCells) -> str | None:
        """The point, if the file suggests it. Decimal-comma locales separate with semicolons, and don't use ¥ or $."""
        if parsed.units is None:
            return None
        if parsed.units.is_in(["¥", "$", "£"]).any() or parsed.values.str.contains("[万亿]").any():
            return "."
        return "." if self.separator == "," or (parsed.plain and self.separator != ";") else None

    def note_change(self, name: str, convention: str | None) -> None:
        """Warn of a column whose convention differs from the option's or from the training file's."""
        if convention is None or convention in self.given:
            return
        family = (".", ",") if convention in ".," else ("dmy", "mdy", "ymd")
        if self.given.intersection(family):
            self.notes.add_for(name, "reading.doubt_against_option")
        elif self.remembered.get(name, convention) != convention:
            self.notes.add_for(name, "reading.doubt_changed_convention")
