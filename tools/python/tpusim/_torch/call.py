"""One call of a PyTorch operator, as the rule that writes it into the ONNX file sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .arrays import Arrays
from .onnx_file import OnnxFile, Shape, element_type


@dataclass
class Call:
    # The operator's name, without the mark of a form that works in place.
    name: str
    # All arguments in the schema's order and by their names, with the defaults filled in.
    arguments: list[Any]
    named: dict[str, Any]
    outputs: list[Any]
    file: OnnxFile
    arrays: Arrays

    @property
    def x(self) -> Any:
        return self.arguments[0]

    @property
    def out(self) -> Any:
        return self.outputs[0]

    def axis(self, name: str = "dim") -> int:
        return int(self.named[name]) % max(int(self.x.dim()), 1)

    def read(self, operand: Any, dtype: Any = None) -> str:
        """The ONNX value of a tensor or a number, in `dtype` if that is given. None is absent."""
        if operand is None:
            return ""
        if not isinstance(operand, torch.Tensor):
            return self.file.number(operand, dtype or self.out.dtype)
        value = self.arrays.read(operand)
        return value if dtype in (None, operand.dtype) else self.cast(value, dtype)

    def read_as(self, operand: Any, shape: Shape, dtype: Any = None) -> str:
        value = self.read(operand, dtype)
        own = tuple(getattr(operand, "shape", ()))
        return value if own == tuple(shape) else self.file.resize(value, own, shape)

    def cast(self, value: str, dtype: Any) -> str:
        return self.file.node("Cast", value, to=element_type(dtype))

    def node(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """Adds a node, whose operands may be tensors, numbers or ONNX values."""
        values = [each if isinstance(each, str) else self.read(each) for each in operands]
        return self.file.node(kind, *values, **attributes)

    def shaped(self, value: str) -> str:
        return self.file.reshape(value, self.out.shape)


# A rule returns the ONNX values of the operator's leading outputs.
Rule = Callable[[Call], str | list[str]]


def for_each(names: str, rule: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), rule)
