"""The models that combine others. Each takes `lower`, which lowers a member."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from haogua.algorithms.ensemble.stacking import PROBA_FLOOR
from haogua.algorithms.tree.model.flat import Trees
from haogua.estimators.base.members import Member
from haogua.estimators.catalogue import kind_of
from haogua.exporting import operations as op
from haogua.exporting.form import Median, Node
from haogua.exporting.lowering.columns import Answer, Row, as_encoded, features_of, number_cell
from haogua.exporting.lowering.preprocessing import combined
from haogua.exporting.lowering.trees import tree_sum
from haogua.tables.target import Target

Lower: TypeAlias = Callable[[Any, Row], Answer]

_IS_NONZERO = Target(None, (False, True))


def _outputs(member: Member, row: Row, target: Target, lower: Lower, *, as_votes: bool = False) -> list[Node]:
    """What `Member.outputs` gives. A member may have seen only some of the classes."""
    answer = lower(member.model, row)
    if not target.labels:
        return answer.values
    places = np.searchsorted(target.classes, member.model.classes_).tolist()
    own = op.one_hot(answer.code, len(places)) if as_votes or not answer.values else answer.values
    by_place = dict(zip(places, own, strict=True))
    return [by_place.get(place, op.node_of(0)) for place in range(len(target.labels))]


def _weighted_sum(outputs: Sequence[Sequence[Node]], weights: Sequence[float]) -> list[Node]:
    return [op.add(*map(op.multiply, weights, own)) for own in zip(*outputs, strict=True)]


def bagging(model: Any, row: Row, lower: Lower) -> Answer:
    bag, cells = model.learned_.state, list(as_encoded(model.schema_, row).items())
    outputs = [
        _outputs(member, dict(cells[at] for at in columns), model.learned_.target, lower)
        for member, columns in zip(bag.members, bag.distinct_columns, strict=True)
    ]
    return Answer([op.divide(own, len(outputs)) for own in _weighted_sum(outputs, [1] * len(outputs))])


def voting(model: Any, row: Row, lower: Lower) -> Answer:
    vote, row = model.learned_.state, as_encoded(model.schema_, row)
    outputs = [
        _outputs(own, row, model.learned_.target, lower, as_votes=not vote.by_probability) for own in vote.members
    ]
    return Answer([op.divide(own, vote.weights.sum()) for own in _weighted_sum(outputs, vote.weights.tolist())])


def adaboost(model: Any, row: Row, lower: Lower) -> Answer:
    members, target, alphas = model.learned_.state.members, model.learned_.target, model.estimator_weights_
    row, n_classes = as_encoded(model.schema_, row), len(target.labels)
    if all(kind_of(own.model) == "cart_classifier" and own.model.schema_ == model.schema_ for own in members):
        trees = [_voting_tree(own.model, alpha, target) for own, alpha in zip(members, alphas, strict=True)]
        votes = tree_sum(Trees.join(trees), model.schema_, row, np.zeros(n_classes))
    else:
        outputs = [_outputs(member, row, target, lower, as_votes=True) for member in members]
        if not n_classes:
            return Answer(op.items(Median(alphas, operands=tuple(own[0] for own in outputs)), 1))
        votes = _weighted_sum(outputs, alphas.tolist())
    # `decision_values` also subtracts the same from every class, which changes no probability.
    factor = n_classes / (n_classes - 1) ** 2 / alphas.sum()
    scores = [op.subtract(votes[1], votes[0])] if n_classes == 2 else votes
    return Answer(op.probabilities([op.multiply(factor, own) for own in scores]))


def _voting_tree(cart: Any, alpha: float, target: Target) -> Any:
    """The tree with its weighted vote in each leaf, so that hundreds of stumps make one block."""
    tree = cart.learned_.state.shape.tree
    winners = np.searchsorted(target.classes, cart.classes_)[tree.values.argmax(axis=1)]
    return tree._replace(values=alpha * np.eye(len(target.labels))[winners])


def hurdle(model: Any, row: Row, lower: Lower) -> Answer:
    state, row = model.learned_.state, as_encoded(model.schema_, row)
    chance = _outputs(state.classifier, row, _IS_NONZERO, lower)[1] if state.classifier else state.share_with_amount
    return Answer([op.multiply(chance, lower(state.regressor.model, row).values[0] if state.regressor else 0)])


def resampled(model: Any, row: Row, lower: Lower) -> Answer:
    member, target = model.learned_.state.member, model.learned_.target
    answer = lower(member.model, as_encoded(model.schema_, row))
    places = np.searchsorted(target.classes, member.model.classes_).tolist()
    values = _outputs(member, row, target, lambda *_: answer) if answer.values else []
    return Answer(values, op.take(places, answer.code))


def engineered(model: Any, row: Row, lower: Lower) -> Answer:
    state, target, row = model.learned_.state, model.learned_.target, as_encoded(model.schema_, row)
    derived = state.derived
    schema = model.schema_ if derived.kept is None else model.schema_.select(derived.kept)
    kept = {name: row[name] for name in schema.names}
    features = features_of(schema, kept)
    added = [combined(pair.operation, *(features[at] for at in pair.columns)) for pair in derived.pairs]
    added += [op.take(own.values[:-1].tolist(), features[own.feature], own.values[-1]) for own in derived.statistics]
    names = derived.schema_after(model.schema_, target).names[len(kept) :]
    values = _outputs(state.member, kept | dict(zip(names, map(number_cell, added), strict=True)), target, lower)
    if state.init:
        values = [op.add(values[0], op.clip(lower(state.init.model, row).values[0], *state.init_range))]
    if log := state.log_target:
        grown = op.multiply(log.factor, op.exp(op.clip(values[0], high=log.highest)))
        values = [op.clip(op.subtract(grown, log.shift), 0)]
    return Answer(values)


def auto(model: Any, row: Row, lower: Lower) -> Answer:
    state, target, row = model.learned_.state, model.learned_.target, as_encoded(model.schema_, row)
    constant = list(map(op.node_of, state.constant.tolist()))
    outputs = [_outputs(member, row, target, lower) if member else constant for member in state.members]
    values = outputs[0]
    if state.leaderboard.is_blend and target.labels:
        logs = [[op.apply("log", op.clip(own, PROBA_FLOOR / len(each))) for own in each] for each in outputs]
        values = op.probabilities(_weighted_sum(logs, state.weights.tolist()))
    elif state.leaderboard.is_blend:
        values = _weighted_sum(outputs, state.weights.tolist())
    return Answer(values)
