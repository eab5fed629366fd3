"""Bayesian linear regression."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats
from haogua.algorithms.bayesian import priors as families
from haogua.algorithms.bayesian.exact_posterior import ExactPosterior
from haogua.algorithms.bayesian.fitted import BayesianFit, posterior_of
from haogua.algorithms.bayesian.mcmc import SampledPosterior, SamplerParams
from haogua.algorithms.bayesian.model import ABSENT_INTERCEPT, BayesianModel
from haogua.algorithms.bayesian.priors import Distribution, weak_priors
from haogua.algorithms.data.design import VALUE, Design, learn_design
from haogua.algorithms.data.parts import one_shard
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.terms import linear_terms, points_to_draw, reference_features
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.intervals import check_level
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.summaries import grown_summary_for
from haogua.estimators.base.training import Training
from haogua.estimators.bayesian import priors
from haogua.estimators.bayesian.prior_from_model import prior_from_model
from haogua.estimators.linear.base import LinearRegressor, rows_to_fit
from haogua.estimators.linear.regression import LinearRegression
from haogua.explain.base.design import design_names
from haogua.explain.bayesian.regression import convergence_message, explain_bayesian, posterior_summary
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.rebuilding import free_names
from haogua.tables.schema import Schema
from haogua.tables.target import row_weights

MAX_TERMS = 2000
MAX_TERMS_TO_SAMPLE = 300

_FAMILIES = {prior: families.NAMES.index(name) for name, prior in priors.PRIORS.items()}


def _are_priors(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(name, str) and type(prior) in priors.COEFFICIENT_PRIORS.values() for name, prior in value.items()
    )


def _is_source_model(value: Any) -> bool:
    return isinstance(value, LinearRegression | BayesianLinearRegression) and value.__sklearn_is_fitted__()


_SOURCE_MODEL = Allowed(_is_source_model, Phrase("bayesian.source_allowed"))


class BayesianLinearRegression(LinearRegressor[BayesianFit]):
    """Linear regression with priors on the coefficients, for few rows. `coef_` is the posterior mean.

    Parameters
    ----------
    priors : dict or None
        `Normal`, `StudentT`, `Laplace`, `Uniform` or `Flat`, in the table's units, under the name of a column, of a
        level such as "colour=green", or "intercept". The others get weak priors that scale with the data.
    ignore_absent : bool
        Whether `priors` may name columns that the table lacks, as it must after a selector that can drop them.
    noise : float, prior or None
        The noise's standard deviation if it is known, or `HalfNormal`, `HalfCauchy`, `InverseGamma` or `Flat`.
    prior_from : fitted LinearRegression or BayesianLinearRegression, or None
        Its estimates and their covariance become the prior of the terms that both have and `priors` doesn't name.
    prior_weight : float in (0, 1]
        The weight of one of that model's rows, relative to one of these: the exponent of a power prior.
    fit_intercept : bool
        Whether the model has a constant term.
    method : "auto" or "mcmc"
        "auto" samples only when some coefficient's prior is neither normal nor flat.
    n_chains, n_draws : int
        How many chains there are, and how many draws are kept of each.
    max_draws : int
        The maximum length of a chain, after which the model reports that it has not converged.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the draws.
    """

    state_type = BayesianFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "priors": NONE | Allowed(_are_priors, Phrase("bayesian.priors_allowed")),
        "ignore_absent": FLAG,
        "noise": NONE
        | real("[1e-100, 1e100]")
        | Allowed(lambda value: type(value) in priors.NOISE_PRIORS.values(), Phrase("bayesian.noise_allowed")),
        "prior_from": NONE | _SOURCE_MODEL,
        "prior_weight": real("(0, 1]"),
        "fit_intercept": FLAG,
        "method": one_of("auto", "mcmc"),
        "n_chains": whole(2, 64),
        "n_draws": whole(100, 1_000_000),
        "max_draws": whole(100),
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {"prior_weight": ("prior_from", _SOURCE_MODEL)}

    priors: Mapping[str, Any] | None
    ignore_absent: bool
    noise: Any
    prior_from: Any
    prior_weight: float
    method: str
    n_chains: int
    n_draws: int
    max_draws: int
    random_state: Any

    def __init__(
        self,
        priors: Mapping[str, Any] | None = None,
        *,
        ignore_absent: bool = False,
        noise: Any = None,
        prior_from: Any = None,
        prior_weight: float = 1.0,
        fit_intercept: bool = True,
        method: str = "auto",
        n_chains: int = 4,
        n_draws: int = 4000,
        max_draws: int = 64_000,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far. The first batch fixes the columns, their levels, and the imputed values.

        Weights are counts of rows, and are never rescaled, so that they mean the same in every batch.
        """
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        is_first = not self.__sklearn_is_fitted__()
        # An encoded table keeps its declared levels, which a later batch may have rows of.
        training = self._training(self._encode_to_fit(X) if is_first else self._encode(X), y, sample_weight)
        weights = row_weights(sample_weight, len(training.kept))[training.kept]
        training = replace(training, metadata=training.metadata.with_weights(weights))
        if is_first:
            return self._keep_for(X, training, self._learn(training))
        self.learned_ = replace(self.learned_, state=self._with_rows(training, self._fit.design, self._fit))
        self.learned_ = replace(self.learned_, summary=grown_summary_for(self, self.learned_.summary, training.table))
        return self

    def explain(self) -> Working:
        """Show each coefficient's prior, likelihood and posterior together, and the band of plausible lines."""
        return explain_bayesian(self._fit, self.schema_, self._target)

    @lazy_on_dask
    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Each row's posterior predictive interval, which holds a new observation with probability `level`."""
        check_level(level)
        table = self._encode(X)
        matrix = self._matrix_for_intervals(table)
        return self._fit.predictive_intervals(matrix, self._imputation_variance(table), level)

    def credible_intervals(self, level: float = 0.95) -> pl.DataFrame:
        """A row for the intercept, each coefficient and the noise: its mean, deviation and central interval."""
        check_level(level)
        return pl.DataFrame({"term": self._quantities, **posterior_summary(self._fit, level)})[self._first :]

    def draws(self) -> dict[str, Floats]:
        """Draws of shape (chains, draws) for the intercept, each coefficient and the noise, as ArviZ takes them."""
        chains = np.moveaxis(self._fit.chains(self.n_chains, self.n_draws), 2, 0)
        return dict(zip(self._quantities[self._first :], chains[self._first :], strict=True))

    @property
    def coef_sd_(self) -> Floats:
        return self._fit.deviations[1:]

    @property
    def intercept_sd_(self) -> float:
        return float(self._fit.deviations[0])

    @property
    def noise_(self) -> float:
        """The posterior mean of the noise's standard deviation."""
        return self._fit.noise[0]

    @property
    def coef_mle_(self) -> Floats:
        """The maximum-likelihood coefficients, which ignore the priors. NaN for one that isn't estimable."""
        return self._fit.mle()[1:]

    @property
    def intercept_mle_(self) -> float:
        return float(self._fit.mle()[0]) if self._fit.model.has_intercept else 0.0

    @property
    def coef_map_(self) -> Floats:
        """The MAP coefficients: the joint mode of the terms and the noise's standard deviation."""
        return self._fit.mode()[1:]

    @property
    def intercept_map_(self) -> float:
        return float(self._fit.mode()[0])

    @property
    def log_evidence_(self) -> float:
        """The log marginal likelihood of the data. NaN under a flat prior, or if the posterior was sampled."""
        posterior = self._fit.posterior
        return posterior.log_evidence if isinstance(posterior, ExactPosterior) else math.nan

    @property
    def method_(self) -> str:
        """How the posterior was found: "exact" or "mcmc"."""
        return "exact" if isinstance(self._fit.posterior, ExactPosterior) else "mcmc"

    @property
    def converged_(self) -> bool:
        return isinstance(self._fit.posterior, ExactPosterior) or self._fit.posterior.converged

    @property
    def r_hat_(self) -> float:
        """The largest R-hat, or NaN where nothing was sampled."""
        posterior = self._fit.posterior
        return float(np.fmax.reduce(posterior.r_hats)) if isinstance(posterior, SampledPosterior) else math.nan

    @property
    def ess_(self) -> float:
        """The smallest effective sample size, or NaN where nothing was sampled."""
        posterior = self._fit.posterior
        return float(np.fmin.reduce(posterior.effective_sizes)) if isinstance(posterior, SampledPosterior) else math.nan

    def __sklearn_clone__(self) -> Self:
        cloned: Self = super().__sklearn_clone__()
        cloned.prior_from = self.prior_from  # a clone of it would be unfitted
        return cloned

    @property
    def _fit(self) -> BayesianFit:
        return self._learned.state

    @property
    def _first(self) -> int:
        return 0 if self._fit.model.has_intercept else 1

    @property
    def _quantities(self) -> list[str]:
        intercept, noise = free_names(["intercept", "noise"], self.coef_names_)
        return [intercept, *self.coef_names_, noise]

    def _levels_with_priors(self) -> Collection[str]:
        features = [] if self.prior_from is None else self.prior_from.schema_.features
        return {*(self.priors or {}), *(f"{own.name}={level}" for own in features for level in own.column.levels)}

    def _learn(self, training: Training) -> BayesianFit:
        table, counts = training.table, training.table.schema.level_counts
        with_prior = {
            (position, code)
            for position, feature in enumerate(table.schema.features)
            for code, level in enumerate(feature.column.levels)
            if f"{feature.name}={level}" in (self.priors or {})
        }
        with_reference = reference_features(counts, intercept=self.fit_intercept)
        flagged = learn_design(table.values, counts, training.weights, scale=False, flag_missing=True)
        return self._with_rows(training, linear_terms(flagged, counts, with_reference, with_prior), None)

    def _with_rows(self, training: Training, design: Design, before: BayesianFit | None) -> BayesianFit:
        schema = training.table.schema
        named = _priors_by_term(self.priors or {}, design, schema, self.fit_intercept, self.ignore_absent)
        must_sample = self.method == "mcmc" or not all(prior.is_normal_or_flat for prior in named.values())
        if len(design) > (limit := MAX_TERMS_TO_SAMPLE if must_sample else MAX_TERMS):
            raise InputError("bayesian.too_many_terms", terms=len(design), most=limit)
        rows = rows_to_fit(training.as_sharded(), design)
        factor = self._factorise(schema, design, rows)
        points = points_to_draw(rows, len(design))
        with one_blas_thread():
            if before:
                factor, points = before.factor.merged(factor), np.vstack([before.points, points])
                points = points_to_draw(one_shard(points[:, :1], points[:, 2], points[:, 1]), int(len(points) > 0))
            model = self._model(factor, design, schema, named)
        seed = seed_of(self.random_state)
        params = SamplerParams(self.n_chains, self.n_draws, self.max_draws, seed, threads_of(self.n_jobs))
        try:
            posterior = posterior_of(model, params, must_sample=must_sample)
        except OverflowError:
            raise InputError("bayesian.prior_too_far") from None
        if isinstance(posterior, SampledPosterior) and not posterior.converged:
            verdict = convergence_message(posterior)
            warn(ConvergenceWarning(verdict.key, **verdict.fields), stacklevel=4)
        return BayesianFit(design, model, posterior, points, seed)

    def _model(self, factor: QRFactor, design: Design, schema: Schema, named: dict[int, Distribution]) -> BayesianModel:
        """A term's prior is the one in `priors`, or else from `prior_from`, or else weakly informative."""
        term_priors, noise = weak_priors(factor, design.levels != VALUE, intercept=self.fit_intercept)
        joint_rows = np.empty((0, len(term_priors) + 1))
        if self.prior_from is not None:
            borrowed, joint_rows = prior_from_model(self.prior_from, self.prior_weight, design, schema, named)
            named = named | borrowed
        if 0 not in named:
            joint_rows = np.vstack([joint_rows, np.r_[1, factor.means] / term_priors[0].scale])
        if self.noise is not None:
            is_known = not isinstance(self.noise, priors.Prior)
            noise = Distribution(families.KNOWN, scale=float(self.noise)) if is_known else _distribution_of(self.noise)
        chosen = tuple(named.get(term, prior) for term, prior in enumerate(term_priors))
        model = BayesianModel(factor, bool(self.fit_intercept), chosen, joint_rows, noise)
        if (term := model.undetermined_term()) is not None:
            raise InputError("bayesian.undetermined", term=["intercept", *design_names(design, schema)][term])
        if not model.has_enough_rows():
            raise InputError("bayesian.too_few_rows", rows=factor.total)
        return model


