"""Columns that name the rows, and so are not to be summed, scaled or filled."""

import polars as pl

from haogua.tables.names import is_named_as_identifier
from haogua.tables.roles import unusable_columns


def label_columns(frame: pl.DataFrame) -> list[str]:
    """Row numbers and identifiers, also the numbers of orders or customers that have several rows each."""
    reasons = unusable_columns(frame, None)
    distinct = {name for name, why in reasons.items() if why.key in ("roles.row_number", "roles.identifier")}
    return [
        name
        for name, dtype in frame.schema.items()
        if name in distinct or (dtype.is_integer() and is_named_as_identifier(name))
    ]
