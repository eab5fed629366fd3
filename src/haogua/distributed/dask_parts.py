"""Parts as tasks of a Dask graph, run by the current client or, without one, by Dask's local threads.

Nothing is scattered. Dask can't bring back scattered data, but it runs a task again when its worker dies.
"""

import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from itertools import cycle, islice
from typing import Any, Self

import dask
import numpy as np
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, List, Task, TaskRef
from distributed import Client, Future
from distributed.system import MEMORY_LIMIT

from haogua.algorithms.data.parts import InMemory, Other, Part, Parts, Result, WorkerResources
from haogua.algorithms.runtime.blas import inherit_blas_limit
from haogua.algorithms.runtime.worker_group import MakeState, State, WorkerGroup
from haogua.distributed.actors import ActorGroup
from haogua.distributed.waiting import results_of, translate_failures, wait_for_a_worker

_MERGED_AT_ONCE = 8
# A worker starts spilling at 60% of its limit, and the interpreter and the partition being read need room too.
_USABLE_FRACTION = 0.3
_JOBS_PER_THREAD = 2


class DaskSession:
    """Runs Dask graphs, and tracks their futures so that it can release them."""

    def __init__(self) -> None:
        self._get = get_scheduler() or dask.threaded.get
        client = getattr(self._get, "__self__", None)
        self.client = client if isinstance(client, Client) else None
        self._started: weakref.WeakSet[Future] = weakref.WeakSet()

    def release(self) -> None:
        for future in list(self._started):
            future.release()

    def parts(self, graph: Mapping[Any, Any], nodes: Sequence[Any]) -> "DaskParts[Any]":
        """Wrap a graph's nodes as parts, whose sizes are not known yet."""
        return DaskParts(np.zeros(len(nodes), np.int64), self, graph, nodes, ())

    def parts_of(self, items: Iterable[Part]) -> "DaskParts[Part]":
        return self.parts({}, [DataNode(None, item) for item in items])

    def run(self, graph: Mapping[Any, Any], keys: list[Any]) -> list[Any]:
        return list(self._get(graph, keys)) if self.client is None else results_of(self.start(graph, keys))

    def start(self, graph: Mapping[Any, Any], keys: list[Any], worker: str | None = None) -> list[Future]:
        assert self.client is not None
        futures: list[Future] = self.client.get(
            graph, keys, sync=False, workers=worker, allow_other_workers=worker is not None
        )
        self._started.update(futures)
        return futures

    def workers(self) -> dict[str, tuple[int, float]]:
        """Each worker's threads and bytes. One that has no limit is taken to be like this machine."""
        if self.client is None:
            return {"": (CPU_COUNT, MEMORY_LIMIT)}
        while not (found := self.client.scheduler_info(n_workers=-1)["workers"]):
            wait_for_a_worker(self.client)
        return {name: (own["nthreads"], own["memory_limit"] or MEMORY_LIMIT) for name, own in found.items()}


@contextmanager
def open_session() -> Iterator[DaskSession]:
    """A session that releases all its futures on exit, also after an error or Ctrl-C."""
    session = DaskSession()
    try:
        with nullcontext() if session.client is None else translate_failures(session.client):
            yield session
    finally:
        session.release()


