"""Imputation of missing values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, get_args

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.column_statistics import most_frequent
from haogua.algorithms.preprocessing.imputation import Fill, Strategy, learn_class_means, typical_value
from haogua.display.working import Working
from haogua.errors import InputError
from haogua.estimators.base.estimator import Estimator, Learned, count_classes
from haogua.estimators.base.parameters import FLAG, Allowed, one_of, seed_of
from haogua.estimators.base.supervised import Classifier, Regressor
from haogua.estimators.preprocessing.base import Preprocessor, TrainingTable, require_columns
from haogua.explain.preprocessing.imputation import explain_imputation
from haogua.phrases import Phrase
from haogua.tables.cells import Cells, PlainCells, as_coded, is_missing
from haogua.tables.decoding import patched, with_levels
from haogua.tables.encoding import Encoded, encode
from haogua.tables.frames import source_of
from haogua.tables.levels import level_text
from haogua.tables.matched import Matched
from haogua.tables.schema import Column, Schema

_CONSTANTS = {"number": 0, "boolean": False, "category": "missing_value"}
_SPELLED = ("category", "text", "empty")
_MIN_ROWS_TO_MODEL = 5
# A classifier grows a tree for each level in each round, and the rare levels would hardly ever be predicted.
_MAX_PREDICTED_LEVELS = 20


@dataclass(frozen=True)
class Imputation:
    fills: tuple[Fill, ...]
    models: tuple[Estimator[Any] | None, ...]
    """For each model-based fill, the model that predicts its value, or the row's class, from the other `predictors`."""
    predictors: tuple[int, ...]
    flagged: tuple[int, ...]
    total_weight: float


