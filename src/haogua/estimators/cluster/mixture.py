"""Gaussian mixture models."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, ClassVar, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import Tags

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.cluster import kmeans
from haogua.algorithms.cluster.assignment import nearest_centres
from haogua.algorithms.cluster.covariance_floor import CovarianceFloor, auto_floor
from haogua.algorithms.cluster.fitted import Clustering, category_columns
from haogua.algorithms.cluster.metrics import KScores
from haogua.algorithms.cluster.mixture import CollapseError, EMParams, MixedRows, Mixture, fit_mixture, m_step
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.sampling import draw_seeds
from haogua.algorithms.runtime.progress import progress_between, progress_part
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.errors import InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.distance import check_arguments
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.points import check_square_memory, learn_points
from haogua.estimators.base.training import Unlabelled
from haogua.estimators.base.units import column_spreads
from haogua.estimators.cluster.base import Clusterer, ClusterResult, counts_to_try
from haogua.estimators.cluster.mixture_starts import carried_over, given_fields, in_order
from haogua.explain.cluster.mixture import explain_mixture, posterior_blocks
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded, encode_to_fit
from haogua.tables.frames import source_of
from haogua.tables.schema import Schema

_MAX_SPREAD_RATIO = 4
_START_ARRAYS = "weights_init", "means_init", "precisions_init"


class GaussianMixture(Clusterer[Mixture]):
    """Models the rows as a mixture of Gaussians, fitted by EM, and gives each row's probability of each component.

    Each component also has a categorical distribution for each category and each boolean column. `means_` and
    `covariances_` are those of the number columns, after any scaling.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" tries 1 to 10, and keeps the number with the lowest BIC.
    covariance_type : "full", "tied", "diag" or "spherical"
        In turn: a matrix for each component, one shared matrix, a diagonal for each, or a single variance for each.
    tol : float
        It stops at a step that changes the mean log-likelihood by less than this.
    reg_covar : float or "auto"
        Added to every variance, so that a component can't collapse to a point. "auto" adds a millionth of the column's
        own, and keeps a component from being much narrower than the step between the column's values.
    max_iter : int
        The maximum number of EM iterations from one start.
    n_init : int
        The number of starts. The result with the highest likelihood is kept.
    init_params : "kmeans", "k-means++", "random_from_data" or "random"
        How rows are first assigned: by k-means, to the nearest of some rows drawn in either way, or at random.
    weights_init, means_init, precisions_init : array or None
        Given starts, laid out as `weights_`, `means_` and `precisions_`. With `means_init` nothing is drawn, and what
        isn't given is estimated from the rows that are nearest to each mean.
    warm_start : bool
        Whether a fitted model continues from its components, in place of any other start.
    verbose, verbose_interval
        They have no effect.
    scale : bool
        Whether to standardise the number columns first, so that their units don't matter.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The model doesn't depend on it.
    random_state : int, generator or None
        The seed of the starts.
    """

    state_type = Clustering[Mixture]
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_components": AUTO | whole(1),
        "covariance_type": one_of("full", "tied", "diag", "spherical"),
        "tol": real("[0, inf)"),
        "reg_covar": AUTO | real("[0, inf)"),
        "max_iter": whole(1),
        "n_init": whole(1),
        "init_params": one_of("kmeans", "k-means++", "random_from_data", "random"),
        **dict.fromkeys(
            _START_ARRAYS,
            NONE
            | Allowed(lambda value: not isinstance(value, str) and hasattr(value, "__len__"), Phrase("cluster.array")),
        ),
        "warm_start": FLAG,
        "verbose_interval": whole(1),
        "scale": FLAG,
    }

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        scale: bool = False,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def weights_(self) -> Floats:
        return self._method.proportions

    @property
    def means_(self) -> Floats:
        return self._method.means

    @property
    def covariances_(self) -> Floats:
        """In scikit-learn's shape for each `covariance_type`."""
        return self._method.shaped(self._method.covariances)

    @property
    def precisions_(self) -> Floats:
        """The inverses of `covariances_`."""
        factors = self._method.precision_factors()
        return self._method.shaped(factors @ factors.swapaxes(1, 2) if factors.ndim == 3 else factors**2)

    @property
    def precisions_cholesky_(self) -> Floats:
        return self._method.shaped(self._method.precision_factors())

    @property
    def converged_(self) -> bool:
        return self._method.converged

    @property
    def n_iter_(self) -> int:
        return len(self._method.likelihoods)

    @property
    def lower_bound_(self) -> float:
        return float(self._method.likelihoods[-1])

    @property
    def lower_bounds_(self) -> Floats:
        """The mean log-likelihood before each step."""
        return self._method.likelihoods

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Random rows, and the component of each. They are in the table's units, with an indicator for each level."""
        design = self._learned.state.design
        check_arguments("sample", {"n_samples": whole(1)}, n_samples=n_samples)
        is_level, is_tick = design.levels >= 0, _ticks(design, self.schema_)
        drawn, labels = self._method.sample(n_samples, _level_counts(design), is_tick, seed_of(self.random_state))
        rows = np.empty((n_samples, len(design)))
        rows[:, ~is_level], rows[:, is_level] = drawn.numbers, drawn.indicators
        return rows * design.scales + design.centres, labels

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Floats:
        """Each row's posterior probability of each component."""
        return self._e_step(self._encode(X))[1]

    @lazy_on_dask
    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood."""
        return self._e_step(self._encode(X))[0]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on these rows. Lower is better."""
        likelihoods = self.score_samples(X)
        return self._method.bic(float(likelihoods.sum()), len(likelihoods))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on these rows. Lower is better."""
        return 2 * (self._method.n_parameters - float(self.score_samples(X).sum()))

    def explain(self) -> Working:
        """Show the components, and how the likelihood rose."""
        return explain_mixture(self._learned.state, self.schema_)

    def _cluster(self, rows: Unlabelled, design: Design, points: Floats) -> ClusterResult[Mixture]:
        mixed, weights, n_threads = _mixed(rows.table, design, points), rows.weights, threads_of(self.n_jobs)
        counts = counts_to_try(self._wanted(rows.table.schema), points, min_k=1)
        if has_matrices := self.covariance_type in ("full", "tied"):
            check_square_memory("cluster.vast_covariances", mixed.numbers.shape[1], 3 * sum(counts))
        if self.reg_covar == "auto":
            floor = auto_floor(mixed.numbers, weights, has_matrices=has_matrices)
        else:
            floor = CovarianceFloor(np.array([float(self.reg_covar)]), np.ones(1))
        params = EMParams(
            self.covariance_type, _level_counts(design), floor, float(self.tol), int(self.max_iter), n_threads
        )
        seeds, views = draw_seeds(seed_of(self.random_state), int(self.n_init)), [points]
        # k-means is dominated by the widest columns, which needn't be those that separate the components.
        spreads = column_spreads(rows.table.schema, rows.table.values)
        if not self.scale and spreads.max() / _MAX_SPREAD_RATIO > spreads[spreads > 0].min(initial=np.inf):
            views.append(learn_points(rows, scale=True)[1])

        def starts(k: int) -> Iterator[Mixture]:
            if self._continues:
                yield carried_over(self._learned.state, design)
                return
            arrays = self.weights_init, in_order(self.means_init, design, rows.table.schema), self.precisions_init
            given = given_fields(*arrays, params.shape, k, mixed.numbers.shape[1])
            if "means" in given and given["means"].size:
                # Each component also gets one row's worth of all the rows, so that none starts empty.
                nearest = np.eye(k)[nearest_centres(mixed.numbers, given["means"], n_threads)]
                yield replace(m_step(mixed, weights, nearest + 1 / weights.sum(), params), **given)
                return
            for seed, view in product(seeds, views):
                yield replace(m_step(mixed, weights, self._draw(view, weights, k, seed), params), **given)

        def fit_from(start: Mixture) -> tuple[float, Mixture]:
            try:
                mixture = fit_mixture(mixed, weights, start, params)
            except CollapseError:
                raise InputError("cluster.collapsed") from None
            return mixture.bic(float((weights * mixture.e_step(mixed, n_threads)[0]).sum()), weights.sum()), mixture

        fits = []
        for number, k in enumerate(counts):
            with progress_part(number, len(counts)):
                fits.append(min(map(fit_from, starts(k)), key=lambda fit: fit[0]))
        choice = KScores(np.array(counts), np.array([bic for bic, _ in fits]))
        best = fits[choice.scores.argmin()][1]
        if not best.converged:
            warn(ConvergenceWarning("cluster.not_converged", steps=self.max_iter), stacklevel=5)
        labels = best.e_step(mixed, n_threads)[1].argmax(axis=1)
        return ClusterResult(labels, len(best.means), best, choice if len(counts) > 1 else None)

    @property
    def _continues(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _wanted(self, schema: Schema) -> int | str:
        """The number of components, which a start settles for "auto"."""
        if not self._continues:
            if self.n_components == "auto" and any(getattr(self, name) is not None for name in _START_ARRAYS):
                raise InputError("cluster.starts_need_count")
            return cast("int | str", self.n_components)
        is_alike = self.n_components in ("auto", self.n_clusters_) and self.covariance_type == self._method.shape
        if not (is_alike and schema == self.schema_):
            raise InputError("cluster.cannot_continue")
        return self.n_clusters_

    def _draw(self, points: Floats, weights: Floats, k: int, seed: int) -> Floats:
        """The first responsibilities."""
        if self.init_params == "random":
            draws = np.random.default_rng(seed).random((len(points), k))
            return np.asarray(draws / draws.sum(axis=1, keepdims=True))
        params = kmeans.KMeansParams(3, seed=seed, n_threads=threads_of(self.n_jobs))
        if self.init_params != "kmeans":
            params = params._replace(n_starts=1, max_iter=0, uses_plus_plus=self.init_params == "k-means++")
        with progress_between(0, 0):  # the steps that count are those of EM
            return np.eye(k)[kmeans.fit_kmeans(points, weights, k, params)[0]]

    def _check_state(self, learned: Learned[Clustering[Mixture]]) -> None:
        state = learned.state
        state.check(learned.schema.level_counts)
        is_tick = _ticks(state.design, learned.schema)
        state.method.check(len(state.sizes), len(state.design) - len(is_tick), is_tick)

    def _e_step(self, table: Encoded) -> tuple[Floats, Floats]:
        mixed = _mixed(table, self._learned.state.design, self._points(table))
        return self._method.e_step(mixed, threads_of(self.n_jobs))

    def _labels(self, table: Encoded) -> Integers:
        return np.asarray(self._e_step(table)[1].argmax(axis=1))

    def _reasons(self, row: Encoded) -> list[Block]:
        return posterior_blocks(self._method, self._e_step(row)[1][0])

    def _encode_to_fit(self, X: Any) -> Encoded:
        if issparse(X):
            raise InputError("cluster.sparse_mixture")
        table = super()._encode_to_fit(X)
        kinds = np.array([column.kind for column in table.schema.columns])
        if isinstance(X, Encoded) or "boolean" not in kinds:
            return table
        # A Gaussian would collapse onto true or onto false.
        return encode_to_fit(source_of(X), np.isin(kinds, ["boolean", "category"]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False  # as in scikit-learn's own mixture
        return tags


def _mixed(table: Encoded, design: Design, points: Floats) -> MixedRows:
    is_level = design.levels >= 0
    is_present = ~np.isnan(table.values[:, design.features[is_level]])
    numbers, indicators = np.ascontiguousarray(points[:, ~is_level]), points[:, is_level] * is_present
    return MixedRows(numbers, indicators, _ticks(design, table.schema))


def _level_counts(design: Design) -> list[int]:
    return [int(own.stop - own.start) for own in category_columns(design)]


def _ticks(design: Design, schema: Schema) -> Flags:
    """For each indicator, whether it is a tick column: the only level of a category that had blanks."""
    return np.asarray((schema.level_counts[design.features] == 1) & (design.fills == 0))[design.levels >= 0]
