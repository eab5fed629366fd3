"""The scorecard: a table of points for each column, their sum, and the probability that it stands for."""

from typing import Any

from haogua.algorithms.scorecard.card import Characteristic
from haogua.exporting import operations as op
from haogua.exporting.form import Node, Output
from haogua.exporting.lowering.columns import Answer, Row, features_of


def scorecard(model: Any, row: Row) -> Answer:
    card, schema = model.learned_.state, model.schema_
    features = features_of(schema, row)
    cells = [Output(schema.features[one.feature].name, features[one.feature]) for one in card.kept]
    parts = [Output(f"points_{own.name}", _points(one, own.node)) for one, own in zip(card.kept, cells, strict=True)]
    numbers = [own for one, own in zip(card.kept, cells, strict=True) if not len(one.bins.level_bins)]
    score = op.add(card.constant, *(part.node for part in parts))
    offset, factor = card.scale.offset, card.scale.factor
    log_odds = op.divide(op.subtract(offset, score) if card.bad_class else op.subtract(score, offset), factor)
    return Answer(op.probabilities([log_odds]), score=score, parts=tuple(parts), named=tuple(numbers))


def _points(one: Characteristic, cell: Node) -> Node:
    bins, points = one.bins, one.points.tolist()
    if len(bins.level_bins):
        return op.take(one.points[bins.level_bins].tolist(), cell, points[-1])
    node = op.take(points[: len(bins.edges) + 1], op.bin_of(cell, bins.edges), points[-1])
    for code, own in zip(bins.special.tolist(), points[len(bins.edges) + 1 : -1], strict=True):
        node = op.where(op.apply("equal", cell, code), own, node)
    return node
