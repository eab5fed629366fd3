"""Rough estimates of each family's cost, from the table's shape alone, so that a search repeats exactly.

The unit is a second of one core of the machine of docs/performance.md, for one fit and its held-out predictions.
"""

import math
from typing import NamedTuple

from haogua.estimators.base.training import Training
from haogua.validation.search_results import Effort

NETWORK_BINS = 6

_EPOCHS, _MIN_STEPS, _MAX_STEPS = 40, 600, 2400


class TableShape(NamedTuple):
    n_rows: int
    n_features: int
    n_numbers: int
    n_levels: int
    """Those of all the categories together."""
    n_classes: int
    """0 for regression."""

    @staticmethod
    def of(training: Training) -> "TableShape":
        counts = training.table.schema.level_counts
        n_numbers = int((counts == 0).sum())
        return TableShape(len(training.y), len(counts), n_numbers, int(counts.sum()), len(training.target.labels))

    @property
    def n_inputs(self) -> int:
        """The columns after one-hot encoding."""
        return self.n_numbers + self.n_levels

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def n_leaves(self) -> float:
        """Those of a default boosted tree."""
        return min(max(math.sqrt(self.n_rows) / 4, 4), 255)


def network_schedule(shape: TableShape) -> tuple[int, int]:
    """The batch size and the epochs. Two classes get half of the steps, since they are overfitted sooner."""
    batch_size = min(256, max(32, shape.n_rows // 16))
    n_batches = math.ceil(shape.n_rows / batch_size)
    steps = min(max(_EPOCHS * n_batches, _MIN_STEPS), _MAX_STEPS) / (2 if shape.n_classes == 2 else 1)
    return batch_size, min(max(round(steps / n_batches), 3), 200)


def network_width(shape: TableShape) -> int:
    return 64 if shape.n_classes < 10 else 128


def screened_columns(shape: TableShape) -> int:
    return max(60, shape.n_rows // 4)


def budget(shape: TableShape, effort: Effort) -> float:
    """The most that one fit may cost: about two boosted fits, though not of very many columns or classes."""
    usual = shape._replace(n_features=min(shape.n_features, 100), n_classes=min(shape.n_classes, 10))
    return (0.25 + 2 * _boosting(usual)) * (10 if effort == "best" else 1)


def estimated_cost(family: str, shape: TableShape) -> float:
    """Each formula is the family's order of growth, with constants that were timed. It may be off by half or double."""
    n, p, inputs, n_classes = shape.n_rows, shape.n_features, shape.n_inputs, shape.n_classes
    match family:
        case "ridge" | "lasso" if not n_classes:
            return 1.2e-9 * n * inputs * min(n, inputs)
        case "naive-bayes":
            return 5e-8 * n * p + 2e-5 * p
        case "logistic" | "lasso":
            return 8e-8 * n * inputs * math.sqrt(shape.n_outputs)
        case "cart":
            return 4e-7 * n * p + 5e-5 * p
        case "knn":
            return n * min(1000 + n / 5, n) * (2e-8 + 1e-10 * inputs) + 1e-4 * p
        case "forest" | "extra-trees" | "hurdle":
            return 7e-7 * n * math.log2(n) * (math.sqrt(p) * (1 + n_classes / 12) if n_classes else p / 3)
        case "svm":
            return n * n * (2e-8 + 1.5e-10 * inputs) * math.sqrt(2 / max(n_classes, 2)) + 1e-4 * p
        case "mlp":
            (batch_size, epochs), width = network_schedule(shape), network_width(shape)
            n_weights = width * (inputs + NETWORK_BINS * shape.n_numbers + width + shape.n_outputs)
            return epochs * n / batch_size * (1e-4 + n_weights * (2e-9 + 4.5e-11 * batch_size))
        case "boosting-screened":
            return _boosting(shape._replace(n_features=screened_columns(shape)))
        case "boosting-derived":
            return 0.1 + _boosting(shape._replace(n_features=p + 10))
        case "boosting-on-linear":
            return estimated_cost("ridge", shape) + _boosting(shape)
    return _boosting(shape)


def _boosting(shape: TableShape) -> float:
    """With more classes a round has more trees, but fewer rounds are needed."""
    return float(0.05 + shape.n_features * (1.6e-6 * shape.n_rows + 5e-4) * shape.n_outputs**0.65)
