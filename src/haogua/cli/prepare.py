"""`haogua prepare`."""

from typing import Annotated, Any

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Impute, Outliers, Scale, Seed, Table, Title
from haogua.errors import InputError
from haogua.files import written_together
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_destination, check_pages, check_table_output


def _option(name: str, metavar: str | None = None) -> Any:
    return Option(f"--{name}", metavar=metavar, help=f"prepare.{name.replace('-', '_')}_help")


def prepare(
    table: Table,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="prepare.output_help")],
    target: Annotated[str | None, _option("target", "COL")] = None,
    columns: Annotated[list[str] | None, _option("column", "COL")] = None,
    drop_duplicates: Annotated[bool, _option("drop-duplicates")] = False,
    max_column_missing: Annotated[float | None, _option("max-column-missing", "SHARE")] = None,
    max_row_missing: Annotated[float | None, _option("max-row-missing", "SHARE")] = None,
    fill_by: Annotated[str | None, _option("fill-by", "COL")] = None,
    by: Annotated[list[str] | None, _option("by", "COL")] = None,
    time: Annotated[str | None, _option("time", "COL")] = None,
    every: Annotated[str | None, _option("every", "PERIOD")] = None,
    cutoff: Annotated[str | None, _option("cutoff", "DATE")] = None,
    summaries: Annotated[list[str] | None, _option("summary", "COL=HOW")] = None,
    outliers: Outliers = None,
    impute: Impute = None,
    fills: Annotated[list[str] | None, _option("fill", "COL=VALUE")] = None,
    flag_missing: Annotated[bool, _option("flag-missing")] = False,
    ratios: Annotated[list[str] | None, _option("ratio", "COL/COL")] = None,
    products: Annotated[list[str] | None, _option("product", "COL*COL")] = None,
    date_parts: Annotated[str | None, _option("date-parts", "PARTS")] = None,
    bins: Annotated[list[str] | None, _option("bins", "COL=HOW")] = None,
    hierarchies: Annotated[list[str] | None, _option("hierarchy", "FILE")] = None,
    scale: Scale = None,
    save_as: Annotated[str | None, _option("save", "STEPS")] = None,
    using: Annotated[str | None, _option("using", "STEPS")] = None,
    reports: Annotated[list[str] | None, _option("report", "FILE")] = None,
    title: Title = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.storage.model_file import load, save
    from haogua.tables.writing import csv_bytes, write_table
    from haogua.workflows.prepare.prepare import ColumnPlan, RowPlan, prepare_table

    inputs = [table, *(hierarchies or ()), *([using] if using else ())]
    check_pages(reports or (), inputs, others=[output, save_as])
    if output != "-":
        check_table_output(output, inputs)
    elif as_json:
        raise InputError("prepare.json_with_csv")
    if save_as is not None:
        check_destination(save_as, inputs)
        if not save_as.endswith(".haogua"):
            raise InputError("prepare.not_a_steps_name", path=save_as)

    limits = max_column_missing, max_row_missing
    row_plan = RowPlan(drop_duplicates, *limits, fill_by, by or (), time, every, cutoff, summaries or ())
    column_plan = ColumnPlan(
        outliers=outliers,
        impute=impute,
        fills=fills or (),
        flag_missing=flag_missing,
        ratios=ratios or (),
        products=products or (),
        date_parts=date_parts,
        bins=bins or (),
        hierarchies=hierarchies or (),
        scale=scale,
        columns=columns or (),
    )
    with console.progress(Phrase("prepare.preparing")):
        steps = load(using) if using else None
        result = prepare_table(table, row_plan, column_plan, options, target=target, using=steps, seed=seed)
        console.note(*result.notes)
        if save_as is not None and result.steps is None:
            raise InputError("prepare.nothing_to_save")
        with written_together():
            if output != "-":
                write_table(result.table, output)
            if save_as is not None:
                save(result.steps, save_as)
            for path in reports or ():
                result.working.with_title(title).save(path, console.lang)
    if output == "-":
        console.show_csv(csv_bytes(result.table))
    else:
        console.deliver(result.working.with_title(title), None, as_json)
    if written := [path for path in (output, save_as, *(reports or ())) if path not in (None, "-")]:
        console.tell(Phrase("prepare.wrote", paths=written))
