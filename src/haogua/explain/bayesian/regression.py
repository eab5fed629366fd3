"""The working of a Bayesian linear regression."""

import math

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.bayesian import priors
from haogua.algorithms.bayesian.fitted import BayesianFit
from haogua.algorithms.bayesian.mcmc import GOOD_R_HAT, SampledPosterior
from haogua.algorithms.bayesian.priors import Law, log_height
from haogua.algorithms.data.design import VALUE
from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section, Series, Text
from haogua.display.working import Working
from haogua.explain.base.points import named
from haogua.explain.linear.coefficients import (
    MOST_TERMS,
    design_notes,
    figure,
    lowest_ranks_shown,
    term_names,
    term_ranks,
)
from haogua.phrases import Phrase
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_OPEN_CHARTS, _MOST_CHARTS, _MOST_BANDS = 8, 40, 4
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


def posterior_figures(fit: BayesianFit, level: float) -> dict[str, Floats]:
    """For each term, and last for the noise."""
    low, high = fit.intervals(level).T
    mean, deviation = fit.noise
    figures = {"mean": np.append(fit.terms, mean), "sd": np.append(fit.deviations, deviation), "low": low, "high": high}
    if isinstance(fit.posterior, SampledPosterior):
        figures |= {"r_hat": fit.posterior.r_hats, "ess": fit.posterior.effective_sizes}
    return figures


def sampling_verdict(posterior: SampledPosterior) -> Phrase:
    return Phrase(
        "bayesian.converged" if posterior.converged else "bayesian.not_converged",
        chains=len(posterior.chains),
        sweeps=posterior.sweeps,
        # Rounded towards the worse, so that a figure which fails is not shown as the limit itself.
        r_hat=float(np.ceil(1000 * np.fmax.reduce(posterior.r_hats)) / 1000),
        ess=float(np.floor(np.fmin.reduce(posterior.effective_sizes))),
        good_r_hat=GOOD_R_HAT,
        good_ess=posterior.wanted_size,
    )


def explain_bayesian(fit: BayesianFit, schema: Schema, target: Target) -> Working:
    names, shown = term_names(fit.design, schema), slice(0 if fit.model.has_intercept else 1, None)
    with_noise, ranks = [*names, Phrase("bayesian.noise")], np.append(term_ranks(fit.design, schema), 0)[shown]

    def grid(key: str, terms: list[Text], columns: list[GridColumn]) -> Grid:
        first = named("linear.term", terms[shown])
        return lowest_ranks_shown(Grid(key, Phrase(f"bayesian.{key}_title"), [first, *columns], MOST_TERMS), ranks)

    def figures(by_key: dict[str, Floats]) -> list[GridColumn]:
        return [figure(key, values[shown], "bayesian") for key, values in by_key.items()]

    laws = [*fit.model.laws, fit.model.noise][shown]
    described = [
        named("bayesian.prior", [_written(law) for law in laws]),
        named("bayesian.source", [Phrase(f"bayesian.{law.source}") for law in laws]),
    ]
    starting: list[Block] = [grid("priors", with_noise, described)]
    if any(law.source == "weak" for law in laws[:-1]):  # the note says nothing of the noise, which is last
        starting.append(Note(Phrase("bayesian.weak_means", width=priors.WEAK_WIDTH)))
    if any(law.source == "borrowed" for law in laws):
        starting.append(Note(Phrase("bayesian.borrowed_means")))
    estimates = {"mle": fit.likeliest(), "map": fit.mode(), "mean": fit.terms}
    blocks: list[Block] = [
        *_method_notes(fit),
        grid("posterior", with_noise, figures(posterior_figures(fit, 0.95))),
        *design_notes(fit.design, schema),
        Section(Phrase("bayesian.before_the_data"), starting),
        Section(Phrase("bayesian.updating"), [grid("estimates", names, figures(estimates)), *_curves(fit, names)]),
        *_bands(fit, names, target.name or "y"),
    ]
    return Working(Phrase("bayesian.title"), blocks)


def _written(law: Law) -> str:
    return _WRITTEN[law.family].format(**vars(law), end=law.location + law.scale)


def _method_notes(fit: BayesianFit) -> list[Block]:
    posterior = fit.posterior
    if isinstance(posterior, SampledPosterior):
        return [Note(sampling_verdict(posterior), "plain" if posterior.converged else "warning")]
    key = "bayesian.closed_form" if fit.model.noise.family == priors.KNOWN else "bayesian.integrated"
    notes: list[Block] = [Note(Phrase(key, rows=fit.factor.total))]
    if not math.isnan(posterior.log_evidence):
        notes.append(Note(Phrase("bayesian.evidence", value=posterior.log_evidence)))
    return notes


def _curves(fit: BayesianFit, names: list[Text]) -> list[Block]:
    """The terms with real prior knowledge come first."""
    laws, likeliest = fit.model.laws, fit.likeliest()
    errors = fit.noise[0] * np.linalg.norm(fit.without_priors().root, axis=1)
    deviations, charts = fit.deviations, list[Block]()
    order = sorted(range(not fit.model.has_intercept, len(laws)), key=lambda term: laws[term].source == "weak")
    for term in order[:_MOST_CHARTS]:
        law, location = laws[term], laws[term].location
        if term == 0 and law.source == "weak":
            location -= float(fit.terms[1:] @ fit.factor.means[:-1])
        spans = [(fit.terms[term], deviations[term])]
        if has_likelihood := not np.isnan(likeliest[term]):
            spans.append((likeliest[term], errors[term]))
        if law.source != "weak" and law.family != priors.FLAT and law.scale < 10 * max(size for _, size in spans):
            is_uniform = law.family == priors.UNIFORM
            spans.append((location + law.scale / 2, law.scale / 7) if is_uniform else (location, law.scale))
        values = np.unique([centre + size * np.linspace(-4, 4, 81) for centre, size in spans])
        log_prior = log_height(law.family, law.shape, (values - location) / law.scale)
        posterior = fit.posterior.density(term, values)
        series = [
            Series(values, posterior / (posterior.max() or 1), Phrase("bayesian.posterior")),
            Series(values, np.exp(log_prior), Phrase("bayesian.prior")),
        ]
        if has_likelihood:
            heights = log_height(priors.NORMAL, 1.0, (values - likeliest[term]) / errors[term])
            series.append(Series(values, np.exp(heights), Phrase("bayesian.likelihood")))
        caption = None if has_likelihood else Phrase("bayesian.no_likelihood")
        charts.append(Chart(names[term], Phrase("linear.coefficient"), Phrase("bayesian.height"), series, caption))
    if len(order) > _MOST_CHARTS:
        charts.append(Note(Phrase("bayesian.some_drawn", shown=_MOST_CHARTS, total=len(order))))
    if len(charts) > _OPEN_CHARTS:
        charts[_OPEN_CHARTS:] = [Section(Phrase("bayesian.more_terms"), charts[_OPEN_CHARTS:], folded=True)]
    return [Note(Phrase("bayesian.curves_mean")), *charts]


def _bands(fit: BayesianFit, names: list[Text], target: str) -> list[Block]:
    means, deviations = fit.factor.means[:-1], fit.factor.deviations[:-1]
    numbers = np.flatnonzero((fit.design.levels == VALUE) & (deviations > 0))
    strongest = numbers[np.argsort(-np.abs(fit.terms[1 + numbers]) * deviations[numbers], kind="stable")][:_MOST_BANDS]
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
