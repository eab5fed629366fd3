"""Columns that name the rows, and so are not to be summed, scaled or filled."""

import polars as pl

from haogua.tables.roles import unusable_columns


def label_columns(frame: pl.DataFrame) -> list[str]:
    """Row numbers and identifiers."""
    reasons = unusable_columns(frame, None)
    return [name for name, why in reasons.items() if why.key in ("roles.row_number", "roles.identifier")]
