"""`haogua export`."""

from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, ModelFile
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_destination


def export(
    model_file: ModelFile,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="export.output_help")],
    dialect: Annotated[str | None, Option("--dialect", metavar="NAME", help="export.dialect_help")] = None,
    table: Annotated[str | None, Option("--table", metavar="NAME", help="export.table_help")] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="COL", help="export.id_help")] = None,
    rows: Annotated[str | None, Option("--check", metavar="TABLE", help="export.check_help")] = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    check_destination(output, inputs=[model_file, *([] if rows is None else [rows])])

    from haogua.exporting.file import destination_of, exported
    from haogua.files import written_whole
    from haogua.storage.model_file import load
    from haogua.tables.reading.read import read_with_record
    from haogua.workflows.predict.export import check

    destination, figures, verdict = destination_of(output, dialect, table, ids or (), console.lang), {}, list[Phrase]()
    with console.progress(Phrase("export.exporting")):
        result = exported(model := load(model_file), destination)
        if rows is not None:
            frame, _, notes = read_with_record(rows, options, like=model)
            console.note(*notes)
            found, verdict = check(model, result, frame)
            figures = {"rows": found.n_rows, "largest_difference": found.largest_difference, "ties": found.n_ties}
    with written_whole(output) as stream:
        stream.write(result.content)
    console.note(*result.notes)
    if as_json:
        inputs = {own.name: own.kind for own in result.inputs}
        outputs = [own.name for own in result.program.outputs]
        console.show_json(
            {"bytes": len(result.content), "inputs": inputs, "outputs": outputs, "check": figures or None}
        )
    else:
        console.show_lines(verdict)
    fields = {"dialect": destination.dialect, "table": destination.table} if destination.format == "sql" else {}
    wrote = Phrase("export.wrote_query" if fields else "export.wrote", path=output, size=result.kilobytes, **fields)
    console.tell(wrote)
