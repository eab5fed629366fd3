from itertools import count

import openpyxl
import pytest

from haogua.errors import InputError
from haogua.tables.reading.read import read_with_cells
from haogua.tables.reading.record import ReadOptions


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as they are, a list of rows as a workbook, and a dict of such lists as its sheets."""
    numbers = count()

    def save(content, suffix=".csv"):
        path = tmp_path / f"table{next(numbers)}"
        if isinstance(content, str | bytes):
            path = path.with_suffix(suffix)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            return path
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in (content if isinstance(content, dict) else {"Sheet1": content}).items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(path.with_suffix(".xlsx"))
        return path.with_suffix(".xlsx")

    return save


@pytest.fixture
def read(saved):
    """Read some content, and check on the way that every note can be said in both languages."""

    def read(content, *, like=None, suffix=".csv", **options):
        path = content if hasattr(content, "suffix") else saved(content, suffix)
        table = read_with_cells(path, ReadOptions(**options), like)
        assert all(note.say("en") != note.say("zh") for note in table.notes)
        return table

    return read


@pytest.fixture
def columns(read):
    return lambda content, **options: read(content, **options).frame.to_dict(as_series=False)


@pytest.fixture
def notes(read):
    def notes(content, **options):
        return {note.key.removeprefix("reading."): note.fields for note in read(content, **options).notes}

    return notes


@pytest.fixture
def refusal(read):
    """The name and the fields of the error that reading gives."""

    def refusal(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        phrase = caught.value.phrase
        assert phrase.say("en") != phrase.say("zh")
        while phrase.key in ("reading.in_sheet", "reading.problems", "reading.faults"):
            phrase = phrase.fields.get("fault") or phrase.fields["first"]
        return phrase.key.removeprefix("reading."), phrase.fields

    return refusal
