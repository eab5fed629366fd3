"""`haogua explain`."""

from typing import Annotated

from typer import Argument, Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, ModelFile, Page, Title
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_page


def explain(
    model_file: ModelFile,
    table: Annotated[str | None, Argument(metavar="[TABLE]", help="command.rows_table_help")] = None,
    row: Annotated[int | None, Option("--row", metavar="N", help="command.row_help")] = None,
    page: Page = None,
    title: Title = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    if table is None and row is not None:
        raise InputError("command.row_needs_table")
    check_page(page, inputs=[model_file] if table is None else [model_file, table])

    from haogua.storage.model_file import load
    from haogua.tables.reading.read import read_with_record
    from haogua.workflows.common.pipeline import model_working
    from haogua.workflows.predict.explain import row_working

    model = load(model_file)
    if table is None:
        working = model_working(model)
    else:
        with console.progress(Phrase("command.predicting")):
            frame, _, notes = read_with_record(table, options, like=model)
            console.note(*notes)
            working = row_working(model, frame, row)
    console.deliver(working.with_title(title), page, as_json)
