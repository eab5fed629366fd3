"""Output paths. An input is never overwritten, and an older result only when the user has named it."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from haogua.display.formats import SUFFIXES, checked_suffix
from haogua.errors import InputError
from haogua.files import check_name, check_replaceable, refusals_named, try_creating, written_together

_MODEL_SUFFIX = ".haogua"


@dataclass(frozen=True)
class FitDestinations:
    """The files that `fit` writes. `unchosen` are those with default names, whose older versions are kept."""

    model: Path
    reports: tuple[Path, ...]
    unchosen: tuple[Path, ...]


def fit_destinations(table: str, output: str | None, reports: Sequence[str] = ()) -> FitDestinations:
    """Name the model and its reports, and refuse names that can't be used. By default a page goes beside the model."""
    if output is None:
        stem = "model" if table == "-" else Path(table).stem
        model, report = Path(stem + _MODEL_SUFFIX), Path(f"{stem}.html")
    elif output == "-" or output.lower().endswith(SUFFIXES):
        raise InputError("command.not_a_model_name", path=output)
    else:
        model, report = Path(output), Path(f"{output.removesuffix(_MODEL_SUFFIX)}.html")
    check_destination(str(model) if output is None else output, inputs=[table])
    check_pages(reports or [str(report)], inputs=[table], others=[model])
    unchosen = [*([] if output else [model]), *([] if reports else [report])]
    return FitDestinations(model, tuple(map(Path, reports)) or (report,), tuple(unchosen))


def check_page(path: str | None, inputs: Sequence[str]) -> None:
    """Check the path of a page, workbook or document, if one was asked for."""
    check_pages([] if path is None else [path], inputs)


def check_pages(paths: Sequence[str], inputs: Sequence[str], others: Sequence[Path | str | None] = ()) -> None:
    """Check the paths of a command's reports, none of which may be that of another, or of its `others` outputs."""
    taken = [_identity(other) for other in others if other is not None]
    for path in paths:
        check_destination(path, inputs)
        checked_suffix(path)
        if (resolved := _identity(path)) in taken:
            raise InputError("command.written_twice", path=path)
        taken.append(resolved)


def check_table_output(path: str, inputs: Sequence[str]) -> None:
    """Check `-o` of a command whose result is a table, and whose report is named by `--report`."""
    from haogua.tables.writing import check_writable_format

    check_destination(path, inputs)
    if path.lower().endswith(SUFFIXES) and not path.lower().endswith(".xlsx"):
        raise InputError("command.not_a_table_name", path=path)
    check_writable_format(path)


def check_destination(path: str, inputs: Sequence[str]) -> None:
    """Refuse, before any work is done, an output path that is one of the inputs or can't be written."""
    check_name(path)
    with refusals_named(path):
        destination = Path(os.path.realpath(path))
        taken = destination.exists()
        folder = next((parent for parent in (*destination.parents, destination) if parent.exists()), None)
    if folder is None:
        raise InputError("files.no_drive", path=path, drive=destination.drive)
    if path.endswith(("/", os.sep)) or (taken and not destination.is_file()):
        raise InputError("command.not_a_file", path=path)
    if taken and any(_is_same_file(destination, source) for source in inputs):
        raise InputError("command.would_overwrite_input", path=path)
    if not (folder.is_dir() and _takes_files(folder, path)):
        raise InputError("command.folder_not_writable", path=path, folder=str(folder))
    if taken:
        check_replaceable(path)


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


def _identity(path: Path | str) -> str:
    check_name(path)  # resolving a device's name can fail
    return os.path.realpath(path).casefold()  # Windows and macOS don't tell names apart by case


def _takes_files(folder: Path, path: str) -> bool:
    with refusals_named(path), suppress(PermissionError):
        try_creating(folder, len(Path(path).name))
        return True
    return False


def _numbered(path: Path, number: int) -> Path:
    return path.with_suffix(f".{number}{path.suffix}")


def _is_same_file(destination: Path, source: str) -> bool:
    # An unreadable input is reported later, when it is read.
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return os.path.samestat(destination.stat(), status)
    return False