@dataclass(frozen=True)
class DaskParts(Parts[Part]):
    """Functions that are mapped one after another nest into one task, so that workers hold nothing in between."""

    session: DaskSession
    graph: Mapping[Any, Any]
    """The tasks that the nodes refer to."""
    nodes: Sequence[Any]
    futures: tuple[Future, ...]
    """The scheduler keeps a result only while its future lives."""

    def map(self, function: Callable[[Part], Result]) -> "DaskParts[Result]":
        return self._with([Task(None, inherit_blas_limit(function), node) for node in self.nodes])

    def map_with(
        self, function: Callable[[Part, Other], Result], others: Parts[Other] | Sequence[Other]
    ) -> "DaskParts[Result]":
        if isinstance(others, Sequence):
            others = self.session.parts_of(others)
        assert isinstance(others, DaskParts)
        both = replace(self, graph={**self.graph, **others.graph}, futures=self.futures + others.futures)
        pairs = zip(self.nodes, others.nodes, strict=True)
        return both._with([Task(None, inherit_blas_limit(function), *pair) for pair in pairs])

    def only(self, numbers: Iterable[int]) -> Self:
        chosen = list(numbers)
        return replace(self, sizes=self.sizes[chosen], nodes=[self.nodes[number] for number in chosen])

    def joined(self, join: Callable[[list[Part]], Result]) -> "DaskParts[Result]":
        return replace(self._in_groups(join, len(self)), sizes=np.array([self.n_rows]))

    def kept(self) -> Self:
        if self.session.client is None:
            return replace(self, graph={}, nodes=[DataNode(None, part) for part in self.gather()])
        futures = self._started()
        return replace(self, graph={}, nodes=[TaskRef(future.key) for future in futures], futures=tuple(futures))

    def gather(self) -> list[Part]:
        return self.session.run(*self._as_tasks())

    def merged(self, merge: Callable[[Part, Part], Part]) -> Part:
        parts = self
        while len(parts.nodes) > _MERGED_AT_ONCE:
            parts = parts._in_groups(lambda group: reduce(merge, group), _MERGED_AT_ONCE)
        return reduce(merge, parts.gather())

    def in_turn(self, jobs: Iterable[Parts[Result]]) -> Iterator[Result]:
        slots = [name for name, (n_threads, _) in self.session.workers().items() for _ in range(n_threads)]
        waiting: Iterator[Any] = iter(jobs)
        if self.session.client is None:
            while wave := list(islice(waiting, len(slots))):
                graph = {key: task for job in wave for key, task in job.graph.items()}
                yield from self.session.parts(graph, [job.nodes[0] for job in wave]).gather()
            return
        # Left to itself, the scheduler would queue every job on the one worker that holds their input.
        running: deque[Future] = deque()
        for job, worker in zip(waiting, cycle(slots)):
            graph, keys = job._as_tasks()
            running += self.session.start(graph, keys, worker)
            if len(running) > _JOBS_PER_THREAD * len(slots):
                yield from results_of([running.popleft()])
        while running:
            yield from results_of([running.popleft()])

    def worker_group(
        self, make_state: MakeState[Part, State], n_threads: int
    ) -> AbstractContextManager[WorkerGroup[State]]:
        if self.session.client is None:
            return InMemory(self.sizes, self.gather()).worker_group(make_state, n_threads)
        return closing(ActorGroup(self.session.client, self.session.workers, self._started, self.sizes, make_state))

    def room(self) -> WorkerResources:
        workers = self.session.workers().values()
        least = min(memory / n_threads for n_threads, memory in workers)
        return WorkerResources(sum(n_threads for n_threads, _ in workers), _USABLE_FRACTION * least)

    def threads_per_part(self, n_threads: int) -> int:
        return 1  # Dask already runs a part on each of a worker's threads

    def _started(self) -> list[Future]:
        return self.session.start(*self._as_tasks())

    def _with(self, nodes: Sequence[Any]) -> "DaskParts[Any]":
        return replace(self, nodes=nodes)

    def _as_tasks(self) -> tuple[dict[Any, Any], list[Any]]:
        """The graph with a task for each part, and their keys."""
        name = f"haogua-{uuid.uuid4().hex}"
        tasks = {(name, number): Task((name, number), _identity, node) for number, node in enumerate(self.nodes)}
        return {**self.graph, **tasks}, list(tasks)

    def _in_groups(self, join: Callable[[list[Part]], Result], size: int) -> "DaskParts[Result]":
        graph, keys = self._as_tasks()
        groups = [List(*map(TaskRef, keys[start : start + size])) for start in range(0, len(keys), size)]
        return replace(self, graph=graph)._with([Task(None, join, group) for group in groups])


def _identity(part: Part) -> Part:
    return part
