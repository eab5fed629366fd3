"""Encoding the target, and validating sample weights and class weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from haogua.errors import InputError
from haogua.tables.cells import Cells, as_coded, cells_of, is_missing
from haogua.tables.encoding import Numbers, numbers_of
from haogua.tables.levels import level_text, match_levels
from haogua.tables.schema import Column

# Losses square the target, and sum the squares.
_LARGEST_TARGET = 1e100
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Target:
    """The target's name and classes. `labels` is sorted, and is empty for regression."""

    name: str | None
    labels: tuple[bool | int | float | str, ...] = ()
    array_kind: Literal["typed", "object"] = "typed"
    """Text labels come back as objects, as from scikit-learn, unless they arrived in a NumPy text array."""
    positive: int | None = None
    """For a binary target, the position of the positive class, which explanations describe. Older files have none."""

    @cached_property
    def classes(self) -> NDArray[Any]:
        return np.array(self.labels, object if self.array_kind == "object" else None)

    @property
    def is_reversed(self) -> bool:
        """Whether the positive class is the first. A model's own score is always that of the second."""
        return self.positive == 0

    def class_to_explain(self, predicted: int) -> int:
        return predicted if self.positive is None else self.positive

    def with_default_positive(self, totals: Numbers) -> "Target":
        """Choose a binary target's positive class: 1 against 0 or -1, and otherwise the one with less total weight."""
        if len(self.labels) != 2:
            return replace(self, positive=None)
        is_tie_or_rarer = totals[1] <= totals[0] * (1 + _ROUNDING)
        return replace(self, positive=int(self.labels in ((0, 1), (-1, 1)) or is_tie_or_rarer))


def encode_numbers(y: Any, name: str | None) -> tuple[Target, Numbers]:
    numbers = numbers_of(cells_of(y, name or "y"), Column(name or "y", "number"))
    _refuse_missing(np.isnan(numbers))
    if max(-numbers.min(initial=0), numbers.max(initial=0)) > _LARGEST_TARGET:
        raise InputError("table.target_too_large", limit=_LARGEST_TARGET)
    return Target(name), numbers


def encode_classes(y: Any, name: str | None) -> tuple[Target, Numbers]:
    """Return the classes, and each row's position among them."""
    cells = cells_of(y, name or "y")
    _refuse_missing(is_missing(cells))
    labels, codes = _labels_of(cells)
    classes = sorted(set(labels))
    if len(classes) < 2:
        raise InputError("table.one_class", label=level_text(classes[0]))
    position_of = {label: float(position) for position, label in enumerate(classes)}
    is_object = isinstance(classes[0], str) and not (isinstance(y, np.ndarray) and y.dtype.kind == "U")
    target = Target(name, tuple(classes), "object" if is_object else "typed")
    return target, np.array([position_of[label] for label in labels])[codes]


def encode_like(target: Target, y: Any) -> Numbers:
    """Encode new targets like the training ones: as numbers, or as class indices with NaN for an unknown class."""
    if not target.labels:
        return encode_numbers(y, target.name)[1]
    cells = as_coded(cells_of(y, target.name or "y"))
    codes: Numbers = np.array([*match_levels(cells.distinct, target.labels), None], np.float64)[cells.codes]
    if np.isnan(codes).all():
        raise InputError("table.other_classes", classes=target.labels)
    return codes


def _labels_of(cells: Cells) -> tuple[list[Any], NDArray[np.signedinteger[Any]]]:
    """The labels that occur, all of one type, and which one each row has."""
    coded = as_coded(cells)
    occurs = np.bincount(coded.codes, minlength=len(coded.distinct)) > 0
    labels = [
        label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
        for label, used in zip(coded.distinct, occurs, strict=True)
        if used
    ]
    if not all(isinstance(label, int | float) for label in labels):
        labels = [level_text(label) for label in labels]
    elif fractions := [label for label in labels if isinstance(label, float) and not label.is_integer()]:
        raise InputError("table.continuous_labels", example=str(fractions[0]))
    return labels, coded.codes if occurs.all() else (np.cumsum(occurs) - 1)[coded.codes]


def _refuse_missing(missing: NDArray[np.bool_]) -> None:
    if missing.any():
        raise InputError("table.missing_target", count=int(missing.sum()), row=int(missing.argmax()) + 1)


def row_weights(sample_weight: Any, n_rows: int) -> Numbers:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.array(np.asarray(sample_weight), np.float64)
    except (TypeError, ValueError):
        raise InputError("table.bad_weights") from None
    if weights.shape not in ((), (n_rows,)):
        raise InputError("table.weights_shape", shape=str(weights.shape), rows=n_rows)
    if not ((weights >= 0).all() and weights.sum() < _LARGEST_TARGET):
        raise InputError("table.bad_weights")
    return weights if weights.ndim else np.full(n_rows, weights)


def class_weights(class_weight: Any, target: Target, codes: Numbers, weights: Numbers) -> Numbers:
    """Each row's class weight. `balanced` gives every class the same total weight."""
    labels = codes.astype(np.intp)
    by_class = np.ones(len(target.labels))
    if isinstance(class_weight, Mapping):
        keys = list(class_weight)
        factors = row_weights(list(class_weight.values()), len(keys))
        matches = match_levels(_as_keys(keys), _as_keys(target.labels))
        # A fold may lack a rare class, so a key without a class is a mistake only if some class has no key.
        if None in matches and len(set(matches) - {None}) < len(by_class):
            raise InputError("table.unknown_class", label=str(keys[matches.index(None)]), classes=target.labels)
        for match, factor in zip(matches, factors, strict=True):
            if match is not None:
                by_class[match] = factor
    elif class_weight is not None:
        totals = np.bincount(labels, weights, len(by_class))
        np.divide(totals.sum() / max(1, np.count_nonzero(totals)), totals, out=by_class, where=totals > 0)
    return by_class[labels]


def _as_keys(labels: Iterable[object]) -> list[object]:
    """As in a dict, True is the key 1."""
    return [int(label) if isinstance(label, bool) else label for label in labels]


def as_row_counts(weights: Numbers) -> Numbers:
    """Weights on the scale of row counts (frequency weights). Those that average under 1 are scaled to average 1."""
    if not weights.any():
        raise InputError("table.zero_weights")
    mean = weights.sum() / np.count_nonzero(weights)
    return weights if mean >= 1 else weights / mean


def row_offsets(offset: Any, n_rows: int) -> Numbers | None:
    """The `offset` of `fit` or `predict`: a known term of each row's raw score, such as the log of its exposure."""
    if offset is None:
        return None
    try:
        offsets = np.array(np.asarray(offset), np.float64)
    except (TypeError, ValueError):
        raise InputError("table.bad_offset", rows=n_rows) from None
    if offsets.shape not in ((), (n_rows,)) or not np.isfinite(offsets).all():
        raise InputError("table.bad_offset", rows=n_rows)
    return offsets if offsets.ndim else np.full(n_rows, offsets)


def require_logarithms(offsets: Numbers) -> None:
    """Exposures never differ by a factor of e^100, so offsets that far apart are the exposures themselves."""
    if len(offsets) and np.ptp(offsets) > 100:
        raise InputError("table.offset_not_logarithm", lowest=float(offsets.min()), highest=float(offsets.max()))
