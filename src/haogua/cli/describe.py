"""`haogua describe`."""

from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Page, Table, Task, Title
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_page


def describe(
    table: Table,
    target: Annotated[str | None, Option("--target", metavar="COL", help="describe.target_help")] = None,
    task: Task = None,
    page: Page = None,
    title: Title = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    check_page(page, inputs=[table])

    from haogua.workflows.prepare.describe import describe_file

    with console.progress(Phrase("command.reading")):
        description = describe_file(table, options, target, task)
    console.deliver(description.with_title(title), page, as_json)
