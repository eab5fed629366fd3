"""Turning a table into a numeric matrix of points for the distance-based models, with checks on size and overflow."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.distributed_design import pooled_design
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.data.points import MAX_COORDINATE
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.training import Unlabelled
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

_MAX_SQUARE_BYTES = 4e9


def learn_points(rows: Unlabelled, *, scale: bool) -> tuple[Design, Floats]:
    design, points = sharded_points(rows.as_sharded(), scale=scale)
    return design, points.gather()[0].values


def sharded_points(table: Sharded, *, scale: bool) -> tuple[Design, Parts[Shard]]:
    schema, design = table.schema, design_of_points(table, scale=scale)
    return design, table.shards.map(lambda own: own._replace(values=matrix_of(Encoded(schema, own.values), design)))


def design_of_points(table: Sharded, *, scale: bool) -> Design:
    schema = table.schema

    def checked(shard: Shard) -> Shard:
        check_magnitude(shard.values, Encoded(schema, shard.values), np.arange(shard.values.shape[1]))
        return shard

    design = pooled_design(table.shards.map(checked), schema.level_counts, scale=bool(scale))
    return balance_dates(design, schema) if scale else design


def balance_dates(design: Design, schema: Schema, order: float = 2) -> Design:
    """Scale down the standardised features of a date, so that together they weigh as one column in a distance."""
    counts = Counter(feature.column.name for feature in schema.features)
    n_parts = np.array([counts[feature.column.name] for feature in schema.features])
    return replace(design, scales=design.scales * n_parts[design.features] ** (1 / order))


def points_of(table: Encoded, design: Design) -> Floats:
    points = matrix_of(table, design)
    check_magnitude(points, table, design.features)
    return points


def check_square_memory(key: str, side: int, n_squares: float) -> None:
    """Raise the error `key` if `n_squares` float64 matrices of shape (side, side) would exceed the memory limit."""
    if (size := 8 * n_squares * side**2) > _MAX_SQUARE_BYTES:
        raise InputError(key, count=side, size=size / 1e9, limit=_MAX_SQUARE_BYTES / 1e9)


def check_magnitude(values: Matrix, table: Encoded, features: Integers) -> None:
    if values.size and max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None))) > MAX_COORDINATE:
        widest = features[np.nan_to_num(np.abs(values)).max(axis=0).argmax()]
        raise InputError("projection.vast_number", column=table.schema.features[widest].column.name)


def floats_or_nan(given: Any) -> Floats:
    """A user's argument as an array of floats. What can't be converted becomes NaN, for the caller to reject."""
    try:
        return np.array(given, np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)
