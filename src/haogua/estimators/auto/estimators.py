"""A comparison of the families of models, which keeps the simplest that is as good as the best."""

import time
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, cast, get_args

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.ensemble.stacking import blend
from haogua.algorithms.preprocessing.resampling import ResampleMethod
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, quietly, warn
from haogua.estimators.auto.candidates import CLASSIFIERS, REGRESSORS, Candidate, candidates_for
from haogua.estimators.auto.search import Finish, Race, Runner, constant_answer
from haogua.estimators.base.estimator import Classifier, Learned, Regressor, Supervised, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member
from haogua.estimators.base.parameters import AUTO, NONE, Allowed, one_of, real, seed_of, threads_of
from haogua.estimators.base.training import Training
from haogua.estimators.catalogue import estimator_class
from haogua.explain.auto.leaderboard import comparison_blocks, explain_choice, explain_row, failure, threshold_note
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.validation.folds import deal_folds
from haogua.validation.metrics import positive_class
from haogua.validation.objectives import CLASS_OBJECTIVES, NEED_A_THRESHOLD, NUMBER_OBJECTIVES, Objective, decisions
from haogua.validation.outcomes import Outcomes
from haogua.validation.racing_stages import plan_heats
from haogua.validation.search_results import Entrant, Metric, Standings, Threshold

# Otherwise the few rows to which a tree gives no chance at all would decide the comparison.
_LEAST_CHANCE = 1e-4
_RARE_SHARE, _MINORITY_SHARE, _LEAST_RECALL = 0.15, 0.3, 0.25
_FEWEST_FOR_A_THRESHOLD = 10
_MOST_SAY = 100


@dataclass(frozen=True)
class Choice:
    """One member for each of the standings' chosen entrants. The baseline's is None, and its answer `constant`."""

    standings: Standings
    members: list[Member | None]
    says: Floats
    constant: Floats
    threshold: Threshold | None
    n_rows: int
    rows_learned: list[int]
    """By each member: all of them, unless its last fit was cut short."""


def _listed(names: tuple[str, ...], kind: Allowed) -> Allowed:
    def accepts(items: Any) -> bool:
        def is_pair(item: Any) -> bool:
            return isinstance(item, list | tuple) and len(item) == 2 and kind.accepts(item[1])

        if not (isinstance(items, list | tuple) and items):
            return False
        given = [
            item[0] if is_pair(item) else item if isinstance(item, str) and item in names else None for item in items
        ]
        return all(isinstance(name, str) for name in given) and len({"baseline", "blend", *given}) == len(given) + 2

    return NONE | Allowed(
        accepts, Phrase("auto.candidates", names=[repr(name) for name in names], kind=kind.description)
    )


