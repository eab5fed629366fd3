"""Columns that a model should not learn from: row numbers, identifiers, constant and empty columns."""

import re

import polars as pl

from haogua.phrases import Phrase

# Whole words only: "paid" and "humid" end in id. The capitals find the last word of "PassengerId".
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|no|nr)\.?$|^id[\W_]"
    r"|^(?:index|idx|row|row[\W_]?(?:id|no|num|number|names?)|serial(?:[\W_]?number)?|seq|obs|#|№|unnamed: ?0)$"
    r"|^(?:user|customer|order|item|record|sample|patient|student)[\W_]?(?:id|number)$)"
    r"|[a-z](?:Id|ID|No)$|[^\x00-\x7f](?i:id)$"
    r"|(?:序|编|編|学|工|单|账|帐|卡|证|行|流水|手机|会员|样本)[号號]码?$|^编码$"
)
_UNNAMED = re.compile(r"column_1|")
# Below these many rows, it is no surprise that every value of a real feature is different.
_FEWEST_ROWS_FOR_TEXT = 10
_FEWEST_ROWS_FOR_COUNTER = 20
_NEARLY_ALL = 0.95


def unusable_columns(frame: pl.DataFrame, target: str | None) -> dict[str, Phrase]:
    """Name each column other than the target that can't help to predict a new row, with the reason."""
    features = [column for column in frame if column.name != target]
    reasons = {column.name: _reason(column, alone=len(features) == 1) for column in features}
    return {name: reason for name, reason in reasons.items() if reason is not None}


def _reason(column: pl.Series, *, alone: bool) -> Phrase | None:
    present = (column.fill_nan(None) if column.dtype.is_float() else column).drop_nulls()
    if present.is_empty():
        return Phrase("roles.empty")
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return None
    distinct = present.n_unique()
    if distinct == 1:
        # A tick in some rows and a blank in the others is a yes/no column.
        return Phrase("roles.constant", value=str(present[0])) if len(present) == len(column) else None

    named = _IDENTIFIER_NAME.search(column.name) is not None
    nearly_distinct = distinct >= _NEARLY_ALL * len(present)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        enough_rows = len(present) >= max(_FEWEST_ROWS_FOR_TEXT, len(column) / 2)
        return Phrase("roles.identifier") if nearly_distinct and (named or enough_rows) else None
    if not column.dtype.is_numeric() or not (present == present.floor()).all():
        return None
    if named or _UNNAMED.fullmatch(column.name) or (len(present) >= _FEWEST_ROWS_FOR_COUNTER and not alone):
        steps = present.cast(pl.Float64).diff().drop_nulls()
        if present[0] in (0, 1) and (steps == 1).all():
            return Phrase("roles.row_number")
    if named and nearly_distinct and not _is_measurement(column.name):
        return Phrase("roles.identifier")
    if named and _counts_within_groups(column.name, present):
        return Phrase("roles.row_number")
    return None


def _is_measurement(name: str) -> bool:
    """Nitric oxide is a column of every air quality table."""
    return name == "NO"


def _counts_within_groups(name: str, values: pl.Series) -> bool:
    """Whether the values run 1, 2, 3… in each of a few groups. A shop's number, which repeats far more, doesn't."""
    counts = values.value_counts(name="rows").sort(values.name)
    numbers, rows = counts.get_columns()
    consecutive = numbers[0] in (0, 1) and numbers[-1] - numbers[0] == len(numbers) - 1
    return bool(name in ("序号", "序號", "行号") and consecutive and rows[0] < len(numbers))
