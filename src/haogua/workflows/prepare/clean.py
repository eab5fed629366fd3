"""Cleaning a table: dropping duplicates, mostly missing rows and columns, and outlier rows."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Flags, Integers
from haogua.algorithms.preprocessing.imputation import typical_value
from haogua.algorithms.preprocessing.outliers import DEFAULT_THRESHOLDS, OutlierMethod, find_fences
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.parameters import NONE, Allowed, one_of, real
from haogua.explain.base.rows import cell_text
from haogua.explain.preprocessing.cleaning import CleaningLog, explain_cleaning
from haogua.phrases import Phrase
from haogua.tables.cells import Cells, as_coded, is_missing
from haogua.tables.decoding import patched
from haogua.tables.frames import source_of
from haogua.tables.inference import chosen_columns
from haogua.tables.levels import level_text
from haogua.tables.matched import Matched, match_to_fit
from haogua.tables.profile.columns import profile_column
from haogua.tables.profile.repeats import repeated_rows
from haogua.tables.rebuilding import rows_of, table_like

# Fewer duplicates than this are dropped as errors, even if they could have arisen by chance.
_MIN_NATURAL_DUPLICATES = 10
_SHARE = NONE | real("[0, 1]")


class Cleaned(NamedTuple):
    """The cleaned table, and a working that lists what was dropped or filled."""

    table: Any
    working: Working


def clean(
    table: Any,
    *,
    duplicates: bool | Literal["auto"] | Sequence[str] = "auto",
    max_column_missing: float | None = 0.5,
    max_row_missing: float | None = 0.5,
    outliers: OutlierMethod | None = None,
    threshold: float | None = None,
    fill_by: Any = None,
    keep: Any = None,
) -> Cleaned:
    """Drop duplicate rows, then columns and rows with too much missing, then outlier rows, and report each change.

    Parameters
    ----------
    duplicates : "auto", bool or a list of columns
        Whether to drop rows that equal an earlier one, in every column or in those listed. "auto" does, unless the
        columns have so few values that many rows repeat naturally.
    max_column_missing, max_row_missing : float or None
        The largest share of a column's or a row's cells that may be missing. None keeps all.
    outliers : "iqr", "zscore", "mad" or None
        How to find rows with an outlier in a numeric column, as in `OutlierSmoother`. None keeps all.
    threshold : float or None
        The method's threshold, as in `OutlierSmoother`.
    fill_by : a column or None
        Fill the remaining missing cells with the mean, or the mode, of the rows that share this column's value. Don't
        name a target that a model will learn, which leaks it into the features: use `Imputer("class_mean")`.
    keep : columns
        Columns that are never dropped, searched for outliers or filled, such as the target.
    """
    _check("max_column_missing", max_column_missing, _SHARE)
    _check("max_row_missing", max_row_missing, _SHARE)
    _check("outliers", outliers, one_of(None, *get_args(OutlierMethod)))
    _check("threshold", threshold, NONE | real("(0, inf)"))
    source = source_of(table)
    matched, changes = match_to_fit(source, needed=()), CleaningLog((source.n_rows, len(source.names)))
    groups = chosen_columns(source, fill_by, "fill_by")
    if len(groups) > 1:
        raise InputError("preparation.one_group")
    protected = chosen_columns(source, keep, "keep") | groups
    cells = [matched.cells(position) for position in matched.positions]

    rows = _without_duplicates(matched, cells, duplicates, changes)
    missing = np.array([is_missing(column)[rows] for column in cells])
    columns = _without_sparse_columns(missing, source.names, max_column_missing, protected, changes)
    if max_row_missing is not None:
        shares = missing[columns].mean(axis=0)
        sparse = shares > max_row_missing
        changes.rows["sparse_rows"], rows = (rows[sparse], shares[sparse].tolist()), rows[~sparse]
    treated = [position for position in columns if position not in protected]
    if outliers is not None:
        rows = _without_outliers(matched, treated, rows, outliers, threshold or DEFAULT_THRESHOLDS[outliers], changes)
    filled = _filled(matched, treated, rows, cells[min(groups)], changes) if groups else {}
    result = table_like(table, {source.names[each]: filled.get(each) or matched.column(each) for each in columns})
    return Cleaned(rows_of(result, rows), explain_cleaning(changes))


def _check(name: str, value: object, allowed: Allowed) -> None:
    if not allowed.accepts(value):
        raise InputError("parameter.invalid", name=name, model="clean", allowed=allowed.description, value=repr(value))


def _without_duplicates(table: Matched, cells: list[Cells], duplicates: Any, changes: CleaningLog) -> Integers:
    rows = np.arange(table.source.n_rows)
    if duplicates is False or duplicates is None:
        return rows
    is_auto = isinstance(duplicates, str) and duplicates == "auto"
    compares_all = is_auto or duplicates is True
    keys = table.positions if compares_all else sorted(chosen_columns(table.source, duplicates, "duplicates"))
    if not keys:
        return rows
    codes = pl.DataFrame({str(position): as_coded(cells[position]).codes for position in keys})
    firsts = codes.with_row_index().select(pl.col("index").min().over(codes.columns)).to_series().to_numpy()
    is_duplicate: Flags = firsts != rows
    if not compares_all:
        # Two rows that both lack their key aren't known to be the same.
        is_duplicate &= (codes.to_numpy() >= 0).all(axis=1)
    if is_auto and is_duplicate.sum() >= _MIN_NATURAL_DUPLICATES:
        found = repeated_rows([profile_column(column) for column in codes])
        if found and found.by_chance:
            changes.notes.append(Phrase("preparation.natural_repeats", count=found.count))
            return rows
    changes.rows["duplicates"] = rows[is_duplicate], (firsts[is_duplicate] + 1).tolist()
    return rows[~is_duplicate]


def _without_sparse_columns(
    missing: Flags, names: list[str], max_share: float | None, protected: set[int], changes: CleaningLog
) -> list[int]:
    shares = missing.mean(axis=1).tolist()
    kept = [at for at, share in enumerate(shares) if max_share is None or share <= max_share or at in protected]
    if not kept:
        raise InputError("preparation.no_column_left", most=max_share)
    changes.columns = [(names[each], shares[each]) for each in sorted(set(range(len(names))).difference(kept))]
    return kept


def _without_outliers(
    table: Matched, columns: list[int], rows: Integers, method: OutlierMethod, threshold: float, changes: CleaningLog
) -> Integers:
    outlier_columns = np.full(len(rows), -1)
    for position in columns:
        if table.schema.columns[position].kind == "number":
            numbers = table.numbers(position)[rows]
            present = numbers[~np.isnan(numbers)]
            fences = find_fences(position, present, np.ones(len(present)), method, threshold)
            if (is_outlier := (numbers < fences.low) | (numbers > fences.high)).any():
                outlier_columns[is_outlier & (outlier_columns < 0)] = position
                changes.limits.append((table.schema.names[position], fences.low, fences.high, int(is_outlier.sum())))
    is_outlier = outlier_columns >= 0
    changes.rows["outliers"] = rows[is_outlier], [table.schema.names[at] for at in outlier_columns[is_outlier]]
    changes.notes.append(Phrase(f"preparation.outside_{method}", threshold=float(threshold)))
    return rows[~is_outlier]


def _filled(table: Matched, columns: list[int], rows: Integers, by: Cells, changes: CleaningLog) -> dict[int, Cells]:
    """Impute by group mean or mode. A cell stays missing if its row has no group, or its group has no value."""
    groups, filled = as_coded(by), {}
    rows = rows[groups.codes[rows] >= 0]
    rows = rows[np.argsort(groups.codes[rows], kind="stable")]
    members = np.split(rows, np.flatnonzero(np.diff(groups.codes[rows])) + 1)
    for position in columns:
        column, numbers = table.schema.columns[position], table.numbers(position).copy()
        missing = np.isnan(numbers)
        for group in members if missing.any() and column.kind != "text" else ():
            gaps, present = group[missing[group]], numbers[group[~missing[group]]]
            if len(gaps) and len(present):
                is_level = column.kind in ("category", "boolean")
                numbers[gaps] = value = typical_value(present, np.ones(len(present)), "mode" if is_level else "mean")
                shown = value if column.kind == "number" else cell_text(column, value)
                label = level_text(groups.distinct[groups.codes[gaps[0]]])
                changes.filled.append((column.name, label, shown, len(gaps)))
        if (changed := missing & ~np.isnan(numbers)).any():
            filled[position] = patched(table.cells(position), column, numbers, changed)
    return filled
