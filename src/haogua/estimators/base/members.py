"""Fitting and querying a meta-estimator's members: haogua estimators, Pipelines or any scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from haogua.algorithms.arrays import Floats, Integers, require
from haogua.algorithms.data.design import Design, learn_design, learn_sparse_design
from haogua.algorithms.data.frequency_weights import frequency_counts
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.design import matrix_of
from haogua.estimators.base.estimator import Estimator, HoldsModel
from haogua.estimators.base.parameters import Allowed
from haogua.estimators.base.supervised import Classifier, Regressor
from haogua.estimators.base.training import RowMetadata
from haogua.phrases import Phrase
from haogua.tables.decoding import decoded
from haogua.tables.encoding import Encoded
from haogua.tables.schema import Schema
from haogua.tables.summary.record import without_summaries
from haogua.tables.target import Target, as_row_counts
from haogua.validation.folds import fit_arguments


def _estimator_of_kind(is_kind: Callable[[Any], bool], phrase: Phrase) -> Allowed:
    return Allowed(lambda it: hasattr(it, "__sklearn_tags__") and not isinstance(it, type) and is_kind(it), phrase)


A_CLASSIFIER = _estimator_of_kind(is_classifier, Phrase("ensemble_members.a_classifier"))
A_REGRESSOR = _estimator_of_kind(is_regressor, Phrase("ensemble_members.a_regressor"))


@dataclass(frozen=True)
class Member(HoldsModel):
    design: Design | None = None
    """For another library's estimator, whose input is one-hot encoded and mean-imputed."""
    takes_csr: bool = False
    """For a Pipeline or another library's estimator that was fitted on a sparse matrix. Some refuse one otherwise."""

    def table_for(self, table: Encoded) -> Any:
        if self.takes_csr and table.sparse is not None:
            return _with_narrow_indices(table.sparse)
        if self.design is not None:
            return matrix_of(table, self.design)
        return table if _takes_encoded(self.model) else decoded(table)

    def call(self, method: str, table: Encoded) -> Any:
        return getattr(self.model, method)(self.table_for(table))

    def explain(self, row: Encoded | None = None) -> Working | None:
        """The model's explanation of its fit, or of its prediction for `row`. None if it has no such method."""
        if row is None:
            return self.model.explain() if hasattr(self.model, "explain") else None
        return self.call("explain_prediction", row) if hasattr(self.model, "explain_prediction") else None

    def outputs(self, table: Encoded, target: Target, *, as_votes: bool = False) -> Floats:
        """Probabilities for all of the target's classes, even any it never saw, or one column for regression."""
        if not target.labels:
            return np.asarray(self.call("predict", table), np.float64).reshape(-1, 1)
        predictions = np.zeros((table.n_rows, len(target.labels)))
        if as_votes or not hasattr(self.model, "predict_proba"):
            predictions[np.arange(len(predictions)), self.codes(table, target)] = 1
        else:
            predictions[:, np.searchsorted(target.classes, self.model.classes_)] = self.call("predict_proba", table)
        return predictions

    def codes(self, table: Encoded, target: Target) -> NDArray[np.intp]:
        """The position of each row's predicted class."""
        predicted = self.call("predict", table)
        codes: NDArray[np.intp] = np.argmax([predicted == label for label in target.classes], axis=0)
        return codes

    def check(self, schema: Schema, target: Target | None) -> None:
        last = self.model[-1] if isinstance(self.model, Pipeline) else self.model
        labels = list(target.labels if target else ())
        require(self.design is None and isinstance(last, Classifier if labels else Regressor), "kind of a member")
        if _takes_encoded(self.model):
            require(self.model.schema_.with_calendar_parts() == schema, "columns of a member")
        require(labels == sorted(labels) and (not labels or set(last.classes_.tolist()) <= set(labels)), "classes")


def is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2


def takes_weights(estimator: Any) -> bool:
    return not isinstance(estimator, Pipeline) and bool(has_fit_parameter(estimator, "sample_weight"))


