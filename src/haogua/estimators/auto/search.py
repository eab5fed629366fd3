"""Running a comparison: every candidate on the same folds, heat by heat, and then the winner on all rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.data.splits import Split
from haogua.algorithms.runtime.progress import current_callbacks, report_step, using_callbacks
from haogua.algorithms.runtime.threads import map_in_order
from haogua.distributed.tasks import is_spreading, spreading
from haogua.errors import HaoguaError, InputError
from haogua.estimators.auto.candidates import Candidate
from haogua.estimators.base.members import Member, fit_member
from haogua.estimators.base.training import Training
from haogua.validation.folds import Positions
from haogua.validation.objectives import Objective
from haogua.validation.racing_rules import Blend, HeldOut, Judgement
from haogua.validation.racing_stages import Heat
from haogua.validation.search_results import Entrant, Fate, Result

_SEARCH_SHARE_OF_THE_TIME = 0.7
_LONGEST_ERROR = 300
# Between these sizes whole fits run side by side. Smaller ones would only queue for the interpreter, and larger ones
# keep the threads busy by themselves.
_SIDE_BY_SIDE_CELLS = range(4000, 1_000_000)


class _OutOfTimeError(Exception):
    pass


@dataclass
class Runner:
    """A candidate's progress. The baseline has no estimator."""

    candidate: Candidate
    answers: dict[int, Floats] = field(default_factory=dict)
    member: Member | None = None
    """Its fit on the most rows so far."""
    rows_learned: int = 0
    result: Result | None = None
    fate: Fate | None = None
    error: tuple[str, str] | None = None

    def estimator_for(self, fold: int) -> Any:
        estimator, settled = self.candidate.estimator, self.candidate.settled
        if fold and settled and self.member:
            return clone(estimator).set_params(**settled(self.member.model))
        return estimator

    def entrant(self) -> Entrant:
        assert self.fate is not None
        return Entrant(self.candidate.name, self.candidate.variant, self.fate, self.result, self.error)


class Finish(NamedTuple):
    chosen: list[Runner]
    says: Floats
    answers: Floats
    """The winner's, for the held-out rows of `judgement`."""
    judgement: Judgement
    best: Runner
    blend: Result | None
    n_folds: int


def constant_answer(training: Training, rows: Positions, metric: str) -> Floats:
    """The baseline: the classes' shares, the mean, or for plain misses the median."""
    y, weights = training.y[rows], training.weights[rows]
    if labels := training.target.labels:
        return np.asarray(np.bincount(y.astype(np.intp), weights, len(labels)) / weights.sum())
    return np.array([weighted_quantile(y, weights, 0.5) if metric == "mae" else np.average(y, weights=weights)])