def _distribution_of(prior: priors.Prior) -> Distribution:
    numbers = vars(prior)
    shape = numbers.get("df", numbers.get("a", 1.0))
    return Distribution(_FAMILIES[type(prior)], numbers.get("loc", 0.0), numbers.get("scale", 1.0), shape)


def _priors_by_term(
    by_name: Mapping[str, Any], design: Design, schema: Schema, intercept: bool, ignore_absent: bool
) -> dict[int, Distribution]:
    """The named priors by term. A category's name stands for each of its levels that isn't named itself."""
    names = design_names(design, schema)
    terms: dict[str, list[int]] = {"intercept": [0]} if intercept else {}
    terms |= {
        feature.name: (1 + np.flatnonzero(design.features == position)).tolist()
        for position, feature in enumerate(schema.features)
    }
    terms |= {name: [1 + column] for column, name in enumerate(names)}
    term_priors = {} if intercept else {0: ABSENT_INTERCEPT}
    for name in sorted(by_name, key=names.__contains__):
        if name in terms:
            term_priors |= dict.fromkeys(terms[name], _distribution_of(by_name[name]))
        elif any(name.startswith(f"{column.name}=") for column in schema.columns if column.levels):
            # A fold or a first batch may lack a level, so this can't be an error.
            warn(HaoguaWarning("bayesian.absent_level", name=name), stacklevel=5)
        elif not ignore_absent:
            raise InputError("bayesian.unknown_term", name=name, terms=list(terms))
    return term_priors
