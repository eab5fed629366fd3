"""Whether something was done to a table, before a model got it, that would make the model's p-values too small.

A table doesn't carry its history, and a step of a `Pipeline` is told nothing of the steps before it. So there are two
checks, and neither depends on what was fitted earlier: the table is the very object that one of our selectors returned,
or the fit was called by a pipeline that holds such a step, from any library and whatever steps lie between.
"""

import inspect
import sys
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from haogua.algorithms.linear.inference import Withheld

_selected: WeakValueDictionary[int, Any] = WeakValueDictionary()


def mark_as_selected(table: Any) -> None:
    _selected[id(table)] = table


def earlier_step(table: Any = None) -> Withheld | None:
    """For a model that is being fitted in this thread."""
    callers = list(_being_fitted())
    steps = [step for caller in callers for step in _steps_before_last(caller)]
    kinds = [type(each) for each in callers + steps]
    # Dropping columns that hardly vary never looks at the target, so it does the tests no harm.
    selects = any(hasattr(kind, "get_support") and kind.__name__ != "VarianceThreshold" for kind in kinds)
    if selects or id(table) in _selected:
        return "selection"
    if any(hasattr(kind, "fit_resample") or kind.__name__ == "ResampledClassifier" for kind in kinds):
        return "resampling"
    if any(kind.__name__.endswith("Imputer") for kind in kinds):
        return "imputation"
    saw_target = any(isinstance(step, BaseEstimator) and get_tags(step).target_tags.required for step in steps)
    return "supervised_step" if saw_target else None


def _being_fitted() -> Iterator[Any]:
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "fit" and frame.f_code.co_varnames[:1] == ("self",):
            yield frame.f_locals.get("self")
        frame = frame.f_back


def _steps_before_last(caller: Any) -> Iterator[Any]:
    """Of a pipeline, with all that those steps are made of."""
    pipelines = getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", ())
    for _, step in caller.steps[:-1] if isinstance(caller, pipelines) else ():
        yield step
        yield from step.get_params(deep=True).values() if hasattr(step, "get_params") else ()
