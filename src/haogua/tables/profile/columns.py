"""The distribution of one column, from one sort or one count of all its cells."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from haogua.tables.cells import KIND_OF_DTYPE
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.schema import Kind

_MAX_BINS = 20
_MAX_LEVELS = 20
_MAX_LEVELS_FOR_SPELLING = 5000
_FAR_OUT = 3  # Tukey's outer fences, in interquartile ranges
_MIN_FOR_OUTLIERS = 10


@dataclass(frozen=True)
class Spread:
    """Descriptive statistics of a column's finite values. Dates and times are in their physical units."""

    quartiles: tuple[float, float, float, float, float]
    """From the minimum to the maximum."""
    mean: float
    deviation: float | None
    fences: tuple[float, float]
    outliers: int
    centres: NDArray[np.float64]
    counts: list[int]
    """A histogram, which leaves out values so far off that they would squeeze the rest into one bar."""


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: Kind | Literal["other"]
    cells: pl.Series
    """The column under a plain name, with null for every missing cell, and categories as text."""
    distinct: int | None = None
    match_probability: float = 1
    """The probability that two random rows are equal in this column."""
    infinite: int = 0
    spread: Spread | None = None
    levels: tuple[tuple[str | bool, int], ...] = ()
    """The commonest values, with their counts."""
    spellings: tuple[str, ...] = ()
    """Levels that differ only in case, width or outer spaces."""
    stray_words: tuple[str, ...] = ()
    """The few cells that keep a column of text from being numbers."""

    @property
    def missing(self) -> int:
        return self.cells.null_count()


def profile_column(column: pl.Series) -> ColumnProfile:
    kind = "text" if holds_free_text(column) else _kind(column.dtype)
    cells = column.alias("value")  # polars would take a name such as "^a.*$" for a pattern
    if kind == "other":
        return ColumnProfile(column.name, kind, cells)
    if kind in ("category", "text"):
        cells = cells.cast(pl.String)
    elif kind == "number" and not (cells.dtype.is_integer() and cells.dtype not in (pl.Int128, pl.UInt128)):
        cells = cells.cast(pl.Float64).fill_nan(None)
    elif kind == "datetime":
        cells = cells.dt.replace_time_zone(None)  # local times, as the user's rows show them
    return (_by_level if kind in ("category", "text", "boolean") else _by_order)(column.name, kind, cells)


def _kind(dtype: pl.DataType) -> Kind | Literal["other"]:
    if dtype.is_numeric():
        return "number"
    if dtype.base_type() in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return "category"
    return KIND_OF_DTYPE.get(dtype.base_type(), "other")


def _match_probability(counts: NDArray[Any], cells: pl.Series) -> float:
    shares = np.append(counts, cells.null_count()) / len(cells)
    return float(np.square(shares).sum())


def _by_level(name: str, kind: Kind, cells: pl.Series) -> ColumnProfile:
    counts = cells.drop_nulls().value_counts(name="rows")
    top = counts.top_k(_MAX_LEVELS, by=["rows", "value"], reverse=[False, True])
    few_texts = kind == "category" and counts.height <= _MAX_LEVELS_FOR_SPELLING
    return ColumnProfile(
        name,
        kind,
        cells,
        distinct=counts.height,
        match_probability=_match_probability(counts["rows"].to_numpy(), cells),
        levels=tuple(top.sort("rows", "value", descending=[True, False]).rows()),
        spellings=_spellings(counts["value"]) if few_texts else (),
        stray_words=_stray_words(counts["value"]) if kind == "category" else (),
    )


def _spellings(levels: pl.Series) -> tuple[str, ...]:
    folded = levels.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    clashes = folded.filter(folded.is_duplicated())
    return tuple(levels.filter(folded == clashes.min()).sort()) if len(clashes) else ()


def _stray_words(levels: pl.Series) -> tuple[str, ...]:
    words = levels.filter(levels.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    return tuple(words.sort()) if len(words) <= min(len(levels) / 10, 5) else ()


def _by_order(name: str, kind: Kind, cells: pl.Series) -> ColumnProfile:
    values = np.sort(cells.drop_nulls().to_physical().to_numpy())
    if not len(values):
        return ColumnProfile(name, kind, cells, distinct=0)
    ends = np.append(np.flatnonzero(values[1:] != values[:-1]) + 1, len(values))
    finite = values[np.isfinite(values)] if np.isinf(values[[0, -1]]).any() else values
    return ColumnProfile(
        name,
        kind,
        cells,
        distinct=len(ends),
        match_probability=_match_probability(np.diff(ends, prepend=0), cells),
        infinite=len(values) - len(finite),
        spread=_spread(finite, few_values=len(ends) <= 2) if len(finite) else None,
    )


def _spread(ordered: NDArray[Any], *, few_values: bool) -> Spread:
    values, count = ordered.astype(np.float64, copy=False), len(ordered)
    first, median, third = (_quantile(values, share) for share in (0.25, 0.5, 0.75))
    # Where the interquartile range is 0, as with mostly zeros, there is no scale for outliers.
    has_fences = third > first and count >= _MIN_FOR_OUTLIERS and not few_values
    reach = _FAR_OUT * (third - first) if has_fences else math.inf
    fences = first - reach, third + reach
    start, stop = int(values.searchsorted(fences[0])), int(values.searchsorted(fences[1], "right"))

    tail = count // 100 + 1
    low, high = values[min(start, tail)], values[max(stop, count - tail) - 1]
    if values[-1] / 2 - values[0] / 2 < high - low:
        low, high = values[0], values[-1]
    whole = ordered.dtype.kind != "f" or bool((values == np.floor(values)).all())
    edges = _bin_edges(float(low), float(high), min(_MAX_BINS, max(math.isqrt(4 * count), 5)), whole)
    below = values.searchsorted(edges)
    below[-1] = values.searchsorted(max(edges[-1], high), "right")
    with np.errstate(over="ignore", invalid="ignore"):
        mean, deviation = float(values.mean()), float(values.std(ddof=1)) if count > 1 else None
    quartiles = ordered[0].item(), first, median, third, ordered[-1].item()
    centres = edges[:-1] / 2 + edges[1:] / 2
    return Spread(quartiles, mean, deviation, fences, count - (stop - start), centres, np.diff(below).tolist())


def _quantile(ordered: NDArray[np.float64], share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return below + (above / 2 - below / 2) * (place % 1) * 2


def _bin_edges(low: float, high: float, bins: int, whole: bool) -> NDArray[np.float64]:
    if whole and max(-low, high) < 2**52:
        # Bins that hold unequal numbers of whole values would draw a comb that isn't in the data.
        values = int(high - low) + 1
        width = 1 if values <= _MAX_BINS else math.ceil(values / bins)
        return low - 0.5 + width * np.arange(math.ceil(values / width) + 1, dtype=np.float64)
    return 2 * np.linspace(low / 2, high / 2, bins + 1 if high > low else 2)
