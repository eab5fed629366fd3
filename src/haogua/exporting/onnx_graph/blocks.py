"""The blocks, each from a matrix with a row for each of the table's to another."""

import math

import numpy as np
from onnx import TensorProto, helper

from haogua.algorithms.neighbors.voting import TIE_TOL
from haogua.exporting.form import KernelSum, Median, Neighbours, Product, TreeSum
from haogua.exporting.onnx_graph.builder import Builder
from haogua.exporting.splits import first_outputs, splits_of

_BRANCH_GT, _BRANCH_MEMBER = 3, 6
_ACTIVATIONS = {"identity": "Identity", "relu": "Relu", "logistic": "Sigmoid", "tanh": "Tanh"}


def tree_sum(add: Builder, block: TreeSum, cells: str) -> str:
    """A leaf of `TreeEnsemble` has one value. Where ours has several, it gives the leaf's row in a table of them."""
    splits, trees = splits_of(block.trees, block.level_counts), block.trees
    is_leaf, width = splits.features < 0, trees.values.shape[1]
    is_stub = is_leaf[splits.roots]
    start, firsts = block.start.copy(), first_outputs(block)
    np.add.at(start, firsts[is_stub, None] + np.arange(width), trees.values[splits.roots[is_stub]])
    tree_of = np.repeat(np.arange(len(trees)), np.diff(trees.node_starts))
    leaves, inner = np.flatnonzero(is_leaf & ~is_stub[tree_of]), np.flatnonzero(~is_leaf)
    numbers = np.zeros(len(is_leaf), np.int64)
    numbers[leaves], numbers[inner] = np.arange(len(leaves)), np.arange(len(inner))
    table, rows = np.unique(trees.values[leaves], axis=0, return_inverse=True)
    lefts, set_numbers = splits.lefts[inner], splits.set_numbers[inner]
    members = [own for number in set_numbers[set_numbers >= 0] for own in (*(splits.sets[number] or [-1]), math.nan)]
    reached = add(
        "TreeEnsemble",
        cells,
        n_targets=len(start) if width == 1 else int((~is_stub).sum()),
        tree_roots=numbers[splits.roots[~is_stub]].tolist(),
        nodes_featureids=splits.features[inner].tolist(),
        nodes_modes=np.where(set_numbers < 0, _BRANCH_GT, _BRANCH_MEMBER).astype(np.uint8),
        nodes_splits=np.where(set_numbers < 0, splits.thresholds[inner], 0.0),
        nodes_missing_value_tracks_true=splits.gaps_go_right[inner].astype(int).tolist(),
        nodes_truenodeids=numbers[lefts + 1].tolist(),
        nodes_trueleafs=is_leaf[lefts + 1].astype(int).tolist(),
        nodes_falsenodeids=numbers[lefts].tolist(),
        nodes_falseleafs=is_leaf[lefts].astype(int).tolist(),
        leaf_targetids=(firsts if width == 1 else np.cumsum(~is_stub) - 1)[tree_of[leaves]].tolist(),
        leaf_weights=trees.values[leaves, 0] if width == 1 else rows.ravel().astype(np.float64),
        membership_values=np.array(members, np.float64) if members else None,
    )
    if width > 1:
        reached = add("ReduceSum", add("Gather", table, add.integer(reached)), [1], keepdims=0)
    return add("Add", reached, start)


def product(add: Builder, block: Product, numbers: str | None, rows: list[str]) -> str:
    terms = [add("Gather", table, add.integer(row)) for table, row in zip(block.tables, rows, strict=True)]
    terms += [] if numbers is None else [add("MatMul", numbers, block.weights)]
    return add(_ACTIVATIONS[block.activation], add("Sum", *terms, block.bias))


