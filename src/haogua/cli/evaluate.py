"""`haogua evaluate`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Beta, Force, ModelFile, Page, Positive, Table, Title
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_page


def evaluate(
    model_file: ModelFile,
    table: Table,
    target: Annotated[str | None, Option("--target", metavar="COL", help="command.answers_help")] = None,
    positive: Positive = None,
    beta: Beta = 2.0,
    weight: Annotated[str | None, Option("--weight", metavar="COL", help="shaping.weight_help")] = None,
    group: Annotated[str | None, Option("--group", metavar="COL", help="folds.evaluate_group_help")] = None,
    force: Force = False,
    page: Page = None,
    title: Title = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    check_page(page, inputs=[model_file, table])

    from haogua.storage.model_file import load
    from haogua.tables.reading.read import read_with_record
    from haogua.tables.steps import steps_of
    from haogua.tables.summary.record import without_summaries
    from haogua.workflows.predict.evaluate import evaluate_table, scoring_weights
    from haogua.workflows.predict.next_file import next_file, refuse_or_note

    with console.progress(Phrase("command.predicting")):
        model = load(model_file)
        # As in `fit`, bad cells in a row without a target are no error.
        options = replace(options, target=target or getattr(steps_of(model)[-1], "target_name_", None))
        frame, reading, notes = read_with_record(table, options, like=model)
        console.note(*notes)
        weights, weight_notes = scoring_weights(model, frame, weight)
        console.note(*weight_notes)
        with without_summaries():
            evaluation = evaluate_table(
                model,
                frame,
                target=target,
                positive=positive,
                beta=beta,
                weights=weights,
                group=group,
                on_note=console.note,
            )
        if file := next_file(model, frame, reading):
            console.note(*refuse_or_note(file.mismatches, force=force))
            if not file.mismatches and (count := file.warnings(console.lang).count()):
                console.note(Phrase("drift.rows_unusual", count=count, rows=frame.height))
    console.note(Phrase("command.use_new_rows"))
    console.deliver(evaluation.with_title(title), page, as_json, evaluation.figures)
