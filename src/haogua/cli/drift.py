"""`haogua drift`."""

from haogua.cli.console import Console
from haogua.cli.options import AsJson, ModelFile, Page, Tables, Title
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_page


def drift(
    model_file: ModelFile,
    table: Tables,
    page: Page = None,
    title: Title = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.storage.model_file import load
    from haogua.tables.pieces import files_of
    from haogua.workflows.predict.drift import drift_in_file

    check_page(page, inputs=[model_file, *files_of(table)])
    with console.progress(Phrase("command.predicting")):
        found = drift_in_file(load(model_file), table, options, console.note)
    console.deliver(found.with_title(title), page, as_json, found.figures)
