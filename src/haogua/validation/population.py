"""The population that a cross-validated score applies to, such as new customers or later months."""

import re

import numpy as np
import polars as pl

from haogua.phrases import Phrase
from haogua.tables.names import words_of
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


def target_population(group: pl.Series | None, time: pl.Series | None, *, has_duplicates: bool) -> Phrase:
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


def _unit_of(time: pl.Series) -> str:
    if (days := days_of(time)) is None:
        return "years" if re.search(r"year|\byr\b|年(?!月)", words_of(time.name)) else "periods"
    steps = np.diff(np.unique(np.floor(days[~np.isnan(days)])))
    return next((unit for unit, min_days in _SHORTEST_STEPS if len(steps) and steps.min() >= min_days), "periods")