def median(add: Builder, block: Median, cells: str) -> str:
    ordered, order = add.several(2, "TopK", cells, [len(block.weights)], largest=0)
    below = add("CumSum", add("Gather", block.weights, order), np.array(1))
    is_past = add("GreaterOrEqual", below, add("Div", add("ReduceMax", below, [1]), 2))
    return add("ReduceMin", add("Where", is_past, ordered, math.inf), [1])


def kernel_sum(add: Builder, block: KernelSum, cells: str) -> str:
    if block.kernel == "rbf":
        # |x - v|² by a matrix product, measured from the vectors' mean so that few digits cancel.
        centre, root = block.vectors.mean(axis=0), math.sqrt(2 * block.gamma)
        vectors, own = (block.vectors - centre) * root, add("Mul", add("Sub", cells, centre), root)
        halves = add("Mul", add("ReduceSum", add("Mul", own, own), [1]), -0.5)
        values = add("Exp", add("Sum", add("MatMul", own, vectors.T), halves, -0.5 * (vectors**2).sum(axis=1)))
    else:
        dots = add("Add", add("MatMul", cells, block.gamma * block.vectors.T), block.offset)
        values = add("Tanh", dots) if block.kernel == "sigmoid" else add("Pow", dots, block.degree)
    return add("MatMul", values, block.coefficients)


def neighbours(add: Builder, block: Neighbours, cells: str) -> str:
    """A loop over the rows. A matrix product would be quicker, but can't tell a tie or a distance of 0."""
    body, row = Builder(add.names), next(add.names)
    distances = _distances(body, block, body("Abs", body("Sub", block.points, row)))
    enough = min(int(np.searchsorted(np.sort(block.weights).cumsum(), block.k)) + 1, len(block.weights))
    ordered, order = body.several(2, "TopK", distances, [enough], largest=0)
    is_past = body(
        "GreaterOrEqual", body("CumSum", body("Gather", block.weights, order), np.array(0)), block.k * (1 - TIE_TOL)
    )
    last = body("ReduceMin", body("Where", is_past, ordered, body("ReduceMax", ordered)))
    inside = body.double(body("Less", distances, body("Mul", last, 1 - TIE_TOL)))
    tied = body("Sub", body.double(body("LessOrEqual", distances, body("Mul", last, 1 + TIE_TOL))), inside)
    weights = body.constant(block.weights)
    left = body("Sub", block.k, body("MatMul", inside, weights))
    shares = body("Add", inside, body("Mul", tied, body("Div", left, body("Max", left, body("MatMul", tied, weights)))))
    if block.by_distance:
        nearest = body("ReduceMin", ordered)
        shares = body(
            "Mul", shares, body("Where", body("Greater", distances, nearest), body("Div", nearest, distances), 1)
        )
    means = body("Div", body("MatMul", shares, block.totals), body("MatMul", shares, weights))
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.DOUBLE, [size])]
        for name, size in ((row, block.points.shape[1]), (means, block.totals.shape[1]))
    ]
    return add(
        "Scan", cells, num_scan_inputs=1, body=helper.make_graph(body.nodes, "row", ends[0], ends[1], body.constants)
    )


def _distances(add: Builder, block: Neighbours, gaps: str) -> str:
    def total(terms: str) -> str:
        return add("ReduceSum", terms, [1], keepdims=0)

    if not block.order:
        is_gap = add("IsNaN", gaps)
        count = total(add.double(add("Not", is_gap)))
        return add(
            "Where", add("Greater", count, 0), add("Div", total(add("Min", add("Where", is_gap, 0, gaps), 1)), count), 1
        )
    if block.order == 2:
        squares = total(add("Mul", gaps, gaps))
        return squares if block.is_squared else add("Sqrt", squares)
    if block.order == 1:
        return total(gaps)
    top = add("ReduceMax", gaps, [1], keepdims=0)
    if block.order == math.inf:
        return top
    unit = add("Unsqueeze", add("Where", add("Greater", top, 0), top, 1), [1])
    return add("Mul", top, add("Pow", total(add("Pow", add("Div", gaps, unit), block.order)), 1 / block.order))
