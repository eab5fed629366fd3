"""A fast path for AdaBoost's default decision stumps, without the work that `fit` would repeat in every round."""

from dataclasses import replace
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.tree.exact.cost_complexity import PATH_STEP
from haogua.algorithms.tree.exact.fit import SingleTree
from haogua.algorithms.tree.exact.pruning import PRUNING_STEP
from haogua.algorithms.tree.exact.structure import TreeData
from haogua.algorithms.tree.exact.stump import StumpSearch
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.members import Member
from haogua.estimators.base.training import Training
from haogua.estimators.tree.cart import DecisionTreeClassifier
from haogua.explain.tree.conditions import has_subseconds
from haogua.tables.target import as_row_counts, encode_classes


def can_use_fast_stumps(estimator: Any, training: Training) -> bool:
    """Whether the estimator is a default stump, and the table has a numeric column and rows of every class."""
    if type(estimator) is not DecisionTreeClassifier or training.table.schema.level_counts.all():
        return False
    if estimator.monotonic_cst is not None:  # perhaps an array, which `==` can't compare
        return False
    plain = DecisionTreeClassifier(max_depth=1, n_jobs=estimator.n_jobs, random_state=estimator.random_state)
    by_class = np.bincount(training.y.astype(np.intp), minlength=len(training.target.labels))
    return estimator.get_params() == plain.get_params() and bool(by_class.all())


class StumpFitter:
    def __init__(self, estimator: DecisionTreeClassifier, training: Training, n_threads: int) -> None:
        estimator._check_parameters()
        table, classes = training.table, training.target.classes
        self._parameters, self._table = estimator.get_params(), table
        self._target = replace(encode_classes(classes, None)[0], positive=training.target.positive)
        self._problem = TreeData(table.values, table.schema.level_counts, training.y, training.weights, len(classes))
        self._search = StumpSearch(self._problem, n_threads)
        self._has_missing, self._has_subseconds = np.isnan(table.values.min(axis=0)), has_subseconds(table)

    def fit(self, weights: Floats, seed: int) -> tuple[Member, Floats] | None:
        """The stump that `fit_member` would fit, and each row's 0-1 loss. None means: fall back to `fit_member`."""
        weights, model = as_row_counts(weights), DecisionTreeClassifier(**self._parameters)
        params = model._growth_params(
            self._problem._replace(weights=weights), self._table.schema, seed, self._problem.n_classes
        )
        stump = self._search.best(weights, params) if weights.min() > 0 else None
        if stump is None:
            return None
        class_order = np.arange(self._problem.n_classes)
        shape = stump.grown.shape.with_tie_order(class_order)
        tree = SingleTree(
            method="cart",
            impurity="gini",
            grown=shape,
            pruned=None,
            candidates=stump.grown.candidates,
            has_missing=self._has_missing,
            class_order=class_order,
            pruning="none",
            steps=np.zeros(0, PRUNING_STEP),
            validation=None,
            path=np.zeros(0, PATH_STEP),
            alpha=0.0,
            has_subseconds=self._has_subseconds,
            path_has_error_rates=False,
        )
        model.random_state = seed if model.random_state is None else model.random_state
        member, y = Member(model._keep(Learned(self._table.schema, self._target, tree))), self._problem.y
        if stump.goes_right is None:
            return member, (member.codes(self._table, self._target) != y) * 1.0
        left, right = shape.trees.values[1:].argmax(axis=1)
        return member, ((stump.goes_right & (y != right)) | (~stump.goes_right & (y != left))) * 1.0
