"""`haogua prepare`: clean and aggregate a table's rows, and then fit and apply preprocessing steps to its columns."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from sklearn.pipeline import make_pipeline

from haogua.display.blocks import Block, Note, Section
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.preprocessing.discretizer import Discretizer
from haogua.estimators.preprocessing.features import FeatureBuilder
from haogua.estimators.preprocessing.imputer import Imputer
from haogua.estimators.preprocessing.outliers import OutlierSmoother
from haogua.estimators.preprocessing.scaler import Scaler
from haogua.phrases import Phrase
from haogua.storage.model_file import keep_reading
from haogua.tables.frames import as_frame
from haogua.tables.labels import label_columns
from haogua.tables.reading.read import read_with_record
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.shaped import only_kept
from haogua.tables.rebuilding import free_names
from haogua.tables.steps import steps_of
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.columns import without
from haogua.workflows.common.names import check_columns
from haogua.workflows.common.pipeline import step_sections
from haogua.workflows.common.shaping import shaping_section, unweighted_steps, weights_in
from haogua.workflows.common.step_options import (
    bin_parameters,
    column_and_rest,
    items_in,
    outlier_parameters,
    scale_parameters,
)
from haogua.workflows.common.task import prepare_target
from haogua.workflows.prepare.aggregate import aggregate
from haogua.workflows.prepare.clean import clean


@dataclass(frozen=True)
class RowPlan:
    """The options of `prepare` that drop rows, impute by group and aggregate, as the user typed them."""

    drop_duplicates: bool = False
    max_column_missing: float | None = None
    max_row_missing: float | None = None
    fill_by: str | None = None
    by: Sequence[str] = ()
    time: str | None = None
    every: str | None = None
    cutoff: str | None = None
    summaries: Sequence[str] = ()


@dataclass(frozen=True)
class ColumnPlan:
    """The options of `prepare` that add a fitted preprocessing step."""

    outliers: str | None = None
    impute: Any = None
    fills: Sequence[str] = ()
    flag_missing: bool = False
    ratios: Sequence[str] = ()
    products: Sequence[str] = ()
    date_parts: str | None = None
    bins: Sequence[str] = ()
    hierarchies: Sequence[str] = ()
    scale: str | None = None
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Prepared:
    table: pl.DataFrame
    steps: Any
    """A fitted Pipeline of the steps that changed columns, or None."""
    notes: list[Phrase]
    working: Working


def prepare_table(
    path: str | os.PathLike[str],
    rows: RowPlan,
    columns: ColumnPlan,
    options: ReadOptions,
    *,
    target: str | None = None,
    using: Any = None,
    seed: int = 0,
) -> Prepared:
    """Read and prepare a table. `using` is the fitted steps of an earlier run, which take the place of `columns`.

    The target, identifiers and the columns that rows are grouped by are never changed.
    """
    outliers = None if columns.outliers is None else outlier_parameters(columns.outliers, ["drop"])
    dropped = outliers if outliers and outliers.get("action") == "drop" else None
    columns = replace(columns, outliers=None) if dropped else columns
    if using is not None and columns != ColumnPlan():
        raise InputError("prepare.using_with_steps")
    if using is not None and not all(hasattr(step, "transform") for step in steps_of(using)):
        raise InputError("prepare.not_steps")
    table, reading, notes = read_with_record(path, replace(options, split_cells=True), like=using)
    shape, targets = (table.height, len(reading.columns)), [] if target is None else [target]
    check_columns([target, rows.fill_by], table.columns)
    if target is not None and target == rows.fill_by:
        raise InputError("prepare.fill_by_target", name=target)

    if (earlier := getattr(using, "reading_", None)) and not options.keep:
        options = replace(options, keep=tuple(name for name in earlier.shaping.keep if name in table.columns))
    table = only_kept(table, reading.shaping, options, [target, rows.fill_by, *rows.by, rows.time, rows.cutoff])
    if options.weight is not None:
        if rows.by or rows.every:
            raise InputError("shaping.no_weighted_summaries")
        targets.append(options.weight)
        notes += weights_in(table, options.weight)[1][:1]

    protected = [*targets, *(name for name in label_columns(table) if name not in columns.columns)]
    table, blocks = _cleaned(as_frame(table), rows, dropped, protected, columns.columns)
    if blocks and options.where:
        blocks.append(Note(Phrase("shaping.numbered_after_filter")))
    if table.is_empty():
        raise InputError("prepare.no_row_left")
    if rows.by or rows.summaries or (rows.time, rows.every, rows.cutoff) != (None, None, None):
        before, table = table.height, _aggregated(table, rows)
        blocks.insert(0, Note(Phrase("prepare.rolled_up", before=before, after=table.height, columns=table.columns)))
        protected = [*rows.by, *targets]
    weights = None if options.weight is None or using is not None else weights_in(table, options.weight)[0]
    if using is None and (steps := _fit_steps(table, columns, protected, target, seed, weights)):
        if weights is not None and (unweighted := unweighted_steps(steps)):
            notes.append(unweighted)
        using = make_pipeline(*steps)
        keep_reading(using, reading)
        if left := [name for name in dict.fromkeys(protected) if name in table.columns]:
            blocks.insert(0, Note(Phrase("prepare.spared", columns=left)))
    if using is not None:
        table = _merged(table, using)
        blocks += step_sections(steps_of(using))
    sizes = {"rows": shape[0], "columns": shape[1], "new_rows": table.height, "new_columns": table.width}
    verdict = Note(Phrase("prepare.sizes", **sizes), "verdict")
    return Prepared(table, using, notes, Working(Phrase("prepare.title"), [verdict, *shaping_section(notes), *blocks]))


def _cleaned(
    table: pl.DataFrame, plan: RowPlan, outliers: dict[str, Any] | None, protected: list[str], chosen: Sequence[str]
) -> tuple[pl.DataFrame, list[Block]]:
    limits = plan.max_column_missing, plan.max_row_missing
    if not (plan.drop_duplicates or outliers or plan.fill_by or limits != (None, None)):
        return table, []
    table, working = clean(
        table,
        duplicates=plan.drop_duplicates,
        max_column_missing=plan.max_column_missing,
        max_row_missing=plan.max_row_missing,
        outliers=outliers.get("method", "iqr") if outliers else None,
        threshold=outliers.get("threshold") if outliers else None,
        fill_by=plan.fill_by,
        keep=[name for name in table.columns if name in protected or (chosen and name not in chosen)],
    )
    return table, [Section(working.title, working.blocks)]


def _aggregated(table: pl.DataFrame, plan: RowPlan) -> Any:
    summaries: dict[str, list[str]] = {}
    for name, listed in (column_and_rest(text, "=", table.columns, "--summary") for text in plan.summaries):
        summaries.setdefault(name, []).extend(items_in(listed))
    return aggregate(table, plan.by, time=plan.time, every=plan.every, cutoff=plan.cutoff, summaries=summaries or None)


def _fit_steps(
    table: pl.DataFrame,
    plan: ColumnPlan,
    protected: list[str],
    target: str | None,
    seed: int,
    weights: pl.Series | None,
) -> list[Any]:
    check_columns(plan.columns, table.columns)
    # The protected columns are removed, or else a model-based imputer would learn from the target.
    X, fitted = without(table, protected), []
    for step in _steps(plan, table, protected, seed):
        if X.is_empty():
            raise InputError("prepare.only_spared", columns=protected)
        if isinstance(step, OutlierSmoother | Scaler) and plan.columns:
            step.columns = [each.name for each in X if each.name in plan.columns and each.dtype.is_numeric()]
        if getattr(step, "strategy", None) == "class_mean" or getattr(step, "method", None) == "entropy":
            if target not in table.columns:
                raise InputError("prepare.needs_target")
            labelled = table.get_column(str(target)).alias("").is_not_null()
            y = prepare_target(table.filter(labelled).get_column(str(target)), "classify").values
            step.fit(
                X.filter(labelled),
                y,
                **fit_arguments(step, None, None, None if weights is None else weights.filter(labelled)),
            )
        else:
            step.fit(X, **fit_arguments(step, None, None, weights))
        X = step.transform(X)
        fitted.append(step)
    return fitted


def _steps(plan: ColumnPlan, table: pl.DataFrame, protected: list[str], seed: int) -> Iterator[Any]:
    def checked(name: str) -> str:
        check_columns([name], table.columns)
        if name in protected:
            raise InputError("prepare.names_spared", name=name)
        return name

    def split(text: str, sign: str, option: str) -> tuple[str, str]:
        name, rest = column_and_rest(text, sign, table.columns, option)
        return checked(name), rest if sign == "=" else checked(rest)

    chosen = [checked(name) for name in plan.columns] or None
    if plan.outliers is not None:
        yield OutlierSmoother(**outlier_parameters(plan.outliers))
    if plan.impute or plan.fills:
        yield Imputer(
            plan.impute or "constant",
            fill_value=dict(split(text, "=", "--fill") for text in plan.fills) or None,
            add_indicator=plan.flag_missing,
            skip_complete=True,
            columns=chosen if plan.impute else [],
            random_state=seed,
        )
    elif plan.flag_missing:
        raise InputError("prepare.flags_without_fill")
    if plan.ratios or plan.products or plan.date_parts:
        yield FeatureBuilder(
            [split(text, "/", "--ratio") for text in plan.ratios],
            products=[split(text, "*", "--product") for text in plan.products],
            date_parts=items_in(plan.date_parts) if plan.date_parts else None,
            columns=chosen,
        )
    for name, form in (split(text, "=", "--bins") for text in plan.bins):
        yield Discretizer(**bin_parameters(form), columns=[name])
    if plan.hierarchies:
        yield Discretizer(hierarchy={checked(name): parents for name, parents in map(_hierarchy_in, plan.hierarchies)})
    if plan.scale is not None:
        yield Scaler(**scale_parameters(plan.scale))


def _hierarchy_in(path: str) -> tuple[str, dict[Any, list[Any]]]:
    """Read a concept hierarchy: a column of levels, named like the column to change, and a column of their parents."""
    pairs = read_with_record(path, ReadOptions(header=True))[0]
    if pairs.width != 2:
        raise InputError("prepare.hierarchy_file", path=path, count=pairs.width)
    levels: dict[Any, list[Any]] = {}
    for level, parent in pairs.iter_rows():
        if level is not None and parent is not None:
            levels.setdefault(parent, []).append(level)
    return pairs.columns[0], levels


def _merged(table: pl.DataFrame, steps: Any) -> pl.DataFrame:
    """Return the table with each transformed column in its old place, and the new columns at the end."""
    prepared, known = steps.transform(table), set(steps_of(steps)[0].schema_.names)
    added = [column for column in prepared if column.name not in known]
    names = free_names((column.name for column in added), table.columns)
    old = [prepared.get_column(each.name) if each.name in known and each.name in prepared else each for each in table]
    return pl.DataFrame([*old, *(column.alias(name) for column, name in zip(added, names, strict=True))])
