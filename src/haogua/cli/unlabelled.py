"""The options and the final output that `embed` and `cluster` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.workflows.unsupervised.options import Destinations, destinations_for

if TYPE_CHECKING:
    import polars as pl

    from haogua.display.working import Working

SetParams = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="embed.set_help")]
Output = Annotated[str | None, Option("-o", "--output", metavar="FILE", help="embed.output_help")]


def checked_destinations(
    table: str, output: str | None, reports: Sequence[str], suffix: str, as_json: bool, *, with_model: bool
) -> Destinations:
    if output == "-" and as_json:
        raise InputError("embed.json_with_csv")
    return destinations_for(table, output, reports, suffix, with_model=with_model)


def deliver(
    console: Console,
    destinations: Destinations,
    renamed: dict[Path, Path],
    rows: "pl.DataFrame",
    result: "Working | dict[str, object]",
) -> None:
    from haogua.tables.writing import csv_bytes

    console.note_renamed(renamed)
    if destinations.table is None:
        console.show_csv(csv_bytes(rows))
    elif isinstance(result, dict):
        console.show_json(result | destinations.names())
    else:
        console.show(result)
    console.tell(Phrase("embed.wrote", paths=destinations.paths))
