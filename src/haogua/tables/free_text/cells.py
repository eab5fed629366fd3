"""The cells of a text column, which an encoded table keeps beside its numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.tables.cells import Cells, CodedCells, as_coded
from haogua.tables.free_text.features import TextFeatures, lengths_of
from haogua.tables.levels import level_text


class Texts(NamedTuple):
    codes: NDArray[np.signedinteger[Any]]
    """Each row's position in `distinct`, or -1 for a blank."""
    distinct: list[str]

    @staticmethod
    def of(cells: Cells) -> "Texts":
        coded = as_coded(cells)
        return Texts(coded.codes, list(map(level_text, coded.distinct)))

    def take(self, rows: NDArray[Any]) -> "Texts":
        return Texts(self.codes[rows], self.distinct)

    def compact(self) -> "Texts":
        """Without the texts that no row has."""
        used, codes = np.unique(np.append(-1, self.codes), return_inverse=True)
        return Texts(codes[1:] - 1, [self.distinct[code] for code in used[1:].tolist()])

    def as_cells(self) -> CodedCells:
        return CodedCells(*self.compact(), is_free_text=True)

    def cell(self, row: int) -> str | None:
        return self.distinct[self.codes[row]] if self.codes[row] >= 0 else None

    def features(self, learned: TextFeatures | None) -> list[NDArray[Any]]:
        """The logarithm of the length, and then the outputs. For a blank those are missing, and 0 (the mean)."""
        codes, distinct = self.compact()
        lengths = np.append(np.log1p(lengths_of(distinct)), np.nan)[codes]
        outputs = () if learned is None else learned.outputs(distinct).T
        return [lengths, *(np.append(output, np.float32(0))[codes] for output in outputs)]


def characters_in(log_length: float) -> int:
    """Invert a text column's first feature."""
    return round(float(np.expm1(np.clip(log_length, 0, 20))))
