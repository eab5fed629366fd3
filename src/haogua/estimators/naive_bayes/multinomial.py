"""Multinomial naive Bayes."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import Tags

from haogua.algorithms.arrays import Floats, Matrix, require
from haogua.algorithms.data.design import Design
from haogua.algorithms.naive_bayes.multinomial import (
    MultinomialFit,
    joint_logs,
    log_posterior_odds,
    multinomial_posterior,
    places_among,
    term_counts,
    terms_of,
    totals_by_class,
)
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import FLAG, Allowed, real
from haogua.estimators.base.points import floats_or_nan
from haogua.estimators.naive_bayes.batches import Batch, CountsInBatches, Earlier, check_size
from haogua.explain.base.design import design_names
from haogua.explain.naive_bayes.multinomial import explain_multinomial, explain_terms
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema

_MIN_ALPHA = 1e-10
_MAX_COUNT = 1e100


class MultinomialNB(CountsInBatches[MultinomialFit]):
    """Naive Bayes for counts, such as those of words in documents. Sparse matrices stay sparse.

    Each number column is a term to count, and so is each level of a category. A missing cell counts as 0. For
    measurements such as an age or a price, use `NaiveBayes`.

    Parameters
    ----------
    alpha : float, or one for each term
        Additive smoothing of each term's count in each class. 1 is Laplace smoothing, and 0 maximum likelihood.
    force_alpha : bool
        If False, an alpha below 1e-10 is raised to that.
    fit_prior : bool
        Whether the prior is the classes' shares of the rows. If not, it is uniform.
    class_prior : list or None
        The prior probabilities, in the order of `classes_`, whatever `fit_prior` is.
    categorical : names, positions or a mask
        Number columns to take as categories.
    """

    state_type = MultinomialFit
    _allowed: ClassVar[dict[str, Allowed]] = {
        "alpha": real("[0, 1e100]")
        | Allowed(lambda value: floats_or_nan(value).ndim == 1, Phrase("naive_bayes.alphas")),
        "force_alpha": FLAG,
        "fit_prior": FLAG,
    }

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        categorical: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def class_count_(self) -> Floats:
        return self._learned.state.classes

    @property
    def class_log_prior_(self) -> Floats:
        return self._learned.state.log_prior

    @property
    def feature_count_(self) -> Floats:
        """Each term's total in each class, of shape (classes, terms)."""
        return self._learned.state.counts

    @property
    def feature_log_prob_(self) -> Floats:
        """ln P(term | class), of shape (classes, terms)."""
        return self._learned.state.log_shares

    @property
    def term_names_(self) -> list[str]:
        """The columns of `feature_count_`: `price` for a column of counts, and `colour=green` for a level."""
        return design_names(self._learned.state.terms, self.schema_)

    @lazy_on_dask
    def predict_joint_log_proba(self, X: Any) -> Floats:
        """ln P(class) + Σ count · ln P(term | class), for each row and class."""
        model = self._learned.state
        logs, zeros = joint_logs(model, _counts_of(self._encode(X), model.terms))
        return np.where(zeros > 0, -np.inf, logs)

    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`, which stays finite where that underflows, as on long documents."""
        model = self._learned.state
        return np.asarray(log_softmax(log_posterior_odds(model, _counts_of(self._encode(X), model.terms)), axis=1))

    def explain(self) -> Working:
        """Show the prior, and the terms that most set each class apart."""
        return explain_multinomial(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show how each of a row's terms weighs between its two most probable classes."""
        table, model = self._encode_row(row), self._learned.state
        counts = _counts_of(table, model.terms)
        counts = counts if isinstance(counts, np.ndarray) else counts.toarray()
        return explain_terms(model, counts, table.schema, self._target)

    def _counts_rows(self) -> bool:
        return False  # weights are set against alpha, as in scikit-learn

    def _count(self, batch: Batch, earlier: Earlier[MultinomialFit] | None) -> MultinomialFit:
        table, target, y, weights = batch
        terms, n_classes = _terms_for(table.schema), len(target.labels)
        if not len(terms):
            raise InputError("naive_bayes.nothing_to_count")
        check_size(n_classes, len(terms))
        classes = np.bincount(y.astype(np.intp), weights, n_classes).astype(np.float64)
        counts = totals_by_class(_counts_of(table, terms), y, weights, n_classes)
        if earlier:
            places = places_among(earlier.state.terms, terms, earlier.feature_places)
            classes[earlier.class_places] += earlier.state.classes
            counts[np.ix_(earlier.class_places, places[places >= 0])] += earlier.state.counts[:, places >= 0]
        return MultinomialFit(terms, classes, counts, self._alphas(len(terms)), self._prior(classes))

    def _alphas(self, n_terms: int) -> Floats:
        alphas = floats_or_nan(self.alpha)
        if alphas.shape not in ((), (n_terms,)) or not ((alphas >= 0) & (alphas <= _MAX_COUNT)).all():
            raise InputError("naive_bayes.bad_alphas", count=n_terms)
        return np.full(n_terms, np.maximum(alphas, 0.0 if self.force_alpha else _MIN_ALPHA))

    def _prior(self, classes: Floats) -> Floats:
        if self.class_prior is None:
            return classes / classes.sum() if self.fit_prior else np.full(len(classes), 1 / len(classes))
        prior = floats_or_nan(self.class_prior)
        if prior.shape != classes.shape or not (np.isfinite(prior) & (prior >= 0)).all() or not prior.any():
            raise InputError("naive_bayes.bad_prior", count=len(classes))
        return prior

    def _check_state(self, learned: Learned[MultinomialFit]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))
        terms, expected = learned.state.terms, _terms_for(learned.schema)
        require(np.array_equal([terms.features, terms.levels], [expected.features, expected.levels]), "terms")

    def _predict_proba(self, table: Encoded) -> Floats:
        model = self._learned.state
        return multinomial_posterior(model, _counts_of(table, model.terms))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on scikit-learn's benchmark of measurements, which aren't counts
        return tags


def _terms_for(schema: Schema) -> Design:
    """Of a date only the parts that are categories, such as its month, can be counted."""
    columns = [feature.column for feature in schema.features]
    is_count = [own.kind in ("number", "boolean", "duration", "text") and own.date_features is None for own in columns]
    return terms_of(schema.level_counts, np.array(is_count))


def _with_positive_scores(table: Encoded) -> Matrix:
    """A score of free text counts for its class by as much as it is above 0."""
    if not table.schema.text_positions:
        return table.values
    return np.where([own.column.kind == "text" for own in table.schema.features], table.values.clip(0), table.values)


def _counts_of(table: Encoded, terms: Design) -> Any:
    counts = term_counts(terms, _with_positive_scores(table)) if table.sparse is None else table.sparse
    cells = counts if isinstance(counts, np.ndarray) else counts.data

    def first_column(is_bad: Any) -> str:
        return table.schema.features[int(terms.features[is_bad.nonzero()[1][0]])].name

    if cells.min(initial=0) < 0:
        raise InputError("naive_bayes.negative_count", column=first_column(counts < 0))
    if cells.max(initial=0) > _MAX_COUNT:
        raise InputError("naive_bayes.huge_count", column=first_column(counts > _MAX_COUNT))
    return counts
