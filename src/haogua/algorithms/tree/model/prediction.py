"""Ensemble prediction: choose the fastest of walk.py, sweep.py and packed.py. All give exactly the same sums."""

from dataclasses import replace

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.runtime.threads import threads_for
from haogua.algorithms.tree.model.flat import Trees
from haogua.algorithms.tree.model.packed import can_pack, sum_packed_trees
from haogua.algorithms.tree.model.sweep import can_sweep, sweep_trees
from haogua.algorithms.tree.model.thresholds import number_thresholds
from haogua.algorithms.tree.model.walk import CACHED_NODES, STEPS_PER_WALK, walk_trees

# Below these, binning the rows and going through the nodes cost more than they save.
_MIN_ROWS = 2000
_MIN_WALKS = 1_000_000
_MIN_TREES = 10
_MAX_NODES_PER_WALK = 2


def sum_trees(trees: Trees, values: Matrix, level_counts: Integers, start: Floats, n_threads: int) -> Floats:
    """Add each row's leaf values to `start`, in tree order.

    Where `start` is wider than a leaf's values, the trees take its columns in turn, as boosting's do for many classes.
    """
    n_walks = len(values) * len(trees)
    n_threads = threads_for(STEPS_PER_WALK * n_walks, n_threads)
    if len(values) < _MIN_ROWS or len(trees) < _MIN_TREES:
        return walk_trees(trees, values, level_counts > 0, start, n_threads)
    pays = n_walks >= _MIN_WALKS and len(trees.nodes) <= _MAX_NODES_PER_WALK * n_walks
    thresholds = number_thresholds(trees, level_counts, n_threads) if pays else None
    if thresholds and can_sweep(trees, thresholds):
        return sweep_trees(trees, thresholds, values, start, n_threads)
    order = np.arange(len(values))
    if len(trees.nodes) > CACHED_NODES * len(trees):
        # Rows that share a leaf in one tree take similar paths down the others, and so find their nodes in the cache.
        order = np.argsort(find_leaves(Trees.join([trees[0]]), values, level_counts, n_threads)[:, 0])
    if thresholds and can_pack(trees, thresholds):
        return sum_packed_trees(trees, thresholds, values, order, start, n_threads)
    return walk_trees(trees, values, level_counts > 0, start, n_threads, order)


def find_leaves(trees: Trees, values: Matrix, level_counts: Integers, n_threads: int) -> Integers:
    """The leaf that each row reaches in each tree, as an index among all the trees' nodes."""
    numbered = replace(trees, values=np.arange(len(trees.nodes), dtype=np.float64)[:, None])
    return sum_trees(numbered, values, level_counts, np.zeros(len(trees)), n_threads).astype(np.int64)
