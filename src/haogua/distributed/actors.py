"""A worker group made of Dask actors, one on each worker.

A task takes some 20 ms to go through the scheduler, and a call from one actor to another a tenth of that. But Dask
doesn't restart an actor whose worker has died, and a call to one may never return. So calls are polled, and a group
that has lost a worker is rebuilt from the parts and the replay log.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client, Future

from haogua.algorithms.arrays import Integers
from haogua.algorithms.runtime.threads import blocks
from haogua.algorithms.runtime.worker_group import Broadcast, MakeState, Result, State, WorkerGroup
from haogua.distributed.waiting import results_of, wait_for
from haogua.errors import InputError

_POLL_SECONDS = 0.5
_MAX_RESTARTS = 3
_ENTRIES_AT_ONCE = 20


class _WorkerLost(Exception):
    pass


class _Actor:
    """Holds one worker's state. Messages are pickled here, since the arrays that Dask sends may arrive read-only."""

    def __init__(
        self, make_state: MakeState[Any, Any], first_rows: list[int], parts: list[Any], n_threads: int
    ) -> None:
        self._state = make_state(dict(zip(first_rows, parts, strict=True)), n_threads)
        self._others: list[Any] = []
        self._is_stopped = False

    def connect(self, others: list[Any]) -> None:
        self._others = others

    async def stop(self) -> None:
        """A coroutine runs on the worker's event loop, so it gets through while the actor's thread is busy."""
        self._is_stopped, self._others = True, []

    def call(self, message: bytes) -> Any:
        return pickle.loads(message)(self._state)

    def run_on_leader(self, message: bytes) -> bytes:
        return pickle.dumps(pickle.loads(message)(self._state, self._broadcast), pickle.HIGHEST_PROTOCOL)

    def _broadcast(self, function: Callable[[Any], Any]) -> list[Any]:
        message = cloudpickle.dumps(function)
        calls = [_start(other, "call", message) for other in self._others]
        return [function(self._state), *(_await(call, lambda: not self._is_stopped) for call in calls)]


class ActorGroup(WorkerGroup[State]):
    """`workers` gives each worker's threads and bytes. `start_parts` computes the parts, which have these `sizes`."""

    def __init__(
        self,
        client: Client,
        workers: Callable[[], dict[str, tuple[int, float]]],
        start_parts: Callable[[], list[Future]],
        sizes: Integers,
        make_state: MakeState[Any, State],
    ) -> None:
        super().__init__()
        self._client, self._workers, self._start_parts = client, workers, start_parts
        self._sizes, self._enlist = sizes, make_state
        self._futures: dict[str, Future] = {}
        self._actors: list[Any] = []

    def run_on_leader(self, job: Callable[[State, Broadcast[State]], Result]) -> Result:
        for _ in range(_MAX_RESTARTS + 1):
            try:
                if not self._actors:
                    self._assemble()
                return self._run_on_leader(job)
            except _WorkerLost:
                self.close()
        raise InputError("distributed.workers_killed", count=_MAX_RESTARTS + 1)

    def close(self) -> None:
        calls = []
        for actor in self._actors:
            with suppress(_WorkerLost):
                calls.append(_start(actor, "stop"))
        for call in calls:
            with suppress(_WorkerLost):
                _await(call, lambda: False)
        self._client.cancel(list(self._futures.values()), force=True)
        self._futures, self._actors = {}, []

    def _run_on_leader(self, job: Callable[[State, Broadcast[State]], Result]) -> Result:
        call = _start(self._actors[0], "run_on_leader", cloudpickle.dumps(job))
        result: Result = pickle.loads(_await(call, self._is_intact))
        return result

    def _assemble(self) -> None:
        parts = self._start_parts()
        wait_for(parts)
        threads = {name: n_threads for name, (n_threads, _) in self._workers().items()}
        holders, first_rows = self._client.who_has(parts), np.cumsum(self._sizes) - self._sizes
        for worker, numbers in _assign_parts(self._sizes, [holders[part.key] for part in parts], threads).items():
            own = self._enlist, first_rows[numbers].tolist(), [parts[number] for number in numbers], threads[worker]
            self._futures[worker] = self._client.submit(
                _Actor, *own, actor=True, pure=False, workers=[worker], allow_other_workers=True
            )
        futures = list(self._futures.values())
        wait_for(futures)
        # Record the addresses first, so that a worker that dies now is noticed. The lowest address leads: a worker has
        # one thread for all its actors, so two groups whose leaders called each other's workers would deadlock.
        self._addresses = self._client.who_has(futures)
        if not all(self._addresses.values()):
            raise _WorkerLost
        self._actors = results_of(sorted(futures, key=lambda future: self._addresses[future.key]))
        for part in parts:
            part.release()
        _await(_start(self._actors[0], "connect", self._actors[1:]), self._is_intact)
        for entries in blocks(len(self.replay_log), _ENTRIES_AT_ONCE):
            self._run_on_leader(partial(_replay, self.replay_log[entries]))

    def _is_intact(self) -> bool:
        return dict(self._client.who_has(list(self._futures.values()))) == dict(self._addresses)


def _assign_parts(sizes: Integers, holders: Sequence[Sequence[str]], threads: dict[str, int]) -> dict[str, list[int]]:
    """Assign parts to workers in proportion to their threads. A part stays where it is unless that worker is full."""
    room = {worker: sizes.sum() * n_threads / sum(threads.values()) for worker, n_threads in threads.items()}
    assigned: dict[str, list[int]] = {}
    for number in np.argsort(-sizes, kind="stable").tolist():
        staying = [worker for worker in holders[number] if room.get(worker, 0) > sizes[number] / 2]
        worker = staying[0] if staying else max(room, key=room.__getitem__)
        room[worker] -= sizes[number]
        assigned.setdefault(worker, []).append(number)
    return assigned


def _replay(entries: list[Callable[[Any], object]], leader: Any, broadcast: Broadcast[Any]) -> None:
    for entry in entries:
        broadcast(entry)


def _start(actor: Any, method: str, *arguments: Any) -> Any:
    try:
        return getattr(actor, method)(*arguments)
    except RuntimeError as error:
        raise _WorkerLost from error


def _await(call: Any, may_return: Callable[[], bool]) -> Any:
    while True:
        try:
            return call.result(_POLL_SECONDS)
        except TimeoutError:
            if not may_return():
                raise _WorkerLost from None
        except OSError as error:
            raise _WorkerLost from error
