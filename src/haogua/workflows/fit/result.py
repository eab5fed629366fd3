"""What `fit` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from haogua.algorithms.arrays import Integers
from haogua.display.blocks import Block
from haogua.workflows.common.labelled import Labelled
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.report.scoring import Scored


class Sampled(NamedTuple):
    """A table that stayed on the workers, and the positions in it of the sample that came here."""

    n_files: int
    n_rows: int
    n_labelled: int
    rows: Integers


@dataclass(frozen=True)
class FitResult:
    """A model fitted on every usable row, its cross-validation, and what was decided on the way."""

    recipe: Recipe
    source: str | None
    """The file's name. None for a frame."""
    labelled: Labelled
    findings: list[Block]
    model: Any
    scored: Scored
    sampled: Sampled | None = None
    """Where `labelled` is only a sample."""
