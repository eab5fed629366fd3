"""Adding nodes and constants to an ONNX graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

_MACHINE_LEARNING = ("LabelEncoder", "TreeEnsemble")


class Builder:
    """Calling it adds an operator, and returns the name of its result. An operand is a name, a number or an array."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._small: dict[str, str] = {}

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, count: int, operator: str, *operands: Any, **attributes: Any) -> list[str]:
        inputs = [own if isinstance(own, str) else self.constant(own) for own in operands]
        outputs, domain = (
            [next(self.names) for _ in range(count)],
            "ai.onnx.ml" if operator in _MACHINE_LEARNING else None,
        )
        tensors = {
            name: numpy_helper.from_array(own) if isinstance(own, np.ndarray) else own
            for name, own in attributes.items()
        }
        self.nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **tensors))
        return outputs

    def constant(self, value: Any) -> str:
        """A plain number becomes a double, and a list of them keeps its type, as axes and shapes need."""
        is_small = not isinstance(value, np.ndarray)
        if is_small and repr(value) in self._small:
            return self._small[repr(value)]
        array = np.array(value, np.int64 if isinstance(value, list) else np.float64) if is_small else value
        self.constants.append(numpy_helper.from_array(array, name := next(self.names)))
        if is_small:
            self._small[repr(value)] = name
        return name

    def double(self, name: str) -> str:
        return self("Cast", name, to=TensorProto.DOUBLE)

    def integer(self, name: str) -> str:
        return self("Cast", name, to=TensorProto.INT64)
