"""The options of a regression table, and the checks that need no more than the table's column names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from haogua.algorithms.regress.fit import Errors, Family
from haogua.errors import InputError
from haogua.workflows.common.names import check_columns, check_name


@dataclass(frozen=True)
class Specification:
    """See `regress`. Levels are given as text."""

    target: str
    family: Family | None = None
    positive: Sequence[str] = ()
    reference: Mapping[str, str] = field(default_factory=dict)
    interactions: Sequence[str | Sequence[str]] = ()
    categorical: Sequence[str] = ()
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    exposure: str | None = None
    group: str | None = None
    weight: str | None = None
    frequency: str | None = None
    errors: Errors | None = None
    firth: bool = False
    per: Mapping[str, str] = field(default_factory=dict)
    ordered: Sequence[str] = ()
    """The columns that a data frame declares to be ordered categories."""

    @property
    def roles(self) -> dict[str, str]:
        """The columns that aren't variables, by their options."""
        names = {option: getattr(self, option) for option in ("target", "exposure", "group", "weight", "frequency")}
        return {option: name for option, name in names.items() if name is not None}

    def pairs(self, columns: Sequence[str]) -> list[tuple[str, str]]:
        """The interactions, each only once."""
        pairs = [_pair(interaction, columns) for interaction in self.interactions]
        return list({frozenset(pair): pair for pair in pairs}.values())

    def named_variables(self, columns: Sequence[str]) -> list[str]:
        """The columns that an option other than `keep` asks to have in the model."""
        crossed = [name for pair in self.pairs(columns) for name in pair]
        names = [*self.reference, *self.categorical, *self.order, *self.per, *crossed]
        return [name for name in dict.fromkeys(names) if name not in self.roles.values()]

    def check(self, columns: Sequence[str]) -> None:
        for option, kind in (("family", Family), ("errors", Errors)):
            if (value := getattr(self, option)) is not None:
                check_name(str(value), get_args(kind), f"regress.unknown_{option}")
        check_columns([*self.roles.values(), *self.keep, *self.drop, *self.named_variables(columns)], columns)
        crossed = [name for pair in self.pairs(columns) for name in pair]
        for option, name in self.roles.items():
            if list(self.roles.values()).count(name) > 1 or name in crossed:
                raise InputError("regress.two_roles", name=name, option=f"--{option}")
        for name in (self.target, *self.named_variables(columns)):
            if name in self.drop:
                raise InputError("regress.dropped_and_used", name=name)
        if self.weight and self.frequency:
            raise InputError("regress.two_weights")
        if (self.group and self.errors not in (None, "robust")) or (self.weight and self.errors == "classical"):
            raise InputError(
                "regress.needs_sandwich", errors=self.errors, option="--group" if self.group else "--weight"
            )


def _pair(interaction: str | Sequence[str], columns: Sequence[str]) -> tuple[str, str]:
    """Two names, or `A*B`. A name may itself hold a star."""
    choices = [tuple(interaction)]
    if isinstance(interaction, str):
        stars = [at for at, character in enumerate(interaction) if character in "*×"]
        halves = [(interaction[:at], interaction[at + 1 :]) for at in stars]
        choices = [*halves, *((first.strip(), second.strip()) for first, second in halves)]
        if len(stars) != 1:
            choices = [pair for pair in choices if set(pair) <= set(columns)]
    pair = next((pair for pair in choices if set(pair) <= set(columns)), choices[-1] if choices else ())
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("regress.bad_interaction", text=str(interaction))
    check_columns(pair, columns)
    return pair[0], pair[1]
