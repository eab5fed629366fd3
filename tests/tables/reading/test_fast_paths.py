"""Each fast path for reading a column gives what the general path does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haogua.errors import InputError
from haogua.tables.reading.parsing import columns, dates
from haogua.tables.reading.read import read_with_cells
from haogua.tables.reading.record import ReadOptions

NUMBERS = st.sampled_from(["1,5", "-0,125", "12,3456", "7", "007", "1,200", "1.200", "2.5", "NA", "NaN", "", "1,2,3"])
DATETIMES = st.from_regex(
    r"(2023|2024|0999)-(02|12|13)-(00|28|29|31)[ T](00|23|24):(00|59|60):(00|59|60)(\.[0-9]{1,7})?", fullmatch=True
)


def outcome(rows, decimal=None):
    content = "a;b\n" + "".join(f"{first};{second}\n" for first, second in rows)
    try:
        table = read_with_cells("table.csv", ReadOptions(separator=";", decimal=decimal), content=content.encode())
    except InputError as error:
        return str(error)
    return table.frame.schema, table.frame.rows(), table.reading, table.notes


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=3), st.sampled_from([None, ".", ","]))
def test_numbers(rows, decimal):
    short = outcome(rows, decimal)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "cast_plain_numbers", lambda cells: {})
        assert outcome(rows, decimal) == short


@settings(max_examples=40, deadline=None)
@given(DATETIMES)
def test_timestamps(instant):
    rows = [(1, "2024-02-29 23:59:59"), (2, instant), (3, "1969-12-31T00:00:00.25")]
    short = outcome(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dates, "_iso_datetimes", lambda values: None)
        assert outcome(rows) == short
