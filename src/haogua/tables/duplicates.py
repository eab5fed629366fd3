"""Find duplicate and near-duplicate rows, which must be held out together or memorising them would pass for learning.

Rows of a few coarse columns also repeat, and are independent all the same. So each test here compares the table with
what chance would give. A long table is judged by a sample, whose size grows with the square root of the rows so that it
holds about as many pairs of duplicates whatever the table's length.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Pairs: TypeAlias = tuple[Integers, Integers]

MOST_ROWS_SEEN_WHOLE = 20_000

_MOST_COLUMNS, _MOST_MEASURED = 200, 20
_MOST_PAIRS, _FEWEST_PAIRS = 4000, 10
_MOST_SHUFFLES, _SHUFFLED_CELLS = 20, 20_000
_MOST_NEAR_DUPLICATES = 40
_FEWEST_GROUPS, _LEAST_SHARE_WITH_DUPLICATES = 20, 0.1
_ANCHORS = 3
_ALWAYS = 0.95
_TIMES_CHANCE = 10
_FINE_LEVELS = 30
_PROBES, _FIRST_PROBES, _MOST_REFERENCE_ROWS = 200, 16, 4000
_LEAST_GAIN = 0.2
# The target's correlation within groups that share most of the columns, and within those that share only a few.
_ALIKE, _NEARLY_EQUAL = 0.5, 0.8
_GAP = 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def rows_to_sample(n_rows: int) -> Integers:
    size = max(MOST_ROWS_SEEN_WHOLE, 40 * math.isqrt(n_rows))
    return (
        np.arange(n_rows) if size >= n_rows else np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
    )


def hash_rows(columns: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """Equal for rows that are equal in these columns, on any machine."""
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
    """For each row, the first row that a chain of these pairs links it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), (n_rows, n_rows))
    return first_equal(connected_components(links, directed=False)[1])


