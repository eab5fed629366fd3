"""Plotting a classifier's decision regions over two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haogua.algorithms.runtime.threads import blocks as in_blocks
from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.explain.base.rows import cell_text
from haogua.explain.evaluation.decision_regions import Plane
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import Cells, as_coded, cells_of
from haogua.tables.decoding import decoded_cells
from haogua.tables.encoding import Encoded, Numbers, encode_to_fit
from haogua.tables.frames import Source, as_column, source_of
from haogua.tables.inference import chosen_columns
from haogua.tables.levels import level_text, match_levels
from haogua.tables.rebuilding import table_like
from haogua.tables.schema import Column

_CELLS_AT_ONCE = 5_000_000


def plot_decision_regions(
    model: Any, X: Any, y: Any, columns: Sequence[str | int] | None = None, *, resolution: int = 150
) -> Working:
    """Shade a fitted classifier's predicted class over two columns, beneath the rows of `X` coloured by `y`.

    `columns` are two names or positions of number or category columns, by default the first two that the model uses.
    Every other column is held at its median or its most common level. The result shows in a notebook, and `save(path)`
    writes it as a page.
    """
    if not hasattr(model, "classes_"):
        raise InputError("regions.not_a_classifier", model=type(model).__name__)
    if not 2 <= resolution <= 1000:
        raise InputError("regions.resolution", resolution=resolution)
    refuse_other_orders(X=X, y=y)
    source, schema = source_of(X), getattr(model, "schema_", None)
    named_categories = [column.name for column in schema.columns if column.levels] if schema else []
    table = encode_to_fit(source, [name for name in named_categories if name in source.names])
    used = set(schema.names if schema and schema.named and source.named else source.names)
    pair, cells = _chosen_pair(source, table, columns, used), table.first_features().astype(np.float64)
    truth = as_coded(cells_of(as_column(y).reshape((-1,)) if isinstance(y, np.ndarray) else as_column(y), "y"))
    if len(truth.codes) != source.n_rows:
        raise InputError("table.target_shape", rows=source.n_rows, shape=str(truth.codes.shape))

    described = table.schema.columns
    plane = Plane([described[position] for position in pair], cells[:, pair], resolution)
    varied = dict(zip(pair, plane.spots.T, strict=True))
    typical = [_typical(column, own) for column, own in zip(described, cells.T, strict=True)]

    def predict(spots: slice) -> Any:
        ones = np.ones(spots.stop - spots.start)
        probes = {
            column.name: _probe(table, at, varied[at][spots] if at in varied else ones * typical[at])
            for at, column in enumerate(described)
        }
        return np.asarray(model.predict(table_like(X, probes, same_rows=False)))

    batches = in_blocks(resolution**2, max(1, _CELLS_AT_ONCE // len(described)))
    predictions = as_coded(cells_of(np.concatenate([predict(spots) for spots in batches]), "y"))
    labels = [level_text(label) for label in model.classes_]
    classes = np.array(match_levels(predictions.distinct, labels))[predictions.codes]

    first, second = plane.columns
    title = Phrase("regions.title", x=first.name, y=second.name)
    rows_of = {level_text(label): truth.codes == code for code, label in enumerate(truth.distinct)}
    grid = [
        GridColumn("x", first.name, varied[pair[0]]),
        GridColumn("y", second.name, varied[pair[1]]),
        GridColumn("class", Phrase("contribution.class"), np.array(labels, object)[classes]),
    ]
    blocks: list[Block] = [plane.chart(title, Phrase("regions.caption"), classes, labels, rows_of)]
    if held := [at for at in range(len(described)) if at not in pair and source.names[at] in used]:
        values = [
            Phrase("regions.held_at", column=described[at].name, value=cell_text(described[at], typical[at]))
            for at in held
        ]
        blocks.append(Note(Phrase("regions.held", values=values)))
    return Working(Phrase("regions.page"), [*blocks, Grid("regions", title, grid, most_rows=0)])


def _chosen_pair(source: Source, table: Encoded, columns: Sequence[str | int] | None, used: set[str]) -> list[int]:
    drawable = [at for at, own in enumerate(table.schema.columns) if own.kind in ("number", "boolean", "category")]
    if columns is None:
        pair = [at for at in drawable if source.names[at] in used][:2]
    else:
        columns = [columns] if isinstance(columns, str) else columns
        pair = [at for column in columns for at in chosen_columns(source, [column], "columns")]
    if len(set(pair)) != 2 or len(pair) != 2 or not set(pair) <= set(drawable):
        raise InputError("regions.two_columns", columns=[source.names[at] for at in drawable])
    return pair


def _probe(table: Encoded, position: int, values: Numbers) -> Cells:
    column = table.schema.columns[position]
    if texts := table.texts.get(column.name):  # a text of the typical length
        row = (table.cells[:, position] == values[0]).argmax()
        return texts.take(np.full(len(values), row)).as_cells()
    return decoded_cells(column, np.rint(values) if column.levels else values)


def _typical(column: Column, values: Numbers) -> float:
    present = values[~np.isnan(values)]
    if not len(present):
        return np.nan
    if column.levels:
        return float(np.bincount(present.astype(np.intp)).argmax())
    return float(np.quantile(present, 0.5, method="lower"))
