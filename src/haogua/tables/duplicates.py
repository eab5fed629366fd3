"""Find duplicate and near-duplicate rows. They must be held out together, or memorising them would inflate scores.

Rows of a few low-cardinality columns also repeat, and are independent all the same. So each test here compares the
table with what independent columns would give. A long table is tested on a sample, whose size grows with the square
root of the rows so that it holds about as many pairs of duplicates whatever the table's length.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Pairs: TypeAlias = tuple[Integers, Integers]

_MAX_UNSAMPLED_ROWS = 20_000

_MAX_COLUMNS, _MAX_MEASURED = 200, 20
_MAX_PAIRS, _MIN_PAIRS = 4000, 10
_MAX_SHUFFLES, _SHUFFLED_CELLS = 20, 20_000
_MAX_NEAR_DUPLICATES = 40
_MIN_GROUPS, _MIN_SHARE_WITH_DUPLICATES = 20, 0.1
_ANCHORS = 3
_ALWAYS = 0.95
_MIN_EXCESS_RATIO = 10
_FINE_LEVELS = 30
_PROBES, _FIRST_PROBES, _MAX_REFERENCE_ROWS = 200, 16, 4000
_MIN_GAIN, _FEW_GROUPS = 0.2, 2
_MIN_SHARE_OF_GAIN = 0.1
# The target's correlation within groups that share most of the columns, and within those that share only a few.
_MIN_CORRELATION, _MIN_CORRELATION_FEW_COLUMNS = 0.5, 0.8
_MIN_GAP_RATIO = 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def rows_to_sample(n_rows: int) -> Integers:
    size = max(_MAX_UNSAMPLED_ROWS, 40 * math.isqrt(n_rows))
    if size >= n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def hash_rows(columns: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row of these columns, which is the same on any machine."""
    hashes: Any = np.uint64(0)
    for column in columns:
        hashes = (hashes ^ _bits(column)) * _MIXER
        hashes ^= hashes >> np.uint64(32)
    return np.asarray(hashes)


def first_equal(keys: NDArray[Any]) -> Integers:
    """For each row, the first row that has its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse], np.int64)


def connected_groups(first: Integers, second: Integers, n_rows: int) -> Integers:
    """The connected components of the graph with these edges. Each is labelled by its first row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), (n_rows, n_rows))
    return first_equal(connected_components(links, directed=False)[1])


