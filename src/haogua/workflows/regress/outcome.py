"""The outcome of a regression, and the family that suits it."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Floats
from haogua.algorithms.regress.fit import Family
from haogua.display.blocks import Text
from haogua.errors import InputError
from haogua.explain.regress.study import Variable
from haogua.phrases import Phrase
from haogua.tables.levels import normalise_text
from haogua.tables.target import Target
from haogua.workflows.common.task import prepare_target
from haogua.workflows.regress.specification import Specification
from haogua.workflows.regress.variables import as_category, code_of, look_like_codes, numbers_in

MAX_CLASSES = 30
_YES = {
    "1",
    "true",
    "yes",
    "y",
    "是",
    "有",
    "positive",
    "阳性",
    "case",
    "病例",
    "病例组",
    "dead",
    "died",
    "death",
    "死亡",
}
_NEGATION = re.compile(r"(?:not |no |non[- ]?|un|[未不无非]|没有?)(.+)")
_MIN_SHARE_OF_ZEROS = 0.01


class Outcome(NamedTuple):
    variable: Variable
    family: Family
    y: Floats
    classes: list[Text]


def outcome_of(column: pl.Series, label: str, spec: Specification, counts: Floats, notes: list[Phrase]) -> Outcome:
    name, distinct = column.name, column.rename("").n_unique()
    if distinct == 1:
        raise InputError("regress.one_outcome", name=name, value=str(column[0]))
    family = spec.family or _family(column, spec, distinct, notes)
    for option, value, needed in (
        ("--positive", spec.positive, "logistic"),
        ("--firth", spec.firth, "logistic"),
        ("--exposure", spec.exposure, "poisson"),
        ("--errors hc3", spec.errors == "hc3", "linear"),
    ):
        if value and family != needed:
            raise InputError("regress.other_family", option=option, needed=needed, family=family)
    if family in ("linear", "poisson"):
        y = numbers_in(column, f"--family {family}")
        if family == "poisson" and y.min() < 0:
            raise InputError("regress.negative_count", name=name, example=y.min())
        return Outcome(Variable(name, label, "number", y), family, y, [])
    if distinct > MAX_CLASSES and not spec.positive:
        raise InputError("regress.many_classes", name=name, count=distinct, limit=MAX_CLASSES)

    variable, is_ordered = as_category(column, label, spec)
    if family == "logistic" or len(variable.levels) == 2:
        variable, family = _two_classes(variable, spec, counts), "logistic"
    elif family == "ordinal" and not (is_ordered or column.dtype == pl.Enum):
        raise InputError("regress.no_order", name=name, levels=",".join(variable.levels))
    elif name in spec.reference:
        if family == "ordinal":
            raise InputError("regress.other_family", option=f"--reference {name}", needed="multinomial", family=family)
        variable = replace(variable, reference=code_of(variable, spec.reference[name]))
    order = [variable.reference, *(code for code in range(len(variable.levels)) if code != variable.reference)]
    y = np.argsort(order)[variable.values.astype(np.int64)].astype(np.float64)
    labels = [variable.level_labels[code] for code in order]
    classes: list[Text] = [Phrase(f"regress.{own}") if own in ("true", "false") else own for own in labels]
    if spec.positive and labels[0] == variable.levels[0] and labels[0] not in variable.codes:  # several, unlabelled
        classes[0] = Phrase("regress.other")
    return Outcome(variable, family, y, classes)


def _family(column: pl.Series, spec: Specification, distinct: int, notes: list[Phrase]) -> Family:
    family: Family
    if spec.exposure:
        return "poisson"
    if spec.positive or distinct == 2:
        return "logistic"
    if spec.target in spec.order:
        return "ordinal"
    if spec.target in spec.reference or spec.target in spec.categorical:
        return "multinomial"
    if not column.dtype.is_numeric():
        prepare_target(column, "classify")  # refuses dates and identifiers
        variable, is_ordered = as_category(column, "", spec)
        if (distinct := len(variable.levels)) == 2:
            return "logistic"
        family = "ordinal" if is_ordered else "multinomial"
    elif _are_counts(numbers_in(column)):
        family = "poisson"
    else:
        family = "ordinal" if look_like_codes(numbers_in(column)) else "linear"
    notes.append(Phrase(f"regress.chose_{family}", name=spec.target, count=distinct))
    return family


def _are_counts(y: Floats) -> bool:
    """Whole numbers from 0, with a tail to the right. Marks out of 10 or 100 lean the other way."""
    if y.min() != 0 or (y % 1).any() or np.mean(y <= 1) < _MIN_SHARE_OF_ZEROS or y.max() < 3:
        return False
    # A short rating scale has a fair share of rows at its top, where counts thin out.
    top = 0.025 if look_like_codes(y) else 0.1
    # Amounts, such as spending, have zeros too, but then skip the small numbers.
    return bool(
        np.isin([1, 2], y).all() and np.mean(y == y.max()) < top and np.mean((y - y.mean()) ** 3) > 0 and y.mean() < 50
    )


def _negates(first: str, second: str) -> bool:
    found = _NEGATION.fullmatch(first)
    return found is not None and second in (found[1], f"有{found[1]}", f"已{found[1]}")


def _two_classes(variable: Variable, spec: Specification, counts: Floats) -> Variable:
    """The outcome as the baseline and the event. Levels on the same side are merged."""
    levels = range(len(variable.levels))
    if spec.positive:
        events = {code_of(variable, level) for level in spec.positive}
    elif spec.target in spec.reference:
        events = set(levels) - {code_of(variable, spec.reference[spec.target])}
    elif len(levels) > 2:
        raise InputError("regress.needs_positive", name=variable.name, levels=variable.levels)
    else:
        totals = np.bincount(variable.values.astype(np.int64), counts).astype(np.float64)
        rarer = Target(None, variable.levels).with_default_positive(totals).positive
        texts = [normalise_text(level) for level in variable.levels]
        said = [code for code in levels if texts[code] in _YES or _negates(texts[1 - code], texts[code])]
        events = {said[0] if said and variable.levels != ("1", "2") else rarer or 0}
    if len(events) == len(levels):
        raise InputError("regress.all_positive", name=variable.name)
    sides = [[code for code in levels if (code in events) == is_event] for is_event in (False, True)]
    names, labels = (
        tuple(" / ".join(texts[code] for code in side) for side in sides)
        for texts in (variable.levels, variable.level_labels)
    )
    labels = tuple(spec.labels.get(name, label) for name, label in zip(names, labels, strict=True))
    return replace(
        variable, values=np.isin(variable.values, sides[1]).astype(np.float64), levels=names, level_labels=labels
    )
