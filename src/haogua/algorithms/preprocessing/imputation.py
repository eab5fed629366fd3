"""Imputation of missing values by a constant, the mean, median or mode, or class-conditional means."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.data.column_statistics import means_by_group, median, most_frequent

Strategy: TypeAlias = Literal["constant", "mean", "median", "mode", "class_mean", "model"]


@dataclass(frozen=True)
class ClassMeans:
    """A row for each class: its mean or, for a category, its share of each of `codes`."""

    classes: Integers
    values: Floats = field(metadata={"stored_as": "figures"})
    codes: Floats | None

    def check(self, n_classes: int, n_codes: int) -> None:
        require(self.classes.ndim == 1 and ((self.classes >= 0) & (self.classes < n_classes)).all(), "classes")
        require((self.codes is None) == (n_codes == 0), "codes")
        if self.codes is not None:
            require(self.codes.ndim == 1 and len(self.codes) and np.isin(self.codes, range(n_codes)).all(), "codes")
        require_finite(self.values, (len(self.classes), 1 if self.codes is None else len(self.codes)), "class means")

    def blend(self, probabilities: Floats) -> Floats:
        """The imputed values: the class means, or the likeliest level, weighted by each row's class probabilities."""
        expected = np.einsum("rc,cf->rf", probabilities, self.values)
        return np.asarray(expected[:, 0] if self.codes is None else self.codes[expected.argmax(axis=1)])


@dataclass(frozen=True)
class Fill:
    column: int
    strategy: Strategy
    """The strategy actually used for this column. A category, for example, gets its mode in place of a mean."""
    missing: float
    """The weight of the training rows in which the column is missing."""
    value: float | str | None
    """Text for a category, and otherwise encoded. None where it differs by row, or where there is nothing to give."""
    class_means: ClassMeans | None = None


def typical_value(numbers: Floats, weights: Floats, strategy: Strategy) -> float:
    if strategy == "mode":
        return float(most_frequent(numbers, weights)[0])
    if strategy == "median":
        return median(numbers, weights)
    # Relative to the first number, so that a constant column gets exactly its value.
    return float(numbers[0] + np.einsum("r,r", numbers - numbers[0], weights) / weights.sum())


def learn_class_means(numbers: Floats, weights: Floats, classes: Integers, codes: Floats | None) -> ClassMeans:
    present, positions = np.unique(classes, return_inverse=True)
    columns = [numbers] if codes is None else [(numbers == code).astype(np.float64) for code in codes]
    values = np.column_stack([means_by_group(column, weights, positions, len(present)) for column in columns])
    return ClassMeans(present, values, codes)
