"""`AutoClassifier` and `AutoRegressor`: automatic model selection by racing and the one-standard-error rule."""

import time
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self, cast, get_args

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.ensemble.stacking import blend
from haogua.algorithms.preprocessing.resampling import ResampleMethod
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, quietly, warn
from haogua.estimators.auto.candidates import Candidate, candidates_for, constrained
from haogua.estimators.auto.exportable import ROOM
from haogua.estimators.auto.search import CandidateState, ModelSearch, SearchResult, baseline_prediction
from haogua.estimators.base.constraints import INTERACTION_CST, MONOTONIC_CST, interaction_sets, monotonic_directions
from haogua.estimators.base.estimator import DecisionThreshold, Learned, count_classes
from haogua.estimators.base.intervals import check_level, conformal_interval, keep_held_out_errors
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member, is_pair
from haogua.estimators.base.parameters import AUTO, NONE, Allowed, one_of, real, seed_of, threads_of
from haogua.estimators.base.supervised import Classifier, Regressor, Supervised
from haogua.estimators.base.training import Training
from haogua.estimators.catalogue import estimator_class
from haogua.explain.auto.leaderboard import comparison_blocks, explain_choice, explain_row, failure, threshold_note
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.validation.decision_threshold import is_rare, tune_threshold
from haogua.validation.folds import make_folds
from haogua.validation.metrics import positive_class
from haogua.validation.objectives import CLASS_OBJECTIVES, NEED_A_THRESHOLD, NUMBER_OBJECTIVES, Objective
from haogua.validation.outcomes import Outcomes
from haogua.validation.racing_stages import plan_stages
from haogua.validation.search_results import CLASSIFIERS, REGRESSORS, Effort, FoldKind, Leaderboard, Metric, Threshold

# Log loss clips probabilities here, or the few rows where a tree predicts 0 would decide the comparison.
_MIN_PROBA = 1e-4
_MAX_BLEND_WEIGHT = 100
_SEEDS_AT_BEST = 4


@dataclass(frozen=True)
class AutoState:
    """The fitted state: a member for each chosen candidate. The baseline's is None, and it predicts `constant`."""

    leaderboard: Leaderboard = field(metadata={"stored_as": "standings"})
    members: list[Member | None]
    weights: Floats = field(metadata={"stored_as": "says"})
    constant: Floats
    threshold: Threshold | None
    n_rows: int
    rows_learned: list[int]
    """The number of training rows of each member: all of them, unless its refit was cut short."""


def _listed(names: tuple[str, ...], kind: Allowed) -> Allowed:
    def name_of(item: Any) -> Any:
        if is_pair(item) and kind.accepts(item[1]):
            return item[0]
        return item if isinstance(item, str) and item in names else None

    def accepts(items: Any) -> bool:
        given = list(map(name_of, items)) if isinstance(items, list | tuple) and items else [None]
        return all(isinstance(name, str) for name in given) and len({"baseline", "blend", *given}) == len(given) + 2

    listed = Allowed(accepts, Phrase("auto.candidates", names=list(map(repr, names)), kind=kind.description))
    return one_of(None, *ROOM) | listed


