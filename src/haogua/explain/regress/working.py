"""The whole working of a regression: the finding, the paper's tables, the checks, and every figure in full."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.regress.fit import Fit, Test
from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.regress.characteristics import characteristics
from haogua.explain.regress.checks import ALPHA, check_blocks, rare_for_sandwich, test_columns
from haogua.explain.regress.effects import MAX_ROWS, effect_tables, forest_plots, method, separation_footnotes, subject
from haogua.explain.regress.figures import p_phrase
from haogua.explain.regress.study import Effect, Study
from haogua.phrases import Phrase

_FAMILY_NOTE = "regress.chose_"


def explain_study(study: Study) -> Working:
    checks = check_blocks(study)
    failed = [block for block in checks if isinstance(block, Note) and block.tone == "warning"]
    others = [note for note in study.notes if not note.key.startswith(_FAMILY_NOTE)]
    names = named("regress.variable", [effect.name for effect in study.effects])
    details: list[Block] = [
        Note(method(study)),
        _coefficients(study),
        Grid(
            "joint_tests",
            Phrase("regress.joint_tests"),
            [names, *test_columns(study.joint_tests)],
            MAX_ROWS,
            footnotes=list(separation_footnotes(study)),
        ),
        _crude(study),
    ]
    blocks: list[Block] = [
        *_findings(study),
        *(Note(note) for note in study.notes if note.key.startswith(_FAMILY_NOTE)),
        *(Note(phrase, "warning") for phrase in (*study.warnings, *_lost_terms(study))),
        *failed,
        Section(Phrase("regress.sample"), [characteristics(study)]),
        Section(Phrase("regress.effects"), [*effect_tables(study), *forest_plots(study)]),
        Section(Phrase("regress.checking"), [block for block in checks if not any(block is own for own in failed)]),
        Section(Phrase("regress.decisions"), [*(Note(note, "item") for note in others), *_gaps(study)]),
        Section(Phrase("regress.in_full"), details, folded=True),
    ]
    return Working(subject(study), blocks)


def _findings(study: Study) -> Iterator[Note]:
    """A variable in an interaction is left to that, since its own terms hold at only one value of the other."""
    crossed = {variable.name for effect in study.effects if effect.is_interaction for variable in effect.variables}
    is_rare, tested = rare_for_sandwich(study), {}
    for effect, test in zip(study.effects, study.joint_tests, strict=True):
        if is_rare[effect.columns].any():  # such a term's p-value is too small to rest a finding on
            test = study.adjusted.test(study.adjusted.slopes[:, effect.columns[~is_rare[effect.columns]]].ravel())
        if effect.name not in crossed and (test.p_value < ALPHA or _is_whole(study, effect, test)):
            tested[effect.label] = test.p_value
    if not tested:
        return
    found = sorted((label for label, p_value in tested.items() if p_value < ALPHA), key=tested.__getitem__)
    listed = [Phrase("regress.name_and_p", name=label, p=p_phrase(tested[label])) for label in found]
    key = ("associated" if found else "none_associated") + ("_adjusted" if len(study.effects) > 1 else "")
    yield Note(Phrase(f"regress.{key}", names=listed, outcome=study.outcome.label, n=study.count()), "verdict")
    if found and (overall := study.adjusted.model_test.p_value) >= ALPHA:
        yield Note(Phrase("regress.may_be_chance", p=p_phrase(overall)), "warning")
    if study.sample.family == "logistic":
        yield Note(Phrase("regress.event_is", label=study.classes[1], baseline=study.classes[0]))
    yield Note(Phrase("regress.not_cause"))


def _is_whole(study: Study, effect: Effect, test: Test) -> bool:
    """Whether a test covers all of an effect's terms, so that a large p-value speaks for it."""
    fit = study.adjusted.as_solved
    terms = fit.slopes[:, effect.columns]
    if fit.is_by_likelihood_ratio and fit.separated[terms].any():
        return not math.isnan(test.p_value)
    return bool(test.df == np.sum(~fit.redundant[terms]))


