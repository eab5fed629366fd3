"""A program as Python source: a statement for each node, and large arrays in base64, which needs no parsing."""

import ast
import base64
import inspect
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from haogua.exporting.header import header_lines
from haogua.exporting.python import runtime
from haogua.exporting.spellings import keys_of
from haogua.exporting.splits import first_outputs, splits_of
from haogua.phrases import Language

_MAX_LISTED = 200
_TERMS_PER_STATEMENT = 200  # the compiler recurses on a chain of +
_TEMPLATES = {
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "power": "({0}) ** {1}",
    "square": "{0} * {0}",
    "floor": "{0} // 1",
    "round": "round({0}, 0)",
    "fill": "{0} if {0} == {0} else {1}",
    "blank": "nan if {0} == {1} else {0}",
    "where": "{1} if {0} else {2}",
    "missing": "{0} != {0}",
    "greater": "{0} > {1}",
    "at_least": "{0} >= {1}",
    "equal": "{0} == {1}",
    "and": "{0} and {1}",
    "or": "{0} or {1}",
}
_IMPORTS = {
    "": ("datetime", "sys", "unicodedata"),
    "array": ("array",),
    "binascii": ("a2b_base64",),
    "bisect": ("bisect_right",),
    "itertools": ("accumulate",),
    "math": ("cos", "dist", "exp", "inf", "log", "nan", "sin", "sqrt", "tanh"),
    "operator": ("mul",),
}


def write_python(program: Program, lang: Language) -> str:
    writer = _Writer()
    for node in program.nodes():
        writer.add(node)
    outputs = "".join(f"        {output.name!r}: {writer.output(output)},\n" for output in program.outputs)
    body = "".join(f"    {statement}\n" for statement in writer.statements)
    code = f"def predict(row: dict) -> dict:\n{body}    return {{\n{outputs}    }}\n"
    helpers = _helpers(writer.called)
    used = set(re.findall(r"\w+", "".join(helpers))) | writer.called | {"inf", "nan"}
    imports = [f"import {name}" for name in _IMPORTS[""] if name in used]
    for module, names in _IMPORTS.items():
        imports += (
            [f"from {module} import {', '.join(own)}"] if module and (own := [n for n in names if n in used]) else []
        )
    comment = "".join(f"# {line}\n" for line in header_lines(program, "python", lang))
    return (
        "\n\n\n".join([comment + "\n" + "\n".join(imports), code.rstrip(), *helpers, "\n".join(writer.data)]).rstrip()
        + "\n"
    )


def _helpers(called: set[str]) -> list[str]:
    """The source of the functions of `runtime.py` that are called, directly or not, without their annotations."""
    needed, sources = set(called), []
    for function in reversed(ast.parse(inspect.getsource(runtime)).body):
        if isinstance(function, ast.FunctionDef) and function.name in needed:
            function.returns = None
            for argument in function.args.args:
                argument.annotation = None
            needed |= {own.id for own in ast.walk(function) if isinstance(own, ast.Name)}
            sources.append(ast.unparse(function))
    return sources[::-1]


