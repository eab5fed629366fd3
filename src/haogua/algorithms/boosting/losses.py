"""The losses of gradient boosting: one `LossSpec` each, and a kernel for their gradients and hessians.

To add a loss, give it the next code, a record in `LOSSES` and a branch in `_differentiate_scalar`. Kernels can't take
functions as arguments, so they choose by the code. No other file does.
"""

import math
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.runtime.elementary import exp, log1p_of_fraction
from haogua.algorithms.runtime.jit import inline, inner
from haogua.algorithms.tree.histogram.fixed_point import round_sum

LOGISTIC, SOFTMAX, SQUARED, ABSOLUTE, HUBER, QUANTILE, POISSON, GAMMA, TWEEDIE = range(9)

_MIN_MEAN = 1e-12  # keeps the starting score finite for a class whose rows all have no weight
_ROWS_IN_TAIL = 10
# Ties are looked for at these quantiles of the target. Delta is then a fraction of the smallest gap between them.
_TIE_PROBES, _TIE_FRACTION = np.linspace(0.02, 0.98, 9).tolist(), 0.1


class Residuals(Protocol):
    """Weighted statistics of the training rows' residuals, on one machine or many."""

    def quantiles(self, quantile: float) -> Floats:
        """A quantile of each node's residuals, or NaN if it has none."""

    def clipped_sums(self, centres: Floats, limit: float) -> Floats:
        """Two rows: each node's sum of residuals, less its centre and clipped to ± `limit`, and its weight."""

    def error_quantile(self, quantile: float) -> float:
        """A quantile of the absolute residuals, once the latest trees are added."""


class Link(NamedTuple):
    """Maps the target's mean, or the class proportions, to raw scores."""

    scale: Literal["number", "logarithm", "log_odds"]
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    max_step: float
    """Bounds a Newton step, which overshoots where the loss is nearly flat (XGBoost's `max_delta_step`)."""


def _log(means: Floats) -> Floats:
    return np.log(np.maximum(means, _MIN_MEAN))


def _centred(scores: Floats) -> Floats:
    return scores - float(scores.mean())


_IDENTITY = Link("number", lambda mean: mean, lambda raw: raw, math.inf)
_LOG = Link("logarithm", lambda mean: np.log(mean) if mean.all() else _log(mean), np.exp, 2.0)
_LOGIT = Link("log_odds", lambda proportions: np.diff(_log(proportions)), probabilities, 10.0)
_MULTINOMIAL_LOGIT = Link("log_odds", lambda proportions: _centred(_log(proportions)), probabilities, 10.0)


class LossSpec(NamedTuple):
    """Everything about a loss but its derivatives. The functions take `Loss.quantile` as `q`."""

    name: str
    """The value of `loss=` for regression, and the name in model files."""
    metric: str
    """What is recorded each round, and shown by the phrase `ensemble.<metric>`."""
    link: Link = _IDENTITY
    is_doubled: bool = False
    """Whether the metric is twice the loss that is differentiated, as a deviance is."""
    parameters: tuple[str, ...] = ()
    """The estimator's parameters that can set `Loss.quantile`. The first that isn't None does."""
    accepts_targets: Callable[[float, float], bool] = lambda lowest, highest: True
    """If not, the message is the phrase `boosting.<name>_target`."""
    leaf_update: Callable[[Residuals, float, float], Floats] | None = None
    """Each leaf's value from the residuals, q and delta, by line search. None keeps the Newton step."""
    deltas: Callable[[Residuals, float], Iterator[float]] = lambda residuals, q: repeat(0.0)
    """Each round's delta: the size of residual below which the gradient falls linearly to 0."""
    default_l2: float = 1.0
    rows_for_quantile: Callable[[float], float] = lambda q: 0
    """How many rows a leaf needs, so that a few outliers don't decide its quantile."""
    leaf_sizes: Callable[[int, int, float], list[int]] = lambda small, usual, for_quantile: [small]
    """The default `min_samples_leaf` under early stopping. Of several, the validation loss chooses one."""

    @property
    def is_classification(self) -> bool:
        return self.link.scale == "log_odds"

    def starting_scores(self, residuals: Residuals, q: float, totals: Floats) -> Floats:
        """The best constant model, from the classes' weights or the target's mean, before any round."""
        if self.leaf_update:
            return self.leaf_update(residuals, q, 0.0)[:1]
        return self.link.forward(totals / totals.sum() if self.is_classification else totals)


