"""`haogua select`."""

from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Drop, Seed, Table, Target, Task
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.models import DEFAULT_SELECTOR, SELECTORS, parse_settings
from haogua.workflows.common.outputs import check_destination, check_page
from haogua.workflows.common.recipe import Recipe


def select(
    table: Table,
    target: Target,
    method: Annotated[
        str, Option("--method", metavar="|".join(SELECTORS), help="selection.method_help")
    ] = DEFAULT_SELECTOR,
    keep: Annotated[int | None, Option("--keep", metavar="N", min=1, help="selection.keep_help")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="selection.set_help")] = None,
    task: Task = None,
    drop: Drop = None,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="selection.output_help")] = None,
    page: Annotated[str | None, Option("--report", metavar="PAGE", help="selection.report_help")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.tables.writing import check_writable_format, write_table
    from haogua.workflows.prepare.select import select_from_file

    check_page(page, inputs=[table])
    if output is not None:
        check_destination(output, inputs=[table])
        check_writable_format(output)
    parameters = parse_settings(settings or [])
    recipe = Recipe(target, settings=parameters, task=task, drop=tuple(drop or ()), seed=seed, reading=options)

    with console.progress(Phrase("selection.selecting")):
        result = select_from_file(table, recipe, method, keep, console.note)
        if output is not None:
            write_table(result.table, output)
    figures = {"method": method, "kept": result.kept, "dropped": result.dropped}
    console.deliver(result.working, page, as_json, lambda: figures | result.working.to_dict(console.lang))
    if output is not None:
        console.tell(Phrase("selection.wrote_table", path=output))
