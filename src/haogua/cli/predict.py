"""`haogua predict`."""

from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import ModelFile, Table
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.outputs import check_destination


def predict(
    model_file: ModelFile,
    table: Table,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="command.table_output_help")] = None,
    level: Annotated[float | None, Option("--interval", metavar="LEVEL", help="command.interval_help")] = None,
    explain: Annotated[bool, Option("--explain", help="report.explain_help")] = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.storage.model_file import load
    from haogua.tables.reading.read import read_with_cells
    from haogua.tables.writing import check_writable_format, csv_bytes, keeps_types, write_table
    from haogua.workflows.predict import beside_input, prediction_columns

    destination = None if output == "-" else output
    if destination is not None:
        check_destination(destination, inputs=[model_file, table])
        check_writable_format(destination)
    with console.progress() as begin:
        begin(Phrase("command.predicting"), 0, 1)
        model = load(model_file)
        loaded = read_with_cells(table, options, like=model)
        for note in loaded.notes:
            console.note(note)
        answers = prediction_columns(model, loaded.frame, level)
        if explain:
            from haogua.workflows.reasons import reason_columns

            reasons, meaning = reason_columns(model, loaded.frame, console.lang)
            answers = answers.hstack(reasons)
            console.note(meaning)
        result = beside_input(loaded.own_cells(as_text=not keeps_types(destination)), answers)
        if destination is not None:
            write_table(result, destination)
    if destination is None:
        console.show_csv(csv_bytes(result))
    else:
        console.tell(Phrase("command.wrote_predictions", path=destination, rows=result.height))
