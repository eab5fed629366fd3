"""Fit a boosted model, with early stopping to choose the number of rounds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.boosting.backend import BoostingData, BoostingRun
from haogua.algorithms.boosting.boosted_trees import ROUNDS_TO_SHOW, BoostedTrees, best_round, score_factor
from haogua.algorithms.boosting.losses import GAMMA, TWEEDIE, Loss
from haogua.algorithms.boosting.rounds import BoostingParams, Constraints, Origin, Round, boost, run_config
from haogua.algorithms.boosting.starting_scores import best_constant
from haogua.algorithms.boosting.target_stats import SplitTotals, TargetStats, split_totals, units_for
from haogua.algorithms.boosting.validation_rows import ValidationRows, ValidationTable
from haogua.algorithms.boosting.validation_splits import RowDependence, ValidationMask, no_validation, plan_splits
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.tree.histogram.fixed_point import round_sum
from haogua.algorithms.tree.model.flat import Trees

_MAX_ROWS_TO_SHOW = 50
_Splits = dict[ValidationMask, SplitTotals]
RoundScorer: TypeAlias = Callable[[Round], tuple[float, float]]
"""Takes a run's rounds in turn, and scores its training rows and its held-out rows, which may be none: NaN."""


class EarlyStopping(NamedTuple):
    """With `refit`, held-out rows only choose the number of rounds, and the model is then fitted on all rows."""

    validation_fraction: float | None
    """With None, the rounds are judged on the validation table, or else on the training rows."""
    patience: int
    tolerance: float
    refit: bool
    dependence: RowDependence


class RoundReport(NamedTuple):
    """What a callback is told after a round. The scores are the entries of `train_score_` and `validation_score_`."""

    round: int
    train_score: float
    validation_score: float | None
    candidate: int
    """Counts the settings that are tried, each from the first round."""


class Scoring(NamedTuple):
    name: str
    for_split: Callable[[ValidationMask], RoundScorer]


class Monitor(NamedTuple):
    """How the rounds are judged, and who hears of them. If `on_round` returns True, no more rounds are tried."""

    validation: ValidationTable | None = None
    scoring: Scoring | None = None
    on_round: Callable[[RoundReport], bool] | None = None


class _Pass(NamedTuple):
    """One pass through the rounds. Its curves have a column for the training rows and, if any, the held-out rows."""

    losses: Floats
    scores: Floats
    rounds: list[Round]
    was_stopped: bool


def fit_boosted(
    rows: BoostingData,
    stats: TargetStats,
    loss: Loss,
    options: list[BoostingParams],
    constraints: Constraints,
    min_level_weight: float,
    max_rounds: int,
    stopping: EarlyStopping | None,
    seed: int,
    monitor: Monitor,
    n_earlier: int = 0,
) -> BoostedTrees:
    """Fit with the one of `options` whose validation score is best, or without validation rows the last.

    On a warm start, the scores after `n_earlier` rounds are in the offsets, and only the new rounds are returned.
    """
    units = units_for(rows, stats, loss, rows.offsets)

    def start(
        params: BoostingParams, splits: _Splits, n_rounds: int, *, is_final: bool
    ) -> dict[BoostingRun, Iterator[Round]]:
        config = run_config(params, constraints, min_level_weight, loss, units, rows.n_rows)
        n_shown = ROUNDS_TO_SHOW if is_final and rows.n_rows <= _MAX_ROWS_TO_SHOW else 0
        validation = monitor.validation and ValidationRows(monitor.validation, config)
        keeps_trees, passes = is_final or monitor.scoring is not None, dict[BoostingRun, Iterator[Round]]()
        for run, (mask, totals) in zip(rows.start_runs(list(splits), config), splits.items(), strict=True):
            scores = np.zeros(loss.n_scores) if n_earlier else best_constant(rows, mask, loss)
            origin = Origin(scores, seed + len(passes), n_earlier)
            passes[run] = boost(run, config, totals, origin, validation, n_rounds, n_shown, keeps_trees=keeps_trees)
        return passes

    def whole_table() -> _Splits:
        return {no_validation: split_totals(rows, stats, no_validation)}

    splits = _usable_splits(rows, stats, stopping, seed)
    if stopping and stopping.validation_fraction and not splits:
        stopping = None
    refit = bool(splits and stopping and stopping.refit)
    validates = bool(stopping and (splits or monitor.validation))
    options, tried, judged = options if validates else options[-1:], list[_Pass](), splits or whole_table()
    for params in options:
        runs = list(start(params, judged, max_rounds, is_final=not refit).values())
        scorers = [monitor.scoring.for_split(mask) for mask in judged] if monitor.scoring else []
        report = _reporter(monitor, n_earlier, len(tried))
        tried.append(_run_pass(runs, scorers, loss, max_rounds, stopping, report, keeps_rounds=not refit))
        if tried[-1].was_stopped:
            break
    best = int(np.argmax([own.scores[1:, -1].max() for own in tried]))
    (losses, scores, kept, _), params = tried[best], options[best]
    n_rounds = best_round(scores[:, 1]) if validates else len(scores) - 1
    shift = 0.0
    if refit:
        n_rounds = min(max_rounds, round(n_rounds * 1.1))  # more rows support a few more rounds
        ((run, rounds),) = start(params, whole_table(), n_rounds, is_final=True).items()
        kept = _run_pass([rounds], [], loss, n_rounds, None, None, keeps_rounds=True).rounds
        shift = _bias_correction(run) if loss.code in (GAMMA, TWEEDIE) else 0.0
    kept = kept[: n_rounds + 1]
    gradients = [each.gradients for each in kept[:n_rounds] if each.gradients is not None]
    scores = scores if monitor.scoring else scores[:0]
    return BoostedTrees(
        loss.code,
        params,
        kept[0].start + shift,
        Trees.join([tree for each in kept for tree in each.trees]),
        np.sum([each.gain_by_feature for each in kept], axis=0),
        losses[:, 0].copy(),
        losses[:, 1:].flatten(),
        refit,
        np.array(gradients) if gradients else np.empty((0, loss.n_scores, 0)),
        np.concatenate(rows.map_shards(lambda shard, _: shard.y)) if gradients else np.empty(0),
        power=loss.power if loss.code == TWEEDIE else None,
        has_loss_function=loss.function is not None,
        scoring=monitor.scoring.name if monitor.scoring else None,
        training_scores=scores[:, 0].copy(),
        held_out_scores=scores[:, 1:].flatten(),
        stopped_early=stopping is not None,
        split_seed=seed if splits and not refit else None,
        directions=constraints.directions,
        interactions=constraints.interactions,
    )


