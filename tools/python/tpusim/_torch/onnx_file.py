"""Writes an ONNX file that has a model's operators and shapes, and none of its weights."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import onnx
import torch

from .._errors import Untraceable

Shape = Sequence[int]

_OPSET = 24
_TYPES = {
    "float32": "FLOAT", "float64": "DOUBLE", "float16": "FLOAT16", "bfloat16": "BFLOAT16",
    "float8_e4m3fn": "FLOAT8E4M3FN", "float8_e5m2": "FLOAT8E5M2", "bool": "BOOL", "uint8": "UINT8",
    "int8": "INT8", "int16": "INT16", "int32": "INT32", "int64": "INT64",
    # A complex number has as many bytes as two of these, and stands for one of them.
    "complex64": "FLOAT", "complex128": "DOUBLE",
}  # fmt: skip
_MOVEMENTS = {"Reshape", "Transpose", "Expand", "Slice", "Cast", "StopGradient"}
_PRODUCTS = {"MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "Gather", "LSTM", "GRU", "RNN"}


def element_type(dtype: Any) -> int:
    name = str(dtype).removeprefix("torch.")
    if name not in _TYPES:
        raise Untraceable(f"has a tensor of {name}", "use a type that a TPU has")
    return int(getattr(onnx.TensorProto, _TYPES[name]))


def _typed(name: str, shape: Shape, dtype: Any) -> Any:
    return onnx.helper.make_tensor_value_info(name, element_type(dtype), list(shape))


class OnnxFile:
    def __init__(self) -> None:
        self._model = onnx.ModelProto(ir_version=10, producer_name="tpusim")
        self._model.opset_import.add(version=_OPSET)
        self._model.opset_import.add(domain="tpusim", version=1)
        self._graph = self._model.graph
        self._literals: dict[Any, str] = {}
        self._names: set[str] = set()
        self._outputs: set[str] = set()
        self._declared: dict[str, dict[str, None]] = {}
        self._stopped: dict[str, str] = {}
        self.cache_inputs: set[str] = set()
        # The running means of the batch norms that use them in training too.
        self.fixed_means: set[str] = set()
        # The name of the nodes that are added next.
        self.label = ""

    def __len__(self) -> int:
        return len(self._graph.node)

    def _unique(self, name: str) -> str:
        name = name if name not in self._names else f"{name}_{len(self._names)}"
        self._names.add(name)
        return name

    def nodes(self, kind: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        """Adds a node, and returns the names of its `count` outputs."""
        outputs = [f"%{len(self)}.{index}" for index in range(count)]
        domain, _, kind = kind.rpartition(".")
        self._graph.node.append(
            onnx.helper.make_node(kind, inputs, outputs, self.label, domain=domain, **attributes)
        )
        return outputs

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes(kind, inputs, 1, **attributes)[0]

    def stop_gradient(self, value: str) -> str:
        if value not in self._stopped:
            self._stopped[value] = self.node("tpusim.StopGradient", value)
        return self._stopped[value]

    def name_layer(self, first_node: int, name: str) -> None:
        """Gives a layer's own name to its product or, if it has none, to its last operator."""
        own = [node for node in self._graph.node[first_node:] if node.op_type not in _MOVEMENTS]
        for node in ([node for node in own if node.op_type in _PRODUCTS] or own[-1:])[:1]:
            node.name = name

    def input(self, name: str, shape: Shape, dtype: Any, in_cache: bool) -> str:
        name = self._unique(name)
        self._graph.input.append(_typed(name, shape, dtype))
        if in_cache:
            self.cache_inputs.add(name)
            self.declare("cache", name)
        return name

    def output(self, value: str, shape: Shape, dtype: Any, in_cache: bool) -> None:
        if value not in self._outputs and value not in self.cache_inputs:
            self._outputs.add(value)
            self._graph.output.append(_typed(value, shape, dtype))
            if in_cache:
                self.declare("cache", value)

    def stored(self, name: str, shape: Shape, dtype: Any) -> str:
        """Adds a tensor whose values are left out."""
        tensor = self._graph.initializer.add(
            name=self._unique(name), dims=shape, data_type=element_type(dtype)
        )
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights")
        return str(tensor.name)

    def triangle(self, shape: Shape, dtype: Any, lower: Any, upper: Any) -> str:
        """A mask with one number above its diagonal and another elsewhere."""
        ones = self.expand(self.number(True, torch.bool), shape)
        choices = self.number(lower, dtype), self.number(upper, dtype)
        return self.node("Where", self.node("Trilu", ones, upper=0), *choices)

    def number(self, value: Any, dtype: Any = torch.int64) -> str:
        """Adds a number, or a tuple of numbers."""
        if (value, dtype) not in self._literals:
            wide = torch.tensor(value, dtype=torch.float64 if dtype.is_floating_point else None)
            tensor = wide.to(dtype).real if dtype.is_complex else wide.to(dtype)
            self._literals[value, dtype] = self._graph.initializer.add(
                name=self._unique(f"%number{len(self._literals)}"),
                dims=tensor.shape,
                data_type=element_type(dtype),
                raw_data=bytes(tensor.flatten().clone().view(torch.uint8).tolist()),
            ).name
        return self._literals[value, dtype]

    def integers(self, values: Iterable[int]) -> str:
        return self.number(tuple(values))

    def reshape(self, value: str, shape: Shape) -> str:
        return self.node("Reshape", value, self.integers(shape), allowzero=1)

    def expand(self, value: str, shape: Shape) -> str:
        return self.node("Expand", value, self.integers(shape))

    def slice(self, value: str, axis: int, start: int, end: int, step: int = 1) -> str:
        return self.node("Slice", value, *(self.integers([n]) for n in (start, end, axis, step)))

    def resize(self, value: str, old: Shape, new: Shape) -> str:
        """Moves the elements into any other shape, where only the traffic matters."""
        before, after = math.prod(old), math.prod(new)
        if after > before and len(old) <= len(new):
            pairs = zip(reversed(old), reversed(new), strict=False)
            if all(size in (1, wanted) for size, wanted in pairs):
                return self.expand(value, new)
        if after != before:
            value = self.node(
                "Pad", self.reshape(value, [before]), self.integers([0, after - before])
            )
        return self.reshape(value, new)

    def declare(self, key: str, *values: str) -> None:
        """Tells the reader what ONNX cannot say; see docs/reference/exported.md."""
        self._declared.setdefault(key, {}).update(dict.fromkeys(values))

    def serialize(self) -> bytes:
        self._graph.name = "model"
        onnx.helper.set_model_props(
            self._model, {f"tpusim.{key}": "\n".join(all) for key, all in self._declared.items()}
        )
        return bytes(self._model.SerializeToString())