@dataclass
class Race:
    training: Training
    groups: Positions
    objective: Objective
    threshold: float | None
    seed: int
    n_threads: int
    time_limit: float | None
    started: float
    out_of_time: bool = False
    _held_out: dict[int, Positions] = field(default_factory=dict)

    def run(self, runners: list[Runner], heats: Sequence[Heat]) -> Finish:
        """Give each runner its fate, and leave the chosen ones fitted on all rows if time allows."""
        for number, heat in enumerate(heats):
            report_step(number, len(heats) + 1)
            self._run_heat(_running(runners), heat)
            if self.out_of_time or number == len(heats) - 1:
                break
            on_a_sample = heats[number + 1].keys() == heat.keys()
            self._drop_losers(_running(runners), on_a_sample)
            # A lone model has won. But between two classes, more held-out rows still serve its threshold.
            if not on_a_sample and len(_running(runners)) <= 2 and len(self.training.target.labels) != 2:
                break
        report_step(len(heats), len(heats) + 1)
        finish = self._decide(_running(runners))
        self._refit(finish.chosen)
        return finish

    def _run_heat(self, runners: list[Runner], heat: Heat) -> None:
        self._held_out |= {fold: split.held_out for fold, split in heat.items()}
        # In case time runs out: the first model, which is quick, then the likeliest winners.
        first, *others = runners[1:] or runners
        others.sort(key=lambda each: (each.result.gap if each.result else 0, each.candidate.name != "boosting"))
        jobs = [(runner, fold) for runner in [runners[0], first, *others][: len(runners)] for fold in heat]
        side_by_side = len(next(iter(heat.values())).training) * self.training.table.values.shape[1]
        width = min(self.n_threads, len(jobs)) if side_by_side in _SIDE_BY_SIDE_CELLS else 1

        def task_of(runner: Runner, fold: int) -> tuple[Any, Split, float]:
            must_finish = runner is runners[0] or (runner is first and not runner.answers)
            deadline = math.inf if must_finish else self._deadline(_SEARCH_SHARE_OF_THE_TIME)
            return runner.estimator_for(fold), heat[fold], deadline

        def attempt(task: tuple[Any, Split, float]) -> tuple[Member | None, Floats] | Exception:
            estimator, split, deadline = task
            try:
                return self._fit_and_ask(estimator, split, n_threads, deadline)
            except Exception as error:  # whatever one candidate does, the others go on
                return error

        tasks, n_threads = [task_of(*job) for job in jobs], 1 if is_spreading() else self.n_threads // width
        with spreading(attempt) as spread:
            outcomes = list(spread(tasks) if is_spreading() else map_in_order(attempt, tasks, width))
        for (runner, fold), outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, _OutOfTimeError):
                self.out_of_time = True
            elif isinstance(outcome, Exception):
                runner.fate, runner.error = "failed", _in_words(outcome)
            else:
                member, runner.answers[fold] = outcome
                if (member or runner is runners[0]) and len(heat[fold].training) > runner.rows_learned:
                    runner.member, runner.rows_learned = member, len(heat[fold].training)
        for runner in runners:
            if not runner.answers and runner.fate is None:
                runner.fate = "out_of_time"

    def _fit_and_ask(
        self, estimator: Any, split: Split, n_threads: int, deadline: float
    ) -> tuple[Member | None, Floats]:
        training = self.training
        if estimator is None or np.ptp(training.y[split.training]) == 0:
            answer = constant_answer(training, split.training, self.objective.metric)
            return None, np.tile(answer, (len(split.held_out), 1))
        member = self._fit(estimator, split.training, n_threads, deadline)
        answers = member.answers(training.table.take(split.held_out), training.target)
        if not np.isfinite(answers).all():
            raise InputError("auto.not_finite")
        return member, answers

    def _fit(self, estimator: Any, rows: Positions | None, n_threads: int, deadline: float) -> Member:
        def check_the_time(done: int = 0, total: int = 0) -> None:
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

    def _judge(self, runners: list[Runner]) -> tuple[Judgement, int]:
        """On the folds that all of them have finished, whose number is returned too."""
        folds = [fold for fold in self._held_out if all(fold in runner.answers for runner in runners)]
        rows = np.concatenate([self._held_out[fold] for fold in folds])
        answers = np.array([np.concatenate([runner.answers[fold] for fold in folds]) for runner in runners])
        held_out = HeldOut(self.training.y[rows], self.training.weights[rows], self.groups[rows])
        judgement = Judgement(answers, held_out, self.objective, self.threshold, self.seed)
        for runner, score, gap in zip(runners, judgement.scores, judgement.gaps, strict=True):
            runner.result = Result(float(score), *gap, len(rows), runner.rows_learned)
        return judgement, len(folds)

    def _drop_losers(self, runners: list[Runner], on_a_sample: bool) -> None:
        survivors = self._judge(runners)[0].survivors()
        for place, runner in enumerate(runners):
            # Boosting gains most from more rows, so a sample says little about it.
            if place not in survivors and not (on_a_sample and runner.candidate.name == "boosting"):
                runner.fate, runner.member = "dropped", None

    def _decide(self, runners: list[Runner]) -> Finish:
        judgement, n_folds = self._judge(runners)
        tied, blend, best = judgement.as_good_as_the_best(), judgement.blend(), runners[judgement.best]
        for place, runner in enumerate(runners):
            runner.fate = "tied" if place in tied else "behind"
        fate: Fate
        if blend is not None and blend.is_clearly_better:
            places, says, answers, fate = np.flatnonzero(blend.says), blend.says, blend.answers, "blended"
        else:
            places, says, answers, fate = np.array(tied[:1]), np.ones(len(runners)), judgement.answers[tied[0]], "won"
        chosen = [runners[place] for place in places]
        for runner in chosen:
            runner.fate = fate
        return Finish(chosen, says[places], answers, judgement, best, _result_of(blend, best), n_folds)

    def _refit(self, chosen: list[Runner]) -> None:
        """One that can't be fitted on all rows, for lack of time or of memory, keeps its fit from the comparison."""
        for runner in chosen:
            if runner.candidate.estimator is None:
                continue
            try:
                deadline = self._deadline(1) if runner.member else math.inf
                runner.member = self._fit(runner.candidate.estimator, None, self.n_threads, deadline)
                runner.rows_learned = len(self.training.y)
            except _OutOfTimeError:
                self.out_of_time = True
            except Exception as error:
                if runner.member is None:
                    raise
                runner.error = _in_words(error)


def _running(runners: list[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.fate is None]


def _result_of(blend: Blend | None, best: Runner) -> Result | None:
    if blend is None or best.result is None:
        return None
    return replace(best.result, score=blend.score, gap=blend.gap.size, noise=blend.gap.noise)


def _in_words(error: Exception) -> tuple[str, str]:
    if isinstance(error, HaoguaError):
        return error.phrase.say("en"), error.phrase.say("zh")
    text = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_ERROR]
    return text, text
