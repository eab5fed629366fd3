"""Feature subset search for any cost function: the Las Vegas wrapper, and stepwise (sequential) selection."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require
from haogua.algorithms.runtime.progress import report_step

Costs: TypeAlias = Callable[[list[Flags]], Iterable[float]]
"""The cost of each of several subsets, which may be computed in parallel."""
Direction: TypeAlias = Literal["forward", "backward", "both"]


class _Trial(NamedTuple):
    step: int
    subset: Flags
    cost: float
    won: bool


@dataclass(frozen=True)
class Trials:
    """Every subset that was tried, in order. The last that won is the result."""

    steps: Integers
    subsets: Flags
    costs: Floats
    won: Flags

    @property
    def best(self) -> Flags:
        return np.array(self.subsets[self.won][-1])

    def check(self, n_columns: int) -> None:
        require(self.steps.ndim == 1 and self.steps.shape == self.costs.shape == self.won.shape, "trials")
        require(self.subsets.shape == (len(self.steps), n_columns) and self.won.any(), "subsets")
        require(self.subsets.any(axis=1), "an empty subset")


def _recorded(trials: list[_Trial]) -> Trials:
    return Trials(*map(np.array, zip(*trials, strict=True)))


def _beats(cost: float, size: int, other_cost: float, other_size: int) -> bool:
    """A lower cost wins, and then fewer columns."""
    return size < other_size if math.isclose(cost, other_cost, rel_tol=1e-9, abs_tol=0) else cost < other_cost


def las_vegas(costs_of: Costs, n_columns: int, patience: int, seed: int) -> Trials:
    """LVW (Liu and Setiono, 1996): draw random subsets until `patience` in a row fail to beat the best so far."""
    random, everything = np.random.default_rng(seed), np.ones(n_columns, bool)
    [cost] = costs_of([everything])
    trials = [best := _Trial(0, everything, cost, True)]
    while n_certain := best.step + patience + 1 - len(trials):
        # The size is drawn first, or nearly every subset would have about half the columns.
        subsets = [random.permutation(n_columns) < random.integers(1, n_columns + 1) for _ in range(n_certain)]
        for subset, cost in zip(subsets, costs_of(subsets), strict=True):
            trials.append(_Trial(len(trials), subset, cost, _beats(cost, subset.sum(), best.cost, best.subset.sum())))
            best = trials[-1] if trials[-1].won else best
            report_step(len(trials) - 1, best.step + patience)
    return _recorded(trials)


def stepwise(costs_of: Costs, ranking: Integers, direction: Direction, size: int | None) -> Trials:
    """Add or drop the one column that helps most, while any does, or until there are `size`. One always stays.

    Ties favour adding, or keeping, the column that comes earlier in `ranking`.
    """
    current = np.full(len(ranking), direction == "backward")
    trials = [_Trial(0, current, cost, True) for cost in costs_of([current] if current.any() else [])]
    cost, visited = trials[0].cost if trials else math.inf, {current.tobytes()}
    for step in range(1, 4 * len(ranking) + 1):
        count = int(current.sum())
        may_add = direction != "backward" and count < (size or len(ranking))
        may_drop = direction != "forward" and count > (size if size and direction == "backward" else 1)
        columns = [*ranking[~current[ranking] & may_add], *ranking[current[ranking] & may_drop][::-1]]
        subsets = [current ^ (np.arange(len(current)) == column) for column in columns]
        subsets = [each for each in subsets if each.tobytes() not in visited]
        options = [_Trial(step, each, own, False) for each, own in zip(subsets, costs_of(subsets), strict=True)]
        if not options:
            break
        best = options[0]
        for option in options:
            best = option if _beats(option.cost, option.subset.sum(), best.cost, best.subset.sum()) else best
        is_forced = count == 0 or (size is not None and direction != "both")
        won = is_forced or _beats(best.cost, best.subset.sum(), cost, count)
        trials += [option._replace(won=won and option is best) for option in options]
        if not won:
            break
        current, cost = best.subset, best.cost
        visited.add(current.tobytes())
        report_step(step, max(step, len(ranking)))
    return _recorded(trials)
