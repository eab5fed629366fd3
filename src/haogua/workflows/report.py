"""What `fit` has to say of its result: a page, a summary for the terminal, and figures for a program."""

from dataclasses import asdict
from pathlib import Path

from haogua.display.blocks import Block, Grid, GridColumn, Note, Section, Text
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.explain.evaluation import headline
from haogua.files import written_whole
from haogua.phrases import Language, Phrase
from haogua.storage.model_file import save
from haogua.validation.cross_validation import CrossValidation
from haogua.workflows.fit import FitResult
from haogua.workflows.models import MODELS
from haogua.workflows.outputs import FitDestinations, older_set_aside
from haogua.workflows.pipeline import cautions, step_sections, steps_of

_NAMED_COLUMNS = 3
_LEAST_NAMED_SHARE = 0.05
_SHOWN_COLUMNS = 15


def fit_report(result: FitResult) -> Working:
    """The verdict first, then what it rests on, and the model's own working last."""
    evaluation, own = result.validation.evaluation, steps_of(result.model)[-1].explain()
    sections = [
        *([Section(Phrase("report.findings"), result.findings)] if result.findings else []),
        Section(Phrase("report.how_good"), [*_method(result), *evaluation.scores, *_later_scores(result.validation)]),
        Section(Phrase("report.relies_on"), _reliance(result)),
        Section(Phrase("report.mistakes"), evaluation.mistakes),
        Section(Phrase("report.what_was_read"), _what_was_read(result)),
        *_preparation(result),
        Section(Phrase("report.working", model=own.title), [*cautions(result.model), *own.blocks], folded=True),
    ]
    return Working(_title(result), [*_opening(result), *sections])


def fit_summary(result: FitResult) -> Working:
    return Working(_title(result), [*_opening(result), *_grave_findings(result), *result.validation.evaluation.scores])


def fit_figures(result: FitResult, lang: Language = "en") -> dict[str, object]:
    """The results as values that strict JSON can hold. `lang` is that of the notes and reasons."""
    validation = result.validation
    warnings = [*validation.evaluation.cautions, *(note.text for note in _grave_findings(result))]
    figures = validation.evaluation.figures() | {
        "model": result.recipe.model,
        "target": result.recipe.target,
        "steps": {step: how for step, how in asdict(result.recipe.steps).items() if how is not None},
        "columns": result.columns,
        "left_out": {name: why.say(lang) for name, why in result.left_out.items()},
        "folds": validation.plan.count,
        "copies": validation.plan.copies,
        "importance": _shares(validation),
        "notes": [note.say(lang) for note in result.notes],
        "warnings": [say(text, lang) for text in warnings],
    }
    if validation.later and (split := validation.plan.time_split):
        figures["later_rows"] = {"column": split.column, "from": split.start, **validation.later.figures()}
    return figures


def save_with_report(result: FitResult, destinations: FitDestinations, lang: Language = "en") -> dict[Path, Path]:
    """Write the model and its report, both or neither, and return the new names of the older files that made way."""
    page = fit_report(result).to_html(lang).encode()
    with older_set_aside(destinations.unchosen) as renamed:
        with written_whole(destinations.report) as stream:
            stream.write(page)
        save(result.model, destinations.model)  # last, since replacing a model named with -o can't be undone
    return renamed


def _title(result: FitResult) -> Phrase:
    return Phrase("report.title", target=result.recipe.target)


def _opening(result: FitResult) -> list[Block]:
    validation = result.validation
    blocks = list(validation.evaluation.opening)
    if validation.later and (split := validation.plan.time_split):
        slips = _slips_later(validation)
        fields = {"column": split.column, "start": split.start, "score": headline(validation.later.assessment)}
        blocks.append(
            Note(Phrase(f"report.later_{'worse' if slips else 'rows'}", **fields), "warning" if slips else "plain")
        )
    leading = [(name, share) for name, share in _shares(validation).items() if share >= _LEAST_NAMED_SHARE]
    if leading and _has_learned(validation):
        named = [Phrase("report.column_share", name=name, share=share) for name, share in leading[:_NAMED_COLUMNS]]
        blocks.append(Note(Phrase("report.relies_most", columns=named)))
    return blocks


