"""Keeps the ONNX value of each tensor, through views and writes in place.

A tensor is known by its storage and its place in it. A view becomes a node only when an operator
reads it. The views that were written are joined into their parent only when that is read, so a
loop that fills an array step by step copies it once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .onnx_file import OnnxFile


@dataclass(frozen=True)
class View:
    """How a view comes from its parent."""

    derive: Callable[[str], str]
    # For a slice, the parent's axis along which it is cut.
    axis: int | None = None
    # For a transposed view, the order of its axes that gives the parent.
    inverse: list[int] | None = None


@dataclass(eq=False)
class _Array:
    shape: tuple[int, ...]
    value: str | None = None
    parent: _Array | None = None
    view: View | None = None
    label: str = ""
    children: list[_Array] = field(default_factory=list)
    # The children that have been written since `value` was, in order.
    written: dict[_Array, None] = field(default_factory=dict)


@dataclass
class Storage:
    # The tensor in memory holds the true values, which the model's control flow may read.
    is_known: bool
    # The values depend neither on the inputs nor on the parameters.
    is_static: bool
    # The trace made the storage, so it may write there.
    is_ours: bool
    # The values depend on a parameter.
    is_learned: bool = False
    # The values were computed under `no_grad`, so no gradient flows back from them.
    is_detached: bool = False
    # The numbers of the model's input tensors that the values depend on.
    sources: frozenset[int] = frozenset()
    arrays: dict[Any, _Array] = field(default_factory=dict)


def _place(tensor: Any) -> Any:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), tensor.dtype


def records_gradients() -> bool:
    """An autograd.Function turns off both modes of differentiation, and still has a gradient."""
    in_function = not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
    return bool(torch.is_grad_enabled() or in_function)


class Arrays:
    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        # The weak references keep a new storage from taking the address of an old one.
        self._storages: dict[Any, Storage] = {}

    def has(self, tensor: Any) -> bool:
        storage = self._storages.get(StorageWeakRef(tensor.untyped_storage()))
        return storage is not None and _place(tensor) in storage.arrays

    def add(self, tensor: Any, value: str, storage: Storage) -> None:
        storage = self._storages.setdefault(StorageWeakRef(tensor.untyped_storage()), storage)
        storage.arrays[_place(tensor)] = _Array(tuple(tensor.shape), value)

    def storage(self, tensor: Any) -> Storage:
        """A tensor that has not been seen is a constant of the model."""
        if not self.has(tensor):
            name = f"{self._file.label}/constant"
            value = self._file.stored(name, tensor.shape, tensor.dtype)
            self.add(tensor, value, Storage(not tensor.is_meta, is_static=True, is_ours=False))
        return self._storages[StorageWeakRef(tensor.untyped_storage())]

    def _array(self, tensor: Any) -> _Array:
        return self.storage(tensor).arrays[_place(tensor)]

    def add_view(self, tensor: Any, of: Any, view: View) -> None:
        parent, arrays = self._array(of), self.storage(of).arrays
        if _place(tensor) not in arrays:
            child = _Array(tuple(tensor.shape), None, parent, view, self._file.label)
            parent.children.append(arrays.setdefault(_place(tensor), child))

    def read(self, tensor: Any) -> str:
        value = self._read(self._array(tensor))
        is_detached = self.storage(tensor).is_detached and tensor.is_floating_point()
        return self._file.stop_gradient(value) if is_detached and records_gradients() else value

    def write(self, tensor: Any, value: str) -> None:
        array = self._array(tensor)
        self._forget_views(array)
        array.value, array.written = value, {}
        path = [array]
        while path[-1].parent is not None:
            path.append(path[-1].parent)
        for parent, child in reversed(list(zip(path[1:], path, strict=False))):
            self._own_value(parent)
            if math.prod(child.shape) == math.prod(parent.shape):
                self._forget_views(parent, but=child)
            parent.written[child] = None

    def _forget_views(self, array: _Array, but: _Array | None = None) -> None:
        for child in array.children:
            if child is not but and child.value is not None:
                child.value, child.written = None, {}
                array.written.pop(child, None)
                self._forget_views(child)

    def _own_value(self, array: _Array) -> str:
        """The array's value before the writes to its views."""
        if array.value is None:
            assert array.parent is not None and array.view is not None
            parent = self._read(array.parent)
            label, self._file.label = self._file.label, array.label
            array.value = array.view.derive(parent)
            self._file.label = label
        return array.value

    def _read(self, array: _Array) -> str:
        value = self._own_value(array)
        written, array.written = list(array.written), {}
        while written:
            axis = written[0].view.axis if written[0].view else None
            if axis is None:
                value = self._overwritten(array, value, written.pop(0))
            else:
                value = self._joined(array, value, written, axis)
        array.value = value
        return value

    def _overwritten(self, array: _Array, old: str, child: _Array) -> str:
        new = self._read(child)
        if child.view and child.view.inverse:
            return self._file.node("Transpose", new, perm=child.view.inverse)
        new = self._file.resize(new, child.shape, array.shape)
        is_whole = math.prod(child.shape) == math.prod(array.shape)
        return new if is_whole else self._file.node("Add", old, new)

    def _joined(self, array: _Array, old: str, written: list[_Array], axis: int) -> str:
        """Takes from `written` the leading slices along the axis that have room side by side."""
        parts, left = [], array.shape[axis]
        across = math.prod(array.shape) // array.shape[axis]
        while written and written[0].view and written[0].view.axis == axis:
            size = math.prod(written[0].shape) // across
            if size > left:
                break
            shape = [*array.shape[:axis], size, *array.shape[axis + 1 :]]
            parts.append(self._file.reshape(self._read(written.pop(0)), shape))
            left -= size
        rest = [self._file.slice(old, axis, 0, left)] if left else []
        return self._file.node("Concat", *rest, *parts, axis=axis)
