"""A group of stateful workers, for a method that exchanges messages too often to run each as a scheduled task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

Held = TypeVar("Held")
State = TypeVar("State")
Result = TypeVar("Result")

MakeState: TypeAlias = Callable[[dict[int, Held], int], State]
"""Makes a worker's state from its parts, keyed by their first rows, and its number of threads."""
Broadcast: TypeAlias = Callable[[Callable[[State], Any]], list[Any]]
"""Calls a function on every worker's state, and returns the results."""


class WorkerGroup(ABC, Generic[State]):
    def __init__(self) -> None:
        self.replay_log: list[Callable[[State], object]] = []
        """The calls that rebuild the workers' state. If a worker is lost, all are restarted and replay these."""

    @abstractmethod
    def run_on_leader(self, job: Callable[[State, Broadcast[State]], Result]) -> Result:
        """Run a job on the leader, which may broadcast to all workers. If one is lost, the job starts again."""

    def broadcast(self, function: Callable[[State], Result]) -> list[Result]:
        return self.run_on_leader(partial(_broadcast_once, function))


class SingleWorker(WorkerGroup[State]):
    """A group of one worker, in this process."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state

    def run_on_leader(self, job: Callable[[State, Broadcast[State]], Result]) -> Result:
        return job(self._state, lambda function: [function(self._state)])


def _broadcast_once(function: Callable[[State], Result], leader: State, broadcast: Broadcast[State]) -> list[Result]:
    return broadcast(function)
