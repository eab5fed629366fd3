"""The outputs of `fit`: the HTML report, the terminal summary and the JSON."""

from collections.abc import Iterator, Sized
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

import polars as pl

from haogua.display.blocks import Block, Code, Grid, GridColumn, Note
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.estimators.auto.estimators import AutoClassifier, AutoRegressor
from haogua.explain.evaluation.working import cross_validated
from haogua.phrases import Language, Phrase
from haogua.storage.model_file import save
from haogua.tables.steps import steps_of
from haogua.tables.structure import RowStructure
from haogua.validation.cross_validation import CrossValidation
from haogua.validation.folds import fit_arguments
from haogua.workflows.common.labelled import has_target, read_options_for
from haogua.workflows.common.outputs import FitDestinations, keeping_older_files
from haogua.workflows.fit.result import FitResult
from haogua.workflows.report import sections
from haogua.workflows.report.inputs import ReportInputs
from haogua.workflows.report.scorecard import card_report
from haogua.workflows.report.scoring import ValidationResults
from haogua.workflows.report.script import Script
from haogua.workflows.report.summary import other_scores, summary, warning_notes

_OPENING_NOTES = ("reading.doubt_attached_later", "reading.doubt_added_constant")
_MIN_UNLABELLED = 5
_REPRODUCE_NOTES = {None: "report.reproduce_from_frame", "-": "report.reproduce_from_input"}


def fit_report(result: FitResult) -> Working:
    return sections.whole_report(_report_inputs(result), _what_was_read(result), _reproduction(result))


def fit_summary(result: FitResult) -> Working:
    inputs = _report_inputs(result)
    return Working(sections.title(inputs), summary(inputs))


def fit_figures(result: FitResult, lang: Language = "en") -> dict[str, object]:
    """Return the results as values that strict JSON can hold, with notes and reasons in `lang`."""
    validation, labelled, inputs = result.scored.validation, result.labelled, _report_inputs(result)
    notes = [*other_scores(result.scored), *card_report(inputs).notes, *warning_notes(inputs)]
    warnings = [*inputs.evaluation.cautions, *(note.text for note in notes if note.tone == "warning")]
    figures = inputs.evaluation.figures() | {
        "rows": result.sampled.n_labelled if result.sampled else labelled.X.height,
        "model": result.recipe.model,
        "target": result.recipe.target,
        "steps": {step: how for step, how in asdict(result.recipe.steps).items() if how is not None},
        "shaping": _shaping_options(result),
        "columns": labelled.X.columns,
        "left_out": {name: why.say(lang) for name, why in labelled.left_out.items()},
        "folds": validation.plan.count,
        "scored_rows": len(validation.rows),
        "copies": validation.plan.duplicates,
        "validation": _validation_figures(result.scored, lang),
        "importance": result.scored.inspection.shares,
        "notes": [note.say(lang) for note in labelled.notes],
        "warnings": [say(text, lang) for text in warnings],
    }
    if boosting := result.scored.boosting:
        figures["boosting"] = boosting.assessment.model.metrics
    if validation.chosen:
        figures["chosen"] = validation.chosen._asdict()
    if isinstance(search := steps_of(result.model)[-1], AutoClassifier | AutoRegressor):
        figures["winner"] = search.winner_
        figures["threshold"] = None
        figures["comparison"] = Working("", search.comparison_blocks())["comparison"].to_dicts()
    if (threshold := getattr(search, "threshold_", None)) is not None:
        figures["threshold"] = threshold
    if (forward := result.scored.forward or validation).plan.time is not None:
        period = {"column": forward.plan.time.name, "from": forward.start}
        figures["later_rows"] = period | cross_validated(forward).figures()
    return figures


def save_with_report(
    result: FitResult,
    destinations: FitDestinations,
    lang: Language = "en",
    title: str | None = None,
    *,
    brief: bool = False,
) -> dict[Path, Path]:
    """Write the model and its reports, all or none, and return the new names of any older files."""
    with keeping_older_files(destinations.unchosen) as renamed:
        report = (fit_summary if brief else fit_report)(result).with_title(title)
        for path in destinations.reports:
            report.save(path, lang)
        save(result.model, destinations.model)  # last, since replacing a model named with -o can't be undone
    return renamed


def _validation_figures(scored: ValidationResults, lang: Language) -> dict[str, object]:
    def figures_of(own: CrossValidation | None) -> dict[str, object] | None:
        if own is None:
            return None
        group, time = (None if column is None else column.name for column in (own.plan.group, own.plan.time))
        split = "forward" if time else "grouped" if group or own.plan.duplicates else "shuffled"
        forecast, population = own.assessment.forecast, own.population
        return {
            "split": split,
            "group": group,
            "time": time,
            "applies_to": population and population.say(lang),
            "baseline": forecast.kind if forecast else "constant",
            "metrics": own.assessment.model.metrics,
        }

    others = {"shuffled": scored.shuffled, "unseen_levels": scored.unseen_levels}
    assessment = scored.validation.assessment
    leaks = {"leaks": list(assessment.leaks), "suspected_leaks": list(assessment.suspected_leaks)}
    return (figures_of(scored.validation) or {}) | leaks | {key: figures_of(own) for key, own in others.items()}


