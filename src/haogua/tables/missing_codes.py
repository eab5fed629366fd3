"""The codes for a missing cell that a model was fitted with (`--missing`), applied to a table in memory."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from haogua.tables.cells import Cells, CodedCells
from haogua.tables.encoding import positions_in
from haogua.tables.frames import source_of
from haogua.tables.reading.missing import codes_by_column
from haogua.tables.rebuilding import table_like
from haogua.tables.schema import Schema


def blank_codes(X: Any, schema: Schema, missing: Sequence[str], model_name: str) -> Any:
    """The table in its own library, with the codes in the model's columns as missing cells."""
    source, codes = source_of(X), codes_by_column(missing, schema.names)
    blanked = {
        position: cells
        for name, position in zip(schema.names, positions_in(source, schema, model_name), strict=True)
        if codes[name] and (cells := _blanked(source.cells(position), codes[name]))
    }
    if not blanked:
        return X
    return table_like(X, {name: blanked.get(at) or source.column(at) for at, name in enumerate(source.names)})


def _blanked(cells: Cells, codes: list[str]) -> Cells | None:
    """None if no cell is a code. As in the reader, text must be spelled the same, and numbers are compared by value."""
    numbers = []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code))
    if isinstance(cells, CodedCells):
        is_code = [
            value.strip() in codes if isinstance(value, str) else _is_number(value) and value in numbers
            for value in cells.distinct
        ]
        if not any(is_code):
            return None
        kept = np.flatnonzero(np.logical_not(is_code))
        new_codes = np.full(len(is_code) + 1, -1)
        new_codes[kept] = np.arange(len(kept))
        return replace(cells, codes=new_codes[cells.codes], distinct=[cells.distinct[at] for at in kept])
    values = cells.values
    if values.dtype.kind not in "iuf":
        return None
    if not (found := np.isin(values, np.array(numbers, values.dtype if values.dtype.kind == "f" else float))).any():
        return None
    if values.dtype.kind == "f":
        return replace(cells, values=np.where(found, np.nan, values))
    return replace(cells, missing=found if cells.missing is None else found | cells.missing)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
