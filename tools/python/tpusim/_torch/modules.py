"""A torch.nn.Module as an ONNX file without its weights."""

import collections
import contextlib
import copy
import dataclasses
import inspect
import math
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.nn.modules import module as hooks

from .._core import Error
from .._errors import explained
from .._inputs import Inputs, Request, as_shaped, holds_array, is_dataclass_value, shape_of
from .._workload import Model, Workload
from .arrays import Storage
from .tracer import Tracer
from .views import causal_numbers


def _is_cache(value: Any) -> bool:
    return type(value).__name__.endswith("Cache")


def _named_tensors(
    value: Any, name: str, in_cache: bool = False
) -> Iterator[tuple[str, Any, bool]]:
    """The tensors within a model's arguments or results, and whether each is in a cache."""
    if isinstance(value, torch.Tensor):
        yield name, value, in_cache
        return
    in_cache |= _is_cache(value)
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    elif not isinstance(value, Mapping):
        is_record = dataclasses.is_dataclass(value) or "Layer" in type(value).__name__
        is_open = _is_cache(value) or is_record or not (in_cache or callable(value))
        value = getattr(value, "__dict__", {}) if is_open else {}
    for key, each in value.items():
        yield from _named_tensors(each, f"{name}.{key}".lstrip("."), in_cache)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies the function to each array, or shape of one, within an argument."""
    if shape_of(value) or hasattr(value, "shape"):
        return function(value)
    if isinstance(value, Mapping):
        return {key: _mapped(function, each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(function, each) for each in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_mapped(function, each) for each in value)
    if is_dataclass_value(value):
        value = copy.copy(value)
        for each in dataclasses.fields(value):
            object.__setattr__(value, each.name, _mapped(function, getattr(value, each.name)))
    return value


@contextlib.contextmanager
def _unchanged(module: Any) -> Iterator[None]:
    """Runs the module as in inference, and then takes back what it has cached in itself."""
    modes = [(each, each.training) for each in module.modules()]
    tensors = [(each, each.data) for each in (*module.parameters(), *module.buffers())]
    owners = [vars(each) for each in module.modules()]
    inner = [each for owner in owners for each in owner.values()]
    inner += [vars(each) for each in inner if hasattr(type(each), "to_json_string")]
    kinds = (dict, set, list, collections.deque)
    saved = [(each, copy.copy(each)) for each in owners + inner if isinstance(each, kinds)]
    try:
        # A module's own eval() may refuse, as an exported program's does, or change its weights.
        for each, _ in modes:
            each.training = False
        yield
    finally:
        for each, before in saved:
            each.clear()
            (each.update if isinstance(each, dict | set) else each.extend)(before)
        for each, mode in modes:
            each.training = mode
        for each, data in tensors:
            each.data = data


def _signature(function: Any) -> inspect.Signature:
    """TorchScript's methods have none."""
    try:
        return inspect.signature(getattr(function, "forward", function))
    except ValueError:
        return inspect.Signature()


def _is_frozen_norm(module: Any) -> bool:
    """Whether the module is a batch norm that is in eval mode, and whose parameters are frozen."""
    if not isinstance(module, torch.nn.modules.batchnorm._BatchNorm) or not module.affine:
        return False
    return module.track_running_stats and not (module.training or module.weight.requires_grad)


def _is_in_checkpoint() -> bool:
    frames = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_globals.get("__name__") == "torch.utils.checkpoint" for frame, _ in frames)


