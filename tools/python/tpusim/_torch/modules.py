"""A torch.nn.Module as an ONNX file without its weights."""

import contextlib
import dataclasses
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.nn.modules import module as hooks

from .._core import Error
from .._errors import explained
from .._inputs import Inputs, Request, as_shaped, holds_array, shape_of
from .._workload import Model, Workload
from .arrays import Storage
from .tracer import Tracer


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
    return value


@contextlib.contextmanager
def _unchanged(module: Any) -> Iterator[None]:
    """Runs the module as in inference, and then takes back what it has cached in itself."""
    owners = [vars(each) for each in module.modules()]
    inner = [each for owner in owners for each in owner.values() if isinstance(each, dict)]
    saved = [(each, dict(each)) for each in owners + inner]
    try:
        module.eval()
        yield
    finally:
        for each, before in saved:
            each.clear()
            each.update(before)


class ModuleTrace:
    """One traced call of a module."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._tracer = Tracer()
        self.file = self._tracer.file
        self._names = {id(each): name for name, each in module.named_modules()}
        # The modules that are running, each with the number of nodes before it began.
        self._running: list[tuple[Any, int]] = []
        self.file.declare("parameters")
        for name, tensor in module.named_parameters():
            value = self._store(name, tensor, is_static=False)
            self.file.declare("parameters", *value)
            self.file.declare("frozen", *([] if tensor.requires_grad else value))
        for name, tensor in module.named_buffers():
            self._store(name, tensor, is_static=True)

    def _store(self, name: str, tensor: Any, is_static: bool) -> list[str]:
        if torch.nn.parameter.is_lazy(tensor):
            raise Error(f"{name} has no shape yet; call the model once, and then give it again")
        if self._tracer.arrays.has(tensor) or not tensor.numel():
            return []
        value = self.file.stored(name, tensor.shape, tensor.dtype)
        is_known = tensor.device.type == "cpu" and (is_static or tensor.numel() == 1)
        self._tracer.arrays.add(tensor, value, Storage(is_known, is_static, is_ours=False))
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
        names = list(inspect.signature(getattr(function, "forward", function)).parameters)
        named = {
            names[at] if len(names) >= len(inputs.positional) else f"input{at}": value
            for at, value in enumerate(inputs.positional)
        }
        for name, tensor, in_cache in _named_tensors({**named, **inputs.named}, ""):
            if tensor.numel() and not self._tracer.arrays.has(tensor):
                value = self.file.input(name, tensor.shape, tensor.dtype, in_cache)
                storage = Storage(not tensor.is_meta, is_static=False, is_ours=True)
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
        for _, tensor, in_cache in _named_tensors(results, ""):
            if not arrays.storage(tensor).is_static:
                self.file.output(arrays.read(tensor), tensor.shape, tensor.dtype, in_cache)
        # The type of a Hugging Face model is only that of its checkpoint.
        if any(hasattr(each, "main_input_name") for each in self._module.modules()):
            self.file.declare("open_types")
        return Workload.of(f"{type(self._module).__name__}.onnx", self.file.serialize())


def float_type(module: Any) -> Any:
    types = (each.dtype for each in module.parameters() if each.dtype.is_floating_point)
    return next(types, torch.float32)


def _example(value: Any, name: str, floats: Any) -> Any:
    """A tensor of the trace's own. One without values holds ones, but for integers other than a
    mask's, which may index an empty table."""
    shaped = as_shaped(value)
    if shaped is None and not getattr(value, "is_meta", False) and hasattr(value, "__array__"):
        return torch.as_tensor(value).detach().to("cpu", copy=True)
    dtype = str((shaped or value).dtype).removeprefix("torch.")
    own = floats if shaped and dtype == "float32" else getattr(torch, dtype)
    return filled(shape_of(value), int(own.is_floating_point or "mask" in name), own)


def filled(shape: Any, value: int, dtype: Any) -> Any:
    is_large = torch.Size(shape).numel() > 1 << 24
    return torch.full(shape, value, dtype=dtype, device="meta" if is_large else "cpu")


def _at_batch(tensor: Any, own: int, batch: int) -> Any:
    if not batch or tensor.shape[:1] != (own,):
        return tensor
    if tensor.is_meta or tensor.is_floating_point():
        return filled((batch, *tensor.shape[1:]), 1, tensor.dtype)
    return tensor[torch.arange(batch, device="cpu") % own]


def describe(module: Any, inputs: Inputs) -> Model:
    module = getattr(module, "_orig_mod", module)
    names = list(inspect.signature(module.forward).parameters)
    first = inputs.positional[0] if len(inputs.positional) == 1 else None
    if isinstance(first, Mapping) and names[:1] != ["args"] and first.keys() & set(names):
        inputs = Inputs((), {**first, **inputs.named})
    if not holds_array([inputs.positional, inputs.named]):
        raise Error("give an example input after the model, or its shape, such as (8, 3, 224, 224)")

    def trace(request: Request) -> Workload:
        batches: list[int] = []

        def example(name: str, argument: Any) -> Any:
            def tensor(value: Any) -> Any:
                batches.extend(shape_of(value)[:1])
                made = _example(value, name, float_type(module))
                return _at_batch(made, batches[0] if batches else 0, request.batch)

            return _mapped(tensor, argument)

        names.extend([""] * (len(inputs.positional) - len(names)))
        own = Inputs(
            [example(*pair) for pair in zip(names, inputs.positional, strict=False)],
            {name: example(name, value) for name, value in inputs.named.items()},
        )
        traced = ModuleTrace(module)
        return traced.workload(traced.call(module, own))

    return Model(trace)
