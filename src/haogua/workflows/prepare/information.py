"""Entropy, information gain and their relatives, on columns or on probabilities. Entropy is in bits."""

from numbers import Real
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data import information
from haogua.algorithms.data.information import Joint
from haogua.errors import InputError
from haogua.tables.alignment import refuse_other_orders
from haogua.tables.cells import Cells, CodedCells, as_coded, as_plain, cells_of, is_missing
from haogua.tables.frames import as_column
from haogua.tables.levels import level_text

# Probabilities copied from a page, such as 0.33 three times, sum to 1 only roughly.
_ROUNDING = 0.0101


def entropy(y: Any = None, *, counts: Any = None) -> float:
    """H = −Σ p log₂ p.

    `y` is a column of labels (missing cells are left out), floats that sum to 1, or one Bernoulli probability p.
    Integers are labels: give the sizes of the classes as `counts`.
    """
    return float(information.entropy(_class_counts(y, counts)))


def gini(y: Any = None, given: Any = None, *, counts: Any = None) -> float:
    """1 − Σ p², of the same input as `entropy`. With `given`, or a table, the mean over the groups: the Gini index."""
    if given is None and _dimensions(counts if y is None else y) < 2:
        return float(information.gini(_class_counts(y, counts)))
    return _joint(y, given, counts).gini_index()


def conditional_entropy(y: Any = None, given: Any = None, *, counts: Any = None) -> float:
    """H(y | given): the mean entropy of the column `y` within each value of the column `given`, where it has one.

    In place of two columns, `y` may be a table of joint probabilities, or `counts` one of counts, with a row for each
    group and a column for each class.
    """
    return _joint(y, given, counts).conditional_entropy()


def information_gain(y: Any = None, given: Any = None, *, counts: Any = None) -> float:
    """H(y) − H(y | given), of the same input as `conditional_entropy`.

    Where `given` has missing cells, it is taken over the other rows and scaled by their share, as in C4.5.
    """
    return _joint(y, given, counts).gain()


def gain_ratio(y: Any = None, given: Any = None, *, counts: Any = None) -> float:
    """`information_gain` over the entropy of `given` itself, in which missing cells are one more value."""
    return _joint(y, given, counts).gain_ratio()


def _class_counts(y: Any, counts: Any) -> Floats:
    if (y is None) == (counts is None):
        raise InputError("information.one_input")
    if y is None:
        return _amounts(counts).ravel()
    if isinstance(y, Real):
        return _probabilities([float(y), 1 - float(y)])
    if _dimensions(y) == 2 and np.shape(y)[1] > 1:
        return _probabilities(y).ravel()
    cells = _cells(y, "y")
    if (numbers := _floats_of(cells)) is not None and not np.isnan(numbers).any():
        could_be_either = numbers.min() == 0 and numbers.sum() == numbers.max() == 1
        if could_be_either and isinstance(y, np.ndarray):
            raise InputError("information.labels_or_probabilities")
        if (numbers != np.rint(numbers)).any() or (could_be_either and isinstance(y, list | tuple)):
            return _probabilities(numbers)
    codes = _codes(cells, "y")
    return _amounts(np.bincount(codes[codes >= 0], minlength=1))


def _joint(y: Any, given: Any, counts: Any) -> Joint:
    if (y is None) == (counts is None) or (y is None and given is not None):
        raise InputError("information.one_input")
    refuse_other_orders(y=y, given=given)
    if given is None:
        if _dimensions(counts if y is None else y) != 2:
            raise InputError("information.needs_two")
        table = _amounts(counts) if y is None else _probabilities(y)
        return Joint(table.sum(axis=1), table.sum(axis=0), table[table > 0], np.nonzero(table)[0])
    classes, groups = _codes(_cells(y, "y"), "y"), _codes(_cells(given, "given"), "given")
    if len(classes) != len(groups):
        raise InputError("information.lengths", first=len(classes), second=len(groups))
    both, width = (classes >= 0) & (groups >= 0), int(classes.max()) + 1
    pairs, sizes = np.unique(groups[both] * width + classes[both], return_counts=True)
    cells, ungrouped = _amounts(sizes), float(np.count_nonzero((classes >= 0) & ~both))
    totals = (np.bincount(codes, cells).astype(np.float64) for codes in (pairs // width, pairs % width))
    return Joint(next(totals), next(totals), cells, pairs // width, ungrouped)


def _dimensions(values: Any) -> int:
    return len(values.shape) if hasattr(values, "shape") else np.array(values, object).ndim


def _cells(values: Any, parameter: str) -> Cells:
    column = as_column(values)
    if column.shape[1:] == (1,):
        column = column[:, 0]
    if len(column.shape) != 1 or len(column) == 0:
        raise InputError("information.not_a_column", parameter=parameter)
    return cells_of(column, parameter)


def _floats_of(cells: Cells) -> Floats | None:
    plain = (None if cells.declared else as_plain(cells)) if isinstance(cells, CodedCells) else cells
    return plain.values.astype(np.float64) if plain is not None and plain.values.dtype.kind == "f" else None


def _codes(cells: Cells, parameter: str) -> Integers:
    """Each cell's level, or -1. Continuous values are refused, since nearly each would be its own level."""
    numbers = _floats_of(cells)
    if numbers is not None and (is_fraction := (numbers != np.rint(numbers)) & ~is_missing(cells)).any():
        raise InputError("information.measurements", parameter=parameter, example=float(numbers[is_fraction][0]))
    coded, positions = as_coded(cells), dict[str, int]()
    levels = [positions.setdefault(level_text(value), len(positions)) for value in coded.distinct]
    return np.array([*levels, -1], np.int64).take(coded.codes)


def _amounts(values: Any) -> Floats:
    try:
        amounts = np.array(values, np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise InputError("information.bad_amounts") from None
    if not (np.isfinite(amounts.sum()) and (amounts >= 0).all()):
        raise InputError("information.bad_amounts")
    if not amounts.any():
        raise InputError("information.nothing")
    return amounts


def _probabilities(values: Any) -> Floats:
    probabilities = _amounts(values)
    if abs(probabilities.sum() - 1) > _ROUNDING:
        raise InputError("information.bad_sum", total=float(probabilities.sum()))
    return probabilities
