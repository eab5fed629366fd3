"""The container: a zip of one JSON manifest and numbered `.npy` arrays."""

import json
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from haogua.algorithms.arrays import require
from haogua.errors import ModelFileError

MAX_UNPACKED_BYTES = 8 * 2**30
MAX_MANIFEST_BYTES = 256 * 2**20

_MANIFEST = "manifest.json"
_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
_CHUNK = 1 << 22


def write_archive(stream: IO[bytes], manifest: Any, arrays: list[NDArray[Any]]) -> None:
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode()
    _refuse_oversize(len(text), len(text) + sum(array.nbytes + 1024 for array in arrays))
    # Entries opened by name all get the same date, so equal models give equal bytes.
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_MANIFEST, "w") as entry:
            entry.write(text)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as entry:
                npy.write_array(entry, np.require(array, requirements="C"), (1, 0), allow_pickle=False)


def read_manifest(archive: zipfile.ZipFile) -> Any:
    # zipfile unpacks its other methods without a limit, whatever size an entry states.
    require({entry.compress_type for entry in archive.infolist()} <= _METHODS, "compression")
    _refuse_oversize(archive.getinfo(_MANIFEST).file_size, sum(entry.file_size for entry in archive.infolist()))
    with archive.open(_MANIFEST) as entry:
        return json.loads(entry.read(archive.getinfo(_MANIFEST).file_size))


def read_array(archive: zipfile.ZipFile, number: int) -> NDArray[Any]:
    """Read an array, after making sure that its header asks for no more memory than the entry holds."""
    info = archive.getinfo(f"{number}.npy")
    with archive.open(info) as entry:
        require(npy.read_magic(entry) == (1, 0), "array version")
        shape, is_fortran, dtype = npy.read_array_header_1_0(entry)
        size = info.file_size - entry.tell()
        require(not is_fortran and not dtype.hasobject and math.prod(shape) * dtype.itemsize == size, "array size")
        content = np.empty(size, np.uint8)
        for start in range(0, size, _CHUNK):
            stop = min(start + _CHUNK, size)
            content[start:stop] = np.frombuffer(entry.read(_CHUNK), np.uint8).reshape(stop - start)
    return content.view(_marked_if_aligned(dtype)).reshape(shape)


def _marked_if_aligned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Restore a structured dtype's `align` flag, which .npy drops. Numba would otherwise compile kernels again."""
    aligned = np.dtype([(name, dtype[name]) for name in dtype.names or ()], align=True)
    return aligned if aligned == dtype else dtype


def _refuse_oversize(manifest_bytes: int, all_bytes: int) -> None:
    for size, limit in (manifest_bytes, MAX_MANIFEST_BYTES), (all_bytes, MAX_UNPACKED_BYTES):
        if size > limit:
            raise ModelFileError("storage.too_large", size=size // 2**20, limit=limit // 2**20)