class ModuleTrace:
    """One traced call of a module."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._tracer = Tracer()
        self.file = self._tracer.file
        self._names = {id(each): name for name, each in module.named_modules()}
        # The modules that are running, each with the number of nodes before it began.
        self._running: list[tuple[Any, int]] = []
        self._checkpoints = any(
            getattr(each, "gradient_checkpointing", False) is True for each in module.modules()
        )
        self.bags = self._tracer.bags
        self.file.declare("parameters")
        for name, tensor in module.named_parameters():
            value = self._store(name, tensor, is_static=False)
            self.file.declare("parameters", *value)
            self.file.declare("frozen", *([] if tensor.requires_grad else value))
        for name, tensor in module.named_buffers():
            self._store(name, tensor, is_static=True)
        for each in filter(_is_frozen_norm, module.modules()):
            self.file.fixed_means.add(self._tracer.arrays.read(each.running_mean))

    def _store(self, name: str, tensor: Any, is_static: bool) -> list[str]:
        if torch.nn.parameter.is_lazy(tensor):
            raise Error(f"{name} has no shape yet; call the model once, and then give it again")
        if self._tracer.arrays.has(tensor) or not tensor.numel():
            return []
        is_known = tensor.device.type == "cpu" and (is_static or tensor.numel() == 1)
        if is_known and (numbers := causal_numbers(tensor)):
            self.file.label = name
            value = self.file.triangle(tensor.shape, tensor.dtype, *numbers)
        else:
            value = self.file.stored(name, tensor.shape, tensor.dtype)
        storage = Storage(is_known, is_static, is_ours=False, is_learned=not is_static)
        self._tracer.arrays.add(tensor, value, storage)
        return [value]

    def _part(self, _: BaseException) -> str:
        module = self._running[-1][0] if self._running else self._module
        name = self._names.get(id(module))
        return f"the layer {name}, a {type(module).__name__}," if name else type(module).__name__

    @contextlib.contextmanager
    def _naming_layers(self) -> Iterator[None]:
        thread = threading.get_ident()

        def enter(module: Any, _: Any) -> None:
            if threading.get_ident() == thread and id(module) in self._names:
                self._running.append((module, len(self.file)))
                self._checkpoints = self._checkpoints or _is_in_checkpoint()
                self._tracer.scope = self._names[id(module)]

        def leave(module: Any, *_: Any) -> None:
            if threading.get_ident() == thread and id(module) in self._names:
                while (ended := self._running.pop())[0] is not module:
                    pass
                if self._names[id(module)] and next(module.children(), None) is None:
                    self.file.name_layer(ended[1], self._names[id(module)])
                self._tracer.scope = self._names[id(self._running[-1][0])] if self._running else ""

        with (
            hooks.register_module_forward_pre_hook(enter),
            hooks.register_module_forward_hook(leave),
        ):
            yield

    def call(self, function: Callable[..., Any], inputs: Inputs) -> Any:
        """Calls the module, or one of its methods. The inputs' tensors may be overwritten."""
        names = list(_signature(function).parameters)
        named = {
            names[at] if len(names) >= len(inputs.positional) else f"input{at}": value
            for at, value in enumerate(inputs.positional)
        }
        tensors = _named_tensors({**named, **inputs.named}, "")
        for number, (name, tensor, in_cache) in enumerate(tensors):
            if tensor.numel() and not self._tracer.arrays.has(tensor):
                value = self.file.input(name, tensor.shape, tensor.dtype, in_cache)
                storage = Storage(not tensor.is_meta, is_static=False, is_ours=True)
                storage.sources = frozenset([number])
                self._tracer.arrays.add(tensor, value, storage)
        advice = "check that the model runs on inputs of these shapes and types"
        with (
            explained(self._part, advice),
            warnings.catch_warnings(),
            _unchanged(self._module),
            self._naming_layers(),
            self._tracer.tracing(),
        ):
            warnings.simplefilter("ignore")
            return function(*inputs.positional, **inputs.named)

    def workload(self, results: Any) -> Workload:
        arrays = self._tracer.arrays
        with torch.enable_grad():
            for _, tensor, in_cache in _named_tensors(results, ""):
                if not arrays.storage(tensor).is_static:
                    self.file.output(arrays.read(tensor), tensor.shape, tensor.dtype, in_cache)
        # The type of a Hugging Face model is only that of its checkpoint.
        if any(hasattr(each, "main_input_name") for each in self._module.modules()):
            self.file.declare("open_types")
        workload = Workload.of(f"{type(self._module).__name__}.onnx", self.file.serialize())
        workload.has_checkpoints = self._checkpoints
        return workload


def float_type(module: Any) -> Any:
    types = (each.dtype for each in module.parameters() if each.dtype.is_floating_point)
    return next(types, torch.float32)


