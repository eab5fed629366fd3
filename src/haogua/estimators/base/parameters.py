"""Parameter constraints, as in scikit-learn's `_param_validation`, and the parameters that estimators share."""

import math
import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np
from sklearn.utils import check_random_state

from haogua.distributed.tasks import is_inside_task
from haogua.phrases import Phrase


@dataclass(frozen=True)
class Allowed:
    """A predicate on a parameter's value, and a description of the values that pass. Combine them with `|`."""

    accepts: Callable[[Any], bool]
    description: Phrase

    def __or__(self, other: "Allowed") -> "Allowed":
        description = Phrase("parameter.either", first=self.description, second=other.description)
        return Allowed(lambda value: self.accepts(value) or other.accepts(value), description)


def whole(lowest: int, highest: int | None = None) -> Allowed:
    key = "parameter.whole" if highest is None else "parameter.whole_between"
    return Allowed(
        lambda value: _is(value, Integral) and lowest <= value <= (2**62 if highest is None else highest),
        Phrase(key, lowest=lowest, highest=highest),
    )


def real(interval: str) -> Allowed:
    """Numbers in an interval written as in mathematics, such as `(0, 1]`."""
    lowest, highest = map(float, interval[1:-1].split(","))
    ends = {end for end, bracket in ((lowest, interval[0]), (highest, interval[-1])) if bracket in "[]"}
    return Allowed(
        lambda value: (
            _is(value, Real) and ((lowest < value < highest and abs(int(value)) <= sys.float_info.max) or value in ends)
        ),
        Phrase("parameter.real", interval=interval),
    )


def one_of(*options: str | bool | None) -> Allowed:
    shown = [repr(option) for option in options]
    return Allowed(
        lambda value: isinstance(value, str | bool | np.bool_ | None) and value in options,
        Phrase("parameter.one_of", options=shown) if len(shown) > 1 else Phrase("parameter.exactly", option=shown[0]),
    )


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


NONE = one_of(None)
AUTO = one_of("auto")
FLAG = one_of(True, False)

SHARED = {
    **dict.fromkeys(("copy", "copy_X", "copy_x"), FLAG),
    "verbose": FLAG | whole(0),
    "class_weight": one_of(None, "balanced")
    | Allowed(lambda value: isinstance(value, Mapping), Phrase("parameter.class_weights")),
    "n_jobs": NONE | Allowed(lambda value: _is(value, Integral) and value != 0, Phrase("parameter.jobs")),
    "random_state": NONE
    | whole(0, 2**32 - 1)
    | Allowed(
        lambda value: isinstance(value, np.random.RandomState | np.random.Generator), Phrase("parameter.generator")
    ),
}


def count_of(value: float, total: float) -> float:
    """Take an integer as a count, and a float as a fraction of `total`, as in scikit-learn."""
    return float(value if isinstance(value, Integral) else math.ceil(value * total))


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def threads_of(n_jobs: int | None) -> int:
    """The number of threads for `n_jobs`. None means all usable cores, or this worker's share in joblib or Dask."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _usable_cores()
    # joblib gives each worker process its share in this variable, and marks its worker threads as nested.
    if (share := os.environ.get("NUMBA_NUM_THREADS", "")).isdigit():
        cores = min(cores, int(share))
    if is_inside_task() or (
        threading.current_thread() is not threading.main_thread()
        and joblib.parallel.get_active_backend()[0].nesting_level
    ):
        cores = 1
    return max(1, cores if n_jobs is None else cores + 1 + n_jobs)


@cache
def _usable_cores() -> int:
    return int(joblib.cpu_count())
