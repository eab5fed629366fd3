"""The table of crude and adjusted effects, as a paper prints it, and its forest plot."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from haogua.algorithms.arrays import Flags
from haogua.algorithms.regress.fit import NO_TEST, Fit
from haogua.algorithms.runtime.threads import blocks
from haogua.display.blocks import Chart, Grid, GridColumn, Series, Text
from haogua.explain.regress.figures import ABSENT, count_and_share, with_intervals
from haogua.explain.regress.study import Effect, Study
from haogua.phrases import Phrase

MAX_ROWS = 2000
_ROWS_PER_PLOT, _LONGEST_LABEL = 30, 26


class _Cells(NamedTuple):
    """A row's figures from one model."""

    effect: Text | None = None
    p_value: float | None = None


class _Row(NamedTuple):
    label: Text
    indent: int
    rows: Flags | None
    has_count: bool
    crude: _Cells
    adjusted: _Cells


def effect_tables(study: Study) -> list[Grid]:
    """One table or, for a multinomial model, one for each class against the baseline."""
    return [_table(study, equation) for equation in range(len(study.adjusted.slopes))]


def _table(study: Study, equation: int) -> Grid:
    rows = [row for position in range(len(study.effects)) for row in _rows(study, position, equation)]
    if not study.is_ratio:
        [intercept] = _cells(study, (study.adjusted, study.adjusted.intercepts[0]))
        rows.append(_Row(Phrase("regress.intercept"), 0, None, False, _Cells(), intercept))
    columns = [
        GridColumn("characteristic", Phrase("regress.characteristic"), [row.label for row in rows]),
        GridColumn(
            "n", Phrase("regress.n"), [study.count(row.rows) if row.has_count else None for row in rows], "figures"
        ),
    ]
    if study.sample.family in ("logistic", "multinomial", "poisson") and any(row.rows is not None for row in rows):
        events = [None if row.rows is None else _events(study, row.rows, equation) for row in rows]
        key = "weighted_events" if study.sample.is_survey else "events"
        header = Phrase("regress.event_count" if study.sample.family == "poisson" else f"regress.{key}")
        columns.append(GridColumn("events", header, events, "figures"))
    symbol = Phrase(f"regress.{study.measure}_symbol")
    for model in ("crude", "adjusted") if len(study.effects) > 1 else ("adjusted",):
        cells: list[_Cells] = [getattr(row, model) for row in rows]
        header = Phrase(f"regress.{model if len(study.effects) > 1 else 'only'}_header", symbol=symbol)
        columns += [
            GridColumn(model, header, [cell.effect for cell in cells], "figures"),
            GridColumn(f"{model}_p_value", Phrase("regress.p"), [cell.p_value for cell in cells], "p_value"),
        ]
    title = Phrase("regress.table_title", subject=subject(study, equation), n=study.count())
    return Grid("table", title, columns, MAX_ROWS, [row.indent for row in rows], list(_footnotes(study)))


def subject(study: Study, equation: int | None = None) -> Phrase:
    """The model and its outcome, in words."""
    family, name, classes = study.sample.family, study.outcome.label, study.classes
    if family == "logistic" or (family == "multinomial" and equation is not None):
        return Phrase(f"regress.of_{family}_class", name=name, label=classes[1 + (equation or 0)], baseline=classes[0])
    return Phrase(f"regress.of_{family}", name=name)


def _rows(study: Study, position: int, equation: int) -> Iterator[_Row]:
    effect, adjusted = study.effects[position], study.adjusted
    crude = None if effect.is_interaction else study.crude[position]
    variable, rows = effect.variables[0], []
    for own, (term, column) in enumerate(zip(effect.terms, effect.columns, strict=True)):
        in_full = adjusted, adjusted.slopes[equation, column]
        cells = (
            _cells(study, (crude, crude.slopes[equation, own]), in_full)
            if crude
            else [_Cells(), *_cells(study, in_full)]
        )
        label = (
            Phrase("regress.per", name=variable.label, step=variable.step)
            if crude and variable.step != 1
            else term.level
        )
        rows.append(_Row(label, int(effect.has_levels or bool(crude and variable.question)), term.rows, True, *cells))
    if not effect.has_levels and adjusted.separated[adjusted.slopes[:, effect.columns]].all():
        # Its own row is also that of its joint test.
        rows[0] = rows[0]._replace(adjusted=_Cells(ABSENT, study.joint_tests[position].p_value))
    if not effect.has_levels and crude and crude.separated[crude.slopes].all():
        rows[0] = rows[0]._replace(crude=_Cells(ABSENT, study.crude_tests[position].p_value))
    if question := study.heading_before(position):
        yield _Row(question, 0, None, False, _Cells(), _Cells())
    if effect.has_levels:
        tests = study.crude_tests[position] if crude else NO_TEST, study.joint_tests[position]
        joint = (_Cells(None, test.p_value if _shows_joint_test(study, effect) else None) for test in tests)
        yield _Row(effect.label, 0, None, False, *joint)
    if effect.has_levels and crude:
        code, reference = variable.reference, _Cells(Phrase("regress.reference"))
        rows.insert(code, _Row(variable.level_labels[code], 1, variable.values == code, True, reference, reference))
    yield from rows


