"""Per-row feature attributions for any model: TreeSHAP values for trees, and otherwise feature ablation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from haogua.algorithms.runtime.progress import report_step
from haogua.display.blocks import Block, Note
from haogua.errors import InputError, quietly
from haogua.estimators.base.contributions import TreeModel
from haogua.estimators.base.estimator import Estimator
from haogua.explain.base.words import words_towards
from haogua.explain.evaluation.worst_rows import for_or_against, leading_reasons_phrase, reason_phrase
from haogua.phrases import Language, Phrase
from haogua.tables.cells import cells_of
from haogua.tables.frames import as_frame
from haogua.tables.free_text.cells import Texts
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column
from haogua.tables.steps import steps_of
from haogua.validation.inspection_results import Reason
from haogua.validation.outcomes import class_scores
from haogua.validation.predictions import MAX_CELLS, with_each
from haogua.workflows.common.columns import only
from haogua.workflows.common.pipeline import transformed

_MAX_REASONS = 3
_SHAPLEY_VISITS = 10_000_000  # each row visits every node
_MIN_SHAPLEY_ROWS, _MAX_SHAPLEY_ROWS = 10, 200
_NEGLIGIBLE = 1e-9
_TYPICAL_DECILES, _TYPICAL_LEVELS = [1, 4, 7], 4


class Effects(NamedTuple):
    """Attributions in the shape of `cells`: how far each cell raises the prediction, or the explained class's score."""

    cells: pl.DataFrame
    values: NDArray[np.float64]
    are_shapley_values: bool
    directions: NDArray[np.int_] | None
    """For classes, whether each row's reasons are the cells that push towards that class, 1, or away from it, -1."""
    texts: Sequence[Column] = ()
    """The model's columns of free text."""
    explained: list[str] | None = None
    """The class that each row's attributions are for."""
    are_points_lost: bool = False


def effects_of(model: Any, X: pl.DataFrame, among: list[str] | None = None, pos_label: object = None) -> Effects:
    """Return exact Shapley values for a tree model, or else the fall in the prediction when each cell is made missing.

    Both depend on the row alone. `among` limits the columns that are ablated. The class explained is `pos_label`, or
    else each row's predicted class. A scorecard's reasons for `pos_label` are the points that each cell lost.
    """
    steps = steps_of(model)
    with quietly():  # `predict` gives the warnings
        while not all(isinstance(step, Estimator) for step in steps):  # another library's step may refuse NaN
            X, among = steps.pop(0).transform(X), None
        X, schema = as_frame(X), steps[0].schema_
        if schema.named and set(schema.names) <= set(X.columns):
            X = only(X, schema.names)
        last, prepared = steps[-1], transformed(steps[:-1], X)
        predicted = last.predict(prepared)
        chosen = None
        if hasattr(last, "classes_"):
            labels, places = np.unique(predicted, return_inverse=True)
            chosen = np.array(match_levels(labels.tolist(), last.classes_.tolist()), np.intp)[places]
        explained = chosen if pos_label is None else np.full(X.height, last.classes_.tolist().index(pos_label))
        names = X.columns if len(steps) == 1 else last.schema_.names
        if pos_label is not None and hasattr(last, "points_lost") and set(names) <= set(X.columns):
            lost = last.points_lost(prepared).astype(np.float64)
            return Effects(only(X, names), lost, False, np.ones(X.height, int), are_points_lost=True)
        if are_shapley_values := hasattr(last, "contributions") and set(names) <= set(X.columns):
            values = _towards(last.contributions(prepared), explained)
            together = values.sum(axis=1)
        else:
            names = X.columns if among is None else [name for name in among if name in X.columns]
            values, together = _ablation_effects(steps, X, names, explained)
    # A row can be among the likeliest of a rare class without being predicted to be in it.
    directions = None if chosen is None else np.where((chosen == explained) | (together > 0), 1, -1)
    texts = [column for column in last.schema_.columns if column.text_features and column.name in names]
    classes = None if explained is None or not texts else [level_text(label) for label in last.classes_[explained]]
    return Effects(only(X, names), values, are_shapley_values, directions, texts, classes)


