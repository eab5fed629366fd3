"""What a regression table is made from: its variables, their terms, and the crude and adjusted fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.regress.fit import Fit, Sample, Test, joint_test
from haogua.display.blocks import Text
from haogua.phrases import Phrase

TIMES = " × "


class Term(NamedTuple):
    """One column of the design. `name` is spelled as the table is, and `label` is what a reader sees."""

    name: str
    label: str
    level: str
    values: Floats
    rows: Flags | None
    """The rows that it marks. None for a number."""


@dataclass(frozen=True)
class Variable:
    """A column in the complete rows. A category's `values` are positions in `levels`, and an indicator's 0 or 1."""

    name: str
    label: str
    kind: Literal["number", "indicator", "category"]
    values: Floats
    levels: tuple[str, ...] = ()
    level_labels: tuple[str, ...] = ()
    reference: int = 0
    step: float = 1
    """The increase in a number that its effect is given for."""
    codes: Mapping[str, int] = field(default_factory=dict)
    """The position in `levels` of each of the table's own levels, some of which may have been merged."""
    question: str | None = None
    """For one of a question's choices, the heading that the tables list it under."""

    @property
    def full_label(self) -> str:
        return f"{self.question}: {self.label}" if self.question else self.label

    @cached_property
    def terms(self) -> list[Term]:
        if self.step != 1:
            per = f" / {self.step:g}"
            return [Term(self.name + per, self.label + per, self.label + per, self.values / self.step, None)]
        if self.kind != "category":
            rows = self.values == 1 if self.kind == "indicator" else None
            return [Term(self.name, self.full_label, self.label, self.values, rows)]
        marked = ((code, self.values == code) for code in range(len(self.levels)) if code != self.reference)
        labels = self.level_labels
        return [
            Term(f"{self.name}={self.levels[code]}", f"{self.label}: {labels[code]}", labels[code], 1.0 * rows, rows)
            for code, rows in marked
        ]


@dataclass(frozen=True)
class Effect:
    """A variable, or the interaction of two. `columns` are the positions of its terms in the design."""

    variables: tuple[Variable, ...]
    terms: Sequence[Term]
    columns: Integers

    @property
    def name(self) -> str:
        return TIMES.join(variable.name for variable in self.variables)

    @property
    def label(self) -> str:
        return TIMES.join(variable.full_label for variable in self.variables)

    @property
    def has_levels(self) -> bool:
        return any(variable.kind == "category" for variable in self.variables)

    @property
    def is_interaction(self) -> bool:
        return len(self.variables) > 1


@dataclass(frozen=True)
class Study:
    """The outcome's `values` are in the order of its levels, and `sample.y` in that of `classes`."""

    outcome: Variable
    classes: Sequence[Text]
    """The labels of the outcome's classes, the baseline first. Empty if it is a number."""
    effects: Sequence[Effect]
    X: Floats
    adjusted: Fit
    crude: Sequence[Fit]
    """One for each variable alone. They are the first of `effects`."""
    rows_read: int
    gaps: dict[str, int]
    notes: Sequence[Phrase]
    """The decisions that were made for the user."""
    warnings: Sequence[Phrase]
    weight: str | None
    group: str | None
    exposure: str | None

    @property
    def sample(self) -> Sample:
        return self.adjusted.sample

    @property
    def main_effects(self) -> Sequence[Effect]:
        return self.effects[: len(self.crude)]

    @cached_property
    def terms(self) -> list[Term]:
        return [term for effect in self.effects for term in effect.terms]

    @cached_property
    def joint_tests(self) -> list[Test]:
        return [joint_test(self.X, self.adjusted, effect.columns) for effect in self.effects]

    @cached_property
    def crude_tests(self) -> list[Test]:
        own_columns = (self.X[:, effect.columns] for effect in self.main_effects)
        return [joint_test(X, fit, np.arange(X.shape[1])) for X, fit in zip(own_columns, self.crude, strict=True)]

    @property
    def is_ratio(self) -> bool:
        return self.sample.family != "linear"

    @property
    def measure(self) -> str:
        """The key of the phrases that name an effect."""
        return {"linear": "coefficient", "poisson": "rate_ratio"}.get(self.sample.family, "odds_ratio")

    @cached_property
    def kept(self) -> Flags:
        """The columns of `X` that aren't redundant."""
        return np.asarray(~self.adjusted.as_solved.redundant[self.adjusted.slopes[0]])

    def heading_before(self, position: int) -> str | None:
        """The question to name above an effect, if that is the first of its choices."""
        questions = [None, *(effect.variables[0].question for effect in self.main_effects)]
        is_first = position < len(self.crude) and questions[position + 1] != questions[position]
        return questions[position + 1] if is_first else None

    def shown(self, on_link_scale: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(on_link_scale) if self.is_ratio else on_link_scale

    def count(self, rows: Flags | None = None) -> int:
        return round(self.sample.size if rows is None else float(self.sample.counts @ rows))

    def labels_of(self, flags: Flags) -> list[str]:
        """The labels of the terms that are flagged in any equation."""
        return [self.terms[column].label for column in np.flatnonzero(flags[self.adjusted.slopes].any(axis=0))]
