"""The options of `fit` for a scorecard: `--edges` and `--special`, and the steps that a card can't follow."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from haogua.errors import InputError
from haogua.estimators.scorecard.classifier import ScorecardClassifier
from haogua.phrases import Phrase
from haogua.tables.frames import source_of
from haogua.tables.inference import chosen_columns
from haogua.workflows.common.columns import without
from haogua.workflows.common.labelled import LabelledTable
from haogua.workflows.common.names import check_columns
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.common.special_codes import COMMA


def configure_card(
    model: Any, recipe: Recipe, data: LabelledTable, positive: object, on_note: Callable[[Phrase], None]
) -> LabelledTable:
    """Give an unfitted scorecard the recipe's options. Returns the table without its time column."""
    given = {"edges": ("--edges", recipe.edges), "special_codes": ("--special", recipe.special)}
    given = {parameter: own for parameter, own in given.items() if own[1]}
    if not isinstance(model, ScorecardClassifier):
        for option, _ in given.values():
            raise InputError("scorecard.only_for_cards", option=option)
        return data
    steps = ["outliers", "impute", "scale", "resample", *["select"] * bool(given)]
    if step := next((step for step in steps if getattr(recipe.steps, step)), None):
        raise InputError("scorecard.no_steps", option=f"--{step}")
    if model.pos_label is not None:
        raise InputError("scorecard.use_option", parameter="pos_label", option="--positive")
    if model.cutoff is not None and recipe.cost is not None:
        raise InputError("scorecard.use_option", parameter="cutoff", option="--cost")
    model.set_params(pos_label=positive)  # in some fold the other class may be the rarer
    if data.weights is not None and model.sampling_weights == "auto":
        pairs = pl.DataFrame({"class": data.y, "weight": data.weights}).unique()
        if pairs.height == pairs["weight"].n_unique() == 2:  # one weight for each class is no count of repeats
            model.set_params(sampling_weights=True)

    time = data.structure.time
    if time is not None and time.name in data.X.columns and not time.dtype.is_temporal() and data.X.width > 1:
        why = Phrase("scorecard.is_the_time")
        data = data._replace(X=without(data.X, [time.name]), left_out=data.left_out | {time.name: why})
        on_note(Phrase("command.column_left_out", name=time.name, reason=why))
    categories = [data.X.columns[at] for at in chosen_columns(source_of(data.X), model.categorical, "categorical")]
    for parameter, (option, texts) in given.items():
        if getattr(model, parameter) is not None:
            raise InputError("scorecard.use_option", parameter=parameter, option=option)
        model.set_params(**{parameter: _by_column(option, texts, data, categories)})
    return data


def _by_column(option: str, texts: Sequence[str], data: LabelledTable, categories: list[str]) -> dict[str, list[Any]]:
    """Read each `COL=A,B`. A category's `--edges` are groups of levels, as in `COL=A,B|C`."""
    found: dict[str, list[Any]] = {}
    for text in texts:
        # Names and levels may both hold "=".
        named = [name for name in data.table.columns if text.startswith(f"{name}=")]
        name = max(named, key=len, default=text.partition("=")[0])
        if not (values := text[len(name) + 1 :].strip()):
            raise InputError("scorecard.bad_option", option=option, text=text)
        check_columns([name], data.table.columns)
        if name not in data.X.columns:
            raise InputError("scorecard.unused_column", option=option, column=name)
        column, own = data.X.get_column(name), found.setdefault(name, [])
        if column.dtype.is_numeric() and name not in categories:
            numbers = [_number(item, option, name) for item in _items(values)]
            if option == "--edges" and numbers != sorted(set(numbers)):  # as 1,000,2,000 would be
                raise InputError("scorecard.edges_in_order", text=text)
            own += numbers
        elif option == "--edges":
            own += [_levels(group, column) for group in values.split("|")]
        else:
            own += _levels(values, column)
    return found


def _items(text: str) -> list[str]:
    return [item.strip() for item in COMMA.split(text) if item.strip()]


def _levels(text: str, column: pl.Series) -> list[str]:
    is_one_level = (column.rename("").cast(pl.String) == text.strip()).any()
    return [text.strip()] if is_one_level else _items(text)


def _number(text: str, option: str, name: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise InputError("scorecard.not_a_number", parameter=option, column=name, value=text) from None
    return int(number) if number.is_integer() else number
