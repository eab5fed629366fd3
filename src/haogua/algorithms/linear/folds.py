"""K-fold cross-validation of a sharded table, from one pass that gives a QR factor for each fold."""

from functools import reduce

import numpy as np

from haogua.algorithms.arrays import Integers
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.linear.factor import QRFactor, factorise


def fold_factors(rows: Parts[Shard], n_folds: int, seed: int) -> list[tuple[QRFactor, QRFactor]]:
    """For each non-empty fold, the factor of its training rows and that of its held-out rows."""

    def of_shard(shard: Shard) -> dict[int, QRFactor]:
        folds = _folds_of(shard, n_folds, seed)
        return {int(fold): factorise(*shard.take(folds == fold), 1) for fold in np.unique(folds)}

    def merge(first: dict[int, QRFactor], second: dict[int, QRFactor]) -> dict[int, QRFactor]:
        return first | second | {fold: first[fold].merged(second[fold]) for fold in first.keys() & second.keys()}

    factors = [factor for _, factor in sorted(rows.map(of_shard).merged(merge).items())]
    others = ([other for other in factors if other is not own] for own in factors)
    return [(reduce(QRFactor.merged, rest), own) for rest, own in zip(others, factors, strict=True) if rest]


def _folds_of(shard: Shard, n_folds: int, seed: int) -> Integers:
    """Assign folds by a hash of each row's cells, so that duplicate rows share a fold whatever their shards."""
    hashes, random = np.zeros(len(shard.y), np.uint64), np.random.default_rng(seed)
    for cells in shard.y, *shard.values.T:
        hashes ^= cells.astype(np.float64).view(np.uint64)
        hashes = (hashes ^ (hashes >> np.uint64(32))) * (random.integers(2**64, dtype=np.uint64) | np.uint64(1))
    return (hashes >> np.uint64(32)).astype(np.int64) % n_folds
