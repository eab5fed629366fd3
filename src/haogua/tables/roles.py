"""Detecting columns that are not features: row numbers, identifiers, personal details and constants."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.phrases import Phrase
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.inference import spelled_dates
from haogua.tables.names import is_named_as_identifier, is_named_as_measure, is_named_as_personal

_ROW_NUMBER_NAME = re.compile(
    r"(?i)index|idx|row[\W_]?(?:id|no|num|number|names?)?|serial(?:[\W_]?number)?|seq|obs|s[\W_]?no\.?|no\.?|#|№"
    r"|column_1|unnamed: ?0|__index_level_0__|[序行][号號]|"
)
# With fewer rows, it is no surprise that every value of a real feature is different.
_MIN_ROWS = 10
_NEARLY_ALL = 0.95


def unusable_columns(frame: pl.DataFrame, target: str | None) -> dict[str, Phrase]:
    """Name each column other than the target that can't help to predict a new row, with the reason."""
    features = [column for column in frame if column.name != target]
    reasons = {
        column.name: _reason(column.name, spelled_dates(column.alias("cells")), len(features) == 1)
        for column in features
    }
    return {name: reason for name, reason in reasons.items() if reason is not None}


def _reason(name: str, column: pl.Series, alone: bool) -> Phrase | None:
    present = (column.fill_nan(None) if column.dtype.is_float() else column).drop_nulls()
    if present.is_empty():
        return Phrase("roles.empty")
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return None
    distinct = present.n_unique()
    if distinct == 1:
        # A tick in some rows and a blank in the others is a yes/no column.
        return Phrase("roles.constant", value=str(present[0])) if len(present) == len(column) else None

    named = is_named_as_identifier(name)
    nearly_distinct = distinct >= _NEARLY_ALL * len(present)
    if holds_free_text(column, name):
        return None
    if column.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum):
        enough_rows = len(present) >= max(_MIN_ROWS, len(column) / 2)
        if nearly_distinct and (named or enough_rows):
            return Phrase("roles.identifier")
        is_personal = is_named_as_personal(name) and distinct >= max(_MIN_ROWS, len(present) / 2)
        return Phrase("roles.personal") if is_personal else None
    if not column.dtype.is_numeric():
        return None
    numbers = present.cast(pl.Float64).to_numpy()
    if not (np.isfinite(numbers) & (numbers == np.floor(numbers))).all():
        return None

    if named or _ROW_NUMBER_NAME.fullmatch(name):
        counts_rows = nearly_distinct and _counts_up(numbers)
        counts_rows |= name in ("序号", "序號", "行号") and _restarts(numbers)
    else:
        suspect = not alone and len(numbers) >= _MIN_ROWS and not is_named_as_measure(name)
        counts_rows = suspect and distinct == len(column) and _counts_up(numbers)
    if counts_rows:
        return Phrase("roles.row_number")
    return Phrase("roles.identifier") if named and nearly_distinct else None


def _counts_up(numbers: NDArray[np.float64]) -> bool:
    """Whether distinct numbers run from about 1, or 1001, with few gaps. Rows may since have been dropped or sorted."""
    first, span = numbers.min(), np.ptp(numbers) + 1
    rising = (np.diff(numbers) > 0).all()
    starts_a_count = 0 <= first <= 3 or (first >= 1000 and first % 1000 == 1 and first != 2001)
    return bool(starts_a_count and len(numbers) >= (0.5 if rising else 0.9) * span)


def _restarts(numbers: NDArray[np.float64]) -> bool:
    """Whether the numbers run 1, 2, 3… in each of a few groups."""
    values, rows = np.unique(numbers, return_counts=True)
    return _counts_up(values) and bool(rows[0] < len(values))
