"""A table in parts, which may lie on other machines.

A method that asks only for sums over the parts serves one machine and many. On one machine the table is one part.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix
from haogua.algorithms.runtime.worker_group import Alone, Crew, Enlist, State

Part = TypeVar("Part")
Other = TypeVar("Other")
Result = TypeVar("Result")


class Shard(NamedTuple):
    """Some rows of a table to learn from. The values are encoded, or a design's. Without a target, `y` is 0."""

    values: NDArray[Any]
    y: Floats
    weights: Floats

    def take(self, rows: Any) -> "Shard":
        """By position or by mask."""
        return Shard(self.values[rows], self.y[rows], self.weights[rows])


class Room(NamedTuple):
    """What the machines offer. The bytes are those that a method may fill, which leaves the workers their own needs."""

    n_threads: int
    bytes_a_thread: float


@dataclass(frozen=True)
class Parts(ABC, Generic[Part]):
    """One value for each run of consecutive rows.

    A function that is sent to the parts must give the same result whenever it runs, since a lost part is made again. It
    travels with all that it refers to, so it should name no large array, and no kernel directly.
    """

    sizes: Integers
    """How many rows each part stands for."""

    @abstractmethod
    def map(self, function: Callable[[Part], Result]) -> "Parts[Result]":
        """What a function makes of each part. Unless that is `kept`, it may be computed again at every use."""

    @abstractmethod
    def map_with(
        self, function: Callable[[Part, Other], Result], others: "Parts[Other] | Sequence[Other]"
    ) -> "Parts[Result]":
        """The same, with a second argument for each part."""

    @abstractmethod
    def only(self, numbers: Iterable[int]) -> Self:
        """Some of the parts."""

    @abstractmethod
    def joined(self, join: Callable[[list[Part]], Result]) -> "Parts[Result]":
        """One part, made of them all on one machine."""

    @abstractmethod
    def kept(self) -> Self:
        """The same parts, computed once. They stay on their workers, in memory or else on disk, while they are used."""

    @abstractmethod
    def gather(self) -> list[Part]:
        """Bring every part here."""

    @abstractmethod
    def merged(self, merge: Callable[[Part, Part], Part]) -> Part:
        """Merge neighbours until one is left, in an order that the number of workers doesn't change."""

    @abstractmethod
    def in_turn(self, jobs: Iterable["Parts[Result]"]) -> Iterator[Result]:
        """Yield the result of each job, which is a single part, while the next few run on the other workers."""

    @abstractmethod
    def crew(self, enlist: Enlist[Part, State], n_threads: int) -> AbstractContextManager[Crew[State]]:
        """Share the parts among the workers for good. `n_threads` is the user's, for parts in this process."""

    @abstractmethod
    def room(self) -> Room: ...

    @abstractmethod
    def threads_a_part(self, n_threads: int) -> int:
        """How many of the user's threads a function may use on its part."""

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def offsets(self) -> Integers:
        """The number of each part's first row."""
        return np.cumsum(self.sizes) - self.sizes

    def total(self, function: Callable[[Part], Result]) -> Result:
        """The sum of a function's numbers, arrays, or tuples of those."""
        return self.map(function).merged(_add)

    def first(self, function: Callable[[Part], Result]) -> Result:
        return self.only([0]).map(function).gather()[0]

    def kept_if_room(self, bytes_a_row: float) -> Self:
        """For parts that are as large as the table: what doesn't fit in memory is made again from the user's files."""
        n_threads, bytes_a_thread = self.room()
        return self.kept() if bytes_a_row * self.n_rows <= n_threads * bytes_a_thread else self

    def positions_of(self, rows: Integers) -> list[Integers]:
        """For each part, where it has any of these ascending rows."""
        pieces = np.split(rows, np.searchsorted(rows, self.offsets[1:]))
        return [own - offset for own, offset in zip(pieces, self.offsets, strict=True)]

    def pick(self, rows: Integers, take: Callable[[Part, Integers], Result]) -> list[Result]:
        """What `take` finds at these ascending rows of the table, from each part that has any."""
        positions = self.positions_of(rows)
        having = [number for number, own in enumerate(positions) if len(own)]
        return self.only(having).map_with(take, [positions[number] for number in having]).gather()


@dataclass(frozen=True)
class InMemory(Parts[Part]):
    """Parts in this process."""

    parts: Sequence[Part]

    def map(self, function: Callable[[Part], Result]) -> "InMemory[Result]":
        return InMemory(self.sizes, [function(part) for part in self.parts])

    def map_with(
        self, function: Callable[[Part, Other], Result], others: Parts[Other] | Sequence[Other]
    ) -> "InMemory[Result]":
        pairs = zip(self.parts, others.gather() if isinstance(others, Parts) else others, strict=True)
        return InMemory(self.sizes, [function(*pair) for pair in pairs])

    def only(self, numbers: Iterable[int]) -> Self:
        chosen = list(numbers)
        return type(self)(self.sizes[chosen], [self.parts[number] for number in chosen])

    def joined(self, join: Callable[[list[Part]], Result]) -> "InMemory[Result]":
        return whole(join(self.gather()), self.n_rows)

    def kept(self) -> Self:
        return self

    def gather(self) -> list[Part]:
        return list(self.parts)

    def merged(self, merge: Callable[[Part, Part], Part]) -> Part:
        return reduce(merge, self.parts)

    def in_turn(self, jobs: Iterable[Parts[Result]]) -> Iterator[Result]:
        return (job.gather()[0] for job in jobs)

    def crew(self, enlist: Enlist[Part, State], n_threads: int) -> AbstractContextManager[Crew[State]]:
        return nullcontext(Alone(enlist(dict(zip(self.offsets.tolist(), self.parts, strict=True)), n_threads)))

    def room(self) -> Room:
        return Room(1, np.inf)

    def threads_a_part(self, n_threads: int) -> int:
        return n_threads


def whole(part: Part, n_rows: int) -> InMemory[Part]:
    return InMemory(np.array([n_rows]), [part])


def one_shard(values: Matrix, weights: Floats, y: Floats | None = None) -> InMemory[Shard]:
    return whole(Shard(values, np.broadcast_to(0.0, len(values)) if y is None else y, weights), len(values))


def gather_rows(shards: Parts[Shard], rows: Integers) -> Shard:
    """Bring here some rows of the table, given in ascending order."""
    return Shard(*map(np.concatenate, zip(*shards.pick(rows, Shard.take), strict=True)))


def rows_where(shards: Parts[Shard], masks: Parts[Flags]) -> Parts[Shard]:
    """The marked rows, without the shards that have none."""
    sizes = np.array(masks.map(np.count_nonzero).gather(), np.int64)
    return replace(shards.map_with(Shard.take, masks), sizes=sizes).only(np.flatnonzero(sizes))


def _add(first: Any, second: Any) -> Any:
    if not isinstance(first, tuple):
        return first + second
    return getattr(type(first), "_make", tuple)(map(_add, first, second))
