"""A fitted scorecard. A row's score is the sum of whole-number points, and its probability follows from that score."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix, require
from haogua.algorithms.scorecard.binning import Bins

Outcome: TypeAlias = Literal["kept", "one_bin", "weak", "correlated", "wrong_sign", "adds_little"]
"""Whether a feature is on the card, or why not."""

MAX_POINTS = 10**12


@dataclass(frozen=True)
class Scale:
    """score = offset + factor · ln(odds of good to bad)."""

    base_points: float
    base_odds: float
    points_to_double: float

    @property
    def factor(self) -> float:
        return self.points_to_double / math.log(2)

    @property
    def offset(self) -> float:
        return self.base_points - self.factor * math.log(self.base_odds)

    def log_odds_of_bad(self, scores: Floats | Integers) -> Floats:
        return np.asarray((self.offset - scores) / self.factor)


@dataclass(frozen=True)
class Characteristic:
    """One binned feature. Unless it was kept, its coefficient and points are 0."""

    feature: int
    bins: Bins
    outcome: Outcome
    coefficient: float
    points: Integers
    rival: int | None = None
    """The feature that it was too correlated with."""


@dataclass(frozen=True)
class Scorecard:
    """`ln(odds of bad) = intercept + Σ coefficient · woe`, as points. The most informative feature is first."""

    characteristics: tuple[Characteristic, ...]
    bad_class: int
    """The code of the class that a low score stands for."""
    intercept: float
    scale: Scale
    constant: int = 0
    """Added to every score. It is 0 unless no feature was kept, since the intercept's points are shared among those."""

    @property
    def kept(self) -> list[Characteristic]:
        return [one for one in self.characteristics if one.outcome == "kept"]

    def points(self, values: Matrix) -> Integers:
        """Shape (rows, kept characteristics)."""
        points = np.empty((len(values), len(kept := self.kept)), np.int64, order="F")
        for place, one in enumerate(kept):
            points[:, place] = one.points[one.bins.of(values[:, one.feature])]
        return points

    def scores(self, values: Matrix) -> Integers:
        return np.asarray(self.constant + self.points(values).sum(axis=1))

    def with_points(self) -> "Scorecard":
        """Round the regression to points. Every feature's neutral bin gets the same, to within one."""
        factor, n_kept = self.scale.factor, len(self.kept)
        total = round(self.scale.offset - factor * self.intercept)
        shares = iter((total + n_kept - 1 - place) // n_kept for place in range(n_kept))
        characteristics = tuple(
            replace(one, points=next(shares) - np.rint(factor * one.coefficient * one.bins.woe).astype(np.int64))
            if one.outcome == "kept"
            else one
            for one in self.characteristics
        )
        return replace(self, characteristics=characteristics, constant=0 if n_kept else total)

    def reversed(self) -> "Scorecard":
        """The card on which the other class is the bad one."""
        characteristics = tuple(replace(one, bins=one.bins.reversed()) for one in self.characteristics)
        return Scorecard(characteristics, 1 - self.bad_class, -self.intercept, self.scale).with_points()

    def check(self, level_counts: Integers) -> None:
        scale, features = self.scale, [one.feature for one in self.characteristics]
        require(self.bad_class in (0, 1) and abs(self.intercept) < MAX_POINTS > abs(self.constant), "card")
        require(0 < scale.base_odds < math.inf and abs(scale.base_points) < MAX_POINTS, "scale")
        require(1 <= scale.points_to_double < MAX_POINTS, "scale")
        require(len(set(features)) == len(features) and set(features) <= set(range(len(level_counts))), "features")
        for one in self.characteristics:
            one.bins.check(int(level_counts[one.feature]))
            require(one.points.shape == one.bins.woe.shape and abs(one.coefficient) < MAX_POINTS, "points")
            require((one.points > -MAX_POINTS) & (one.points < MAX_POINTS), "points")
            require(one.rival in features if one.outcome == "correlated" else one.rival is None, "rival")
