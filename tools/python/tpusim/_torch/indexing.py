"""The rules of the operators that copy, look up or scatter elements."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .call import Call, Rule, for_each


def _concatenate(call: Call) -> str:
    parts = [call.read(part, call.out.dtype) for part in call.x if part.numel()]
    if len(parts) == 2 and parts[0] in call.file.cache_inputs:
        # On a TPU a KV cache has room for the new tokens, so only those are written.
        call.file.output(parts[1], call.x[1].shape, call.out.dtype, in_cache=True)
        return call.file.input(parts[0], call.out.shape, call.out.dtype, in_cache=True)
    return call.node("Concat", *parts, axis=call.named["dim"])


def _pad(call: Call) -> str:
    growth = [new - old for old, new in zip(call.x.shape, call.out.shape, strict=True)]
    return call.node("Pad", call.x, call.file.integers([0] * len(growth) + growth))


def _repeat(call: Call) -> str:
    repeats = call.named["repeats"]
    shape = [1] * (len(repeats) - call.x.dim()) + list(call.x.shape)
    return call.node("Tile", call.read_as(call.x, shape), call.file.integers(repeats))


def _roll(call: Call) -> str:
    value = call.read(call.x)
    for shift, axis in zip(call.named["shifts"], call.named["dims"] or [-1], strict=False):
        size = call.x.shape[axis]
        cut = -shift % size
        parts = (call.file.slice(value, axis, *ends) for ends in ((cut, size), (0, cut)))
        value = call.node("Concat", *parts, axis=axis)
    return value


def _flip(call: Call) -> str:
    value = call.read(call.x)
    for axis in call.named["dims"]:
        value = call.file.slice(value, axis, -1, -call.x.shape[axis] - 1, -1)
    return value


def _look_up(call: Call) -> str:
    table, indices = call.arguments[:2]
    if call.named["sparse"]:
        call.file.declare("sparse", call.read(table))
    return call.node("Gather", table, indices)


def _bags(call: Call) -> str:
    """Looks up all rows at once, and reduces each bag's. The bags are taken to be equally large."""
    rows, (bags, features) = call.arguments[1].numel(), call.out.shape
    value = _look_up(call)
    if (weights := call.named["per_sample_weights"]) is not None:
        value = call.node("Mul", value, call.read_as(weights, [rows, 1]))
    value = call.file.resize(value, [rows, features], [bags, math.ceil(rows / bags), features])
    kind = ("ReduceSum", "ReduceMean", "ReduceMax")[call.named["mode"]]
    return call.node(kind, value, call.file.integers([1]), keepdims=0)


def _row_numbers(call: Call, indices: Sequence[Any]) -> tuple[str, list[int], list[int]]:
    """One index into the indexed axes taken together, with its shape and those axes."""
    values, shapes = [], []
    axes: list[int] = []
    axis = 0
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        rank = index.dim() if is_mask else 1
        if index is not None:
            shapes.append([int(index.count_nonzero())] if is_mask else list(index.shape))
            values.append(call.read_as(index, shapes[-1], torch.int64))
            axes += range(axis, axis + rank)
        axis += rank
    return call.node("Sum", *values), list(torch.broadcast_shapes(*shapes)), axes


def _index(call: Call) -> str:
    rows, _, axes = _row_numbers(call, call.arguments[1])
    shape, value = list(call.x.shape), call.read(call.x)
    if axes[-1] - axes[0] >= len(axes):
        order = axes + [axis for axis in range(len(shape)) if axis not in axes]
        value = call.node("Transpose", value, perm=order)
        shape, axes = [shape[axis] for axis in order], list(range(len(axes)))
    shape[axes[0] : axes[-1] + 1] = [math.prod(shape[axis] for axis in axes)]
    return call.node("Gather", call.file.reshape(value, shape), rows, axis=axes[0])


def _scatter_rows(call: Call, rows: str, count: int, axes: Sequence[int], updates: Any) -> str:
    height = math.prod(call.x.shape[axis] for axis in axes)
    width = call.x.numel() // height
    table, rows = call.read_as(call.x, [height, width]), call.file.reshape(rows, [count, 1])
    updates = call.read_as(updates, [count, width], call.x.dtype)
    return call.shaped(call.node("ScatterND", table, rows, updates))


def _index_put(call: Call) -> str:
    indices, updates = call.arguments[1:3]
    if len(indices) == 1 and indices[0].dtype == torch.bool:
        mask = indices[0]
        shape = [*mask.shape, *[1] * (call.x.dim() - mask.dim())]
        updates = call.read_as(updates, call.x.shape, call.x.dtype)
        return call.node("Where", call.read_as(mask, shape), updates, call.x)
    rows, shape, axes = _row_numbers(call, indices)
    count = math.prod(shape)
    return _scatter_rows(call, rows, count, axes, updates) if count else call.read(call.x)


def _index_add(call: Call) -> str:
    index, updates = call.arguments[2:4]
    if not index.numel():
        return call.read(call.x)
    return _scatter_rows(call, call.read(index), index.numel(), [call.axis()], updates)


def _scatter(call: Call) -> str:
    index, updates = call.arguments[2:4]
    updates = call.read_as(updates, index.shape, call.x.dtype)
    return call.node("ScatterElements", call.x, index, updates, axis=call.axis())


def _masked_scatter(call: Call) -> str:
    mask, source = call.arguments[1:3]
    return call.node("Where", mask, call.read_as(source, call.out.shape), call.x)


def bookkeeping(call: Call) -> list[str]:
    """Counts, sorts out or searches indices, which is costed as one pass over them."""
    tensors = [each for each in tree_leaves(call.arguments) if isinstance(each, torch.Tensor)]
    source = next((x for x in tensors if not call.arrays.storage(x).is_static), tensors[0])
    return [call.read_as(source, out.shape, out.dtype) for out in call.outputs]


RULES: dict[str, Rule] = {
    "cat": _concatenate,
    "pad": _pad,
    "constant_pad_nd": _pad,
    "repeat": _repeat,
    "roll": _roll,
    "flip": _flip,
    "_unsafe_view": lambda call: call.shaped(call.read(call.x)),
    "embedding": _look_up,
    "embedding_bag": _bags,
    "index_select": lambda call: call.shaped(
        call.node("Gather", call.x, call.arguments[2], axis=call.axis())
    ),
    "gather": lambda call: call.node("GatherElements", call.x, call.arguments[2], axis=call.axis()),
    **for_each("index _unsafe_index", _index),
    **for_each("index_put _unsafe_index_put _index_put_impl", _index_put),
    **for_each("index_add index_copy index_fill index_reduce", _index_add),
    **for_each("scatter scatter_add scatter_reduce", _scatter),
    "masked_scatter": _masked_scatter,
    **for_each("histc bincount nonzero searchsorted bucketize isin masked_select", bookkeeping),
}
