"""Decision regions: the predicted class at each point of a mesh over two columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Chart, Regions, Series, Text
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Column, Schema
from haogua.tables.target import Target

Scorer: TypeAlias = Callable[[Encoded], Floats]
"""Returns scores of shape (rows, classes), highest for the predicted class."""

_SPOTS_PER_SIDE = 100
_MAX_CLASSES = 10
_MARGIN = 0.08
_JITTER = 0.25


@dataclass(frozen=True)
class Plane:
    """Two number, boolean or category columns, the encoded `points` in them, and a mesh that covers those."""

    columns: Sequence[Column]
    points: NDArray[np.floating[Any]]
    mesh_size: int = _SPOTS_PER_SIDE

    @property
    def spots(self) -> Floats:
        """The mesh points, one in each row. The first column varies fastest."""
        return np.stack(np.meshgrid(self._axis(0), self._axis(1)), axis=-1).reshape(-1, 2)

    def chart(
        self, title: Text, caption: Text, predicted: NDArray[Any], classes: Sequence[str], rows_of: dict[str, Any]
    ) -> Chart:
        """`predicted` has each mesh point's index into `classes`, and `rows_of` a mask of the points for each label."""
        across, up = self.columns
        shading = predicted.reshape(self.mesh_size, self.mesh_size)
        regions = Regions(self._axis(0), self._axis(1), shading, classes, _levels(across), _levels(up))
        # Rows of one level would hide each other, so they are jittered.
        jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, self.points.shape)
        x, y = (self.points + jitter * [column.kind != "number" for column in self.columns]).T
        series = [Series(x[rows], y[rows], label, "points") for label, rows in rows_of.items()]
        return Chart(title, across.name, up.name, series, caption, regions)

    def _axis(self, position: int) -> Floats:
        if levels := _levels(self.columns[position]):
            return np.linspace(-0.499, len(levels) - 0.501, self.mesh_size)
        lowest, highest = (np.nan_to_num(end.reduce(self.points[:, position])) for end in (np.fmin, np.fmax))
        margin = _MARGIN * (highest - lowest or max(abs(lowest), 1.0))
        return np.linspace(lowest - margin, highest + margin, self.mesh_size, dtype=np.float64)


def has_map(schema: Schema, target: Target) -> bool:
    return len(schema.columns) == 2 and schema.is_plain and 0 < len(target.labels) <= _MAX_CLASSES


def decision_map(points: Encoded, classes: Floats, target: Target, scorer: Scorer, caption: Text) -> Chart:
    """For a model of two number columns: its regions, beneath the given points of each class."""
    plane, names = Plane(points.schema.columns, points.values), list(map(level_text, target.labels))
    predicted = scorer(Encoded(points.schema, plane.spots)).argmax(axis=1)
    rows_of = {name: classes == code for code, name in enumerate(names)}
    return plane.chart(Phrase("neighbors.map"), caption, predicted, names, rows_of)


def _levels(column: Column) -> Sequence[Text]:
    return [Phrase("display.no"), Phrase("display.yes")] if column.kind == "boolean" else column.levels
