"""A model with automatic feature engineering inside its fit, and for regression a first model or a log target."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.preprocessing.log_target import LogTarget, learn_log_target
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.estimators.boosting.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor
from haogua.estimators.ensemble.derived_columns import DerivedColumns, encode_levels, screen_columns, screen_pairs
from haogua.explain.base.rows import class_verdict, number_verdict
from haogua.explain.ensemble.engineered import explain_engineered, explain_steps
from haogua.tables.encoding import Encoded


@dataclass(frozen=True)
class Engineered:
    derived: DerivedColumns
    member: Member
    init: Member | None = None
    """A first model, whose residuals `member` learns."""
    init_range: tuple[float, float] = (0.0, 0.0)
    """Its predictions are clipped to this, since a linear model follows an outlier to any height."""
    log_target: LogTarget | None = None


class _Engineered(HoldsOutRows[Engineered]):
    state_type = Engineered
    _keeps_integers_apart = True
    _date_style = "calendar"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_pairs": whole(0),
        "target_encoding": FLAG,
        "max_columns": NONE | whole(1),
    }

    estimator: Any
    n_pairs: int
    target_encoding: bool
    max_columns: int | None
    n_jobs: int | None
    random_state: Any

    @property
    def estimator_(self) -> Any:
        """The fitted model. Its columns are the table's, or those that passed screening, and then `derived_names_`."""
        return self._learned.state.member.model

    @property
    def derived_names_(self) -> list[str]:
        """The names of the derived columns, such as `price/area` and `city.mean`."""
        derived = self._learned.state.derived
        names = derived.schema_after(self.schema_, self._target).names
        return names[self.n_features_in_ if derived.kept is None else len(derived.kept) :]

    def explain(self) -> Working:
        """Show the derived columns and any other steps, and then each model's own working."""
        state, names = self._learned.state, self.derived_names_
        shares = getattr(self.estimator_, "feature_importances_", None) if state.member.design is None else None
        return explain_engineered(
            None if state.derived.kept is None else (len(state.derived.kept), self.n_features_in_),
            names,
            len(state.derived.pairs),
            None if shares is None else shares[len(shares) - len(names) :],
            state.log_target,
            state.init.explain() if state.init else None,
            state.member.explain(),
        )

    def _fit_with_derived(self, training: Training, default: Any) -> tuple[DerivedColumns, Member]:
        seed, n_threads, target = seed_of(self.random_state), threads_of(self.n_jobs), training.target
        for name in "monotonic_cst", "interaction_cst":
            if getattr(self.estimator, name, None) is not None:
                raise InputError("ensemble_members.derived_break_constraints", name=name)
        is_wide = self.max_columns is not None and len(training.table.schema.columns) > self.max_columns
        derived = DerivedColumns([], [], screen_columns(training, self.max_columns or 0) if is_wide else None)
        screened = replace(training, table=derived.screened(training.table))
        statistics, cross_fitted = encode_levels(screened, seed) if self.target_encoding else ([], [])
        derived = replace(derived, pairs=screen_pairs(screened, self.n_pairs, seed, n_threads), statistics=statistics)
        table, estimator = derived.added_to(training.table, target, cross_fitted), self.estimator
        estimator = default if estimator is None else estimator
        return derived, fit_member(estimator, table, target, training.y, training.metadata, seed, n_threads)

    def _with_groups(self, training: Training) -> Training:
        """Find the groups in the table as it was given: a cross-fitted column would hide its duplicates."""
        if training.metadata.groups is not None:
            return training
        groups = training.relations.groups
        groups = np.arange(len(training.y)) if groups is None else groups
        return replace(training, metadata=replace(training.metadata, groups=groups))

    def _with_derived(self, table: Encoded) -> Encoded:
        return self._learned.state.derived.added_to(table, self._target)

    def _check_state(self, learned: Learned[Engineered]) -> None:
        state, n_classes = learned.state, count_classes(learned)
        assert learned.target is not None
        state.derived.check(learned.schema, n_classes)
        state.member.check(state.derived.schema_after(learned.schema, learned.target), learned.target)
        require(not n_classes or (state.init is None and state.log_target is None), "steps of a classifier")
        require(state.init_range[0] <= state.init_range[1], "range of the first model")
        if state.init:
            state.init.check(learned.schema, learned.target)
        if state.log_target:
            state.log_target.check()


