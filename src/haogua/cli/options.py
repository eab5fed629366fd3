"""The arguments and flags that commands share. Every `help` is the key of a phrase."""

import inspect
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any, Literal

from typer import Argument, Option

from haogua.cli.console import Console
from haogua.errors import InputError
from haogua.phrases import Language
from haogua.tables.reading.record import DateOrder, DecimalMark, ReadOptions, join_source
from haogua.workflows.common.outputs import check_destination

Table = Annotated[str, Argument(metavar="TABLE", help="command.table_help")]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="command.model_file_help")]
AsJson = Annotated[bool, Option("--json", help="command.json_help")]
Page = Annotated[str | None, Option("-o", "--output", metavar="FILE", help="command.page_help")]
Reports = Annotated[list[str] | None, Option("--report", metavar="FILE", help="command.reports_help")]
Title = Annotated[str | None, Option("--title", metavar="TEXT", help="command.title_help")]
Force = Annotated[bool, Option("--force", help="drift.force_help")]
Positive = Annotated[str | None, Option("--positive", metavar="CLASS", help="command.positive_help")]
Beta = Annotated[float, Option("--beta", metavar="NUMBER", help="command.beta_help")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="command.seed_help")]
Task = Annotated[
    Literal["classify", "regress"] | None, Option("--task", metavar="classify|regress", help="command.task_help")
]
Impute = Annotated[
    Literal["mean", "median", "mode", "constant", "class_mean", "model"] | None,
    Option("--impute", metavar="mean|median|mode|constant|class_mean|model", help="prepare.impute_help"),
]
Outliers = Annotated[str | None, Option("--outliers", metavar="HOW", help="prepare.outliers_help")]
Scale = Annotated[str | None, Option("--scale", metavar="METHOD", help="prepare.scale_help")]
Tables = Annotated[str, Argument(metavar="TABLE", help="distributed.tables_help")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="distributed.scheduler_help")]
Workers = Annotated[int | None, Option("--workers", metavar="N", min=1, max=256, help="distributed.workers_help")]
Target = Annotated[str, Option("--target", metavar="COL", help="command.target_help")]
Drop = Annotated[list[str] | None, Option("--drop", metavar="COL", help="command.drop_help")]
Lang = Annotated[Language | None, Option("--lang", metavar="en|zh", help="command.lang_help")]

# The flags for ReadOptions, each with its type and the name of its value.
READ_FLAGS: dict[str, tuple[object, str]] = {
    "sheet": (str, "NAME"),
    "encoding": (str, "NAME"),
    "separator": (str, "CHAR"),
    "header": (str, "yes|no|LINE"),
    "missing": (list[str], "VALUE"),
    "decimal": (DecimalMark, ".|,"),
    "date_order": (DateOrder, "dmy|mdy|ymd"),
    "text": (list[str], "COL"),
    "numbers": (list[str], "COL"),
    "skip_bad_rows": (bool, ""),
}
SHAPING_FLAGS: dict[str, tuple[object, str]] = {
    "keep": (list[str], "COL"),
    "weight": (str, "COL"),
    "where": (list[str], "SQL"),
    "add": (list[str], "NAME=SQL"),
    "join": (list[str], "FILE[:SHEET]"),
    "on": (list[str], "COL"),
    "before": (str, "COL|DATE|none"),
}
_DECIDED_BY_THE_MODEL = ("keep", "weight")
_OUTPUT_PARAMETERS = ("output", "page", "reports", "save_as")


def with_shared_flags(command: Callable[..., None], console: Console) -> Callable[..., None]:
    """Make a function into a command that takes `--lang`.

    Its parameter `console` is filled in, and `options`, if it has one, is gathered from the flags for reading a table.
    """
    own = dict(inspect.signature(command).parameters)
    del own["console"]
    reads_table = own.pop("options", None) is not None
    shared: dict[str, object] = {}
    flags = {
        name: flag
        for name, flag in (SHAPING_FLAGS | READ_FLAGS if reads_table else {}).items()
        if name not in own and not ("model_file" in own and name in _DECIDED_BY_THE_MODEL)
    }
    for name, (kind, metavar) in flags.items():
        area = "shaping" if name in SHAPING_FLAGS else "command"
        flag = Option(f"--{name.replace('_', '-')}", metavar=metavar, help=f"{area}.{name}_help")
        shared[name] = Annotated[kind | None, flag]  # type: ignore[operator]
    shared["lang"] = Lang

    def run(**arguments: Any) -> None:
        del arguments["lang"]  # the console already has it, since help and usage errors need it before parsing
        if reads_table:
            arguments["options"] = _read_options({name: arguments.pop(name) for name in flags})
            _protect_joined_files(arguments)
        command(console=console, **arguments)

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in shared.items()
    ]
    run.__signature__ = inspect.Signature([*own.values(), *added])  # type: ignore[attr-defined]
    return run


def on_cluster(scheduler: str | None, n_workers: int | None) -> AbstractContextManager[None]:
    """Return a context that connects to the Dask cluster of `--scheduler` or `--workers`, if either was given."""
    if scheduler is None and n_workers is None:
        return nullcontext()
    if scheduler is not None and n_workers is not None:
        raise InputError("distributed.two_clusters")
    from haogua.distributed.extra import require_extra

    require_extra()
    from haogua.distributed.cluster import connected

    return connected(scheduler, n_workers)


def _protect_joined_files(arguments: dict[str, Any]) -> None:
    if files := [file for text in arguments["options"].join if (file := join_source(text, None)[0])]:
        for given in filter(None, map(arguments.get, _OUTPUT_PARAMETERS)):
            for path in [given] if isinstance(given, str) else given:
                if path != "-":
                    check_destination(path, files)


def _read_options(flags: dict[str, Any]) -> ReadOptions:
    given = {name: tuple(flag) if isinstance(flag, list) else flag for name, flag in flags.items() if flag is not None}
    for name in "missing", "add", "where":  # which are saved with the model
        for text in flags[name] or ():
            if text.encode(errors="replace").decode() != text:  # bytes that the shell's encoding has no characters for
                raise InputError("command.not_text", option=f"--{name}", text=text)
    if "header" in given:
        given["header"] = _header(flags["header"])
    return ReadOptions(**given)  # type: ignore[arg-type]


def _header(text: str) -> bool | int:
    if re.fullmatch(r"\d{1,18}", text):
        return int(text)
    if text.lower() not in ("yes", "true", "no", "false", "none"):
        raise InputError("command.bad_value", option="--header", expected=READ_FLAGS["header"][1])
    return text.lower() in ("yes", "true")