class _Auto(Supervised[AutoState]):
    state_type = AutoState
    _keeps_integers_apart = True
    _date_style = "calendar"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "effort": one_of(*get_args(Effort)),
        "time_limit": NONE | real("(0, inf)"),
        "monotonic_cst": MONOTONIC_CST,
        "interaction_cst": INTERACTION_CST,
    }

    metric: str
    effort: Effort
    time_limit: float | None
    candidates: Any
    monotonic_cst: Any
    interaction_cst: Any
    n_jobs: int | None
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Compare the candidates on held-out rows, and fit the winner on all rows.

        Rows with one value of `groups` are held out together. By default the groups are found: by a column such as a
        customer's id, or as duplicates and near-duplicates. With `times`, dates or numbers, each held-out period is
        predicted from the rows before it. The candidates hold rows out in the same way.
        """
        started = time.time()
        training = self._with_positive_class(self._training(X, y, sample_weight, groups, times))
        state, result = self._search(training, started)
        self._keep_for(X, training, state)
        if not training.target.labels:
            rows = result.comparison.rows
            keep_held_out_errors(self, result.predictions[:, 0], rows.truth, rows.weights, training.y)
        return self

    def refit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Return a copy whose winner, or whose blend's members, are fitted afresh on other rows, with no comparison.

        The weights, the threshold, the held-out errors and the comparison in `explain()` stay those of `fit`.
        """
        learned, other = self._learned, clone(self)
        training = other._training(X, y, sample_weight, groups, times)
        if training.target.labels != self._target.labels:
            raise InputError("auto.other_classes", classes=self._target.labels)
        training = replace(training, target=replace(training.target, positive=self._target.positive))
        rows, fitted = training.expand_frequency_weights(), learned.state
        data = rows.table, rows.target, rows.y, rows.metadata, seed_of(self.random_state), threads_of(self.n_jobs)
        with quietly():
            members = [member and fit_member(member.model, *data) for member in fitted.members]
        n_rows = len(rows.y)
        constant = baseline_prediction(rows, np.arange(n_rows), fitted.leaderboard.metric)
        state = replace(fitted, members=members, constant=constant, n_rows=n_rows, rows_learned=[n_rows] * len(members))
        other._keep_for(X, training, state)
        if errors := learned.held_out_errors:
            errors = replace(errors, is_nonnegative=bool(training.y.min() >= 0))
            other.learned_ = replace(other.learned_, held_out_errors=errors)
        return cast("Self", other)

    def explain(self) -> Working:
        """Show the comparison, why the winner won, and then the winner's own working."""
        fitted = self._learned.state
        workings = [member.explain() if member else None for member in fitted.members]
        return explain_choice(self.comparison_blocks(), fitted.leaderboard, workings)

    def comparison_blocks(self) -> list[Block]:
        """The first part of `explain()`, for a page that shows the winner's working elsewhere."""
        fitted = self._learned.state
        return comparison_blocks(
            fitted.leaderboard, fitted.weights, fitted.rows_learned, fitted.n_rows, self._tuned(), self._target
        )

    def threshold_note(self) -> Phrase | None:
        """The sentence that states the decision threshold, if there is one."""
        tuned = self._tuned()
        return threshold_note(tuned, self._learned.state.leaderboard, self._target) if tuned else None

    def explain_prediction(self, row: Any) -> Working:
        """Show the winner's reasons for one row or, for a blend, each member's and how they combine."""
        table, fitted = self._encode_row(row), self._learned.state
        workings = [member.explain(table) if member else None for member in fitted.members]
        predictions = self._member_predictions(table)[:, 0]
        combined = self._predictions(table)[0]
        return explain_row(
            fitted.leaderboard, fitted.weights, predictions, combined, workings, self._applied(), self._target
        )

    @available_if(lambda auto: hasattr(auto._sole_winner(), "contributions"))  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def contributions(self, X: Any) -> Floats:
        """The winner's Shapley values, where one model of trees won."""
        (member,) = filter(None, self._learned.state.members)
        return np.asarray(member.call("contributions", self._encode(X)))

    def _sole_winner(self) -> Any:
        """The one model that was kept, if it knows all the classes. Otherwise None."""
        if len(kept := self.estimators_) != 1 or self.winner_ == "blend":
            return None
        return kept[0] if len(getattr(kept[0], "classes_", ())) == len(self._target.labels) else None

    @property
    def winner_(self) -> str:
        """The name of the candidate that won, or "baseline" or "blend"."""
        leaderboard = self._learned.state.leaderboard
        return "blend" if leaderboard.is_blend else leaderboard.chosen[0].name

    @property
    def estimators_(self) -> list[Any]:
        """The fitted winner; or a blend's members; or nothing for the baseline."""
        return [member.model for member in self._learned.state.members if member]

    @property
    def weights_(self) -> Floats:
        """The weight of each of `estimators_`."""
        fitted = self._learned.state
        return fitted.weights[[member is not None for member in fitted.members]]

    @abstractmethod
    def _objective(self, training: Training) -> Objective: ...

    def _candidates(self, training: Training, metric: str, seed: int) -> list[Candidate]:
        schema, given = training.table.schema, {}
        if monotonic_directions(self.monotonic_cst, schema, len(training.target.labels)).any():
            given["monotonic_cst"] = self.monotonic_cst
        if len(interaction_sets(self.interaction_cst, schema)):
            given["interaction_cst"] = self.interaction_cst
        candidates = candidates_for(training, self.candidates, metric, self.effort, seed)
        candidates = [constrained(each, given) for each in candidates]
        if all(each.skip_reason == "no_constraints" for each in candidates):
            raise InputError("auto.none_keeps_constraints", names=list(given))
        return candidates

    def _given_threshold(self) -> float | None:
        return None

    def _choose_threshold(self, result: SearchResult, training: Training) -> Threshold | None:
        return None

    def _tuned(self) -> Threshold | None:
        """The search's own threshold, unless `set_threshold` has replaced it."""
        return None if self._learned.threshold else self._learned.state.threshold

    def _applied(self) -> Threshold | None:
        threshold = self._tuned()
        return threshold if threshold and threshold.origin != "suggested" else None

    def _with_positive_class(self, training: Training) -> Training:
        if len(training.target.labels) != 2:
            return training
        return replace(training, target=replace(training.target, positive=self._objective(training).positive))

    def _learn(self, training: Training) -> AutoState:
        return self._search(training, time.time())[0]

    def _search(self, training: Training, started: float) -> tuple[AutoState, SearchResult]:
        training = training.expand_frequency_weights()
        objective, seed, n_rows = self._objective(training), seed_of(self.random_state), len(training.y)
        if n_rows < 2:
            raise InputError("auto.one_row")
        relations = training.relations
        plan = make_folds(relations, training.y, stratify=bool(training.target.labels), seed=seed)
        if relations.times is not None and not plan.is_forward:  # an outer fold may be left with one period
            warn(HaoguaWarning("auto.shuffled_instead"), stacklevel=3)
        training = replace(training, metadata=replace(training.metadata, groups=plan.groups))
        candidates = [Candidate("baseline", None), *self._candidates(training, objective.metric, seed)]
        states = [CandidateState(candidate, status=candidate.skip_reason) for candidate in candidates]
        n_threads, given = threads_of(self.n_jobs), self._given_threshold()
        n_seeds = _SEEDS_AT_BEST if self.effort == "best" and not isinstance(self.candidates, str) else 1
        search = ModelSearch(
            training, plan.groups, objective, given, seed, n_threads, self.time_limit, started, n_seeds
        )
        # Warnings about single folds don't concern the user, and the winner's explanation has its own cautions.
        with quietly():
            result = search.run(states, plan_stages(plan, training.y, len(training.target.labels), self.effort, seed))

        summaries = [state.summary() for state in states]
        for note in (failure(candidate) for candidate in summaries if candidate.error):
            warn(HaoguaWarning(note.key, **note.fields), stacklevel=3)
        folds: FoldKind = "forward" if plan.is_forward else "shuffled" if relations.groups is None else "grouped"
        best = next(place for place, state in enumerate(states) if state is result.best)
        metric, beta = cast("Metric", result.comparison.objective.metric), objective.beta
        fitted = AutoState(
            Leaderboard(metric, beta, summaries, best, result.blend, result.n_folds, folds, search.out_of_time),
            [state.member for state in result.chosen],
            result.weights,
            baseline_prediction(training, np.arange(n_rows), metric),
            self._choose_threshold(result, training),
            n_rows,
            [state.rows_learned if state.member else n_rows for state in result.chosen],
        )
        return fitted, result

    def _member_predictions(self, table: Encoded) -> Floats:
        fitted = self._learned.state
        constant = np.broadcast_to(fitted.constant, (len(table.values), len(fitted.constant)))
        return np.array([member.outputs(table, self._target) if member else constant for member in fitted.members])

    def _predictions(self, table: Encoded) -> Floats:
        fitted, predictions = self._learned.state, self._member_predictions(table)
        return blend(predictions, fitted.weights) if fitted.leaderboard.is_blend else np.asarray(predictions[0])

    def _check_state(self, learned: Learned[AutoState]) -> None:
        fitted, n_classes = learned.state, count_classes(learned)
        leaderboard, count = fitted.leaderboard, len(fitted.members)
        require(count == len(leaderboard.chosen) == len(fitted.rows_learned) >= 1, "members")
        require(leaderboard.is_blend or count == 1, "members")
        require_finite(fitted.weights, (count,), "member weights")
        require((fitted.weights > 0) & (fitted.weights < _MAX_BLEND_WEIGHT), "member weights")
        require_finite(fitted.constant, (max(1, n_classes),), "baseline")
        require(0 <= leaderboard.best < len(leaderboard.candidates), "best model")
        require(all(each.result for each in [leaderboard.candidates[leaderboard.best], *leaderboard.chosen]), "results")
        require(leaderboard.blend is not None or not leaderboard.is_blend, "blend")
        require(fitted.threshold is None or (n_classes == 2 and fitted.threshold.positive in (0, 1)), "threshold")
        for member in fitted.members:
            if member:
                member.check(learned.schema, learned.target)