class _Auto(Supervised[Choice]):
    state_type = Choice
    _keeps_integers_apart = True
    _date_style = "calendar"
    _allowed: ClassVar[dict[str, Allowed]] = {"time_limit": NONE | real("(0, inf)")}

    metric: str
    time_limit: float | None
    candidates: Any
    n_jobs: int | None
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Compare the candidates on held-out rows, and fit the winner on all rows.

        Rows with one value of `groups` are held out together. By default the groups are found: by a column such as a
        customer's id, or as duplicates and near-duplicates. With `times`, dates or numbers, each held-out period is
        predicted from the rows before it. The candidates hold rows out in the same way.
        """
        started = time.time()
        training = self._training(X, y, sample_weight, groups, times)
        if len(training.target.labels) == 2:
            training = replace(training, target=replace(training.target, positive=self._objective(training).positive))
        return self._keep_for(X, training, self._learn(training, started))

    def explain(self) -> Working:
        """Show the comparison, why the winner won, and then the winner's own working."""
        choice = self._learned.state
        workings = [
            each.model.explain() if each and hasattr(each.model, "explain") else None for each in choice.members
        ]
        return explain_choice(self.comparison_blocks(), choice.standings, workings)

    def comparison_blocks(self) -> list[Block]:
        """The first part of `explain()`, for a page that shows the winner's working elsewhere."""
        choice = self._learned.state
        return comparison_blocks(
            choice.standings, choice.says, choice.rows_learned, choice.n_rows, choice.threshold, self._target
        )

    def threshold_note(self) -> Phrase | None:
        """The sentence that states the decision threshold, if there is one."""
        choice = self._learned.state
        return threshold_note(choice.threshold, choice.standings, self._target) if choice.threshold else None

    def explain_prediction(self, row: Any) -> Working:
        """Show the winner's reasons for one row or, for a blend, each member's and how they combine."""
        table, choice = self._encode_row(row), self._learned.state
        workings = [
            each.ask("explain_prediction", table) if each and hasattr(each.model, "explain_prediction") else None
            for each in choice.members
        ]
        answers = self._member_answers(table)[:, 0]
        combined = self._answers(table)[0]
        return explain_row(choice.standings, choice.says, answers, combined, workings, self._applied(), self._target)

    @property
    def winner_(self) -> str:
        """The name of the candidate that won, or "baseline" or "blend"."""
        standings = self._learned.state.standings
        return "blend" if standings.is_blend else standings.chosen[0].name

    @property
    def estimators_(self) -> list[Any]:
        """The fitted winner; or a blend's members; or nothing for the baseline."""
        return [member.model for member in self._learned.state.members if member]

    @property
    def weights_(self) -> Floats:
        """The say of each of `estimators_`."""
        choice = self._learned.state
        return choice.says[[member is not None for member in choice.members]]

    @abstractmethod
    def _objective(self, training: Training) -> Objective: ...

    def _candidates(self, training: Training, metric: str) -> list[Candidate]:
        return candidates_for(training, self.candidates, metric)

    def _given_threshold(self) -> float | None:
        return None

    def _choose_threshold(self, finish: Finish, training: Training) -> Threshold | None:
        return None

    def _applied(self) -> Threshold | None:
        threshold = self._learned.state.threshold
        return threshold if threshold and threshold.origin != "suggested" else None

    def _learn(self, training: Training, started: float = 0) -> Choice:
        training = training.expand_frequency_weights()
        objective, seed, n_rows = self._objective(training), seed_of(self.random_state), len(training.y)
        if n_rows < 2:
            raise InputError("auto.one_row")
        relations = training.relations
        plan = deal_folds(relations, training.y, stratify=bool(training.target.labels), seed=seed)
        if relations.times is not None and not plan.is_forward:  # an outer fold may be left with one period
            warn(HaoguaWarning("auto.shuffled_instead"), stacklevel=3)
        training = replace(training, metadata=replace(training.metadata, groups=plan.groups))
        candidates = [Candidate("baseline", None), *self._candidates(training, objective.metric)]
        runners = [Runner(candidate, fate=candidate.unsuited) for candidate in candidates]
        n_threads, given = threads_of(self.n_jobs), self._given_threshold()
        race = Race(training, plan.groups, objective, given, seed, n_threads, self.time_limit, started)
        # What a candidate has to say of a fold doesn't concern the user, and the winner's working holds its cautions.
        with quietly():
            finish = race.run(runners, plan_heats(plan, training.y, len(training.target.labels), seed))

        entrants = [runner.entrant() for runner in runners]
        _warn_of_failures(entrants)
        folds: Literal["shuffled", "grouped", "forward"]
        folds = "forward" if plan.is_forward else "shuffled" if relations.groups is None else "grouped"
        best = next(place for place, runner in enumerate(runners) if runner is finish.best)
        metric, beta = cast("Metric", finish.judgement.objective.metric), objective.beta
        return Choice(
            Standings(metric, beta, entrants, best, finish.blend, finish.n_folds, folds, race.out_of_time),
            [runner.member for runner in finish.chosen],
            finish.says,
            constant_answer(training, np.arange(n_rows), metric),
            self._choose_threshold(finish, training),
            n_rows,
            [runner.rows_learned if runner.member else n_rows for runner in finish.chosen],
        )

    def _member_answers(self, table: Encoded) -> Floats:
        choice = self._learned.state
        constant = np.broadcast_to(choice.constant, (len(table.values), len(choice.constant)))
        return np.array([member.answers(table, self._target) if member else constant for member in choice.members])

    def _answers(self, table: Encoded) -> Floats:
        choice, answers = self._learned.state, self._member_answers(table)
        return blend(answers, choice.says) if choice.standings.is_blend else np.asarray(answers[0])

    def _check_state(self, learned: Learned[Choice]) -> None:
        choice, n_classes = learned.state, count_classes(learned)
        standings, count = choice.standings, len(choice.members)
        require(count == len(standings.chosen) == len(choice.rows_learned) >= 1, "members")
        require(standings.is_blend or count == 1, "members")
        require_finite(choice.says, (count,), "says")
        require((choice.says > 0) & (choice.says < _MOST_SAY), "says")
        require_finite(choice.constant, (max(1, n_classes),), "baseline")
        require(0 <= standings.best < len(standings.entrants), "best model")
        require(all(each.result for each in [standings.entrants[standings.best], *standings.chosen]), "results")
        require(standings.blend is not None or not standings.is_blend, "blend")
        require(choice.threshold is None or (n_classes == 2 and choice.threshold.positive in (0, 1)), "threshold")
        for member in choice.members:
            if member:
                member.check(learned.schema, learned.target)


