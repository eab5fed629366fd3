"""A paper's first table: the sample's characteristics, by outcome."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.regress.fit import Sample
from haogua.algorithms.regress.group_tests import DRAWS, Method, association, welch
from haogua.display.blocks import Grid, GridColumn, Text
from haogua.explain.regress.effects import MAX_ROWS
from haogua.explain.regress.figures import count_and_share, mean_and_deviation, median_and_quartiles
from haogua.explain.regress.study import Study, Variable
from haogua.phrases import Phrase


class _Row(NamedTuple):
    label: Text
    indent: int
    cells: list[str | None]
    """One for the whole sample, and one for each class."""
    rows: Flags | None = None
    p_value: float | None = None


def characteristics(study: Study) -> Grid:
    sample, outcome = study.sample, study.outcome
    groups = [np.ones(len(sample.y), bool), *(outcome.values == code for code in range(len(outcome.levels)))]
    variables = [effect.variables[0] for effect in study.main_effects]
    is_tested = bool(outcome.levels) and sample.is_independent
    rows: list[_Row] = []
    methods: list[Method] = []
    if not outcome.levels:
        rows += _rows(study, outcome, groups)
    for position, variable in enumerate(variables):
        if question := study.heading_before(position):
            rows.append(_Row(question, 0, [None] * len(groups)))
        first, *others = _rows(study, variable, groups)
        if is_tested:
            method, p_value = _test(sample, variable, groups[1:])
            methods.append(method)
            first = first._replace(p_value=p_value)
        rows += [first, *others]

    labels = list(study.classes[1:])
    labels[outcome.reference : outcome.reference] = study.classes[:1]
    columns = [GridColumn("characteristic", Phrase("regress.characteristic"), [row.label for row in rows])]
    for position, (label, group) in enumerate(zip([Phrase("regress.overall"), *labels], groups, strict=True)):
        header = Phrase("regress.with_size", label=label, n=study.count(group))
        key = f"class_{position}" if position else "overall"
        columns.append(GridColumn(key, header, [row.cells[position] for row in rows], "figures"))
    if is_tested:
        columns.append(GridColumn("p_value", Phrase("regress.p"), [row.p_value for row in rows], "p_value"))
    if not outcome.levels:
        means = [None if row.rows is None else _mean(sample, outcome.values, row.rows) for row in rows]
        columns.append(GridColumn("outcome", Phrase("regress.mean_of", name=outcome.label), means, "figures"))
    title = Phrase("regress.characteristics_by" if outcome.levels else "regress.characteristics", name=outcome.label)
    footnotes = list(_footnotes(study, variables, methods))
    return Grid("characteristics", title, columns, MAX_ROWS, [row.indent for row in rows], footnotes)


def _rows(study: Study, variable: Variable, groups: list[Flags]) -> Iterator[_Row]:
    sample, values = study.sample, variable.values

    def counted(label: str, indent: int, rows: Flags) -> _Row:
        shares = [float(sample.weights @ (rows & group) / (sample.weights @ group)) for group in groups]
        counts = [study.count(rows & group) for group in groups]
        return _Row(label, indent, list(map(count_and_share, counts, shares)), rows)

    if variable.kind == "indicator":
        yield counted(variable.label, int(bool(variable.question)), values == 1)
        return
    yield _Row(variable.label, 0, [None] * len(groups))
    if variable.kind == "number":
        yield _Row(Phrase("regress.mean_sd"), 1, [_mean(sample, values, group) for group in groups])
        yield _Row(Phrase("regress.median_quartiles"), 1, [_median(sample, values, group) for group in groups])
    for code, label in enumerate(variable.level_labels):
        yield counted(label, 1, values == code)


def _moments(sample: Sample, values: Floats, rows: Flags) -> tuple[float, float, float]:
    """The size, mean and variance."""
    size, mean = float(sample.counts @ rows), float(np.average(values[rows], weights=sample.weights[rows]))
    squares = float(np.average((values[rows] - mean) ** 2, weights=sample.weights[rows]))
    return size, mean, squares * size / (size - 1) if size > 1 else math.nan


def _mean(sample: Sample, values: Floats, rows: Flags) -> str:
    _, mean, variance = _moments(sample, values, rows)
    return mean_and_deviation(mean, math.sqrt(variance))


def _median(sample: Sample, values: Floats, rows: Flags) -> str:
    """Quantiles that average where a share is met exactly, as in SAS and gtsummary."""
    shares = np.add.outer([-1e-12, 1e-12], [0.25, 0.5, 0.75])
    quartiles = np.quantile(values[rows], shares, weights=sample.weights[rows], method="inverted_cdf")
    return median_and_quartiles(*quartiles.mean(axis=0))


def _test(sample: Sample, variable: Variable, groups: list[Flags]) -> tuple[Method, float]:
    if variable.kind == "number":
        return "welch", welch(*np.array([_moments(sample, variable.values, group) for group in groups]).T)
    codes = variable.values.astype(np.int64)
    return association(np.column_stack([np.bincount(codes, sample.counts * group) for group in groups]))


def _footnotes(study: Study, variables: list[Variable], methods: list[Method]) -> Iterator[Phrase]:
    if any(variable.kind != "number" for variable in variables):
        yield Phrase("regress.counts_footnote")
    for method in ("pearson", "fisher", "simulated", "welch"):
        if names := [own.full_label for own, used in zip(variables, methods, strict=False) if used == method]:
            yield Phrase(f"regress.{method}_footnote", names=names, draws=DRAWS)
    if study.sample.is_survey:
        yield Phrase("regress.weighted_footnote", name=study.weight)
    if study.outcome.levels and not methods:
        yield Phrase("regress.no_group_tests_footnote")