def keeps_sparse(estimator: Any) -> bool:
    """Whether it can fit a sparse table without making it dense."""
    if isinstance(estimator, Estimator):
        return estimator._keeps_sparse and _takes_encoded(estimator)
    if not hasattr(estimator, "__sklearn_tags__"):  # None, "drop" or "passthrough"
        return False
    if isinstance(estimator, Pipeline) and not keeps_sparse(estimator.steps[0][1]):
        return False
    return bool(get_tags(estimator).input_tags.sparse)


def frequencies_of(table: Encoded, y: Floats, weights: Floats) -> Integers | None:
    """`frequency_counts`. Equal rows of a sparse table are known by their equal random projections."""
    if table.sparse is None:
        return frequency_counts(table.values, y, weights)
    directions = np.random.default_rng(0).random((table.sparse.shape[1], 2))
    return frequency_counts(table.sparse @ directions, y, weights)


def fit_member(
    estimator: Any, table: Encoded, target: Target, y: Floats, metadata: RowMetadata, seed: int, n_threads: int
) -> Member:
    """Fit a clone of `estimator`, with this seed and this many threads where it has none of its own.

    An estimator without `sample_weight` gets each row repeated by its weight, which must then be an integer.
    """
    model, defaults = clone(estimator), {"random_state": seed, "n_jobs": n_threads}
    is_ours = isinstance(model[-1] if isinstance(model, Pipeline) else model, Estimator)
    unset = [name for name, value in model.get_params().items() if value is None]
    inherited = {name: defaults[own] for name in unset if (own := name.rpartition("__")[2]) in defaults}
    inherited = {name: value for name, value in inherited.items() if is_ours or name.endswith("random_state")}
    model.set_params(**inherited)

    weights = metadata.weights if takes_weights(model) else as_row_counts(metadata.weights)
    weight_argument = {} if (weights == 1).all() else {"sample_weight": weights}
    if weight_argument and not takes_weights(model):
        if (weights % 1).any() or weights.mean() > 100:
            raise InputError("ensemble_members.takes_no_weights", model=type(model).__name__)
        rows, weight_argument = np.repeat(np.arange(len(y)), weights.astype(np.intp)), {}
        table, y, metadata, weights = table.take(rows), y[rows], metadata.take(rows), np.ones(len(rows))
    design = None
    if not isinstance(model, Estimator | Pipeline) and not _takes_as_it_is(model, table.schema):
        if table.sparse is None:
            design = learn_design(table.values, table.schema.level_counts, weights, scale=False)
        else:
            design = learn_sparse_design(table.sparse, weights, scale=False)
    member = Member(
        model, design, table.sparse is not None and not isinstance(model, Estimator) and keeps_sparse(model)
    )
    labels = target.classes[y.astype(np.intp)] if target.labels else y
    groups_and_times = fit_arguments(model, metadata.groups, metadata.times) if is_ours else {}
    with without_summaries():
        model.fit(member.table_for(table), labels, **weight_argument, **groups_and_times)
    if isinstance(model, Classifier) and target.positive is not None:
        model.set_positive_class(target.labels[target.positive])
    model.set_params(**{name: None for name in inherited if name.endswith("n_jobs")})
    return member


def _with_narrow_indices(csr: Any) -> Any:
    """A copy, which the member may write to, with the 32-bit indices that many of scikit-learn's models need."""
    index = np.int32 if max(csr.nnz, *csr.shape) < 2**31 else np.int64
    return type(csr)((csr.data.copy(), csr.indices.astype(index), csr.indptr.astype(index)), csr.shape)


def _takes_encoded(model: Any) -> bool:
    """Whether it accepts an encoded table. One with its own `categorical` needs the original values."""
    return isinstance(model, Estimator) and getattr(model, "categorical", None) is None


def _takes_as_it_is(model: Any, schema: Schema) -> bool:
    return schema.is_plain and bool(get_tags(model).input_tags.allow_nan)
