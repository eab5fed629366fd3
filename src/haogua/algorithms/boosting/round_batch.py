"""Several rounds in one kernel call. On a small table, returning to Python would cost as much as growing a tree."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.boosting.raw_scores import N_SUMS
from haogua.algorithms.boosting.round_setup import has_diverged, review_units, set_seeds
from haogua.algorithms.boosting.round_trees import RoundTrees
from haogua.algorithms.runtime.jit import inner
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.growing import TreeBuffer
from haogua.algorithms.tree.model.flat import NODE, Tree, Words


class RoundBatch(NamedTuple):
    """The results of one call. The first axis is the round, and for the trees the second is the score."""

    sums: Floats
    """Those of `RawScores.update_gradients`, after the round."""
    gain_by_feature: Floats
    sizes: Integers
    """The nodes and the words of subsets that each tree uses."""
    nodes: Records
    subsets: Words
    values: Floats
    weights: Floats

    def trees_of(self, index: int) -> list[Tree]:
        return [
            Tree(
                self.nodes[index, score, :n_nodes].view(np.int64).copy().view(NODE),
                self.subsets[index, score, :n_words].copy(),
                self.values[index, score, :n_nodes, None].copy(),
                self.weights[index, score, :n_nodes].copy(),
            )
            for score, (n_nodes, n_words) in enumerate(self.sizes[index].tolist())
        ]


def new_round_batch(trees: RoundTrees, n_rounds: int) -> RoundBatch:
    (n_scores, n_features), stacked = trees.gain_by_feature.shape, trees.stacked
    nodes, subsets, by_node = stacked.nodes, stacked.subsets, (n_rounds, *stacked.weights.shape)
    return RoundBatch(
        sums=np.empty((n_rounds, n_scores + 1, N_SUMS)),
        gain_by_feature=np.empty((n_rounds, n_features)),
        sizes=np.empty((n_rounds, n_scores, 2), np.int64),
        nodes=np.empty(by_node, nodes.dtype),
        subsets=np.empty((n_rounds, *subsets.shape), subsets.dtype),
        values=np.empty(by_node),
        weights=np.empty(by_node),
    )


@inner
def finish_round(
    batch: RoundBatch,
    index: int,
    seeds: Integers,
    block_sums: Floats,
    weight_units: Units,
    weight: float,
    trees: TreeBuffer,
    infos: Records,
    gain_by_feature: Floats,
) -> bool:
    """Record a round, and set up the next. Return False if there is none, or the caller has to put something right."""
    sums = batch.sums[index]
    for score in range(len(sums)):
        for place in range(N_SUMS):
            total = 0.0
            for block in range(len(block_sums)):
                total += block_sums[block, score, place]
            sums[score, place] = total
    for feature in range(gain_by_feature.shape[1]):
        total = 0.0
        for score in range(len(infos)):
            total, gain_by_feature[score, feature] = total + gain_by_feature[score, feature], 0.0
        batch.gain_by_feature[index, feature] = total
    for score in range(len(infos)):
        n_nodes, n_words = infos[score]["n_nodes"], infos[score]["n_words"]
        batch.sizes[index, score, 0], batch.sizes[index, score, 1] = n_nodes, n_words
        for node in range(n_nodes):
            batch.nodes[index, score, node] = trees.nodes[score, node]
            batch.values[index, score, node] = trees.values[score, node, 0]
            batch.weights[index, score, node] = trees.weights[score, node]
        for word in range(n_words):
            batch.subsets[index, score, word] = trees.subsets[score, word]
    if index + 1 == len(seeds) or has_diverged(sums) or not review_units(sums, weight_units, weight, infos):
        return False
    set_seeds(infos, seeds[index + 1])
    return True