def _warn_of_failures(entrants: list[Entrant]) -> None:
    for entrant in entrants:
        if entrant.error:
            note = failure(entrant)
            warn(HaoguaWarning(note.key, **note.fields), stacklevel=4)


class AutoClassifier(_Auto, Classifier[Choice]):
    """Compares the families that suit the table with a baseline, and keeps the simplest that is as good as the best.

    A blend wins only where it is clearly better than the best single model. The scores in `explain()` chose the
    winner, so they flatter it: judge it on other rows, with `evaluate` or by cross-validating this estimator.

    Parameters
    ----------
    metric : "auto", "log_loss", "auc", "average_precision", "accuracy", "balanced_accuracy", "f1" or "f_beta"
        What the comparison optimises. "auto" is log loss, or with `beta` "f_beta", or with `resample` the AUC.
    time_limit : float or None
        Seconds for the whole fit, after which the best so far is kept. Without it, the result repeats exactly.
    threshold : "auto", "rare" or float
        Of two classes, the probability from which the positive one is predicted. "auto" chooses it on held-out rows if
        the metric is "balanced_accuracy", "f1" or "f_beta", and otherwise predicts the more probable class. "rare"
        also chooses it, for the best F1, unless the metric is "accuracy", when a class has under 15% of the rows, or
        under 30% and less than a quarter of it would be found.
    pos_label : a class or None
        The positive class. The default is the rarer of two, and among more, metrics are the mean over the classes.
    beta : float or None
        How many times more recall counts than precision in "f_beta". None is 2.
    candidates : list or None
        What to compare with the baseline, the simplest first. Each is a pair (name, classifier), or one of "logistic",
        "naive-bayes", "cart", "knn", "forest", "boosting", "svm" and "mlp". The default is those that suit the table.
    resample : None, "over", "under" or "smote"
        Even out the classes in the rows that each candidate learns from, and never in those that judge it.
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
        time_limit: float | None = None,
        threshold: float | str = "auto",
        pos_label: Any = None,
        beta: float | None = None,
        candidates: Any = None,
        resample: str | None = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class, or `pos_label_` wherever its probability reaches a `threshold_`."""
        chances, threshold = self.predict_proba(X), self._applied()
        positive = threshold.positive if threshold else None
        return self.classes_.take(decisions(chances, positive, self.threshold_))

    @property
    def threshold_(self) -> float | None:
        """The probability from which `pos_label_` is predicted, or None if the most probable class is."""
        threshold = self._applied()
        return threshold.chance if threshold else None

    @property
    def pos_label_(self) -> Any:
        """The class that `threshold_` is for."""
        threshold = self._applied()
        return self._target.labels[threshold.positive] if threshold else None

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._answers(table)

    def _objective(self, training: Training) -> Objective:
        if self._given_threshold() is not None and len(training.target.labels) != 2:
            raise InputError("auto.threshold_needs_two", classes=len(training.target.labels))
        # Evened-out classes overstate the rare ones on purpose, which log loss would hold against every candidate.
        by_default = "f_beta" if self.beta else "auc" if self.resample else "log_loss"
        metric = by_default if self.metric == "auto" else self.metric
        least_chance = max(_LEAST_CHANCE, 1 / len(training.y) ** 2)
        return Objective(metric, _positive(training, self.pos_label), float(self.beta or 2), least_chance)

    def _candidates(self, training: Training, metric: str) -> list[Candidate]:
        candidates = super()._candidates(training, metric)
        if self.resample is None:
            return candidates
        wrapper = estimator_class("ResampledClassifier")
        return [
            replace(each, estimator=wrapper(each.estimator, method=self.resample), settled=None) for each in candidates
        ]

    def _given_threshold(self) -> float | None:
        return None if isinstance(self.threshold, str) else float(self.threshold)

    def _choose_threshold(self, finish: Finish, training: Training) -> Threshold | None:
        objective, rows, chance = finish.judgement.objective, finish.judgement.rows, self._given_threshold()
        if len(training.target.labels) != 2 or (chance is None and not any(each.member for each in finish.chosen)):
            return None
        origin: Literal["given", "metric", "rare", "suggested"] = "metric" if chance is None else "given"
        if chance is None and objective.metric not in NEED_A_THRESHOLD:
            objective = Objective("f1", _positive(training, None))
            if self.metric == "accuracy" or not _is_rare(objective.positive, training, finish):
                return None
            origin = "rare" if self.threshold == "rare" else "suggested"
        if chance is None:
            chance = objective.best_threshold(rows.truth, finish.answers, rows.weights)
        if origin in ("rare", "suggested") and not objective.gains_by(chance, rows.truth, finish.answers, rows.weights):
            return None
        assert objective.positive is not None
        actual, called = rows.truth == objective.positive, finish.answers[:, objective.positive] >= chance
        found, *totals = (float(rows.weights[each].sum()) for each in (actual & called, actual, called))
        return Threshold(objective.positive, chance, origin, *(found / total if total else 0.0 for total in totals))


