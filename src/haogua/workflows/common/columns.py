"""Column selection by exact name. Polars' own `select` and `drop` take a name such as "^a.*$" for a pattern."""

from collections.abc import Collection, Iterable

import polars as pl


def only(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame([table.get_column(name) for name in names])


def without(table: pl.DataFrame, names: Collection[str | None]) -> pl.DataFrame:
    return pl.DataFrame([column for column in table if column.name not in names])