class Imputer(Preprocessor[Imputation]):
    """Fills missing cells, in columns of any kind. Cells that are present never change.

    Parameters
    ----------
    strategy : "mean", "median", "mode", "constant", "class_mean" or "model"
        A category has no mean or median, and gets its mode. "model" predicts each column from the others, by boosting.
        "class_mean" needs the classes `y` in `fit`: it weights each class's mean by the row's probability of that
        class, predicted from its other columns, so that a row's own label never leaks into its features.
    fill_value : a value, a dict from column to value, or None
        With "constant", one value goes into every column that can hold it; the default is 0, False or "missing_value".
        A dict sets the value of the columns that it names, whatever the strategy.
    add_indicator : bool
        Whether to add a column `NAME_missing` for each column that has missing cells in training.
    skip_complete : bool
        With "model" and "class_mean", whether columns that are complete in training just get a mean, to save time.
    columns : names, positions or a mask
        The columns to fill. The default is all.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads for the models. The default is all usable cores.
    random_state : int, generator or None
        The seed of the models.
    """

    state_type = Imputation
    _allowed: ClassVar[dict[str, Allowed]] = {
        "strategy": one_of(*get_args(Strategy)),
        "fill_value": Allowed(
            lambda value: not isinstance(value, list | tuple | set | np.ndarray), Phrase("preparation.a_fill")
        ),
        "add_indicator": FLAG,
        "skip_complete": FLAG,
    }

    strategy: Strategy
    fill_value: Any
    add_indicator: bool
    skip_complete: bool
    n_jobs: int | None
    random_state: Any

    def __init__(
        self,
        strategy: Strategy = "mean",
        *,
        fill_value: Any = None,
        add_indicator: bool = False,
        skip_complete: bool = False,
        columns: Any = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show how many cells each column lacked in training, and what fills them."""
        state, flags = self._learned.state, self._names_out(self.schema_.names)[self.n_features_in_ :]
        return explain_imputation(state.fills, state.total_weight, flags, self.schema_, self._learned.target)

    def _needs_classes(self) -> bool:
        return self.strategy == "class_mean"

    def _learn(self, sample: TrainingTable) -> Imputation:
        is_by_column = isinstance(self.fill_value, Mapping)
        if not (is_by_column or self.fill_value is None or self.strategy == "constant"):
            raise InputError("preparation.fill_value_unused", strategy=self.strategy)
        given = sample.by_column(self.fill_value, "fill_value") if is_by_column else {}
        positions = sorted({*(sample.positions if sample.chosen is None else sample.chosen), *given})
        fills = [self._plain_fill(sample, position, given) for position in positions]
        models: list[Estimator[Any] | None] = [None] * len(fills)
        predictors = _predictors(sample) if self.strategy in ("class_mean", "model") else ()
        if predictors:
            table, seed = sample.encoded(predictors), seed_of(self.random_state)
            for index, fill in enumerate(fills):
                is_skipped = fill.strategy == "constant" or (self.skip_complete and not fill.missing)
                if fill.column in predictors and not is_skipped:
                    others = _without(table, predictors.index(fill.column))
                    fills[index], models[index] = self._modelled_fill(sample, fill, others, seed)
        flagged = [fill.column for fill in fills if fill.missing and self.add_indicator]
        return Imputation(tuple(fills), tuple(models), predictors, tuple(flagged), float(sample.weights.sum()))

    def _plain_fill(self, sample: TrainingTable, position: int, given: dict[int, Any]) -> Fill:
        column = sample.schema.columns[position]
        missing = float(sample.weights[is_missing(sample.cells(position))].sum())
        if position in given:
            return Fill(position, "constant", missing, _encoded_value(given[position], column))
        numbers, weights = sample.present(position)
        if self.strategy == "constant":
            return Fill(position, "constant", missing, self._constant_for(column))
        if not len(numbers) or column.kind == "text":  # one row's remark says nothing of another row
            return Fill(position, "constant", missing, 0.0 if column.kind == "number" else None)
        if len(column.levels) == 1 and missing > weights.sum() and self.strategy != "mode":
            # In a tick column (one level, mostly blank) a blank means no. The mode would turn every row into yes.
            return Fill(position, "constant", missing, self._constant_for(column))
        strategy: Strategy = "mode" if _count_codes(column) else self.strategy
        strategy = "mean" if strategy in ("class_mean", "model") else strategy
        value = typical_value(numbers, weights, strategy)
        return Fill(position, strategy, missing, column.levels[int(value)] if column.levels else value)

    def _constant_for(self, column: Column) -> float | str | None:
        is_given = not (self.fill_value is None or isinstance(self.fill_value, Mapping))
        try:
            return _encoded_value(self.fill_value if is_given else _CONSTANTS.get(column.kind), column)
        except InputError:
            return None

    def _modelled_fill(self, sample: TrainingTable, plain: Fill, others: Encoded, seed: int) -> tuple[Fill, Any]:
        """The model learns only from rows that have the column, and so never sees the label of a row that it fills."""
        from haogua.estimators.boosting.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor

        numbers = sample.numbers(plain.column)
        rows, codes = ~np.isnan(numbers) & (sample.weights > 0), None
        if _count_codes(sample.schema.columns[plain.column]):
            codes = np.sort(most_frequent(numbers[rows], sample.weights[rows], _MAX_PREDICTED_LEVELS))
            rows &= np.isin(numbers, codes)
        by_class, weights = self.strategy == "class_mean", sample.weights[rows]
        y = sample.classes[rows] if by_class else numbers[rows] if codes is None else numbers[rows].astype(np.int64)
        if len(y) < _MIN_ROWS_TO_MODEL or y.min() == y.max():
            return plain, None
        boosting = GradientBoostingClassifier if by_class or codes is not None else GradientBoostingRegressor
        model = boosting(n_jobs=self.n_jobs, random_state=seed)
        model.fit(others.take(rows), y, sample_weight=weights)
        means = learn_class_means(numbers[rows], weights, sample.classes[rows], codes) if by_class else None
        return replace(plain, strategy=self.strategy, value=None, class_means=means), model

    def _check_state(self, learned: Learned[Imputation]) -> None:
        state, schema = learned.state, learned.schema
        require_columns((*(fill.column for fill in state.fills), *state.predictors, *state.flagged), schema)
        require(0 < state.total_weight < np.inf, "weight")
        for fill, model in zip(state.fills, state.models, strict=True):
            column = schema.columns[fill.column]
            require(0 <= fill.missing < np.inf, "missing")
            if isinstance(fill.value, float):
                require(np.isfinite(fill.value) and column.kind not in _SPELLED, "value")
            if fill.class_means is not None:
                fill.class_means.check(count_classes(learned), _count_codes(column))
            if model is not None:
                _check_model(model, fill, state.predictors, schema)

    def _changed(self, table: Matched) -> dict[int, Cells]:
        state, changed = self._learned.state, dict[int, Cells]()
        predictors = cache(lambda: table.encoded(state.predictors))
        for fill, model in zip(state.fills, state.models, strict=True):
            column, cells = table.schema.columns[fill.column], table.cells(fill.column)
            # A category isn't encoded: a level that training didn't have isn't missing, and stays as it is.
            numbers = None if column.kind in _SPELLED else table.numbers(fill.column)
            rows = is_missing(cells) if numbers is None else np.isnan(numbers)
            if not rows.any() or (model is None and fill.value is None):
                continue
            if isinstance(fill.value, str):
                changed[fill.column] = with_levels(as_coded(cells), rows, np.zeros(rows.sum(), int), [fill.value])
                continue
            filled = np.full(len(rows), np.nan) if numbers is None else numbers.copy()
            if model is None:
                filled[rows] = fill.value
            else:
                others = _without(predictors().take(rows), state.predictors.index(fill.column))
                filled[rows] = _predicted(model, fill, others)
            changed[fill.column] = patched(cells, column, filled, rows)
        return changed

    def _added(self, table: Matched) -> list[Cells]:
        return [PlainCells(is_missing(table.cells(position))) for position in self._learned.state.flagged]

    def _added_names(self, names: list[str]) -> list[str]:
        return [f"{names[position]}_missing" for position in self._learned.state.flagged]


def _count_codes(column: Column) -> int:
    return 2 if column.kind == "boolean" else len(column.levels)


def _encoded_value(value: Any, column: Column) -> float | str | None:
    source = source_of([[value]])
    if is_missing(source.cells(0))[0]:
        return None
    if column.kind in _SPELLED:
        return level_text(value)
    return float(encode(Schema((column,), False), source, "Imputer").values[0, 0])


def _predictors(sample: TrainingTable) -> tuple[int, ...]:
    """The columns to predict, and to predict from. Text whose values hardly repeat is good for neither."""
    max_levels = max(_MAX_PREDICTED_LEVELS, np.count_nonzero(sample.weights) / 2)
    usable = [
        position
        for position, column in enumerate(sample.schema.columns)
        if column.kind not in ("text", "empty") and len(column.levels) <= max_levels
    ]
    return tuple(usable) if len(usable) > 1 else ()


def _without(table: Encoded, position: int) -> Encoded:
    return table.select(np.delete(np.arange(len(table.schema.columns)), position))


def _predicted(model: Any, fill: Fill, others: Encoded) -> Floats:
    return fill.class_means.blend(model.predict_proba(others)) if fill.class_means else model.predict(others)


def _check_model(model: Estimator[Any], fill: Fill, predictors: tuple[int, ...], schema: Schema) -> None:
    others = [position for position in predictors if position != fill.column]
    require(len(others) == len(predictors) - 1, "columns of a model")
    require(model.schema_ == schema.select(np.array(others)), "columns of a model")
    n_codes = _count_codes(schema.columns[fill.column])
    require(isinstance(model, Classifier if fill.class_means or n_codes else Regressor), "kind of a model")
    if fill.class_means:
        require(np.array_equal(model.classes_, fill.class_means.classes), "classes of a model")
    elif n_codes:
        require(model.classes_.dtype.kind == "i" and np.isin(model.classes_, range(n_codes)).all(), "levels of a model")
