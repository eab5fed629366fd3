"""`haogua select`."""

import re
from dataclasses import replace
from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Drop, Seed, Table, Target, Task, Title
from haogua.errors import InputError
from haogua.files import written_together
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.models import DEFAULT_SELECTOR, SELECTORS, parse_settings
from haogua.workflows.common.outputs import check_pages, check_table_output
from haogua.workflows.common.recipe import Recipe


def select(
    table: Table,
    target: Target,
    method: Annotated[
        str, Option("--method", metavar="|".join(SELECTORS), help="selection.method_help")
    ] = DEFAULT_SELECTOR,
    keep: Annotated[list[str] | None, Option("--keep", metavar="N|COL", help="selection.keep_help")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="selection.set_help")] = None,
    task: Task = None,
    drop: Drop = None,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="selection.output_help")] = None,
    reports: Annotated[list[str] | None, Option("--report", metavar="FILE", help="selection.report_help")] = None,
    title: Title = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.tables.writing import write_table
    from haogua.workflows.prepare.select import select_from_file

    check_pages(reports or (), inputs=[table], others=[output])
    if output is not None:
        check_table_output(output, inputs=[table])
    counts = [text for text in keep or () if re.fullmatch(r"-?[0-9]{1,9}", text)]
    if (count := int(counts[-1]) if counts else None) is not None and count < 1:
        raise InputError("command.bad_value", option="--keep", expected=Phrase("command.a_whole_number_from", least=1))
    options = replace(options, keep=tuple(text for text in keep or () if text not in counts))
    parameters = parse_settings(settings or [])
    recipe = Recipe(target, settings=parameters, task=task, drop=tuple(drop or ()), seed=seed, reading=options)

    with console.progress(Phrase("selection.selecting")):
        result = select_from_file(table, recipe, method, count, console.note)
        working = result.working.with_title(title)
        with written_together():
            if output is not None:
                write_table(result.table, output)
            for path in reports or ():
                working.save(path, console.lang)
    figures = {"method": method, "kept": result.kept, "dropped": result.dropped}
    console.deliver(working, None, as_json, lambda: figures | working.to_dict(console.lang))
    if reports:
        console.tell(Phrase("command.wrote_page", path=reports))
    if output is not None:
        console.tell(Phrase("selection.wrote_table", path=output))