def _shows_joint_test(study: Study, effect: Effect) -> bool:
    """That of two levels would repeat the one level's own test, if it has one."""
    terms = study.adjusted.slopes[:, effect.columns]
    return effect.has_levels and (terms.size > 1 or bool(study.adjusted.separated[terms].any()))


def _cells(study: Study, *terms: tuple[Fit, int]) -> list[_Cells]:
    figures = [[fit.estimates[term], *(ends[term] for ends in fit.intervals)] for fit, term in terms]
    texts = with_intervals(study.shown(np.array(figures)).tolist(), is_ratio=study.is_ratio)
    return [_Cells(text, float(fit.p_values[term])) for text, (fit, term) in zip(texts, terms, strict=True)]


def _events(study: Study, rows: Flags, equation: int) -> str:
    sample = study.sample
    if sample.family == "poisson":
        return f"{(sample.counts * sample.y) @ rows:,.0f}"
    events = rows & (sample.y == 1 + equation)
    return count_and_share(study.count(events), sample.weights @ events / (sample.weights @ rows or 1))


def _footnotes(study: Study) -> Iterator[Phrase]:
    sample, adjusted = study.sample, study.adjusted
    yield Phrase(f"regress.{study.measure}_footnote")
    if sample.family == "logistic":
        yield Phrase("regress.event_is", label=study.classes[1], baseline=study.classes[0])
    if sample.family == "ordinal":
        yield Phrase("regress.ordinal_footnote", order=" < ".join(study.outcome.level_labels))
    if study.exposure:
        yield Phrase("regress.exposure_footnote", name=study.exposure)
    if len(study.effects) > 1:
        yield Phrase("regress.adjusted_footnote")
    if any(variable.kind == "number" for effect in study.main_effects for variable in effect.variables):
        yield Phrase("regress.per_unit_footnote")
    if any(effect.variables[0].kind == "indicator" for effect in study.main_effects):
        yield Phrase("regress.indicator_footnote")
    if any(effect.is_interaction for effect in study.effects):
        yield Phrase("regress.interaction_footnote")
    yield method(study)
    if any(_shows_joint_test(study, effect) for effect in study.effects):
        yield Phrase("regress.joint_over_classes_footnote" if len(adjusted.slopes) > 1 else "regress.joint_footnote")
    if sample.is_survey:
        yield Phrase("regress.weighted_footnote", name=study.weight)
    yield from separation_footnotes(study)
    if redundant := study.labels_of(adjusted.redundant):
        yield Phrase("regress.redundant_footnote", terms=redundant)
    if left_out := study.rows_read - len(sample.y):
        yield Phrase("regress.left_out_footnote", count=left_out, total=study.rows_read)


def separation_footnotes(study: Study) -> Iterator[Phrase]:
    fit = study.adjusted
    if separated := study.labels_of(fit.separated):
        yield Phrase("regress.separated_footnote", terms=separated)
        yield Phrase("regress.joint_by_ratio" if fit.is_by_likelihood_ratio else "regress.joint_of_the_rest")


def method(study: Study) -> Phrase:
    """Where the intervals and p-values come from."""
    sample = study.sample
    if sample.is_firth:
        return Phrase("regress.by_firth")
    errors = Phrase(f"regress.{sample.errors}_errors", kind="HC1" if sample.family == "linear" else "HC0")
    if study.group:
        errors = Phrase("regress.clustered_errors", name=study.group, count=sample.n_clusters)
    return Phrase("regress.by_wald" if math.isinf(study.adjusted.df) else "regress.by_t", errors=errors)


def forest_plots(study: Study) -> Iterator[Chart]:
    fit = study.adjusted
    estimates, low, high = (study.shown(values) for values in (fit.estimates, *fit.intervals))
    axis, no_effect = Phrase(f"regress.{study.measure}_axis"), float(study.is_ratio)
    # A long label would lose its middle, where the level alone says more, if no other row has it.
    levels = Counter(term.level for term in study.terms)
    labels = [
        own.level if cell_len(own.label) > _LONGEST_LABEL and levels[own.level] == 1 else own.label
        for own in study.terms
    ]
    if len(set(labels)) < len(labels):
        labels = [term.name for term in study.terms]
    for equation, slopes in enumerate(fit.slopes):
        columns = np.flatnonzero(np.isfinite(low[slopes]))
        title = Phrase("regress.forest_plot")
        if len(fit.slopes) > 1:
            title = Phrase("regress.forest_plot_of", label=study.classes[1 + equation], baseline=study.classes[0])
        for part in blocks(len(columns), _ROWS_PER_PLOT) if len(columns) else []:
            names, terms = [labels[column] for column in columns[part]], slopes[columns[part]]
            series = [
                Series([-0.5, len(names) - 0.5], [no_effect] * 2, mark="guide"),
                Series(names, estimates[terms], mark="intervals", low=low[terms], high=high[terms]),
            ]
            yield Chart(title, "", axis, series, Phrase("regress.forest_caption"), log_scale=study.is_ratio)
