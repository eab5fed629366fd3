"""`hg.evaluate` and `haogua evaluate`: a fitted model's metrics on labelled rows, beside a baseline's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_clusterer

from haogua.distributed.extra import is_collection
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.groups import group_codes
from haogua.explain.evaluation.working import Evaluation
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import Cells, CodedCells, as_coded, cells_of
from haogua.tables.encoding import numbers_of
from haogua.tables.frames import as_column
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column
from haogua.tables.steps import steps_of
from haogua.tables.structure import NONE, Choice, find_structure
from haogua.tables.target import as_row_counts, row_weights
from haogua.validation.assessment import assess
from haogua.validation.metrics import check_beta, positive_class
from haogua.validation.outcomes import dummy_outcomes, model_outcomes
from haogua.workflows.common.columns import without
from haogua.workflows.common.names import check_columns, check_name
from haogua.workflows.common.pipeline import final_predictor
from haogua.workflows.common.shaping import weights_in

_MAX_UNSEEN = 500


def evaluate_table(
    model: Any,
    frame: pl.DataFrame,
    *,
    target: str | None = None,
    positive: object = None,
    beta: float = 2,
    weights: pl.Series | None = None,
    group: str | None = None,
    on_note: Callable[[Phrase], None] = lambda note: None,
) -> Evaluation:
    """Evaluate on a table with a `target` column. `target` and `positive` default to those that the model recorded."""
    predictor = final_predictor(model)
    if is_clusterer(predictor):
        raise InputError("segments.not_for_evaluate")
    target = getattr(predictor, "target_name_", None) if target is None else target
    if target is None:
        raise InputError("command.target_unknown")
    check_name(target, frame.columns, "command.no_answers")
    positive = getattr(predictor, "positive_class_", None) if positive is None else positive
    features, targets = without(frame, [target]), frame.get_column(target)
    if group is None and (reading := getattr(model, "reading_", None)) and reading.group in (NONE, *frame.columns):
        group = reading.group
    check_columns([None if group == NONE else group], frame.columns)
    given: Choice = None if group is None else frame.get_column(group) if group in frame.columns else NONE
    groups = find_structure(features, targets, has_classes=is_classifier(predictor), group=given, time=NONE).group
    if groups is not None:
        on_note(Phrase("folds.scored_by_groups", name=groups.name))
    return evaluate(model, features, targets, pos_label=positive, beta=beta, sample_weight=weights, groups=groups)


def scoring_weights(model: Any, frame: pl.DataFrame, name: str | None) -> tuple[pl.Series | None, list[Phrase]]:
    """The weights in the column `name`, or else in the one that the model was fitted with, if the table has it."""
    if name is None and (reading := getattr(model, "reading_", None)):
        name = reading.shaping.weight
        if name is not None and name not in frame.columns:
            return None, [Phrase("shaping.scored_without_weights", name=name)]
    return (None, []) if name is None else weights_in(frame, name)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    pos_label: object = None,
    beta: float = 2,
    sample_weight: Any = None,
    groups: Any = None,
) -> Evaluation:
    """Score a fitted estimator or `Pipeline` on `X`, whose true labels or values are `y`.

    Of two classes the rarer is the positive one, unless `pos_label` names it. Multiclass metrics are macro averages,
    or one-vs-rest for `pos_label` if it is given. `beta` is how many times more recall counts than
    precision in `f_beta`. Rows with a missing `y` are left out, and a weight of 2 counts the row twice. Rows with the
    same value of `groups`, such as a customer's, count as one observation in the interval and the tests.
    """
    check_beta(beta)
    if is_collection(X):
        raise InputError("distributed.would_collect")
    if getattr(steps_of(model)[-1], "_has_offsets", False):
        raise InputError("table.score_needs_offset")
    refuse_other_orders(X=X, y=y, sample_weight=sample_weight, groups=groups)
    targets = _target_cells(y)
    if hasattr(model, "classes_"):
        truth, classes, notes = _class_codes(as_coded(targets), model.classes_)
        is_labelled = truth >= 0
    else:
        truth, classes, notes = numbers_of(targets, Column("y", "number")), [], []
        is_labelled = ~np.isnan(truth)
    if not is_labelled.any():
        raise InputError("evaluation.no_answers")
    if not is_labelled.all():
        notes.append(Phrase("evaluation.missing_answers", count=int((~is_labelled).sum())))

    weights = as_row_counts(row_weights(sample_weight, len(truth)) * is_labelled)
    outcomes = replace(model_outcomes(model, X, truth, classes), weights=weights).take(weights > 0)
    for note in notes:
        warn(HaoguaWarning(note.key, **note.fields), stacklevel=2)
    positive = positive_class(outcomes, pos_label)
    columns = getattr(model, "n_features_in_", None) or (*np.shape(X), 1)[1]
    codes = None if groups is None else group_codes(groups, len(truth))[weights > 0]
    return Evaluation(assess(outcomes, dummy_outcomes(outcomes), positive, beta, columns, groups=codes), notes)


def _target_cells(y: Any) -> Cells:
    column = as_column(y)
    if column.shape[1:] == (1,):
        column = column[:, 0]
    if len(column.shape) != 1:
        raise InputError("evaluation.not_one_column")
    return cells_of(column, "y")


def _class_codes(targets: CodedCells, known: Any) -> tuple[NDArray[Any], list[object], list[Phrase]]:
    """Code each true label by its position among the model's classes followed by any unseen ones; -1 if missing."""
    if np.ndim(known[0]):
        raise InputError("evaluation.many_outputs")
    classes: list[object] = np.asarray(known).tolist()
    matches = match_levels(targets.distinct, classes)
    used = np.unique(targets.codes[targets.codes >= 0]).tolist()  # a declared category may list levels that no row has
    unseen = [position for position in used if matches[position] is None]
    new_labels = [level_text(targets.distinct[position]) for position in unseen]
    if unseen and (unseen == used or len(unseen) > _MAX_UNSEEN):
        raise InputError("evaluation.foreign_answers", labels=new_labels, classes=classes)

    code_of = np.array([*(match or 0 for match in matches), -1])
    code_of[unseen] = len(classes) + np.arange(len(unseen))
    truth = code_of[targets.codes]
    note = Phrase("evaluation.unseen_labels", labels=new_labels, count=int((truth >= len(classes)).sum()))
    return truth, [*classes, *new_labels], [note] if unseen else []
