"""The selectors' base class, the filter method Relief, and the embedded methods. See also `wrappers`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.data.sampling import stratified_ranks
from haogua.algorithms.feature_selection.fitted import Ranking, select_top
from haogua.algorithms.feature_selection.gain import discretize
from haogua.algorithms.feature_selection.relief import relief
from haogua.display.working import Working
from haogua.errors import quietly
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.lazy import lazy_transform_on_dask
from haogua.estimators.base.parameters import AUTO, NONE, Allowed, count_of, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import HoldsOutRows, Supervised
from haogua.estimators.base.training import Training
from haogua.estimators.catalogue import estimator_class
from haogua.estimators.linear.regression import Lasso
from haogua.explain.feature_selection.selectors import explain_ranking
from haogua.tables.cells import as_coded, cells_of
from haogua.tables.encoding import Encoded, positions_in
from haogua.tables.frames import source_of
from haogua.tables.matched import Matched
from haogua.tables.rebuilding import table_like
from haogua.tables.schema import Schema
from haogua.tables.target import Target, encode_classes, encode_numbers

Selection = TypeVar("Selection", bound=Any)

SELECTOR_PARAMETERS = {
    "task": one_of("auto", "classify", "regress"),
    "n_features_to_select": NONE | whole(1) | real("(0, 1]"),
}

_MAX_CLASS_CODES = 10
_STANDARD_ERRORS = 3
_PAIRS_TO_COMPARE = 10**8
_MIN_QUERY_ROWS = 1000
_MIN_RELATIVE_IMPORTANCE = 0.25


@lazy_transform_on_dask
class Selector(TransformerMixin, Supervised[Selection]):  # type: ignore[misc]
    """Keeps or drops whole columns. A subclass's fitted state must have a `support` mask."""

    _date_style = "calendar"

    task: str
    random_state: Any

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """A flag for each column that is kept, or with `indices` their positions."""
        support = np.array(self._learned.state.support)
        return np.flatnonzero(support) if indices else support

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the kept columns."""
        return np.asarray(np.array(self._input_names(input_features), object)[self.get_support()])

    def transform(self, X: Any) -> Any:
        """The kept columns of `X`, as they are and in its own library."""
        return X.select(self.get_support(indices=True)) if isinstance(X, Encoded) else self._own_columns(X)

    def _own_columns(self, X: Any) -> Any:
        X = self._as_read(X)
        schema, source, kept = self.schema_, source_of(X), self.get_support(indices=True).tolist()
        table = Matched(schema, source, positions_in(source, schema, type(self).__name__))
        # Encode only to reject values that no model could use. An unseen category is for the next step to report.
        if numbers := [at for at in kept if schema.columns[at].kind not in ("category", "text")]:
            table.encoded(numbers)
        if type(X) is np.ndarray:
            return X[:, kept]
        return table_like(X, {schema.names[position]: table.column(position) for position in kept})

    def _task(self) -> str:
        return self.task

    def _encode_target(self, y: Any, name: str | None) -> tuple[Target, Floats]:
        task = self._task()
        if task == "auto":
            task = "classify" if _are_classes(as_coded(cells_of(y, "y")).distinct, len(y)) else "regress"
        return encode_classes(y, name) if task == "classify" else encode_numbers(y, name)

    def _check_state(self, learned: Learned[Selection]) -> None:
        learned.state.check(len(learned.schema.columns))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _are_classes(distinct: Sequence[Any], n_rows: int) -> bool:
    """Whether a target looks like class labels: text, or a few integers that repeat."""
    if not all(isinstance(value, int | float | np.number) for value in distinct):
        return True
    is_few = 2 <= len(distinct) <= max(2, min(_MAX_CLASS_CODES, n_rows // 2))
    return is_few and all(float(value).is_integer() for value in distinct)


class _Ranker(Selector[Ranking]):
    state_type = Ranking
    _allowed: ClassVar[dict[str, Allowed]] = {**SELECTOR_PARAMETERS, "threshold": NONE | real("(-inf, inf)")}

    n_features_to_select: float | None
    threshold: float | None
    n_jobs: int | None

    def explain(self) -> Working:
        """Show each column's score, and why it was kept or dropped."""
        return explain_ranking(self._learned.state, self.schema_)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's score."""
        return self._learned.state.scores

    def _ranking(self, method: Any, scores: Floats, passes: Flags, training: Training) -> Ranking:
        count = None if self.n_features_to_select is None else int(count_of(self.n_features_to_select, len(scores)))
        support, rule = select_top(scores, passes, self.threshold, count)
        return Ranking(method, scores, support, rule, {}, len(training.y))


