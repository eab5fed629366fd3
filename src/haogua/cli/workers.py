"""`--scheduler` and `--workers`."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from typer import Argument, Option

from haogua.errors import InputError

Tables = Annotated[str, Argument(metavar="TABLE", help="distributed.tables_help")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="distributed.scheduler_help")]
Workers = Annotated[int | None, Option("--workers", metavar="N", min=1, max=256, help="distributed.workers_help")]


def on_cluster(scheduler: str | None, n_workers: int | None) -> AbstractContextManager[None]:
    if scheduler is None and n_workers is None:
        return nullcontext()
    if scheduler is not None and n_workers is not None:
        raise InputError("distributed.two_clusters")
    from haogua.distributed.extra import require_extra

    require_extra()
    from haogua.distributed.cluster import connected

    return connected(scheduler, n_workers)
