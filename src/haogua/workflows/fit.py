"""From a table in a file to a fitted model with an honest score."""

import itertools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from sklearn.base import clone

from haogua.algorithms.arrays import Integers
from haogua.display.blocks import Block
from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.reading.read import read_with_record
from haogua.tables.reading.record import Reading, ReadOptions
from haogua.tables.roles import unusable_columns
from haogua.tables.structure import NONE, Choice, RowStructure, find_structure
from haogua.validation.cross_validation import check_scoring
from haogua.validation.folds import fit_arguments
from haogua.workflows.assembly import Steps, assemble
from haogua.workflows.describe import findings
from haogua.workflows.models import AUTO_MODEL, DEFAULT_MODEL, Task, build_model
from haogua.workflows.names import check_name
from haogua.workflows.pipeline import as_reported
from haogua.workflows.scoring import Scored, Scorer
from haogua.workflows.search import check_search, steer_search
from haogua.workflows.second_process import SecondProcess
from haogua.workflows.shared_folds import share_folds
from haogua.workflows.task import prepare_target


@dataclass(frozen=True)
class Recipe:
    """What the user asked `fit` for."""

    target: str
    model: str = DEFAULT_MODEL
    settings: Mapping[str, object] = field(default_factory=dict)
    task: Task | None = None
    drop: tuple[str, ...] = ()
    positive: object = None
    beta: float = 2
    seed: int = 0
    steps: Steps = field(default_factory=Steps)
    priors: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    metric: str | None = None
    time_limit: float | None = None


class Labelled(NamedTuple):
    """A table as it was read; its `rows` that have a target; and those as the usable columns and the target."""

    table: pl.DataFrame
    reading: Reading
    has_target: pl.Series
    rows: pl.DataFrame
    X: pl.DataFrame
    y: pl.Series
    task: Task
    left_out: dict[str, Phrase]
    notes: list[Phrase]
    structure: RowStructure


class Sampled(NamedTuple):
    """A table that stayed on the workers, and the positions in it of the sample that came here."""

    n_files: int
    n_rows: int
    n_labelled: int
    rows: Integers


@dataclass(frozen=True)
class FitResult:
    """A model fitted on every usable row, its cross-validation, and what was decided on the way."""

    recipe: Recipe
    source: str
    options: ReadOptions
    labelled: Labelled
    findings: list[Block]
    model: Any
    scored: Scored
    sampled: Sampled | None = None
    """Where `labelled` is only a sample."""


def read_labelled(
    path: str | os.PathLike[str], recipe: Recipe, options: ReadOptions, on_note: Callable[[Phrase], None]
) -> Labelled:
    """Read a table to learn from, and tell `on_note` each decision."""
    table, reading, notes = read_with_record(path, _for_recipe(options, recipe))
    check_columns(table.columns, recipe)
    return label(table, reading, notes, recipe, on_note)


def _for_recipe(options: ReadOptions, recipe: Recipe) -> ReadOptions:
    unused = tuple(name for name in recipe.drop if name not in (recipe.group, recipe.time))
    return replace(options, target=recipe.target, unused=unused)


def check_columns(names: Sequence[str], recipe: Recipe) -> None:
    guides = {option: name for option, name in (("--group", recipe.group), ("--time", recipe.time)) if name is not None}
    guides = {option: name for option, name in guides.items() if name != NONE}
    for name in (recipe.target, *recipe.drop, *guides.values()):
        check_name(name, names, "command.unknown_column")
    for option, name in guides.items():
        if name == recipe.target:
            raise InputError("folds.target_as_guide", name=name, option=option)
    if recipe.target in recipe.drop:
        raise InputError("command.target_dropped", name=recipe.target)


def has_target(table: pl.DataFrame, name: str) -> pl.Series:
    answers = table.get_column(name).rename("")
    return (answers.fill_nan(None) if answers.dtype.is_float() else answers).is_not_null()


def label(
    table: pl.DataFrame,
    reading: Reading,
    notes: list[Phrase],
    recipe: Recipe,
    on_note: Callable[[Phrase], None],
    unusable: Mapping[str, Phrase] | None = None,
) -> Labelled:
    """Decide the task and, unless they are given, the columns that can't be used."""
    answered = has_target(table, recipe.target)
    labelled = table.filter(answered)
    y, task, reason = prepare_target(labelled.get_column(recipe.target), recipe.task)
    if unlabelled := table.height - labelled.height:
        notes.append(Phrase("command.rows_without_target", name=recipe.target, count=unlabelled))
    notes.append(reason)
    group, time = (_choice(name, labelled) for name in (recipe.group, recipe.time))
    others = without(labelled, [recipe.target])
    structure = find_structure(others, y, has_classes=task == "classify", group=group, time=time)
    X, left_out = _usable_columns(labelled, recipe, unusable, structure)
    for note in notes:
        on_note(note)
    for name, why in left_out.items():
        if name not in recipe.drop:
            on_note(Phrase("command.column_left_out", name=name, reason=why))
    return Labelled(table, reading, answered, labelled, X, y, task, left_out, notes, structure)