class Relief(_Ranker):
    """ReliefF: keeps the columns that separate a row from its nearest misses, but not from its nearest hits.

    It detects interactions between columns. A numeric target is cut into classes at its quartiles.

    Parameters
    ----------
    n_features_to_select : int, float or None
        How many columns to keep, or what fraction. By default, those that score three standard errors above 0, once
        the classes are balanced.
    n_neighbors : int
        How many hits, and how many misses in each other class. 1 is the original Relief.
    threshold : float or None
        The minimum score to keep, in place of the default rule.
    n_samples : int, "auto" or None
        How many rows look for neighbours. "auto" is all of up to 10,000, and then fewer, down to 1,000. None is all.
    task : "auto", "classify" or "regress"
        "auto" classifies if the target is text, or up to ten integers that repeat.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads. The default is all usable cores. The result doesn't depend on it.
    random_state : int, generator or None
        The seed, used only when rows are sampled.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_Ranker._allowed,
        "n_neighbors": whole(1),
        "n_samples": NONE | AUTO | whole(1),
    }

    n_neighbors: int
    n_samples: int | str | None

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        n_neighbors: int = 10,
        threshold: float | None = None,
        n_samples: int | str | None = "auto",
        task: str = "auto",
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _learn(self, training: Training) -> Ranking:
        table, queries, has_classes = training.table, self._query_rows(training.y), bool(training.target.labels)
        # RReliefF seeks no misses for a number, and scores 0 for a category on which all near rows agree.
        labels = discretize(training.y, training.weights, is_category=has_classes)
        data = table.values, table.schema.level_counts, labels, training.weights
        found = relief(*data, queries, self.n_neighbors, threads_of(self.n_jobs))
        best = _best_features(found.misses - found.hits, table.schema)
        hits, misses, balanced, errors = (figures[best] for figures in found)
        details = {"near_miss": misses, "near_hit": hits, "evened_score": balanced, "standard_error": errors}
        method = "relief" if has_classes else "relief_numbers"
        is_significant = balanced > _STANDARD_ERRORS * errors + 1e-12
        return replace(
            self._ranking(method, misses - hits, is_significant, training), details=details, rows=len(queries)
        )

    def _query_rows(self, y: Floats) -> Integers:
        count = max(_MIN_QUERY_ROWS, _PAIRS_TO_COMPARE // len(y)) if isinstance(self.n_samples, str) else self.n_samples
        if count is None or count >= len(y):
            return np.arange(len(y))
        places = ((np.arange(count) + 0.5) * len(y) / count).astype(np.int64)
        return np.argsort(stratified_ranks(y, seed_of(self.random_state)))[places]


def _best_features(scores: Floats, schema: Schema) -> list[int]:
    """For each column, its highest-scoring feature. A date or free text has several."""
    best = {schema.features[feature].source: int(feature) for feature in np.argsort(scores, kind="stable")}
    return [best[source] for source in range(len(schema.columns))]


class EmbeddedSelector(HoldsOutRows[Ranking], _Ranker):
    """Keeps the columns that a lasso or a random forest uses.

    Parameters
    ----------
    method : "lasso" or "forest"
        The lasso is fitted to standardised columns, at the largest penalty whose cross-validated error is within one
        standard error of the best. For classes it is fitted one-vs-rest, to 0/1 indicators.
    n_features_to_select : int, float or None
        How many columns to keep, or what fraction. By default the lasso keeps those with non-zero coefficients, and
        the forest those with over a quarter of the mean importance.
    threshold : float or None
        The minimum share of the importance to keep, in place of the default rule.
    task, categorical, n_jobs, random_state
        As for `Relief`.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_Ranker._allowed, "method": one_of("lasso", "forest")}

    method: str

    def __init__(
        self,
        method: str = "lasso",
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = None,
        task: str = "auto",
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def _learn(self, training: Training) -> Ranking:
        shared: dict[str, Any] = {"n_jobs": self.n_jobs, "random_state": seed_of(self.random_state)}
        if self.method == "lasso":
            sizes = _lasso_effects(training, Lasso("cv_1se", scale=True, **shared))
            if self.n_features_to_select is not None and sizes.min() == 0:
                # Columns with zero coefficients still need an order, which a far weaker penalty gives.
                looser = _lasso_effects(training, Lasso(1e-4 * float(training.y.std()), scale=True, **shared))
                sizes += 1e-9 * looser
            return self._ranking("lasso", sizes / (sizes.sum() or 1.0), sizes > 0, training)
        has_classes = bool(training.target.labels)
        forest = estimator_class("RandomForestClassifier" if has_classes else "RandomForestRegressor")(**shared)
        shares = forest.fit(training.table, training.y, training.weights).feature_importances_
        return self._ranking("forest", shares, shares > _MIN_RELATIVE_IMPORTANCE / len(shares), training)


def _lasso_effects(training: Training, lasso: Lasso) -> Floats:
    """For each column, the sum of its absolute standardised coefficients."""
    schema, n_classes = training.table.schema, len(training.target.labels)
    targets = [training.y] if n_classes <= 2 else [(training.y == label) * 1.0 for label in range(n_classes)]
    effects, metadata = np.zeros(len(schema.columns)), training.metadata
    with quietly():
        for target in targets:
            lasso.fit(training.table, target, metadata.weights, groups=metadata.groups, times=metadata.times)
            fit = lasso.learned_.state
            assert fit.factor is not None  # the table is dense
            sizes, own = np.abs(fit.terms[1:]) * fit.factor.deviations[:-1], lasso.schema_
            effects += own.sum_by_column(np.bincount(fit.design.features, sizes, len(own.features)).astype(float))
    return effects
