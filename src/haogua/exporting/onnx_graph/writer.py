"""A program as an ONNX model. Every input, node and output is a vector with an entry for each row."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np
from onnx import TensorProto, helper

from haogua import __version__
from haogua.errors import InputError
from haogua.exporting.form import (
    Apply,
    Bin,
    Constant,
    Input,
    Item,
    KernelSum,
    Lookup,
    Match,
    Median,
    Neighbours,
    Node,
    Output,
    Product,
    Program,
    TreeSum,
)
from haogua.exporting.header import header_lines, zone_notes
from haogua.exporting.onnx_graph import blocks
from haogua.exporting.onnx_graph.builder import Builder
from haogua.exporting.onnx_graph.levels import matched
from haogua.phrases import Language, Phrase

MAX_ONNX_BYTES = 2_000_000_000
_OPSETS, _IR_VERSION = {"": 21, "ai.onnx.ml": 5}, 10
_OPERATORS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "missing": "IsNaN",
    "at_least": "GreaterOrEqual",
}


def input_names(program: Program) -> dict[str, str]:
    """Inputs and outputs share their names, so a column such as `score` is numbered, as `haogua predict` does it."""
    outputs = {own.name for own in program.outputs}
    taken = outputs | {own.name for own in program.inputs}
    return {
        own.name: next(name for n in count(1) if (name := f"{own.name}_{n}") not in taken)
        if own.name in outputs or not own.name
        else own.name
        for own in program.inputs
    }


def write_onnx(program: Program, lang: Language) -> tuple[bytes, list[Phrase]]:
    names = input_names(program)
    notes = [Phrase("export.input_renamed", old=old, new=new) for old, new in names.items() if old != new]
    notes += zone_notes(program.inputs)
    writer = _Writer(names, {*names.values(), *(own.name for own in program.outputs)})
    for node in program.nodes():
        writer.add_node(node)
    outputs = [helper.make_tensor_value_info(own.name, writer.add_output(own), ["rows"]) for own in program.outputs]
    inputs = [
        helper.make_tensor_value_info(
            names[own.name], TensorProto.STRING if own.kind == "text" else TensorProto.DOUBLE, ["rows"]
        )
        for own in program.inputs
    ]
    size = sum(own.ByteSize() for own in writer.add.nodes) + sum(own.ByteSize() for own in writer.add.constants)
    if size > MAX_ONNX_BYTES:
        raise InputError("export.onnx_too_large", size=size / 1e9, most=MAX_ONNX_BYTES // 10**9)
    model = helper.make_model(
        helper.make_graph(writer.add.nodes, "haogua", inputs, outputs, writer.add.constants),
        opset_imports=[helper.make_opsetid(*own) for own in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="haogua",
        producer_version=__version__,
        doc_string="\n".join(header_lines(program, "onnx", lang, notes)),
    )
    return model.SerializeToString(), notes


class _Writer:
    def __init__(self, inputs: dict[str, str], taken: set[str]) -> None:
        self.add = Builder(name for number in count() if (name := f"_{number}") not in taken)
        self._inputs = inputs
        self._names: dict[Node, str] = {}

    def add_node(self, node: Node) -> None:
        if not isinstance(node, Item):  # most go straight into the next block, and are never taken apart
            self._names[node] = self._written(node)

    def add_output(self, output: Output) -> int:
        """Return its type."""
        value, kind = self._for_each_row(output.node), TensorProto.INT64 if output.is_whole else TensorProto.DOUBLE
        if output.labels:
            labels = np.array(output.labels, object if isinstance(output.labels[0], str) else None)
            value, kind = (
                self.add("Gather", labels, self.add.integer(value)),
                helper.np_dtype_to_tensor_dtype(labels.dtype),
            )
        self.add.nodes.append(
            helper.make_node("Identity", [self.add.integer(value) if output.is_whole else value], [output.name])
        )
        return int(kind)

    def _name(self, node: Node) -> str:
        if isinstance(node, Item) and node not in self._names:
            self._names[node] = self.add("Gather", self._names[node.operands[0]], np.array(node.index), axis=1)
        return self._names[node]

    def _for_each_row(self, node: Node) -> str:
        if isinstance(node, Constant):
            return self.add("Expand", self._name(node), self.add("Shape", next(iter(self._inputs.values()))))
        return self._name(node)

    def _matrix(self, nodes: Sequence[Node]) -> str:
        if all(isinstance(own, Item) and own.operands == nodes[0].operands for own in nodes):
            indices = np.array([own.index for own in nodes if isinstance(own, Item)])
            return self.add("Gather", self._names[nodes[0].operands[0]], indices, axis=1)
        stacked = self.add("Concat", *(self.add("Unsqueeze", self._for_each_row(own), [0]) for own in nodes), axis=0)
        return self.add("Transpose", stacked)

    def _written(self, node: Node) -> str:
        add = self.add
        match node:
            case Input():
                return self._inputs[node.name]
            case Constant():
                return add.constant(node.value)
            case Apply():
                return self._applied(node)
            case Match():
                return matched(add, node, self._name(node.operands[0]))
            case Bin():
                number = self._name(node.operands[0])
                is_past = add("GreaterOrEqual", add("Unsqueeze", number, [1]), np.array(node.edges))
                return add(
                    "Where", add("IsNaN", number), math.nan, add("ReduceSum", add.double(is_past), [1], keepdims=0)
                )
            case Lookup():
                key = self._name(node.operands[0])
                table = {
                    "keys_tensor": np.array([*node.keys, math.nan]),
                    "values_tensor": np.array([*node.values, node.gap]),
                }
                return add("LabelEncoder", key, **table, default_tensor=np.array([node.other]))
            case Product():
                numbers, rows = node.operands[: len(node.weights)], node.operands[len(node.weights) :]
                return blocks.product(
                    add, node, self._matrix(numbers) if numbers else None, list(map(self._for_each_row, rows))
                )
            case TreeSum():
                return blocks.tree_sum(add, node, self._matrix(node.operands))
            case Median():
                return blocks.median(add, node, self._matrix(node.operands))
            case KernelSum():
                return blocks.kernel_sum(add, node, self._matrix(node.operands))
        assert isinstance(node, Neighbours)
        return blocks.neighbours(add, node, self._matrix(node.operands))

    def _applied(self, node: Apply) -> str:
        add = self.add
        if node.operator == "argmax":
            return add.double(add("ArgMax", self._matrix(node.operands), axis=1, keepdims=0))
        first, *others = map(self._name, node.operands)
        match node.operator:
            case "add":
                return add("Sum", first, *others)
            case "square":
                return add("Mul", first, first)
            case "fill":
                return add("Where", add("IsNaN", first), *others, first)
            case "blank":
                return add("Where", add("Equal", first, *others), math.nan, first)
        return add(_OPERATORS.get(node.operator, node.operator.capitalize()), first, *others)
