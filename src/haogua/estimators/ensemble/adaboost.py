"""AdaBoost: SAMME for classification and AdaBoost.R2 for regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice
from typing import Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.ensemble.adaboost import (
    AdaBoostHistory,
    RowLoss,
    adaboost,
    class_probabilities,
    decision_values,
    history_of,
    row_losses,
)
from haogua.algorithms.ensemble.bagging import with_a_second_class
from haogua.algorithms.ensemble.voting import as_votes, weighted_medians
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.tree.model.flat import Trees
from haogua.display.working import Working
from haogua.estimators.base.contributions import TreeSum, contributions_of
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member, frequencies_of, takes_weights
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, Regressor, flat_for_two
from haogua.estimators.base.training import Training
from haogua.estimators.ensemble.clones import EnsembleOfClones
from haogua.estimators.ensemble.stumps import StumpFitter, can_use_fast_stumps
from haogua.estimators.tree.base import SingleTreeModel, presorted
from haogua.estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from haogua.explain.ensemble.adaboost import explain_adaboost
from haogua.explain.ensemble.voting import explain_vote
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded


@dataclass(frozen=True)
class AdaBoostState:
    members: list[Member]
    history: AdaBoostHistory


class _AdaBoost(EnsembleOfClones[AdaBoostState]):
    state_type = AdaBoostState
    _allowed: ClassVar[dict[str, Allowed]] = {"n_estimators": whole(1), "learning_rate": real("(0, 1e6]")}

    n_estimators: int
    learning_rate: float
    n_jobs: int | None
    random_state: Any

    def explain(self) -> Working:
        """Show each round's stump, weighted error, estimator weight and row weights, and why boosting stopped."""
        stumps = [own._wording().as_stump() if isinstance(own, SingleTreeModel) else None for own in self.estimators_]
        return explain_adaboost(self._learned.state.history, len(self._target.labels), stumps)

    def explain_prediction(self, row: Any) -> Working:
        """Show each member's vote or prediction for one row, and its weight."""
        table, alphas = self._encode_row(row), self.estimator_weights_
        predictions = np.concatenate(list(self._member_predictions(table)))
        if isinstance(self, Classifier):
            return explain_vote(None, predictions, alphas, self._predict_proba(table)[0], self._target, "vote")
        return explain_vote(None, predictions, alphas, weighted_medians(predictions.T, alphas), self._target, "median")

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self._learned.state.members]

    @property
    def estimator_weights_(self) -> Floats:
        """Each member's weight α."""
        return self._learned.state.history.alphas

    @property
    def estimator_errors_(self) -> Floats:
        """Each member's weighted error."""
        return self._learned.state.history.errors

    @property
    def stop_reason_(self) -> str:
        """One of "rounds", "perfect", "chance" or "collapsed": `explain()` describes it."""
        return self._learned.state.history.stop

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, averaged with weights α."""
        by_member = [model.feature_importances_ for model in self.estimators_]
        return np.asarray(np.average(by_member, axis=0, weights=self.estimator_weights_), np.float64)

    def _default_estimator(self) -> Any:
        return (
            DecisionTreeClassifier(max_depth=1) if isinstance(self, Classifier) else DecisionTreeRegressor(max_depth=3)
        )

    def _learn(self, training: Training) -> AdaBoostState:
        table, target, y, n_threads = training.table, training.target, training.y, threads_of(self.n_jobs)
        estimator = self._template()
        stumps = StumpFitter(estimator, training, n_threads) if can_use_fast_stumps(estimator, training) else None
        sorted_table = cache(lambda: presorted(table, n_threads) if isinstance(estimator, SingleTreeModel) else table)
        random = np.random.default_rng(seed_of(self.random_state))
        # AdaBoost.R2 resamples the rows. Given them all, a deep tree would be perfect in the first round.
        draws_rows = not (target.labels and takes_weights(estimator))
        frequencies = frequencies_of(table, y, training.weights) if draws_rows else None
        n_draws = len(y) if frequencies is None else int(frequencies.sum())

        def fit(weights: Floats) -> tuple[Member, Floats]:
            if draws_rows:
                counts = random.multinomial(n_draws, weights / weights.sum())
                weights = (with_a_second_class(counts, y, random) if target.labels else counts).astype(np.float64)
            seed = int(random.integers(2**32))
            if stumps and (fitted := stumps.fit(weights, seed)):
                return fitted
            metadata = training.metadata.with_weights(weights)
            member = fit_member(estimator, sorted_table(), target, y, metadata, seed, n_threads)
            if target.labels:
                return member, (member.codes(table, target) != y) * 1.0
            return member, row_losses(member.outputs(table, target)[:, 0], y, getattr(self, "loss", "linear"))

        rounds, boosting = [], adaboost(fit, training.weights, len(target.labels), self.learning_rate)
        for latest in islice(boosting, self.n_estimators):
            rounds.append(latest)
            report_step(len(rounds), self.n_estimators)
        members = [each.member for each in rounds if each.member is not None]
        return AdaBoostState(members, history_of(rounds, np.flatnonzero(training.kept)))

    def _member_predictions(self, table: Encoded) -> Iterator[Floats]:
        return (member.outputs(table, self._target, as_votes=True) for member in self._learned.state.members)

    def _check_state(self, learned: Learned[AdaBoostState]) -> None:
        learned.state.history.check(len(learned.state.members))
        for member in learned.state.members:
            require(not _has_cart(self) or isinstance(member.model, SingleTreeModel), "kind of a member")
            member.check(learned.schema, learned.target)


def _has_cart(boosting: _AdaBoost) -> bool:
    estimator = boosting.estimator
    return estimator is None or (isinstance(estimator, DecisionTreeClassifier) and estimator.categorical is None)


class AdaBoostClassifier(_AdaBoost, Classifier[AdaBoostState]):
    """Weak classifiers fitted in turn, each on rows weighted toward the mistakes of those before it (SAMME).

    Parameters
    ----------
    estimator : a classifier, or None
        From any library. The default is a decision stump. One without `sample_weight` gets rows resampled by weight.
    n_estimators : int
        The maximum number of rounds.
    learning_rate : float
        The factor on each member's weight α.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        Seeds the members, and the draws of rows.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_AdaBoost._allowed, "estimator": NONE | A_CLASSIFIER}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def decision_function(self, X: Any) -> Floats:
        """The weighted vote: the second class's margin in [-2, 2] for two classes, and else a score for each class."""
        return flat_for_two(self._decisions(self._encode(X)))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return (flat_for_two(decision_values(votes)) for votes in self._staged_votes(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return (class_probabilities(decision_values(votes)) for votes in self._staged_votes(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """The predicted classes after each round."""
        return (self.classes_[votes.argmax(axis=1)] for votes in self._staged_votes(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        from sklearn.metrics import accuracy_score

        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        return (float(accuracy_score(y, own, sample_weight=sample_weight)) for own in self.staged_predict(X))

    @available_if(_has_cart)  # type: ignore[untyped-decorator]
    @lazy_on_dask
    def contributions(self, X: Any) -> Floats:
        """With CART members: exact Shapley values that add up to `decision_function`, laid out as boosting's are."""
        trees, n_classes = [], len(self.classes_)
        for model, alpha in zip(self.estimators_, self.estimator_weights_, strict=True):
            tree = model._tree_sum().trees[0]
            votes = np.zeros((len(tree.nodes), n_classes))
            votes[:, np.searchsorted(self.classes_, model.classes_)] = as_votes(tree.values)
            trees.append(tree._replace(values=alpha * decision_values(votes)))
        start = np.zeros(trees[0].values.shape[1])
        total = TreeSum(Trees.join(trees), start, self.estimator_weights_.sum(), "log_odds")
        values = contributions_of(total, self._encode(X), threads_of(self.n_jobs))
        return values[:, :, 0] if n_classes == 2 else values

    def _weighted_votes(self, table: Encoded) -> Iterator[Floats]:
        for votes, alpha in zip(self._member_predictions(table), self.estimator_weights_, strict=True):
            yield alpha * votes

    def _staged_votes(self, X: Any) -> Iterator[Floats]:
        sums = accumulate(self._weighted_votes(self._encode(X)))
        return (votes / total for votes, total in zip(sums, np.cumsum(self.estimator_weights_), strict=True))

    def _decisions(self, table: Encoded) -> Floats:
        return decision_values(sum(self._weighted_votes(table)) / self.estimator_weights_.sum())

    def _predict_proba(self, table: Encoded) -> Floats:
        return class_probabilities(self._decisions(table))


class AdaBoostRegressor(_AdaBoost, Regressor[AdaBoostState]):
    """AdaBoost.R2: the weighted median of regressors, each fitted on a resample that favours the largest errors.

    The parameters are those of `AdaBoostClassifier`. The default estimator is a tree of depth 3.

    Parameters
    ----------
    loss : "linear", "square" or "exponential"
        How a row's error, divided by the largest, becomes its loss.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_AdaBoost._allowed,
        "estimator": NONE | A_REGRESSOR,
        "loss": one_of(*get_args(RowLoss)),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """The predictions after each round."""
        predictions, alphas = np.hstack(list(self._member_predictions(self._encode(X)))), self.estimator_weights_
        return (weighted_medians(predictions[:, :count], alphas[:count]) for count in range(1, len(alphas) + 1))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """R² after each round."""
        from sklearn.metrics import r2_score

        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        return (float(r2_score(y, own, sample_weight=sample_weight)) for own in self.staged_predict(X))

    def _predict(self, table: Encoded) -> Floats:
        return weighted_medians(np.hstack(list(self._member_predictions(table))), self.estimator_weights_)
