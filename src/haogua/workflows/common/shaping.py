"""The shaping options that choose among a table's columns, `--keep` and `--weight`, for every command alike."""

from collections.abc import Collection, Mapping, Sequence
from inspect import signature
from typing import Any

import polars as pl

from haogua.display.blocks import Block, Note, Section
from haogua.errors import InputError
from haogua.explain.base.model_names import model_name
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.tables.reading.shaped import kept_columns
from haogua.tables.reading.shaping.record import Shaping
from haogua.tables.steps import steps_of
from haogua.tables.times import present
from haogua.workflows.common.names import check_columns

NOT_KEPT = Phrase("shaping.not_kept")

_MADE_FROM_TARGET = Phrase("shaping.made_from_target")
_NEED_NO_NOTE = ("command.dropped", NOT_KEPT.key, "shaping.taken_apart", "shaping.holds_weights")
_NO_INFORMATION = ("roles.empty", "roles.constant")
_SHAPING_NOTES = ("shaping.", "compound.", "reading.doubt_unmatched_keys", "reading.doubt_added_constant")


def left_out_by_shaping(
    columns: Sequence[str],
    shaping: Shaping,
    options: ReadOptions,
    target: str | None = None,
    aside: Collection[str | None] = (),
) -> dict[str, Phrase]:
    """The columns that aren't features, with the reasons. `aside` are columns with another role, whose parts go too."""
    check_columns([*options.keep, options.weight], columns)
    if target is not None and target == options.weight:
        raise InputError("folds.target_as_guide", name=target, option="--weight")
    kept = kept_columns(shaping, options)
    reasons = {name: NOT_KEPT for name in columns if kept and name not in kept}
    for column in shaping.compound:
        reasons[column.name] = Phrase("shaping.taken_apart", parts=list(column.parts))
        if column.name in aside:
            reasons |= dict.fromkeys(column.parts, Phrase("shaping.part_of", name=column.name))
    if target is not None:
        # A join's keys only find the target. All else that it is computed from would give it away.
        computed = Shaping(compound=shaping.compound, added=shaping.added)
        sources = computed.sources_of({target})
        is_given_away = sources - set(options.keep) | {target}
        for join in shaping.joins:  # and so would other summaries of the same events
            if (summaries := {own.name for own in join.columns if own.summary}) & sources:
                is_given_away |= summaries - set(options.keep)
        for name in (name for name in columns if name not in options.keep):
            if name in sources:
                reasons[name] = Phrase("shaping.makes_target")
            elif computed.sources_of({name}) & is_given_away:
                reasons[name] = _MADE_FROM_TARGET
    if options.weight is not None:
        reasons[options.weight] = Phrase("shaping.holds_weights")
    return {name: reasons[name] for name in columns if name in reasons and name != target}


def left_out_notes(left_out: Mapping[str, Phrase]) -> list[Phrase]:
    """A note on each column that is left out, unless the user asked for that or another note says so."""
    derived = [name for name, why in left_out.items() if why == _MADE_FROM_TARGET]
    together = derived if len(derived) > 1 else []
    notes = [
        Phrase("command.column_left_out", name=name, reason=why)
        for name, why in left_out.items()
        if why.key not in _NEED_NO_NOTE and not (together and why == _MADE_FROM_TARGET)
    ]
    return [*notes, Phrase("shaping.columns_left_out", names=together, reason=_MADE_FROM_TARGET)] if together else notes


def not_overruled(unusable: Mapping[str, Phrase], kept: Collection[str]) -> dict[str, Phrase]:
    """A column that `--keep` names is used even if it looks like an identifier."""
    return {name: why for name, why in unusable.items() if name not in kept or why.key in _NO_INFORMATION}


def weights_in(table: pl.DataFrame, name: str) -> tuple[pl.Series, list[Phrase]]:
    """The rows' weights, with 0 for a missing one, and the notes.

    Whole numbers from 1 are counts of rows. Others, such as a survey's, are scaled to average 1: taken as counts, they
    would make a model as sure of itself as if it had seen the whole population.
    """
    check_columns([name], table.columns)
    cells = present(table.get_column(name))
    if not (cells.dtype.is_numeric() and cells.count()):
        raise InputError("shaping.weights_not_numbers", name=name)
    weights = cells.cast(pl.Float64).fill_null(0)
    if len(odd := weights.filter((weights < 0) | (weights > 1e100))):
        raise InputError("shaping.bad_weight", name=name, value=odd[0])
    if not len(used := weights.filter(weights > 0)):
        raise InputError("table.zero_weights")
    are_counts = used.min() == 1 and bool((used == used.floor()).all())
    notes = [Phrase("shaping.weights_are_counts" if are_counts else "shaping.weights_are_relative", name=name)]
    if unused := len(weights) - len(used):
        notes.append(Phrase("shaping.rows_without_weight", name=name, count=unused))
    return (weights if are_counts else weights / used.mean()).alias(name), notes


def check_takes_weights(model: Any, weights: object) -> None:
    if weights is not None and not _takes_weights(last := steps_of(model)[-1]):
        raise InputError("shaping.takes_no_weights", model=model_name(type(last).__name__))


def unweighted_steps(steps: Sequence[Any]) -> Phrase | None:
    names = [model_name(type(step).__name__) for step in steps if not _takes_weights(step)]
    return Phrase("shaping.steps_without_weights", steps=names) if names else None


def shaping_section(notes: Sequence[Phrase]) -> list[Block]:
    """The notes on shaping, for a working that doesn't list all that was read."""
    own = [Note(note) for note in notes if note.key.startswith(_SHAPING_NOTES)]
    return [Section(Phrase("report.shaping"), own)] if own else []


def _takes_weights(estimator: Any) -> bool:
    return "sample_weight" in signature(estimator.fit).parameters  # `describe` must not import scikit-learn
