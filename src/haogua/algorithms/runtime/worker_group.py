"""Workers that keep a changing state between questions, for a method that asks too often for tasks to serve."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

Held = TypeVar("Held")
State = TypeVar("State")
Result = TypeVar("Result")

Enlist: TypeAlias = Callable[[dict[int, Held], int], State]
"""Makes a member's state from its parts, given by their first rows, and its number of threads."""
Ask: TypeAlias = Callable[[Callable[[State], Any]], list[Any]]
"""Returns what a function makes of every member's state."""


class Crew(ABC, Generic[State]):
    def __init__(self) -> None:
        self.journal: list[Callable[[State], object]] = []
        """What brings a new member up to date. If one is lost, the crew is made again and given these in turn."""

    @abstractmethod
    def lead(self, job: Callable[[State, Ask[State]], Result]) -> Result:
        """Run a job on one member, which may ask them all. If a member is lost, the job starts again."""

    def ask(self, question: Callable[[State], Result]) -> list[Result]:
        return self.lead(partial(_ask_once, question))


class Alone(Crew[State]):
    """A crew of one, in this process."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state

    def lead(self, job: Callable[[State, Ask[State]], Result]) -> Result:
        return job(self._state, lambda question: [question(self._state)])


def _ask_once(question: Callable[[State], Result], leader: State, ask: Ask[State]) -> list[Result]:
    return ask(question)
