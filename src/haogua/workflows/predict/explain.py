"""`haogua explain` for one row."""

from typing import Any

import polars as pl

from haogua.display.blocks import Grid, GridColumn, Note
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.explain.base.rows import without_verdict
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.levels import level_text
from haogua.workflows.common.pipeline import through_steps
from haogua.workflows.predict.reasons import row_reasons


def row_working(model: Any, table: pl.DataFrame, number: int | None) -> Working:
    """Explain the prediction for row `number`, counted from 1, and show the cells that preprocessing changed."""
    if number is None and table.height > 1:
        raise InputError("command.which_row", rows=table.height)
    number = 1 if number is None else number
    if not 1 <= number <= table.height:
        raise InputError("command.no_such_row", row=number, rows=table.height)
    row = table[number - 1]
    last, prepared = through_steps(model, row)
    if not hasattr(last, "explain_prediction"):
        raise InputError("command.explains_no_rows", model=type(last).__name__)

    own: Working = last.explain_prediction(prepared)
    before, after = row.row(0, named=True), as_frame(prepared).row(0, named=True)
    changed = [name for name in after if name in before and before[name] != after[name]]
    blocks = [*own.blocks[:1], *row_reasons(model, row), *own.blocks[1:]]
    if last.learned_.threshold:  # the working's own verdict is the more probable class
        probability = float(last.predict_proba(prepared)[0, last.classes_.tolist().index(last.pos_label_)])
        labels = {"label": level_text(last.pos_label_), "answer": level_text(last.predict(prepared).tolist()[0])}
        decided = Phrase("gains.decided", threshold=last.threshold_, probability=probability, **labels)
        blocks = [Note(decided, "verdict"), *without_verdict(Working("", blocks))]
    if changed and last is not model:
        columns = [
            GridColumn("column", Phrase("preparation.column_header"), changed),
            GridColumn("given", Phrase("prepare.as_given"), [before[name] for name in changed], "mixed"),
            GridColumn("prepared", Phrase("prepare.as_prepared"), [after[name] for name in changed], "mixed"),
        ]
        blocks.append(Grid("prepared_cells", Phrase("prepare.changed_cells"), columns))
    return Working(Phrase("command.row_title", row=number, title=own.title), blocks)
