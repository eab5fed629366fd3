"""The steps of a `Pipeline`. It is here because reading a table for a model needs them, as the layers above do."""

from typing import Any


def steps_of(model: Any) -> list[Any]:
    """Return the estimators of a `Pipeline`, flattened and in order, or else a list of just the model."""
    if not hasattr(model, "steps"):
        return [model]
    return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in steps_of(step)]