def _grave_findings(result: FitResult) -> list[Note]:
    return [block for block in result.findings if isinstance(block, Note) and block.tone == "warning"]


def _has_learned(validation: CrossValidation) -> bool:
    return validation.evaluation.assessment.comparison.beats_baseline


def _slips_later(validation: CrossValidation) -> bool:
    """Whether later rows lose the lead over the baseline, or their whole interval is worse than the folds' score."""
    if validation.later is None:
        return False
    metric, interval, standing, _ = validation.later.assessment.comparison
    if standing == "no_better" and _has_learned(validation):
        return True
    shuffled = validation.evaluation.metrics[metric]
    if shuffled is None or interval is None:
        return False
    return shuffled < interval[0] if metric == "mae" else shuffled > interval[1]


def _method(result: FitResult) -> list[Block]:
    plan = result.validation.plan
    blocks: list[Block] = [Note(Phrase("report.method", folds=plan.count))]
    if plan.copies:
        blocks.append(Note(Phrase("report.copies", count=plan.copies)))
    return blocks


def _preparation(result: FitResult) -> list[Block]:
    steps = steps_of(result.model)[:-1]
    blocks: list[Block] = [Note(Phrase("report.steps_in_folds")), *step_sections(steps)] if steps else []
    if result.recipe.steps.resample:
        blocks.append(Note(Phrase("report.resampled", method=result.recipe.steps.resample)))
    return [Section(Phrase("report.prepared"), blocks)] if blocks else []


def _later_scores(validation: CrossValidation) -> list[Block]:
    if validation.later is None:
        return []
    return [Section(Phrase("report.later_scores"), validation.later.scores, folded=True)]


def _shares(validation: CrossValidation) -> dict[str, float]:
    """Each column's part of all the harm that swapping does. A column whose swap helps has none."""
    harms = {name: max(rise, 0.0) for name, rise in validation.importance.items()}
    total = sum(harms.values())
    return {name: harm / total if 0 < total < float("inf") else 0.0 for name, harm in harms.items()}


def _reliance(result: FitResult) -> list[Block]:
    shares = _shares(result.validation)
    if not any(shares.values()):
        return [Note(Phrase("report.relies_on_nothing"))]
    rows: list[tuple[Text, float]] = list(shares.items())
    if len(rest := rows[_SHOWN_COLUMNS:]) > 1:
        rows[_SHOWN_COLUMNS:] = [(Phrase("report.other_columns", count=len(rest)), sum(share for _, share in rest))]
    columns = [
        GridColumn("column", Phrase("report.column"), [name for name, _ in rows]),
        GridColumn("percent", Phrase("report.reliance"), [round(100 * share, 1) for _, share in rows], "bar"),
    ]
    blocks: list[Block] = [
        Note(Phrase("report.importance_means")),
        Grid("reliance", Phrase("report.importance"), columns),
    ]
    if len(shares) < len(result.columns):
        blocks.append(Note(Phrase("report.some_tested", tested=len(shares), columns=len(result.columns))))
    if not _has_learned(result.validation):
        blocks.append(Note(Phrase("report.importance_unsure"), "warning"))
    return blocks


def _what_was_read(result: FitResult) -> list[Block]:
    recipe, (rows, columns_read) = result.recipe, result.shape
    source = Phrase("report.standard_input") if result.source == "-" else Phrase("common.quoted", text=result.source)
    used = {"used_rows": len(result.validation.plan.folds), "used_columns": len(result.columns)}
    blocks: list[Block] = [Note(Phrase("report.read", source=source, rows=rows, columns=columns_read, **used))]
    blocks += [Note(note) for note in result.notes]
    if result.left_out:
        columns = [
            GridColumn("column", Phrase("report.column"), list(result.left_out)),
            GridColumn("reason", Phrase("report.reason"), list(result.left_out.values())),
        ]
        blocks.append(Grid("left_out", Phrase("report.left_out"), columns, most_rows=len(result.left_out)))
    settings = [*(f"{key}={value!r}" for key, value in recipe.settings.items()), *recipe.priors]
    name = MODELS[recipe.model][result.task]
    return [
        *blocks,
        Note(Phrase("report.recipe", model=name, settings=settings or Phrase("report.defaults"), seed=recipe.seed)),
    ]
