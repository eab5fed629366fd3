"""Learn the design matrix's encoding from a partitioned table.

Each feature is compressed to a few weighted values with the same frequencies, mean and standard deviation.
"""

from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.design import Design, learn_design, mean_and_deviation
from haogua.algorithms.data.parts import Parts, Shard


class _Feature(NamedTuple):
    cells: Floats
    weights: Floats


def pooled_design(shards: Parts[Shard], level_counts: Integers, *, scale: bool, flag_missing: bool = False) -> Design:
    """What `learn_design` gives for the whole table, to rounding."""
    if len(shards) == 1:
        return shards.first(
            lambda own: learn_design(own.values, level_counts, own.weights, scale=scale, flag_missing=flag_missing)
        )

    def of_shard(shard: Shard) -> list[_Feature]:
        pairs = zip(shard.values.T, level_counts, strict=True)
        return [_compress(cells.astype(np.float64), shard.weights, n_levels) for cells, n_levels in pairs]

    def merge(first: list[_Feature], second: list[_Feature]) -> list[_Feature]:
        return [
            _compress(np.append(one.cells, other.cells), np.append(one.weights, other.weights), n_levels)
            for one, other, n_levels in zip(first, second, level_counts, strict=True)
        ]

    designs = []
    for feature, (cells, weights) in enumerate(shards.map(of_shard).merged(merge)):
        own = learn_design(cells[:, None], level_counts[[feature]], weights, scale=scale, flag_missing=flag_missing)
        designs.append(replace(own, features=own.features + feature))
    return Design(*(np.concatenate([getattr(own, field.name) for own in designs]) for field in fields(Design)))


def _compress(cells: Floats, weights: Floats, n_levels: int) -> _Feature:
    present = ~np.isnan(cells)
    known, known_weights = cells[present], weights[present]
    if n_levels:
        known_weights = np.bincount(known.astype(np.intp), known_weights, n_levels).astype(np.float64)
        known = np.arange(n_levels, dtype=np.float64)
    elif len(known):
        mean, deviation = mean_and_deviation(known, known_weights)
        known, known_weights = np.array([mean - deviation, mean + deviation]), np.full(2, known_weights.sum() / 2)
    weights = np.append(known_weights, weights[~present].sum())
    return _Feature(np.append(known, np.nan)[weights > 0], weights[weights > 0])
