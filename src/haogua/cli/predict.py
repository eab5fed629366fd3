"""`haogua predict`."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Annotated

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import Force, ModelFile, Scheduler, Tables, Workers, on_cluster
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_destination


def predict(
    model_file: ModelFile,
    table: Tables,
    output: Annotated[str | None, Option("-o", "--output", metavar="FILE", help="command.table_output_help")] = None,
    level: Annotated[float | None, Option("--interval", metavar="LEVEL", help="command.interval_help")] = None,
    explain: Annotated[bool, Option("--explain", help="report.explain_help")] = False,
    top: Annotated[str | None, Option("--top", metavar="SHARE%|N", help="gains.top_help")] = None,
    force: Force = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    from haogua.algorithms.runtime.progress import report_step
    from haogua.storage.model_file import load
    from haogua.tables.pieces import files_of
    from haogua.tables.writing import Output, check_writable_format, finished_csv, keeps_types, write_pieces
    from haogua.workflows.predict.pieces import PredictRequest, predict_pieces

    destination = None if output == "-" else output
    if destination is not None:
        check_destination(destination, inputs=[model_file, *files_of(table)])
        check_writable_format(destination)
    request = PredictRequest(level, console.lang, explain, keeps_types(destination), force)
    predicted: Callable[..., Generator[Output]] = predict_pieces
    if top is not None:
        from haogua.workflows.predict.ranking import ranked_pieces  # the reasons are slow to import

        predicted = partial(ranked_pieces, top)
    with (
        on_cluster(scheduler, workers),
        console.progress(Phrase("command.predicting")),
        closing(predicted(load(model_file), table, options, request, console.note)) as pieces,
    ):
        if destination is None:
            contents = finished_csv(pieces)
        else:
            n_rows = write_pieces(pieces, destination, report_step)
    if destination is None:
        for content in contents:
            console.show_csv(content)
    else:
        console.tell(Phrase("command.wrote_predictions", path=destination, rows=n_rows))