class RowSample:
    """Rows of a table of `n_rows`, as a column of numbers or category codes for each of its columns."""

    def __init__(
        self,
        columns: Sequence[NDArray[Any]],
        is_category: Sequence[bool],
        y: NDArray[Any] | None,
        has_classes: bool,
        n_rows: int,
    ) -> None:
        self.columns, self.is_category, self.y, self.has_classes = columns, is_category, y, has_classes
        self.size, self.n_rows = len(columns[0]), n_rows
        self._codes: dict[int, Integers] = {}

    def codes(self, column: int) -> Integers:
        """Each cell's rank among the column's distinct values. The blanks share the last."""
        if column not in self._codes:
            self._codes[column] = np.unique(self.columns[column], return_inverse=True)[1]
        return self._codes[column]

    @cached_property
    def match_chances(self) -> dict[int, float]:
        """For each column that has ties and isn't nearly constant, the chance that two rows agree in it."""
        spaced = np.unique(np.linspace(0, len(self.columns) - 1, _MOST_COLUMNS).astype(int)).tolist()
        chances = {at: _match_chance(np.unique(self.columns[at], return_counts=True)[1]) for at in spaced}
        return {column: chance for column, chance in chances.items() if 0 < chance < _ALWAYS}

    def others_alike(self, cells: Integers) -> float:
        """How many other rows of the whole table share a typical row's cell."""
        return _match_chance(np.bincount(cells)) * (self.n_rows - 1)

    def pairs_within(self, cells: Integers) -> Pairs:
        """Random pairs of rows that share a cell."""
        order = self._shuffled[np.sort(cells[self._shuffled] * self.size + np.arange(self.size)) % self.size]
        starts = np.flatnonzero(cells[order[1:]] == cells[order[:-1]])
        starts = starts[:: max(1, -(-len(starts) // _MOST_PAIRS))]
        return order[starts], order[starts + 1]

    def pairs_next(self, codes: Integers) -> Pairs:
        """Each row with a random one whose code is the next lower."""
        row_with_code = np.empty(codes.max() + 1, np.int64)
        row_with_code[codes[self._shuffled]] = self._shuffled
        return np.arange(self.size), row_with_code[np.abs(codes - 1)]

    def agreements(self, pairs: Pairs) -> dict[int, float]:
        """Cohen's kappa of each column within the pairs: 0 by chance, and 1 if they always agree."""
        return {column: _kappa(self.columns[column], pairs, chance) for column, chance in self.match_chances.items()}

    def target_agreement(self, pairs: Pairs) -> float:
        if self.y is None:
            return 0.0
        _, codes, counts = np.unique(self.y, return_inverse=True, return_counts=True)
        return _kappa(codes, pairs, _match_chance(counts)) if len(counts) > 1 else 0.0

    def target_correlation(self, pairs: Pairs) -> float:
        """The intraclass correlation: how much of the target's variation the rows of a pair share."""
        first, second = pairs
        return 1 - float(self._losses(first, second).mean()) / (self._loss_at_random or 1) if len(first) else 0.0

    def is_a_code(self, column: int) -> bool:
        """Whether a number's own value tells the target much better than the next value does, as no measure's would."""
        codes = self.codes(column)
        first, second = self.pairs_within(codes)
        gains = self._losses(first, self.pairs_next(codes)[1][first]) - self._losses(first, second)
        return len(first) >= _PROBES and bool(gains.mean() > _LEAST_GAIN * self._loss_at_random)

    def has_duplicates(self) -> bool:
        """Whether rows repeat, with their target, far more than they do once each column is shuffled on its own."""
        rows = hash_rows(self.columns)
        if _count_distinct(rows) in (1, self.size):
            return False
        columns = [*self.columns, *([] if self.y is None else [self.y])]
        repeats, random = self.size - _count_distinct(hash_rows(columns)), np.random.default_rng(0)
        shuffles = 1 + min(_MOST_SHUFFLES, _SHUFFLED_CELLS // (self.size * len(columns)))
        distinct = [_count_distinct(hash_rows(map(random.permutation, columns))) for _ in range(shuffles)]
        by_chance = self.size - float(np.mean(distinct))
        if repeats <= max(1.5 * by_chance, by_chance + 4 * math.sqrt(by_chance)):
            return False
        return self.y is None or self.target_agreement(self.pairs_within(first_equal(rows))) >= 0.5

    def shared_columns(self) -> list[int] | None:
        """Columns that identify small groups of near-duplicates, as age and income do in a customer's snapshots.

        The search starts from one of the finest columns, and adds those that agree within its ties more than by chance.
        """
        chances = self.match_chances
        tied = [column for column in chances if chances[column] * self.n_rows >= _LEAST_SHARE_WITH_DUPLICATES]
        for anchor in sorted(tied, key=chances.__getitem__)[: _ANCHORS * (self.y is not None)]:
            if key := self._key_from(anchor):
                return key
        return None

    def close_groups(self) -> Integers | None:
        """Groups of rows that differ only by a little noise, as repeated measurements do. Only of a whole table."""
        if self.y is None or not 2 * _FEWEST_GROUPS <= self.size == self.n_rows:
            return None
        fine = [
            column
            for column in range(min(len(self.columns), _MOST_COLUMNS))
            if not self.is_category[column] and self.match_chances.get(column, 0) < 1 / _FINE_LEVELS
        ]
        scaled = [own for column in fine if (own := _standardised(self.columns[column])) is not None]
        if len(scaled := scaled[:_MOST_MEASURED]) < 2:
            return None
        most = min(_MOST_NEAR_DUPLICATES, self.size // _FEWEST_GROUPS)
        for count in _FIRST_PROBES, _PROBES:  # most tables are cleared by the first few
            squares = sum(np.subtract.outer(own[self._shuffled[:count]], own) ** 2 for own in scaled)
            distances = np.sqrt(np.sort(np.partition(squares, most + 1)[:, : most + 2]))
            inner, outer = distances[:, 1:-1], distances[:, 2:]
            has_gap = (inner > 0) & (outer > _GAP * inner)
            if has_gap.any(axis=1).mean() < (0.2 if count == _FIRST_PROBES else 0.4):
                return None
        widest = np.where(has_gap, outer - inner, 0) == np.where(has_gap, outer - inner, -1).max(axis=1, keepdims=True)
        radius = math.sqrt(np.median(inner[widest]) * np.median(outer[widest]))
        from scipy.spatial import KDTree  # late, since it would slow the start of `describe`

        points = np.column_stack(scaled)
        nearest = np.asarray(KDTree(points).query(points, most + 1, distance_upper_bound=radius)[1])
        rows, ranks = np.nonzero(nearest < self.size)
        groups = connected_groups(rows, nearest[rows, ranks], self.size)
        pairs = self.pairs_within(groups)
        return groups if self._are_alike(groups, pairs, fine) and self._is_memorable(groups, pairs, fine) else None

    @cached_property
    def _shuffled(self) -> Integers:
        return np.random.default_rng(0).permutation(self.size)

    @cached_property
    def _comparable_y(self) -> NDArray[Any]:
        assert self.y is not None
        return self.y if self.has_classes else _mean_ranks(self.y)

    @cached_property
    def _loss_at_random(self) -> float:
        return float(self._losses(self._shuffled, np.roll(self._shuffled, 1)).mean())

    def _losses(self, rows: Integers, guides: Integers) -> Numbers:
        """Of predicting each row's target by its guide's."""
        y = self._comparable_y
        return np.asarray(y[rows] != y[guides] if self.has_classes else (y[rows] - y[guides]) ** 2, np.float64)

    def _key_from(self, anchor: int) -> list[int] | None:
        key, chances, cells = [anchor], self.match_chances, self.codes(anchor)
        is_fine = not self.is_category[anchor] and chances[anchor] < 1 / _FINE_LEVELS
        while True:
            pairs, others = self.pairs_within(cells), self.others_alike(cells)
            if len(pairs[0]) < _FEWEST_PAIRS or others < _LEAST_SHARE_WITH_DUPLICATES:
                return None
            kappas = {column: kappa for column, kappa in self.agreements(pairs).items() if column not in key}
            if not (more := [column for column, kappa in kappas.items() if kappa >= _ALWAYS]):
                by_chance = math.prod(chances[column] for column in key) * (self.n_rows - 1)
                identifies = len(key) > 1 and (is_fine or others >= _TIMES_CHANCE * by_chance)
                if identifies and self._are_alike(cells, pairs, key):  # more columns would only part the groups
                    return sorted(key) if self._is_memorable(cells, pairs, key) else None
                errors = {own: math.sqrt(chances[own] / (1 - chances[own]) / len(pairs[0])) for own in kappas}
                if not (linked := [column for column in kappas if kappas[column] > 4 * errors[column]]):
                    return None
                more = [max(linked, key=kappas.__getitem__)]
            key += more
            cells = np.unique(hash_rows([cells, *(self.codes(column) for column in more)]), return_inverse=True)[1]

    def _are_alike(self, groups: Integers, pairs: Pairs, columns: list[int]) -> bool:
        """Whether the groups are many and small, and their rows have much the same target."""
        is_small = _LEAST_SHARE_WITH_DUPLICATES <= self.others_alike(groups) <= _MOST_NEAR_DUPLICATES
        least = _ALIKE if 2 * len(columns) >= len(self.columns) else _NEARLY_EQUAL
        return is_small and self.target_correlation(pairs) >= least and len(np.unique(groups)) >= _FEWEST_GROUPS

    def _is_memorable(self, groups: Integers, pairs: Pairs, columns: list[int]) -> bool:
        """Whether a row's own group tells its target far better than the nearest other row does.

        If not, as with houses that share a latitude and a longitude, holding a group out would change little.
        """
        first, second = pairs
        chosen = np.random.default_rng(0).permutation(len(first))[:_PROBES]
        first, second, others = first[chosen], second[chosen], self._shuffled[:_MOST_REFERENCE_ROWS]
        distances = np.where(groups[first, None] == groups[others], np.inf, 0).astype(np.float32)
        rest = [column for column in range(min(len(self.columns), _MOST_COLUMNS)) if column not in columns]
        for measured in columns[:_MOST_COLUMNS], rest:  # nearest in the shared columns, and then in all
            for column in measured:
                cells = self.codes(column) if self.is_category[column] else _mean_ranks(self.columns[column])
                gaps = np.subtract.outer(cells[first].astype(np.float32), cells[others].astype(np.float32))
                distances += gaps != 0 if self.is_category[column] else 6 * gaps**2
            gains = self._losses(first, others[distances.argmin(axis=1)]) - self._losses(first, second)
            if gains.mean() <= max(_LEAST_GAIN * self._loss_at_random, 2.5 * gains.std() / math.sqrt(len(gains))):
                return False
        return True


def _bits(column: NDArray[Any]) -> NDArray[np.uint64]:
    numbers = column.astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    bits = np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)
    return np.asarray(bits ^ (bits >> np.uint64(32)))


def _count_distinct(hashes: NDArray[np.uint64]) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))  # several times quicker than `np.unique`


def _match_chance(counts: NDArray[Any]) -> float:
    total = float(counts.sum())
    return float((counts * (counts - 1.0)).sum()) / max(total * (total - 1), 1)


def _kappa(cells: NDArray[Any], pairs: Pairs, chance: float) -> float:
    first, second = cells[pairs[0]], cells[pairs[1]]
    return (float(((first == second) | (np.isnan(first) & np.isnan(second))).mean()) - chance) / (1 - chance)


def _mean_ranks(cells: NDArray[Any]) -> Numbers:
    """From 0 to 1."""
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(((counts.cumsum() - counts / 2) / len(cells))[codes])


def _standardised(cells: NDArray[Any]) -> Numbers | None:
    """By the median and the interquartile range, with a blank at the median. None for a column without spread."""
    present = np.sort(cells[~np.isnan(cells)]).astype(np.float64) / 2
    if not len(present) or not (spread := present[3 * len(present) // 4] - present[len(present) // 4]):
        return None
    with np.errstate(over="ignore"):
        return np.asarray(np.nan_to_num((cells / 2 - present[len(present) // 2]) / spread).clip(-1e6, 1e6))
