"""Bagging (Breiman, 1996): clones of one estimator, each fitted on a different sample of the rows and columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.frequency_weights import frequency_counts
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.ensemble.bagging import BagSampler, Sampling, with_a_second_class
from haogua.algorithms.ensemble.voting import MemberErrors, VoteAccumulator, scoring_rows
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Estimator, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member, takes_weights
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import max_features_of
from haogua.estimators.tree.base import SingleTreeModel
from haogua.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from haogua.explain.ensemble.voting import explain_bagging, explain_vote
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

_MIN_CELLS_TO_THREAD = 20_000


@dataclass(frozen=True)
class BaggingState:
    sampling: Sampling
    members: list[Member]
    columns: Integers
    """Members by the positions of the columns that they see."""
    agreement: MemberErrors
    """The members' out-of-bag errors."""
    oob_predictions: Floats = field(metadata={"stored_as": "out_of_bag_answers"})
    """Rows by outputs with `oob_score=True`, and otherwise empty."""
    baseline_error: float


def _has_single_trees(bagging: "_Bagging") -> bool:
    estimator = bagging.estimator
    return estimator is None or (isinstance(estimator, SingleTreeModel) and estimator.categorical is None)


class _Bagging(HoldsOutRows[BaggingState]):
    state_type = BaggingState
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
        """Show each member's out-of-bag error, and how far those errors overlap."""
        bag = self._learned.state
        return explain_bagging(bag.sampling, type(bag.members[0].model).__name__, bag.agreement, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show each member's prediction for one row, and their mean."""
        table = self._encode_row(row)
        predictions = np.concatenate(list(self._member_predictions(table)))
        return explain_vote(None, predictions, np.ones(len(predictions)), self._mean(table)[0], self._target, "mean")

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

    def _bag_with_out_of_bag_rows(self) -> BaggingState:
        if not len(self._learned.state.oob_predictions):
            raise AttributeError(Phrase("ensemble_members.no_out_of_bag").say())
        return self._learned.state

    def _learn(self, training: Training) -> BaggingState:
        table, target, y, weights = training.table, training.target, training.y, training.weights
        n_rows, n_columns, seed = len(y), len(table.schema.columns), seed_of(self.random_state)
        n_outputs, frequencies = max(1, len(target.labels)), frequency_counts(table.values, y, weights)
        if frequencies is not None and self.oob_score:
            raise InputError("ensemble_members.frequency_table_out_of_bag")
        sampling, n_draws = self._sampling(n_rows if frequencies is None else int(frequencies.sum()))
        default = DecisionTreeClassifier() if target.labels else DecisionTreeRegressor()
        estimator = default if self.estimator is None else self.estimator
        sampler = BagSampler(
            sampling, n_draws, int(self.n_estimators), y, weights, frequencies, seed, takes_weights(estimator)
        )
        scored = np.arange(n_rows) if self.oob_score else scoring_rows(n_rows)
        # Another library's estimator may start threads of its own, or not be safe to run in ours.
        is_threaded = isinstance(estimator, Estimator) and table.values.size >= _MIN_CELLS_TO_THREAD
        n_parallel = min(self.n_estimators, threads_of(self.n_jobs)) if is_threaded else 1

        def fit_one(task: tuple[int, int]) -> tuple[Member, Integers, Integers, Floats]:
            number, random = task[0], np.random.default_rng(task[1])
            counts, weight_per_draw = sampler.draw(number, random)
            counts = with_a_second_class(counts, y, random) if target.labels else counts
            columns = np.sort(random.choice(n_columns, max_features_of(self.max_features, n_columns), replace=False))
            own, rows = table.select(columns), np.flatnonzero(counts)
            # The rows of a frequency table that a member misses are its rarest outcomes, so not a fair test.
            unseen = np.flatnonzero((counts[scored] == 0) & (frequencies is None))
            own_seed, own_threads = int(random.integers(2**32)), threads_of(self.n_jobs) // n_parallel
            metadata = training.metadata.with_weights(counts * weight_per_draw).take(rows)
            member = fit_member(estimator, own.take(rows), target, y[rows], metadata, own_seed, own_threads)
            predictions = member.outputs(own.take(scored[unseen]), target) if len(unseen) else np.empty((0, n_outputs))
            return member, columns, unseen, predictions

        members, all_columns, votes = [], [], VoteAccumulator(y[scored], weights[scored], len(target.labels))
        tasks = enumerate(draw_seeds(seed, self.n_estimators))
        for member, columns, unseen, predictions in map_in_order(fit_one, tasks, n_parallel):
            members.append(member)
            all_columns.append(columns)
            votes.add(unseen, predictions)
            report_step(len(members), self.n_estimators)
        predictions = np.full((len(training.kept) * self.oob_score, n_outputs), np.nan)
        if self.oob_score:
            predictions[training.kept] = votes.predictions()
        variance = float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        return BaggingState(sampling, members, np.array(all_columns), votes.agreement(), predictions, variance)

    def _sampling(self, n_rows: int) -> tuple[Sampling, int]:
        share = 1.0 if self.max_samples is None else self.max_samples
        n_draws = int(share) if isinstance(share, Integral) else max(1, int(share * n_rows))
        if self.disjoint and (self.max_samples is not None or self.n_estimators > n_rows):
            raise InputError("ensemble_members.bad_parts", parts=self.n_estimators, rows=n_rows)
        if n_draws > n_rows and not self.bootstrap:
            raise InputError("ensemble_members.too_many_draws", draws=n_draws, rows=n_rows)
        if n_draws == n_rows and self.oob_score and not (self.bootstrap or self.disjoint):
            raise InputError("ensemble_members.nothing_out_of_bag")
        return "disjoint" if self.disjoint else "bootstrap" if self.bootstrap else "subsample", n_draws

    def _member_predictions(self, table: Encoded) -> Iterator[Floats]:
        bag = self._learned.state
        for member, columns in zip(bag.members, bag.columns, strict=True):
            yield member.outputs(table.select(columns), self._target)

    def _mean(self, table: Encoded) -> Floats:
        return np.asarray(sum(self._member_predictions(table)) / len(self.estimators_))

    def _check_state(self, learned: Learned[BaggingState]) -> None:
        bag = learned.state
        require(bag.columns.ndim == 2 and len(bag.columns) == len(bag.members) > 0, "columns of the members")
        require((bag.columns >= 0) & (bag.columns < len(learned.schema.columns)), "columns of the members")
        require(np.diff(bag.columns) > 0, "columns of the members")
        require(bag.oob_predictions.shape[1:] == (max(1, count_classes(learned)),), "out-of-bag predictions")
        bag.agreement.check(len(bag.members))
        for member, columns in zip(bag.members, bag.columns, strict=True):
            require(not _has_single_trees(self) or isinstance(member.model, SingleTreeModel), "kind of a member")
            member.check(learned.schema.select(columns), learned.target)


class BaggingClassifier(_Bagging, Classifier[BaggingState]):
    """Bagging: the mean probabilities of clones of one classifier, each fitted on a different sample of the rows.

    Parameters
    ----------
    estimator : a classifier, or None
        From any library. The default is a full `DecisionTreeClassifier`. One without probabilities casts a vote.
    n_estimators : int
        The number of members.
    max_samples : int, float or None
        The number or fraction of rows that each member draws. None draws as many as the table has.
    max_features : int or float
        The number or fraction of columns that each member sees.
    bootstrap : bool
        Whether rows are drawn with replacement.
    disjoint : bool
        Instead of drawing rows, partition them into `n_estimators` disjoint parts, one for each member.
    oob_score : bool
        Score on every training row rather than on 2,000, and keep the out-of-bag predictions and score.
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
        return self._bag_with_out_of_bag_rows().oob_predictions

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._mean(table)


class BaggingRegressor(_Bagging, Regressor[BaggingState]):
    """Bagging: the mean of clones of one regressor. The parameters are those of `BaggingClassifier`."""

    _allowed: ClassVar[dict[str, Allowed]] = {**_Bagging._allowed, "estimator": NONE | A_REGRESSOR}

    __init__ = BaggingClassifier.__init__

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction from the members that left it out, or NaN if none did."""
        return self._bag_with_out_of_bag_rows().oob_predictions[:, 0]

    def _predict(self, table: Encoded) -> Floats:
        return self._mean(table)[:, 0]
