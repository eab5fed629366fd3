"""The explanation of one prediction: each column's contribution (SHAP value)."""

from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.softmax import probabilities
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series
from haogua.explain.base.rows import cells_of_row, class_verdict, number_verdict, probability_grid
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.levels import level_text
from haogua.tables.target import Target

Scale: TypeAlias = Literal["number", "logarithm", "probability", "log_odds"]
"""What a model's raw prediction is."""

_MAX_BARS = 10


def contribution_blocks(values: Floats, raw: Floats, row: Encoded, target: Target, scale: Scale) -> list[Block]:
    """Explain the positive class of two, or the predicted class of more. `values` has shape (columns + 1, scores).

    `raw` is the model's own raw prediction. The sum of the values differs from it by rounding, which could break a tie.
    """
    closing = list[Block]()
    if target.labels:
        proba = raw if scale == "probability" else probabilities(raw[None])[0]
        chosen = target.class_to_explain(int(proba.argmax()))
        own = values[:, chosen] if len(raw) > 1 else values[:, 0] * (1 if chosen else -1)
        key = "score" if scale == "log_odds" and len(raw) > 1 else scale
        quantity = Phrase(f"contribution.{key}", label=level_text(target.labels[chosen]))
        verdict = class_verdict(proba, target)
        closing.append(probability_grid(proba, target))
    else:
        own, quantity = values[:, 0], Phrase(f"contribution.{scale}")
        verdict = number_verdict(np.exp(raw[0]) if scale == "logarithm" else raw[0])

    order, cells = np.argsort(-np.abs(own[:-1]), kind="stable"), cells_of_row(row)
    names, title = [row.schema.names[position] for position in order], Phrase("contribution.by_column")
    columns = [
        GridColumn("column", Phrase("contribution.column"), names),
        GridColumn("value", Phrase("contribution.value"), [cells[position] for position in order]),
        GridColumn("contribution", Phrase("contribution.contribution"), own[order]),
    ]
    bars = Series(names[:_MAX_BARS], own[order[:_MAX_BARS]], mark="bars")
    return [
        verdict,
        Note(Phrase("contribution.sum", quantity=quantity, start=own[-1], end=own.sum())),
        Grid("contributions", title, columns, most_rows=20),
        Chart(title, Phrase("contribution.column"), Phrase("contribution.contribution"), [bars]),
        *closing,
    ]
