"""`fit` for sharded Parquet files that no one machine need hold, with holdout validation.

Only a random sample is collected. It decides the task and the usable columns, and the report is computed on it. The
score comes from a second fit that holds out a fifth of all rows, and is measured on the sampled rows of that fifth.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import clone

from haogua.algorithms.arrays import Integers
from haogua.algorithms.data.parts import Parts
from haogua.algorithms.data.splits import Split
from haogua.distributed.partition_stats import Partition
from haogua.distributed.sharding import on_workers
from haogua.errors import InputError
from haogua.estimators.base.estimator import Distributable
from haogua.estimators.catalogue import MODELS, estimator_class
from haogua.phrases import Phrase
from haogua.tables.free_text.detection import holds_free_text
from haogua.tables.pieces import files_of, parquet_pieces, read_piece
from haogua.tables.reading.expectation import Expectation
from haogua.tables.reading.read import LoadedTable
from haogua.tables.roles import unusable_columns
from haogua.tables.structure import NONE
from haogua.validation.cross_validation import CrossValidation, check_scoring, cross_validate
from haogua.validation.folds import FoldPlan, plan_folds
from haogua.workflows.common.columns import only, without
from haogua.workflows.common.labelled import LabelledTable, check_recipe_columns, has_target, make_labelled
from haogua.workflows.common.recipe import Progress, Recipe
from haogua.workflows.common.task import MAX_CLASSES, prepare_target
from haogua.workflows.fit.constraints import constrain
from haogua.workflows.fit.costs import checked_costs
from haogua.workflows.fit.result import FitResult, Sampled
from haogua.workflows.fit.stages import checked_model, model_to_save, table_findings, with_positive_class
from haogua.workflows.report.inspection import Inspector
from haogua.workflows.report.scoring import ValidationResults, is_clearly_worse

_HELD_OUT_SHARE = 0.2
_SAMPLED_CELLS, _MIN_SAMPLED, _MAX_SAMPLED = 10_000_000, 5000, 250_000
_NEARLY_ALL = 0.99


def distributable_models() -> list[str]:
    return [
        name
        for name, by_task in MODELS.items()
        if all(issubclass(estimator_class(own), Distributable) for own in by_task.values())
    ]


@dataclass(frozen=True)
class _Holdout:
    """A holdout split: rows whose key is at least `cut`. The key is a time, or a hash of columns or of the position."""

    time: str | None
    hashed: tuple[str, ...]
    seed: int
    cut: float = np.inf

    def keys(self, frame: pl.DataFrame, rows: Integers) -> NDArray[np.float64]:
        """`rows` are the frame's positions in the whole table."""
        if self.time is not None:
            times = frame.get_column(self.time).rename("")
            numbers = times.dt.epoch("us") if times.dtype in (pl.Date, pl.Datetime) else times
            return numbers.cast(pl.Float64).to_numpy()
        columns = [_comparable(frame.get_column(name)) for name in self.hashed] or [pl.Series(rows)]
        by_position = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
        return by_position.hash_rows(self.seed).to_numpy().astype(np.float64)


def fit_sharded(name: str, recipe: Recipe, progress: Progress) -> FitResult:
    """Fit on the current Dask client, or else on local threads. `name` is a Parquet file, a folder or a pattern."""
    (on_note, on_stage), files = progress, files_of(name)
    _check_recipe(recipe)
    on_stage(Phrase("command.reading"), 0, 4)
    pieces, read = parquet_pieces(files), partial(read_piece, recipe.reading, Expectation())
    if not pieces:
        raise InputError("reading.no_rows")
    with on_workers(pieces, [piece.n_rows for piece in pieces]) as places:
        frames = places.map(lambda piece: read(piece).frame)
        labelled, rows, n_labelled = _sample(frames, read(pieces[0]._replace(n_rows=_MIN_SAMPLED)), recipe, on_note)
        X, y, recipe = labelled.X, labelled.y, with_positive_class(recipe, labelled)
        estimator = checked_model(recipe, labelled.task)
        positive = check_scoring(estimator, y, recipe.positive, recipe.beta)
        constrain(estimator, recipe, labelled, positive, on_note)
        costs = checked_costs(recipe, estimator, y)
        holdouts = _plan_holdouts(labelled, rows, recipe.seed)
        found = table_findings(recipe, labelled, holdouts[0][1])

        def fitted(own: _Holdout | None) -> Any:
            partitions = frames.map_with(partial(_partition, X.columns, y.clear(), own), frames.offsets.tolist())
            return clone(estimator).fit(partitions, y.clear())

        def validated(holdout: _Holdout, plan: FoldPlan) -> tuple[Any, CrossValidation]:
            holdout_model = fitted(holdout)
            options: dict[str, Any] = {"seed": recipe.seed, "leaks": found.leaks, "costs": costs, **recipe.scoring}
            with joblib.parallel_config("sequential"):  # the model is already fitted, so there is nothing to distribute
                validation = cross_validate(estimator, X, y, plan, fit=lambda rows: holdout_model, **options)
            return holdout_model, replace(validation, method=_method(holdout, plan, len(validation.rows)))

        on_stage(Phrase("command.fitting"), 1, 4)
        model = fitted(None)
        on_stage(Phrase("distributed.validating"), 2, 4)
        (holdout_model, validation), *later = (validated(*each) for each in holdouts)

    on_stage(Phrase("command.reporting"), 3, 4)
    others = {"forward": later[0][1]} if later else {}
    if later and is_clearly_worse(others["forward"], validation):
        others, (holdout_model, validation) = {"shuffled": validation}, later[0]
    inspector = Inspector(model, X, y, recipe.seed, n_folds=1)
    inspector.add_fold(holdout_model, *validation.plan.splits[0], validation.outcomes)
    scored = ValidationResults(validation, inspector.finish(validation.assessment, validation.plan.groups), **others)
    model = model_to_save(model, positive, labelled, scored, recipe.reading.numbers)
    sampled = Sampled(len(files), frames.n_rows, n_labelled, rows)
    return FitResult(recipe, name, labelled, found.blocks, model, scored, sampled)