@dataclass(eq=False)
class RowSample:
    """A sample from a table of `n_rows` rows, with each column as numbers or category codes."""

    columns: Sequence[NDArray[Any]]
    is_category: Sequence[bool]
    y: NDArray[Any] | None
    has_classes: bool
    n_rows: int

    def __post_init__(self) -> None:
        self.size = len(self.columns[0])
        self._codes: dict[int, Integers] = {}

    def codes(self, column: int) -> Integers:
        """Each cell's rank among the column's distinct values. Missing values share the last."""
        if column not in self._codes:
            self._codes[column] = np.unique(self.columns[column], return_inverse=True)[1]
        return self._codes[column]

    @cached_property
    def match_rates(self) -> dict[int, float]:
        """For each column that has ties and isn't nearly constant, the probability that two rows agree in it."""
        spaced = np.unique(np.linspace(0, len(self.columns) - 1, _MAX_COLUMNS).astype(int)).tolist()
        rates = {at: _match_rate(np.unique(self.columns[at], return_counts=True)[1]) for at in spaced}
        return {column: rate for column, rate in rates.items() if 0 < rate < _ALWAYS}

    def expected_matches(self, cells: Integers) -> float:
        """How many other rows of the whole table have the same code as a random row, on average."""
        return _match_rate(np.bincount(cells)) * (self.n_rows - 1)

    def pairs_within(self, cells: Integers) -> Pairs:
        """Random pairs of rows that share a cell."""
        order = self._shuffled[np.sort(cells[self._shuffled] * self.size + np.arange(self.size)) % self.size]
        starts = np.flatnonzero(cells[order[1:]] == cells[order[:-1]])
        starts = starts[:: max(1, -(-len(starts) // _MAX_PAIRS))]
        return order[starts], order[starts + 1]

    def pairs_next(self, codes: Integers) -> Pairs:
        """Each row with a random one whose code is the next lower."""
        row_with_code = np.empty(codes.max() + 1, np.int64)
        row_with_code[codes[self._shuffled]] = self._shuffled
        return np.arange(self.size), row_with_code[np.abs(codes - 1)]

    def agreements(self, pairs: Pairs) -> dict[int, float]:
        """Cohen's kappa of each column within the pairs: 0 by chance, and 1 if they always agree."""
        return {column: _kappa(self.columns[column], pairs, rate) for column, rate in self.match_rates.items()}

    def target_agreement(self, pairs: Pairs) -> float:
        if self.y is None:
            return 0.0
        _, codes, counts = np.unique(self.y, return_inverse=True, return_counts=True)
        return _kappa(codes, pairs, _match_rate(counts)) if len(counts) > 1 else 0.0

    def target_correlation(self, pairs: Pairs) -> float:
        """The intraclass correlation: how much of the target's variation the rows of a pair share."""
        first, second = pairs
        return 1 - float(self._losses(first, second).mean()) / (self._random_pair_loss or 1) if len(first) else 0.0

    def is_nominal(self, column: int) -> bool:
        """Whether a numeric column is really a code: an equal value predicts the target much better than the next."""
        codes = self.codes(column)
        first, second = self.pairs_within(codes)
        gains = self._losses(first, self.pairs_next(codes)[1][first]) - self._losses(first, second)
        return len(first) >= _PROBES and bool(gains.mean() > _MIN_GAIN * self._random_pair_loss)

    def has_duplicates(self) -> bool:
        """Whether rows repeat, with their target, far more than they do once each column is shuffled on its own."""
        rows = hash_rows(self.columns)
        if _count_distinct(rows) in (1, self.size):
            return False
        columns = [*self.columns, *([] if self.y is None else [self.y])]
        repeats, random = self.size - _count_distinct(hash_rows(columns)), np.random.default_rng(0)
        shuffles = 1 + min(_MAX_SHUFFLES, _SHUFFLED_CELLS // (self.size * len(columns)))
        distinct = [_count_distinct(hash_rows(map(random.permutation, columns))) for _ in range(shuffles)]
        by_chance = self.size - float(np.mean(distinct))
        if repeats <= max(1.5 * by_chance, by_chance + 4 * math.sqrt(by_chance)):
            return False
        return self.y is None or self.target_agreement(self.pairs_within(first_equal(rows))) >= 0.5

    def shared_columns(self) -> list[int] | None:
        """A quasi-identifier: columns that identify small groups of near-duplicates, such as a customer's snapshots.

        The search starts from one of the columns with the most distinct values, and adds those that agree within its
        ties more often than by chance.
        """
        rates = self.match_rates
        tied = [column for column in rates if rates[column] * self.n_rows >= _MIN_SHARE_WITH_DUPLICATES]
        for anchor in sorted(tied, key=rates.__getitem__)[: _ANCHORS * (self.y is not None)]:
            if key := self._key_from(anchor):
                return key
        return None

    def close_groups(self) -> Integers | None:
        """Groups of rows that differ only by a little noise, as repeated measurements do. None for a sampled table."""
        if self.y is None or not 2 * _MIN_GROUPS <= self.size == self.n_rows:
            return None
        fine = [
            column
            for column in range(min(len(self.columns), _MAX_COLUMNS))
            if not self.is_category[column] and self.match_rates.get(column, 0) < 1 / _FINE_LEVELS
        ]
        scaled = [own for column in fine if (own := _standardised(self.columns[column])) is not None]
        if len(scaled := scaled[:_MAX_MEASURED]) < 2:
            return None
        max_size = min(_MAX_NEAR_DUPLICATES, self.size // _MIN_GROUPS)
        for count in _FIRST_PROBES, _PROBES:  # most tables are cleared by the first few
            squares = sum(np.subtract.outer(own[self._shuffled[:count]], own) ** 2 for own in scaled)
            distances = np.sqrt(np.sort(np.partition(squares, max_size + 1)[:, : max_size + 2]))
            inner, outer = distances[:, 1:-1], distances[:, 2:]
            has_gap = (inner > 0) & (outer > _MIN_GAP_RATIO * inner)
            if has_gap.any(axis=1).mean() < (0.2 if count == _FIRST_PROBES else 0.4):
                return None
        widest = np.where(has_gap, outer - inner, 0) == np.where(has_gap, outer - inner, -1).max(axis=1, keepdims=True)
        radius = math.sqrt(np.median(inner[widest]) * np.median(outer[widest]))
        from scipy.spatial import KDTree  # late, since it would slow the start of `describe`

        points = np.column_stack(scaled)
        nearest = np.asarray(KDTree(points).query(points, max_size + 1, distance_upper_bound=radius)[1])
        rows, ranks = np.nonzero(nearest < self.size)
        groups = connected_groups(rows, nearest[rows, ranks], self.size)
        pairs = self.pairs_within(groups)
        return (
            groups if self._are_homogeneous(groups, pairs, fine) and self._leaks_target(groups, pairs, fine) else None
        )

    @cached_property
    def _shuffled(self) -> Integers:
        return np.random.default_rng(0).permutation(self.size)

    @cached_property
    def _comparable_y(self) -> NDArray[Any]:
        assert self.y is not None
        return self.y if self.has_classes else _mean_ranks(self.y)

    @cached_property
    def _random_pair_loss(self) -> float:
        return float(self._losses(self._shuffled, np.roll(self._shuffled, 1)).mean())

    def _losses(self, rows: Integers, predictors: Integers) -> Floats:
        """The loss of predicting the target of each of the `rows` by that of the matching row in `predictors`."""
        y = self._comparable_y
        return np.asarray(y[rows] != y[predictors] if self.has_classes else (y[rows] - y[predictors]) ** 2, np.float64)

    def _key_from(self, anchor: int) -> list[int] | None:
        key, rates, cells = [anchor], self.match_rates, self.codes(anchor)
        is_fine = not self.is_category[anchor] and rates[anchor] < 1 / _FINE_LEVELS
        while True:
            pairs, others = self.pairs_within(cells), self.expected_matches(cells)
            if len(pairs[0]) < _MIN_PAIRS or others < _MIN_SHARE_WITH_DUPLICATES:
                return None
            kappas = {column: kappa for column, kappa in self.agreements(pairs).items() if column not in key}
            if not (more := [column for column, kappa in kappas.items() if kappa >= _ALWAYS]):
                by_chance = math.prod(rates[column] for column in key) * (self.n_rows - 1)
                identifies = len(key) > 1 and (is_fine or others >= _MIN_EXCESS_RATIO * by_chance)
                if identifies and self._are_homogeneous(cells, pairs, key):  # more columns would only split the groups
                    return sorted(key) if self._leaks_target(cells, pairs, key) else None
                errors = {own: math.sqrt(rates[own] / (1 - rates[own]) / len(pairs[0])) for own in kappas}
                if not (linked := [column for column in kappas if kappas[column] > 4 * errors[column]]):
                    return None
                more = [max(linked, key=kappas.__getitem__)]
            key += more
            cells = np.unique(hash_rows([cells, *(self.codes(column) for column in more)]), return_inverse=True)[1]

    def _are_homogeneous(self, groups: Integers, pairs: Pairs, columns: list[int]) -> bool:
        """Whether the groups are many and small, and their rows have much the same target."""
        is_small = _MIN_SHARE_WITH_DUPLICATES <= self.expected_matches(groups) <= _MAX_NEAR_DUPLICATES
        minimum = _MIN_CORRELATION if 2 * len(columns) >= len(self.columns) else _MIN_CORRELATION_FEW_COLUMNS
        return is_small and self.target_correlation(pairs) >= minimum and len(np.unique(groups)) >= _MIN_GROUPS

    def _leaks_target(self, groups: Integers, pairs: Pairs, columns: list[int]) -> bool:
        """Whether a row of the same group predicts the target far better than the nearest row outside the group.

        If not, as with houses that share a latitude and a longitude, holding a group out would change little.
        """
        first, second = pairs
        chosen = np.random.default_rng(0).permutation(len(first))[:_PROBES]
        first, second, others = first[chosen], second[chosen], self._shuffled[:_MAX_REFERENCE_ROWS]
        distances = np.where(groups[first, None] == groups[others], np.inf, 0).astype(np.float32)
        rest = [column for column in range(min(len(self.columns), _MAX_COLUMNS)) if column not in columns]
        for measured in columns[:_MAX_COLUMNS], rest:  # nearest in the shared columns, and then in all
            for column in measured:
                cells = self.codes(column) if self.is_category[column] else _mean_ranks(self.columns[column])
                gaps = np.subtract.outer(cells[first].astype(np.float32), cells[others].astype(np.float32))
                distances += gaps != 0 if self.is_category[column] else 6 * gaps**2
            gains = self._losses(first, others[distances.argmin(axis=1)]) - self._losses(first, second)
            if gains.mean() <= max(_MIN_GAIN * self._random_pair_loss, 2.5 * gains.std() / math.sqrt(len(gains))):
                return False
            # A gain that comes from only a few groups is the effect of a level, such as a stock answer.
            by_group = np.sort(np.bincount(np.unique(groups[first], return_inverse=True)[1], gains))
            if by_group[:-_FEW_GROUPS].sum() <= _MIN_SHARE_OF_GAIN * by_group.sum():
                return False
        return True


def _bits(column: NDArray[Any]) -> NDArray[np.uint64]:
    numbers = column.astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    bits = np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)
    return np.asarray(bits ^ (bits >> np.uint64(32)))


def _count_distinct(hashes: NDArray[np.uint64]) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))  # several times quicker than `np.unique`


def _match_rate(counts: NDArray[Any]) -> float:
    total = float(counts.sum())
    return float((counts * (counts - 1.0)).sum()) / max(total * (total - 1), 1)


def _kappa(cells: NDArray[Any], pairs: Pairs, rate: float) -> float:
    first, second = cells[pairs[0]], cells[pairs[1]]
    return (float(((first == second) | (np.isnan(first) & np.isnan(second))).mean()) - rate) / (1 - rate)


def _mean_ranks(cells: NDArray[Any]) -> Floats:
    """Ranks scaled to run from 0 to 1, with ties averaged."""
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(((counts.cumsum() - counts / 2) / len(cells))[codes])


def _standardised(cells: NDArray[Any]) -> Floats | None:
    """Scale by the median and the interquartile range, with missing values at 0. None for a column without spread."""
    present = np.sort(cells[~np.isnan(cells)]).astype(np.float64) / 2
    if not len(present) or not (spread := present[3 * len(present) // 4] - present[len(present) // 4]):
        return None
    with np.errstate(over="ignore"):
        return np.asarray(np.nan_to_num((cells / 2 - present[len(present) // 2]) / spread).clip(-1e6, 1e6))
