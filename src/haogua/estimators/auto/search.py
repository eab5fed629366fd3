"""Model search by racing (Maron and Moore, 1994): candidates share the folds, and clear losers are dropped early.

The stages come from `validation/racing_stages.py`, and the rules from `validation/racing_rules.py`. The winner is then
refitted on all rows.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.data.splits import Split
from haogua.algorithms.runtime.progress import current_callbacks, report_step, using_callbacks
from haogua.algorithms.runtime.threads import map_in_order
from haogua.distributed.tasks import cluster_map, has_cluster
from haogua.errors import HaoguaError, InputError
from haogua.estimators.auto.candidates import Candidate
from haogua.estimators.auto.families import averaged_over_seeds
from haogua.estimators.base.members import Member, fit_member
from haogua.estimators.base.training import Training
from haogua.validation.folds import Positions
from haogua.validation.objectives import Objective
from haogua.validation.racing_rules import Blend, HeldOut, PairedComparison
from haogua.validation.racing_stages import Stage
from haogua.validation.search_results import CandidateResult, Status, ValidationScore

_SEARCH_SHARE_OF_THE_TIME = 0.7
_MAX_ERROR_LENGTH = 300
# Between these sizes whole fits run in parallel. Smaller ones would only wait for the GIL, and larger ones keep the
# threads busy by themselves.
_PARALLEL_FIT_CELLS = range(4000, 1_000_000)


class _OutOfTimeError(Exception):
    pass


@dataclass
class CandidateState:
    """A candidate's progress. The baseline has no estimator."""

    candidate: Candidate
    predictions: dict[int, Floats] = field(default_factory=dict)
    member: Member | None = None
    """Its fit on the most rows so far."""
    rows_learned: int = 0
    result: ValidationScore | None = None
    status: Status | None = None
    error: tuple[str, str] | None = None

    def estimator_for(self, fold: int) -> Any:
        estimator, tuned_params = self.candidate.estimator, self.candidate.tuned_params
        if fold and tuned_params and self.member:
            return clone(estimator).set_params(**tuned_params(self.member.model))
        return estimator

    def summary(self) -> CandidateResult:
        assert self.status is not None
        return CandidateResult(self.candidate.name, self.candidate.variant, self.status, self.result, self.error)


class SearchResult(NamedTuple):
    chosen: list[CandidateState]
    weights: Floats
    predictions: Floats
    """The winner's out-of-fold predictions, for the rows of `comparison`."""
    comparison: PairedComparison
    best: CandidateState
    blend: ValidationScore | None
    n_folds: int


def baseline_prediction(training: Training, rows: Positions, metric: str) -> Floats:
    """The baseline's prediction: the class priors, the mean, or for MAE the median."""
    y, weights = training.y[rows], training.weights[rows]
    if labels := training.target.labels:
        return np.asarray(np.bincount(y.astype(np.intp), weights, len(labels)) / weights.sum())
    return np.array([weighted_quantile(y, weights, 0.5) if metric == "mae" else np.average(y, weights=weights)])


