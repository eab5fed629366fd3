"""Columns as the variables of a regression: their kinds, levels, reference levels and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats
from haogua.errors import InputError
from haogua.explain.regress.study import TIMES, Effect, Term, Variable
from haogua.phrases import Phrase
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.inference import spelled_dates
from haogua.tables.level_order import known_order
from haogua.tables.levels import in_natural_order, level_text, match_levels, normalise_text, spells_number
from haogua.tables.reading.parsing.hints import TICKS
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.shaping.record import Shaping
from haogua.tables.roles import unusable_columns
from haogua.tables.times import present
from haogua.workflows.common.names import check_name
from haogua.workflows.common.shaping import left_out_by_shaping, left_out_notes
from haogua.workflows.regress.short_names import column_labels
from haogua.workflows.regress.specification import Specification

MAX_LEVELS = 100
_LARGEST_NUMBER = 1e50
_MAX_CODES = 7
_OTHER = ("other", "others", "其他", "其它")
_MISSING_CODES = (-99, -9, -8, -7, 7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999)


def chosen_columns(table: pl.DataFrame, shaping: Shaping, spec: Specification, notes: list[Phrase]) -> list[str]:
    """The columns to use, in the order of `keep`. One that an option names is used if it can be, however it looks."""
    named, parts = spec.named_variables(table.columns), {column.name: column.parts for column in shaping.compound}
    options, others = ReadOptions(keep=tuple(spec.keep)), {*spec.roles.values(), *spec.drop}
    shaped_out = left_out_by_shaping(table.columns, shaping, options, spec.target, {*others, *named})
    kept = [own for name in spec.keep for own in (name, *parts.get(name, ()))]
    asked = {*kept, *named}
    names = [name for name in dict.fromkeys([*kept, *table.columns]) if name not in others]
    reasons = {name: shaped_out[name] for name in names if name in shaped_out and name not in named}
    names = [name for name in names if name not in reasons]
    reasons |= unusable_columns(
        pl.DataFrame({name: table.get_column(name) for name in names if name not in asked}), None
    )
    for name in names:
        column = spelled_dates(table.get_column(name).alias("cells"))
        if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)):
            if name not in spec.categorical or column.dtype.is_nested():
                reasons.setdefault(
                    name, Phrase("regress.is_date" if column.dtype.is_temporal() else "regress.is_not_plain")
                )
        elif name not in asked and not column.dtype.is_numeric():
            if holds_free_text(column, name):
                reasons.setdefault(name, Phrase("regress.is_free_text"))
            elif column.n_unique() > MAX_LEVELS:
                reasons.setdefault(name, Phrase("regress.has_many_levels", count=column.n_unique()))
        if name in asked and name in reasons:
            raise InputError("regress.cannot_use", name=name, reason=reasons[name])
    notes += left_out_notes(reasons)
    return [name for name in names if name not in reasons]


def is_checkbox(column: pl.Series) -> bool:
    """Whether it has a tick, such as √ or yes, in some rows and blanks in the others."""
    cells = present(column)
    values = cells.drop_nulls().unique()
    return bool(cells.null_count()) and len(values) == 1 and normalise_text(level_text(values[0])) in (*TICKS, "true")


def numbers_in(column: pl.Series, option: str | None = None) -> Floats:
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise InputError("regress.not_numbers", name=column.name, example=str(column[0]), option=option)
    numbers: Floats = column.rename("").cast(pl.Float64).to_numpy()
    if not (np.abs(numbers) < _LARGEST_NUMBER).all():
        raise InputError("regress.too_large", name=column.name, limit=_LARGEST_NUMBER)
    return numbers


def as_category(column: pl.Series, label: str, spec: Specification) -> tuple[Variable, bool]:
    """The column as a category of the levels that occur, and whether their order is known to mean something."""
    name, cells = column.name, column.rename("cells")
    distinct = cells.unique().sort()
    texts = [level_text(value) for value in distinct]
    # An Enum may have come from an unordered category, so its order is followed but not trusted.
    is_declared = cells.dtype == pl.Enum and (texts != sorted(texts) or name in spec.ordered)
    order = texts if cells.dtype.is_temporal() else known_order(texts)
    is_ordered = order is not None or name in (*spec.order, *spec.ordered)
    if is_declared and (name in spec.ordered or order is None):
        order = texts
    if name in spec.order:
        order = _given_order(name, spec.order[name], texts)
    merged: dict[str, list[str]] = {}
    for level in order or sorted(in_natural_order(texts), key=lambda level: level.casefold() in _OTHER):
        merged.setdefault(spec.labels.get(f"{name}={level}", spec.labels.get(level, level)), []).append(level)
    if len(merged) < 2:
        raise InputError("regress.all_merged", name=name)
    codes = {level: code for code, levels in enumerate(merged.values()) for level in levels}
    values = np.array([codes[text] for text in texts], np.float64)[cells.rank("dense").to_numpy() - 1]
    levels = tuple(map(" / ".join, merged.values()))
    return Variable(name, label, "category", values, levels, tuple(merged), codes=codes), is_ordered


def _given_order(name: str, wanted: Sequence[str], levels: list[str]) -> list[str]:
    """Levels that no row has may be listed too."""
    order = list(dict.fromkeys(levels[code] for code in match_levels(wanted, levels) if code is not None))
    if absent := [level for level in levels if level not in order]:
        raise InputError("regress.order_lacks", name=name, levels=absent)
    return order


def code_of(variable: Variable, level: str) -> int:
    """A level may be named as the table has it, or by its label."""
    codes = {label: code for code, label in enumerate(variable.level_labels)} | dict(variable.codes)
    [position] = match_levels([level], list(codes))
    if position is None:
        check_name(f"{variable.name}={level}", [f"{variable.name}={own}" for own in codes], "regress.unknown_level")
    assert position is not None
    return list(codes.values())[position]


def as_variable(column: pl.Series, label: str, spec: Specification) -> Variable:
    name = column.name
    is_category = name in spec.categorical or name in spec.reference or name in spec.order
    is_category |= not (column.dtype.is_numeric() or column.dtype == pl.Boolean)
    if name in spec.per:
        if is_category or not (spells_number(step := spec.per[name]) and float(step) > 0):
            raise InputError("regress.bad_per", text=f"{name}={spec.per[name]}")
        return Variable(name, label, "number", numbers_in(column), step=float(step))
    if not is_category:
        distinct = np.unique(numbers := numbers_in(column)).tolist()
        # Two codes, as for sex, are levels. So are any numbers that have been given labels.
        if distinct != [1, 2] and not any(f"{name}={level_text(own)}" in spec.labels for own in distinct[:MAX_LEVELS]):
            return Variable(name, label, "indicator" if distinct == [0, 1] else "number", numbers)
    variable, _ = as_category(column, label, spec)
    return replace(variable, reference=code_of(variable, spec.reference[name])) if name in spec.reference else variable


def suspected_codes(column: pl.Series) -> list[int]:
    """A survey's codes for "refused" and "don't know", such as 7 and 9, that stand apart from a short scale."""
    if not column.dtype.is_numeric() or column.rename("").n_unique() > _MAX_CODES + len(_MISSING_CODES):
        return []
    values, rows = np.unique(numbers_in(column), return_counts=True)
    end = 1 + int(np.argmax(np.r_[np.diff(values[values >= 0]) != 1, True])) + int((values < 0).sum())
    is_apart = (values < 0) | (np.arange(len(values)) >= end)
    scale, apart = values[~is_apart], values[is_apart]
    if len(scale) < 2 or scale[0] not in (0, 1) or not np.isin(apart, _MISSING_CODES).all():
        return []
    # The tail of a count has gaps too, but has thinned out by then.
    is_rare = rows[is_apart].sum() < min(0.2 * rows.sum(), rows[end - 1])
    return [int(code) for code in apart] if is_rare and rows[end - 1] > 0.025 * rows.sum() else []