class _Writer:
    """Users' text reaches the file only through `repr`."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.data: list[str] = []
        self.called: set[str] = set()
        self._names: dict[Node, str] = {}

    def output(self, output: Output) -> str:
        value = self._names[output.node]
        return (
            f"{output.labels!r}[int({value})]" if output.labels else f"{'int' if output.is_whole else 'float'}({value})"
        )

    def add(self, node: Node) -> None:
        operands = [self._names[own] for own in node.operands]
        if isinstance(node, Constant | Item):
            self._names[node] = repr(node.value) if isinstance(node, Constant) else f"{operands[0]}[{node.index}]"
            return
        name = self._names[node] = f"v{len(self.statements)}"
        while isinstance(node, Apply) and node.operator == "add" and len(operands) > _TERMS_PER_STATEMENT:
            self.statements.append(f"{name} = {' + '.join(operands[:_TERMS_PER_STATEMENT])}")
            operands = [name, *operands[_TERMS_PER_STATEMENT:]]
        self.statements.append(f"{name} = {self._expression(node, operands)}")

    def _expression(self, node: Node, operands: list[str]) -> str:
        cells = f"[{', '.join(operands)}]"
        match node:
            case Input(kind="date" | "datetime"):
                return self._call("_days", "row", repr(node.name), repr(node.time_zone))
            case Input():
                return self._call(f"_{node.kind}", "row", repr(node.name))
            case Apply(operator="add"):
                return " + ".join(operands)
            case Apply(operator="argmax"):
                return f"{cells}.index(max({cells}))"
            case Apply() if node.operator in _TEMPLATES:
                return _TEMPLATES[node.operator].format(*operands)
            case Apply():
                return self._call(node.operator, *operands)
            case Match():
                keys, exact = keys_of(node), {text: code for code, text in enumerate(node.levels)}
                tables = ({None: 0}, keys.by_key) if node.rule == "gaps" else (exact, keys.by_key)
                return self._call(
                    "_match", operands[0], *(self._kept(repr(own)) for own in tables), repr(keys.ignore_case)
                )
            case Bin():
                found = self._call("bisect_right", self._kept(repr(node.edges)), operands[0])
                return f"{found} if {operands[0]} == {operands[0]} else nan"
            case Lookup():
                table = self._kept(repr(dict(zip(node.keys, node.values, strict=True))))
                key, other, gap = operands[0], repr(node.other), repr(node.gap)
                return f"{table}.get({key}, {other if other == gap else f'{other} if {key} == {key} else {gap}'})"
            case TreeSum():
                return self._call("_trees", cells, repr(node.start.tolist()), self._trees(node))
            case Product():
                tables_of = f"[{', '.join(map(self._matrix, node.tables))}]"
                arrays = map(self._kept, (self._matrix(node.weights.T), tables_of, self._array(node.bias)))
                return self._call("_product", cells, *arrays, repr(node.activation))
            case Median():
                return self._call("_median", cells, self._kept(self._array(node.weights)))
            case KernelSum():
                arrays = map(self._kept, (self._matrix(node.vectors), self._matrix(node.coefficients.T)))
                return self._call(
                    "_kernel_sum",
                    cells,
                    *arrays,
                    *map(repr, (node.kernel, float(node.gamma), int(node.degree), float(node.offset))),
                )
        assert isinstance(node, Neighbours)
        arrays = map(self._kept, (self._matrix(node.points), self._array(node.weights), self._matrix(node.totals.T)))
        settings = int(node.k), float(node.order), 1 + node.is_squared, bool(node.by_distance)
        return self._call("_neighbours", cells, *arrays, *map(repr, settings))

    def _call(self, function: str, *arguments: str) -> str:
        self.called.add(function)
        return f"{function}({', '.join(arguments)})"

    def _kept(self, text: str) -> str:
        self.data.append(f"_D{len(self.data)} = {text}")
        return f"_D{len(self.data) - 1}"

    def _array(self, numbers: NDArray[Any]) -> str:
        if numbers.size <= _MAX_LISTED:
            return repr(numbers.ravel().tolist())
        return self._packed(numbers)

    def _packed(self, numbers: NDArray[Any]) -> str:
        code = (
            "d"
            if numbers.dtype.kind == "f"
            else next(own for own in "bhiq" if max(numbers.max(), ~numbers.min()) <= np.iinfo(own).max)
        )
        return self._call("_unpack", repr(code), repr(base64.b64encode(numbers.astype(f"<{code}").tobytes()).decode()))

    def _matrix(self, matrix: NDArray[Any]) -> str:
        return (
            repr(matrix.tolist())
            if matrix.size <= _MAX_LISTED
            else self._call("_rows", self._packed(matrix), str(len(matrix)))
        )

    def _trees(self, block: TreeSum) -> str:
        splits, width = splits_of(block.trees, block.level_counts), block.trees.values.shape[1]
        is_leaf, lefts = splits.features < 0, splits.lefts.copy()
        values, rows = np.unique(block.trees.values[is_leaf], axis=0, return_inverse=True)
        lefts[is_leaf] = ~(rows.ravel() * width)
        # Each set is a row of bits, since a forest has too many to spell out.
        size = int(block.level_counts.max()) // 8 + 1
        bits = np.zeros((len(splits.sets) + 1, 8 * size), bool)
        for own, codes in zip(bits[1:], splits.sets, strict=True):
            own[list(codes)] = True
        rules = 2 * size * (splits.set_numbers + 1) + splits.gaps_go_right
        bounds, places = np.unique(splits.thresholds, return_inverse=True)
        sets = np.packbits(bits, bitorder="little").view(np.int8)
        arrays: list[NDArray[Any]] = [splits.roots, first_outputs(block), splits.features, lefts, rules]
        arrays += [places, bounds, sets, values]
        return self._kept(f"({', '.join(map(self._array, arrays))}, {width})")
