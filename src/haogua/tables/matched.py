"""An input table matched to a schema, for transformers that change some columns and pass the rest through."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from haogua.errors import InputError
from haogua.tables.cells import Cells, PlainCells
from haogua.tables.encoding import Encoded, Numbers, encode, encode_to_fit
from haogua.tables.frames import Source
from haogua.tables.inference import infer_column
from haogua.tables.schema import Column, Schema


@dataclass(frozen=True)
class Matched:
    """A table and its schema. Methods take positions in the schema, which `positions` maps to the source's."""

    schema: Schema
    source: Source
    positions: Sequence[int]

    def column(self, position: int) -> Any:
        """The column as the user's own library holds it."""
        return self.source.column(self.positions[position])

    def cells(self, position: int) -> Cells:
        return self.source.cells(self.positions[position])

    def encoded(self, positions: Sequence[int]) -> Encoded:
        schema = self.schema.select(np.array(positions))
        source = Source(schema.names, False, self.source.n_rows, lambda index: self.column(positions[index]))
        return encode(schema, source, "")

    def numbers(self, position: int) -> Numbers:
        """A number column's values, a category's codes, or a date's days since 1970, with NaN for a missing cell."""
        return self.encoded([position]).values[:, 0].astype(np.float64, copy=False)


def match_to_fit(source: Source, categories: Collection[int] = (), needed: Collection[int] | None = None) -> Matched:
    """Infer the schema. Identifiers with too many values, and faulty columns that aren't `needed`, count as empty."""
    everything = range(len(source.names))
    if not (source.names and source.n_rows):
        return Matched(encode_to_fit(source).schema, source, everything)

    def infer(position: int) -> Column:
        name, as_category = source.names[position], position in categories
        if source.matrix is not None and not as_category:
            return Column(name, "number")
        try:
            cells = source.cells(position)
            column = infer_column(name, cells, as_category=as_category, keep_integers_apart=False)
        except InputError as error:
            if error.phrase.key != "table.too_many_levels" if needed is None else position in needed:
                raise
            return Column(name, "empty")
        # A number column that is blank in one fold must be treated as it is in the others.
        holds_numbers = isinstance(cells, PlainCells) and cells.values.dtype.kind in "iuf" and not as_category
        return Column(name, "number") if holds_numbers else column

    return Matched(Schema(tuple(map(infer, everything)), source.named), source, everything)
