"""Several targets at once, from a 2-D `y`. One model is fitted to each, and their results are stacked."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags

from haogua.algorithms.arrays import require
from haogua.display.blocks import Section
from haogua.display.working import Working
from haogua.distributed.extra import is_collection
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned, OtherTarget
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.frames import as_column, source_of
from haogua.tables.summary.record import without_summaries
from haogua.tables.target import row_weights

Model = TypeVar("Model", bound=type[Any])
_Combine = Callable[[list[Any]], Any]


def _as_columns(parts: list[Any]) -> Any:
    is_mixed = len({part.dtype.kind in "OU" for part in parts}) > 1  # NumPy would turn the numbers into text
    return np.stack(parts, axis=-1, dtype=object if is_mixed else None)


def _first(parts: list[Any]) -> Any:
    return parts[0]


# How results are combined, in scikit-learn's shapes. Any other method or attribute says to use `by_target_`.
_METHODS: dict[str, _Combine] = {"predict": _as_columns, "predict_proba": list, "predict_log_proba": list}
_ATTRIBUTES: dict[str, _Combine] = {
    **dict.fromkeys(("coef_", "intercept_", "alpha_", "n_iter_", "dual_gap_", "n_classes_"), np.array),
    **dict.fromkeys(("feature_importances_", "oob_score_"), lambda parts: np.mean(parts, axis=0)),
    **dict.fromkeys(("coef_names_", "rank_", "singular_", "solver_", "n_samples_fit_"), _first),
    "classes_": list,
    "oob_prediction_": _as_columns,
}
_PER_TARGET_PARAMETERS = ("alpha", "class_weight")


def multi_output(cls: Model) -> Model:
    """A class decorator that lets an estimator for one target take several."""
    for name, combine in _METHODS.items():
        if hasattr(cls, name):
            setattr(cls, name, _method(getattr(cls, name), combine))
    for name, combine in _ATTRIBUTES.items():
        # A row counts as correct only if all its labels are, which the targets' own accuracies don't tell.
        if hasattr(cls, name) and not (name == "oob_score_" and hasattr(cls, "classes_")):
            setattr(cls, name, _attribute(getattr(cls, name), combine))
    if hasattr(cls, "kneighbors"):
        cls.kneighbors = _of_first_target(cls.kneighbors)
    if hasattr(cls, "kneighbors_graph"):
        cls.kneighbors_graph = _of_first_target(cls.kneighbors_graph)
    cls.explain, cls.explain_prediction = _working(cls.explain), _working(cls.explain_prediction)
    cls.fit, cls.restore, cls.__sklearn_tags__ = _fit(cls.fit), _restore(cls.restore), _tags(cls.__sklearn_tags__)
    cls.score = _score(cls.score)
    cls.by_target_, cls.n_outputs_ = property(_by_target), property(lambda model: len(_models(model)))
    return cls


def _by_target(model: Any) -> dict[str | None, Any]:
    """For each target's name, the model that was fitted to it."""
    return {own.target_name_: own for own in _models(model)}


def _has_several(model: Any) -> bool:
    return "learned_" in vars(model) and bool(model.learned_.other_targets)


def _models(model: Any) -> list[Any]:
    if not model._fitted.other_targets:
        return [model]
    records = _split(model.learned_)
    models = _copies(model, len(records))
    for own, record in zip(models, records, strict=True):
        own.learned_ = record
    return models


def _split(learned: Learned[Any]) -> list[Learned[Any]]:
    others = [Learned(own.schema or learned.schema, own.target, own.state) for own in learned.other_targets]
    return [replace(learned, other_targets=()), *others]


def _unfitted(model: Any) -> Any:
    own = copy.copy(model)
    vars(own).pop("learned_", None)
    return own


def _copies(model: Any, count: int) -> list[Any]:
    """An unfitted copy for each target, with that target's entry of any parameter that is a list."""
    copies = [_unfitted(model) for _ in range(count)]
    for name in _PER_TARGET_PARAMETERS:
        if (values := getattr(model, name, None)) is not None and np.ndim(values) == 1:
            if len(values) != count:
                raise InputError("table.one_for_each_target", name=name, given=len(values), targets=count)
            for own, value in zip(copies, values, strict=True):
                setattr(own, name, value)
    return copies


def _target_columns(y: Any) -> dict[str, Any]:
    """The columns of `y` by name, or none if it has fewer than two."""
    if y is None or is_collection(y):
        return {}
    if not hasattr(y, "columns"):
        y = as_column(y)
    if len(y.shape) != 2 or y.shape[1] < 2:
        return {}
    source = source_of(y)
    names = source.names if source.named else [f"y{position}" for position in range(y.shape[1])]
    return {name: source.column(position) for position, name in enumerate(names)}


