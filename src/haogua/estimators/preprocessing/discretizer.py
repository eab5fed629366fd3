"""Discretization (binning) of numbers, and generalisation of categories by a concept hierarchy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, get_args

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.preprocessing.discretizing import (
    BinMethod,
    Bins,
    bin_names,
    bin_numbers,
    entropy_edges,
    equal_frequency_edges,
    equal_width_edges,
)
from haogua.display.working import Working
from haogua.errors import HaoguaWarning, InputError, warn
from haogua.estimators.base.estimator import Learned
from haogua.estimators.base.parameters import NONE, Allowed, one_of, whole
from haogua.estimators.base.points import floats_or_nan
from haogua.estimators.preprocessing.base import Preprocessor, TrainingTable, require_columns
from haogua.explain.preprocessing.transformers import explain_bins
from haogua.phrases import Phrase
from haogua.tables.cells import Cells, CodedCells, PlainCells, as_coded
from haogua.tables.hierarchy import Hierarchy, hierarchy_of
from haogua.tables.matched import Matched
from haogua.tables.schema import MAX_LEVELS

_DEFAULT_BINS = 5
_BY_COLUMN = Allowed(lambda value: isinstance(value, Mapping), Phrase("preparation.a_dict"))
_LIST = Allowed(lambda value: isinstance(value, list | tuple | range | np.ndarray), Phrase("preparation.a_list"))


@dataclass(frozen=True)
class Discretization:
    bins: tuple[Bins, ...]
    hierarchies: tuple[Hierarchy, ...]
    gives_names: bool


class Discretizer(Preprocessor[Discretization]):
    """Replaces numbers with bins, and levels with the broader levels above them. Missing cells stay missing.

    A bin holds its lower edge and not its upper one, and the first and the last bin are open-ended.

    Parameters
    ----------
    method : "width", "frequency" or "entropy"
        Bins of equal width, of equal numbers of rows, or cut to minimise the entropy of the classes `y`.
    n_bins : int or None
        The maximum bin count. By default as many as `names`, or else 5 or, for "entropy", as many as the minimum
        description length rule allows.
    edges : a list, or a dict from column to list
        The cuts between the bins, in place of learned ones: [30, 60] makes three bins.
    names : a list, or a dict from column to list
        A name for each bin. The default names are like "<30", "[30, 60)" and "≥60".
    hierarchy : a dict from column to a mapping, or to a list of mappings that are applied in turn
        A mapping is from level to parent, or from parent to a list of levels. A level that it lacks stays as it is.
    encode : "auto", "names" or "ordinal"
        Whether a bin is given by its name, as an ordered category, or by its number from 0. "auto" gives numbers only
        where neither the training table's columns nor the bins were named.
    columns : names, positions or a mask
        The columns to cut. The default is those named in `edges`, `names` and `hierarchy` or, if there are none, every
        number column.
    categorical : names, positions or a mask
        Number columns to take as categories.
    """

    state_type = Discretization
    _allowed: ClassVar[dict[str, Allowed]] = {
        "method": one_of(*get_args(BinMethod)),
        "n_bins": NONE | whole(2, MAX_LEVELS),
        "edges": NONE | _LIST | _BY_COLUMN,
        "names": NONE | _LIST | _BY_COLUMN,
        "hierarchy": NONE | _BY_COLUMN,
        "encode": one_of("auto", "names", "ordinal"),
    }

    method: BinMethod
    n_bins: int | None
    edges: Any
    names: Any
    hierarchy: Any
    encode: str

    def __init__(
        self,
        method: BinMethod = "width",
        *,
        n_bins: int | None = None,
        edges: Any = None,
        names: Any = None,
        hierarchy: Any = None,
        encode: str = "auto",
        columns: Any = None,
        categorical: Any = None,
    ) -> None:
        self._store_parameters(locals())

    def explain(self) -> Working:
        """Show each bin with its edges and its training rows, and each level with its parent."""
        return explain_bins(self._learned.state.bins, self._learned.state.hierarchies, self.schema_)

    def _needs_classes(self) -> bool:
        return self.method == "entropy"

    def _learn(self, sample: TrainingTable) -> Discretization:
        mappings = sample.by_column(self.hierarchy or {}, "hierarchy", "category", "number", "boolean", "empty")
        given = {"edges": self.edges, "names": self.names}
        own = {
            key: sample.by_column(value, key, "number") for key, value in given.items() if isinstance(value, Mapping)
        }
        named = {position for by_column in own.values() for position in by_column}
        has_list = any(map(_LIST.accepts, given.values()))
        takes_all = sample.chosen is not None or has_list or not (named or mappings)
        positions = sorted(named.union(sample.number_columns() if takes_all else ()).difference(mappings))

        def setting(key: str, position: int) -> Any:
            return own[key].get(position) if key in own else given[key]

        bins = [self._bins(sample, each, setting("edges", each), setting("names", each)) for each in positions]
        hierarchies = [hierarchy_of(each, sample.schema.names[each], mappings[each]) for each in sorted(mappings)]
        is_named = sample.schema.named or self.names is not None
        gives_names = is_named if self.encode == "auto" else self.encode == "names"
        return Discretization(tuple(bins), tuple(hierarchies), gives_names)

    def _bins(self, sample: TrainingTable, position: int, given_edges: Any, given_names: Any) -> Bins:
        name, (numbers, weights), gains = sample.schema.names[position], sample.present(position), None
        n_bins = self.n_bins or (len(given_names) if _LIST.accepts(given_names) and len(given_names) > 1 else None)
        if given_edges is not None:
            edges = _checked_edges(given_edges, name)
        elif not len(numbers):
            edges = np.empty(0)
        elif self.method == "entropy":
            classes = sample.classes[~np.isnan(sample.numbers(position)) & (sample.weights > 0)]
            edges, gains = entropy_edges(numbers, classes, weights, n_bins)
        elif self.method == "frequency":
            edges = equal_frequency_edges(numbers, weights, n_bins or _DEFAULT_BINS)
        else:
            edges = equal_width_edges(numbers, n_bins or _DEFAULT_BINS)
        if given_names is None:
            names = bin_names(edges, numbers if given_edges is None else np.r_[edges, np.nextafter(edges, -np.inf)])
        else:
            names = _checked_names(given_names, len(edges) + 1, name)
        counts = np.bincount(bin_numbers(numbers, edges), weights, len(names)).astype(np.float64)
        return Bins(position, self.method if given_edges is None else "given", edges, names, counts, gains)

    def _check_state(self, learned: Learned[Discretization]) -> None:
        require_columns((bins.column for bins in learned.state.bins), learned.schema, "number")
        require_columns((hierarchy.column for hierarchy in learned.state.hierarchies), learned.schema)
        require(all(hierarchy.steps for hierarchy in learned.state.hierarchies), "hierarchy")
        for bins in learned.state.bins:
            bins.check()

    def _changed(self, table: Matched) -> dict[int, Cells]:
        state, changed = self._learned.state, dict[int, Cells]()
        for bins in state.bins:
            numbers = table.numbers(bins.column)
            codes, missing = bin_numbers(numbers, bins.edges), np.isnan(numbers)
            changed[bins.column] = (
                CodedCells(np.where(missing, -1, codes), list(bins.names), declared=True)
                if state.gives_names
                else PlainCells(np.where(missing, np.nan, codes))
            )
        for hierarchy in state.hierarchies:
            changed[hierarchy.column], unmapped = hierarchy.climb(as_coded(table.cells(hierarchy.column)))
            if unmapped:
                name = table.schema.names[hierarchy.column]
                warn(HaoguaWarning("preparation.not_in_hierarchy", column=name, values=unmapped), stacklevel=4)
        return changed


def _checked_edges(given: Any, name: str) -> Floats:
    edges = floats_or_nan(given)
    if edges.ndim != 1 or np.isnan(edges).any() or not (edges[1:] > edges[:-1]).all():
        raise InputError("preparation.bad_edges", column=name, edges=f"{given!r:.80}")
    return edges[np.isfinite(edges)]


def _checked_names(given: Any, n_bins: int, name: str) -> tuple[str, ...]:
    names = tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)
    if not len(names) == len(set(names)) == n_bins:
        raise InputError("preparation.bad_names", column=name, bins=n_bins, names=names)
    return names