def _huber_leaves(residuals: Residuals, q: float, delta: float) -> Floats:
    """One step from each leaf's median (Friedman, 2001)."""
    centres = residuals.quantiles(0.5)
    if delta:
        sums, weights = residuals.clipped_sums(centres, delta)
        centres += [round_sum(mean, delta) for mean in (sums / np.where(weights > 0, weights, np.nan)).tolist()]
    return centres


def _huber_deltas(residuals: Residuals, q: float) -> Iterator[float]:
    while True:
        yield residuals.error_quantile(q) or residuals.error_quantile(1.0)


def _tie_deltas(residuals: Residuals, q: float) -> Iterator[float]:
    """Smooth the gradient near tied targets. Without ties, delta is 0.

    Shrunken steps approach a value that many rows share, but never pass it. So those rows would keep the same gradient
    as the rows beyond them, and no split would separate the two.
    """
    gaps = np.diff([residuals.quantiles(probe)[0] for probe in _TIE_PROBES])
    return repeat(float(gaps[gaps > 0].min()) * _TIE_FRACTION if gaps.any() and not gaps.all() else 0.0)


def _are_amounts(lowest: float, highest: float) -> bool:
    return lowest >= 0 and highest > 0


LOSSES = {
    LOGISTIC: LossSpec("logistic", "log_loss", _LOGIT),
    SOFTMAX: LossSpec("softmax", "log_loss", _MULTINOMIAL_LOGIT),
    SQUARED: LossSpec("squared_error", "squared_error", is_doubled=True),
    ABSOLUTE: LossSpec(
        "absolute_error",
        "absolute_error",
        leaf_update=lambda residuals, q, delta: residuals.quantiles(0.5),
        deltas=_tie_deltas,
        default_l2=0.0,  # the leaf update ignores it, and it would keep ties in one leaf
        rows_for_quantile=lambda q: 2 * _ROWS_IN_TAIL,
        leaf_sizes=lambda small, usual, for_quantile: [min(usual, _ROWS_IN_TAIL)],  # outliers would fill a small leaf
    ),
    HUBER: LossSpec(
        "huber",
        "absolute_error",  # Huber's loss itself isn't comparable between rounds, since delta changes
        parameters=("alpha",),
        leaf_update=_huber_leaves,
        deltas=_huber_deltas,
        rows_for_quantile=lambda q: 2 * _ROWS_IN_TAIL,
        leaf_sizes=lambda small, usual, for_quantile: [usual],  # its gradients draw splits to outliers
    ),
    QUANTILE: LossSpec(
        "quantile",
        "pinball_loss",
        parameters=("quantile", "alpha"),
        leaf_update=lambda residuals, q, delta: residuals.quantiles(q),
        deltas=_tie_deltas,
        default_l2=0.0,
        rows_for_quantile=lambda q: _ROWS_IN_TAIL / min(q, 1 - q),
        # A small leaf's quantile shrinks toward the median, but a group smaller than a leaf never moves it. Try both.
        leaf_sizes=lambda small, usual, large: [int(large), small] if large > small + 1 else [small],
    ),
    POISSON: LossSpec("poisson", "poisson_deviance", _LOG, is_doubled=True, accepts_targets=_are_amounts),
    GAMMA: LossSpec("gamma", "gamma_deviance", _LOG, is_doubled=True, accepts_targets=lambda lowest, _: lowest > 0),
    TWEEDIE: LossSpec("tweedie", "tweedie_deviance", _LOG, is_doubled=True, accepts_targets=_are_amounts),
}
LOSS_NAMES = tuple(LOSSES[code].name for code in range(len(LOSSES)))


class Loss(NamedTuple):
    """A loss as kernels take it. `quantile` is the one to predict, or for Huber's loss the one that sets delta."""

    code: int
    n_scores: int = 1
    quantile: float = 0.5
    power: float = 1.0
    """Under the log link, the variance is proportional to this power of the mean: 1 for Poisson and 2 for gamma."""
    hessian_scale: float = 1.0
    """The size of a row's hessian, to which the default penalty and the smallest hessian of a leaf are relative."""
    function: Callable[[Any, Any], Any] | None = None
    """The user's own derivatives, which replace the kernel's. The code then gives only the link."""

    @property
    def spec(self) -> LossSpec:
        if self.code not in LOSSES:
            raise ValueError(f"unknown loss code {self.code}")
        return LOSSES[self.code]


