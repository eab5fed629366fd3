"""The base classes of estimators that learn from a target: its encoding, sample weights, `predict` and `score`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.metaestimators import available_if

from haogua.algorithms.arrays import Floats, require
from haogua.distributed.extra import is_collection, require_extra
from haogua.distributed.sharding import is_partitioned
from haogua.errors import InputError, warn
from haogua.estimators.base.estimator import (
    DecisionThreshold,
    Distributable,
    Estimator,
    Learned,
    State,
    map_fitted_state,
)
from haogua.estimators.base.groups import encode_groups, encode_times
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.shap_explanation import as_explanation, require_shap
from haogua.estimators.base.text import Labels, with_text_features
from haogua.estimators.base.training import RowMetadata, Training
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.frames import as_column
from haogua.tables.levels import match_levels
from haogua.tables.summary.record import PredictionKind
from haogua.tables.target import (
    Target,
    class_weights,
    encode_classes,
    encode_like,
    encode_numbers,
    row_offsets,
    row_weights,
)


class Supervised(Estimator[State]):
    @abstractmethod
    def _learn(self, training: Training) -> State: ...

    @abstractmethod
    def _encode_target(self, y: Any, name: str | None) -> tuple[Target, Floats]: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table as it is: text categories, dates and missing cells need no preparing.

        A `sample_weight` of 2 means the row twice.
        """
        if isinstance(self, Distributable) and is_partitioned(X):
            if y is None:
                raise InputError("table.no_target", model=type(self).__name__)
            return self._fit_sharded(X, y, sample_weight)
        training = self._training(X, y, sample_weight)
        return self._keep_for(X, training, self._learn(training))

    @available_if(lambda model: hasattr(model, "contributions"))  # type: ignore[untyped-decorator]
    def shap_values(self, X: Any) -> Any:
        """`contributions` as a `shap.Explanation`, with the columns' names and cells, for the plots of shap."""
        require_shap()
        table = self._encode(X)
        return as_explanation(self.contributions(table), table, self._target)

    def _keep_for(self, X: Any, training: Training, state: State) -> Self:
        return self._keep(Learned(training.table.schema, training.target, state))._summarise(X, training.table)

    def _training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, times: Any = None, offset: Any = None
    ) -> Training:
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight, groups=groups, times=times, offset=offset)
        table = self._encode_to_fit(X)
        target, codes = self._encode_target(*self._target_column(y, table.n_rows))
        weights = row_weights(sample_weight, len(codes))
        if target.labels:
            target = target.with_default_positive(np.bincount(codes.astype(np.intp), weights).astype(np.float64))
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            weights *= class_weights(class_weight, target, codes, weights)
        if not isinstance(X, Encoded):  # an ensemble passes its members codes
            groups = None if groups is None else encode_groups(groups, table, codes, has_classes=bool(target.labels))
            times = None if times is None else encode_times(times, table.n_rows)
        labels = Labels(target, codes, groups, times)
        table = with_text_features(table, weights, labels, again=not isinstance(X, Encoded))
        rows = self._rows_to_learn(table, RowMetadata(weights, groups, times, row_offsets(offset, table.n_rows)))
        return Training(rows.table, rows.metadata, rows.kept, target, codes if rows.kept.all() else codes[rows.kept])

    @property
    def _has_offsets(self) -> bool:
        """Whether the fit had offsets. Without them, predictions are then not on the scale of the target."""
        return False

    def _score(self, in_memory: Callable[..., float], X: Any, y: Any, sample_weight: Any) -> float:
        if self._has_offsets:
            raise InputError("table.score_needs_offset")
        if not is_collection(X):
            refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
            return float(in_memory(X, y, sample_weight))
        require_extra()
        from haogua.distributed.scores import score

        return score(self, X, y, sample_weight, has_classes=bool(self._target.labels))

    @property
    def target_name_(self) -> str | None:
        return self._target.name

    @property
    def _target(self) -> Target:
        target = self._learned.target
        assert target is not None
        return target

    def _known_target(self, y: Any, n_rows: int) -> Floats:
        """Encode new rows' targets as in training: numbers, or class codes with NaN for an unknown class."""
        return encode_like(self._target, self._target_column(y, n_rows)[0])

    def _target_column(self, y: Any, n_rows: int) -> tuple[Any, str | None]:
        if y is None:
            raise InputError("table.no_target", model=type(self).__name__)
        column = as_column(y)
        if column.shape == (n_rows, 1):
            warn(DataConversionWarning(Phrase("table.column_vector").say()), stacklevel=3)
            column = column[:, 0]
        if column.shape != (n_rows,):
            raise InputError("table.target_shape", rows=n_rows, shape=str(column.shape))
        name = getattr(y, "name", None)
        return column, None if name in (None, "") else str(name)


class HoldsOutRows(Supervised[State]):
    """A mixin for supervised models that may hold out training rows for validation, or whose members may."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Learn from a table as it is. A `sample_weight` of 2 means the row twice.

        Where rows are held out, as to stop early or to choose a penalty, those with one value of `groups` are held out
        together. By default the groups are found: by a column such as a customer's id, or as duplicates and
        near-duplicates. With `times`, dates or numbers, the held-out rows are the later ones.
        """
        if groups is None and times is None:
            return super().fit(X, y, sample_weight)
        if is_partitioned(X):
            raise InputError("folds.not_on_dask")
        training = self._training(X, y, sample_weight, groups, times)
        return self._keep_for(X, training, self._learn(training))


