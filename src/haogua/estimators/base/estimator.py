"""The base class of all estimators: parameter checks, input encoding and the fitted state.

A family subclasses `Unsupervised`, or `Classifier` or `Regressor` of supervised.py. It names the record that it learns
in `state_type`, and implements `_learn` and a few other hooks. Only these base classes encode tables.
"""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.conformal import HeldOutErrors
from haogua.display.working import Working
from haogua.distributed.extra import is_collection
from haogua.distributed.sharding import EncodingOptions, Sharded, is_partitioned, sharded
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.lazy import lazy_transform_on_dask
from haogua.estimators.base.parameters import SHARED, Allowed
from haogua.estimators.base.summaries import keeps_summary, sharded_summary_for, summary_for, warn_of_mismatches
from haogua.estimators.base.text import with_text_features
from haogua.estimators.base.training import RowMetadata, Unlabelled
from haogua.estimators.base.units import column_spreads, warn_of_units
from haogua.estimators.base.words import explaining_fit, explaining_row
from haogua.estimators.catalogue import CATALOGUE, class_of_kind
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.as_read import as_read
from haogua.tables.date_features import DateStyle
from haogua.tables.encoding import Encoded, encode, encode_to_fit, positions_in
from haogua.tables.frames import as_one_row, is_one_row, source_of
from haogua.tables.matched import Matched
from haogua.tables.schema import Schema
from haogua.tables.sparse import is_sparse
from haogua.tables.summary.record import PredictionKind, Summary
from haogua.tables.target import (
    Target,
    as_row_counts,
    row_weights,
)

State = TypeVar("State")


class SeveralTargetsError(InputError, AttributeError):
    """A method or attribute needs a model of one target. As an `AttributeError`, it makes `hasattr` false."""


@dataclass(frozen=True)
class OtherTarget(Generic[State]):
    target: Target
    state: State
    schema: Schema | None = None
    """Its own, if the table has free text, whose scores differ by target."""


@dataclass(frozen=True)
class DecisionThreshold:
    """Of two classes, the one at position `positive` is predicted wherever its probability reaches `probability`."""

    positive: int
    probability: float


@dataclass(frozen=True)
class Learned(Generic[State]):
    """A model's whole fitted state. A model file holds the estimator's parameters and this record."""

    schema: Schema
    target: Target | None
    state: State
    summary: Summary | None = None
    """None for a member of an ensemble, a model of format 1, and one that was fitted on a sparse matrix."""
    other_targets: tuple[OtherTarget[State], ...] = ()
    """Of several targets, those after the first. See multi_output.py."""
    held_out_errors: HeldOutErrors | None = None
    """For conformal intervals. Only `AutoRegressor` and a regressor that the command has fitted have them."""
    threshold: DecisionThreshold | None = None
    """From `set_threshold`."""


@dataclass(frozen=True)
class HoldsModel:
    """A part of a fitted record that holds another estimator, as an ensemble's member does."""

    model: BaseEstimator


