"""The hurdle (two-part) model, for a target that is often exactly zero."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.sampling import draw_seeds
from haogua.display.working import Working
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member
from haogua.estimators.base.parameters import NONE, Allowed, seed_of, threads_of
from haogua.estimators.base.supervised import HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.forest.random_forest import RandomForestClassifier, RandomForestRegressor
from haogua.explain.ensemble.hurdle import explain_hurdle, explain_product
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.target import Target

_IS_NONZERO = Target(None, (False, True))
_MIN_ROWS_TO_BOOTSTRAP = 20
_PROBABILISTIC = Allowed(
    lambda value: A_CLASSIFIER.accepts(value) and hasattr(value, "predict_proba"),
    Phrase("ensemble_members.a_classifier_with_probabilities"),
)


@dataclass(frozen=True)
class HurdleState:
    """The two fitted parts. The classifier is None if all or no targets are zero, and the regressor if all are."""

    classifier: Member | None = field(metadata={"stored_as": "chance"})
    regressor: Member | None = field(metadata={"stored_as": "amount"})
    share_with_amount: float
    mean_amount: float


class HurdleRegressor(HoldsOutRows[HurdleState], Regressor[HurdleState]):
    """A hurdle model: the probability that the target is non-zero, times its expected value given that it is.

    Parameters
    ----------
    classifier : a classifier with probabilities, or None
        Fitted on all rows. The default is a random forest whose leaves are large enough to estimate a probability.
    regressor : a regressor, or None
        Fitted on the rows whose target isn't zero. The default is a random forest with such leaves too.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads for the haogua parts that set none.
    random_state : int, generator or None
        Seeds the parts that have no seed.
    """

    state_type = HurdleState
    _keeps_integers_apart = True
    _date_style = "calendar"
    _allowed: ClassVar[dict[str, Allowed]] = {"classifier": NONE | _PROBABILISTIC, "regressor": NONE | A_REGRESSOR}

    classifier: Any
    regressor: Any
    n_jobs: int | None
    random_state: Any

    def __init__(
        self,
        classifier: Any = None,
        regressor: Any = None,
        *,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @lazy_on_dask
    def predict_chance(self, X: Any) -> Floats:
        """Each row's probability of a non-zero target."""
        return self._nonzero_proba(self._encode(X))

    @lazy_on_dask
    def predict_amount(self, X: Any) -> Floats:
        """Each row's expected target, given that it is non-zero."""
        return self._amounts(self._encode(X))

    @property
    def classifier_(self) -> Any:
        """The fitted classifier of whether there is an amount, or None if every row or no row had one."""
        return self._learned.state.classifier and self._learned.state.classifier.model

    @property
    def regressor_(self) -> Any:
        """The fitted regressor of the amount, or None if no row had one."""
        return self._learned.state.regressor and self._learned.state.regressor.model

    def explain(self) -> Working:
        """Show how often the target is zero, and each part's own working."""
        state = self._learned.state
        parts = [part.explain() if part else None for part in (state.classifier, state.regressor)]
        return explain_hurdle(state.share_with_amount, state.mean_amount, *parts)

    def explain_prediction(self, row: Any) -> Working:
        """Show one row's probability, its amount and their product, and the reasons for each."""
        table, state = self._encode_row(row), self._learned.state
        parts = [part.explain(table) if part else None for part in (state.classifier, state.regressor)]
        return explain_product(self._nonzero_proba(table)[0], self._amounts(table)[0], *parts)

    def _counts_rows(self) -> bool:
        return False

    def _learn(self, training: Training) -> HurdleState:
        table, y, weights, n_threads = training.table, training.y, training.weights, threads_of(self.n_jobs)
        has_amount, seeds = y != 0, [seed % 2**32 for seed in draw_seeds(seed_of(self.random_state), 2)]
        classifier, regressor, mean_amount = None, None, 0.0
        if has_amount.any() and not has_amount.all():
            model = _or_forest(self.classifier, RandomForestClassifier, weights)
            classifier = fit_member(model, table, _IS_NONZERO, has_amount * 1.0, training.metadata, seeds[0], n_threads)
        if has_amount.any():
            table, amounts, metadata = table.take(has_amount), y[has_amount], training.metadata.take(has_amount)
            model = _or_forest(self.regressor, RandomForestRegressor, metadata.weights)
            regressor = fit_member(model, table, training.target, amounts, metadata, seeds[1], n_threads)
            mean_amount = float(np.average(amounts, weights=metadata.weights))
        return HurdleState(classifier, regressor, float(np.average(has_amount, weights=weights)), mean_amount)

    def _nonzero_proba(self, table: Encoded) -> Floats:
        state = self._learned.state
        if state.classifier is None:
            return np.full(len(table.values), state.share_with_amount)
        return state.classifier.outputs(table, _IS_NONZERO)[:, 1]

    def _amounts(self, table: Encoded) -> Floats:
        regressor = self._learned.state.regressor
        return regressor.outputs(table, self._target)[:, 0] if regressor else np.zeros(len(table.values))

    def _predict(self, table: Encoded) -> Floats:
        return self._nonzero_proba(table) * self._amounts(table)

    def _check_state(self, learned: Learned[HurdleState]) -> None:
        state = learned.state
        require(0 <= state.share_with_amount <= 1, "share of rows with an amount")
        for part, target in (state.classifier, _IS_NONZERO), (state.regressor, learned.target):
            if part:
                part.check(learned.schema, target)


def _or_forest(chosen: Any, forest: Any, weights: Floats) -> Any:
    """Amounts are heavy-tailed, so the default's leaves grow with the table. On few rows a bootstrap is only noise."""
    if chosen is not None:
        return chosen
    leaf_size = max(5, round(len(weights) ** 0.5 / 4 * max(1.0, float(weights.mean()))))
    return forest(min_samples_leaf=leaf_size, bootstrap=len(weights) >= _MIN_ROWS_TO_BOOTSTRAP)