@inline
def differentiate(loss: Loss, delta: float, y: Floats, raw: Floats, start: int, score: int, out: Floats) -> None:
    """Write one score's gradients, hessians and losses to `out[:3]`, for the rows of `raw` from `start` on.

    Softmax keeps its terms in the rest of `out`, so the scores must come in order.
    """
    gradients, hessians, losses, all_odds, odds = out[0], out[1], out[2], out[3], out[4 + score]
    if loss.code != SOFTMAX:
        _differentiate_scalar(loss, delta, y, raw[0][start:], gradients, hessians, losses)
        return
    if score == 0:
        _softmax_terms(y, raw, start, out[4:], all_odds, losses)
    for row in range(len(y)):
        probability = odds[row] / all_odds[row]
        gradients[row] = probability - (y[row] == score)
        hessians[row] = probability * (1.0 - probability)


@inner
def _differentiate_scalar(
    loss: Loss, delta: float, y: Floats, scores: Floats, gradients: Floats, hessians: Floats, losses: Floats
) -> None:
    """Write the gradients, hessians and losses of a loss with one raw score per row."""
    if loss.code == LOGISTIC:
        # In three short loops, so that the processor can overlap the long chains of multiplications in each.
        for row in range(len(y)):
            hessians[row] = exp(-abs(scores[row]))
        for row in range(len(y)):
            losses[row] = log1p_of_fraction(hessians[row]) + max(scores[row], 0.0) - y[row] * scores[row]
        for row in range(len(y)):
            score, odds = scores[row], hessians[row]
            likelier = 1.0 / (1.0 + odds)
            gradients[row] = (likelier if score >= 0 else odds * likelier) - y[row]
            hessians[row] = odds * likelier * likelier
    elif loss.code == POISSON or (loss.code == TWEEDIE and loss.power == 1):
        for row in range(len(y)):
            mean = exp(scores[row])
            gradients[row] = mean - y[row]
            hessians[row] = mean
            losses[row] = 2.0 * (mean - y[row] + (y[row] * (math.log(y[row]) - scores[row]) if y[row] > 0 else 0.0))
    elif loss.code == GAMMA or (loss.code == TWEEDIE and loss.power == 2):
        for row in range(len(y)):
            hessians[row] = y[row] * exp(-scores[row])
            gradients[row] = 1.0 - hessians[row]
        for row in range(len(y)):
            losses[row] = 2.0 * (scores[row] - math.log(y[row]) - gradients[row])
    elif loss.code == TWEEDIE:
        _differentiate_tweedie(loss.power, y, scores, gradients, hessians, losses)
    elif loss.code in (SQUARED, ABSOLUTE, HUBER, QUANTILE):
        above = 1.0 - loss.quantile if loss.code == QUANTILE else 1.0
        below = -loss.quantile if loss.code == QUANTILE else -1.0
        for row in range(len(y)):
            excess = scores[row] - y[row]
            slope = excess if loss.code == SQUARED else above * (excess > 0) + below * (excess < 0)
            near = min(abs(excess), delta)
            gradients[row] = slope * (near if loss.code == HUBER else near / delta if near < delta else 1.0)
            hessians[row] = 1.0
            losses[row] = slope * excess
    else:
        raise ValueError("unknown loss code: the gradient kernel has no branch for it")


@inner
def _differentiate_tweedie(
    power: float, y: Floats, scores: Floats, gradients: Floats, hessians: Floats, losses: Floats
) -> None:
    """For 1 < p < 2, half the deviance is μ^(2−p) / (2−p) + y μ^(1−p) / (p−1), less its value at μ = y."""
    rising, falling = 2.0 - power, power - 1.0
    for row in range(len(y)):  # the logarithm has a loop of its own, since it would keep the other from vectorising
        losses[row] = math.log(y[row]) if y[row] > 0 else 0.0
    for row in range(len(y)):
        expected, observed = exp(rising * scores[row]), y[row] * exp(-falling * scores[row])
        gradients[row] = expected - observed
        hessians[row] = rising * expected + falling * observed
        lowest = exp(rising * losses[row]) * (y[row] > 0)
        losses[row] = (falling * expected + rising * observed - lowest) * (2.0 / (rising * falling))


@inner
def _softmax_terms(y: Floats, scores: Floats, start: int, odds: Floats, all_odds: Floats, losses: Floats) -> None:
    """For the rows of classes-by-rows scores from `start` on: each class's odds, their sum, and the loss."""
    highest = losses
    for row in range(len(y)):
        highest[row], all_odds[row] = -np.inf, 0.0
    for label in range(len(scores)):
        own = scores[label][start:]
        for row in range(len(y)):
            highest[row] = max(highest[row], own[row])
    for label in range(len(scores)):
        own, own_odds = scores[label][start:], odds[label]
        for row in range(len(y)):
            own_odds[row] = exp(own[row] - highest[row])
            all_odds[row] += own_odds[row]
    for row in range(len(y)):
        losses[row] = highest[row] + math.log(all_odds[row]) - scores[int(y[row]), start + row]
