"""Whether a model's columns were chosen by looking at the target, after which its p-values would be too small.

A table doesn't carry its history, and a step of a `Pipeline` is told nothing of the steps before it. So there are two
tests, and neither depends on what was fitted earlier: the table is the very object that one of our selectors returned,
or the fit was called by a pipeline that holds anyone's selector, whatever steps lie between.
"""

import inspect
from typing import Any
from weakref import WeakValueDictionary

_selected: WeakValueDictionary[int, Any] = WeakValueDictionary()


def mark_as_selected(table: Any) -> None:
    _selected[id(table)] = table


def is_marked_as_selected(table: Any) -> bool:
    return _selected.get(id(table)) is table


def is_fitted_after_selector() -> bool:
    """Whether a `fit` that is now running in this thread is that of a selector, or of a pipeline that has one."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name in ("fit", "fit_predict") and frame.f_code.co_varnames[:1] == ("self",):
            caller = frame.f_locals.get("self")
            if _selects(caller) or any(_holds_selector(step) for _, step in _steps_of(caller)[:-1]):
                return True
        frame = frame.f_back
    return False


def _steps_of(caller: Any) -> list[tuple[str, Any]]:
    is_pipeline = any(
        (kind.__module__, kind.__name__) == ("sklearn.pipeline", "Pipeline") for kind in type(caller).mro()
    )
    return list(caller.steps) if is_pipeline else []


def _holds_selector(step: Any) -> bool:
    inside = step.get_params(deep=True).values() if hasattr(step, "get_params") else ()
    return any(map(_selects, [step, *inside]))


def _selects(step: Any) -> bool:
    # Dropping columns that hardly vary never looks at the target, so it does the tests no harm.
    return hasattr(type(step), "get_support") and type(step).__name__ != "VarianceThreshold"