def _fit(fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fit)
    def wrapper(self: Any, X: Any, y: Any, *arguments: Any, **options: Any) -> Any:
        if not (columns := _target_columns(y)):
            if _has_several(self):  # a warm start has nothing to continue
                return self._keep(fit(_unfitted(self), X, y, *arguments, **options).learned_)
            return fit(self, X, y, *arguments, **options)
        for name, column in columns.items():
            try:
                self._encode_target(column, name)
            except InputError as error:
                raise InputError("table.in_target", name=name, error=error.phrase) from None
        models, records = _copies(self, len(columns)), list[Learned[Any]]()
        if getattr(self, "warm_start", False) and _has_several(self) and self.n_outputs_ == len(columns):
            earlier = self.by_target_
            for model, name in zip(models, columns if columns.keys() == earlier.keys() else earlier, strict=True):
                model.learned_ = earlier[name].learned_
        for model, (name, column) in zip(models, columns.items(), strict=True):
            with without_summaries() if records else nullcontext():
                learned = fit(model, X, column, *arguments, **options).learned_
            records.append(replace(learned, target=replace(learned.target, name=name)))
        others = tuple(
            OtherTarget(own.target, own.state, own.schema if own.schema.text_positions else None)
            for own in records[1:]
            if own.target
        )
        return self._keep(replace(records[0], other_targets=others))

    return wrapper


def _restore(restore: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(restore)
    def wrapper(self: Any, learned: Learned[Any]) -> Any:
        if not learned.other_targets:
            return restore(self, learned)
        records = _split(learned)
        for model, record in zip(_copies(self, len(records)), records, strict=True):
            restore(model, record)
        require(len({own.schema.without_text_features() for own in records}) == 1, "columns of the targets")
        require(len({own.target.name for own in records if own.target}) == len(records), "names of the targets")
        self.learned_ = learned
        return self

    return wrapper


def _method(method: Callable[..., Any], combine: _Combine) -> Callable[..., Any]:
    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not _has_several(self):
            return method(self, X)
        models = _models(self)
        table = models[0]._encode(X)
        return combine([method(model, table) for model in models])

    return wrapper


def _score(score: Callable[..., float]) -> Callable[..., float]:
    @wraps(score)
    def wrapper(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if not _has_several(self):
            return score(self, X, y, sample_weight)
        models, columns = self.by_target_, _target_columns(y)
        if len(columns) != len(models):
            raise InputError("table.all_targets_to_score", names=list(models))
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        truths = [columns[name] for name in models] if columns.keys() == models.keys() else columns.values()
        pairs, table = list(zip(models.values(), truths, strict=True)), _models(self)[0]._encode(X)
        if not is_classifier(self):
            return float(np.mean([score(model, table, truth, sample_weight) for model, truth in pairs]))
        hits = [own._known_target(truth, table.n_rows) == own.predict_proba(table).argmax(1) for own, truth in pairs]
        return float(np.average(np.all(hits, axis=0), weights=row_weights(sample_weight, table.n_rows)))

    return wrapper


def _attribute(attribute: property, combine: _Combine) -> property:
    def get(self: Any) -> Any:
        return combine(list(map(attribute.__get__, _models(self)))) if _has_several(self) else attribute.__get__(self)

    return property(get, doc=attribute.__doc__)


def _of_first_target(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def wrapper(self: Any, *arguments: Any, **options: Any) -> Any:
        # With n_neighbors="cv", each target has its own k.
        is_shared = _has_several(self) and self.n_neighbors != "cv"
        return method(_models(self)[0] if is_shared else self, *arguments, **options)

    return wrapper


def _working(method: Callable[..., Working]) -> Callable[..., Working]:
    @wraps(method)
    def wrapper(self: Any, *arguments: Any, **options: Any) -> Working:
        if not _has_several(self):
            return method(self, *arguments, **options)
        workings = {name: method(model, *arguments, **options) for name, model in self.by_target_.items()}
        sections = [Section(Phrase("table.target_section", name=name), own.blocks) for name, own in workings.items()]
        return Working(next(iter(workings.values())).title, sections)

    return wrapper


def _tags(tags_of: Callable[[Any], Tags]) -> Callable[[Any], Tags]:
    @wraps(tags_of)
    def wrapper(self: Any) -> Tags:
        tags = tags_of(self)
        tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    return wrapper
