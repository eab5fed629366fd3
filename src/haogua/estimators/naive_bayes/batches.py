"""The base class of the naive Bayes models, whose counts add up over batches of rows."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from haogua.algorithms.arrays import Floats, Integers
from haogua.errors import InputError
from haogua.estimators.base.estimator import Learned, State, count_classes
from haogua.estimators.base.summaries import grown_summary_for
from haogua.estimators.base.supervised import Classifier
from haogua.estimators.base.text import Labels, with_text_features
from haogua.estimators.base.training import Training
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import Encoded
from haogua.tables.levels import match_levels
from haogua.tables.schema import Column, Schema
from haogua.tables.target import Target, row_weights

_MAX_COUNTS = 100_000_000


class Batch(NamedTuple):
    table: Encoded
    target: Target
    y: Floats
    weights: Floats


@dataclass(frozen=True)
class Earlier(Generic[State]):
    """What earlier batches gave, and the new index of each of their classes and features (-1 if it was all missing)."""

    state: State
    class_places: Integers
    feature_places: Integers


class CountsInBatches(Classifier[State]):
    _date_style = "indicators"
    _keeps_sparse = True

    @abstractmethod
    def _count(self, batch: Batch, earlier: Earlier[State] | None) -> State: ...

    @property
    @abstractmethod
    def class_count_(self) -> Floats:
        """The total weight of each class's rows."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, to the same effect as fitting on all of them at once.

        They may bring new levels and classes. `classes` is needed only if the first rows are all of one class, or if
        a parameter is given for classes that they lack. Weights are counts of rows, and are never rescaled. The first
        dates of a column fix which of its cycles are used, so give a batch that spans them. Free text, too, is read
        by the words of the first batch.
        """
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        known = vars(self).get("learned_")
        table = (
            self._encode_to_fit(X).with_date_style(self._date_style) if known is None else self._encode_more(X, known)
        )
        column, name = self._target_column(y, table.n_rows)
        labels = [*(self._target.labels if known else ()), *(() if classes is None else classes)]
        target, codes = self._encode_target(np.array([*column, *labels], object), name)
        weights = row_weights(sample_weight, table.n_rows)
        earlier = None
        if known:
            target = replace(self._target, labels=target.labels)
            class_places = codes[len(weights) :][: count_classes(known)].astype(np.int64)
            earlier = Earlier(known.state, class_places, _places(known.schema, table.schema))
        elif not weights.any():
            raise InputError("table.zero_weights")
        else:
            table = with_text_features(table, weights, Labels(target, codes[: len(weights)]))
        state = self._count(Batch(table, target, codes[: len(weights)], weights), earlier)
        self._keep(Learned(table.schema, target, state))
        self._keep(replace(self.learned_, target=target.with_default_positive(self.class_count_)))
        if known is None:
            return self._summarise(X, table.take(weights > 0))
        if table.sparse is None:  # a summary that left out some batch would misdescribe the training rows
            summary = grown_summary_for(self, known.summary, table.take(weights > 0))
            self.learned_ = replace(self.learned_, summary=summary)
        return self

    def _learn(self, training: Training) -> State:
        return self._count(Batch(training.table, training.target, training.y, training.weights), None)

    def _encode_more(self, X: Any, known: Learned[State]) -> Encoded:
        """Encode by the known schema, extended by any new levels and by columns that were empty until now."""
        self._check_parameters()
        old, batch = known.schema, self._encode_to_fit(X).with_date_style(self._date_style)
        # In a small batch, a category's long levels can pass for free text.
        levels = {name: tuple(dict.fromkeys(texts.distinct)) for name, texts in batch.texts.items()}
        new, columns = (
            batch.schema,
            [replace(own, levels=levels.get(own.name, own.levels)) for own in batch.schema.columns],
        )
        by_name = dict(zip(new.names if old.named and new.named else old.names, columns, strict=False))
        grown = Schema(tuple(_extended(column, by_name.get(column.name, column)) for column in old.columns), old.named)
        table: Encoded = clone(self)._keep(replace(known, schema=grown, summary=None))._encode(X)
        return table


def check_size(n_classes: int, n_levels: int) -> None:
    if n_classes * n_levels > _MAX_COUNTS:
        raise InputError("naive_bayes.too_many_counts", classes=n_classes, levels=n_levels)


def _extended(old: Column, new: Column) -> Column:
    if old.kind == "empty":
        return replace(new, name=old.name, levels=() if new.kind == "text" else new.levels)
    if old.kind != "category":
        return old
    added = [level for level, at in zip(new.levels, match_levels(new.levels, old.levels), strict=True) if at is None]
    return replace(old, levels=(*old.levels, *added))


def _places(old: Schema, grown: Schema) -> Integers:
    place_of = {(feature.source, feature.part): place for place, feature in enumerate(grown.features)}
    return np.array([place_of.get((feature.source, feature.part), -1) for feature in old.features])
