"""What an estimator's `_learn` receives: the encoded rows, with their weights, groups and times."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.frequency_weights import frequency_counts, repeat_counts
from haogua.algorithms.data.parts import one_shard
from haogua.algorithms.data.splits import Relations
from haogua.distributed.sharding import Sharded
from haogua.estimators.base.groups import relations_of
from haogua.tables.encoding import Encoded
from haogua.tables.target import Target


@dataclass(frozen=True)
class RowMetadata:
    """Each row's weight, group, time and offset. An ensemble passes these on to its members with the rows."""

    weights: Floats
    groups: Integers | None = None
    """Rows with one code are held out together. With None, a model that holds rows out looks for groups itself."""
    times: Floats | None = None
    """Only their order matters."""
    offsets: Floats | None = None
    """A known term of each row's raw score, for the models that take `offset`."""

    def take(self, rows: NDArray[Any]) -> "RowMetadata":
        """Some rows, by position or by mask."""
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if values is not None})

    def with_weights(self, weights: Floats) -> "RowMetadata":
        return replace(self, weights=weights)


@dataclass(frozen=True)
class Unlabelled:
    """The rows to learn from. Those of zero weight are dropped, and `kept` marks the others in the user's table."""

    table: Encoded
    metadata: RowMetadata
    kept: Flags

    @property
    def weights(self) -> Floats:
        return self.metadata.weights

    def as_sharded(self) -> Sharded:
        """The rows as one shard, for a method that is the same on one machine and on many."""
        shards = one_shard(self.table.values, self.weights)
        return Sharded(self.table.schema, None, shards, shards, self.weights.sum(keepdims=True))


@dataclass(frozen=True)
class Training(Unlabelled):
    """The rows to learn from, with their target."""

    target: Target
    y: Floats
    """Regression targets, or class codes."""

    def as_sharded(self) -> Sharded:
        shards, n_classes = one_shard(self.table.values, self.weights, self.y), len(self.target.labels)
        totals = np.bincount(self.y.astype(np.intp), self.weights, n_classes) if n_classes else [self.weights.sum()]
        return Sharded(self.table.schema, self.target, shards, shards, np.array(totals, np.float64))

    @property
    def has_groups_or_times(self) -> bool:
        return self.metadata.groups is not None or self.metadata.times is not None

    @cached_property
    def relations(self) -> Relations:
        """The source of validation splits, by the groups and times that were given or else by groups found here."""
        groups, times = self.metadata.groups, self.metadata.times
        return relations_of(self.table, self.y, groups, times, classify=bool(self.target.labels))

    def expand_frequency_weights(self) -> "Training":
        """Repeat each row of a frequency table, so that cases can be held out singly. Other tables stay as is."""
        if self.has_groups_or_times or self.table.sparse is not None:
            return self
        if (counts := frequency_counts(self.table.values, self.y, self.weights)) is None:
            return self
        repeats = repeat_counts(counts)
        rows = np.repeat(np.arange(len(repeats)), repeats)
        metadata = self.metadata.with_weights(self.weights / repeats).take(rows)
        return Training(self.table.take(rows), metadata, np.ones(len(rows), bool), self.target, self.y[rows])
