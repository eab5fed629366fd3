"""The explanation of a Bayesian linear regression: priors, posteriors and credible bands."""

import math

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.bayesian import priors
from haogua.algorithms.bayesian.fitted import BayesianFit
from haogua.algorithms.bayesian.mcmc import GOOD_R_HAT, SampledPosterior
from haogua.algorithms.bayesian.priors import Distribution, log_relative_density
from haogua.algorithms.data.design import VALUE
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series, Text
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.linear.coefficients import (
    MAX_TERMS,
    design_notes,
    lowest_ranks_shown,
    number_column,
    term_names,
    term_ranks,
)
from haogua.phrases import Phrase
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_OPEN_CHARTS, _MAX_CHARTS, _MAX_BANDS = 8, 40, 4
_WRITTEN = {
    priors.FLAT: "Flat()",
    priors.NORMAL: "Normal({location:.5g}, {scale:.5g})",
    priors.STUDENT: "StudentT({shape:.5g}, {location:.5g}, {scale:.5g})",
    priors.LAPLACE: "Laplace({location:.5g}, {scale:.5g})",
    priors.UNIFORM: "Uniform[{location:.5g}, {end:.5g}]",
    priors.KNOWN: "= {scale:.5g}",
    priors.HALF_NORMAL: "HalfNormal({scale:.5g})",
    priors.HALF_CAUCHY: "HalfCauchy({scale:.5g})",
    priors.INVERSE_GAMMA: "σ² ~ InverseGamma({shape:.5g}, {scale:.5g})",
}


def posterior_summary(fit: BayesianFit, level: float) -> dict[str, Floats]:
    """The posterior's mean, standard deviation, interval and diagnostics, for each term and last for the noise."""
    low, high = fit.intervals(level).T
    mean, deviation = fit.noise
    figures = {"mean": np.append(fit.terms, mean), "sd": np.append(fit.deviations, deviation), "low": low, "high": high}
    if isinstance(fit.posterior, SampledPosterior):
        figures |= {"r_hat": fit.posterior.r_hats, "ess": fit.posterior.effective_sizes}
    return figures


def convergence_message(posterior: SampledPosterior) -> Phrase:
    return Phrase(
        "bayesian.converged" if posterior.converged else "bayesian.not_converged",
        chains=len(posterior.chains),
        sweeps=posterior.sweeps,
        # Rounded towards the worse, so that a figure which fails is not shown as the limit itself.
        r_hat=float(np.ceil(1000 * np.fmax.reduce(posterior.r_hats)) / 1000),
        ess=float(np.floor(np.fmin.reduce(posterior.effective_sizes))),
        good_r_hat=GOOD_R_HAT,
        good_ess=posterior.min_ess,
    )


def explain_bayesian(fit: BayesianFit, schema: Schema, target: Target) -> Working:
    names, shown = term_names(fit.design, schema), slice(0 if fit.model.has_intercept else 1, None)
    with_noise, ranks = [*names, Phrase("bayesian.noise")], np.append(term_ranks(fit.design, schema), 0)[shown]

    def grid(key: str, terms: list[Text], columns: list[GridColumn]) -> Grid:
        first = named("linear.term", terms[shown])
        return lowest_ranks_shown(Grid(key, Phrase(f"bayesian.{key}_title"), [first, *columns], MAX_TERMS), ranks)

    def figures(by_key: dict[str, Floats]) -> list[GridColumn]:
        return [number_column(key, values[shown], "bayesian") for key, values in by_key.items()]

    term_priors = [*fit.model.priors, fit.model.noise][shown]
    described = [
        named("bayesian.prior", [_written(prior) for prior in term_priors]),
        named("bayesian.source", [Phrase(f"bayesian.{prior.source}") for prior in term_priors]),
    ]
    starting: list[Block] = [grid("priors", with_noise, described)]
    if any(prior.source == "weak" for prior in term_priors[:-1]):  # the note says nothing of the noise, which is last
        starting.append(Note(Phrase("bayesian.weak_means", width=priors.WEAK_WIDTH)))
    if any(prior.source == "borrowed" for prior in term_priors):
        starting.append(Note(Phrase("bayesian.borrowed_means")))
    estimates = {"mle": fit.mle(), "map": fit.mode(), "mean": fit.terms}
    blocks: list[Block] = [
        *_method_notes(fit),
        grid("posterior", with_noise, figures(posterior_summary(fit, 0.95))),
        *design_notes(fit.design, schema),
        Section(Phrase("bayesian.before_the_data"), starting),
        Section(Phrase("bayesian.updating"), [grid("estimates", names, figures(estimates)), *_curves(fit, names)]),
        *_bands(fit, names, target.name or "y"),
    ]
    return Working(Phrase("bayesian.title"), blocks)


def _written(prior: Distribution) -> str:
    return _WRITTEN[prior.family].format(**vars(prior), end=prior.location + prior.scale)


