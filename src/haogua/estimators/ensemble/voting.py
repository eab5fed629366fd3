"""Voting ensembles: hard or soft voting among classifiers, and averaging of regressors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Bunch

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.ensemble.voting import MemberErrors, member_errors, scoring_rows
from haogua.algorithms.runtime.progress import report_step
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_transform_on_dask
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member, is_pair, keeps_sparse
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, seed_of, threads_of
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.explain.ensemble.voting import VotingRule, agreement_blocks, explain_vote
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.target import Target, row_weights


@dataclass(frozen=True)
class VotingState:
    names: list[str]
    members: list[Member]
    weights: Floats = field(metadata={"stored_as": "says"})
    by_probability: bool
    agreement: MemberErrors
    """The members' errors on training rows."""


def _named(kind: Allowed) -> Allowed:
    def accepts(pairs: Any) -> bool:
        if not isinstance(pairs, list | tuple) or not all(map(is_pair, pairs)):
            return False
        names, voters = [name for name, _ in pairs], [model for _, model in pairs if model != "drop"]
        if not all(isinstance(name, str) and "__" not in name for name in names):
            return False
        return len(set(names)) == len(names) and bool(voters) and all(map(kind.accepts, voters))

    return Allowed(accepts, Phrase("ensemble_members.named_members", kind=kind.description))


