"""Whom a cross-validated score is for, and how the other ways of holding rows out compare with it."""

import re

import numpy as np
import polars as pl

from haogua.display.blocks import Note
from haogua.display.cells import percent
from haogua.explain.evaluation import headline
from haogua.explain.scores import Assessment
from haogua.phrases import Phrase
from haogua.tables.roles import words_of
from haogua.tables.times import days_of

_NOUNS = {
    "customers": r"\bcust|client|客户|客戶|顾客",
    "patients": r"patient|患者|病[人历案]|住院|门诊",
    "users": r"\buser|用户|用戶",
    "students": r"student|pupil|学[生号]|學生",
    "employees": r"employee|员工|工号",
    "members": r"member|会员",
    "subjects": r"\bsubj|participant|respondent|受试者|被试|受访者",
}
_SHORTEST_STEPS = (("years", 360), ("quarters", 85), ("months", 28), ("weeks", 7), ("days", 1))


def audience(group: pl.Series | None, time: pl.Series | None, *, has_duplicates: bool) -> Phrase:
    """One sentence, such as "The score is for new customers, in later months"."""
    fields: dict[str, object] = {}
    if group is not None:
        noun = next((noun for noun, names in _NOUNS.items() if re.search(names, words_of(group.name))), "groups")
        fields |= {"who": Phrase(f"folds.new_{noun}"), "group": group.name}
    if time is not None:
        fields |= {"when": Phrase(f"folds.later_{_unit_of(time)}"), "time": time.name}
    if fields:
        key = "for_later" if group is None else "for_new" if time is None else "for_new_and_later"
        return Phrase(f"folds.{key}", **fields)
    return Phrase("folds.for_other_cases" if has_duplicates else "folds.for_like_rows")


def shuffled_note(shuffled: Assessment, forward: Assessment, time: str) -> Note:
    metric = "accuracy" if forward.classes else "mae"
    gap = (shuffled.model.metrics[metric] or 0.0) - (forward.model.metrics[metric] or 0.0)
    if not forward.comparison.beats_baseline and (gap <= 0 if forward.classes else gap >= 0):
        return Note(Phrase("folds.shuffled_has_weak_baseline", time=time))
    return Note(Phrase("folds.shuffled_flatters", time=time, **_figures(shuffled, forward)))


def forward_note(forward: Assessment, time: str, start: str) -> Note:
    return Note(Phrase("report.later_rows", column=time, start=start, score=headline(forward)))


def unseen_levels_note(unseen: Assessment, usual: Assessment, column: str) -> Note:
    return Note(Phrase("folds.unseen_levels", name=column, **_figures(unseen, usual)), "warning")


def _figures(other: Assessment, main: Assessment) -> dict[str, object]:
    """The headline's metric, in both."""
    metric = main.comparison.metric if other.model.metrics[main.comparison.metric] is not None else "accuracy"
    values = [own.model.metrics[metric] or 0.0 for own in (other, main)]
    shown = [
        percent(value) if metric == "accuracy" else round(value, 3) if metric == "auc" else value for value in values
    ]
    return {"metric": Phrase(f"folds.{metric}"), "other": shown[0], "main": shown[1]}


def _unit_of(time: pl.Series) -> str:
    if (days := days_of(time)) is None:
        return "years" if re.search(r"year|\byr\b|年(?!月)", words_of(time.name)) else "periods"
    steps = np.diff(np.unique(np.floor(days[~np.isnan(days)])))
    return next((unit for unit, least in _SHORTEST_STEPS if len(steps) and steps.min() >= least), "periods")
