"""Fitting a scorecard: bin, select, regress, and scale to points."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.parts import one_shard
from haogua.algorithms.linear.logistic import LogisticParams, fit_logistic
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import map_in_order, threads_for
from haogua.algorithms.scorecard.binning import Bins, Limits, Request, Sample, bin_feature
from haogua.algorithms.scorecard.card import Characteristic, Outcome, Scale, Scorecard

_C = 1.0  # a slight L2 penalty, which keeps the coefficients finite where a bin separates the classes
_MIN_Z = 1.0  # the Wald statistic that a column needs; 1.64 cost held-out AUC
_STEPS_PER_CELL = 60


class Selection(NamedTuple):
    min_iv: float
    max_correlation: float


@one_blas_thread()
def fit_scorecard(
    cells_of: Callable[[int], NDArray[Any]],
    level_counts: Integers,
    y: Floats,
    weights: Floats,
    are_sampling_weights: bool,
    bad_class: int,
    requests: Mapping[int, Request],
    limits: Limits,
    selection: Selection,
    scale: Scale,
    n_threads: int,
) -> Scorecard:
    """Only the features in `requests` are considered. Those with fixed bins face no test but that of the sign."""
    is_bad = y == bad_class
    weights = as_counts(weights, is_bad)
    totals = np.bincount(is_bad, weights, 2).astype(np.float64)
    # Kish's effective sample size of each class, over its weight.
    worth = totals / np.bincount(is_bad, weights**2, 2) if are_sampling_weights else np.ones(2)
    sample = Sample(is_bad, weights, totals, (float(worth[0]), float(worth[1])))

    def binned(feature: int) -> tuple[Bins, Integers]:
        bins, rows = bin_feature(cells_of(feature), int(level_counts[feature]), sample, requests[feature], limits)
        return bins, rows.astype(np.min_scalar_type(len(bins.woe)))

    threads = threads_for(_STEPS_PER_CELL * len(y) * len(requests), n_threads)
    found = dict(zip(requests, map_in_order(binned, requests, threads), strict=True))
    iv = {feature: round(float(bins.information_values.sum()), 9) for feature, (bins, _) in found.items()}
    card = {}
    for feature in sorted(found, key=lambda feature: -iv[feature]):
        bins, is_weak = found[feature][0], iv[feature] < selection.min_iv and not requests[feature].is_fixed
        outcome: Outcome = "one_bin" if iv[feature] <= 0 else "weak" if is_weak else "kept"
        card[feature] = Characteristic(feature, bins, outcome, 0.0, np.zeros(len(bins.woe), np.int64))

    features = [feature for feature, one in card.items() if one.outcome == "kept"]
    features.sort(key=lambda feature: not requests[feature].is_fixed)
    is_fixed = [requests[feature].is_fixed for feature in features]
    rows, sample = _distinct_rows([found[feature] for feature in features], sample)
    woe = np.empty((len(features), len(rows)))
    for own, (bins, of_rows) in zip(woe, map(found.__getitem__, features), strict=True):
        bins.woe.take(of_rows[rows], out=own)
    rivals = _rivals(woe, sample.weights, selection.max_correlation, is_fixed)
    for place, rival in rivals.items():
        card[features[place]] = replace(card[features[place]], outcome="correlated", rival=features[rival])
    places = [place for place in range(len(features)) if place not in rivals]
    intercept, coefficients, dropped = _regress(woe, places, sample, is_fixed, n_threads)
    for place, coefficient in coefficients.items():
        card[features[place]] = replace(card[features[place]], coefficient=coefficient)
    for place, outcome in dropped.items():
        card[features[place]] = replace(card[features[place]], outcome=outcome)
    return Scorecard(tuple(card.values()), bad_class, intercept, scale).with_points()


def as_counts(weights: Floats, is_bad: Flags) -> Floats:
    """Scale the weights up, if need be, until each class's average at least 1.

    Where the good rows were sampled, weights that average 1 would count each bad row as only a part of one.
    """
    return np.asarray(weights / min(1.0, *(weights[rows].mean() for rows in (is_bad, ~is_bad) if rows.any())))


def _distinct_rows(binned: list[tuple[Bins, Integers]], sample: Sample) -> tuple[Integers, Sample]:
    """One row for each combination of bins and class, with the weight of all that have it."""
    if math.prod(len(bins.woe) for bins, _ in binned) >= 2**62:
        return np.arange(len(sample.weights)), sample
    keys = sample.is_bad.astype(np.int64)
    for bins, of_rows in binned:
        keys *= len(bins.woe)
        keys += of_rows
    order = keys.argsort()
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    rows, weights = order[starts], np.add.reduceat(sample.weights[order], starts)
    return rows, sample._replace(is_bad=sample.is_bad[rows], weights=weights)


def _rivals(woe: Floats, weights: Floats, max_correlation: float, is_fixed: list[bool]) -> dict[int, int]:
    """For each row of `woe` that is too correlated with an earlier one that stays, that earlier one."""
    shares = weights / weights.sum()
    centred = woe - (woe @ shares)[:, None]
    centred *= np.sqrt(shares)
    covariances = centred @ centred.T
    spreads = np.sqrt(covariances.diagonal())
    correlations = (np.abs(covariances) / spreads / spreads[:, None]).round(9)
    rivals, staying = {}, list[int]()
    for place, own in enumerate(correlations):
        if not is_fixed[place] and own[staying].max(initial=0) > max_correlation:
            rivals[place] = staying[own[staying].argmax()]
        else:
            staying.append(place)
    return rivals


def _regress(
    woe: Floats, places: list[int], sample: Sample, is_fixed: list[bool], n_threads: int
) -> tuple[float, dict[int, float], dict[int, Outcome]]:
    """Logistic regression on these rows of `woe`, with backward elimination: intercept, coefficients, dropped."""
    dropped, y = dict[int, Outcome](), sample.is_bad.astype(np.float64)
    prior = float(np.log(sample.totals[1] / sample.totals[0]))
    terms = np.r_[prior, np.full(len(places), 1 / np.sqrt(len(places) or 1))]  # exact for one column, and near for more
    while places:
        design = np.ascontiguousarray(woe[places].T)
        params = LogisticParams(_C, np.ones(len(places)), True, "newton", 1e-6, 100, n_threads)
        terms = fit_logistic(one_shard(design, sample.weights, y), 2, params, terms[None]).terms[0]
        covariance, n_fitted = _covariance(design, terms, sample), len(places)
        # Between refits, each removal is applied to the quadratic approximation (Lawless and Singhal, 1978).
        while places:
            z = terms[1:] / np.sqrt(covariance.diagonal()[1:])
            min_z = np.array([0 if is_fixed[place] else _MIN_Z for place in places])
            fails = z <= min_z
            if not fails.any():
                break
            # A position among the terms, after the intercept. Of a tie it is the later, which is less informative.
            worst = len(places) - int(np.where(fails, z.round(9), np.inf)[::-1].argmin())
            dropped[places.pop(worst - 1)] = "wrong_sign" if z[worst - 1] < -min_z[worst - 1] else "adds_little"
            along, others = covariance[worst] / covariance[worst, worst], np.arange(len(terms)) != worst
            terms = (terms - along * terms[worst])[others]
            covariance = (covariance - np.outer(along, covariance[worst]))[np.ix_(others, others)]
        if len(places) == n_fitted:
            return float(terms[0]), dict(zip(places, terms[1:].tolist(), strict=True)), dropped
    return prior, {}, dropped


def _covariance(design: Floats, terms: Floats, sample: Sample) -> Floats:
    """Of the intercept and the coefficients: the inverse Hessian of the penalised loss, at the effective weights."""
    good, bad = sample.worth
    weights = sample.weights * np.where(sample.is_bad, bad, good)
    chances = expit(terms[0] + np.log(bad / good) + design @ terms[1:])
    roots = np.sqrt(weights * chances * (1 - chances))
    weighted = np.column_stack([roots, design * roots[:, None]])
    return np.asarray(np.linalg.pinv(weighted.T @ weighted + np.diag(np.arange(len(terms)) > 0) / _C, hermitian=True))
