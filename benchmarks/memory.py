"""The most memory that a piece of work adds to this process, from the high-water mark that Linux keeps."""

import ctypes
import gc
import sys
from pathlib import Path


class Peak:
    """After the `with` block, `megabytes` is the peak on top of what was in use before, or None off Linux."""

    megabytes: float | None = None

    def __enter__(self) -> "Peak":
        if sys.platform == "linux":
            # Freed memory that the allocator still holds would be used again without showing.
            gc.collect()
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            self._before = _kibibytes()
        return self

    def __exit__(self, *_: object) -> None:
        if sys.platform == "linux":
            before, after = self._before, _kibibytes()
            library_code = max(0, after["RssFile"] - before["RssFile"])  # paged in on first use, and not the work's
            self.megabytes = max(0, after["VmHWM"] - before["VmRSS"] - library_code) * 1024 / 1e6


def _kibibytes() -> dict[str, int]:
    lines = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
    return {words[0].rstrip(":"): int(words[1]) for words in lines if words[-1] == "kB"}