def _method_notes(fit: BayesianFit) -> list[Block]:
    posterior = fit.posterior
    if isinstance(posterior, SampledPosterior):
        return [Note(convergence_message(posterior), "plain" if posterior.converged else "warning")]
    key = "bayesian.closed_form" if fit.model.noise.family == priors.KNOWN else "bayesian.integrated"
    notes: list[Block] = [Note(Phrase(key, rows=fit.factor.total))]
    if not math.isnan(posterior.log_evidence):
        notes.append(Note(Phrase("bayesian.evidence", value=posterior.log_evidence)))
    return notes


def _curves(fit: BayesianFit, names: list[Text]) -> list[Block]:
    """Charts of each term's prior, likelihood and posterior. Terms with informative priors come first."""
    term_priors, mle = fit.model.priors, fit.mle()
    errors = fit.noise[0] * np.linalg.norm(fit.without_priors().root, axis=1)
    deviations, charts = fit.deviations, list[Block]()
    terms = range(not fit.model.has_intercept, len(term_priors))
    order = sorted(terms, key=lambda term: term_priors[term].source == "weak")
    for term in order[:_MAX_CHARTS]:
        prior, location = term_priors[term], term_priors[term].location
        if term == 0 and prior.source == "weak":
            location -= float(fit.terms[1:] @ fit.factor.means[:-1])
        spans = [(fit.terms[term], deviations[term])]
        if has_likelihood := not np.isnan(mle[term]):
            spans.append((mle[term], errors[term]))
        if prior.source != "weak" and prior.family != priors.FLAT and prior.scale < 10 * max(size for _, size in spans):
            is_uniform = prior.family == priors.UNIFORM
            spans.append((location + prior.scale / 2, prior.scale / 7) if is_uniform else (location, prior.scale))
        values = np.unique([centre + size * np.linspace(-4, 4, 81) for centre, size in spans])
        log_prior = log_relative_density(prior.family, prior.shape, (values - location) / prior.scale)
        posterior = fit.posterior.density(term, values)
        series = [
            Series(values, posterior / (posterior.max() or 1), Phrase("bayesian.posterior")),
            Series(values, np.exp(log_prior), Phrase("bayesian.prior")),
        ]
        if has_likelihood:
            heights = log_relative_density(priors.NORMAL, 1.0, (values - mle[term]) / errors[term])
            series.append(Series(values, np.exp(heights), Phrase("bayesian.likelihood")))
        caption = None if has_likelihood else Phrase("bayesian.no_likelihood")
        charts.append(Chart(names[term], Phrase("linear.coefficient"), Phrase("bayesian.height"), series, caption))
    if len(order) > _MAX_CHARTS:
        charts.append(Note(Phrase("bayesian.some_drawn", shown=_MAX_CHARTS, total=len(order))))
    if len(charts) > _OPEN_CHARTS:
        charts[_OPEN_CHARTS:] = [Section(Phrase("bayesian.more_terms"), charts[_OPEN_CHARTS:], folded=True)]
    return [Note(Phrase("bayesian.curves_mean")), *charts]


def _bands(fit: BayesianFit, names: list[Text], target: str) -> list[Block]:
    means, deviations = fit.factor.means[:-1], fit.factor.deviations[:-1]
    numbers = np.flatnonzero((fit.design.levels == VALUE) & (deviations > 0))
    strongest = numbers[np.argsort(-np.abs(fit.terms[1 + numbers]) * deviations[numbers], kind="stable")][:_MAX_BANDS]
    charts: list[Block] = []
    for column in strongest:
        reach = np.r_[means[column] + np.array([-2, 2]) * deviations[column], fit.points[:, 0]]
        x, rows = np.linspace(reach.min(), reach.max(), 40), np.tile(np.r_[1, means], (40, 1))
        rows[:, 1 + column] = x
        lines = fit.chains(1, 20).reshape(-1, len(fit.terms) + 1)
        lines = rows[[0, -1]] @ lines[:: len(lines) // 20][:20, :-1].T
        # A gap between the lines lets one series hold them all.
        ends, heights = np.tile([x[0], x[-1], np.nan], 20), np.vstack([lines, np.full(20, np.nan)]).T.ravel()
        series = [
            Series(ends, heights, Phrase("bayesian.drawn_lines"), "guide"),
            Series(x, rows @ fit.terms, Phrase("bayesian.mean")),
            *(Series(x, edge, Phrase("bayesian.band")) for edge in fit.posterior.interval(rows, 0.95).T),
        ]
        if len(fit.points):
            series.append(Series(fit.points[:, 0], fit.points[:, 1], Phrase("linear.data"), "points"))
        caption = Phrase("bayesian.others_at_means") if len(means) > 1 else None
        charts.append(Chart(names[1 + column], names[1 + column], target, series, caption))
    note = Note(Phrase("bayesian.band_means"))
    return [Section(Phrase("bayesian.plausible_lines"), [note, *charts])] if charts else []
