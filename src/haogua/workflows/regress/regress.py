"""The regression table of a paper: one model of the complete rows, with no penalty and no selection."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats
from haogua.algorithms.regress.fit import Errors, Family, Fit, Sample, fit_regression, without_aliased
from haogua.algorithms.regress.newton import NotConvergedError
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.explain.regress.study import Effect, Study, Variable
from haogua.explain.regress.working import explain_study
from haogua.phrases import Phrase
from haogua.tables.frames import as_frame
from haogua.tables.levels import level_text
from haogua.tables.reading.notes import asks_for_check
from haogua.tables.reading.read import LoadedTable, read_frame, read_with_cells
from haogua.tables.reading.record import ReadOptions
from haogua.tables.times import present
from haogua.workflows.common.names import check_name
from haogua.workflows.regress.outcome import Outcome, outcome_of
from haogua.workflows.regress.references import default_reference
from haogua.workflows.regress.short_names import column_labels, with_full_names
from haogua.workflows.regress.specification import Specification
from haogua.workflows.regress.variables import (
    as_variable,
    chosen_columns,
    effects_of,
    is_checkbox,
    look_like_codes,
    numbers_in,
    suspected_codes,
    with_questions,
)

MAX_PARAMS = 1500
MAX_CELLS = 50_000_000
MAX_FIRTH_WORK = 2e9
"""Rows times the cube of the terms: each term's interval takes some fifty steps over the whole design."""
_MANY_GAPS = 0.1
# Beyond these, complete separation means a leak or too many columns, and Firth's method would only hide that.
_MAX_ROWS_FOR_FIRTH_UNASKED, _MAX_TERMS_FOR_FIRTH_UNASKED = 200, 20


def regress(
    table: Any,
    target: str,
    *,
    family: Family | None = None,
    positive: Any = None,
    reference: Mapping[str, Any] | None = None,
    interactions: Iterable[str | Sequence[str]] = (),
    categorical: str | Iterable[str] = (),
    order: Mapping[str, Sequence[Any]] | None = None,
    per: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    add: str | Iterable[str] = (),
    where: str | Iterable[str] = (),
    exposure: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    errors: Errors | None = None,
    firth: bool = False,
) -> Working:
    """Fit one regression for inference, and return a paper's tables, a forest plot and the checks.

    The grid `coefficients` has every figure in full, with `estimate` on the link's scale.

    Parameters
    ----------
    table : data frame or path
        Rows with a missing cell in any column that is used are left out, and counted.
    target : str
        The outcome's column.
    family : {"linear", "logistic", "multinomial", "ordinal", "poisson"}
        The default is chosen from the target.
    positive : level or list of levels
        The event of a logistic model. All other levels are its absence.
    reference : dict
        Each category's reference level. For the target, the baseline class.
    interactions : list of pairs
        Columns of any kind, as `(a, b)` or `"a*b"`.
    categorical : list of str
        Number columns to take as categories.
    order : dict
        A column's levels, from lowest to highest.
    per : dict
        The increase in a number that its effect is given for, such as `{"age": 10}`.
    labels : dict
        What the tables call a column, a level, or one column's level written as `"column=level"`.
    keep, drop : list of str
        The only columns to use, or those to leave out.
    add, where : list of str
        New columns as `"name=SQL"`, and conditions on the rows, as in `read_table`.
    exposure : str
        The column that a Poisson model's counts are proportional to, such as years at risk.
    group : str
        The column of clusters, for clustered standard errors.
    weight : str
        The column of survey (sampling) weights. Standard errors are then robust.
    frequency : str
        The column that says how many observations each row stands for.
    errors : {"classical", "robust", "hc3"}
        The standard errors. "hc3" is for linear models of small samples.
    firth : bool
        Whether a logistic model is fitted by Firth's method, which gives separated terms an estimate too.
    """
    if not isinstance(group, str | None):
        raise InputError("regress.several_groups")
    spec = Specification(
        target,
        family,
        _texts(positive),
        {name: level_text(level) for name, level in _mapping(reference, "reference").items()},
        [interactions] if isinstance(interactions, str) else list(interactions or ()),
        _texts(categorical),
        {name: _texts(levels) for name, levels in _mapping(order, "order").items()},
        {level_text(name): str(label) for name, label in _mapping(labels, "labels").items()},
        _texts(keep),
        _texts(drop),
        exposure,
        group,
        weight,
        frequency,
        errors,
        firth,
        {name: level_text(step) for name, step in _mapping(per, "per").items()},
        _ordered_columns(table),
    )
    options = ReadOptions(add=tuple(_texts(add)), where=tuple(_texts(where)))
    return regress_table(read_for_regression(table, spec, options), spec)


