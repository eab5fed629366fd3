"""What `fit` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from haogua.algorithms.arrays import Integers
from haogua.display.blocks import Block
from haogua.workflows.common.labelled import LabelledTable
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.report.scoring import ValidationResults


class Sampled(NamedTuple):
    """The size of a sharded table, and the positions of the sampled `rows` that the report uses."""

    n_files: int
    n_rows: int
    n_labelled: int
    rows: Integers


@dataclass(frozen=True)
class FitResult:
    """A model fitted on every usable row, its cross-validation, and the decisions about its table."""

    recipe: Recipe
    source: str | None
    """The file's name. None for a frame."""
    labelled: LabelledTable
    findings: list[Block]
    model: Any
    scored: ValidationResults
    sampled: Sampled | None = None
    """Set for a sharded table, of which `labelled` is only a sample."""
