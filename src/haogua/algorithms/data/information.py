"""Entropy in bits, Gini impurity, information gain and gain ratio, from counts with classes on the last axis."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers


def entropy(counts: Floats) -> Floats:
    """H = −Σ p log₂ p, and 0 where there are no counts."""
    p = _proportions(counts)
    bits: Floats = 0.0 - (p * np.log2(np.where(p > 0, p, 1.0))).sum(axis=-1)
    return bits


def gini(counts: Floats) -> Floats:
    """Σ p (1 − p): the probability that two random draws are of different classes."""
    p = _proportions(counts)
    impurity: Floats = (p * (1 - p)).sum(axis=-1)
    return impurity


def _proportions(counts: Floats) -> Floats:
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1.0)


class Joint(NamedTuple):
    """A sparse contingency table of a feature's values (groups) by classes. Only non-empty cells are stored."""

    groups: Floats
    """The total of each group."""
    classes: Floats
    cells: Floats
    group_of_cell: Integers
    ungrouped: float = 0.0
    """The count of rows whose group is missing. They are in none of the other fields."""

    def conditional_entropy(self) -> float:
        """H(D|A) = Σ |Dᵥ|/|D| · H(Dᵥ)."""
        return float(self.cells @ np.log2(self.groups[self.group_of_cell] / self.cells) / self.cells.sum())

    def gini_index(self) -> float:
        """Σ |Dᵥ|/|D| · Gini(Dᵥ)."""
        return float(self.cells @ (1 - self.cells / self.groups[self.group_of_cell]) / self.cells.sum())

    def gain(self) -> float:
        """H(D) − H(D|A), times the share of rows whose group is known (Quinlan, 1993)."""
        known = self.cells.sum() / (self.cells.sum() + self.ungrouped)
        return max(0.0, float(known * (entropy(self.classes) - self.conditional_entropy())))

    def gain_ratio(self) -> float:
        """The gain divided by the split information, in which missing values count as one more group."""
        split_information = float(entropy(np.append(self.groups, self.ungrouped)))
        return self.gain() / split_information if split_information else 0.0
