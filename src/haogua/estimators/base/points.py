"""A table's rows as points, for the models that measure the distances between them."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.distributed_design import pooled_design
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.data.points import FARTHEST
from haogua.distributed.sharding import Sharded
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.training import Unlabelled
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

_MOST_SQUARE_BYTES = 4e9


def learn_points(rows: Unlabelled, *, scale: bool) -> tuple[Design, Floats]:
    design, points = sharded_points(rows.as_sharded(), scale=scale)
    return design, points.gather()[0].values


def sharded_points(table: Sharded, *, scale: bool) -> tuple[Design, Parts[Shard]]:
    schema = table.schema

    def checked(shard: Shard) -> Shard:
        refuse_vast_numbers(shard.values, Encoded(schema, shard.values), np.arange(shard.values.shape[1]))
        return shard

    design = pooled_design(table.shards.map(checked), schema.level_counts, scale=bool(scale))
    design = each_column_once(design, schema) if scale else design
    return design, table.shards.map(lambda own: own._replace(values=matrix_of(Encoded(schema, own.values), design)))


def each_column_once(design: Design, schema: Schema, order: float = 2) -> Design:
    """Shrink a date's standardised parts, so that together they add to a distance what one number does."""
    counts = Counter(feature.column.name for feature in schema.features)
    n_parts = np.array([counts[feature.column.name] for feature in schema.features])
    return replace(design, scales=design.scales * n_parts[design.features] ** (1 / order))


def points_of(table: Encoded, design: Design) -> Floats:
    points = matrix_of(table, design)
    refuse_vast_numbers(points, table, design.features)
    return points


def refuse_vast_squares(key: str, side: int, n_squares: float) -> None:
    """For a method that holds some square matrices. The phrase `key` names a way around them."""
    if (size := 8 * n_squares * side**2) > _MOST_SQUARE_BYTES:
        raise InputError(key, count=side, size=size / 1e9, limit=_MOST_SQUARE_BYTES / 1e9)


def refuse_vast_numbers(values: Matrix, table: Encoded, features: Integers) -> None:
    if values.size and max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None))) > FARTHEST:
        widest = features[np.nan_to_num(np.abs(values)).max(axis=0).argmax()]
        raise InputError("projection.vast_number", column=table.schema.features[widest].column.name)


def floats_or_nan(given: Any) -> Floats:
    """A user's argument as an array of floats. What can't be converted becomes NaN, for the caller to reject."""
    try:
        return np.array(given, np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)
