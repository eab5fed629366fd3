"""The arguments of `fit`: its options and its progress callbacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from haogua.estimators.catalogue import Task
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions

DEFAULT_MODEL = "default"
"""Stands for "auto", or for "boosting" where the table is read in shards."""


@dataclass(frozen=True)
class Steps:
    """The options of `fit` that add a preprocessing step, as the user typed them, in the order of the pipeline."""

    outliers: str | None = None
    impute: str | None = None
    scale: str | None = None
    select: str | None = None
    resample: str | None = None


@dataclass(frozen=True)
class Recipe:
    """The options of `fit`. `settings` are the model's parameters from `--set`."""

    target: str
    model: str = DEFAULT_MODEL
    settings: Mapping[str, object] = field(default_factory=dict)
    task: Task | None = None
    drop: tuple[str, ...] = ()
    positive: object = None
    beta: float = 2
    seed: int = 0
    steps: Steps = field(default_factory=Steps)
    priors: tuple[str, ...] = ()
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    edges: tuple[str, ...] = ()
    special: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    metric: str | None = None
    effort: str | None = None
    time_limit: float | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    cost: str | None = None
    export_to: Literal["sql", "onnx", "python"] | None = None

    @property
    def scoring(self) -> dict[str, Any]:
        """The scoring arguments of `cross_validate`."""
        return {"pos_label": self.positive, "beta": self.beta, "metric": self.metric}


class Progress(NamedTuple):
    """The callbacks through which `fit` reports its progress."""

    on_note: Callable[[Phrase], None] = lambda note: None
    """Called with each decision about the table, before the long work starts."""
    on_stage: Callable[[Phrase, int, int], None] = lambda stage, done, total: None
    """Called at the start of each stage, with its name and how many of all the stages are done."""
