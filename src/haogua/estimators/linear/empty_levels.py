"""Dropping the levels that have no training rows, which a pandas Categorical or a polars Enum may declare."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from haogua.estimators.base.estimator import State
from haogua.estimators.base.supervised import Supervised
from haogua.estimators.base.training import Training
from haogua.tables.encoding import Encoded


class DropsEmptyLevels(Supervised[State]):
    """Drops category levels without training rows, which can have no coefficient. They are then taken as missing."""

    def _training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, times: Any = None, offset: Any = None
    ) -> Training:
        training = super()._training(X, y, sample_weight, groups, times, offset)
        if isinstance(X, Encoded) or training.table.sparse is not None:  # an ensemble's members must share its codes
            return training
        return replace(training, table=_drop_empty_levels(training.table, self._levels_with_priors()))

    def _levels_with_priors(self) -> Collection[str]:
        """Names such as `colour=green`, of levels that have a coefficient even without rows."""
        return ()


def _drop_empty_levels(table: Encoded, keep: Collection[str]) -> Encoded:
    columns, values = list(table.schema.columns), None
    for position, (column, feature) in enumerate(zip(table.schema.columns, table.schema.first_positions, strict=True)):
        if not column.levels:
            continue
        codes = np.nan_to_num(table.values[:, feature], nan=len(column.levels)).astype(np.intp)
        used = np.bincount(codes, minlength=len(column.levels) + 1)[:-1] > 0
        used |= [f"{column.name}={level}" in keep for level in column.levels]
        if used.any() and not used.all():
            values = table.values.copy() if values is None else values
            values[:, feature] = np.append(np.cumsum(used) - 1, np.nan)[codes]
            columns[position] = replace(column, levels=tuple(compress(column.levels, used)))
    schema = replace(table.schema, columns=tuple(columns))
    return table if values is None else Encoded(schema, values, texts=table.texts)
