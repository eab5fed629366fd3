"""Prediction and per-column contributions (SHAP values) for every model made of trees."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.tree.model.flat import Trees
from haogua.algorithms.tree.model.prediction import find_leaves, sum_trees
from haogua.algorithms.tree.model.shapley import shapley_values
from haogua.display.blocks import Block
from haogua.display.working import Working
from haogua.estimators.base.estimator import Learned, State
from haogua.estimators.base.lazy import lazy_on_dask
from haogua.estimators.base.parameters import threads_of
from haogua.estimators.base.supervised import Supervised
from haogua.explain.base.contributions import Scale, contribution_blocks
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded


class TreeSum(NamedTuple):
    """A model's raw prediction, as `start + (sum of the trees) / divisor`."""

    trees: Trees
    start: Floats
    divisor: float
    scale: Scale


def contributions_of(model: TreeSum, table: Encoded, n_threads: int) -> Floats:
    """SHAP values of shape (rows, columns + 1, scores). The last column is the base value."""
    (trees, start, divisor, _), schema = model, table.schema
    columns = np.array([feature.source for feature in schema.features], np.int64)
    values = shapley_values(trees, table.values, schema.level_counts > 0, columns, len(start), n_threads)
    values /= divisor
    values[:, -1] += start
    return values


class TreeModel(Supervised[State]):
    _keeps_integers_apart = True
    _date_style = "calendar"

    @abstractmethod
    def _tree_sum(self) -> TreeSum: ...

    def explain_prediction(self, row: Any) -> Working:
        """Show what each column of one row added to its prediction."""
        return Working(Phrase("contribution.title"), self._contribution_blocks(self._encode_row(row)))

    @lazy_on_dask
    def contributions(self, X: Any) -> Floats:
        """Each column's exact Shapley value for each row (TreeSHAP), and last the base value: the expected prediction.

        Along axis 1 they add up to the raw prediction: `decision_function` where the model has one, and otherwise
        `predict_proba` or `predict` (its logarithm under the Poisson loss). The shape is (rows, columns + 1), with a
        third axis for the classes where the raw prediction has one.
        """
        values = self._contributions(self._encode(X))
        return values[:, :, 0] if values.shape[2] == 1 else values

    def _continues(self) -> bool:
        """Whether `fit` is a warm start, which reads its table as the fitted model does."""
        return bool(getattr(self, "warm_start", False)) and self.__sklearn_is_fitted__()

    def _keep(self, learned: Learned[State]) -> Self:
        # A warm start read its table with the earlier fit's missing codes, so they still hold.
        reading = {"reading_": self.__dict__["reading_"]} if self._continues() and "reading_" in self.__dict__ else {}
        super()._keep(learned).__dict__.update(reading)
        return self

    def _raw_predictions(self, table: Encoded) -> Floats:
        trees, start, divisor, _ = self._tree_sum()
        values = table.values
        n_threads = self._threads() if len(values) > 1 else 1  # counting the cores would take as long as the walk
        scaled_start = start if divisor == 1 else start * divisor
        totals = sum_trees(trees, values, table.schema.level_counts, scaled_start, n_threads)
        return totals if divisor == 1 else totals / divisor

    def _leaves(self, X: Any) -> Integers:
        """The node at which each row ends in each tree, counted from that tree's root."""
        table, trees = self._encode(X), self._tree_sum().trees
        return find_leaves(trees, table.values, table.schema.level_counts, self._threads()) - trees.node_starts[:-1]

    def _contributions(self, table: Encoded) -> Floats:
        return contributions_of(self._tree_sum(), table, self._threads())

    def _contribution_blocks(self, row: Encoded) -> list[Block]:
        values, raw = self._contributions(row)[0], self._raw_predictions(row)[0]
        return contribution_blocks(values, raw, row, self._target, self._tree_sum().scale)

    def _threads(self) -> int:
        return threads_of(getattr(self, "n_jobs", None))
