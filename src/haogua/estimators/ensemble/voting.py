"""A vote among different models."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Bunch

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.ensemble.voting import Agreement, Poll, judging_rows
from haogua.algorithms.runtime.progress import report_step
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Classifier, HoldsOutRows, Learned, Regressor
from haogua.estimators.base.members import A_CLASSIFIER, A_REGRESSOR, Member, fit_member
from haogua.estimators.base.parameters import Allowed, one_of, seed_of, threads_of
from haogua.estimators.base.training import Training
from haogua.explain.ensemble.voting import agreement_blocks, explain_vote
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.target import Target, row_weights


@dataclass(frozen=True)
class Vote:
    names: list[str]
    members: list[Member]
    says: Floats
    by_probability: bool
    agreement: Agreement
    """On training rows."""


def _named(kind: Allowed) -> Allowed:
    def accepts(pairs: Any) -> bool:
        if not (
            isinstance(pairs, list | tuple) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs)
        ):
            return False
        names, voters = [name for name, _ in pairs], [model for _, model in pairs if model != "drop"]
        has_good_names = all(isinstance(name, str) and "__" not in name for name in names) and len(set(names)) == len(
            names
        )
        return has_good_names and bool(voters) and all(map(kind.accepts, voters))

    return Allowed(accepts, Phrase("committee.named_members", kind=kind.description))


class _Voting(HoldsOutRows[Vote]):
    state_type = Vote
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
            codes = self._known_target(y, len(table.values))
            known, rows = ~np.isnan(codes), "given"
            table = table.take(known)
            agreement = _poll(
                vote.members, vote.says, vote.by_probability, table, self._target, codes[known], np.ones(known.sum())
            )
        blocks = agreement_blocks(
            vote.names, agreement, self._target, Phrase(f"committee.{rows}_rows", rows=agreement.n_rows)
        )
        return Working(Phrase("committee.voting"), blocks)

    def explain_prediction(self, row: Any) -> Working:
        """Show each member's answer for one row, and how they add up."""
        vote, table = self._learned.state, self._encode_row(row)
        answers = [member.answers(table, self._target, as_votes=not vote.by_probability)[0] for member in vote.members]
        is_hard = self._target.labels and not vote.by_probability
        return explain_vote(
            vote.names,
            np.array(answers),
            vote.says,
            self._mean(table)[0],
            self._target,
            "shares" if is_hard else "mean",
        )

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in self._learned.state.members]

    @property
    def named_estimators_(self) -> Bunch:
        return Bunch(**dict(zip(self._learned.state.names, self.estimators_, strict=True)))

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

    def _learn(self, training: Training) -> Vote:
        if np.shape(self.weights) not in ((), (len(self.estimators),)):
            raise InputError("committee.weights_count", members=len(self.estimators))
        voters = [
            (name, model, say)
            for (name, model), say in zip(self.estimators, row_weights(self.weights, len(self.estimators)), strict=True)
            if model != "drop"
        ]
        says, by_probability = np.array([say for _, _, say in voters]), getattr(self, "voting", "hard") == "soft"
        if not says.any():
            raise InputError("committee.weights_count", members=len(self.estimators))
        if by_probability and (silent := [name for name, model, _ in voters if not hasattr(model, "predict_proba")]):
            raise InputError("committee.no_probabilities", names=silent)

        table, target, y, weights, members = training.table, training.target, training.y, training.weights, []
        for (_, model, _), seed in zip(voters, draw_seeds(seed_of(self.random_state), len(voters)), strict=True):
            members.append(
                fit_member(model, table, target, y, training.metadata, seed % 2**32, threads_of(self.n_jobs))
            )
            report_step(len(members), len(voters))
        rows = judging_rows(len(y))
        agreement = _poll(members, says, by_probability, table.take(rows), target, y[rows], weights[rows])
        return Vote([name for name, _, _ in voters], members, says, by_probability, agreement)

    def _mean(self, table: Encoded) -> Floats:
        vote = self._learned.state
        total = np.zeros((len(table.values), max(1, len(self._target.labels))))
        for member, say in zip(vote.members, vote.says, strict=True):
            total += say * member.answers(table, self._target, as_votes=not vote.by_probability)
        return total / float(vote.says.sum())

    def _check_state(self, learned: Learned[Vote]) -> None:
        vote = learned.state
        require_finite(vote.says, (len(vote.members),), "says")
        require(len(vote.names) == len(vote.members) and (vote.says >= 0).all() and vote.says.any(), "says")
        vote.agreement.check(len(vote.members))
        for member in vote.members:
            member.check(learned.schema, learned.target)


def _poll(
    members: list[Member],
    says: Floats,
    by_probability: bool,
    table: Encoded,
    target: Target,
    y: Floats,
    weights: Floats,
) -> Agreement:
    poll = Poll(y, weights, len(target.labels))
    for member, say in zip(members, says, strict=True):
        poll.add(slice(None), member.answers(table, target, as_votes=not by_probability), say)
    return poll.agreement()


class VotingClassifier(_Voting, Classifier[Vote]):
    """Several classifiers, each fitted on the whole table, that vote on each row.

    Parameters
    ----------
    estimators : list of (name, classifier)
        haogua's or anyone's. "drop" in place of a classifier leaves it out.
    voting : "hard" or "soft"
        Count each member's predicted class, or average the probabilities. A tie goes to the earlier class. Under
        "hard", `predict_proba` gives the shares of the vote.
    weights : list of numbers, or None
        Each member's say.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads for the haogua members that set none.
    random_state : int, generator or None
        Seeds the members that have no seed.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {"estimators": _named(A_CLASSIFIER), "voting": one_of("hard", "soft")}

    def __init__(
        self,
        estimators: Any,
        *,
        voting: str = "hard",
        weights: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _predict_proba(self, table: Encoded) -> Floats:
        return self._mean(table)


class VotingRegressor(_Voting, Regressor[Vote]):
    """The weighted mean of several regressors. The parameters are those of `VotingClassifier`, without `voting`."""

    _allowed: ClassVar[dict[str, Allowed]] = {"estimators": _named(A_REGRESSOR)}

    def __init__(
        self,
        estimators: Any,
        *,
        weights: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _predict(self, table: Encoded) -> Floats:
        return self._mean(table)[:, 0]
