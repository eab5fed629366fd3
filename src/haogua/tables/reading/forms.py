"""The ways in which a file wrote the cells that a database would not have read, for an export to list."""

from dataclasses import replace

import polars as pl

from haogua.tables.reading.missing import NA_VALUES
from haogua.tables.reading.read import LoadedTable
from haogua.tables.reading.record import ColumnReading, Reading

_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_TIME = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?"
_DATE = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([ T]{_TIME})?"
_PLAIN = {"integer": _NUMBER, "number": _NUMBER, "duration": _NUMBER, "boolean": "(?i:true|false)"}
_PLAIN |= {"date": _DATE, "datetime": _DATE, "time": _TIME}
_MAX_FORMS, _MAX_LENGTH = 4, 20


def with_forms(table: LoadedTable) -> Reading:
    def noted(column: ColumnReading) -> ColumnReading:
        if column.kind not in _PLAIN or table.cells.schema.get(column.name) != pl.String:
            return column
        cells = table.cells.get_column(column.name).alias("form")
        cells = cells if table.places is None else cells.gather(table.places)
        # A cell that couldn't be read may be a private remark, and a model file is shared.
        was_read = table.frame.get_column(column.name).alias("").is_not_null() | cells.str.strip_chars().is_in(
            NA_VALUES
        )
        odd = cells.filter(was_read & ~cells.str.contains(f"^( *({_PLAIN[column.kind]}) *)?$"))
        counts = odd.str.replace_all(r"\d+", "#").str.head(_MAX_LENGTH).value_counts()
        commonest = counts.sort("count", "form", descending=[True, False]).head(_MAX_FORMS)
        return replace(column, forms=tuple(commonest["form"]))

    return replace(table.reading, columns=tuple(map(noted, table.reading.columns)))
