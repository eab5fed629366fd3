"""`haogua fit`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import (
    AsJson,
    Beta,
    Drop,
    Impute,
    Outliers,
    Positive,
    Reports,
    Scale,
    Scheduler,
    Seed,
    Tables,
    Target,
    Task,
    Title,
    Workers,
    on_cluster,
)
from haogua.estimators.catalogue import MODELS
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.models import SELECTORS, parse_settings
from haogua.workflows.common.outputs import check_destination, fit_destinations
from haogua.workflows.common.recipe import DEFAULT_MODEL, Progress, Recipe, Steps


def fit(
    table: Tables,
    target: Target,
    model: Annotated[str | None, Option("--model", metavar="|".join(MODELS), help="distributed.model_help")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="command.set_help")] = None,
    task: Task = None,
    drop: Drop = None,
    group: Annotated[str | None, Option("--group", metavar="COL", help="folds.group_help")] = None,
    time: Annotated[str | None, Option("--time", metavar="COL", help="folds.time_help")] = None,
    metric: Annotated[str | None, Option("--metric", metavar="NAME", help="folds.metric_help")] = None,
    effort: Annotated[
        Literal["quick", "normal", "best"] | None,
        Option("--effort", metavar="quick|normal|best", help="folds.effort_help"),
    ] = None,
    time_limit: Annotated[float | None, Option("--time-limit", metavar="SECONDS", help="folds.time_limit_help")] = None,
    outliers: Outliers = None,
    impute: Impute = None,
    scale: Scale = None,
    select: Annotated[str | None, Option("--select", metavar="|".join(SELECTORS), help="command.select_help")] = None,
    resample: Annotated[
        Literal["over", "under", "smote"] | None,
        Option("--resample", metavar="over|under|smote", help="command.resample_help"),
    ] = None,
    priors: Annotated[list[str] | None, Option("--prior", metavar="COL=PRIOR", help="command.prior_help")] = None,
    increasing: Annotated[
        list[str] | None, Option("--increasing", metavar="COL", help="command.increasing_help")
    ] = None,
    decreasing: Annotated[
        list[str] | None, Option("--decreasing", metavar="COL", help="command.decreasing_help")
    ] = None,
    edges: Annotated[list[str] | None, Option("--edges", metavar="COL=A,B", help="scorecard.edges_help")] = None,
    special: Annotated[list[str] | None, Option("--special", metavar="COL=CODE", help="scorecard.special_help")] = None,
    output: Annotated[str | None, Option("-o", "--output", metavar="MODEL", help="command.model_output_help")] = None,
    reports: Reports = None,
    title: Title = None,
    brief: Annotated[bool, Option("--brief", help="report.brief_help")] = False,
    positive: Positive = None,
    beta: Beta = 2.0,
    cost: Annotated[str | None, Option("--cost", metavar="missed=N,false_alarm=N", help="gains.cost_help")] = None,
    export_to: Annotated[
        Literal["sql", "onnx", "python"] | None, Option("--for", metavar="sql|onnx|python", help="export.for_help")
    ] = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.tables.pieces import files_of, is_many
    from haogua.workflows.fit import run

    files, cluster = files_of(table), on_cluster(scheduler, workers)
    destinations = fit_destinations(_name_of_pattern(table) if is_many(table) else table, output, reports or ())
    check_destination(str(destinations.model), inputs=files)
    recipe = Recipe(
        target,
        DEFAULT_MODEL if model is None else model,
        parse_settings(settings or []),
        task=task,
        drop=tuple(drop or ()),
        positive=positive,
        beta=beta,
        seed=seed,
        steps=Steps(outliers, impute, scale, select, resample),
        priors=tuple(priors or ()),
        increasing=tuple(increasing or ()),
        decreasing=tuple(decreasing or ()),
        edges=tuple(edges or ()),
        special=tuple(special or ()),
        group=group,
        time=time,
        metric=metric,
        effort=effort,
        time_limit=time_limit,
        reading=options,
        cost=cost,
        export_to=export_to,
    )
    with cluster, console.progress() as begin:
        result = run.fit(table, recipe, Progress(console.note, begin))
        from haogua.workflows.fit.report import fit_figures, fit_summary, save_with_report

        renamed = save_with_report(result, destinations, console.lang, title, brief=brief)
    console.note_renamed(renamed)
    model_file, report_files = str(destinations.model), list(map(str, destinations.reports))
    if as_json:
        written = {"model_file": model_file, "report_file": report_files[0], "report_files": report_files}
        console.show_json(fit_figures(result, console.lang) | written)
    else:
        console.show(fit_summary(result).with_title(title))
    console.tell(Phrase("command.wrote_model", model_file=model_file, report_file=report_files))


def _name_of_pattern(table: str) -> str:
    """Name the outputs by what precedes the first wildcard: `events/*.parquet` and `events-*.parquet` give events."""
    start = Path(re.split(r"[*?[]", table)[0] or ".").expanduser().resolve().name
    return f"{start.rstrip('-_. ').removesuffix('.parquet') or 'model'}.parquet"
