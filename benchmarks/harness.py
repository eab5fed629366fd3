"""Time haogua and its peers in turn, and compare at equal quality."""

import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from benchmarks.memory import Peak

HAS_ONEDAL = find_spec("sklearnex") is not None

# OpenMP threads spin for a moment after a job, which would be charged to whoever runs next.
_PAUSE_SECONDS = 0.3
# A short run is repeated for this long in each turn, and the median counts.
_TURN_SECONDS = 0.2
# A peer this many times slower than another, and by more than a cold start explains, runs only once.
_FAR_BEHIND, _COLD_START_SECONDS = 2, 0.5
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


class Figures(NamedTuple):
    seconds: float
    quality: float | None
    megabytes: float | None
    """The peak on top of what was in use before the run."""


@dataclass(frozen=True)
class Result:
    row: Row
    figures: dict[str, Figures]

    @property
    def peer(self) -> str | None:
        """The fastest one."""
        return min(self.figures.keys() - {"haogua"}, key=lambda name: self.figures[name].seconds, default=None)

    @property
    def ratio(self) -> float:
        ours, theirs = self.figures["haogua"].seconds, self.figures[self.peer].seconds
        return ours / theirs if self.row.cost else theirs / ours

    @property
    def has_equal_quality(self) -> bool:
        ours, theirs, slack = self.figures["haogua"].quality, self.figures[self.peer].quality, self.row.slack
        return ours is None or (ours <= theirs * (1 + slack) if self.row.lower_is_better else ours >= theirs - slack)

    def reaches(self, bar: float) -> bool:
        return self.has_equal_quality and (self.ratio <= bar if self.row.cost else self.ratio >= bar)


def measure(row: Row, repeats: int, peers: bool) -> Result:
    contenders = {name: each for name, each in row.prepare().items() if peers or name == "haogua"}
    for contender in contenders.values():
        contender.set_up()
    if not row.cold:
        contenders["haogua"].run()  # compile, or load the compiled code
    # A cost row's work is done by other processes, whose memory can't be seen from here.
    first = {name: _turn(each, judged=True, weighed=not row.cost) for name, each in contenders.items()}
    fastest_peer = min((own.seconds for name, own in first.items() if name != "haogua"), default=0)
    far_behind = min(_FAR_BEHIND * fastest_peer + _COLD_START_SECONDS, _LONG_SECONDS)
    times = {name: [own.seconds] for name, own in first.items()}
    for _ in range(repeats - 1):
        for name, contender in contenders.items():
            if first[name].seconds <= (_LONG_SECONDS if name == "haogua" else far_behind):
                times[name].append(_turn(contender).seconds)
    return Result(row, {name: own._replace(seconds=statistics.median(times[name])) for name, own in first.items()})


def _turn(contender: Contender, *, judged: bool = False, weighed: bool = False) -> Figures:
    time.sleep(_PAUSE_SECONDS)
    peak = Peak()
    with peak if weighed else nullcontext():
        seconds, answer = _timed(contender.run)
    times, end = [seconds], time.perf_counter() + _TURN_SECONDS - seconds
    while time.perf_counter() < end:
        times.append(_timed(contender.run)[0])
    quality = contender.quality(answer) if judged and contender.quality else None
    return Figures(statistics.median(times), quality, peak.megabytes)


def _timed(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = run()
    return time.perf_counter() - start, answer
