"""Join trees as they arrive, so that a large forest is never in memory twice."""

from queue import Empty, Queue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.tree.model.flat import NODE, Tree, Trees

_SPARE_ROOM = 1.1


class TreeStore:
    """One thread adds the trees in order, which gives each its place.

    Copying into new memory is slow, so up to `max_waiting` trees are left for any thread that calls `copy_waiting`.
    """

    def __init__(self, n_trees: int, max_waiting: int = 0) -> None:
        self._n_trees, self._max_waiting = n_trees, max_waiting
        self._arrays: list[NDArray[Any]] = []
        self._stops = [[0] * len(Tree._fields)]
        self._waiting: Queue[tuple[list[NDArray[Any]], list[int]]] = Queue()

    def add(self, tree: Tree) -> None:
        arrays: list[NDArray[Any]] = [tree.nodes.view(np.int64), tree.subsets, tree.values, tree.weights]
        starts = self._stops[-1]
        stops = [start + len(array) for start, array in zip(starts, arrays, strict=True)]
        for field, (array, start, stop) in enumerate(zip(arrays, starts, stops, strict=True)):
            # Space for the other trees if they are as large as these. Memory that is never touched costs nothing.
            length = int(_SPARE_ROOM * stop * self._n_trees / len(self._stops))
            if start == 0:
                self._arrays.append(np.empty((length, *array.shape[1:]), array.dtype))
            elif stop > len(self._arrays[field]):
                self._resize(field, length)
        self._stops.append(stops)
        self._waiting.put((arrays, starts))
        if self._waiting.qsize() > self._max_waiting:
            self.copy_waiting()

    def copy_waiting(self) -> None:
        """Copy one tree to its place, if any is waiting."""
        try:
            arrays, starts = self._waiting.get_nowait()
        except Empty:
            return
        try:
            for joined, array, start in zip(self._arrays, arrays, starts, strict=True):
                joined[start : start + len(array)] = array
        finally:
            self._waiting.task_done()

    def finish(self) -> Trees:
        for field, stop in enumerate(self._stops[-1]):
            self._resize(field, stop)
        nodes, subsets, values, weights = self._arrays
        _, subset_starts, node_starts, _ = np.array(self._stops, np.int64).T.copy()
        return Trees(nodes.view(NODE), subsets, values, weights, node_starts, subset_starts)

    def _resize(self, field: int, length: int) -> None:
        """The array may move, so no copy must be under way."""
        while not self._waiting.empty():
            self.copy_waiting()
        self._waiting.join()
        self._arrays[field].resize((length, *self._arrays[field].shape[1:]), refcheck=False)
