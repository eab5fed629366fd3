"""The `scoring` parameter: judging each round by a scikit-learn scorer in place of the loss.

A scorer takes a model and rows. The stand-in that it gets here has the raw scores of those rows ready, since
predicting them afresh after every round would take time quadratic in the rounds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.boosting.boosted_trees import BoostedTrees
from haogua.algorithms.boosting.losses import Link
from haogua.algorithms.boosting.rounds import Round
from haogua.algorithms.tree.model.flat import Tree, Trees
from haogua.algorithms.tree.model.prediction import sum_trees
from haogua.errors import InputError
from haogua.estimators.base.parameters import Allowed
from haogua.estimators.base.supervised import flat_for_two
from haogua.estimators.boosting.rows import GivenRows
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import source_of
from haogua.tables.rebuilding import rows_of, table_like
from haogua.tables.target import Target

_MAX_TRAINING_ROWS = 10_000


def _is_scorer_name(value: Any) -> bool:
    from sklearn.metrics import get_scorer_names  # the module is imported late, since it would slow every start

    return isinstance(value, str) and value in get_scorer_names()


SCORER_NAME = Allowed(_is_scorer_name, Phrase("boosting.scorer_name"))


class _StandIn(BaseEstimator):  # type: ignore[misc]
    def __init__(self, raw_scores: Callable[[Any], Floats], link: Link, classes_: NDArray[Any]) -> None:
        self.raw_scores, self.link, self.classes_ = raw_scores, link, classes_


class _RegressorSoFar(RegressorMixin, _StandIn):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self.link.inverse(self.raw_scores(X)[:, 0])


class _ClassifierSoFar(ClassifierMixin, _StandIn):  # type: ignore[misc]
    def decision_function(self, X: Any) -> Floats:
        return flat_for_two(self.raw_scores(X))

    def predict_proba(self, X: Any) -> Floats:
        return self.link.inverse(self.raw_scores(X))

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


@dataclass
class _ScoredRows:
    X: Any
    table: Encoded
    y: NDArray[Any]
    options: dict[str, Floats]
    raw: Floats


class RunScorer:
    """Scores one run's rounds in turn: on a sample of its training rows, and on its held-out rows."""

    def __init__(self, scoring: Any, link: Link, target: Target, earlier: BoostedTrees | None, n_threads: int) -> None:
        from sklearn.metrics import get_scorer

        self._scorer = _default_score if scoring is None else get_scorer(scoring)
        self._link, self._earlier, self._n_threads = link, earlier, n_threads
        self._classes, self._sign = target.classes, 1.0
        if isinstance(scoring, str) and len(target.labels) == 2 and isinstance(target.labels[0], str):
            # Scorers such as "f1" want a label 1, and take the second class as positive.
            self._classes, self._sign = np.arange(2), -1.0 if target.is_reversed else 1.0
        self._needs_given_table = callable(scoring)
        self._n_scores = len(target.labels) if len(target.labels) > 2 else 1
        self._sets: list[_ScoredRows] = []
        self._trees: list[Tree] = []
        self._start = np.zeros(self._n_scores)

    def on(self, training: GivenRows, held_out: NDArray[np.bool_], validation: GivenRows | None) -> "RunScorer":
        trained = np.flatnonzero(~held_out)
        if len(trained) > _MAX_TRAINING_ROWS:
            trained = np.sort(np.random.default_rng(0).choice(trained, _MAX_TRAINING_ROWS, replace=False))
        self._sets = [self._scored(training, trained)]
        if validation:
            self._sets.append(self._scored(validation, np.arange(len(validation.y))))
        elif held_out.any():
            self._sets.append(self._scored(training, np.flatnonzero(held_out)))
        return self

    def __call__(self, latest: Round) -> tuple[float, float]:
        self._start = latest.start
        self._trees += latest.trees
        for own in self._sets:
            own.raw += self._sum(Trees.join(latest.trees), own.table) if latest.trees else latest.start
        model = (_ClassifierSoFar if len(self._classes) else _RegressorSoFar)(self._raw, self._link, self._classes)
        training, *held_out = (_checked(self._scorer(model, own.X, own.y, **own.options)) for own in self._sets)
        return training, held_out[0] if held_out else math.nan

    def _scored(self, given: GivenRows, rows: Integers) -> _ScoredRows:
        table, y, weights = given.table.sample(rows), given.y[rows], given.weights[rows]
        X = _given_rows(given.X, np.flatnonzero(given.kept)[rows]) if self._needs_given_table else table
        if len(self._classes):
            y = self._classes[(y if self._sign > 0 else 1 - y).astype(np.intp)]
        raw = self._raw_before(table) + (0.0 if given.offsets is None else given.offsets[rows, None])
        return _ScoredRows(X, table, y, {"sample_weight": weights} if np.ptp(weights) else {}, raw)

    def _raw(self, X: Any) -> Floats:
        for own in self._sets:
            if X is own.X:
                return self._sign * own.raw
        table = encode(self._sets[0].table.schema, source_of(X), "scoring")
        return self._raw_before(table) + self._start + (self._sum(Trees.join(self._trees), table) if self._trees else 0)

    def _raw_before(self, table: Encoded) -> Floats:
        if self._earlier is None:
            return np.zeros((table.n_rows, self._n_scores))
        return self._earlier.start + self._sum(self._earlier.trees, table)

    def _sum(self, trees: Trees, table: Encoded) -> Floats:
        return sum_trees(trees, table.values, table.schema.level_counts, np.zeros(self._n_scores), self._n_threads)


def scoring_name(scoring: Any, *, has_classes: bool) -> str:
    if scoring is None:
        return "accuracy" if has_classes else "r2"
    return scoring if isinstance(scoring, str) else str(getattr(scoring, "__name__", "scoring"))


def _default_score(model: Any, X: Any, y: Any, **options: Any) -> Any:
    return model.score(X, y, **options)


def _checked(score: Any) -> float:
    if not (isinstance(score, Real) and math.isfinite(score)):
        raise InputError("boosting.bad_score", score=f"{score!s:.60}")
    return float(score)


def _given_rows(X: Any, rows: Integers) -> Any:
    """Some rows of the user's table, in its own library."""
    if isinstance(X, Encoded):
        return X.take(rows)
    if (source := source_of(X)).matrix is not None and not source.named:
        return source.matrix[rows]
    return rows_of(table_like(X, {name: source.column(place) for place, name in enumerate(source.names)}), rows)
