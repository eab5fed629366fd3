"""The scorecard: a table of points for each column, their sum, and the probability that it stands for."""

from bisect import bisect_left
from typing import Any

import numpy as np
from scipy.special import expit

from haogua.algorithms.scorecard.card import Characteristic
from haogua.exporting import operations as op
from haogua.exporting.form import Node, Output
from haogua.exporting.lowering.columns import Answer, Row, features_of
from haogua.phrases import Phrase

_MAX_DOUBLINGS = 300


def scorecard(model: Any, row: Row) -> Answer:
    card, schema, bad = model.learned_.state, model.schema_, model.learned_.state.bad_class
    features, scale = features_of(schema, row), card.scale
    parts = [
        Output(f"points_{schema.features[one.feature].name}", _points(one, features[one.feature])) for one in card.kept
    ]
    score = op.add(card.constant, *(part.node for part in parts))
    lowest, highest = (card.constant + sum(int(end(one.points)) for one in card.kept) for end in (min, max))
    doublings = op.divide(op.subtract(score, scale.base_points), scale.points_to_double)
    if max(highest - scale.base_points, scale.base_points - lowest) > _MAX_DOUBLINGS * scale.points_to_double:
        doublings = op.clip(doublings, -_MAX_DOUBLINGS, _MAX_DOUBLINGS)
    risk = op.divide(1, op.add(1, op.multiply(scale.base_odds, op.apply("power", 2, doublings))))

    def is_good(points: int) -> bool:
        proba = expit(scale.log_odds_of_bad(np.array([[points]])) * ([-1, 1] if bad else [1, -1]))
        return bool(model._decide(proba)[0] != model.classes_[bad])

    cutoff = lowest + bisect_left(range(lowest, highest + 1), True, key=is_good)
    label, fields = str(model.classes_[bad]), {name: float(own) for name, own in vars(scale).items()}
    notes = [Phrase("export.card", label=label, lowest=lowest, highest=highest, **fields)]
    notes.append(
        Phrase("export.card_cutoff" if cutoff > lowest else "export.card_no_cutoff", label=label, cutoff=cutoff)
    )
    values = [op.subtract(1, risk), risk] if bad else [risk, op.subtract(1, risk)]
    decision = op.where(op.apply("at_least", score, cutoff), 1 - bad, bad)
    return Answer(values, decision, score, tuple(parts), tuple(notes))


def _points(one: Characteristic, cell: Node) -> Node:
    bins, points = one.bins, one.points.tolist()
    if len(bins.level_bins):
        return op.take(one.points[bins.level_bins].tolist(), cell, points[-1])
    node = op.take(points[: len(bins.edges) + 1], op.bin_of(cell, bins.edges), points[-1])
    for code, own in zip(bins.special.tolist(), points[len(bins.edges) + 1 : -1], strict=True):
        node = op.where(op.apply("equal", cell, code), own, node)
    return node
