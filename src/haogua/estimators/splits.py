"""The folds on which an estimator makes a choice of its own, such as a penalty or a set of columns."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from haogua.algorithms.arrays import Flags, Integers
from haogua.algorithms.sampling import stratified_ranks
from haogua.errors import InputError
from haogua.estimators.base import Training
from haogua.estimators.parameters import NONE, Allowed, whole
from haogua.phrases import Phrase
from haogua.validation.folds import plan_folds

CV = (
    NONE
    | whole(2)
    | Allowed(
        lambda value: not isinstance(value, str | bytes) and (hasattr(value, "split") or isinstance(value, Iterable)),
        Phrase("linear.splitter"),
    )
)


def makes_own_folds(cv: Any) -> bool:
    """Otherwise they are given, by the rows of the user's table."""
    return cv is None or isinstance(cv, Integral)


def splits_of(cv: Any, training: Training, seed: int) -> list[tuple[Integers, Integers]]:
    """Each fold's training and held-out rows. By default, shuffled folds that keep copies of a row together."""
    values, y = training.table.values, training.y
    if len(y) < 2:
        raise InputError("linear.one_row_to_validate")
    if hasattr(cv, "split"):
        pairs = list(cv.split(values, y))
    elif isinstance(cv, Iterable):
        pairs = _given_splits(cv, training.kept)
    else:
        if cv is None:
            frame = pl.DataFrame(values, orient="row")
            folds = plan_folds(frame, pl.Series("y", y), stratify=bool(training.target.labels), seed=seed).folds
        else:
            folds = stratified_ranks(y if training.target.labels else np.zeros(len(y)), seed) % cv
        pairs = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    if not (usable := [(fitted, held_out) for fitted, held_out in pairs if len(fitted) and len(held_out)]):
        raise InputError("linear.no_folds")
    return usable


def _given_splits(splits: Iterable[Any], kept: Flags) -> list[tuple[Integers, Integers]]:
    """These count the user's rows, of which those without weight are gone."""
    place = np.cumsum(kept) - 1
    try:
        sides = [(np.asarray(fitted), np.asarray(held_out)) for fitted, held_out in splits]
        return [(place[fitted][kept[fitted]], place[held_out][kept[held_out]]) for fitted, held_out in sides]
    except (TypeError, ValueError, IndexError):
        raise InputError("linear.bad_splits", rows=len(kept)) from None
