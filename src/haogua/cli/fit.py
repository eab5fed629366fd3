"""`haogua fit`."""

from typing import Annotated, Literal

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Beta, Impute, Outliers, Positive, Scale, Seed, Table, Task
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.models import DEFAULT_MODEL, MODELS, parse_settings
from haogua.workflows.outputs import fit_destinations
from haogua.workflows.select import METHODS


def fit(
    table: Table,
    target: Annotated[str, Option("--target", metavar="COL", help="command.target_help")],
    model: Annotated[str, Option("--model", metavar="|".join(MODELS), help="command.model_help")] = DEFAULT_MODEL,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="command.set_help")] = None,
    task: Task = None,
    drop: Annotated[list[str] | None, Option("--drop", metavar="COL", help="command.drop_help")] = None,
    group: Annotated[str | None, Option("--group", metavar="COL", help="folds.group_help")] = None,
    time: Annotated[str | None, Option("--time", metavar="COL", help="folds.time_help")] = None,
    metric: Annotated[str | None, Option("--metric", metavar="NAME", help="folds.metric_help")] = None,
    time_limit: Annotated[float | None, Option("--time-limit", metavar="SECONDS", help="folds.time_limit_help")] = None,
    outliers: Outliers = None,
    impute: Impute = None,
    scale: Scale = None,
    select: Annotated[str | None, Option("--select", metavar="|".join(METHODS), help="command.select_help")] = None,
    resample: Annotated[
        Literal["over", "under", "smote"] | None,
        Option("--resample", metavar="over|under|smote", help="command.resample_help"),
    ] = None,
    priors: Annotated[list[str] | None, Option("--prior", metavar="COL=PRIOR", help="command.prior_help")] = None,
    output: Annotated[str | None, Option("-o", "--output", metavar="MODEL", help="command.model_output_help")] = None,
    positive: Positive = None,
    beta: Beta = 2.0,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    destinations = fit_destinations(table, output)
    parameters = parse_settings(settings or [])

    from haogua.workflows.assembly import Steps
    from haogua.workflows.fit import Recipe, fit_table
    from haogua.workflows.report import fit_figures, fit_summary, save_with_report

    steps = Steps(outliers, impute, scale, select, resample)
    recipe = Recipe(
        target,
        model,
        parameters,
        task,
        tuple(drop or ()),
        positive,
        beta,
        seed,
        steps,
        tuple(priors or ()),
        group,
        time,
        metric,
        time_limit,
    )
    with console.progress() as begin:
        result = fit_table(table, recipe, options, on_note=console.note, on_stage=begin)
        renamed = save_with_report(result, destinations, console.lang)
    for old, new in renamed.items():
        console.note(Phrase("command.renamed", old=str(old), new=str(new)))
    files = {"model_file": str(destinations.model), "report_file": str(destinations.report)}
    if as_json:
        console.show_json(fit_figures(result, console.lang) | files)
    else:
        console.show(fit_summary(result))
    console.tell(Phrase("command.wrote_model", **files))
