"""For a table of two number columns: which class a model gives to each spot of the plane."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Chart, Regions, Series, Text
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

Scorer: TypeAlias = Callable[[Encoded], Floats]
"""Gives rows by classes, highest for the class that is predicted."""

_SPOTS_A_SIDE = 100
_MOST_CLASSES = 10
_MARGIN = 0.08


def has_map(schema: Schema, target: Target) -> bool:
    return len(schema.columns) == 2 and schema.is_plain and 0 < len(target.labels) <= _MOST_CLASSES


def decision_map(points: Encoded, classes: Floats, target: Target, scorer: Scorer, caption: Text) -> Chart:
    """The regions, beneath the given points of each class."""
    lowest, highest = (np.nan_to_num(end.reduce(points.values, axis=0)) for end in (np.fmin, np.fmax))
    margins = _MARGIN * np.where(highest > lowest, highest - lowest, np.maximum(np.abs(lowest), 1.0))
    x, y = np.linspace(lowest - margins, highest + margins, _SPOTS_A_SIDE).T
    spots = Encoded(points.schema, np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
    names = list(map(level_text, target.labels))
    regions = Regions(x, y, scorer(spots).argmax(axis=1).reshape(len(y), len(x)), names)
    series = [
        Series(points.values[classes == code, 0], points.values[classes == code, 1], name, "points")
        for code, name in enumerate(names)
    ]
    across, up = points.schema.names
    return Chart(Phrase("neighbors.map"), across, up, series, caption, regions)
