"""How a model's answer goes with one column: when that column alone is changed, and among the rows as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.validation.calibration import bands
from haogua.validation.inspection_results import Dependence, Group
from haogua.validation.outcomes import Outcomes
from haogua.validation.predictions import MOST_CELLS, answers_in, changed_answers

_MOST_BANDS = 10
_MOST_LEVELS = 8
_WIDEST_GAP = 0.7
_MOST_ROWS, _FEWEST_ROWS = 100, 4
_MOST_CHANGED_ROWS = 10_000


@dataclass(frozen=True)
class Grouping:
    """A column's rows in groups. `codes` is -1 for a rare level, and `typical` is a row that stands for each group."""

    column: pl.Series
    is_scale: bool
    codes: NDArray[np.intp]
    typical: NDArray[np.intp]
    groups: list[Group]


def group_rows(column: pl.Series, *, as_category: bool) -> Grouping:
    """Bands of a column that has an order, or else its commonest levels; and last the missing cells."""
    cells = column.rename("")  # many methods of a polars Series take a name such as "^a.*$" for a pattern
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    cells = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells  # as on its own clock
    has_order = (cells.dtype.is_numeric() or cells.dtype.is_temporal()) and not as_category
    ranks = (cells if has_order else cells.cast(pl.String)).rank("dense").fill_null(0).to_numpy().astype(np.intp)
    present = np.flatnonzero(ranks)
    in_order = present[np.argsort(ranks[present], kind="stable")]
    counts = np.bincount(ranks, minlength=1)[1:]
    if has_order:
        group_of = bands(counts, _MOST_BANDS)
    else:
        group_of = np.full(len(counts), -1)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        group_of[commonest] = np.arange(len(commonest))
    count = int(group_of.max(initial=-1)) + 1
    codes = np.r_[count, group_of][ranks]
    members = [in_order[codes[in_order] == code] for code in range(count)]
    if len(present) < len(cells):
        members.append(np.flatnonzero(ranks == 0))
    marks = np.array([[rows[0], rows[len(rows) // 2], rows[-1]] for rows in members])
    groups = [Group(*cells[rows].to_list()) for rows in marks]
    is_scale = has_order and count > 2 and cells.dtype not in (pl.Time, pl.Duration)
    if is_scale:  # unless one far value would crowd all the others into a corner
        gaps = np.diff(cells[marks[:count, 1]].to_physical().cast(pl.Float64).to_numpy())
        is_scale = bool(gaps.max() <= _WIDEST_GAP * gaps.sum())
    return Grouping(column, is_scale, codes, marks[:, 1], groups)


def answer_shifts(
    model: Any, held_out: pl.DataFrame, outcomes: Outcomes, groupings: Sequence[Grouping], random: np.random.Generator
) -> NDArray[np.float64]:
    """For each group of each column, how far the mean answer of a sample moves when all get its typical value."""
    settings = sum(len(one.groups) for one in groupings)
    affordable = min(_MOST_CHANGED_ROWS, MOST_CELLS // held_out.width) // settings
    rows = random.permutation(held_out.height)[: min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)]
    replacements = [one.column.new_from_index(int(row), len(rows)) for one in groupings for row in one.typical]
    changed = changed_answers(model, held_out[rows], replacements, outcomes)
    return np.asarray((changed - answers_in(outcomes)[rows]).mean(axis=1))


def dependence_on(
    grouping: Grouping,
    rows: NDArray[np.intp],
    truth: NDArray[np.float64],
    answers: NDArray[np.float64],
    misses: NDArray[np.float64],
    shifts: NDArray[np.float64],
) -> Dependence:
    """The arrays are those of the grouping's `rows`. A sample's shifts are added to the mean answer of them all."""
    inside = (grouping.codes[rows] == np.arange(len(grouping.groups))[:, None]).astype(np.float64)
    sizes = inside.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = inside / sizes[:, None]
        actual, predicted, missed = weights @ truth, weights @ answers, weights @ misses
        excess = np.nan_to_num((missed - misses.mean()) * np.sqrt(sizes) / misses.std())
    partial = answers.mean(axis=0) + shifts
    partial = partial.clip(0, 1) if answers.shape[1] > 1 else partial
    return Dependence(
        grouping.is_scale, grouping.groups, sizes.astype(np.intp), actual, predicted, partial, missed, excess
    )