def shapley_shares(model: Any, X: pl.DataFrame) -> dict[str, float]:
    """Return each column's share of the mean absolute Shapley value on a sample of rows, or {} for a non-tree model."""
    steps = steps_of(model)
    if not (all(isinstance(step, Estimator) for step in steps) and hasattr(steps[-1], "contributions")):
        return {}
    count = min(max(_SHAPLEY_VISITS // _count_nodes(steps[-1]), _MIN_SHAPLEY_ROWS), _MAX_SHAPLEY_ROWS)
    effects = effects_of(model, X[np.random.default_rng(0).permutation(X.height)[:count]], X.columns[:1])
    sizes = np.abs(effects.values).mean(axis=0)
    shares = (sizes / (sizes.sum() or 1.0)).tolist()
    return dict(zip(effects.cells.columns, shares, strict=True)) if effects.are_shapley_values else {}


def leading_reasons(effects: Effects) -> list[list[Reason]]:
    """Return each row's largest attributions: of either sign for regression, and in the row's direction for classes."""
    strengths = np.abs(effects.values) if effects.directions is None else effects.values * effects.directions[:, None]
    orders, names = np.argsort(-strengths, axis=1, kind="stable")[:, :_MAX_REASONS], effects.cells.columns
    counts = np.take_along_axis(strengths, orders, axis=1) > _NEGLIGIBLE * np.abs(effects.values).max(axis=1)[:, None]
    words = {}
    for column in effects.texts:
        at = names.index(column.name)
        texts = Texts.of(cells_of(effects.cells.to_series(at), column.name))
        words[at] = words_towards(column, texts, effects.explained, np.sign(effects.values[:, at]))
    rows = zip(effects.cells.iter_rows(), effects.values, orders, counts, strict=True)
    return [
        [
            Reason(names[at], cells[at], float(values[at]), words[at][row] if at in words else ())
            for at in order[counted]
        ]
        for row, (cells, values, order, counted) in enumerate(rows)
    ]


def row_reasons(model: Any, row: pl.DataFrame) -> list[Block]:
    """Return one row's main reasons as a sentence."""
    if not (is_classifier(model) or is_regressor(model)):
        return []
    pos_label = _pos_label(model)
    (reasons,) = leading_reasons(effects := effects_of(model, row, pos_label=pos_label))
    if not reasons:
        return []
    if effects.are_points_lost:
        return [Note(Phrase("scorecard.lost_most", reasons=[reason_phrase(one, signed=False) for one in reasons]))]
    if pos_label is None:
        return [Note(leading_reasons_phrase(reasons, signed=is_regressor(model)))]
    return [Note(for_or_against(reasons, level_text(pos_label)))]


def reason_columns(model: Any, frame: pl.DataFrame, lang: Language) -> tuple[pl.DataFrame, Phrase]:
    """Return each row's largest attributions as `reason_<n>` and `effect_<n>` columns, and a note on their units."""
    if not (is_classifier(model) or is_regressor(model)):
        raise InputError("report.no_reasons", model=type(steps_of(model)[-1]).__name__)
    classes, pos_label = getattr(model, "classes_", ()), _pos_label(model)
    batch_size = max(MAX_CELLS // (frame.width * max(len(classes), 1)), 1)
    parts = []
    for first in range(0, frame.height, batch_size):
        report_step(first, frame.height)
        effects = effects_of(model, frame.slice(first, batch_size), pos_label=pos_label)
        parts.append(_reason_frame(leading_reasons(effects), lang))
    if parts and effects.are_points_lost:
        return pl.concat(parts).cast({pl.Float64: pl.Int64}), Phrase("scorecard.effects_mean")
    method = "shapley" if parts and effects.are_shapley_values else "blanks"
    meaning = Phrase(f"report.effects_{method}")
    if pos_label is not None:
        label = level_text(pos_label)
        meaning = meaning if method == "shapley" else Phrase("report.effects_blanks_of", label=label)
        meaning = Phrase("evaluation.sentences", first=Phrase("report.effects_point_to", label=label), second=meaning)
    return pl.concat(parts or [_reason_frame([], lang)]), meaning


def _reason_frame(by_row: list[list[Reason]], lang: Language) -> pl.DataFrame:
    columns = []
    for rank in range(_MAX_REASONS):
        reasons = [own[rank] if rank < len(own) else None for own in by_row]
        texts = [one and reason_phrase(one, signed=False).say(lang) for one in reasons]
        columns.append(pl.Series(f"reason_{rank + 1}", texts, pl.String))
        columns.append(pl.Series(f"effect_{rank + 1}", [one and one.effect for one in reasons], pl.Float64))
    return pl.DataFrame(columns)


def _pos_label(model: Any) -> Any:
    return getattr(steps_of(model)[-1], "positive_class_", None)


def _count_nodes(model: Any) -> int:
    if isinstance(model, TreeModel):
        return max(len(model._tree_sum().trees.nodes), 1)
    return sum(map(_count_nodes, model.estimators_))


def _towards(contributions: NDArray[np.float64], chosen: NDArray[np.intp] | None) -> NDArray[np.float64]:
    values = contributions[:, :-1]
    if chosen is None:
        return values
    if values.ndim == 2:  # of the second class's log-odds
        return values * np.where(chosen, 1, -1)[:, None]
    return values[np.arange(len(values)), :, chosen]


def _ablation_effects(
    steps: list[Any], X: pl.DataFrame, names: list[str], chosen: NDArray[np.intp] | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the fall in the prediction when each cell is made missing or typical, and when all of a row's are."""

    def predict(rows: pl.DataFrame) -> NDArray[np.float64]:
        last, prepared = steps[-1], transformed(steps[:-1], rows)
        if chosen is None:
            return np.asarray(last.predict(prepared), np.float64).reshape(-1, X.height)
        scores = class_scores(last, prepared, last.classes_.tolist())
        if scores is None:
            scores = np.asarray(np.asarray(last.predict(prepared))[:, None] == last.classes_, np.float64)
        return scores.reshape(-1, X.height, scores.shape[1])[:, np.arange(X.height), chosen]

    typical = _typical_values(steps[0], X, names)
    X = pl.DataFrame([own.cast(typical[own.name][0].dtype) if own.name in typical else own for own in X])
    references = [typical.get(name) or (pl.Series(name, [None], X.schema[name]), np.ones(1)) for name in names]
    columns = [cells.new_from_index(at, X.height) for cells, _ in references for at in range(len(cells))]
    batch_size = max(MAX_CELLS // (X.height * X.width), 1)
    parts = [predict(with_each(X, columns[first : first + batch_size])) for first in range(0, len(columns), batch_size)]
    by_column = np.split(np.concatenate(parts), np.cumsum([len(cells) for cells, _ in references])[:-1])
    own = predict(X)
    effects = np.column_stack(
        [shares @ (own - changed) for (_, shares), changed in zip(references, by_column, strict=True)]
    )
    if typical:
        return effects, effects.sum(axis=1)
    all_missing = pl.DataFrame([pl.Series(column.name, [None] * X.height, column.dtype) for column in X])
    return effects, (own - predict(all_missing))[0]


def _typical_values(first: Any, X: pl.DataFrame, names: list[str]) -> dict[str, tuple[pl.Series, NDArray[np.float64]]]:
    """Usual values and their shares, for the columns that had gaps in training.

    A model may have learned that a gap there says a lot, and every filled cell would then seem to say the opposite.
    """
    summary, found = first.learned_.summary, {}
    for at, column in enumerate(first.schema_.columns if summary else ()):
        if column.name not in names or not 0 < summary.blank_shares[at] < 1:
            continue
        edges, dtype = summary.bins.edges[at], X.schema[column.name]
        if column.kind == "number" and not column.origin and dtype.is_numeric():
            found[column.name] = pl.Series(column.name, edges[_TYPICAL_DECILES]), np.full(3, 1 / 3)
        elif column.levels and dtype in (pl.String, pl.Categorical, pl.Enum):
            counts = summary.bins.counts[at, : np.count_nonzero(~np.isnan(edges))]
            if len(commonest := np.argsort(-counts, kind="stable")[:_TYPICAL_LEVELS]):
                levels = pl.Series(column.name, [column.levels[int(code)] for code in edges[commonest]])
                found[column.name] = levels, counts[commonest] / counts[commonest].sum()
    return found
