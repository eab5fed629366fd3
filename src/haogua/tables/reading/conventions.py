"""Settling a column's decimal mark, order of day and month, or unit of time, where its cells allow more than one."""

import numpy as np

from haogua.tables.reading.durations import shown_clock
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.hints import CHOICES, may_be_choices
from haogua.tables.reading.kinds import Draft
from haogua.tables.reading.notes import Notes
from haogua.tables.reading.record import ReadOptions


def sole_convention(draft: Draft, separator: str | None) -> str | None:
    """The convention that a column proves: 12,5 proves a decimal comma, and 31/01/2024 that the day comes first."""
    # Choices may be listed in the order of ticking, so 3,1 beside 2 is proof only between semicolons.
    is_list = (
        separator != ";" and draft.values.str.contains(CHOICES).all() and draft.values.str.contains(r"^\d+$").any()
    )
    is_proof = len(draft.fitting) == 1 < len(draft.readings) and not (is_list or may_be_choices(draft.values))
    return draft.fitting[0] if is_proof else None


def _mark_by_size(draft: Draft) -> str | None:
    """The mark under which 1.200 is thousands, if that brings it nearer to the column's whole numbers, such as 850."""
    if draft.family != "number":
        return None
    point, comma = (np.abs(draft.readings[mark].to_numpy().astype(float)) for mark in ".,")
    whole = point[(point == comma) & (point > 0)]
    if not len(whole) or np.median(whole) <= np.sqrt(np.median((point * comma)[point != comma])):
        return None
    return "." if (point > comma).any() else ","


class Conventions:
    def __init__(self, options: ReadOptions, expected: Expectation, separator: str | None, notes: Notes) -> None:
        self.given = {options.decimal, options.date_order}
        self.expected, self.separator, self.notes = expected, separator, notes
        self.seen: set[str] = set()
        """What the file's columns prove."""
        self.remembered = {
            name: convention
            for name, column in expected.columns.items()
            if (convention := column.decimal or column.date_order)
        }

    def allowed(self, draft: Draft) -> list[str]:
        """An option binds the columns that it fits. One that proves another convention is not in doubt."""
        given: list[str] = [convention for convention in draft.fitting if convention in self.given]
        return given or list(draft.readings)

    def settle(self, name: str, draft: Draft, allowed: list[str]) -> str | None:
        """Return the convention to read the column with, or None if only the user can tell."""
        fitting = [convention for convention in draft.fitting if convention in allowed]
        if all(draft.readings[fitting[0]].equals(draft.readings[other]) for other in fitting[1:]):
            return fitting[0]

        if draft.family == "duration":
            known = self.expected.columns.get(name)
            return known.unit if known and known.unit in fitting else shown_clock(name, draft.values)

        own = self.remembered.get(name)
        trained = set(self.remembered.values()).intersection(fitting)
        proved = self.seen.intersection(fitting)
        # Other columns overrule the model only with something that the training file didn't have as well.
        if own in fitting and proved <= trained:
            proved = set()
        by_size, usual = _mark_by_size(draft), self._usual_mark(draft)
        if by_size and by_size == usual and own not in fitting:
            return usual
        if len(proved) == 1:
            # One column with a decimal comma is not enough in a file whose commas part the cells.
            is_disputed = by_size not in (None, *proved) or (proved == {","} and self.separator == ",")
            return None if is_disputed and own not in proved else proved.pop()
        if proved:
            return usual if draft.plain and self.separator == "," and not by_size else None

        remembered = {own} if own in fitting else trained
        if len(remembered) != 1:
            return None if by_size else usual
        # A file of another make, such as one that haogua wrote, need not share the training file's decimal comma.
        another_make = self.separator != self.expected.separator and usual not in (None, *remembered)
        return None if another_make else remembered.pop()

    def _usual_mark(self, draft: Draft) -> str | None:
        """Where the comma is the decimal mark, files are separated by semicolons, and not priced in yuan or dollars."""
        if draft.units is None:
            return None
        if draft.units.is_in(["¥", "$", "£"]).any() or draft.values.str.contains("[万亿]").any():
            return "."
        return "." if self.separator == "," or (draft.plain and self.separator != ";") else None

    def note_change(self, name: str, convention: str | None) -> None:
        """Point out a column that was read against the option, or otherwise than in the training file."""
        if convention is None or convention in self.given:
            return
        family = (".", ",") if convention in ".," else ("dmy", "mdy", "ymd")
        if self.given.intersection(family):
            self.notes.add_for(name, "reading.doubt_against_option")
        elif self.remembered.get(name, convention) != convention:
            self.notes.add_for(name, "reading.doubt_changed_convention")