@lazy_transform_on_dask
class _Voting(TransformerMixin, HoldsOutRows[VotingState]):  # type: ignore[misc]
    state_type = VotingState
    _date_style = "calendar"

    estimators: Any
    weights: Any
    n_jobs: int | None
    random_state: Any

    def explain(self, X: Any = None, y: Any = None) -> Working:
        """Show each member's error and how far their errors overlap: on the training rows, or better on `X` and `y`."""
        vote, rows = self._learned.state, "training"
        agreement = vote.agreement
        if X is not None:
            refuse_other_orders(X=X, y=y)
            table = self._encode(X)
            codes = self._known_target(y, table.n_rows)
            known, rows = ~np.isnan(codes), "given"
            predictions = _member_predictions(vote.members, vote.by_probability, table.take(known), self._target)
            agreement = member_errors(
                predictions, vote.weights, codes[known], np.ones(known.sum()), len(self._target.labels)
            )
        source = Phrase(f"ensemble_members.{rows}_rows", rows=agreement.n_rows)
        return Working(Phrase("ensemble_members.voting"), agreement_blocks(vote.names, agreement, self._target, source))

    def explain_prediction(self, row: Any) -> Working:
        """Show each member's prediction for one row, and how they are combined."""
        vote, table, target = self._learned.state, self._encode_row(row), self._target
        predictions = np.concatenate(list(_member_predictions(vote.members, vote.by_probability, table, target)))
        rule: VotingRule = "shares" if target.labels and not vote.by_probability else "mean"
        return explain_vote(vote.names, predictions, vote.weights, self._mean(table)[0], target, rule)

    def transform(self, X: Any) -> NDArray[Any]:
        """Each member's prediction: a number, a position in `classes_` or, under soft voting, its probabilities.

        The shape is (rows, members), or (rows, members × classes), or (members, rows, classes) if not flattened.
        """
        vote, table, target = self._learned.state, self._encode(X), self._target
        if target.labels and not vote.by_probability:
            return np.column_stack([member.codes(table, target) for member in vote.members])
        outputs = [member.outputs(table, target) for member in vote.members]
        return np.hstack(outputs) if getattr(self, "flatten_transform", True) else np.stack(outputs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The class's name in lower case with each member's name and, under soft voting, each class's position."""
        self._input_names(input_features)
        vote, prefix = self._learned.state, type(self).__name__.lower()
        if vote.by_probability and not getattr(self, "flatten_transform", True):
            raise InputError("ensemble_members.not_flattened")
        suffixes = list(map(str, range(len(self._target.labels)))) if vote.by_probability else [""]
        return np.array([f"{prefix}_{name}{suffix}" for name in vote.names for suffix in suffixes], object)

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**self._by_name())

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self._learned.state.members]

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted members by name, with "drop" for one that was left out."""
        fitted = dict(zip(self._learned.state.names, self.estimators_, strict=True))
        return Bunch(
            **fitted, **{name: own for name, own in self._by_name().items() if own == "drop" and name not in fitted}
        )

    @property
    def _keeps_sparse(self) -> bool:  # type: ignore[override]
        """The members that can't use a sparse table share one dense copy."""
        return any(keeps_sparse(model) for model in self._by_name().values())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each member under its name, and its parameters as `name__parameter`."""
        parameters: dict[str, Any] = super().get_params(deep)
        for name, model in self._by_name().items() if deep else ():
            inner = model.get_params() if hasattr(model, "get_params") else {}
            parameters |= {name: model} | {f"{name}__{key}": value for key, value in inner.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """A member can be replaced by name, also with "drop"."""
        self.estimators = parameters.pop("estimators", self.estimators)
        if self._by_name().keys() & parameters.keys():
            self.estimators = [(name, parameters.pop(name, model)) for name, model in self._by_name().items()]
        super().set_params(**parameters)
        return self

    def _by_name(self) -> dict[str, Any]:
        try:
            return {name: model for name, model in self.estimators if name not in vars(self)}
        except (TypeError, ValueError):  # `fit` says what is wrong with it
            return {}

    def _counts_rows(self) -> bool:
        return False

    def _learn(self, training: Training) -> VotingState:
        if np.shape(self.weights) not in ((), (len(self.estimators),)):
            raise InputError("ensemble_members.weights_count", members=len(self.estimators))
        given = zip(self.estimators, row_weights(self.weights, len(self.estimators)), strict=True)
        voters = [(name, model, weight) for (name, model), weight in given if model != "drop"]
        weights = np.array([weight for _, _, weight in voters])
        by_probability = getattr(self, "voting", "hard") == "soft"
        if not weights.any():
            raise InputError("ensemble_members.weights_count", members=len(self.estimators))
        if by_probability and (lacking := [name for name, model, _ in voters if not hasattr(model, "predict_proba")]):
            raise InputError("ensemble_members.no_probabilities", names=lacking)

        table, target, y, n_threads, members = training.table, training.target, training.y, threads_of(self.n_jobs), []
        for (_, model, _), seed in zip(voters, draw_seeds(seed_of(self.random_state), len(voters)), strict=True):
            members.append(fit_member(model, table, target, y, training.metadata, seed % 2**32, n_threads))
            report_step(len(members), len(voters))
        rows = scoring_rows(len(y))
        predictions = _member_predictions(members, by_probability, table.take(rows), target)
        agreement = member_errors(predictions, weights, y[rows], training.weights[rows], len(target.labels))
        return VotingState([name for name, _, _ in voters], members, weights, by_probability, agreement)

    def _mean(self, table: Encoded) -> Floats:
        vote = self._learned.state
        predictions = _member_predictions(vote.members, vote.by_probability, table, self._target)
        return np.asarray(
            sum(weight * own for own, weight in zip(predictions, vote.weights, strict=True)) / vote.weights.sum()
        )

    def _check_state(self, learned: Learned[VotingState]) -> None:
        vote = learned.state
        require_finite(vote.weights, (len(vote.members),), "member weights")
        require(
            len(vote.names) == len(vote.members) and (vote.weights >= 0).all() and vote.weights.any(),
            "member weights",
        )
        vote.agreement.check(len(vote.members))
        for member in vote.members:
            member.check(learned.schema, learned.target)


def _member_predictions(members: list[Member], soft: bool, table: Encoded, target: Target) -> Iterator[Floats]:
    return (member.outputs(table, target, as_votes=not soft) for member in members)


class VotingClassifier(_Voting, Classifier[VotingState]):
    """Several classifiers, each fitted on the whole table, that vote on each row.

    Parameters
    ----------
    estimators : list of (name, classifier)
        From any library. "drop" in place of a classifier leaves it out.
    voting : "hard" or "soft"
        Count each member's predicted class, or average the probabilities. A tie goes to the earlier class. Under
        "hard", `predict_proba` gives the shares of the vote.
    weights : list of numbers, or None
        Each member's weight in the vote.
    flatten_transform : bool
        Whether, under "soft", `transform` puts the members' probabilities side by side in one matrix.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads for the haogua members that set none.
    random_state : int, generator or None
        Seeds the members that have no seed.
    verbose : bool
        Accepted for scikit-learn's sake. It has no effect.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "estimators": _named(A_CLASSIFIER),
        "voting": one_of("hard", "soft"),
        "flatten_transform": FLAG,
    }

    def __init__(
        self,
        estimators: Any,
        *,
        voting: str = "hard",
        weights: Any = None,
        flatten_transform: bool = True,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._mean(table)


class VotingRegressor(_Voting, Regressor[VotingState]):
    """The weighted mean of several regressors.

    The parameters are those of `VotingClassifier`, without `voting` and `flatten_transform`.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {"estimators": _named(A_REGRESSOR)}

    def __init__(
        self,
        estimators: Any,
        *,
        weights: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _predict(self, table: Encoded) -> Floats:
        return self._mean(table)[:, 0]
