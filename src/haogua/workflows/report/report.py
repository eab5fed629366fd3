"""`hg.report`: the report of `haogua fit`, for a model made in Python."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from haogua.display.blocks import Block, Note
from haogua.display.working import Working
from haogua.errors import InputError, quietly
from haogua.estimators.base.estimator import Estimator
from haogua.estimators.base.parameters import seed_of
from haogua.explain.evaluation.working import cross_validated
from haogua.phrases import Phrase
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.encoding import positions_in
from haogua.tables.frames import as_column, as_frame, source_of
from haogua.tables.free_text.detection import with_declared_text
from haogua.tables.steps import steps_of
from haogua.tables.structure import NONE, Choice, RowStructure, find_structure
from haogua.tables.target import as_row_counts, row_weights
from haogua.validation.folds import FoldPlan, fit_arguments, plan_folds
from haogua.validation.outcomes import model_outcomes
from haogua.validation.scores import Leaks
from haogua.workflows.common.columns import only
from haogua.workflows.common.pipeline import as_reported
from haogua.workflows.common.shaping import check_takes_weights
from haogua.workflows.common.task import MIN_ROWS
from haogua.workflows.predict.evaluate import evaluate
from haogua.workflows.prepare.describe import Findings, findings
from haogua.workflows.report.inputs import ReportInputs
from haogua.workflows.report.inspection import Inspector
from haogua.workflows.report.scoring import Validator
from haogua.workflows.report.script import Script
from haogua.workflows.report.sections import reproduction, whole_report


def report(
    model: Any,
    X: Any,
    y: Any,
    *,
    held_out: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    pos_label: object = None,
    beta: float = 2,
    random_state: Any = 0,
) -> Working:
    """Report on a haogua classifier or regressor, or a `Pipeline` that ends in one. The model is left as it is.

    Parameters
    ----------
    model : estimator
        If it isn't fitted, a clone is fitted on `X` and `y`.
    held_out : bool
        By default `X` and `y` may be the model's own training rows: clones of it are cross-validated on them. If it
        has seen none of these rows, pass True, and the model itself is scored on them.
    sample_weight : column or None
        For the fits and the scores. A weight of 2 means the row twice.
    groups, times : column, "none" or None
        For the cross-validation: rows of one group stay in one fold, and with times each fold is predicted from
        earlier rows. By default they are detected in `X`, as `haogua fit` does.
    pos_label, beta
        As for `evaluate`.
    random_state : int, generator or None
        The seed of the folds and of the samples.
    """
    refuse_other_orders(X=X, y=y, sample_weight=sample_weight, groups=groups, times=times)
    last, seed = steps_of(model)[-1], seed_of(random_state)
    if not (isinstance(last, Estimator) and (is_classifier(last) or is_regressor(last))):
        raise InputError("report.not_reportable", model=type(last).__name__)
    if pos_label is None and hasattr(last, "points"):  # a card's scores are about its own bad class
        pos_label = last.positive_class_ if last.__sklearn_is_fitted__() else last.pos_label
    is_fitted = last.__sklearn_is_fitted__()
    if is_fitted and last._has_offsets:
        raise InputError("table.score_needs_offset")
    if held_out and not is_fitted:
        raise InputError("report.held_out_unfitted")
    if held_out and (groups is not None or times is not None):
        raise InputError("report.held_out_folds")

    table = _own_columns(model, X)
    target = _column(y, getattr(last, "target_name_", None) or "y", table.height)
    all_weights = row_weights(sample_weight, table.height)
    has_target = target.rename("").is_not_null().to_numpy()
    rows = np.flatnonzero(has_target & (all_weights > 0))
    if len(rows) < MIN_ROWS:
        raise InputError("report.too_few_rows", rows=len(rows), least=MIN_ROWS)

    def chosen(given: Any, name: str) -> Choice:
        if given is None or (isinstance(given, str) and given == NONE):
            return given
        return _column(given, name, table.height)[rows]

    group, time = chosen(groups, "groups"), chosen(times, "times")
    reading: list[Block] = [Note(Phrase("report.given", rows=len(rows), columns=table.width))]
    if unlabelled := int((~has_target).sum()):
        reading.append(Note(Phrase("command.rows_without_target", name=target.name, count=unlabelled)))
    table, target = table[rows], target[rows]
    weights = None if sample_weight is None else pl.Series("sample_weight", as_row_counts(all_weights[rows]))
    classify = is_classifier(last)
    structure = find_structure(table, target, has_classes=classify, group=group, time=time)
    own_groups, own_times = structure.groups_to_fit(table.height), time if isinstance(time, pl.Series) else None
    if held_out:
        plan = plan_folds(table, target, stratify=classify, group=structure.group, seed=seed)
        inspector = Inspector(model, table, target, seed, len(plan.splits))
        found = _findings(table, target, structure, plan, classify=classify)
        predictor = _taking_frames(model)
        evaluation = evaluate(predictor, table, target, pos_label=pos_label, beta=beta, sample_weight=weights)
        truth, classes = evaluation.assessment.truth, evaluation.assessment.classes
        # The same model is inspected on each fold. The other folds supply permuted values, and train the baseline tree.
        with quietly():  # `evaluate` has given the warnings
            for others, fold in plan.splits:
                outcomes = model_outcomes(predictor, table[fold], truth[fold], classes)
                inspector.add_fold(predictor, others, fold, replace(outcomes, weights=all_weights[rows][fold]))
        evaluation = evaluation.with_leaks(found.leaks)
        inspection = inspector.finish(evaluation.assessment, plan.groups, weights)
        method = [Phrase("report.as_told")]
        inputs = ReportInputs(model, table, target, rows, evaluation, inspection, method, found.blocks)
    else:
        declared = with_declared_text(table) if isinstance(steps_of(model)[0], Estimator) else table
        check_takes_weights(model, weights)
        scoring = {"pos_label": pos_label, "beta": beta}
        validator = Validator(model, declared, target, structure, seed, scoring, weights)
        plans = validator.plan()
        found = _findings(table, target, structure, plans.main, classify=classify)
        if not is_fitted:
            model = validator.fit_all_rows(own_times)
        scored = validator.score(plans, model, found.leaks)
        scores = cross_validated(scored.validation), scored.inspection, scored.validation.method
        caveats: list[Block] = [Note(Phrase("report.copies_scored"))] if is_fitted else []
        inputs = ReportInputs(model, table, target, rows, *scores, found.blocks, scored, caveats)
    inputs = replace(inputs, model=as_reported(model, inputs.evaluation.pos_label), weights=weights)
    given = fit_arguments(model, None if group is None else own_groups, own_times, weights)
    arguments = {
        keyword: "range(len(y))" if isinstance(value, range) else keyword.rpartition("__")[2]
        for keyword, value in given.items()
    }
    code = reproduction(Script(), inputs.model, Phrase("report.reproduce_from_rows"), arguments)
    return whole_report(inputs, [*reading, Note(Phrase("report.counted_from_zero"))], code)


def _own_columns(model: Any, X: Any) -> pl.DataFrame:
    """Select the columns that a fitted model uses, so that its clones don't get others, such as the target."""
    first = steps_of(model)[0]
    if isinstance(first, Estimator) and first.__sklearn_is_fitted__():
        frame = as_frame(X := first._as_read(X))  # its clones don't know the codes
        positions = positions_in(source_of(X), first.schema_, type(first).__name__)
        names = first.schema_.names if first.schema_.named else frame.columns
        return pl.DataFrame([frame.to_series(at).rename(name) for at, name in zip(positions, names, strict=True)])
    frame = as_frame(X)
    names = list(getattr(first, "feature_names_in_", frame.columns))
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError("table.absent_columns", columns=absent)
    return only(frame, names)


def _taking_frames(model: Any) -> Any:
    """Feed arrays to another library's first step if it was fitted on one, since it would warn of column names."""
    steps = steps_of(model)
    if isinstance(steps[0], Estimator) or hasattr(steps[0], "feature_names_in_"):
        return model
    return make_pipeline(FunctionTransformer(np.asarray), *steps)


def _column(values: Any, default_name: str, n_rows: int) -> pl.Series:
    column = as_column(values)
    column = column[:, 0] if column.shape[1:] == (1,) else column
    if column.shape != (n_rows,):
        raise InputError("report.not_a_column", name=default_name, rows=n_rows, shape=str(column.shape))
    name = getattr(values, "name", None)
    return as_frame({default_name if name in (None, "") else name: column}).to_series()


def _findings(X: pl.DataFrame, y: pl.Series, structure: RowStructure, plan: FoldPlan, *, classify: bool) -> Findings:
    if y.name in X.columns:
        warning = Note(Phrase("report.target_among_columns", name=y.name), "warning")
        return Findings([warning, *findings(X, None, None, structure, None).blocks], Leaks((y.name,)))
    return findings(X.hstack([y]), y.name, "classify" if classify else "regress", structure, plan.groups)