class Estimator(BaseEstimator, Generic[State], ABC):  # type: ignore[misc]
    state_type: ClassVar[type]
    """The record that `_learn` returns."""
    _allowed: ClassVar[dict[str, Allowed]] = {}
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {}
    """Maps a parameter that has no effect at another's default to that other parameter and the values it needs."""
    _keeps_integers_apart: ClassVar[bool] = False
    """Whether integers beyond 2^53 are shifted so that they stay distinct, which suits models that only compare."""
    _date_style: ClassVar[DateStyle] = "circles"
    """How a date is encoded. Ensembles take "calendar", as trees do, and each member derives its features from that."""
    _keeps_sparse: ClassVar[bool] = False
    """Whether the family's methods take a table whose `sparse` is set. For other families it is made dense."""
    _predicts_training_rows: ClassVar[bool] = True
    """Whether the summary records predictions for some training rows. If not, it uses `_held_out_predictions`."""

    learned_: Learned[State]

    def __init_subclass__(cls, **options: Any) -> None:
        """Every family's explanations get the words of any free text, which its own record doesn't know."""
        super().__init_subclass__(**options)
        for name, with_words in ("explain", explaining_fit), ("explain_prediction", explaining_row):
            if inspect.isfunction(vars(cls).get(name)):  # one under `available_if` shows a member's working
                setattr(cls, name, with_words(vars(cls)[name]))

    @abstractmethod
    def explain(self) -> Working:
        """Show how the model was fitted."""

    @abstractmethod
    def _check_state(self, learned: Learned[State]) -> None:
        """Raise ValueError unless the record, which came from a file, is safe to use."""

    def restore(self, learned: Learned[State]) -> Self:
        """Validate a fitted state, as read from a model file, and make it this estimator's."""
        self._check_values()
        learned.schema.check()
        require(not learned.other_targets, "number of targets")
        if learned.target and learned.target.positive is not None:
            require(len(learned.target.labels) == 2 and learned.target.positive in (0, 1), "positive class")
        self._check_state(learned)
        if learned.summary is not None:
            learned.summary.check(learned.schema, count_classes(learned))
        if learned.held_out_errors is not None:
            learned.held_out_errors.check()
        self.learned_ = learned
        return self

    @property
    def schema_(self) -> Schema:
        return self._fitted.schema

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self.schema_.named:
            raise AttributeError("feature_names_in_")
        return np.array(self.schema_.names, object)

    @property
    def _fitted(self) -> Learned[State]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.learned_

    @property
    def _learned(self) -> Learned[State]:
        """The fitted record of a model with at most one target."""
        if (learned := self._fitted).other_targets and learned.target:
            raise SeveralTargetsError("table.several_targets", name=repr(learned.target.name))
        return learned

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of `__init__`, given as its `locals()`, under its own name, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _counts_rows(self) -> bool:
        """Whether weights are compared with row counts, such as a leaf's size, and so need `as_row_counts`."""
        return True

    def _depends_on_units(self) -> bool:
        return not getattr(self, "scale", True)

    def _default(self, name: str) -> Any:
        return inspect.signature(type(self).__init__).parameters[name].default

    def _is_default(self, name: str) -> bool:
        value, default = getattr(self, name), self._default(name)
        return value is None if default is None else np.array_equal(value, default)

    def _check_parameters(self) -> None:
        self._check_values()
        given = self.get_params(deep=False) if self._needs else {}
        for name, (other, needed) in self._needs.items():
            if {name, other} <= given.keys() and not self._is_default(name) and self._is_default(other):
                fields = {"other": other, "default": repr(getattr(self, other)), "needed": needed.description}
                # Not an error, since a search over the other parameter has to give this one to every fit.
                warn(HaoguaWarning("parameter.without_effect", name=name, model=type(self).__name__, **fields), 5)

    def _check_values(self) -> None:
        for name, value in self.get_params(deep=False).items():
            allowed = self._allowed.get(name) or SHARED.get(name)
            if allowed and not allowed.accepts(value):
                fields = {"model": type(self).__name__, "allowed": allowed.description, "value": repr(value)}
                raise InputError("parameter.invalid", name=name, **fields)

    def _encode_to_fit(self, X: Any) -> Encoded:
        self._check_parameters()
        self._refuse_partitioned(X)
        if isinstance(X, Encoded):
            return X if self._keeps_sparse else X.dense()
        categorical = getattr(self, "categorical", None)
        source = source_of(X, keep_sparse=self._keeps_sparse and categorical is None)
        return encode_to_fit(source, categorical, keep_integers_apart=self._keeps_integers_apart)

    def _rows_to_learn(self, table: Encoded, metadata: RowMetadata) -> Unlabelled:
        if not (kept := metadata.weights > 0).any():
            raise InputError("table.zero_weights")
        if self._counts_rows():
            metadata = metadata.with_weights(as_row_counts(metadata.weights))
        if not kept.all():
            table, metadata = table.take(kept), metadata.take(kept)
        table = table.with_date_style(self._date_style)
        if self._depends_on_units() and table.sparse is None:
            warn_of_units(type(self).__name__, table.schema, column_spreads(table.schema, table.values))
        return Unlabelled(table, metadata, kept)

    def _refuse_partitioned(self, X: Any) -> None:
        if is_partitioned(X) and isinstance(self, Distributable):
            raise InputError("distributed.would_collect")
        if is_partitioned(X):
            able = sorted(cls.__name__ for cls in map(class_of_kind, CATALOGUE) if issubclass(cls, Distributable))
            raise InputError("distributed.cannot_fit", model=type(self).__name__, models=able)

    def _encode(self, X: Any) -> Encoded:
        if isinstance(X, Encoded):
            return (X if self._keeps_sparse else X.dense()).like(self.schema_)
        if is_collection(X):
            raise InputError("distributed.would_collect")
        schema, name = self.schema_, type(self).__name__
        is_dict = isinstance(X, Mapping) and not is_sparse(X)  # SciPy's dok_array is one too
        if is_dict and is_one_row([X[own] for own in schema.names if own in X] or list(X.values())):
            X = {key: [cell] for key, cell in X.items() if is_one_row([cell])}  # an unused key may hold a list
        source = source_of(self._as_read(X), keep_sparse=self._keeps_sparse and schema.is_plain)
        table = encode(schema, source, name)
        if source.n_rows > 1 and table.sparse is None:
            warn_of_mismatches(self, Matched(schema, source, positions_in(source, schema, name)), table)
        return table

    def _as_read(self, X: Any) -> Any:
        """A model that the command fitted knows its `--missing` codes and makes its own columns in Python too."""
        if not ((reading := self.__dict__.get("reading_")) and reading.changes_cells) or isinstance(X, Encoded):
            return X
        return as_read(X, self.schema_, reading, type(self).__name__)

    def _encode_row(self, row: Any) -> Encoded:
        """Encode the one row given to `explain_prediction`: a frame, a dict, a pandas Series or a list."""
        table = self._encode(row if isinstance(row, Encoded) else as_one_row(row))
        if table.n_rows != 1:
            raise InputError("table.one_row", rows=table.n_rows)
        return table.dense()

    def _input_names(self, input_features: Any) -> list[str]:
        """The names for `get_feature_names_out` to start from, by scikit-learn's rules."""
        names = self.schema_.names
        given = names if input_features is None else [str(name) for name in input_features]
        if len(given) != len(names) or (self.schema_.named and given != names):
            raise InputError("table.other_input_names", columns=names)
        return given

    def _keep(self, learned: Learned[State]) -> Self:
        self.__dict__.pop("reading_", None)  # how an earlier file was read says nothing about this table
        self.learned_ = learned
        return self

    def _summarise(self, X: Any, table: Encoded) -> Self:
        """Add the summary of the training table, as the last step of a fit. `X` is the table as it was given."""
        if keeps_summary(X) and table.sparse is None:
            self.learned_ = replace(self.learned_, summary=summary_for(self, table))
        return self

    @property
    def _prediction_kind(self) -> PredictionKind | None:
        """The kind of `_prediction_columns`, or None for a model that predicts no target."""
        return None

    def _held_out_predictions(self) -> Floats | None:
        """Out-of-bag or other held-out `_prediction_columns` for the training rows, if the model has them."""
        oob = getattr(self, "oob_decision_function_", getattr(self, "oob_prediction_", None))
        return None if oob is None else np.asarray(oob).reshape(len(oob), -1)

    def __sklearn_is_fitted__(self) -> bool:
        return "learned_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Distributable(Estimator[State]):
    """A mixin for `Unsupervised`, `Classifier` or `Regressor` estimators that can also fit a Dask collection."""

    @abstractmethod
    def _learn_sharded(self, table: Sharded) -> State: ...

    def _fit_sharded(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self._check_parameters()
        asked = EncodingOptions(
            type(self).__name__,
            getattr(self, "categorical", None),
            getattr(self, "class_weight", None),
            isinstance(self, ClassifierMixin),
            self._keeps_integers_apart,
            self._date_style,
            self._counts_rows(),
        )
        with sharded(X, y, sample_weight, asked) as table:
            if self._depends_on_units():
                schema = table.schema
                spreads = table.shards.first(lambda own: column_spreads(schema, own.values))
                warn_of_units(asked.model_name, schema, spreads)
            self._keep(Learned(table.schema, table.target, self._learn_sharded(table)))
            if keeps_summary(X):
                self.learned_ = replace(self.learned_, summary=sharded_summary_for(self, table))
        return self


class Unsupervised(Estimator[State]):
    @abstractmethod
    def _learn(self, rows: Unlabelled) -> State: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table as it is. `y` is ignored, and a `sample_weight` of 2 means the row twice."""
        if isinstance(self, Distributable) and is_partitioned(X):
            return self._fit_sharded(X, None, sample_weight)
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        return self._fit_encoded(X, self._encode_to_fit(X), sample_weight)

    def _fit_encoded(self, X: Any, table: Encoded, sample_weight: Any) -> Self:
        weights = row_weights(sample_weight, table.n_rows)
        rows = self._rows_to_learn(with_text_features(table, weights), RowMetadata(weights))
        return self._keep(Learned(rows.table.schema, None, self._learn(rows)))._summarise(X, rows.table)


@lazy_transform_on_dask
class Projection(TransformerMixin, Estimator[State]):  # type: ignore[misc]
    """A mixin for `Unsupervised`, `Supervised` or `Classifier` estimators that transform rows to new coordinates."""

    @abstractmethod
    def _coordinates(self, table: Encoded) -> Floats: ...

    @abstractmethod
    def _count_coordinates(self) -> int: ...

    def transform(self, X: Any) -> Floats:
        """Each row's coordinates, as an array, or as the frame that `set_output` asks for."""
        return self._coordinates(self._encode(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The class's name in lower case, numbered from 0."""
        self._input_names(input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{number}" for number in range(self._count_coordinates())], object)


def count_classes(learned: Learned[Any]) -> int:
    """The number of classes, or 0 for regression and for a model without a target."""
    return len(learned.target.labels) if learned.target else 0


def map_fitted_state(model: Any, record_of: Callable[[Any], Learned[Any]]) -> Any:
    """Copy a fitted model, replacing the `Learned` record of it and of each nested member by `record_of` that model."""
    if not isinstance(model, Estimator):
        return model

    def changed(value: Any) -> Any:
        if isinstance(value, list | tuple) and any(isinstance(item, HoldsModel) for item in value):
            return type(value)(map(changed, value))
        return (
            replace(value, model=map_fitted_state(value.model, record_of)) if isinstance(value, HoldsModel) else value
        )

    learned, other = record_of(model), copy.copy(model)
    parts = {field.name: changed(getattr(learned.state, field.name)) for field in fields(learned.state)}
    other.learned_ = replace(learned, state=replace(learned.state, **parts))
    return other
