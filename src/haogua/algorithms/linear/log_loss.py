"""The binary and multinomial log loss, with its gradient and Hessian, summed over fixed blocks of rows."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts
from haogua.algorithms.linear.factor import row_blocks
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

# Beyond these log odds, log(1 + odds) equals the log odds to double precision.
_MAX_LOG_ODDS = 40.0
_ROWS_PER_PRODUCT = 1024


class LossPoint(NamedTuple):
    """The mean penalised loss and its derivatives at `position`, the flattened parameters."""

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
        """Dask's workers measure their memory by this."""
        return self.matrix.nbytes + self.labels.nbytes + self.weights.nbytes

    def take(self, rows: Integers) -> "LogLoss":
        return replace(self, matrix=self.matrix[rows], labels=self.labels[rows], weights=self.weights[rows])

    def sums(self, position: Floats, *, with_hessian: bool) -> tuple[Floats, ...]:
        """The rows' summed loss, its gradient and, if asked for, its Hessian."""
        by_class = self.contrasts @ position.reshape(self.shape)
        parts = map_in_order(
            lambda rows: self._sums(rows, by_class, with_hessian),
            self._blocks(with_hessian),
            threads_for(2 * self.matrix.size * len(by_class), self.n_threads),
        )
        return tuple(reduce(lambda so_far, more: [old + new for old, new in zip(so_far, more, strict=True)], parts))

    def _blocks(self, with_hessian: bool) -> list[slice]:
        return row_blocks(*self.matrix.shape, for_gram=with_hessian)

    def _sums(self, rows: slice, by_class: Floats, with_hessian: bool) -> list[Floats]:
        if len(by_class) == 2:
            return self._sums_of_two(rows, by_class[1], with_hessian)
        matrix, weights = self.matrix[rows], self.weights[rows]
        truth, scores = (self.labels[rows], np.arange(len(matrix))), by_class @ matrix.T
        scores -= scores.max(axis=0)
        own_scores, odds = scores[truth], np.exp(scores, out=scores)
        totals = odds.sum(axis=0)
        hessian = [self._hessian(matrix, weights, odds / totals)] if with_hessian else []
        odds[truth] -= totals
        odds *= weights / totals
        return [weights @ (np.log(totals) - own_scores), self.contrasts.T @ (odds @ matrix), *hessian]

    def _sums_of_two(self, rows: slice, coefficients: Floats, with_hessian: bool) -> list[Floats]:
        matrix, weights, signs = self.matrix[rows], self.weights[rows], 1.0 - 2 * self.labels[rows]
        wrong_log_odds = signs * (matrix @ coefficients)  # the log odds of the wrong class
        odds = np.exp(np.minimum(wrong_log_odds, _MAX_LOG_ODDS))
        totals = 1 + odds
        errors = weights * odds / totals
        sums = [weights @ np.maximum(np.log(totals), wrong_log_odds), (signs * errors) @ matrix]
        if with_hessian:
            scaled = matrix * np.sqrt(errors / totals)[:, None]
            sums.append(scaled.T @ scaled)
        return sums

    def _hessian(self, matrix: Floats, weights: Floats, proba: Floats) -> Floats:
        """The softmax Hessian. Its block for two different classes is −Σ p p′ x xᵀ, and one product gives them all.

        A diagonal block is what makes its row of blocks sum to 0, since Σ (p − p²) x xᵀ would cancel where p is near 1.
        """
        n_classes, width, size = len(proba), matrix.shape[1], math.prod(self.shape)
        products, shares = np.zeros((n_classes * width,) * 2), (proba * np.sqrt(weights)).T
        for rows in blocks(len(matrix), _ROWS_PER_PRODUCT):
            spread = (shares[rows, :, None] * matrix[rows, None, :]).reshape(len(shares[rows]), len(products))
            products -= spread.T @ spread
        by_pair, each = products.reshape(n_classes, width, n_classes, width), np.arange(n_classes)
        by_pair[each, :, each] = 0
        by_pair[each, :, each] = -by_pair.sum(axis=2)
        hessian: Floats = np.einsum("ka,kilj,lb->aibj", self.contrasts, by_pair, self.contrasts, optimize=True)
        return hessian.reshape(size, size)


@dataclass(frozen=True)
class MeanLoss:
    """The mean loss over all shards, whose weights sum to `total`, plus ½ Σ `l2` · position²."""

    parts: Parts[LogLoss]
    total: float
    l2: Floats

    def at(self, position: Floats, *, with_hessian: bool) -> LossPoint:
        sums = self.parts.total(lambda part: part.sums(position, with_hessian=with_hessian))
        loss = float(sums[0] / self.total + self.l2 @ position**2 / 2)
        hessian = sums[2] / self.total + np.diag(self.l2) if with_hessian else None
        return LossPoint(position, loss, sums[1].ravel() / self.total + self.l2 * position, hessian)
