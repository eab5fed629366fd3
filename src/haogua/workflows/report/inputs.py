"""What a report is made from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.display.blocks import Block
from haogua.explain.evaluation.working import Evaluation
from haogua.phrases import Phrase
from haogua.validation.inspection_results import Inspection
from haogua.workflows.report.scoring import ValidationResults


@dataclass(frozen=True)
class ReportInputs:
    """The inputs of a report: a fitted model, its table and its out-of-fold results."""

    model: Any
    X: pl.DataFrame
    y: pl.Series
    row_numbers: NDArray[np.intp]
    """The number by which the user knows each row of `X`."""
    evaluation: Evaluation
    inspection: Inspection
    method: list[Phrase]
    """Sentences that describe how rows were held out."""
    findings: list[Block]
    scored: ValidationResults | None = None
    """None with `held_out=True`, where the model itself was scored on a test set."""
    caveats: list[Block] = field(default_factory=list)
    weights: pl.Series | None = None
    scope: list[Block] = field(default_factory=list)
    """Notes that limit whom the results are for, such as a filter."""
