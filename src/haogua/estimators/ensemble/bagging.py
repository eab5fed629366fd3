"""Bagging (Breiman, 1996): clones of one estimator, each fitted on a different sample of the rows and columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.ensemble.bagging import BagSampler, MemberSample, Sampling
from haogua.algorithms.ensemble.voting import MemberErrors, VoteAccumulator, scoring_rows
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.constraints import INTERACTION_CST, MONOTONIC_CST, interaction_sets, monotonic_directions
from haogua.estimators.base.estimator import Estimator, Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member, frequencies_of, takes_weights
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.base.tree_parameters import max_features_of
from haogua.estimators.ensemble.clones import EnsembleOfClones
from haogua.estimators.tree.base import SingleTreeModel
from haogua.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from haogua.explain.ensemble.voting import explain_bagging, explain_vote
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

_MIN_CELLS_TO_THREAD = 20_000


@dataclass(frozen=True)
class BaggingState:
    sampling: Sampling
    members: list[Member]
    columns: Integers
    """Members by the positions of the columns that they see, in order and perhaps with repeats."""
    agreement: MemberErrors
    """The members' out-of-bag errors."""
    oob_predictions: Floats = field(metadata={"stored_as": "out_of_bag_answers"})
    """Rows by outputs with `oob_score=True`, and otherwise empty."""
    baseline_error: float

    @cached_property
    def distinct_columns(self) -> list[Integers]:
        return [np.unique(own) for own in self.columns]


def _for_columns(estimator: Any, schema: Schema, columns: Integers) -> Any:
    """The estimator with its constraints, which are about the whole table, cut down to a member's columns."""
    if len(columns) == len(schema.columns):
        return estimator
    params, changes = estimator.get_params(), dict[str, Any]()
    for key, given in params.items():
        *path, name = key.split("__")
        # Any other holder, such as a pipeline, may hand its model other columns than it got.
        holders = [estimator, *(params["__".join(path[:depth])] for depth in range(1, len(path)))] if path else []
        if given is None or isinstance(given, str) or not all(isinstance(own, Estimator) for own in holders):
            continue
        if name == "monotonic_cst" and MONOTONIC_CST.accepts(given):
            changes[key] = monotonic_directions(given, schema, 0)[schema.first_positions][columns].tolist()
        elif name == "interaction_cst" and INTERACTION_CST.accepts(given):
            sets = interaction_sets(given, schema)[:, schema.first_positions][:, columns]
            changes[key] = [np.flatnonzero(own).tolist() for own in sets if own.any()]
    return clone(estimator).set_params(**changes) if changes else estimator


def _has_decisions(bagging: "_Bagging") -> bool:
    """A member that has missed a class gives no decision value for it, and so there is no mean."""
    if bagging.__sklearn_is_fitted__() and any(len(own.classes_) < bagging.n_classes_ for own in bagging.estimators_):
        return False
    return hasattr(bagging.estimator, "decision_function")


def _has_single_trees(bagging: "_Bagging") -> bool:
    estimator = bagging.estimator
    return estimator is None or (isinstance(estimator, SingleTreeModel) and estimator.categorical is None)