def _ordered_columns(table: Any) -> list[str]:
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return []
    return [str(name) for name in frame.columns if nw.is_ordered_categorical(frame.get_column(name))]


def _texts(values: Any) -> list[str]:
    is_one = isinstance(values, str) or not isinstance(values, Iterable)
    return [] if values is None else [level_text(value) for value in ([values] if is_one else values)]


def _mapping(given: Any, parameter: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError("regress.not_a_dict", parameter=parameter)
    return given or {}


def read_for_regression(source: Any, spec: Specification, options: ReadOptions) -> LoadedTable:
    """It needs only the specification's `keep`, `drop` and the columns that have a role."""
    table = _read(source, spec, options)
    full = _with_full_names(spec, table)
    is_same = (full.roles, list(full.keep), list(full.drop)) == (spec.roles, list(spec.keep), list(spec.drop))
    # Those columns decide how the others are read. Standard input can't be read again.
    return table if is_same or (isinstance(source, str) and source == "-") else _read(source, full, options)


def _read(source: Any, spec: Specification, options: ReadOptions) -> LoadedTable:
    roles = tuple(spec.roles.values())
    keep = (*spec.keep, *roles) if spec.keep else ()
    unused = tuple(name for name in spec.drop if name not in roles)
    options = replace(options, target=spec.target, keep=keep, unused=unused, weight=spec.weight, split_cells=True)
    is_path = isinstance(source, str | os.PathLike)
    return read_with_cells(source, options) if is_path else read_frame(as_frame(source), options)


def _with_full_names(spec: Specification, table: LoadedTable) -> Specification:
    parts = {part for column in table.reading.shaping.compound for part in column.parts}
    return with_full_names(spec, table.frame.columns, parts)


@one_blas_thread()
def regress_table(table: LoadedTable, spec: Specification) -> Working:
    spec = _with_full_names(spec, table)
    spec.check(table.frame.columns)
    try:
        return explain_study(_study(table, spec))
    except (NotConvergedError, np.linalg.LinAlgError):
        raise InputError("regress.not_converged") from None


def _study(loaded: LoadedTable, spec: Specification) -> Study:
    table, shaping = loaded.frame, loaded.reading.shaping
    warnings, notes = ([note for note in loaded.notes if asks_for_check(note) == asks] for asks in (True, False))
    names = chosen_columns(table, shaping, spec, notes)
    for option, name in spec.roles.items():
        if name in spec.keep and option != "target":
            warnings.append(Phrase("regress.kept_with_role", name=name, option=f"--{option}"))
    labels = column_labels([*spec.roles.values(), *names], spec.labels)
    for name in spec.roles.values():
        if table.schema[name].is_nested() or table.schema[name] in (pl.Object, pl.Binary):
            raise InputError("regress.cannot_use", name=name, reason=Phrase("regress.is_not_plain"))
    used = {name: table.get_column(name) for name in (*spec.roles.values(), *names)}
    if ticked := [name for name in (spec.target, *names) if is_checkbox(used[name])]:
        used |= {name: present(used[name]).is_not_null() for name in ticked}
        warnings.append(Phrase("regress.blanks_are_no", names=ticked))
    # A column of one value and blanks says nothing, and must not cost the model those rows.
    constant = [name for name in names if present(used[name]).drop_nulls().n_unique() == 1]
    rows, gaps = _complete_rows(
        pl.DataFrame({name: used[name] for name in used if name not in constant}), spec, warnings
    )
    weights = _weights(rows, spec, warnings)
    counts = np.ones(rows.height) if spec.weight else weights
    outcome = outcome_of(rows.get_column(spec.target), labels[spec.target], spec, counts, notes)
    sample = _sample(rows, spec, outcome, weights)

    constant = [name for name in names if name in constant or rows.get_column(name).rename("").n_unique() == 1]
    warnings += [Phrase("regress.constant", name=name) for name in constant]
    variables = {name: as_variable(rows.get_column(name), labels[name], spec) for name in names if name not in constant}
    for name in (spec.target, *variables):
        if codes := suspected_codes(rows.get_column(name)):
            warnings.append(Phrase("regress.may_mean_missing", name=name, codes=codes, first=codes[0]))
    if not variables:
        raise InputError("regress.no_variables", reasons=[*notes, *warnings])
    variables = with_questions(variables, shaping, spec.labels)
    if coded := [name for name, own in variables.items() if own.kind == "number" and look_like_codes(own.values)]:
        warnings.append(Phrase("regress.may_be_codes", names=coded))
    pairs = [pair for pair in spec.pairs(table.columns) if variables.keys() >= set(pair)]
    choices = [
        name
        for own in shaping.compound
        for name in (*own.choices, *(part.removeprefix(f"{own.name}_") for part in own.parts))
    ]
    _check_labels(
        spec,
        [*table.columns, *choices],
        [outcome.variable, *variables.values()],
    )
    _check_size(variables, pairs, outcome, sample)

    for name, variable in variables.items():
        crossed = [variables[other] for pair in pairs if name in pair for other in pair if other != name]
        if variable.levels and name not in spec.reference and (code := default_reference(variable, crossed, sample)):
            variables[name], levels = replace(variable, reference=code), variable.levels
            notes.append(Phrase("regress.other_reference", name=name, level=levels[code], first=levels[0]))

    effects = effects_of(variables, pairs)
    X = np.column_stack([term.values for effect in effects for term in effect.terms])
    adjusted = _adjusted_fit(X, effects, sample, warnings)
    crude = [adjusted]
    if len(effects) > 1:
        crude = [fit_regression(X[:, own.columns], adjusted.sample) for own in effects[: len(variables)]]
    weight, group, exposure = (name and labels[name] for name in (spec.weight, spec.group, spec.exposure))
    return Study(
        outcome.variable,
        outcome.classes,
        effects,
        X,
        adjusted,
        crude,
        table.height,
        gaps,
        notes,
        warnings,
        weight,
        group,
        exposure,
    )


def _adjusted_fit(X: Floats, effects: list[Effect], sample: Sample, warnings: list[Phrase]) -> Fit:
    """Where no term has an ordinary estimate, a small logistic model gets Firth's."""
    fit = fit_regression(X, sample)
    is_small = X.shape[1] <= _MAX_TERMS_FOR_FIRTH_UNASKED and (
        len(X) <= _MAX_ROWS_FOR_FIRTH_UNASKED or not fit.is_perfect
    )
    if np.isnan(fit.estimates[fit.slopes]).all() and is_small and _allows_firth(sample, X.shape[1]):
        warnings.append(Phrase("regress.all_separated" if fit.is_perfect else "regress.only_firth"))
        fit = fit_regression(X, replace(sample, is_firth=True))
    return without_aliased(X, fit, [effect.columns for effect in effects])


def _complete_rows(
    table: pl.DataFrame, spec: Specification, warnings: list[Phrase]
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The rows to use, and each column's count of missing cells. A weight or an exposure of 0 counts as missing."""
    missing = {column.name: present(column).is_null().to_numpy() for column in table}
    for option in spec.roles.keys() & {"weight", "frequency", "exposure"}:
        name = spec.roles[option]
        numbers = numbers_in(table.get_column(name).filter(~missing[name]), f"--{option}")
        if (numbers < 0).any() or (option == "frequency" and (numbers % 1).any()):
            raise InputError("regress.bad_frequency" if option == "frequency" else "regress.negative", name=name)
        missing[name] = (
            missing[name] | (table.get_column(name).rename("").cast(pl.Float64) == 0).fill_null(False).to_numpy()
        )
    counts = {name: int(flags.sum()) for name, flags in missing.items() if flags.any()}
    gaps = dict(sorted(counts.items(), key=lambda item: -item[1]))
    rows = table.filter(~np.any(list(missing.values()), axis=0))
    worst = [Phrase("regress.name_and_count", name=name, count=count) for name, count in list(gaps.items())[:3]]
    if rows.is_empty():
        raise InputError("regress.no_complete_rows", columns=worst)
    if table.height - rows.height > _MANY_GAPS * table.height:
        warnings.append(
            Phrase("regress.many_gaps", count=table.height - rows.height, total=table.height, columns=worst)
        )
    return rows, gaps


def _weights(rows: pl.DataFrame, spec: Specification, warnings: list[Phrase]) -> Floats:
    if not (name := spec.weight or spec.frequency):
        return np.ones(rows.height)
    weights = numbers_in(rows.get_column(name))
    if spec.weight and weights.min() == 1 and not (weights % 1).any():
        warnings.append(Phrase("regress.weights_may_be_counts", name=name))
    return weights / weights.mean() if spec.weight else weights


def _sample(rows: pl.DataFrame, spec: Specification, outcome: Outcome, weights: Floats) -> Sample:
    offset = np.log(numbers_in(rows.get_column(spec.exposure))) if spec.exposure else np.zeros(rows.height)
    clusters = None
    if spec.group:
        clusters = rows.get_column(spec.group).rename("").cast(pl.String).rank("dense").to_numpy().astype(np.int64) - 1
        if not clusters.any():
            raise InputError("regress.one_cluster", name=spec.group)
    errors = spec.errors or ("robust" if spec.group or spec.weight else "classical")
    if spec.firth and errors != "classical":
        raise InputError("regress.firth_needs_classical")
    return Sample(outcome.family, outcome.y, weights, offset, errors, clusters, spec.weight is not None, spec.firth)


def _allows_firth(sample: Sample, n_terms: int) -> bool:
    return sample.family == "logistic" and sample.errors == "classical" and len(sample.y) * n_terms**3 <= MAX_FIRTH_WORK


def _check_size(
    variables: Mapping[str, Variable], pairs: list[tuple[str, str]], outcome: Outcome, sample: Sample
) -> None:
    widths = {name: max(len(variable.levels) - 1, 1) for name, variable in variables.items()}
    widths |= {f"{first}*{second}": widths[first] * widths[second] for first, second in pairs}
    n_terms, n_equations = sum(widths.values()), max(len(outcome.classes) - 1, 1)
    n_params = n_terms + n_equations if outcome.family == "ordinal" else (n_terms + 1) * n_equations
    widest = [
        Phrase("regress.name_and_count", name=name, count=widths[name])
        for name in sorted(widths, key=lambda name: -widths[name])[:3]
    ]
    # Clustered errors are scaled by the rows left after every equation's coefficients.
    if sample.size <= (needed := n_params if sample.n_clusters else n_terms + 1):
        raise InputError("regress.too_few_rows", rows=round(sample.size), terms=needed, columns=widest)
    if n_params > MAX_PARAMS or n_params * len(sample.y) > MAX_CELLS:
        limit = min(MAX_PARAMS, MAX_CELLS // len(sample.y))
        raise InputError("regress.too_many_terms", count=n_params, limit=limit, columns=widest)
    if sample.is_firth and not _allows_firth(sample, n_terms):
        raise InputError(
            "regress.too_large_for_firth", count=n_terms, limit=int((MAX_FIRTH_WORK / len(sample.y)) ** (1 / 3))
        )


def _check_labels(spec: Specification, columns: list[str], variables: list[Variable]) -> None:
    levels = [(variable.name, level) for variable in variables for level in (*variable.levels, *variable.codes)]
    known = [*columns, *(level for _, level in levels), *(f"{name}={level}" for name, level in levels)]
    for name in spec.labels:
        check_name(name, known, "regress.unknown_label")
