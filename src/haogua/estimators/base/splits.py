"""The `cv` parameter: the inner folds on which an estimator tunes a penalty or selects features."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Integers
from haogua.errors import InputError
from haogua.estimators.base.parameters import NONE, Allowed, whole
from haogua.estimators.base.training import Training
from haogua.phrases import Phrase
from haogua.validation.folds import make_folds

CV = (
    NONE
    | whole(2)
    | Allowed(
        lambda value: not isinstance(value, str | bytes) and (hasattr(value, "split") or isinstance(value, Iterable)),
        Phrase("linear.splitter"),
    )
)


def makes_own_folds(cv: Any) -> bool:
    """False if `cv` is a splitter or a list of splits, which refer to the rows of the user's table."""
    return cv is None or isinstance(cv, Integral)


def splits_of(cv: Any, training: Training, seed: int) -> list[tuple[Integers, Integers]]:
    """Each fold's training and held-out rows. Unless they are given, they respect the groups and times."""
    table, y = training.table, training.y
    if len(y) < 2:
        raise InputError("linear.one_row_to_validate")
    if hasattr(cv, "split"):
        pairs = list(cv.split(table.values if table.sparse is None else table.sparse, y, training.metadata.groups))
    elif isinstance(cv, Iterable):
        pairs = _given_splits(cv, training.kept)
    elif cv is None:
        pairs = make_folds(training.relations, y, stratify=bool(training.target.labels), seed=seed).splits
    else:
        pairs = training.relations.folds(y if training.target.labels else np.zeros(len(y)), int(cv), seed)
    if not (usable := [(fitted, held_out) for fitted, held_out in pairs if len(fitted) and len(held_out)]):
        raise InputError("linear.no_folds")
    return usable


def _given_splits(splits: Iterable[Any], kept: Flags) -> list[tuple[Integers, Integers]]:
    """Renumber the user's splits, since the rows of zero weight have been dropped."""
    place = np.cumsum(kept) - 1
    try:
        sides = [(np.asarray(fitted), np.asarray(held_out)) for fitted, held_out in splits]
        return [(place[fitted][kept[fitted]], place[held_out][kept[held_out]]) for fitted, held_out in sides]
    except (TypeError, ValueError, IndexError):
        raise InputError("linear.bad_splits", rows=len(kept)) from None
