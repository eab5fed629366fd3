"""Output paths. An input is never overwritten, and an older result only when the user has named it."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from haogua.errors import InputError
from haogua.files import refusals_named, written_together

_MODEL_SUFFIX = ".haogua"
_PAGE_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class FitDestinations:
    """The two files that `fit` writes. `unchosen` are those with default names, whose older versions are kept."""

    model: Path
    report: Path
    unchosen: tuple[Path, ...]


def fit_destinations(table: str, output: str | None) -> FitDestinations:
    """Name the model and its report, and refuse names that can't be used."""
    if output is None:
        stem = "model" if table == "-" else Path(table).stem
        model, report = Path(stem + _MODEL_SUFFIX), Path(f"{stem}.html")
    elif output == "-" or output.lower().endswith(_PAGE_SUFFIXES):
        raise InputError("command.not_a_model_name", path=output)
    else:
        model, report = Path(output), Path(f"{output.removesuffix(_MODEL_SUFFIX)}.html")
    for path in (str(model) if output is None else output, str(report)):
        check_destination(path, inputs=[table])
    return FitDestinations(model, report, (model, report) if output is None else (report,))


def check_page(path: str | None, inputs: Sequence[str]) -> None:
    """Check the path of an HTML page, if one was asked for."""
    if path is None:
        return
    check_destination(path, inputs)
    if not path.lower().endswith(_PAGE_SUFFIXES):
        raise InputError("command.not_a_page_name", path=path)


def check_destination(path: str, inputs: Sequence[str]) -> None:
    """Refuse, before any work is done, an output path that is one of the inputs or can't be written."""
    with refusals_named(path):
        destination = Path(os.path.realpath(path))
        taken = destination.exists()
        folder = next(parent for parent in (*destination.parents, destination) if parent.exists())
    if path.endswith(("/", os.sep)) or (taken and not destination.is_file()):
        raise InputError("command.not_a_file", path=path)
    if taken and any(_is_same_file(destination, source) for source in inputs):
        raise InputError("command.would_overwrite_input", path=path)
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError("command.folder_not_writable", path=path, folder=str(folder))


@contextmanager
def keeping_older_files(paths: Sequence[Path]) -> Iterator[dict[Path, Path]]:
    """Write the block's files atomically, and keep any existing files at `paths` under numbered names.

    The yielded dict maps old names to new. It is filled only as the block ends, once every new file is complete.
    """
    renamed: dict[Path, Path] = {}
    with written_together(paths, partial(_renaming_existing, paths, renamed)):
        yield renamed


@contextmanager
def _renaming_existing(paths: Sequence[Path], renamed: dict[Path, Path]) -> Iterator[None]:
    """Rename the existing files, all with the same number, and restore them if the block fails."""
    number = next(n for n in itertools.count(1) if not any(os.path.lexists(_numbered(path, n)) for path in paths))
    free = [path for path in paths if not os.path.lexists(path)]
    try:
        for path in paths:
            if path not in free:
                with refusals_named(path):
                    renamed[path] = path.rename(_numbered(path, number))
        yield
    except BaseException:
        for path in free:
            path.unlink(missing_ok=True)
        for path, backup in renamed.items():
            backup.replace(path)
        raise


def _numbered(path: Path, number: int) -> Path:
    return path.with_suffix(f".{number}{path.suffix}")


def _is_same_file(destination: Path, source: str) -> bool:
    # An unreadable input is reported later, when it is read.
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return os.path.samestat(destination.stat(), status)
    return False
