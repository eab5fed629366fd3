"""The `haogua` command: its language, its subcommands, and how each kind of failure ends."""

import atexit
import errno
import gc
import io
import locale
import os
import stat
import sys
import time
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from haogua import __version__
from haogua.cli.ascii_fallback import ASCII_FALLBACK
from haogua.cli.cluster import cluster
from haogua.cli.console import Console
from haogua.cli.course import course
from haogua.cli.describe import describe
from haogua.cli.drift import drift
from haogua.cli.embed import embed
from haogua.cli.evaluate import evaluate
from haogua.cli.explain import explain
from haogua.cli.export import export
from haogua.cli.fit import fit
from haogua.cli.help import Command, Group, usage_error
from haogua.cli.interrupt import INTERRUPTED, end_at_ctrl_c
from haogua.cli.options import Lang, with_shared_flags
from haogua.cli.predict import predict
from haogua.cli.prepare import prepare
from haogua.cli.regress import regress
from haogua.cli.select import select
from haogua.errors import HaoguaError, HaoguaWarning, InputError, warnings_to
from haogua.phrases import Language, Phrase

_COMMANDS = (fit, predict, evaluate, drift, explain, export, describe, regress, prepare, select, embed, cluster, course)
_BAD_INPUT = 2
_SECONDS_TO_END = 1
_BROKEN_PIPE = 141
_GC_THRESHOLD = 500_000
# Polars warns of this while it is imported, and then dies of an illegal instruction.
_OLD_PROCESSOR = "Missing required CPU features"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status. Without `arguments`, read `sys.argv` and take over Ctrl-C."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    console = Console(_language(words))
    if arguments is None:
        _reduce_garbage_collection()
        end_at_ctrl_c(console)
        warnings.showwarning = lambda message, *where, **more: _note(console, message)
    # Python sets a standard stream to None if the shell has closed it.
    sys.stdin, sys.stderr = sys.stdin or io.TextIOWrapper(io.BytesIO()), sys.stderr or io.StringIO()
    if sys.stdout is None:
        console.tell(Phrase("command.error", text=Phrase("command.closed_output")))
        return _BAD_INPUT
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=ASCII_FALLBACK)
    try:
        with warnings_to(partial(_note, console)):
            _run(words, console)
        sys.stdout.flush()
    except typer.TyperException as error:
        problem = usage_error(error)
    except HaoguaError as error:
        problem = error.phrase
    except MemoryError:
        problem = Phrase("command.out_of_memory")
    except KeyboardInterrupt:
        if arguments is None:  # polars raises it by itself, and the listener is ending the process already
            time.sleep(_SECONDS_TO_END)
        console.tell_stopped()
        return INTERRUPTED
    except OSError as error:
        reader_has_left = _is_broken_pipe(error)
        _discard_output()
        if reader_has_left:
            return _BROKEN_PIPE
        problem = Phrase("command.system_error", reason=str(error))
    else:
        return 0
    console.tell(Phrase("command.error", text=problem))
    return _BAD_INPUT


def _reduce_garbage_collection() -> None:
    """Make garbage collection rare: imports create 350,000 lasting objects, and rescanning them is a fifth of a run."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # spares the searches at exit


def _run(words: list[str], console: Console) -> None:
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(cls=Group, help="command.haogua_summary", invoke_without_command=True)(_without_command)
    for command in _COMMANDS:
        name = command.__name__
        app.command(name, cls=Command, help=f"command.{name}_summary")(with_shared_flags(command, console))
    group = typer.main.get_command(app)
    try:
        with group.make_context("haogua", words, obj=console) as context:
            group.invoke(context)
    except typer.Exit:
        pass  # help has been shown


def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="command.version_help")] = False,
    lang: Lang = None,
) -> None:
    if context.invoked_subcommand is None:
        typer.echo(f"haogua {__version__}" if version else context.get_help())


def _language(words: list[str]) -> Language:
    """Return the last `--lang`, or else the locale's language. Help and usage errors need it before parsing."""
    variables = (os.environ.get(name) for name in ("LC_ALL", "LC_MESSAGES", "LANG"))
    # Windows sets none of the variables, and spells the language out.
    name = next(filter(None, variables), None) or locale.setlocale(locale.LC_CTYPE)
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--lang" or word.startswith("--lang="):
            name = word.partition("=")[2] or following
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


def _note(console: Console, warning: Warning | str) -> None:
    """Show a warning as a note. Other libraries' warnings come here too, since they may quote unescaped user text."""
    if str(warning).startswith(_OLD_PROCESSOR):
        raise InputError("command.old_processor")
    console.note(warning.phrase if isinstance(warning, HaoguaWarning) else Phrase("common.text", text=warning))


def _is_broken_pipe(error: OSError) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    if error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _discard_output() -> None:
    """Keep Python from trying again at exit to write what standard output has just refused."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
