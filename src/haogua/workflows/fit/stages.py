"""The stages of `fit` before and after cross-validation, for in-memory and sharded tables alike."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from haogua.errors import InputError
from haogua.estimators.auto.estimators import AutoClassifier, AutoRegressor
from haogua.estimators.base.intervals import keep_held_out_errors
from haogua.estimators.base.summaries import keep_held_out_predictions
from haogua.estimators.catalogue import Task
from haogua.estimators.linear.withheld_tests import without_tests
from haogua.phrases import Phrase
from haogua.storage.model_file import keep_reading
from haogua.tables.steps import steps_of
from haogua.tables.structure import NONE
from haogua.validation.folds import FoldPlan
from haogua.validation.objectives import CLASS_OBJECTIVES, NUMBER_OBJECTIVES
from haogua.validation.predictions import prediction_matrix
from haogua.workflows.common.columns import without
from haogua.workflows.common.labelled import LabelledTable
from haogua.workflows.common.models import AUTO_MODEL, build_model
from haogua.workflows.common.names import check_name
from haogua.workflows.common.pipeline import as_reported, with_final_step
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.prepare.describe import Findings, Origin, findings
from haogua.workflows.report.scoring import FoldPlans, ValidationResults

_BINARY_METRICS = ("f1", "f_beta", "average_precision")
_FITTING_SHARE = 0.75  # of a time limit; the rest is for the report
_REFIT_IN_SEARCHES = 0.3


def checked_model(recipe: Recipe, task: Task) -> Any:
    """Build the recipe's unfitted model, and check that `--metric`, `--effort` and `--time-limit` suit it."""
    model = build_model(recipe.model, task, recipe.settings, recipe.seed, recipe.priors)
    if recipe.metric is not None:
        check_name(recipe.metric, [*CLASS_OBJECTIVES, *NUMBER_OBJECTIVES], "folds.unknown_metric")
        if recipe.metric not in (own := CLASS_OBJECTIVES if task == "classify" else NUMBER_OBJECTIVES):
            raise InputError(f"folds.no_metric_to_{task}", name=recipe.metric, others=", ".join(own))
    for option, value in ("--effort", recipe.effort), ("--time-limit", recipe.time_limit):
        if value is not None and recipe.model != AUTO_MODEL:
            raise InputError("folds.nothing_to_limit", option=option, name=recipe.model)
    if recipe.time_limit is not None and not 0 < recipe.time_limit < math.inf:
        raise InputError("folds.bad_time_limit", seconds=float(recipe.time_limit))
    return model


def with_positive_class(recipe: Recipe, data: LabelledTable) -> Recipe:
    """A condition that the user wrote is about True, and costs are about True or 1, even if that is the majority."""
    is_meant = recipe.cost is not None or recipe.target in (column.name for column in data.reading.shaping.added)
    labels = data.y.rename("").unique().sort().to_list() if is_meant and data.task == "classify" else []
    return replace(recipe, positive=labels[1]) if recipe.positive is None and labels == [0, 1] else recipe


def configure_search(
    search: AutoClassifier | AutoRegressor, recipe: Recipe, plans: FoldPlans, elapsed: float, positive: object
) -> None:
    """Pass the recipe's options to a model search, `elapsed` seconds after the start of the command.

    Each run gets an equal part of the time limit, so that the folds score the procedure that makes the saved model.
    """
    if recipe.metric is not None:
        search.set_params(metric=recipe.metric)
    if recipe.export_to is not None and search.candidates is None:
        search.set_params(candidates=recipe.export_to)
    if recipe.effort is not None:
        search.set_params(effort=recipe.effort)
    if recipe.time_limit is not None:
        # The final fit is repeated if the forward test gives the headline, and unseen levels may be tested too.
        n_searches = plans.n_searches + 1 + (plans.forward is not None) + (recipe.export_to is not None)
        n_refits = plans.n_fits - plans.n_searches + len(plans.main.splits)
        remaining = max(recipe.time_limit - elapsed, recipe.time_limit / 10)
        each = _FITTING_SHARE * remaining / (n_searches + _REFIT_IN_SEARCHES * n_refits)
        search.set_params(time_limit=float(f"{each:.2g}"))
    if isinstance(search, AutoClassifier):
        # The positive class is fixed here, since in some fold the other class may be the minority.
        if search.pos_label is None and (search.metric in _BINARY_METRICS or not isinstance(search.threshold, str)):
            search.set_params(pos_label=positive)
        if search.metric == "f_beta" and search.beta is None:
            search.set_params(beta=recipe.beta)


def table_findings(recipe: Recipe, data: LabelledTable, plan: FoldPlan) -> Findings:
    shaped_out = (name for name, why in data.left_out.items() if why.key.startswith("shaping."))
    table, rows = without(data.table, {*recipe.drop, *shaped_out}), data.rows
    if data.weights is not None:  # the plan's groups are those of the rows that have a weight
        table, rows = table.filter(data.has_target), rows[data.has_target.to_numpy()]
    origin = Origin.of(data.reading.shaping, rows)
    found = findings(
        table, recipe.target, data.task, data.structure, plan.groups, data.left_out, origin, recipe.special
    )
    if data.weights is None:
        return found
    # Its shares count rows, and would contradict the weighted baseline.
    blocks = [own for own in found.blocks if getattr(getattr(own, "text", None), "key", "") != "describe.imbalance"]
    return found._replace(blocks=blocks)


def model_to_save(
    model: Any, positive: object, data: LabelledTable, scored: ValidationResults, numbers: Collection[str]
) -> Any:
    """Add what `predict` and `drift` will need: how the table was read, and the out-of-fold predictions and errors."""
    model = as_reported(model, positive)
    if Phrase("shaping.weights_are_relative", name=data.reading.shaping.weight) in data.notes:
        model = with_final_step(model, without_tests(steps_of(model)[-1], "survey_weights"))
    # With --numbers, the user has said that an unreadable cell is a missing one.
    structure, leading = data.structure, tuple(name for name in scored.inspection.leading if name not in numbers)
    group = structure.group.name if structure.group is not None else NONE if structure.is_group_given else None
    keep_reading(model, replace(data.reading, group=group, leading=leading))
    if decision := scored.validation.assessment.decision:
        steps_of(model)[-1].set_threshold(decision.threshold)
    keep_held_out_predictions(steps_of(model)[-1], prediction_matrix((scored.shuffled or scored.validation).outcomes))
    if not (outcomes := scored.validation.outcomes).classes:
        targets = data.y.to_numpy()
        keep_held_out_errors(steps_of(model)[-1], outcomes.predicted, outcomes.truth, outcomes.weights, targets)
    return model
