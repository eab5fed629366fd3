"""A group of stateful workers, for a method that exchanges messages too often to run each as a scheduled task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

Held = TypeVar("Held")
State = TypeVar("State")
Result = TypeVar("Result")

Enlist: TypeAlias = Callable[[dict[int, Held], int], State]
"""Makes a worker's state from its parts, keyed by their first rows, and its number of threads."""
Ask: TypeAlias = Callable[[Callable[[State], Any]], list[Any]]
"""Calls a function on every worker's state, and returns the results."""


class Crew(ABC, Generic[State]):
    def __init__(self) -> None:
        self.journal: list[Callable[[State], object]] = []
        """The calls that rebuild the workers' state. If a worker is lost, all are restarted and replay these."""

    @abstractmethod
    def lead(self, job: Callable[[State, Ask[State]], Result]) -> Result:
        """Run a job on the leader, which may broadcast to all workers. If one is lost, the job starts again."""

    def ask(self, question: Callable[[State], Result]) -> list[Result]:
        return self.lead(partial(_ask_once, question))


class Alone(Crew[State]):
    """A group of one worker, in this process."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state

    def lead(self, job: Callable[[State, Ask[State]], Result]) -> Result:
        return job(self._state, lambda question: [question(self._state)])


def _ask_once(question: Callable[[State], Result], leader: State, ask: Ask[State]) -> list[Result]:
    return ask(question)
