"""The loss of logistic regression with its derivatives, summed over fixed blocks of rows."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts
from haogua.algorithms.linear.factor import row_blocks
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_worth

# Beyond these log odds, log(1 + odds) is the log odds themselves.
_CERTAIN = 40.0
_ROWS_A_PRODUCT = 1024


class Point(NamedTuple):
    """The mean loss with its penalty at `position`, which is flat, and its derivatives there."""

    position: Floats
    loss: float
    gradient: Floats
    hessian: Floats | None


@dataclass(frozen=True)
class LogLoss:
    """The classes' scores are `contrasts @ position @ row`, with one equation fewer than there are classes.

    Two classes are the case in which the first scores 0.
    """

    matrix: Floats
    labels: Integers
    weights: Floats
    contrasts: Floats
    n_threads: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.contrasts.shape[1], self.matrix.shape[1]

    def __sizeof__(self) -> int:
        """A worker counts its memory by this."""
        return self.matrix.nbytes + self.labels.nbytes + self.weights.nbytes

    def take(self, rows: Integers) -> "LogLoss":
        return replace(self, matrix=self.matrix[rows], labels=self.labels[rows], weights=self.weights[rows])

    def sums(self, position: Floats, *, curvature: bool) -> tuple[Floats, ...]:
        """The rows' summed loss and its gradient, and with `curvature` its second derivatives."""
        by_class = self.contrasts @ position.reshape(self.shape)
        parts = map_in_order(
            lambda rows: self._sums(rows, by_class, curvature),
            self._blocks(curvature),
            threads_worth(2 * self.matrix.size * len(by_class), self.n_threads),
        )
        return tuple(reduce(lambda so_far, more: [old + new for old, new in zip(so_far, more, strict=True)], parts))

    def _blocks(self, curvature: bool) -> list[slice]:
        return row_blocks(*self.matrix.shape, squared=curvature)

    def _sums(self, rows: slice, by_class: Floats, curvature: bool) -> list[Floats]:
        if len(by_class) == 2:
            return self._sums_of_two(rows, by_class[1], curvature)
        matrix, weights = self.matrix[rows], self.weights[rows]
        truth, scores = (self.labels[rows], np.arange(len(matrix))), by_class @ matrix.T
        scores -= scores.max(axis=0)
        own_scores, odds = scores[truth], np.exp(scores, out=scores)
        totals = odds.sum(axis=0)
        hessian = [self._hessian(matrix, weights, odds / totals)] if curvature else []
        odds[truth] -= totals
        odds *= weights / totals
        return [weights @ (np.log(totals) - own_scores), self.contrasts.T @ (odds @ matrix), *hessian]

    def _sums_of_two(self, rows: slice, coefficients: Floats, curvature: bool) -> list[Floats]:
        matrix, weights, signs = self.matrix[rows], self.weights[rows], 1.0 - 2 * self.labels[rows]
        against = signs * (matrix @ coefficients)  # the log odds of the wrong class
        odds = np.exp(np.minimum(against, _CERTAIN))
        totals = 1 + odds
        misses = weights * odds / totals
        sums = [weights @ np.maximum(np.log(totals), against), (signs * misses) @ matrix]
        if curvature:
            scaled = matrix * np.sqrt(misses / totals)[:, None]
            sums.append(scaled.T @ scaled)
        return sums

    def _hessian(self, matrix: Floats, weights: Floats, chances: Floats) -> Floats:
        """Two classes' block is −Σ p p′ x xᵀ, and one product gives them all.

        A class's own block is what makes its row of blocks sum to 0. Σ (p − p²) x xᵀ would cancel where p is near 1.
        """
        n_classes, width, size = len(chances), matrix.shape[1], math.prod(self.shape)
        products, shares = np.zeros((n_classes * width,) * 2), (chances * np.sqrt(weights)).T
        for rows in blocks(len(matrix), _ROWS_A_PRODUCT):
            spread = (shares[rows, :, None] * matrix[rows, None, :]).reshape(len(shares[rows]), len(products))
            products -= spread.T @ spread
        by_pair, each = products.reshape(n_classes, width, n_classes, width), np.arange(n_classes)
        by_pair[each, :, each] = 0
        by_pair[each, :, each] = -by_pair.sum(axis=2)
        hessian: Floats = np.einsum("ka,kilj,lb->aibj", self.contrasts, by_pair, self.contrasts, optimize=True)
        return hessian.reshape(size, size)


@dataclass(frozen=True)
class MeanLoss:
    """Over all parts, whose rows weigh `total`. `stiffness` is the penalty's curvature along each unknown."""

    parts: Parts[LogLoss]
    total: float
    stiffness: Floats

    def at(self, position: Floats, *, curvature: bool) -> Point:
        sums = self.parts.total(lambda part: part.sums(position, curvature=curvature))
        loss = float(sums[0] / self.total + self.stiffness @ position**2 / 2)
        hessian = sums[2] / self.total + np.diag(self.stiffness) if curvature else None
        return Point(position, loss, sums[1].ravel() / self.total + self.stiffness * position, hessian)