@dataclass
class ModelSearch:
    training: Training
    groups: Positions
    objective: Objective
    threshold: float | None
    seed: int
    n_threads: int
    time_limit: float | None
    started: float
    n_seeds: int = 1
    """How many fits, with different seeds, are averaged for each boosted or neural member of a blend."""
    out_of_time: bool = False
    _held_out: dict[int, Positions] = field(default_factory=dict)

    def run(self, states: list[CandidateState], stages: Sequence[Stage]) -> SearchResult:
        """Give each candidate its final status, and refit the chosen ones on all rows if time allows."""
        for number, stage in enumerate(stages):
            report_step(number, len(stages) + 1)
            self._run_stage(_active(states), stage)
            if self.out_of_time or number == len(stages) - 1:
                break
            on_a_sample = stages[number + 1].keys() == stage.keys()
            self._drop_losers(_active(states), on_a_sample)
            # One model left beside the baseline has won. More folds still help to set a threshold, or an interval.
            if not on_a_sample and len(_active(states)) <= 2 and len(self.training.target.labels) > 2:
                break
        report_step(len(stages), len(stages) + 1)
        result = self._decide(_active(states))
        self._refit(result.chosen, lambda state: state.candidate.estimator)
        if self.n_seeds > 1 and len(result.chosen) > 1:  # after the single fits, in case time runs out
            varying = [state for state in result.chosen if state.candidate.gains_from_seeds]
            self._refit(varying, lambda state: averaged_over_seeds(state.candidate.estimator, self.n_seeds))
        return result

    def _run_stage(self, states: list[CandidateState], stage: Stage) -> None:
        self._held_out |= {fold: split.held_out for fold, split in stage.items()}
        # Order the fits in case time runs out: the first model, which is quick, and then the likeliest winners.
        first, *others = states[1:] or states
        others.sort(key=lambda each: (each.result.gap if each.result else 0, each.candidate.rank))
        jobs = [(state, fold) for state in [states[0], first, *others][: len(states)] for fold in stage]
        n_cells = len(next(iter(stage.values())).training) * self.training.table.values.shape[1]
        width = min(self.n_threads, len(jobs)) if n_cells in _PARALLEL_FIT_CELLS else 1

        def task_of(state: CandidateState, fold: int) -> tuple[Any, Split, float]:
            must_finish = state is states[0] or (state is first and not state.predictions)
            deadline = math.inf if must_finish else self._deadline(_SEARCH_SHARE_OF_THE_TIME)
            return state.estimator_for(fold), stage[fold], deadline

        def attempt(task: tuple[Any, Split, float]) -> tuple[Member | None, Floats] | Exception:
            estimator, split, deadline = task
            try:
                return self._fit_and_predict(estimator, split, n_threads, deadline)
            except Exception as error:  # whatever one candidate does, the others go on
                return error

        tasks, n_threads = [task_of(*job) for job in jobs], 1 if has_cluster() else self.n_threads // width
        with cluster_map(attempt) as spread:
            outcomes = list(spread(tasks) if has_cluster() else map_in_order(attempt, tasks, width))
        for (state, fold), outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, _OutOfTimeError):
                self.out_of_time = True
            elif isinstance(outcome, Exception):
                state.status, state.error = "failed", _error_texts(outcome)
            else:
                member, state.predictions[fold] = outcome
                if (member or state is states[0]) and len(stage[fold].training) > state.rows_learned:
                    state.member, state.rows_learned = member, len(stage[fold].training)
        for state in states:
            if not state.predictions and state.status is None:
                state.status = "out_of_time"

    def _fit_and_predict(
        self, estimator: Any, split: Split, n_threads: int, deadline: float
    ) -> tuple[Member | None, Floats]:
        training = self.training
        if estimator is None or np.ptp(training.y[split.training]) == 0:
            prediction = baseline_prediction(training, split.training, self.objective.metric)
            return None, np.tile(prediction, (len(split.held_out), 1))
        member = self._fit(estimator, split.training, n_threads, deadline)
        predictions = member.outputs(training.table.take(split.held_out), training.target)
        if not np.isfinite(predictions).all():
            raise InputError("auto.not_finite")
        return member, predictions

    def _fit(self, estimator: Any, rows: Positions | None, n_threads: int, deadline: float) -> Member:
        def check_the_time(done: float = 0, total: float = 0) -> None:
            if time.time() > deadline:  # the one clock that a cluster's machines share
                raise _OutOfTimeError

        check_the_time()
        table, y, metadata = self.training.table, self.training.y, self.training.metadata
        if rows is not None:
            table, y, metadata = table.take(rows), y[rows], metadata.take(rows)
        with using_callbacks(replace(current_callbacks(), on_step=check_the_time)):
            return fit_member(estimator, table, self.training.target, y, metadata, self.seed, n_threads)

    def _deadline(self, share: float) -> float:
        return math.inf if self.time_limit is None else self.started + share * self.time_limit

    def _compare(self, states: list[CandidateState]) -> tuple[PairedComparison, int]:
        """Compare the candidates on the folds that all of them have finished. Also return the number of folds."""
        folds = [fold for fold in self._held_out if all(fold in state.predictions for state in states)]
        rows = np.concatenate([self._held_out[fold] for fold in folds])
        predictions = np.array([np.concatenate([state.predictions[fold] for fold in folds]) for state in states])
        held_out = HeldOut(self.training.y[rows], self.training.weights[rows], self.groups[rows])
        comparison = PairedComparison(predictions, held_out, self.objective, self.threshold, self.seed)
        for state, score, gap in zip(states, comparison.scores, comparison.gaps, strict=True):
            state.result = ValidationScore(float(score), *gap, len(rows), state.rows_learned)
        return comparison, len(folds)

    def _drop_losers(self, states: list[CandidateState], on_a_sample: bool) -> None:
        survivors = self._compare(states)[0].survivors()
        for place, state in enumerate(states):
            # Boosting gains most from more rows, so a sample says little about it.
            if place not in survivors and not (on_a_sample and state.candidate.name == "boosting"):
                state.status, state.member = "dropped", None

    def _decide(self, states: list[CandidateState]) -> SearchResult:
        comparison, n_folds = self._compare(states)
        tied, blend, best = comparison.as_good_as_the_best(), comparison.blend(), states[comparison.best]
        for place, state in enumerate(states):
            state.status = "tied" if place in tied else "behind"
        status: Status = "won"
        if (winner := comparison.single_winner(blend, [state.candidate.is_simple for state in states])) is None:
            assert blend is not None
            status, weights, predictions = "blended", blend.weights, blend.predictions
        else:
            weights, predictions = np.eye(len(states))[winner], comparison.predictions[winner]
        places = np.flatnonzero(weights)
        chosen = [states[place] for place in places]
        for state in chosen:
            state.status = status
        return SearchResult(chosen, weights[places], predictions, comparison, best, _result_of(blend, best), n_folds)

    def _refit(self, chosen: list[CandidateState], estimator_of: Callable[[CandidateState], Any]) -> None:
        """Refit on all rows. A model that runs out of time or memory keeps its fit from the search."""
        for state in chosen:
            if state.candidate.estimator is None:
                continue
            try:
                deadline = self._deadline(1) if state.member else math.inf
                state.member = self._fit(estimator_of(state), None, self.n_threads, deadline)
                state.rows_learned = len(self.training.y)
            except _OutOfTimeError:
                self.out_of_time = True
            except Exception as error:
                if state.member is None:
                    raise
                state.error = _error_texts(error)


def _active(states: list[CandidateState]) -> list[CandidateState]:
    return [state for state in states if state.status is None]


def _result_of(blend: Blend | None, best: CandidateState) -> ValidationScore | None:
    if blend is None or best.result is None:
        return None
    return replace(best.result, score=blend.score, gap=blend.gap.size, standard_error=blend.gap.noise)


def _error_texts(error: Exception) -> tuple[str, str]:
    if isinstance(error, HaoguaError):
        return error.phrase.say("en"), error.phrase.say("zh")
    text = " ".join(f"{type(error).__name__}: {error}".split())[:_MAX_ERROR_LENGTH]
    return text, text
