"""The checks of a regression, each with a sentence: fit, collinearity, and the family's own assumptions."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.linear.inference import information_criteria
from haogua.algorithms.regress import diagnostics
from haogua.algorithms.regress.fit import Test
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Series
from haogua.explain.base.points import named
from haogua.explain.regress.figures import p_phrase
from haogua.explain.regress.study import Study
from haogua.phrases import Phrase

ALPHA = 0.05
_HIGH_VIF = 5
_MIN_ROWS_PER_TERM = 10
_MIN_CLUSTERS = 30
_MIN_ROWS_FOR_SANDWICH = 10
_HIGH_DISPERSION = 1.2
_MAX_BRANT_PARAMS = 1000


def check_blocks(study: Study) -> list[Block]:
    """A failed check is a warning."""
    family = study.sample.family
    tests = {"model": study.adjusted.model_test}
    own = _linear if family == "linear" else _poisson if family == "poisson" else _of_classes
    blocks = list(own(study, tests))
    return [*_fit(study), *_sizes(study), *_collinearity(study), *blocks, tests_grid("checks", tests)]


def tests_grid(key: str, tests: dict[str, Test]) -> Grid:
    tests = {name: test for name, test in tests.items() if not math.isnan(test.statistic)}
    names = named("regress.test", [Phrase(f"regress.{name}") for name in tests])
    return Grid(key, Phrase(f"regress.{key}"), [names, *test_columns(list(tests.values()))], len(tests))


def test_columns(tests: list[Test]) -> list[GridColumn]:
    columns = [
        named("regress.distribution", ["χ²" if math.isinf(test.df_residual) else "F" for test in tests]),
        named("regress.statistic", [test.statistic for test in tests], "mixed"),
        named("regress.df", [test.df for test in tests]),
    ]
    if any(math.isfinite(test.df_residual) for test in tests):
        columns.append(
            named("regress.df_residual", [own.df_residual if own.df_residual < math.inf else None for own in tests])
        )
    return [*columns, GridColumn("p_value", Phrase("regress.p"), [test.p_value for test in tests], "p_value")]


def _judged(name: str, test: Test, **fields: object) -> Iterator[Note]:
    if not math.isnan(test.statistic):
        has_failed = test.p_value < ALPHA
        phrase = Phrase(f"regress.{name}_{'failed' if has_failed else 'passed'}", p=p_phrase(test.p_value), **fields)
        yield Note(phrase, "warning" if has_failed else "plain")


def _fit(study: Study) -> Iterator[Block]:
    fit, sample = study.adjusted, study.sample
    measures: dict[str, float] = {"observations": study.count()}
    explained = diagnostics.r_squared(fit)
    if sample.family == "linear":
        residual_df = sample.size - fit.n_params
        measures["r_squared"] = explained
        measures["adjusted_r_squared"] = 1 - (1 - explained) * (sample.size - 1) / residual_df
        measures["residual_sd"] = math.sqrt(sample.weights @ (sample.y - fit.fitted) ** 2 / residual_df)
        yield Note(Phrase("regress.explains", share=explained, name=study.outcome.label))
    else:
        measures["mcfadden"] = 1 - fit.log_likelihood / fit.null_log_likelihood
        if sample.family != "poisson":
            measures["cox_snell"] = explained
            measures["nagelkerke"] = explained / -math.expm1(2 * fit.null_log_likelihood / sample.size)
        yield Note(Phrase("regress.pseudo_r_squared", value=measures["mcfadden"]))
    if sample.family == "logistic":
        measures["auc"] = diagnostics.concordance(fit)
        yield Note(Phrase("regress.auc_means", value=measures["auc"]))
    if not math.isnan(p_value := fit.model_test.p_value):
        yield Note(Phrase(f"regress.model_{'' if p_value < ALPHA else 'not_'}significant", p=p_phrase(p_value)))
    if not (sample.is_survey or sample.is_firth):
        aic, bic = information_criteria(fit.log_likelihood, fit.n_params, sample.size)
        measures |= {"log_likelihood": fit.log_likelihood, "aic": aic, "bic": bic}
    names = named("regress.measure", [Phrase(f"regress.{name}") for name in measures])
    yield Grid("fit", Phrase("regress.fit"), [names, named("regress.value", list(measures.values()), "mixed")])


def _sizes(study: Study) -> Iterator[Note]:
    fit, sample = study.adjusted, study.sample
    n_slopes, size, unit = int(study.kept.sum()), sample.size, "rows"
    if sample.family in ("logistic", "multinomial"):
        size, unit = np.bincount(sample.y.astype(np.int64), sample.counts).min(), "events"
    if size < _MIN_ROWS_PER_TERM * n_slopes and not sample.is_firth:
        yield Note(Phrase(f"regress.few_{unit}", count=round(size), terms=n_slopes), "warning")
    if 0 < sample.n_clusters < _MIN_CLUSTERS:
        yield Note(Phrase("regress.few_clusters", count=sample.n_clusters), "warning")
    if rare := [study.terms[column].label for column in np.flatnonzero(rare_for_sandwich(study))]:
        yield Note(Phrase("regress.rare_for_sandwich", terms=rare, least=_MIN_ROWS_FOR_SANDWICH), "warning")
    if untested := study.labels_of(np.isfinite(fit.estimates) & np.isnan(fit.inference.errors)):
        yield Note(Phrase("regress.no_error", terms=untested), "warning")


def rare_for_sandwich(study: Study) -> Flags:
    """The terms with a robust test that rests on few rows or clusters, in their own level or in the reference level."""
    fit, clusters, flags = study.adjusted, study.sample.clusters, np.zeros(len(study.terms), bool)

    def is_rare(rows: Flags) -> bool:
        return (study.count(rows) if clusters is None else len(np.unique(clusters[rows]))) < _MIN_ROWS_FOR_SANDWICH

    for effect in study.effects if study.sample.errors != "classical" else ():
        is_on_rare = any(own.kind != "number" and is_rare(own.values == own.reference) for own in effect.variables)
        flags[effect.columns] = [term.rows is not None and (is_on_rare or is_rare(term.rows)) for term in effect.terms]
    return np.asarray(flags & np.isfinite(fit.inference.errors[fit.slopes]).any(axis=0))


def _collinearity(study: Study) -> Iterator[Block]:
    """Interactions are left out, since they are collinear with their own variables by construction."""
    owners = np.concatenate([[position] * len(own.columns) for position, own in enumerate(study.main_effects)])
    columns = np.flatnonzero(study.kept[: len(owners)])
    present, df = np.unique(owners[columns], return_counts=True)
    if len(present) < 2:
        return
    by_term, by_variable = diagnostics.variance_inflation(study.X[:, columns], study.sample.weights, owners[columns])
    labels, comparable = [study.effects[position].label for position in present], by_variable ** (1 / df)
    if high := [label for label, value in zip(labels, comparable, strict=True) if value > _HIGH_VIF]:
        yield Note(Phrase("regress.vif_high", names=high, largest=comparable.max()), "warning")
    else:
        yield Note(Phrase("regress.vif_low", largest=comparable.max(), limit=_HIGH_VIF))
    figures = [named("regress.df", df), named("regress.gvif", by_variable), named("regress.gvif_per_df", comparable)]
    title = Phrase("regress.variance_inflation")
    yield Grid("variance_inflation", title, [named("regress.variable", labels), *figures], len(labels))
    terms = named("regress.term", [study.terms[column].name for column in columns])
    yield Grid("term_inflation", Phrase("regress.term_inflation"), [terms, named("regress.vif", by_term)], most_rows=0)


def _linear(study: Study, tests: dict[str, Test]) -> Iterator[Block]:
    fit, sample = study.adjusted, study.sample
    if np.isnan(fit.inference.errors).all():
        return
    residuals = sample.y - fit.fitted
    tests["reset"] = diagnostics.reset(study.X, fit)
    yield from _judged("reset", tests["reset"])
    if sample.errors == "classical":
        tests["breusch_pagan"] = diagnostics.breusch_pagan(study.X, fit)
        yield from _judged("breusch_pagan", tests["breusch_pagan"])
    yield _residual_plot(fit.fitted, residuals, "residual")
    order = np.argsort(residuals, kind="stable")
    weights, deviation = sample.weights[order], math.sqrt(np.average(residuals**2, weights=sample.weights))
    normal = ndtri((np.cumsum(weights) - weights / 2) / weights.sum())
    ends = [normal[0], normal[-1]]
    series = [Series(normal, residuals[order] / deviation, mark="points"), Series(ends, ends, mark="guide")]
    axes = Phrase("regress.normal_quantile"), Phrase("regress.standard_residual")
    yield Chart(Phrase("regress.qq_plot"), *axes, series, Phrase("regress.qq_caption"))


def _poisson(study: Study, tests: dict[str, Test]) -> Iterator[Block]:
    fit, sample = study.adjusted, study.sample
    test = diagnostics.dispersion(fit)
    ratio = test.statistic / test.df
    if not sample.is_survey:
        tests["dispersion"] = test
    if sample.errors == "classical" and (sample.y % 1).any():
        yield Note(Phrase("regress.not_counts", name=study.outcome.label), "warning")
    if sample.errors != "classical":
        yield Note(Phrase("regress.dispersion_allowed", ratio=ratio))
    elif ratio > _HIGH_DISPERSION and test.p_value < ALPHA:
        yield Note(Phrase("regress.overdispersed", ratio=ratio, factor=math.sqrt(ratio)), "warning")
    else:
        yield Note(Phrase("regress.not_overdispersed", ratio=ratio))
    yield _residual_plot(fit.fitted, diagnostics.pearson_residuals(fit), "pearson_residual")


def _residual_plot(fitted: Floats, residuals: Floats, kind: str) -> Chart:
    series = [Series(fitted, residuals, mark="points"), Series([fitted.min(), fitted.max()], [0, 0], mark="guide")]
    axes = Phrase("regress.fitted"), Phrase(f"regress.{kind}")
    return Chart(Phrase("regress.residual_plot"), *axes, series, Phrase("regress.residual_caption"))


def _of_classes(study: Study, tests: dict[str, Test]) -> Iterator[Block]:
    sample = study.sample
    if sample.family == "ordinal":
        if sample.is_independent and study.X.shape[1] * len(study.classes) <= _MAX_BRANT_PARAMS:
            tests["brant"] = diagnostics.brant(study.X[:, study.kept], sample)
            yield from _judged("brant", tests["brant"])
        if "brant" not in tests or math.isnan(tests["brant"].statistic):
            yield Note(Phrase("regress.no_brant"))
    observed, expected, test = diagnostics.hosmer_lemeshow(study.adjusted)
    # One category fits its own levels exactly.
    if len(study.effects) == 1 and study.effects[0].terms[0].rows is not None and sample.family != "ordinal":
        return
    tests["hosmer_lemeshow"] = test
    yield from _judged("hosmer_lemeshow", test, bands=len(observed))
    if math.isnan(test.statistic):
        yield Note(Phrase("regress.no_hosmer_lemeshow"))
    sizes, codes = observed.sum(axis=1), range(len(study.classes) == 2, len(study.classes))
    series = [Series(expected[:, k] / sizes, observed[:, k] / sizes, study.classes[k], "points") for k in codes]
    ends = [min(np.min(own.x) for own in series), max(np.max(own.x) for own in series)]
    axes = Phrase("regress.predicted_share"), Phrase("regress.observed_share")
    yield Chart(
        Phrase("regress.calibration"),
        *axes,
        [*series, Series(ends, ends, mark="guide")],
        Phrase("regress.calibration_caption"),
    )