def _example(value: Any, name: str, floats: Any) -> Any:
    """A tensor of the trace's own. One without values holds ones, but for integers other than a
    mask's, which may index an empty table."""
    shaped = as_shaped(value)
    if getattr(value, "layout", torch.strided) != torch.strided:
        raise Error("an input is a sparse tensor, which a TPU does not have; give a dense one")
    if shaped is None and not getattr(value, "is_meta", False) and hasattr(value, "__array__"):
        return torch.as_tensor(value).detach().to("cpu", copy=True)
    dtype = str((shaped or value).dtype).removeprefix("torch.")
    own = floats if shaped and dtype == "float32" else getattr(torch, dtype, None)
    if not isinstance(own, torch.dtype):
        raise Error(f"PyTorch has no type '{dtype}'; give one such as 'int64' or 'bfloat16'")
    return filled(shape_of(value), int(own.is_floating_point or "mask" in name), own)


def filled(shape: Any, value: int, dtype: Any) -> Any:
    is_large = torch.Size(shape).numel() > 1 << 24
    return torch.full(shape, value, dtype=dtype, device="meta" if is_large else "cpu")


def _resized(tensor: Any, axis: int, size: int) -> Any:
    """Integers are repeated, since they may be valid indices or a mask."""
    shape = list(tensor.shape)
    shape[axis] = size
    if tensor.is_meta or tensor.is_floating_point() or torch.Size(shape).numel() > 1 << 24:
        return filled(shape, 1, tensor.dtype)
    return tensor.index_select(axis, torch.arange(size, device="cpu") % tensor.shape[axis])


def _at_batch(tensor: Any, own: int, batch: int, bags: int) -> Any:
    """`bags` is not 0 for the indices, offsets or weights of a look-up of so many bags."""
    if not batch or not tensor.numel():
        return tensor
    if tensor.shape[:1] == (own,):
        return _resized(tensor, 0, batch)
    if not bags or not tensor.dim():
        return tensor
    # Offsets may include the end of the last bag.
    end = int(tensor.shape[-1] == bags + 1)
    return _resized(tensor, -1, math.ceil((tensor.shape[-1] - end) * batch / own) + end)


def _spread(function: Any, inputs: Inputs) -> Inputs:
    """A lone mapping, such as a tokenizer gives, holds keywords if the function takes them."""
    first = inputs.positional[0] if len(inputs.positional) == 1 else None
    signature = _signature(function)
    if isinstance(first, Mapping) and first.keys() & set(signature.parameters):
        with contextlib.suppress(TypeError):
            signature.bind(**first, **inputs.named)
            return Inputs((), {**first, **inputs.named})
    return inputs


def describe(function: Any, inputs: Inputs) -> Model:
    """`function` is a module, or a method of one."""
    function = getattr(function, "_orig_mod", function)
    module = function.__self__ if inspect.ismethod(function) else function
    if not hasattr(module, "training"):
        raise Error("torch.jit.freeze has made the weights constants; give the model before that")
    inputs = _spread(function, inputs)
    if not holds_array([inputs.positional, inputs.named]):
        raise Error("give an example input after the model, or its shape, such as (8, 3, 224, 224)")
    names = list(_signature(function).parameters) + [""] * len(inputs.positional)
    # The first trace is at the examples' own batch, and finds the inputs that are lists of bags.
    bags: dict[int, int] = {}

    def batch_of(shapes: list[tuple[int, ...]]) -> int:
        rows = (bags.get(number, shape[0]) for number, shape in enumerate(shapes) if shape)
        return next(rows, 0)

    def trace(request: Request) -> Workload:
        shapes: list[tuple[int, ...]] = []

        def example(name: str, argument: Any) -> Any:
            def tensor(value: Any) -> Any:
                shapes.append(shape_of(value))
                made = _example(value, name, float_type(module))
                return _at_batch(
                    made, batch_of(shapes), request.batch, bags.get(len(shapes) - 1, 0)
                )

            return _mapped(tensor, argument)

        own = Inputs(
            [example(*pair) for pair in zip(names, inputs.positional, strict=False)],
            {name: example(name, value) for name, value in inputs.named.items()},
        )
        traced = ModuleTrace(module)
        results = traced.call(function, own)
        if not request.batch:
            bags.update(traced.bags)
        if bags:
            traced.file.declare("batch", str(request.batch or batch_of(shapes)))
        return traced.workload(results)

    return Model(trace)