def with_questions(variables: dict[str, Variable], shaping: Shaping, given: Mapping[str, str]) -> dict[str, Variable]:
    """Label the yes/no columns that a list of choices was taken apart into."""
    labelled = dict(variables)
    for column in (column for column in shaping.compound if column.choices):
        question = column_labels([column.name], given)[column.name]
        for name, choice in zip(column.parts, column.choices, strict=False):
            short = name.removeprefix(f"{column.name}_")
            if name in variables and variables[name].kind == "indicator":
                labelled[name] = replace(
                    variables[name],
                    label=given.get(name, given.get(choice, given.get(short, short))),
                    question=question,
                )
    return labelled


def look_like_codes(numbers: Floats) -> bool:
    """Whether there are a few whole numbers, each in several rows."""
    distinct = np.unique(numbers)
    return 2 < len(distinct) <= min(_MAX_CODES, len(numbers) / 3) and not (distinct % 1).any()


def effects_of(variables: Mapping[str, Variable], pairs: Sequence[tuple[str, str]]) -> list[Effect]:
    effects, start = [], 0
    for names in [*((name,) for name in variables), *pairs]:
        own = tuple(variables[name] for name in names)
        terms = own[0].terms if len(own) == 1 else [_product(a, b) for a in own[0].terms for b in own[1].terms]
        effects.append(Effect(own, terms, start + np.arange(len(terms))))
        start += len(terms)
    return effects


def _product(first: Term, second: Term) -> Term:
    marks = [term.rows for term in (first, second) if term.rows is not None]
    name, label, level = (TIMES.join(pair) for pair in zip(first[:3], second[:3], strict=True))
    return Term(name, label, level, first.values * second.values, np.all(marks, axis=0) if marks else None)
