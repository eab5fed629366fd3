"""`haogua embed`."""

from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Drop, Reports, Seed, Table, Title
from haogua.cli.unlabelled import Output, SetParams, checked_destinations, deliver
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.models import parse_settings
from haogua.workflows.unsupervised.options import EMBEDDINGS, Request


def embed(
    table: Table,
    method: Annotated[
        str, Option("--method", metavar="|".join([*EMBEDDINGS, "all"]), help="embed.method_help")
    ] = "tsne",
    color: Annotated[str | None, Option("--color", metavar="COL", help="embed.color_help")] = None,
    settings: SetParams = None,
    drop: Drop = None,
    output: Output = None,
    reports: Reports = None,
    title: Title = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    destinations = checked_destinations(table, output, reports or (), "map", as_json, with_model=False)
    request = Request(method, color, tuple(drop or ()), parse_settings(settings or []), seed)

    from haogua.workflows.unsupervised.common import write_results
    from haogua.workflows.unsupervised.embed import embed_table

    with console.progress() as begin:
        result = embed_table(table, request, options, on_note=console.note, on_stage=begin)
        rows = result.read.with_results(result.coordinates(), destinations.table)
        renamed = write_results(destinations, rows, result.page().with_title(title), console.lang)
    shown = result.figures(console.lang) if as_json else result.summary().with_title(title)
    deliver(console, destinations, renamed, rows, shown)
