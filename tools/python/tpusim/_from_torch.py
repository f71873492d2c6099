"""A torch.nn.Module as an ONNX file without its weights."""

import glob
import warnings
from collections.abc import Sequence
from typing import Any

import onnx_ir
import torch

from ._core import Error
from ._workload import Workload, as_shaped


def export_module(module: Any, inputs: Sequence[Any]) -> Workload:
    if not inputs:
        raise Error("give an example input after the model, or its shape, such as (8, 3, 224, 224)")
    parameters = dict(module.named_parameters(remove_duplicate=False))
    first = next(iter(parameters.values()), torch.zeros(()))

    def example(value: Any) -> Any:
        if shaped := as_shaped(value):
            own = first.dtype if shaped.dtype == "float32" else getattr(torch, shaped.dtype)
            return torch.zeros(shaped.shape, dtype=own, device=first.device)
        return torch.as_tensor(value, device=first.device) if hasattr(value, "shape") else value

    # In eval mode and without optimization, the exporter leaves batch norm whole.
    modes = {each: each.training for each in module.modules()}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            arguments = tuple(map(example, inputs))
            program = torch.onnx.export(
                module.eval(), arguments, dynamo=True, optimize=False, verbose=False
            )
    finally:
        for each, was_training in modes.items():
            each.training = was_training

    stored = program.model.graph.initializers
    for name, value in stored.items():
        tensor = value.const_value
        if name in parameters or (tensor.dtype.is_floating_point() and tensor.size > 16):
            value.const_value = onnx_ir.ExternalTensor(
                "weights", 0, 0, tensor.dtype, shape=tensor.shape, name=name
            )
    trainable = [
        glob.escape(name)
        for name in stored
        if name in parameters and parameters[name].requires_grad
    ]
    return Workload.of(
        f"{type(module).__name__}.onnx",
        onnx_ir.to_proto(program.model).SerializeToString(),
        None if all(each.requires_grad for each in parameters.values()) else trainable,
    )
