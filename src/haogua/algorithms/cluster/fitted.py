"""The fitted state that all clustering methods share."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, require, require_finite
from haogua.algorithms.cluster.metrics import KScores
from haogua.algorithms.data.design import Design

Method = TypeVar("Method")


@dataclass(frozen=True)
class Clustering(Generic[Method]):
    design: Design
    labels: Integers
    """Each training row's label, or -1 for none. It is empty for a very large distributed table."""
    sizes: Floats
    means: Floats
    choice: KScores | None
    """The scores by which the number of clusters was chosen, or None if it was given."""
    method: Method

    def check(self, level_counts: Integers) -> None:
        """Validate a loaded record, except for `method`."""
        self.design.check(level_counts)
        require(len(self.design) and self.labels.ndim == 1, "shape of the labels")
        require_finite(self.sizes, (self.sizes.size,), "sizes")
        require_finite(self.means, (len(self.sizes), len(self.design)), "means")
        require((self.labels >= -1) & (self.labels < len(self.sizes)), "labels")
        if self.choice:
            self.choice.check()


def category_columns(design: Design) -> list[slice]:
    """The one-hot columns of each categorical feature."""
    _, starts, counts = np.unique(design.features, return_index=True, return_counts=True)
    is_category = design.levels[starts] >= 0
    return list(map(slice, starts[is_category], (starts + counts)[is_category]))