def _lost_terms(study: Study) -> Iterator[Phrase]:
    fit = study.adjusted
    if np.isnan(fit.estimates[fit.slopes]).all() and (fit.is_perfect or fit.is_mostly_separated):
        yield Phrase("regress.nothing_estimable")
    elif separated := study.labels_of(fit.separated):
        has_firth = study.sample.family == "logistic" and study.sample.errors == "classical"
        yield Phrase(
            "regress.separated", terms=separated, cure=Phrase("regress.use_firth" if has_firth else "regress.merge")
        )
    if len(study.effects) > 1:
        pairs = zip(study.main_effects, study.crude, strict=True)
        if alone := [own.label for own, crude in pairs if crude.is_perfect]:
            yield Phrase("regress.gives_away", names=alone)
    if redundant := study.labels_of(fit.redundant):
        yield Phrase("regress.redundant", terms=redundant)


def _gaps(study: Study) -> Iterator[Block]:
    used = len(study.sample.y)
    yield Note(
        Phrase(
            "regress.rows_used" if used < study.rows_read else "regress.all_rows_used",
            used=used,
            total=study.rows_read,
            count=study.rows_read - used,
        ),
        "item",
    )
    columns = [named("regress.column", list(study.gaps)), named("regress.missing", list(study.gaps.values()))]
    yield Grid("gaps", Phrase("regress.gaps"), columns, len(study.gaps))


def _coefficients(study: Study) -> Grid:
    fit, slopes = study.adjusted, [term.name for term in study.terms]
    names: list[Text] = [Phrase("regress.intercept"), *slopes] * len(fit.slopes)
    if study.sample.family == "ordinal":
        names = [*(f"{low}|{high}" for low, high in pairwise(study.outcome.levels)), *slopes]
    classes = np.repeat(np.arange(len(fit.slopes)), len(names) // len(fit.slopes))
    columns = _figures(study, names, classes, [(fit, np.arange(len(names)))])
    if study.sample.family == "linear":
        deviations = np.sqrt(np.diag(np.cov(np.c_[study.X, study.sample.y].T, aweights=study.sample.weights, ddof=0)))
        standardised = fit.estimates * np.r_[np.nan, deviations[:-1]] / deviations[-1]
        columns.append(named("regress.standardised", standardised, "mixed"))
    if fit.separated.any() or fit.redundant.any() or fit.firth:
        keys = np.select([fit.redundant, fit.separated], ["is_redundant", "is_separated"], "firth" if fit.firth else "")
        columns.append(named("regress.note", [Phrase(f"regress.{key}") if key else None for key in keys]))
    return Grid("coefficients", Phrase("regress.coefficients"), columns, MAX_ROWS)


def _crude(study: Study) -> Grid:
    count = len(study.adjusted.slopes)
    names = [term.name for effect in study.main_effects for term in effect.terms]
    parts = [(fit, fit.slopes[equation]) for equation in range(count) for fit in study.crude]
    columns = _figures(study, names * count, np.repeat(np.arange(count), len(names)), parts)
    return Grid("crude", Phrase("regress.crude"), columns, most_rows=0)


def _figures(
    study: Study, names: Sequence[Text], classes: Integers, parts: list[tuple[Fit, Integers]]
) -> list[GridColumn]:
    def figures(fit: Fit) -> Floats:
        return np.array([fit.estimates, fit.inference.errors, fit.inference.statistics, fit.p_values, *fit.intervals])

    estimates, errors, statistics, p_values, low, high = np.hstack([figures(fit)[:, terms] for fit, terms in parts])
    columns = [
        named("regress.term", names),
        named("regress.estimate", estimates, "mixed"),
        named("regress.standard_error", errors, "mixed"),
    ]
    if not study.sample.is_firth:
        columns.append(named("regress.z" if study.is_ratio else "regress.t", statistics, "mixed"))
    columns += [
        GridColumn("p_value", Phrase("regress.p"), p_values, "p_value"),
        named("regress.low", low, "mixed"),
        named("regress.high", high, "mixed"),
    ]
    if study.is_ratio:
        is_slope = np.concatenate([np.isin(terms, fit.slopes) for fit, terms in parts])
        for end, values in {"": estimates, "_low": low, "_high": high}.items():
            columns.append(
                named(f"regress.{study.measure}{end}", np.where(is_slope, study.shown(values), np.nan), "mixed")
            )
    if study.sample.family == "multinomial":
        outcome = study.outcome
        others = [level for code, level in enumerate(outcome.levels) if code != outcome.reference]
        columns.insert(0, named("regress.class", [others[code] for code in classes]))
    return columns