def fit_table(
    path: str | os.PathLike[str],
    recipe: Recipe,
    options: ReadOptions | None = None,
    *,
    on_note: Callable[[Phrase], None] = lambda note: None,
    on_stage: Callable[[Phrase, int, int], None] = lambda stage, done, total: None,
    second: SecondProcess | None = None,
) -> FitResult:
    """Read, cross-validate and fit. `on_note` hears each decision before the long work, and `on_stage` each fit."""
    on_stage(Phrase("command.reading"), 0, 1)
    options = options or ReadOptions()
    read = read_labelled(path, recipe, options, on_note)
    X, y, task, notes, structure = read.X, read.y, read.task, read.notes, read.structure
    estimator = build_model(recipe.model, task, recipe.settings, recipe.seed, recipe.priors)
    check_search(recipe.model, task, recipe.metric, recipe.time_limit)
    if recipe.metric and recipe.model != AUTO_MODEL:
        notes.append(Phrase("folds.metric_only_scores", name=recipe.model))
        on_note(notes[-1])
    if getattr(estimator, "priors", None) and recipe.steps.scale:
        raise InputError("command.priors_after_steps")
    if recipe.steps.scale and getattr(estimator, "scale", False):
        notes.append(Phrase("command.scales_again"))
        on_note(notes[-1])
    estimator, X = assemble(estimator, recipe.steps, X, task, recipe.seed)
    positive = check_scoring(estimator, y, recipe.positive, recipe.beta)

    scoring = {"pos_label": recipe.positive, "beta": recipe.beta, "metric": recipe.metric}
    scorer = Scorer(estimator, X, y, structure, recipe.seed, scoring)
    plans = scorer.plan()
    if recipe.model == AUTO_MODEL:
        # Besides the folds: the final fit, which is made again if the forward test decides.
        n_searches = plans.n_fits + 1 + (plans.forward is not None)
        steer_search(estimator, recipe.metric, recipe.time_limit, n_searches, positive, recipe.beta)
    stages, fits = plans.n_fits + 2, itertools.count(1)
    shared_fit = share_folds(second, estimator, X, y, plans.main) if second and recipe.model == AUTO_MODEL else None

    def fitted(time: pl.Series | None) -> Any:
        return clone(estimator).fit(X, y, **fit_arguments(estimator, structure.groups_to_fit(X.height), time))

    def on_fit() -> None:
        on_stage(Phrase("command.validating", number=(number := next(fits)), total=plans.n_fits), number, stages)

    # On all rows first, so that an error's row number is the table's and not a fold's.
    on_stage(Phrase("command.fitting"), 0, stages)
    model = fitted(plans.main.time)
    found = findings(without(read.table, recipe.drop), recipe.target, task, structure, plans.main.groups, read.left_out)
    scored = scorer.score(plans, model, found.leaks, fit=shared_fit, on_fit=on_fit)
    on_stage(Phrase("command.reporting"), stages - 1, stages)
    if scored.shuffled and fit_arguments(estimator, None, structure.time):
        model = fitted(structure.time)
    model = as_reported(model, positive)
    model.reading_ = read.reading
    options = replace(_for_recipe(options, recipe), target=None if read.has_target.all() else recipe.target)
    scored.lend_answers(model)
    return FitResult(recipe, Path(path).name, options, read._replace(X=X), found.blocks, model, scored)


def reading_code(result: FitResult) -> str:
    """The Python that makes `X` and `y` from a table that stays on the workers."""
    source, target = result.source, result.labelled.y.name
    return (
        f"import dask.dataframe as dd\n\ntable = dd.read_parquet({source!r}).dropna(subset=[{target!r}])\n"
        f"X, y = table[{result.labelled.X.columns!r}], table[{target!r}]"
    )


def without(table: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    # `drop` would take a name such as "^a.*$" for a pattern.
    return pl.DataFrame([column for column in table if column.name not in names])


def _choice(name: str | None, table: pl.DataFrame) -> Choice:
    """A column that is really named "none" comes first."""
    return None if name is None else table.get_column(name) if name in table.columns else NONE


def _usable_columns(
    table: pl.DataFrame, recipe: Recipe, unusable: Mapping[str, Phrase] | None, structure: RowStructure
) -> tuple[pl.DataFrame, dict[str, Phrase]]:
    wanted = without(table, recipe.drop)
    left_out = dict.fromkeys(recipe.drop, Phrase("command.dropped"))
    left_out |= unusable_columns(wanted, recipe.target) if unusable is None else unusable
    if structure.group is not None and structure.group.name not in recipe.drop:
        why = "folds.names_the_groups" if structure.is_group_given else "folds.found_the_groups"
        left_out[structure.group.name] = Phrase(why)
    usable = without(wanted, {recipe.target, *left_out})
    if not usable.width:
        reasons = [Phrase("command.name_and_reason", name=name, reason=why) for name, why in left_out.items()]
        raise InputError("command.no_usable_columns" if reasons else "command.only_target", reasons=reasons)
    return usable, left_out
