"""Scoring a saved model on a table that holds the true answers."""

from typing import Any

import polars as pl
from sklearn.base import is_clusterer

from haogua.errors import InputError
from haogua.validation.evaluation import Evaluation, evaluate
from haogua.workflows.names import check_name
from haogua.workflows.pipeline import predictor_in


def evaluate_table(
    model: Any, frame: pl.DataFrame, *, target: str | None = None, positive: object = None, beta: float = 2
) -> Evaluation:
    """The answers are in `target`. It and the `positive` class default to those that the model was fitted with."""
    predictor = predictor_in(model)
    if is_clusterer(predictor):
        raise InputError("segments.not_for_evaluate")
    target = getattr(predictor, "target_name_", None) if target is None else target
    if target is None:
        raise InputError("command.target_unknown")
    check_name(target, frame.columns, "command.no_answers")
    positive = getattr(predictor, "positive_class_", None) if positive is None else positive
    answers = frame.get_column(target)
    features = pl.DataFrame([column for column in frame if column.name != target])
    return evaluate(model, features, answers, pos_label=positive, beta=beta)
