import numpy as np
import pytest

from haogua.algorithms.forest.tree_store import TreeStore
from haogua.algorithms.runtime.threads import map_in_order
from haogua.algorithms.tree.model.flat import NODE, Tree, Trees


@pytest.mark.parametrize("n_threads", [1, 4])
def test_trees_that_keep_outgrowing_the_store_are_joined_whichever_thread_copies_them(n_threads):
    store = TreeStore(40, max_waiting=2 * n_threads)

    def tree(number):
        store.copy_waiting()
        size, random = 50 * (number + 1) ** 2, np.random.default_rng(number)
        nodes = random.integers(2**62, size=3 * size).view(NODE)
        return Tree(nodes, np.full(number + 2, number, np.uint32), random.random((size, 2)), random.random(size))

    trees = []
    for own in map_in_order(tree, range(40), n_threads):
        store.add(own)
        trees.append(own)
    for found, expected in zip(vars(store.finish()).values(), vars(Trees.join(trees)).values(), strict=True):
        assert found.tobytes() == expected.tobytes()
