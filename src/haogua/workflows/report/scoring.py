"""Cross-validation for `haogua fit` and `hg.report`: shuffled, grouped or forward in time, as the rows require."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

from haogua.errors import InputError
from haogua.estimators.catalogue import kind_of
from haogua.tables.steps import steps_of
from haogua.tables.structure import RowStructure, find_recurring_column
from haogua.validation.comparison import is_clearly_harder
from haogua.validation.cross_validation import CrossValidation, cross_validate, plan_for
from haogua.validation.folds import FoldPlan, Positions, fit_arguments, plan_folds
from haogua.validation.inspection_results import Inspection
from haogua.validation.scores import Forecast, Leaks
from haogua.workflows.common.columns import without
from haogua.workflows.common.models import build_model
from haogua.workflows.report.inspection import Inspector


class FoldPlans(NamedTuple):
    main: FoldPlan
    forward: FoldPlan | None
    """An extra forward-in-time test, for a time column that was detected and not given."""

    @property
    def n_fits(self) -> int:
        return sum(len(plan.splits) for plan in self if plan)

    @property
    def n_searches(self) -> int:
        """How many of the fits run a whole model search."""
        return sum(plan.n_searched or 0 for plan in self if plan)


@dataclass(frozen=True)
class ValidationResults:
    """The cross-validation behind the headline score, the inspection of its folds, and any others that were run."""

    validation: CrossValidation
    inspection: Inspection
    shuffled: CrossValidation | None = None
    """The shuffled result, if the forward test was clearly worse and became the headline."""
    forward: CrossValidation | None = None
    """The forward test, if it did not become the headline."""
    unseen_levels: CrossValidation | None = None
    """The result with whole levels of a high-cardinality column held out, if that was clearly worse."""
    boosting: CrossValidation | None = None
    """For a scorecard, gradient boosting on the folds of `validation`."""


@dataclass(frozen=True)
class Validator:
    """Plans and runs the cross-validations of one estimator. `options` are further arguments of `cross_validate`."""

    estimator: Any
    X: pl.DataFrame
    y: pl.Series
    structure: RowStructure
    seed: int
    options: dict[str, Any]
    weights: pl.Series | None = None

    def plan(self) -> FoldPlans:
        time, forward = self.structure.time, None
        if self.structure.is_time_given:
            return FoldPlans(self._plan(self.structure.group, time), None)
        if time is not None:
            with suppress(InputError):  # the user didn't ask for this test, so unusable times are no error
                forward = self._plan(self.structure.group, time)
        return FoldPlans(self._plan(self.structure.group, None), forward)

    def fit_all_rows(self, time: pl.Series | None) -> Any:
        arguments = fit_arguments(self.estimator, self.structure.groups_to_fit(self.X.height), time, self.weights)
        return clone(self.estimator).fit(self.X, self.y, **arguments)

    def score(
        self,
        plans: FoldPlans,
        model: Any,
        leaks: Leaks,
        *,
        fit: Callable[[Positions], Any] | None = None,
        on_fit: Callable[[], None] = lambda: None,
    ) -> ValidationResults:
        """Run the plans, and choose the headline. `model` is fitted on all rows, and `leaks` are the leaking columns.

        `fit`, if given, returns the model for each fold of the main plan.
        """
        inspector = Inspector(model, self.X, self.y, self.seed, len(plans.main.splits))
        validation = self._validate(plans.main, leaks=leaks, fit=fit, on_fit=on_fit, on_fold=inspector.add_fold)
        shuffled = forward = None
        if plans.forward:
            forward_inspector = Inspector(model, self.X, self.y, self.seed, len(plans.forward.splits))
            forward = self._validate(plans.forward, leaks=leaks, on_fit=on_fit, on_fold=forward_inspector.add_fold)
            if is_clearly_worse(forward, validation) or _forecast_does_as_well(forward, validation):
                shuffled, validation, forward, inspector = validation, forward, None, forward_inspector
        inspection = inspector.finish(validation.assessment, validation.plan.groups, self.weights)
        unseen_levels = self._on_unseen_levels(model, validation, inspection.shares)
        return ValidationResults(validation, inspection, shuffled, forward, unseen_levels, self._boosted(validation))

    def _boosted(self, validation: CrossValidation) -> CrossValidation | None:
        *steps, last = steps_of(self.estimator)
        if kind_of(last) != "scorecard" or validation.assessment.ranking is None:
            return None
        boosting = build_model("boosting", "classify", {"categorical": last.categorical}, self.seed)
        # A date is left out, as it is from the card. In shuffled folds boosting would learn each period's bad rate.
        dates = [column.name for column in self.X if column.dtype in (pl.Date, pl.Datetime, pl.Time)]
        X = self.X if steps or last.categorical is not None or len(dates) == self.X.width else without(self.X, dates)
        model, label = make_pipeline(*steps, boosting) if steps else boosting, self.options["pos_label"]
        return cross_validate(model, X, self.y, validation.plan, pos_label=label, seed=self.seed)

    def _plan(self, group: pl.Series | None, time: pl.Series | None) -> FoldPlan:
        plan = plan_folds(
            self.X,
            self.y,
            stratify=is_classifier(self.estimator),
            group=group,
            time=time,
            near_duplicates=not self.structure.is_group_given,
            seed=self.seed,
        )
        return plan_for(self.estimator, replace(plan, weights=self.weights), self.y)

    def _validate(self, plan: FoldPlan, **hooks: Any) -> CrossValidation:
        return cross_validate(self.estimator, self.X, self.y, plan, seed=self.seed, **self.options, **hooks)

    def _on_unseen_levels(
        self, model: Any, validation: CrossValidation, importances: dict[str, float]
    ) -> CrossValidation | None:
        plan, has_classes = validation.plan, is_classifier(self.estimator)
        if self.structure.is_group_given or plan.group is not None:
            return None
        if not validation.assessment.comparison.beats_baseline:
            return None
        if (column := find_recurring_column(self.X, self.y, importances, has_classes=has_classes)) is None:
            return None
        try:
            by_level = replace(self._plan(column, plan.time), teaches_groups=False)
        except InputError:
            return None
        # The question is how the saved model does on new levels, so a search keeps its choice.
        is_search = by_level.n_searched is not None
        unseen = (
            self._validate(replace(by_level, n_searched=0), searched=model) if is_search else self._validate(by_level)
        )
        metric, interval, *_ = validation.assessment.comparison
        score = unseen.assessment.model.metrics[metric]
        is_covered = interval is not None and score is not None and interval[0] <= score <= interval[1]
        return unseen if is_clearly_worse(unseen, validation) and not is_covered else None


def is_clearly_worse(stricter: CrossValidation, usual: CrossValidation) -> bool:
    before, after = usual.assessment.comparison, stricter.assessment.comparison
    loses_lead = before.beats_baseline and after.standing == "no_better"
    adds_time = stricter.plan.is_forward and not usual.plan.is_forward
    latest = stricter.plan.splits[0].held_out if adds_time else stricter.rows
    return is_clearly_harder(
        stricter.outcomes, stricter.rows, usual.outcomes, usual.rows, latest, loses_lead=loses_lead
    )


def _forecast_does_as_well(forward: CrossValidation, shuffled: CrossValidation) -> bool:
    """Whether the model beats a constant only by learning each period's level, which a naive forecast does as well."""
    later, before = forward.assessment, shuffled.assessment.comparison
    if not before.beats_baseline or later.comparison.beats_baseline or later.forecast == Forecast("mean"):
        return False
    if before.interval is None or (score := later.baseline.metrics[before.metric]) is None:
        return False
    return bool(score >= before.interval[0] if later.classes else score <= before.interval[1])
