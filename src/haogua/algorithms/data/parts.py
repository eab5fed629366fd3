"""A partitioned table with a map-reduce interface, whose parts may be on other machines.

An algorithm that needs only sums over the parts runs on one machine or many. In memory the table is one part.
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
from haogua.algorithms.runtime.worker_group import MakeState, SingleWorker, State, WorkerGroup

Part = TypeVar("Part")
Other = TypeVar("Other")
Result = TypeVar("Result")


class Shard(NamedTuple):
    """One partition of the training rows. `values` are encoded, or a design matrix. Without a target, `y` is 0."""

    values: NDArray[Any]
    y: Floats
    weights: Floats

    def take(self, rows: Any) -> "Shard":
        """By position or by mask."""
        return Shard(self.values[rows], self.y[rows], self.weights[rows])


class WorkerResources(NamedTuple):
    """The workers' threads and memory. The bytes are what an algorithm may use, after the workers' own needs."""

    n_threads: int
    bytes_per_thread: float


@dataclass(frozen=True)
class Parts(ABC, Generic[Part]):
    """One value for each partition of consecutive rows.

    A function that is sent to the parts must be deterministic, since a lost part is recomputed. It is pickled with all
    that it refers to, so it should refer to no large array, and to no kernel directly.
    """

    sizes: Integers
    """How many rows each part stands for."""

    @abstractmethod
    def map(self, function: Callable[[Part], Result]) -> "Parts[Result]":
        """Apply a function to each part. Unless the result is `kept`, it may be recomputed at every use."""

    @abstractmethod
    def map_with(
        self, function: Callable[[Part, Other], Result], others: "Parts[Other] | Sequence[Other]"
    ) -> "Parts[Result]":
        """The same, with a second argument for each part."""

    @abstractmethod
    def only(self, numbers: Iterable[int]) -> Self:
        """Select parts by their numbers."""

    @abstractmethod
    def joined(self, join: Callable[[list[Part]], Result]) -> "Parts[Result]":
        """Combine all parts into one, on one machine."""

    @abstractmethod
    def kept(self) -> Self:
        """The same parts, computed once. They stay on their workers, in memory or else on disk, while they are used."""

    @abstractmethod
    def gather(self) -> list[Part]:
        """Fetch every part into this process."""

    @abstractmethod
    def merged(self, merge: Callable[[Part, Part], Part]) -> Part:
        """Reduce the parts by merging neighbours, in an order that doesn't depend on the number of workers."""

    @abstractmethod
    def in_turn(self, jobs: Iterable["Parts[Result]"]) -> Iterator[Result]:
        """Yield the result of each job, which is a single part, while the next few run on the other workers."""

    @abstractmethod
    def worker_group(
        self, make_state: MakeState[Part, State], n_threads: int
    ) -> AbstractContextManager[WorkerGroup[State]]:
        """Pin the parts to stateful workers. `n_threads` is the user's setting, for parts in this process."""

    @abstractmethod
    def room(self) -> WorkerResources: ...

    @abstractmethod
    def threads_per_part(self, n_threads: int) -> int:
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

    def kept_if_room(self, bytes_per_row: float) -> Self:
        """Persist the parts if they fit in memory. Otherwise they are recomputed from the user's files at each use."""
        n_threads, bytes_per_thread = self.room()
        return self.kept() if bytes_per_row * self.n_rows <= n_threads * bytes_per_thread else self

    def positions_of(self, rows: Integers) -> list[Integers]:
        """Convert ascending row numbers of the table to positions within each part."""
        pieces = np.split(rows, np.searchsorted(rows, self.offsets[1:]))
        return [own - offset for own, offset in zip(pieces, self.offsets, strict=True)]

    def pick(self, rows: Integers, take: Callable[[Part, Integers], Result]) -> list[Result]:
        """Gather `take(part, positions)` for these ascending rows of the table, from each part that has any."""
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
        return InMemory(np.array([self.n_rows]), [join(self.gather())])

    def kept(self) -> Self:
        return self

    def gather(self) -> list[Part]:
        return list(self.parts)

    def merged(self, merge: Callable[[Part, Part], Part]) -> Part:
        return reduce(merge, self.parts)

    def in_turn(self, jobs: Iterable[Parts[Result]]) -> Iterator[Result]:
        return (job.gather()[0] for job in jobs)

    def worker_group(
        self, make_state: MakeState[Part, State], n_threads: int
    ) -> AbstractContextManager[WorkerGroup[State]]:
        return nullcontext(
            SingleWorker(make_state(dict(zip(self.offsets.tolist(), self.parts, strict=True)), n_threads))
        )

    def room(self) -> WorkerResources:
        return WorkerResources(1, np.inf)

    def threads_per_part(self, n_threads: int) -> int:
        return n_threads


def one_shard(values: Matrix, weights: Floats, y: Floats | None = None) -> InMemory[Shard]:
    shard = Shard(values, np.broadcast_to(0.0, len(values)) if y is None else y, weights)
    return InMemory(np.array([len(values)]), [shard])


def gather_rows(shards: Parts[Shard], rows: Integers) -> Shard:
    """Fetch some rows of the table, given in ascending order, into this process."""
    return Shard(*map(np.concatenate, zip(*shards.pick(rows, Shard.take), strict=True)))


def rows_where(shards: Parts[Shard], masks: Parts[Flags]) -> Parts[Shard]:
    """The marked rows, without the shards that have none."""
    sizes = np.array(masks.map(np.count_nonzero).gather(), np.int64)
    return replace(shards.map_with(Shard.take, masks), sizes=sizes).only(np.flatnonzero(sizes))


def _add(first: Any, second: Any) -> Any:
    if not isinstance(first, tuple):
        return first + second
    return getattr(type(first), "_make", tuple)(map(_add, first, second))
