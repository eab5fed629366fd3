"""Time haogua and its peers in turn, and compare at equal quality."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

HAS_ONEDAL = find_spec("sklearnex") is not None

# OpenMP threads spin for a moment after a job, which would be charged to whoever runs next.
_PAUSE_SECONDS = 0.3
# A peer this many times slower than another can't be the fastest, and runs only once.
_FAR_BEHIND = 2
# A run this long averages out its own noise, and is not repeated either.
_LONG_SECONDS = 12


class Contender(NamedTuple):
    """`run` is timed, after one `set_up`. `quality` then judges what it returned."""

    run: Callable[[], Any]
    quality: Callable[[Any], float] | None = None
    set_up: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Row:
    """`prepare` returns the contenders by name, one of them "haogua".

    The ratio is the fastest peer's time over haogua's, and counts only if haogua's quality is at most `slack` worse
    than that peer's. A `cost` row turns the ratio over: haogua's time in units of the peer's.
    """

    name: str
    prepare: Callable[[], dict[str, Contender]]
    first: float
    goal: float
    measure: str = ""
    slack: float = 0.0
    lower_is_better: bool = False
    """Of the quality. `slack` is then a share of the peer's figure."""
    cost: bool = False
    cold: bool = False
    """Compiling is part of the work, so there is no warm-up."""


def report(row: Row, repeats: int, peers: bool) -> str:
    contenders = {name: each for name, each in row.prepare().items() if peers or name == "haogua"}
    for contender in contenders.values():
        contender.set_up()
    if not row.cold:
        contenders["haogua"].run()  # compile, or load the compiled code
    times: dict[str, list[float]] = {name: [] for name in contenders}
    quality, rivals = {}, contenders.keys() - {"haogua"}
    for repeat in range(repeats):
        for name, contender in contenders.items():
            if repeat and name in rivals and times[name][0] > _FAR_BEHIND * min(times[peer][0] for peer in rivals):
                continue
            if repeat and times[name][0] > _LONG_SECONDS:
                continue
            time.sleep(_PAUSE_SECONDS)
            start = time.perf_counter()
            result = contender.run()
            times[name].append(time.perf_counter() - start)
            if contender.quality and repeat == 0:
                quality[name] = contender.quality(result)
            del result
    seconds = {name: statistics.median(own) for name, own in times.items()}
    lines = [
        f"    {name:22}{own:9.3f} s" + (f"   {row.measure} {quality[name]:.4f}" if name in quality else "")
        for name, own in seconds.items()
    ]
    return "\n".join([f"{row.name}: {_verdict(row, seconds, quality)}" if len(seconds) > 1 else row.name, *lines])


def _verdict(row: Row, seconds: dict[str, float], quality: dict[str, float]) -> str:
    peer = min(seconds.keys() - {"haogua"}, key=seconds.__getitem__)
    ratio = seconds["haogua"] / seconds[peer] if row.cost else seconds[peer] / seconds["haogua"]
    reached = [name for name, bar in (("first", row.first), ("goal", row.goal)) if (ratio <= bar) == row.cost]
    outcome = f"reaches {reached[-1]}" if reached else "misses first"
    if quality:
        ours, theirs = quality["haogua"], quality[peer]
        if ours > theirs * (1 + row.slack) if row.lower_is_better else ours < theirs - row.slack:
            outcome = "doesn't count: quality is lower"
    return f"{ratio:.2f} against {peer} (first {row.first:g}, goal {row.goal:g}): {outcome}"