class Classifier(ClassifierMixin, Supervised[State]):  # type: ignore[misc]
    @abstractmethod
    def _predict_proba(self, table: Encoded) -> Floats: ...

    @property
    def classes_(self) -> NDArray[Any]:
        return self._target.classes

    @property
    def n_classes_(self) -> int:
        return len(self._target.labels)

    @property
    def positive_class_(self) -> Any:
        """The positive class of a binary classifier, which its explanations are about. None for more classes.

        By default it is 1 or True against 0, -1 or False, and among other labels the minority class.
        """
        return None if self._target.positive is None else self._target.labels[self._target.positive]

    def set_positive_class(self, label: object) -> Self:
        """Make `label` the positive class in this fitted model's explanations, and in the file that it is saved to.

        Predictions don't change. `coef_`, `decision_function` and `contributions` stay those of `classes_[1]`.
        """
        labels = self._target.labels
        if len(labels) != 2:
            raise InputError("table.positive_needs_two", count=len(labels))
        if (positive := match_levels([label], labels)[0]) is None:
            raise InputError("evaluation.unknown_positive", label=str(label), classes=list(labels))

        def renamed(model: Classifier[Any]) -> Learned[Any]:
            return replace(model._learned, target=replace(model._target, positive=positive))

        self.learned_ = map_fitted_state(self, renamed).learned_
        return self

    def set_threshold(self, probability: float) -> Self:
        """Make this fitted model predict `positive_class_` wherever its probability is at least `probability`.

        The threshold is saved with the model, and a new `fit` forgets it.
        """
        if (positive := self._target.positive) is None or self._learned.other_targets:
            raise InputError("auto.threshold_needs_two", classes=self.n_classes_)
        if not hasattr(self, "predict_proba"):
            raise InputError("gains.needs_probabilities", model=type(self).__name__)
        if not (isinstance(probability, Real) and 0 < probability < 1):
            raise InputError("gains.bad_threshold", value=str(probability))
        self.learned_ = replace(self._learned, threshold=DecisionThreshold(positive, float(probability)))
        return self

    @property
    def threshold_(self) -> float | None:
        """The probability from which `pos_label_` is predicted, or None if the most probable class is."""
        return self._threshold.probability if self._threshold else None

    @property
    def pos_label_(self) -> Any:
        """The class that `threshold_` is for."""
        return self._target.labels[self._threshold.positive] if self._threshold else None

    @property
    def _threshold(self) -> DecisionThreshold | None:
        return self._learned.threshold

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row, or `pos_label_` wherever its probability reaches a `threshold_`."""
        return self._decide(self.predict_proba(X))

    def _decide(self, proba: Floats) -> NDArray[Any]:
        if (own := self._threshold) is None:
            return np.asarray(self.classes_[proba.argmax(axis=1)])
        return self.classes_[np.where(proba[:, own.positive] >= own.probability, own.positive, 1 - own.positive)]

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        return self._predict_proba(self._encode(X))

    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows whose class is predicted correctly."""
        return self._score(super().score, X, y, sample_weight)

    def restore(self, learned: Learned[State]) -> Self:
        labels = learned.target.labels if learned.target else ()
        require(len(set(labels)) == len(labels) >= 2, "classes")
        if own := learned.threshold:
            require(len(labels) == 2 and own.positive in (0, 1) and 0 < own.probability < 1, "threshold")
        super().restore(learned)
        require(own is None or hasattr(self, "predict_proba"), "threshold")
        return self

    def _encode_target(self, y: Any, name: str | None) -> tuple[Target, Floats]:
        return encode_classes(y, name)

    @property
    def _prediction_kind(self) -> PredictionKind:
        return "probability" if self.n_classes_ == 2 and hasattr(self, "predict_proba") else "class"

    def _prediction_columns(self, X: Any) -> Floats:
        """For each class, its probability or else whether it is predicted."""
        if hasattr(self, "predict_proba"):
            return self.predict_proba(X)
        return np.asarray(self.predict(X)[:, None] == self.classes_, np.float64)


class Regressor(RegressorMixin, Supervised[State]):  # type: ignore[misc]
    @abstractmethod
    def _predict(self, table: Encoded) -> Floats: ...

    @lazy_on_dask
    def predict(self, X: Any) -> Floats:
        """The predicted number for each row."""
        return self._predict(self._encode(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the target's variance that the predictions account for."""
        return self._score(super().score, X, y, sample_weight)

    def restore(self, learned: Learned[State]) -> Self:
        require(learned.target is not None and not learned.target.labels, "target")
        return super().restore(learned)

    def _encode_target(self, y: Any, name: str | None) -> tuple[Target, Floats]:
        return encode_numbers(y, name)

    @property
    def _prediction_kind(self) -> PredictionKind:
        return "number"

    def _prediction_columns(self, X: Any) -> Floats:
        return self.predict(X)[:, None]


def flat_for_two(scores: Floats) -> Floats:
    """The shape of `decision_function`: two classes have one score, and so no second axis."""
    return scores[:, 0] if scores.shape[1] == 1 else scores