def _is_rare(positive: int | None, training: Training, finish: Finish) -> bool:
    """Whether a class has few rows, or is a minority of which the more probable class would find next to none."""
    rows = finish.judgement.rows
    if (actual := rows.truth == positive).sum() < _FEWEST_FOR_A_THRESHOLD:
        return False
    share = np.average(training.y == positive, weights=training.weights)
    recall = np.average(finish.answers[actual].argmax(axis=1) == positive, weights=rows.weights[actual])
    return bool(share < _RARE_SHARE or (share < _MINORITY_SHARE and recall < _LEAST_RECALL))


def _positive(training: Training, label: object) -> int | None:
    codes = training.y.astype(np.intp)
    return positive_class(Outcomes(codes, codes, training.weights, training.target.labels), label)


class AutoRegressor(_Auto, Regressor[Choice]):
    """The same comparison for a number.

    `time_limit`, `categorical`, `n_jobs` and `random_state` are those of `AutoClassifier`.

    Parameters
    ----------
    metric : "auto", "rmse" or "mae"
        What the comparison optimises. "auto" is "rmse", which predicts the mean. "mae" aims at the median.
    candidates : list or None
        What to compare with the baseline, the simplest first. Each is a pair (name, regressor), or one of "ridge",
        "cart", "knn", "forest", "hurdle", "boosting", "svm" and "mlp". The default is those that suit the table.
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
        time_limit: float | None = None,
        candidates: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store_parameters(locals())

    def _objective(self, training: Training) -> Objective:
        return Objective("rmse" if self.metric == "auto" else self.metric)

    def _predict(self, table: Encoded) -> Floats:
        return self._answers(table)[:, 0]
