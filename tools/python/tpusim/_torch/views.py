"""The operators whose results share their operand's storage."""

import itertools
from collections.abc import Callable
from typing import Any

import torch

from .arrays import View
from .call import Call, for_each


def _transposed(call: Call) -> list[View]:
    order = list(range(call.x.dim()))
    if call.name == "permute":
        order = [axis % len(order) for axis in call.arguments[1]]
    elif len(order) > 1:
        a, b = call.arguments[1:3] or (0, 1)
        order[a], order[b] = order[b], order[a]
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return [View(lambda value: call.file.node("Transpose", value, perm=order), inverse=inverse)]


def _cut(call: Call, out: Any, start: int, size: int, step: int = 1) -> View:
    axis = call.axis()

    def derive(value: str) -> str:
        value = call.file.slice(value, axis, start, start + (size - 1) * step + 1, step)
        return value if out.dim() == call.x.dim() else call.file.reshape(value, out.shape)

    return View(derive, axis)


def causal_numbers(tensor: Any) -> tuple[Any, Any] | None:
    """If the tensor is a causal mask, its numbers below and above the diagonal."""
    size = tensor.shape[-1] if tensor.dim() > 1 else 0
    if size < 2 or tensor.shape[-2] != size or tensor.numel() != size * size:
        return None
    square = tensor.reshape(size, size)
    lower, upper = square[0, :2]
    below = torch.ones_like(square, dtype=torch.bool).tril()
    is_mask = lower != upper and torch.equal(square, torch.where(below, lower, upper))
    return (lower.item(), upper.item()) if is_mask else None


def _slice(call: Call) -> list[View]:
    storage = call.arrays.storage(call.x)
    is_stored = storage.is_known and storage.is_static and not storage.is_ours
    if is_stored and (numbers := causal_numbers(call.out)):
        # The reader finds a mask by its positions, which it does not follow through a slice.
        return [View(lambda _: call.file.triangle(call.out.shape, call.out.dtype, *numbers))]
    start, _, step = slice(*call.arguments[2:5]).indices(call.x.shape[call.axis()])
    return [_cut(call, call.out, start, call.out.shape[call.axis()], step)]


def _select(call: Call) -> list[View]:
    return [_cut(call, call.out, call.named["index"] % call.x.shape[call.axis()], 1)]


def _split(call: Call) -> list[View]:
    sizes = [1 if call.name == "unbind" else out.shape[call.axis()] for out in call.outputs]
    starts = itertools.accumulate(sizes, initial=0)
    return [_cut(call, *each) for each in zip(call.outputs, starts, sizes, strict=False)]


def _unfold(call: Call) -> list[View]:
    """Each window is a slice, and the windows are stacked along a new last axis."""
    axis, size, step = call.axis("dimension"), call.named["size"], call.named["step"]
    file, shape = call.file, list(call.out.shape)
    count = shape[axis]

    def derive(value: str) -> str:
        value = file.slice(value, axis, 0, min(count * step, call.x.shape[axis]))
        pads = [0] * (2 * call.x.dim())
        pads[call.x.dim() + axis] = count * size - min(count * step, call.x.shape[axis])
        value = file.node("Pad", value, file.integers(pads))
        value = file.reshape(value, [*shape[: axis + 1], size, *shape[axis + 1 : -1]])
        order = [*range(axis + 1), *range(axis + 2, len(shape)), axis + 1]
        return file.node("Transpose", value, perm=order)

    return [View(derive)]


def _as_complex(call: Call) -> list[View]:
    axes = call.file.integers([-1])
    return [View(lambda value: call.file.node("ReduceSum", value, axes, keepdims=0))]


def _as_real(call: Call) -> list[View]:
    file = call.file
    return [View(lambda x: file.expand(file.reshape(x, [*call.x.shape, 1]), call.out.shape))]


def any_view(call: Call) -> list[View]:
    """A reshape, a broadcast, or a view whose arrangement of the elements does not matter."""
    old = tuple(call.x.shape)
    return [
        View(lambda value, new=tuple(out.shape): call.file.resize(value, old, new))  # type: ignore[misc]
        for out in call.outputs
    ]


VIEWS: dict[str, Callable[[Call], list[View]]] = {
    **for_each("permute transpose t", _transposed),
    **for_each("split split_with_sizes unbind", _split),
    "slice": _slice,
    "select": _select,
    "unfold": _unfold,
    "view_as_complex": _as_complex,
    "view_as_real": _as_real,
}
