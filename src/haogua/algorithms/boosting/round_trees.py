"""The parameters and buffers of one boosting round's trees."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.data.sampling import random_fraction
from haogua.algorithms.runtime.jit import inner, unsigned
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.growing import Sapling, most_words_a_rule, new_sapling, seat_riders
from haogua.algorithms.tree.model.flat import RESERVED_WORDS, Tree

JOB = np.dtype(
    [
        ("gradient_unit", "f8"),
        ("hessian_unit", "f8"),
        ("noise", "f8"),
        ("row_seed", "i8"),
        ("feature_seed", "i8"),
        ("n_nodes", "i8"),
        ("n_words", "i8"),
    ],
    align=True,
)
"""What differs from one tree to the next. The grower fills in the tree's size."""


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_gain: float
    row_share: float
    features_a_node: int
    max_step: float
    learning_rate: float


class Grove:
    """A tree buffer for each score. `stacked` holds the same arrays, with the score as the first axis."""

    def __init__(self, binned: Binned, n_scores: int, most_leaves: int) -> None:
        one = new_sapling(most_leaves, RESERVED_WORDS + 2 * most_leaves * most_words_a_rule(binned), 1)
        self.stacked = Sapling._make(np.zeros((n_scores, *array.shape), array.dtype) for array in one)
        self.stacked.subsets[:, :RESERVED_WORDS] = one.subsets[:RESERVED_WORDS]
        self.saplings = [Sapling(*arrays) for arrays in zip(*self.stacked, strict=True)]
        self.jobs: Records = np.zeros(n_scores, JOB)
        self.gain_by_feature = np.zeros((n_scores, len(binned.starts) - 1))

    @property
    def steps(self) -> Floats:
        """The trees' values, of shape (scores, nodes)."""
        return self.stacked.values.reshape(len(self.jobs), -1)

    def cut(self) -> list[Tree]:
        sizes = zip(self.jobs["n_nodes"].tolist(), self.jobs["n_words"].tolist(), strict=True)
        return [sapling.cut(*size) for sapling, size in zip(self.saplings, sizes, strict=True)]


@inner
def seat_rows(
    order: Rows, riders: Rows, held_out: Flags, start: int, row_share: float, seed: int, first_row: int, spans: Integers
) -> None:
    """Assign the rows from `start` on to the root, with subsampling. `first_row` is row 0's index in the table."""
    n_riders = 0
    for position in range(len(order)):
        row = unsigned(start + position)
        order[unsigned(position - n_riders)] = riders[unsigned(n_riders)] = row
        n_riders += held_out[row] | (row_share < 1 and random_fraction(seed, first_row + start + position) >= row_share)
    seat_riders(order, riders, start, n_riders, spans)