class EngineeredClassifier(_Engineered, Classifier[Engineered]):
    """Fits a classifier to the table with derived columns added, all of which are chosen inside `fit`.

    A tree splits on one column at a time, so it needs many splits to follow `debt/income` or `end-start`.

    Parameters
    ----------
    estimator : a classifier, or None
        The default is `GradientBoostingClassifier()`.
    n_pairs : int
        The most sums, differences, products and ratios of two columns to add. A short boosted fit ranks them.
    target_encoding : bool
        Whether each category of 20 levels or more gets columns for its level's count and, with up to six classes, their
        shrunken shares. A training row's shares come from other rows.
    max_columns : int or None
        Of a wider table, only this many columns are used: those most correlated with the target, each taken alone.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads for the haogua parts that set none.
    random_state : int, generator or None
        The seed of the screening and the folds, and of an estimator that has none of its own.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_Engineered._allowed, "estimator": NONE | A_CLASSIFIER}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_pairs: int = 8,
        target_encoding: bool = True,
        max_columns: int | None = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain_prediction(self, row: Any) -> Working:
        """Show the classifier's reasons for one row, with the derived columns among them."""
        table = self._encode_row(row)
        own = self._learned.state.member.explain(self._with_derived(table))
        return own or explain_steps(class_verdict(self._predict_proba(table)[0], self._target))

    def _learn(self, training: Training) -> Engineered:
        return Engineered(*self._fit_with_derived(self._with_groups(training), GradientBoostingClassifier()))

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._learned.state.member.outputs(self._with_derived(table), self._target)


class EngineeredRegressor(_Engineered, Regressor[Engineered]):
    """Fits a regressor with derived columns added, and perhaps to another model's residuals or to a log target.

    `n_pairs`, `target_encoding` (with the target's shrunken mean), `max_columns`, `categorical`, `n_jobs` and
    `random_state` are those of `EngineeredClassifier`.

    Parameters
    ----------
    estimator : a regressor, or None
        The default is `GradientBoostingRegressor()`.
    init : a regressor, or None
        A model that is fitted first, such as `Ridge`, whose residuals `estimator` then learns.
    log_target : bool
        Whether to fit the logarithm of the target, which must not be negative. Predictions are turned back, and
        multiplied by the factor that makes them add up to the training targets.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Engineered._allowed,
        "estimator": NONE | A_REGRESSOR,
        "init": NONE | A_REGRESSOR,
        "log_target": FLAG,
    }

    init: Any
    log_target: bool

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_pairs: int = 8,
        target_encoding: bool = True,
        max_columns: int | None = None,
        init: Any = None,
        log_target: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain_prediction(self, row: Any) -> Working:
        """Show how one row's prediction is put together, and each model's reasons."""
        table, state = self._encode_row(row), self._learned.state
        own = state.member.explain(self._with_derived(table))
        if own and not (state.init or state.log_target):
            return own
        return explain_steps(
            number_verdict(self._predict(table)[0]),
            float(self._first(state, table)[0]) if state.init else None,
            float(state.member.outputs(self._with_derived(table), self._target)[0, 0]),
            state.log_target,
            state.init.explain(table) if state.init else None,
            own,
        )

    def _learn(self, training: Training) -> Engineered:
        training, log_target = self._with_groups(training), None
        table, target, y = training.table, training.target, training.y
        if self.log_target:
            if y.min() < 0 or not y.any():
                raise InputError("ensemble_members.log_of_negative")
            log_target = learn_log_target(y)
            y = log_target.forward(y)
        init, reach, first = None, np.ptp(y / 2), np.zeros(len(y))
        init_range = float(y.min() - reach), float(y.max() + reach)
        if self.init is not None:
            seed, n_threads = seed_of(self.random_state), threads_of(self.n_jobs)
            init = fit_member(self.init, table, target, y, training.metadata, seed, n_threads)
            first = init.outputs(table, target)[:, 0].clip(*init_range)
        derived, member = self._fit_with_derived(replace(training, y=y - first), GradientBoostingRegressor())
        if log_target:
            fitted = first + member.outputs(derived.added_to(table, target), target)[:, 0]
            log_target = log_target.balanced(fitted, training.y, training.weights)
        return Engineered(derived, member, init, init_range, log_target)

    def _first(self, state: Engineered, table: Encoded) -> Floats:
        assert state.init is not None
        return state.init.outputs(table, self._target)[:, 0].clip(*state.init_range)

    def _predict(self, table: Encoded) -> Floats:
        state = self._learned.state
        total = state.member.outputs(self._with_derived(table), self._target)[:, 0]
        if state.init:
            total = total + self._first(state, table)
        return state.log_target.inverse(total) if state.log_target else total