class AutoClassifier(_Auto, Classifier[AutoState]):
    """Compares the families that suit the table with a baseline, and keeps the simplest that is as good as the best.

    Where only complex models are good enough, a blend of them usually wins. The scores in `explain()` chose the
    winner, so they are optimistic: test it on other rows, with `evaluate` or by cross-validating this estimator.

    Parameters
    ----------
    metric : "auto", "log_loss", "auc", "average_precision", "accuracy", "balanced_accuracy", "f1" or "f_beta"
        What the comparison optimises. "auto" is log loss, or with `beta` "f_beta", or with `resample` the AUC.
    effort : "quick", "normal" or "best"
        "quick" compares only the simple models and boosting. "best" searches over hyperparameters, scores more rows,
        and averages several seeds of a blend's members, which takes about eight times as long.
    time_limit : float or None
        Seconds for the whole fit, after which the best so far is kept. Without it, the result repeats exactly.
    threshold : "auto", "rare" or float
        Of two classes, the probability from which the positive one is predicted. "auto" chooses it on held-out rows if
        the metric is "balanced_accuracy", "f1" or "f_beta", and otherwise predicts the more probable class. "rare"
        also chooses it, for the best F1, unless the metric is "accuracy", when a class has under 15% of the rows, or
        under 30% and a recall below 25%.
    pos_label : a class or None
        The positive class. The default is the rarer of two, and among more, metrics are the mean over the classes.
    beta : float or None
        How many times more recall counts than precision in "f_beta". None is 2.
    candidates : list, None, "sql", "onnx" or "python"
        What to compare with the baseline, the simplest first. Each is a pair (name, classifier), or the name of a
        family, such as "logistic", "cart", "forest" or "boosting". The default is those that suit the table. A format
        keeps those of them that `export` can write in it at a sensible size.
    resample : None, "over", "under" or "smote"
        Rebalance the classes in each candidate's training rows, and never in its validation rows.
    monotonic_cst, interaction_cst
        As for `GradientBoostingClassifier`. Candidates that can't keep the constraints are skipped.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the folds and of the candidates.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Auto._allowed,
        "metric": one_of("auto", *CLASS_OBJECTIVES),
        "threshold": AUTO | one_of("rare") | real("(0, 1)"),
        "beta": NONE | real("(0, 1e6)"),
        "candidates": _listed(CLASSIFIERS, A_CLASSIFIER),
        "resample": one_of(None, *get_args(ResampleMethod)),
    }

    threshold: float | str
    pos_label: Any
    beta: float | None
    resample: str | None

    def __init__(
        self,
        metric: str = "auto",
        *,
        effort: str = "normal",
        time_limit: float | None = None,
        threshold: float | str = "auto",
        pos_label: Any = None,
        beta: float | None = None,
        candidates: Any = None,
        resample: str | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    @property
    def _threshold(self) -> DecisionThreshold | None:
        tuned = self._applied()
        return DecisionThreshold(tuned.positive, tuned.probability) if tuned else self._learned.threshold

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._predictions(table)

    def _objective(self, training: Training) -> Objective:
        if self._given_threshold() is not None and len(training.target.labels) != 2:
            raise InputError("auto.threshold_needs_two", classes=len(training.target.labels))
        # Resampling overstates the rare classes on purpose, which log loss would hold against every candidate.
        by_default = "f_beta" if self.beta else "auc" if self.resample else "log_loss"
        metric = by_default if self.metric == "auto" else self.metric
        min_proba = max(_MIN_PROBA, 1 / len(training.y) ** 2)
        return Objective(metric, _positive(training, self.pos_label), float(self.beta or 2), min_proba)

    def _candidates(self, training: Training, metric: str, seed: int) -> list[Candidate]:
        candidates = super()._candidates(training, metric, seed)
        if self.resample is None:
            return candidates
        wrap = partial(estimator_class("ResampledClassifier"), method=self.resample)
        return [replace(each, estimator=wrap(each.estimator), tuned_params=None) for each in candidates]

    def _given_threshold(self) -> float | None:
        return None if isinstance(self.threshold, str) else float(self.threshold)

    def _choose_threshold(self, result: SearchResult, training: Training) -> Threshold | None:
        objective, rows, given = result.comparison.objective, result.comparison.rows, self._given_threshold()
        if len(training.target.labels) != 2 or (given is None and not any(each.member for each in result.chosen)):
            return None
        if given is not None or objective.metric in NEED_A_THRESHOLD:
            return tune_threshold(objective, result.predictions, rows, "metric" if given is None else "given", given)
        minority = _positive(training, None)
        share = float(np.average(training.y == minority, weights=training.weights))
        if self.metric == "accuracy" or not is_rare(minority, share, result.predictions, rows):
            return None
        f1 = Objective("f1", minority)
        return tune_threshold(f1, result.predictions, rows, "rare" if self.threshold == "rare" else "suggested")


def _positive(training: Training, label: object) -> int | None:
    codes = training.y.astype(np.intp)
    return positive_class(Outcomes(codes, codes, training.weights, training.target.labels), label)


class AutoRegressor(_Auto, Regressor[AutoState]):
    """Compares regression models as `AutoClassifier` does, and keeps the simplest that is as good as the best.

    `effort`, `time_limit`, the constraints, `categorical`, `n_jobs` and `random_state` are those of `AutoClassifier`.

    Parameters
    ----------
    metric : "auto", "rmse" or "mae"
        What the comparison optimises. "auto" is "rmse", which predicts the mean. "mae" aims at the median.
    candidates : list, None, "sql", "onnx" or "python"
        What to compare with the baseline, the simplest first. Each is a pair (name, regressor), or the name of a
        family, such as "ridge", "cart", "forest" or "boosting". The default is those that suit the table. A format
        keeps those of them that `export` can write in it at a sensible size.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Auto._allowed,
        "metric": one_of("auto", *NUMBER_OBJECTIVES),
        "candidates": _listed(REGRESSORS, A_REGRESSOR),
    }

    def __init__(
        self,
        metric: str = "auto",
        *,
        effort: str = "normal",
        time_limit: float | None = None,
        candidates: Any = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Each row's low and high end, between which a new target falls with probability `level`.

        They are conformal intervals from the comparison's held-out errors, or the quantiles of a forest that won alone.
        """
        check_level(level)
        table, fitted, winner = self._encode(X), self._learned.state, self._sole_winner()
        is_forest = hasattr(winner, "predict_quantiles") and winner.monotonic_cst is None
        if is_forest and fitted.leaderboard.folds == "shuffled":  # out-of-bag rows ignore groups and time
            return np.asarray(winner.predict_quantiles(table, [(1 - level) / 2, (1 + level) / 2]))
        return conformal_interval(self, self._predict(table), level)

    def _objective(self, training: Training) -> Objective:
        return Objective("rmse" if self.metric == "auto" else self.metric)

    def _predict(self, table: Encoded) -> Floats:
        return self._predictions(table)[:, 0]