def _report_inputs(result: FitResult) -> ReportInputs:
    labelled, validation = result.labelled, result.scored.validation
    numbers = 1 + (result.sampled.rows if result.sampled else labelled.rows[labelled.has_target.to_numpy()])
    scored = cross_validated(validation), result.scored.inspection, [*validation.method, Phrase("report.saved_on_all")]
    inputs = ReportInputs(result.model, labelled.X, labelled.y, numbers, *scored, result.findings, result.scored)
    scope: list[Block] = []
    if conditions := result.recipe.reading.where:
        scope.append(Note(Phrase("report.only_where", conditions=conditions)))
    if labelled.weights is not None:
        scope.append(Note(Phrase("shaping.scores_are_weighted", name=labelled.weights.name)))
    return replace(
        inputs, weights=labelled.weights, scope=scope, caveats=[Note(own, "warning") for own in _caveats(result)]
    )


def _caveats(result: FitResult) -> Iterator[Phrase]:
    labelled = result.labelled
    for note in labelled.notes:
        if note.key == "reading.doubt_bad_rows":
            yield Phrase("report.bad_rows_not_covered", count=len(cast("Sized", note.fields["lines"])))
        elif note.key in _OPENING_NOTES:
            yield note
    # The rows without a target are often the very ones to predict.
    unlabelled = labelled.table.filter(~has_target(labelled.table, result.recipe.target))
    for name in result.scored.inspection.leading if unlabelled.height >= _MIN_UNLABELLED else ():
        blanks = unlabelled.get_column(name).null_count()
        if blanks > unlabelled.height / 2 and labelled.X.get_column(name).null_count() < labelled.X.height / 10:
            yield Phrase("report.unlabelled_lack", name=name, count=blanks, rows=unlabelled.height)


def _shaping_options(result: FitResult) -> dict[str, list[str]]:
    options = asdict(result.recipe.reading)
    given = {
        name: options[name] for name in ("join", "on", "before", "add", "where", "keep", "weight") if options[name]
    }
    return {name: [values] if isinstance(values, str) else list(values) for name, values in given.items()}


def _what_was_read(result: FitResult) -> list[Block]:
    labelled, (rows, columns_read) = result.labelled, result.labelled.table.shape
    unnamed = {None: Phrase("report.a_frame"), "-": Phrase("report.standard_input")}
    source = unnamed.get(result.source) or Phrase("common.quoted", text=result.source)
    used = {"used_rows": labelled.X.height, "used_columns": labelled.X.width}
    if sampled := result.sampled:
        rows, used["used_rows"] = sampled.n_rows, sampled.n_labelled
    blocks: list[Block] = [Note(Phrase("report.read", source=source, rows=rows, columns=columns_read, **used))]
    if sampled and len(sampled.rows) < sampled.n_labelled:
        blocks.append(Note(Phrase("distributed.sampled", files=sampled.n_files, rows=len(sampled.rows))))
    if steps := [(f"--{name}", value) for name, values in _shaping_options(result).items() for value in values]:
        options, values = zip(*steps, strict=True)
        listed = (
            GridColumn("option", Phrase("report.option"), options),
            GridColumn("value", Phrase("report.value"), values),
        )
        blocks.append(Grid("shaping", Phrase("report.shaping"), listed, len(steps)))
    blocks += [Note(note) for note in labelled.notes if Note(note, "warning") not in result.findings]
    if left_out := labelled.left_out:
        columns = [
            GridColumn("column", Phrase("report.column"), list(left_out)),
            GridColumn("reason", Phrase("report.reason"), list(left_out.values())),
        ]
        blocks.append(Grid("left_out", Phrase("report.left_out"), columns, most_rows=len(left_out)))
    if result.recipe.steps.resample:
        blocks.append(Note(Phrase("report.resampled", method=Phrase(f"preparation.{result.recipe.steps.resample}"))))
    return blocks


def _column_code(column: pl.Series | range, structure: RowStructure) -> str:
    if isinstance(column, range):
        return "range(len(y))"
    if column is structure.time and structure.year_and_month:
        return "table[{!r}] * 100 + table[{!r}]".format(*structure.year_and_month)
    return f"table[{column.name!r}]"


def _reproduction(result: FitResult) -> list[Block]:
    labelled, script = result.labelled, Script()
    if result.sampled:
        reading: list[Block] = [Note(Phrase("distributed.reproduce")), Code(_dask_reading_code(result))]
        return [*reading, *sections.reproduction(script, result.model, Phrase("distributed.reproduce_fit"), {})]
    options, shaping = read_options_for(result.recipe), labelled.reading.shaping
    is_plain = labelled.has_target.all() and not (shaping.compound or shaping.joins)
    options = replace(options, target=None if is_plain else options.target, split_cells=bool(shaping.compound) or None)
    script.read(result.source, options, labelled)
    groups = labelled.structure.groups_to_fit(labelled.X.height)
    arguments = {
        keyword: _column_code(column, labelled.structure)
        for keyword, column in fit_arguments(result.model, groups, result.scored.validation.plan.time).items()
    }
    arguments |= fit_arguments(result.model, None, None, None if labelled.weights is None else "weights")
    note = Phrase(_REPRODUCE_NOTES.get(result.source, "report.reproduce_from_file"))
    return sections.reproduction(script, result.model, note, arguments)


def _dask_reading_code(result: FitResult) -> str:
    """Return the Python code that makes `X` and `y` as Dask collections."""
    source, target = result.source, result.labelled.y.name
    return (
        f"import dask.dataframe as dd\n\ntable = dd.read_parquet({source!r}).dropna(subset=[{target!r}])\n"
        f"X, y = table[{result.labelled.X.columns!r}], table[{target!r}]"
    )