def _check_recipe(recipe: Recipe) -> None:
    if recipe.model in MODELS and recipe.model not in (supported := distributable_models()):
        raise InputError("distributed.cannot_fit", model=f"--model {recipe.model}", models=supported)
    if recipe.edges or recipe.special:
        raise InputError("scorecard.only_for_cards", option="--edges" if recipe.edges else "--special")
    if steps := [f"--{step}" for step, how in vars(recipe.steps).items() if how is not None]:
        raise InputError("distributed.no_steps", options=steps)
    if options := [f"--{name}" for name in ("join", "add", "where", "weight") if getattr(recipe.reading, name)]:
        raise InputError("shaping.not_on_shards", options=options)
    if recipe.group not in (None, NONE) and recipe.time not in (None, NONE):
        raise InputError("distributed.group_and_time")


def _sample(
    frames: Parts[pl.DataFrame], head: LoadedTable, recipe: Recipe, on_note: Callable[[Phrase], None]
) -> tuple[LabelledTable, Integers, int]:
    """Return a sample of the labelled rows, their positions, and the number of labelled rows in the whole table."""
    names, target = head.frame.columns, recipe.target
    check_recipe_columns(names, recipe)
    size = min(frames.n_rows, max(_MIN_SAMPLED, min(_SAMPLED_CELLS // len(names), _MAX_SAMPLED)))
    rows = np.sort(np.random.default_rng(recipe.seed).choice(frames.n_rows, size, replace=False))

    def cut(frame: pl.DataFrame, positions: Integers) -> pl.DataFrame:
        return only(frame, names)[positions]

    def summarize(frame: pl.DataFrame, positions: Integers) -> tuple[pl.DataFrame, int, dict[Any, int]]:
        return cut(frame, positions), int(has_target(frame, target).sum()), _first_row_per_label(frame, target)

    parts, counts, firsts = zip(*frames.map_with(summarize, frames.positions_of(rows)).gather(), strict=True)
    sample = _joined(parts)
    if len(rare := _rows_of_unsampled_classes(sample, firsts, frames.offsets, recipe)):
        rows = np.append(rows, rare)
        sample, rows = _joined([sample, *frames.pick(rare, cut)])[np.argsort(rows)], np.sort(rows)
    is_labelled, notes = has_target(sample, target), []
    if unlabelled := frames.n_rows - sum(counts):
        notes.append(Phrase("command.rows_without_target", name=target, count=unlabelled))
    sample = sample.filter(is_labelled)
    unusable = unusable_columns(without(sample, recipe.drop), target)
    if size < frames.n_rows:
        # A column may vary in rows that weren't sampled, and a row number shows only in consecutive rows.
        unusable = {name: why for name, why in unusable.items() if why.key not in ("roles.empty", "roles.constant")}
        in_head = unusable_columns(without(head.frame, recipe.drop), target)
        unusable |= {name: why for name, why in in_head.items() if why.key == "roles.row_number"}
    texts = [own.name for own in without(sample, [target, *recipe.drop]) if holds_free_text(own)]
    unusable |= dict.fromkeys([] if "categorical" in recipe.settings else texts, Phrase("text.left_out_of_shards"))
    data = make_labelled(sample, head.reading, notes, recipe, on_note, unusable)
    return data, rows[is_labelled.to_numpy()], sum(counts)


def _joined(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    try:
        return pl.concat(parts, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError("distributed.other_types", reason=str(error).partition("\n")[0]) from error


def _first_row_per_label(frame: pl.DataFrame, target: str) -> dict[Any, int]:
    """Return the first row of each label, or nothing if the target can't hold classes."""
    labels = frame.get_column(target).rename("")
    if labels.dtype.is_nested():
        return {}
    rows = (labels.is_first_distinct() & has_target(frame, target)).arg_true()
    return dict(zip(labels.gather(rows), rows, strict=True)) if len(rows) <= MAX_CLASSES else {}


def _rows_of_unsampled_classes(
    sample: pl.DataFrame, firsts: Sequence[dict[Any, int]], offsets: Integers, recipe: Recipe
) -> Integers:
    """Return one row of each class that the sample lacks: the model will know it, so the scores and report must too."""
    rows = {value: offset + row for own, offset in zip(firsts, offsets, strict=True) for value, row in own.items()}
    labels = sample.get_column(recipe.target).filter(has_target(sample, recipe.target))
    seen = _first_row_per_label(sample, recipe.target)
    if not seen or (len(seen) > 1 and prepare_target(labels, recipe.task).task != "classify"):
        return np.empty(0, np.int64)
    return np.array(sorted(row for value, row in rows.items() if value not in seen), np.int64)


def _plan_holdouts(labelled: LabelledTable, rows: Integers, seed: int) -> list[tuple[_Holdout, FoldPlan]]:
    """Return each holdout rule with its split of the sample. A detected time column adds a second rule."""
    X, structure = labelled.X, labelled.structure
    group, time, is_found = structure.group, structure.time, not structure.is_group_given
    time = None if structure.year_and_month else time  # the workers can split only by a single existing column
    stratify = labelled.task == "classify"
    plan = plan_folds(X, labelled.y, stratify=stratify, group=group, near_duplicates=is_found, seed=seed)
    # Duplicates stay on one side, unless the columns are so coarse that rows repeat naturally. A sample seldom holds
    # both a row and its duplicate, so the cells are hashed too where nearly all sampled rows are distinct.
    by_cells = plan.duplicates or X.hash_rows().n_unique() >= _NEARLY_ALL * X.height
    shared = plan.found.shared_columns if plan.found else ()
    hashed = (group.name,) if group is not None else shared or (tuple(X.columns) if by_cells else ())
    wanted = [] if structure.is_time_given and time is not None else [(_Holdout(None, hashed, seed), plan)]
    if time is not None and (time.dtype in (pl.Date, pl.Datetime) or time.dtype.is_numeric()):
        wanted.append((_Holdout(time.name, (), seed), replace(plan, is_forward=True, group=None, time=time)))
    elif time is not None and structure.is_time_given:
        raise InputError("distributed.not_times", name=time.name)
    return [_cut(holdout, plan, holdout.keys(labelled.table, rows)) for holdout, plan in wanted]


def _cut(holdout: _Holdout, plan: FoldPlan, keys: NDArray[np.float64]) -> tuple[_Holdout, FoldPlan]:
    known = np.sort(keys[~np.isnan(keys)])
    if not len(later := known[known > known[:1]]):
        raise InputError("distributed.nothing_to_hold_out")
    holdout = replace(holdout, cut=float(max(later[0], known[int(len(known) * (1 - _HELD_OUT_SHARE))])))
    split = Split(np.flatnonzero(keys < holdout.cut), np.flatnonzero(keys >= holdout.cut))
    return holdout, replace(plan, count=1, splits=[split])


def _partition(
    names: list[str], like: pl.Series, holdout: _Holdout | None, frame: pl.DataFrame, offset: int
) -> Partition:
    """Return the training rows of one shard. `like` is an empty series with the target's name and type."""
    wanted = has_target(frame, like.name).to_numpy()
    if holdout:
        wanted = wanted & ~(holdout.keys(frame, offset + np.arange(frame.height)) >= holdout.cut)
    frame = frame if wanted.all() else frame.filter(wanted)
    y = frame.get_column(like.name).rename("")
    has_fractions = like.dtype.is_integer() and y.dtype.is_float() and (y != y.floor()).any()  # for the model to refuse
    return Partition(only(frame, names), y if has_fractions else y.cast(like.dtype), None)


def _comparable(column: pl.Series) -> pl.Series:
    """Cast to a type whose hash doesn't depend on how one file stored the column."""
    column = column.rename("")
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    return column if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration) else column.cast(pl.String)


def _method(holdout: _Holdout, plan: FoldPlan, n_scored: int) -> list[Phrase]:
    name = holdout.time or (None if plan.group is None else plan.group.name)
    how = "by_time" if holdout.time else "by_group" if name else "by_cells" if holdout.hashed else "at_random"
    return [Phrase("distributed.held_out", rows=n_scored), Phrase(f"distributed.{how}", name=name)]
