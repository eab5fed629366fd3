"""Accuracy and R² on a Dask collection, from sums over its partitions."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.distributed.dask_parts import open_session
from haogua.distributed.partition_stats import Partition, check_alignment, target_column
from haogua.distributed.partitions import partitions_of
from haogua.distributed.tasks import inside_a_task
from haogua.errors import InputError
from haogua.tables.target import encode_numbers, row_weights


def score(model: Any, X: Any, y: Any, sample_weight: Any, *, has_classes: bool) -> float:
    def sums(partition: Partition, number: int) -> Floats:
        """The total weight and error, and for regression the target's mean and sum of squared deviations."""
        n_rows = partition.X.shape[0]
        check_alignment(partition, n_rows, number)
        weights, truth = row_weights(partition.weights, n_rows), target_column(partition)
        if not weights.any():
            return np.zeros(4)
        with inside_a_task():
            predicted = model.predict(partition.X)
        if has_classes:
            return np.array([weights.sum(), weights @ (predicted != np.asarray(truth)), 0, 0])
        numbers = encode_numbers(truth, None)[1]
        mean = np.average(numbers, weights=weights)
        return np.array([weights.sum(), weights @ (predicted - numbers) ** 2, mean, weights @ (numbers - mean) ** 2])

    with open_session() as session:
        partitions = partitions_of(session, X, y, sample_weight)
        weights, errors, means, squares = np.array(partitions.map_with(sums, range(1, len(partitions) + 1)).gather()).T
    if not weights.any():
        raise InputError("table.zero_weights")
    spread = squares.sum() + weights @ (means - np.average(means, weights=weights)) ** 2
    scale = weights.sum() if has_classes else spread
    return float(1 - errors.sum() / scale if scale else not errors.any())