def _bias_correction(run: BoostingRun) -> float:
    """The shift of the raw scores that makes the predictions add up to the targets, which actuaries call balance.

    The gamma and Tweedie losses balance relative errors, and on skewed amounts their trees predict too low a total.
    """
    observed, predicted = map(round_sum, run.totals().tolist())
    return float(np.log(observed / predicted)) if observed > 0 and 0 < predicted < np.inf else 0.0


def _usable_splits(rows: BoostingData, stats: TargetStats, stopping: EarlyStopping | None, seed: int) -> _Splits:
    if not (stopping and (fraction := stopping.validation_fraction)):
        return {}
    masks = plan_splits(rows, stopping.dependence, stats.class_sizes, fraction, stopping.refit, seed)
    splits = {mask: split_totals(rows, stats, mask) for mask in masks}
    return {mask: totals for mask, totals in splits.items() if totals.training_weight and totals.held_out_weight}


def _reporter(monitor: Monitor, n_earlier: int, candidate: int) -> Callable[[int, list[float]], bool] | None:
    if not (on_round := monitor.on_round):
        return None
    return lambda number, scores: on_round(
        RoundReport(n_earlier + number, scores[0], scores[1] if len(scores) > 1 else None, candidate)
    )


def _run_pass(
    runs: list[Iterator[Round]],
    scorers: list[RoundScorer],
    loss: Loss,
    max_rounds: int,
    stopping: EarlyStopping | None,
    report: Callable[[int, list[float]], bool] | None,
    *,
    keeps_rounds: bool,
) -> _Pass:
    """Boost the validation splits in step, and judge each round by their mean score."""
    losses, scores, kept, best, was_stopped = [], list[list[float]](), list[Round](), 0, False
    factor = score_factor(loss.spec, loss.function is not None)
    for number, latest in enumerate(zip(*runs, strict=True)):
        report_step(number, max_rounds)
        kept += latest if keeps_rounds else []
        width = 1 if latest[0].held_out_loss is None else 2
        losses.append(_means([(each.training_loss, each.held_out_loss or 0.0) for each in latest])[:width])
        if scorers:
            scores.append(_means([scorer(each) for scorer, each in zip(scorers, latest, strict=True)])[:width])
        else:
            scores.append([factor * own for own in losses[-1]])
        if was_stopped := bool(number and report and report(number, scores[-1])):
            break
        if stopping:
            first, highest = scores[0][-1], scores[best][-1]
            # A score such as R² starts near 0, and is then measured by how far it has risen.
            if scores[-1][-1] > highest + stopping.tolerance * max(abs(first), highest - first):
                best = number
            if number - best >= stopping.patience:
                break
    return _Pass(np.array(losses), np.array(scores), kept, was_stopped)


def _means(pairs: list[tuple[float, float]]) -> list[float]:
    return [sum(own) / len(pairs) for own in zip(*pairs, strict=True)]