class _Bagging(EnsembleOfClones[BaggingState]):
    state_type = BaggingState
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_estimators": whole(1),
        "max_samples": NONE | whole(1) | real("(0, 1]"),
        "max_features": whole(1) | real("(0, 1]"),
        "bootstrap": FLAG,
        "bootstrap_features": FLAG,
        "disjoint": FLAG,
        "warm_start": FLAG,
        "oob_score": FLAG,
    }

    _samples: tuple[MemberSample, ...] = ()
    """These hold the training target, so they are no part of the record that is saved."""

    n_estimators: int
    max_samples: float | None
    max_features: float
    bootstrap: bool
    bootstrap_features: bool
    disjoint: bool
    warm_start: bool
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
        for member, columns in zip(bag.members, bag.distinct_columns, strict=True):
            outputs = np.searchsorted(classes, member.model.classes_) if len(classes) else [0]
            total[:, np.append(columns, -1)[:, None], outputs] += member.model._contributions(table.select(columns))
        return total / len(bag.members) if len(classes) else total[:, :, 0] / len(bag.members)

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self._learned.state.members]

    @property
    def estimators_features_(self) -> list[Integers]:
        """The positions of the columns that each member sees."""
        return list(self._learned.state.distinct_columns)

    @property
    def estimators_samples_(self) -> list[Integers]:
        """The positions of the rows that each member drew, with repeats. A model file doesn't keep them."""
        if len(self._samples) != len(self.estimators_):
            raise AttributeError(Phrase("ensemble_members.no_samples").say())
        return [np.repeat(own.sampler.row_numbers, own.draw()[0]) for own in self._samples]

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² on the rows that each member left out. It needs `oob_score=True`."""
        bag = self._bag_with_out_of_bag_rows()
        return 1 - bag.agreement.combined_error / (1.0 if self._target.labels else bag.baseline_error or 1.0)

    def _bag_with_out_of_bag_rows(self) -> BaggingState:
        if not len(self._learned.state.oob_predictions):
            raise AttributeError(Phrase("ensemble_members.no_out_of_bag").say())
        return self._learned.state

    def _default_estimator(self) -> Any:
        return DecisionTreeClassifier() if isinstance(self, Classifier) else DecisionTreeRegressor()

    def _learn(self, training: Training) -> BaggingState:
        table, target, y, weights = training.table, training.target, training.y, training.weights
        old = self._members_to_keep(training)
        if len(old) == self.n_estimators:
            warn(HaoguaWarning("ensemble_members.no_new_members"), stacklevel=4)
            return self._learned.state
        estimator, sampler = self._template(), self._sampler(training)
        seeds = draw_seeds(sampler.seed, self.n_estimators)
        samples = list(self._samples) if old else []
        samples += [MemberSample(sampler, number, seeds[number]) for number in range(len(old), self.n_estimators)]
        # After a warm start on other rows, or from a file, it isn't known which of these rows a member has seen.
        knows_rows = len(samples) == self.n_estimators and all(
            sampler.has_rows_of(own.sampler) for own in samples[: len(old)]
        )
        if self.oob_score and not knows_rows:
            raise InputError("ensemble_members.warm_out_of_bag")
        # The rows of a frequency table that a member misses are its rarest outcomes, so not a fair test.
        can_score, n_outputs = knows_rows and sampler.frequencies is None, max(1, len(target.labels))
        scored = np.arange(len(y)) if self.oob_score else scoring_rows(len(y))
        # Another library's estimator may start threads of its own, or not be safe to run in ours.
        n_cells = table.values.size if table.sparse is None else table.sparse.nnz
        is_threaded = isinstance(estimator, Estimator) and n_cells >= _MIN_CELLS_TO_THREAD
        n_parallel = min(self.n_estimators - len(old), threads_of(self.n_jobs)) if is_threaded else 1

        def fit_one(number: int) -> tuple[Member, Integers, Integers, Floats]:
            counts = np.ones(len(y), np.int64)
            if can_score or number >= len(old):
                # Counted from the end, since a loaded model has no samples for its older members.
                counts, weight_per_draw, random = samples[number - self.n_estimators].draw()
            if number < len(old):
                member, columns = old[number]
            else:
                columns, rows = self._draw_columns(len(table.schema.columns), random), np.flatnonzero(counts)
                seed, n_threads = int(random.integers(2**32)), threads_of(self.n_jobs) // n_parallel
                metadata = training.metadata.with_weights(counts * weight_per_draw).take(rows)
                own, template = table.take(rows).select(columns), _for_columns(estimator, table.schema, columns)
                member = fit_member(template, own, target, y[rows], metadata, seed, n_threads)
            if not len(unseen := np.flatnonzero((counts[scored] == 0) & can_score)):
                return member, columns, unseen, np.empty((0, n_outputs))
            return member, columns, unseen, member.outputs(table.take(scored[unseen]).select(columns), target)

        members, all_columns, votes = [], [], VoteAccumulator(y[scored], weights[scored], len(target.labels))
        for member, columns, unseen, predictions in map_in_order(fit_one, range(self.n_estimators), n_parallel):
            members.append(member)
            all_columns.append(columns)
            votes.add(unseen, predictions)
            report_step(len(members), self.n_estimators)
        predictions = np.full((len(training.kept) * self.oob_score, n_outputs), np.nan)
        if self.oob_score:
            predictions[training.kept] = votes.predictions()
        variance = float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        # Where members have different numbers of columns, the last is repeated.
        width = max(map(len, all_columns))
        padded = np.array([np.pad(own, (0, width - len(own)), "edge") for own in all_columns])
        self._samples = tuple(samples)
        return BaggingState(sampler.sampling, members, padded, votes.agreement(), predictions, variance)

    def _members_to_keep(self, training: Training) -> list[tuple[Member, Integers]]:
        """Under `warm_start`, the fitted members with their columns."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return []
        bag = self._learned.state
        if self.disjoint or bag.sampling != ("bootstrap" if self.bootstrap else "subsample"):
            raise InputError("ensemble_members.warm_sampling")
        if self.n_estimators < len(bag.members):
            raise InputError("ensemble_members.fewer_members", given=self.n_estimators, fitted=len(bag.members))
        if (training.table.schema, training.target.labels) != (self.schema_, self._target.labels):
            raise InputError("ensemble_members.warm_columns")
        return list(zip(bag.members, bag.distinct_columns, strict=True))

    def _sampler(self, training: Training) -> BagSampler:
        y, weights = training.y, training.weights
        frequencies = frequencies_of(training.table, y, weights)
        if frequencies is not None and self.oob_score:
            raise InputError("ensemble_members.frequency_table_out_of_bag")
        return BagSampler(
            *self._sampling(len(y) if frequencies is None else int(frequencies.sum())),
            n_members=int(self.n_estimators),
            y=y.copy(),  # these outlive the fit, and may be the user's arrays
            weights=weights.copy(),
            frequencies=frequencies,
            seed=seed_of(self.random_state),
            member_takes_weights=takes_weights(self._template()),
            has_classes=bool(training.target.labels),
            row_numbers=np.flatnonzero(training.kept),
        )

    def _draw_columns(self, n_columns: int, random: np.random.Generator) -> Integers:
        count = max_features_of(self.max_features, n_columns)
        return np.unique(random.choice(n_columns, count, replace=bool(self.bootstrap_features)))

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
        for member, columns in zip(bag.members, bag.distinct_columns, strict=True):
            yield member.outputs(table.select(columns), self._target)

    def _mean(self, table: Encoded) -> Floats:
        return np.asarray(sum(self._member_predictions(table)) / len(self.estimators_))

    def _check_state(self, learned: Learned[BaggingState]) -> None:
        bag = learned.state
        require(bag.columns.ndim == 2 and len(bag.columns) == len(bag.members) > 0, "columns of the members")
        require((bag.columns >= 0) & (bag.columns < len(learned.schema.columns)), "columns of the members")
        require(np.diff(bag.columns) >= 0, "columns of the members")
        require(bag.oob_predictions.shape[1:] == (max(1, count_classes(learned)),), "out-of-bag predictions")
        bag.agreement.check(len(bag.members))
        for member, columns in zip(bag.members, bag.distinct_columns, strict=True):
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
    bootstrap_features : bool
        Whether columns are drawn with replacement. A member sees a column once, however often it was drawn.
    disjoint : bool
        Instead of drawing rows, partition them into `n_estimators` disjoint parts, one for each member.
    oob_score : bool
        Score on every training row rather than on 2,000, and keep the out-of-bag predictions and score.
    warm_start : bool
        Whether `fit` keeps the fitted members, and adds more up to `n_estimators`.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed.
    verbose : int
        Accepted for scikit-learn's sake. It has no effect.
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
        bootstrap_features: bool = False,
        disjoint: bool = False,
        oob_score: bool = False,
        warm_start: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    @available_if(_has_decisions)  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """The mean of the members' decision functions."""
        table, bag = self._encode(X), self._learned.state
        pairs = zip(bag.members, bag.distinct_columns, strict=True)
        return np.asarray(sum(member.call("decision_function", table.select(own)) for member, own in pairs) / len(self))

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
