"""`save` and `load`. No code in a model file is ever run."""

import io
import json
import os
import shutil
import sys
import tempfile
import tokenize
import zipfile
import zlib
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from haogua import __version__
from haogua.algorithms.arrays import require
from haogua.errors import ModelFileError
from haogua.estimators.base.estimator import Learned
from haogua.estimators.catalogue import CATALOGUE, class_of_kind, kind_of
from haogua.files import written_whole
from haogua.storage import codec
from haogua.storage.archive import read_array, read_manifest, write_archive
from haogua.storage.migrations import FORMAT, migrated
from haogua.storage.parameters import dump_parameter, load_parameter
from haogua.tables.reading.record import Reading
from haogua.tables.reading.shaping.columns import check_shaping
from haogua.tables.steps import steps_of

_PIPELINE = "pipeline"
_MAX_BYTES_IN_MEMORY = 2**26
_FUNCTIONS_OF_THE_FIT = ("callback", "scoring", "oob_score")
_OUTPUTS = ("default", "pandas", "polars")
# What reading a zip, JSON or an array, or checking a record, raises for content that isn't as it should be.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, ArithmeticError, RuntimeError, EOFError, OSError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def save(model: Any, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a fitted haogua estimator, or a Pipeline of them, to a `.haogua` file or a binary file object.

    A path's file is replaced whole or not at all. `n_jobs` belongs to the machine, and is not saved. Nor is a function
    given as `callback`, `scoring` or `oob_score`, which only watched the fit.
    """
    parts = _Parts()
    manifest = {"format": FORMAT, "written_by": __version__, "model": parts.put_model(model)}
    check_is_fitted(model)
    if isinstance(path, str | os.PathLike):
        with written_whole(path) as stream:
            write_archive(stream, manifest, parts.arrays)
        return
    # Writing a zip seeks backwards, which a compressing stream or an upload can't do.
    with _left_open(path, "write") as stream, tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY) as whole:
        write_archive(whole, manifest, parts.arrays)
        whole.seek(0)
        shutil.copyfileobj(whole, stream)


def _left_open(stream: Any, method: str) -> AbstractContextManager[IO[bytes]]:
    is_usable = hasattr(stream, method) and (method == "write" or getattr(stream, "seekable", bool)())
    if isinstance(stream, io.TextIOBase) or not is_usable:
        raise ModelFileError("storage.not_binary")
    return nullcontext(stream)


def unpacked_size(model: Any) -> int:
    """The bytes of all that `save` would write, before it is compressed."""
    parts = _Parts()
    return len(json.dumps(parts.put_model(model))) + sum(array.nbytes for array in parts.arrays)


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Open a `.haogua` file, from its path or from a binary file object.

    It is safe to open one from a stranger: every size and index in it is checked first.
    """
    is_path = isinstance(path, str | os.PathLike)
    name, writer = str(path if is_path else getattr(path, "name", type(path).__name__)), __version__
    try:
        opened = Path(path).open("rb") if isinstance(path, str | os.PathLike) else _left_open(path, "read")  # noqa: SIM115
    except OSError as error:
        raise ModelFileError("storage.cannot_open", path=name, reason=error.strerror) from error
    try:
        with opened as stream, zipfile.ZipFile(stream) as archive:
            manifest = read_manifest(archive)
            if manifest["format"] > FORMAT:
                raise ModelFileError("storage.newer_format", path=name, format=manifest["format"], known=FORMAT)
            writer = manifest.get("written_by", writer)
            model = _Parts(archive).get_model(migrated(manifest["model"], manifest["format"]))
            check_is_fitted(model)
            return model
    except ModelFileError:
        raise
    except _DAMAGE as error:
        fields = {"path": name, "detail": f"{error!s:.120}"}
        if writer != __version__:  # a later version may have added a field or a parameter
            raise ModelFileError(
                "storage.other_version", writer=f"{writer!s:.30}", own=__version__, **fields
            ) from error
        raise ModelFileError("storage.damaged", **fields) from error


class _Parts:
    """The arrays and the models of one file."""

    def __init__(self, archive: zipfile.ZipFile | None = None) -> None:
        self.arrays: list[NDArray[Any]] = []
        self.shared: list[Any] = []
        self._archive = archive
        self._numbers_read: set[int] = set()

    def put_array(self, array: NDArray[Any]) -> int:
        self.arrays.append(array)
        return len(self.arrays) - 1

    def get_array(self, number: int) -> NDArray[Any]:
        # Reading an array twice would let a small file fill more memory than its stated size.
        assert self._archive is not None
        require(number not in self._numbers_read, "an array is used twice")
        self._numbers_read.add(number)
        return read_array(self._archive, number)

    def put_model(self, model: Any) -> dict[str, Any]:
        reading = codec.dump(_current_reading(model), self)
        if _is_pipeline(model):
            steps = [
                [name, None if step in (None, "passthrough") else self.put_model(step)] for name, step in model.steps
            ]
            return {"kind": _PIPELINE, "steps": steps, "reading": reading}
        if (kind := kind_of(model)) is None:
            raise ModelFileError("storage.foreign_step", name=f"{type(model).__module__}.{type(model).__name__}")
        parameters = {
            name: dump_parameter(name, value, self)
            for name, value in model.get_params(deep=False).items()
            if name != "n_jobs" and not (name in _FUNCTIONS_OF_THE_FIT and callable(value))
        }
        learned = codec.dump(getattr(model, "learned_", None), self)
        data = {"kind": kind, "parameters": parameters, "learned": learned, "reading": reading}
        # scikit-learn has no public way to ask what `set_output` chose.
        output = getattr(model, "_sklearn_output_config", {}).get("transform")
        return data if output is None else data | {"output": output}

    def get_model(self, data: Any) -> Any:
        if data["kind"] == _PIPELINE:
            from sklearn.pipeline import Pipeline

            require(len(data["steps"]) > 0, "steps")
            steps = [
                (str(name), "passthrough" if step is None else self.get_model(step)) for name, step in data["steps"]
            ]
            model = Pipeline(steps)
        elif data["kind"] in CATALOGUE:
            estimator = class_of_kind(data["kind"])
            model = estimator(**{name: load_parameter(value, self) for name, value in dict(data["parameters"]).items()})
            if data["learned"] is not None:
                model.restore(codec.load(data["learned"], Learned[estimator.state_type], self))  # type: ignore[name-defined]
            if "output" in data:
                require(data["output"] in _OUTPUTS and hasattr(model, "set_output"), "output")
                model.set_output(transform=data["output"])
        else:
            raise ModelFileError("storage.unknown_kind", kind=f"{data['kind']!s:.60}")
        if data["reading"] is not None:
            reading = codec.load(data["reading"], Reading, self)
            require(len(reading.joined_columns) == len(reading.shaping.joins), "joins")
            check_shaping(reading.shaping)
            keep_reading(model, reading)
        return model


def keep_reading(model: Any, reading: Reading | None) -> None:
    """Note how the training table was read. A pipeline's first step is told too, if it has to change cells."""
    model.reading_ = reading
    if reading and reading.changes_cells:
        _first_step(model).reading_ = reading


def _current_reading(model: Any) -> Reading | None:
    """A pipeline that is fitted again still has its old reading, but its first step has dropped its own."""
    reading: Reading | None = getattr(model, "reading_", None)
    return None if reading and reading.changes_cells and not hasattr(_first_step(model), "reading_") else reading


def _first_step(model: Any) -> Any:
    return (steps_of(model) or [model])[0]


def _is_pipeline(model: object) -> bool:
    return type(model) is getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", None)  # its import is slow
