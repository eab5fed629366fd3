"""`haogua cluster`."""

from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Drop, Reports, Seed, Table, Title
from haogua.cli.unlabelled import Output, SetParams, checked_destinations, deliver
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.models import parse_settings
from haogua.workflows.unsupervised.options import CLUSTERERS, Request


def cluster(
    table: Table,
    method: Annotated[str, Option("--method", metavar="|".join(CLUSTERERS), help="segments.method_help")] = "kmeans",
    k: Annotated[int | None, Option("--k", metavar="N", min=1, help="segments.k_help")] = None,
    truth: Annotated[str | None, Option("--truth", metavar="COL", help="segments.truth_help")] = None,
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
    destinations = checked_destinations(table, output, reports or (), "clusters", as_json, with_model=True)
    request = Request(method, truth, tuple(drop or ()), parse_settings(settings or []), seed)

    from haogua.workflows.unsupervised.cluster import cluster_table
    from haogua.workflows.unsupervised.cluster_report import cluster_figures, cluster_page, cluster_summary
    from haogua.workflows.unsupervised.common import write_results

    with console.progress() as begin:
        found = cluster_table(table, request, k, options, on_note=console.note, on_stage=begin)
        rows = found.read.with_results({"cluster": found.model.labels_}, destinations.table)
        renamed = write_results(destinations, rows, cluster_page(found).with_title(title), console.lang, found.model)
    result = cluster_figures(found, console.lang) if as_json else cluster_summary(found).with_title(title)
    deliver(console, destinations, renamed, rows, result)
