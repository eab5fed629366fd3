"""Bagging: copies of one model, each fitted on a different sample of the rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.frequency_weights import frequency_counts
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.ensemble.bagging import Sampler, Sampling, with_a_second_class
from haogua.algorithms.ensemble.voting import Agreement, Poll, judging_rows
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Classifier, Estimator, HoldsOutRows, Learned, Regressor, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member, takes_weights
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, real, seed_of, threads_of, whole
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import features_a_node
from haogua.estimators.tree.base import SingleTreeModel
from haogua.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from haogua.explain.ensemble.voting import explain_bagging, explain_vote
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_WORTH_A_THREAD = 20_000


@dataclass(frozen=True)
class Bag:
    sampling: Sampling
    members: list[Member]
    columns: Integers
    """Members by the positions of the columns that they see."""
    agreement: Agreement
    """Each member is judged on the rows that it didn't see."""
    out_of_bag_answers: Floats
    """Rows by outputs, if they were asked for."""
    baseline_error: float


def _has_single_trees(bagging: "_Bagging") -> bool:
    return bagging.estimator is None or (
        isinstance(bagging.estimator, SingleTreeModel) and bagging.estimator.categorical is None
    )


class _Bagging(HoldsOutRows[Bag]):
    state_type = Bag
    _keeps_integers_apart = True
    _date_style = "calendar"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_estimators": whole(1),
        "max_samples": NONE | whole(1) | real("(0, 1]"),
        "max_features": whole(1) | real("(0, 1]"),
        "bootstrap": FLAG,
        "disjoint": FLAG,
        "oob_score": FLAG,
    }

    estimator: Any
    n_estimators: int
    max_samples: float | None
    max_features: float
    bootstrap: bool
    disjoint: bool
    oob_score: bool
    n_jobs: int | None
    random_state: Any

    def explain(self) -> Working:
        """Show each member's error on the rows that it didn't see, and how far those errors overlap."""
        bag = self._learned.state
        return explain_bagging(bag.sampling, type(bag.members[0].model).__name__, bag.agreement, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show each member's answer for one row, and how they add up."""
        table = self._encode_row(row)
        answers = np.array([self._answers_of(number, table)[0] for number in range(len(self.estimators_))])
        return explain_vote(None, answers, np.ones(len(answers)), self._mean(table)[0], self._target, "mean")

    @available_if(_has_single_trees)  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def contributions(self, X: Any) -> Floats:
        """For a bag of trees: the mean of their exact Shapley values, laid out as a forest's `contributions` are."""
        table, bag, classes = self._encode(X), self._learned.state, self._target.classes
        total = np.zeros((len(table.values), self.n_features_in_ + 1, max(1, len(classes))))
        for member, columns in zip(bag.members, bag.columns, strict=True):
            outputs = np.searchsorted(classes, member.model.classes_) if len(classes) else [0]
            total[:, np.append(columns, -1)[:, None], outputs] += member.model._contributions(table.select(columns))
        return total / len(bag.members) if len(classes) else total[:, :, 0] / len(bag.members)

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self._learned.state.members]

    @property
    def estimators_features_(self) -> list[Integers]:
        return list(self._learned.state.columns)

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² on the rows that each member left out. It needs `oob_score=True`."""
        bag = self._bag_with_out_of_bag_rows()
        return 1 - bag.agreement.combined_error / (1.0 if self._target.labels else bag.baseline_error or 1.0)

    def _bag_with_out_of_bag_rows(self) -> Bag:
        if not len(self._learned.state.out_of_bag_answers):
            raise AttributeError(Phrase("committee.no_out_of_bag").say())
        return self._learned.state

    def _learn(self, training: Training) -> Bag:
        table, target, y, weights = training.table, training.target, training.y, training.weights
        n_rows, n_columns, seed = len(y), len(table.schema.columns), seed_of(self.random_state)
        tally = frequency_counts(table.values, y, weights)
        if tally is not None and self.oob_score:
            raise InputError("committee.tally_out_of_bag")
        sampling, n_draws = self._sampling(n_rows if tally is None else int(tally.sum()))
        default = DecisionTreeClassifier() if target.labels else DecisionTreeRegressor()
        estimator = default if self.estimator is None else self.estimator
        sampler = Sampler(sampling, n_draws, int(self.n_estimators), y, weights, tally, seed, takes_weights(estimator))
        judges = np.arange(n_rows) if self.oob_score else judging_rows(n_rows)
        # Another library's estimator may start threads of its own, or not be safe to run in ours.
        is_threaded = isinstance(estimator, Estimator) and table.values.size >= _WORTH_A_THREAD
        at_once = min(self.n_estimators, threads_of(self.n_jobs)) if is_threaded else 1

        def fit_one(task: tuple[int, int]) -> tuple[Member, Integers, Integers, Floats]:
            number, random = task[0], np.random.default_rng(task[1])
            counts, weight_a_draw = sampler.draw(number, random)
            counts = with_a_second_class(counts, y, random) if target.labels else counts
            columns = np.sort(random.choice(n_columns, features_a_node(self.max_features, n_columns), replace=False))
            own, rows = table.select(columns), np.flatnonzero(counts)
            # The lines of a tally that a member misses are its rarest outcomes, which are no fair test.
            unseen = np.flatnonzero((counts[judges] == 0) & (tally is None))
            own_seed, own_threads = int(random.integers(2**32)), threads_of(self.n_jobs) // at_once
            metadata = training.metadata.with_weights(counts * weight_a_draw).take(rows)
            member = fit_member(estimator, own.take(rows), target, y[rows], metadata, own_seed, own_threads)
            answers = (
                member.answers(own.take(judges[unseen]), target)
                if len(unseen)
                else np.empty((0, max(1, len(target.labels))))
            )
            return member, columns, unseen, answers

        members, all_columns, poll = [], [], Poll(y[judges], weights[judges], len(target.labels))
        for member, columns, unseen, answers in map_in_order(
            fit_one, enumerate(draw_seeds(seed, self.n_estimators)), at_once
        ):
            members.append(member)
            all_columns.append(columns)
            poll.add(unseen, answers)
            report_step(len(members), self.n_estimators)
        answers = np.full((len(training.kept) * self.oob_score, max(1, len(target.labels))), np.nan)
        if self.oob_score:
            answers[training.kept] = poll.answers()
        spread = float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        return Bag(sampling, members, np.array(all_columns), poll.agreement(), answers, spread)

    def _sampling(self, n_rows: int) -> tuple[Sampling, int]:
        share = 1.0 if self.max_samples is None else self.max_samples
        n_draws = int(share) if isinstance(share, Integral) else max(1, int(share * n_rows))
        if self.disjoint and (self.max_samples is not None or self.n_estimators > n_rows):
            raise InputError("committee.bad_parts", parts=self.n_estimators, rows=n_rows)
        if n_draws > n_rows and not self.bootstrap:
            raise InputError("committee.too_many_draws", draws=n_draws, rows=n_rows)
        if n_draws == n_rows and self.oob_score and not (self.bootstrap or self.disjoint):
            raise InputError("committee.nothing_out_of_bag")
        return "disjoint" if self.disjoint else "bootstrap" if self.bootstrap else "subsample", n_draws

    def _answers_of(self, number: int, table: Encoded) -> Floats:
        bag = self._learned.state
        return bag.members[number].answers(table.select(bag.columns[number]), self._target)

    def _mean(self, table: Encoded) -> Floats:
        count = len(self._learned.state.members)
        total: Floats = np.asarray(sum(self._answers_of(number, table) for number in range(count)))
        return total / count

    def _check_state(self, learned: Learned[Bag]) -> None:
        bag = learned.state
        require(bag.columns.ndim == 2 and len(bag.columns) == len(bag.members) > 0, "columns of the members")
        require((bag.columns >= 0) & (bag.columns < len(learned.schema.columns)), "columns of the members")
        require(np.diff(bag.columns) > 0, "columns of the members")
        require(bag.out_of_bag_answers.shape[1:] == (max(1, count_classes(learned)),), "out-of-bag answers")
        bag.agreement.check(len(bag.members))
        for member, columns in zip(bag.members, bag.columns, strict=True):
            require(not _has_single_trees(self) or isinstance(member.model, SingleTreeModel), "kind of a member")
            member.check(learned.schema.select(columns), learned.target)


class BaggingClassifier(_Bagging, Classifier[Bag]):
    """Copies of one classifier, each fitted on a different sample of the rows, whose probabilities are averaged.

    Parameters
    ----------
    estimator : a classifier, or None
        haogua's or anyone's. The default is a full `DecisionTreeClassifier`. One without probabilities casts a vote.
    n_estimators : int
        The number of copies.
    max_samples : int, float or None
        How many rows each copy draws, or their share of the table. None draws as many as the table has.
    max_features : int or float
        How many columns each copy sees, or their share.
    bootstrap : bool
        Whether rows are drawn with replacement.
    disjoint : bool
        Instead of drawing rows, deal them into `n_estimators` parts, one for each copy.
    oob_score : bool
        Judge on every training row rather than on 2,000, and keep the out-of-bag answers and score.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_Bagging._allowed, "estimator": NONE | A_CLASSIFIER}

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        disjoint: bool = False,
        oob_score: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def oob_decision_function_(self) -> Floats:
        """Each training row's class probabilities from the members that left it out, or NaN if none did."""
        return self._bag_with_out_of_bag_rows().out_of_bag_answers

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._mean(table)


class BaggingRegressor(_Bagging, Regressor[Bag]):
    """The mean of copies of one regressor. The parameters are those of `BaggingClassifier`."""

    _allowed: ClassVar[dict[str, Allowed]] = {**_Bagging._allowed, "estimator": NONE | A_REGRESSOR}

    __init__ = BaggingClassifier.__init__

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction from the members that left it out, or NaN if none did."""
        return self._bag_with_out_of_bag_rows().out_of_bag_answers[:, 0]

    def _predict(self, table: Encoded) -> Floats:
        return self._mean(table)[:, 0]
