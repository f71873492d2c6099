"""Runs a PyTorch model without its weights, and writes each of its operators into an ONNX file.

torch.export cannot follow a model that looks at its data, and most of Hugging Face's do: at their
masks, their positions or their routing. Here a tensor has real values as long as no weight has
touched it, so such code runs as it is written. Every other tensor is on the meta device.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from .._errors import Untraceable
from . import elementwise, indexing, layers, views
from .arrays import Arrays, Storage, records_gradients
from .call import Call, Rule
from .onnx_file import OnnxFile

_MOST_KNOWN_ELEMENTS = 1 << 24
_RULES = {**elementwise.RULES, **indexing.RULES, **layers.RULES}
# The indices that these give are drawn at random, as the simulator routes tokens to experts.
_CHOOSERS = {"topk", "sort", "argmax", "argmin", "max", "min"}
_CHECKS = {"_assert_async", "_assert_scalar", "_assert_tensor_metadata", "_linalg_check_errors"}
# An embedding's `max_norm` rescales a few of its rows in place, which is not costed.
_SKIPPED = {*_CHECKS, "embedding_renorm"}
# torch.distributions validates its arguments with these.
_VALIDATIONS = {"_is_all_true": True, "_is_any_true": False}


def _tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _outline(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    return tuple(map(_outline, value)) if isinstance(value, list | tuple) else (type(value), value)


def _on_meta(like: Any) -> Any:
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device="meta")


def _run_on(device: str, op: Any, arguments: Any, keywords: Any) -> Any:
    def moved(value: Any) -> Any:
        if isinstance(value, torch.device):
            return torch.device(device)
        if device == "meta" and isinstance(value, torch.Tensor) and not value.is_meta:
            return _on_meta(value)
        return value

    if any(each.name == "device" and each.kwarg_only for each in op._schema.arguments):
        keywords = {**keywords, "device": torch.device(device)}
    return op(*tree_map(moved, arguments), **tree_map(moved, keywords))


@functools.cache
def _is_composite(op: Any) -> bool:
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return key in op.py_kernels or bool(op.has_kernel_for_dispatch_key(key))


def _unknown_values() -> Untraceable:
    return Untraceable(
        "needs the values of a tensor that depends on the weights, or is on the meta device",
        "give that part fixed shapes, build the model on the CPU, or simulate the rest without it",
    )


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.file = OnnxFile()
        self.arrays = Arrays(self.file)
        # The name of the module that is running.
        self.scope = ""
        self._random = torch.Generator().manual_seed(0)
        # What a test of unknown values is taken to give, by the ONNX value of its result.
        self._guesses: dict[str, bool] = {}
        self._results: dict[Any, Any] = {}
        # The number of bags in a look-up by offsets, for each input that such a look-up reads.
        self.bags: dict[int, int] = {}

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        # Below autograd, linear and its like arrive whole. They do under inference_mode too, but
        # a table that the model caches could then never be used in training.
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch._C._AutoDispatchBelowADInplaceOrView(),
            torch.random.fork_rng(devices=[]),
            torch.device("cpu"),
            _Literals(self),
            self,
        ):
            yield

    def is_known(self, tensor: Any) -> bool:
        return self.arrays.storage(tensor).is_known and tensor.numel() <= _MOST_KNOWN_ELEMENTS

    def take_values(self, tensor: Any) -> None:
        """Python is about to read the tensor, and may choose shapes by it."""
        if not self.arrays.storage(tensor).is_known:
            raise _unknown_values()
        if tensor.dtype != torch.bool and not self.arrays.storage(tensor).is_static:
            self.file.declare("fixed_batch")

    def __torch_dispatch__(
        self, op: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        name = op.overloadpacket.__name__
        in_place = op._schema.is_mutable and name.endswith("_")
        name = name[:-1] if in_place and not name.endswith("__") else name
        self.file.label = f"{self.scope}/{name.strip('_')}".lstrip("/")
        if name in _SKIPPED:
            return arguments[0] if in_place else None
        if name in _VALIDATIONS:
            return torch.tensor(_VALIDATIONS[name], device="cpu")
        if name == "detach" and self.arrays.storage(arguments[0]).is_learned:
            return self._detach(arguments[0], in_place)
        if name in ("_local_scalar_dense", "equal"):
            return self._value(op, arguments)
        if name == "_pack_padded_sequence":
            return self._pack(*arguments)
        rule = _RULES.get(name) if layers.CONDITIONS.get(name, bool)(arguments or [0]) else None
        if rule is None and _is_composite(op):
            with self:
                return op.decompose(*arguments, **keywords)
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return self._view(name, op, arguments, keywords)
        operands = [] if name in elementwise.FILLS else _tensors((arguments, keywords))
        is_random = rule is elementwise.RULES["rand"]
        is_static = not is_random and all(self.arrays.storage(x).is_static for x in operands)
        is_known = not is_random and all(map(self.is_known, operands))
        if rule is None and op in decomposition_table and not is_static:
            with self:
                result = decomposition_table[op](*arguments, **keywords)
            if result is not NotImplemented:
                return result
        if is_static:
            rule = elementwise.EXACT_RULES.get(name, _constants)
        elif rule is None and not (is_known and op.namespace == "aten"):
            raise Untraceable(
                f"calls {op.name()}, which tpusim does not model",
                "write that part with other operators, or simulate the rest without it",
            )
        call = self._call(name, op, arguments, keywords)
        target = arguments[0] if in_place else keywords.get("out")
        if target is not None:
            result = self._overwrite(target, op, arguments, keywords, is_known, is_static)
        else:
            result = self._compute(call, op, arguments, keywords, is_known, is_static)
        call.outputs = _tensors(result)
        if rule is None and any(x.is_floating_point() or x.is_complex() for x in call.outputs):
            self.file.declare(
                "warnings", f"{op.name()} is not modelled, and is costed as a copy of its operand"
            )
        self._record(call, rule or indexing.bookkeeping, operands, target is not None, is_static)
        return result

    def _pack(self, x: Any, lengths: Any, batch_first: bool) -> Any:
        """Joins the rows of each step that belong to sequences which have not ended."""
        self.take_values(lengths)
        ends = lengths.tolist()
        sizes = [sum(end > step for end in ends) for step in range(max(ends))]
        with self:
            steps = x.transpose(0, 1) if batch_first else x
            rows = torch.cat([steps[step, :size] for step, size in enumerate(sizes)])
        return rows, torch.tensor(sizes, device="cpu")

    def _detach(self, tensor: Any, in_place: bool) -> Any:
        """The result has a storage of its own, since a tensor is known by its storage."""
        if not tensor.is_floating_point():
            return tensor
        value, storage = (
            self.file.stop_gradient(self.arrays.read(tensor)),
            self.arrays.storage(tensor),
        )
        if in_place:
            self.arrays.write(tensor, value)
            return tensor
        result = tensor.clone() if storage.is_known else _on_meta(tensor)
        own = Storage(storage.is_known, is_static=False, is_ours=True, sources=storage.sources)
        self.arrays.add(result, value, own)
        return result

    def _call(self, name: str, op: Any, arguments: Sequence[Any], keywords: Any) -> Call:
        named = {
            each.name: arguments[at]
            if at < len(arguments)
            else keywords.get(each.name, each.default_value)
            for at, each in enumerate(op._schema.arguments)
        }
        return Call(name, list(named.values()), named, [], self.file, self.arrays)

    def _value(self, op: Any, arguments: Sequence[Any]) -> Any:
        """A test of unknown values, such as whether any is infinite, is taken to find nothing."""
        is_test = len(arguments) > 1 or arguments[0].dtype == torch.bool
        if is_test and not all(map(self.is_known, arguments)):
            guess = self._guesses.get(self.arrays.read(arguments[0]), False)
            self.file.declare(
                "warnings",
                f"the model tests values that are not known, and the test is taken to be {guess}",
            )
            return guess
        for tensor in [] if is_test else arguments:
            self.take_values(tensor)
        return op(*arguments)

    def _view(self, name: str, op: Any, arguments: Sequence[Any], keywords: Any) -> Any:
        self.arrays.storage(arguments[0])
        # The operator may change its operand's shape in place.
        operand = torch.ops.aten.alias(arguments[0])
        call = self._call(name, op, [operand, *arguments[1:]], keywords)
        result = op(*arguments, **keywords)
        call.outputs = [torch.ops.aten.alias(out) for out in _tensors(result)]
        for out, view in zip(
            call.outputs, views.VIEWS.get(name, views.any_view)(call), strict=True
        ):
            if out.numel():
                self.arrays.add_view(out, operand, view)
        return result

    def _overwrite(
        self, target: Any, op: Any, arguments: Any, keywords: Any, is_known: bool, is_static: bool
    ) -> Any:
        storage = self.arrays.storage(target)
        storage.is_known = is_known and storage.is_ours
        storage.is_static = is_static
        if storage.is_known:
            op(*arguments, **keywords)
        return target

    def _compute(
        self, call: Call, op: Any, arguments: Any, keywords: Any, is_known: bool, is_static: bool
    ) -> Any:
        """The operator's result, with its values if they are known and not too many."""
        if _RULES.get(call.name) is layers.RULES["_grouped_mm"]:
            # PyTorch's own meta function takes only what its GPU kernel does.
            shape = len(arguments[0]), arguments[1].shape[-1]
            return torch.empty(shape, dtype=arguments[0].dtype, device="meta")
        try:
            result = self._shape_of(op, arguments, keywords)
        except RuntimeError as error:
            has_own_shape = torch.Tag.dynamic_output_shape in op.tags
            if not has_own_shape and not isinstance(error, NotImplementedError):
                raise
            return self._by_values(op, arguments, keywords, is_known, is_static)
        if any(out.numel() > _MOST_KNOWN_ELEMENTS for out in _tensors(result)):
            return result
        if call.name in elementwise.FILLS:
            value = elementwise.FILLS[call.name]
            number = call.named[value] if isinstance(value, str) else value
            return torch.full(result.shape, number, dtype=result.dtype, device="cpu")
        if is_known:
            # The CPU lacks some operators for some types.
            with contextlib.suppress(NotImplementedError):
                return _run_on("cpu", op, arguments, keywords)
        elif call.name in _CHOOSERS and "dim" in call.named:
            return self._with_drawn_indices(result, op, arguments, keywords)
        return result

    def _shape_of(self, op: Any, arguments: Any, keywords: Any) -> Any:
        """Many meta functions are slow Python, and a model repeats its calls, so they are kept."""
        key = op, _outline(arguments), _outline(list(keywords.items()))
        if key not in self._results:
            result = _run_on("meta", op, arguments, keywords)
            if not isinstance(result, torch.Tensor):
                return result
            self._results[key] = result
        return _on_meta(self._results[key])

    def _by_values(
        self, op: Any, arguments: Any, keywords: Any, is_known: bool, is_static: bool
    ) -> Any:
        """The result of an operator whose shape follows from its operands' values."""
        is_indexing = op.overloadpacket is torch.ops.aten.index
        deciding = _tensors(arguments[1:] if is_indexing else arguments)
        if not all(map(self.is_known, deciding)):
            raise _unknown_values()
        if not all(self.arrays.storage(tensor).is_static for tensor in deciding):
            self.file.declare("fixed_batch")
        if is_known:
            return _run_on("cpu", op, arguments, keywords)
        indices = [
            each
            for index in arguments[1]
            for each in (index.nonzero().T if getattr(index, "dtype", 0) == torch.bool else [index])
        ]
        return _run_on("meta", op, [arguments[0], indices], keywords)

    def _with_drawn_indices(self, result: Any, op: Any, arguments: Any, keywords: Any) -> Any:
        if arguments[0].numel() > _MOST_KNOWN_ELEMENTS // 4:
            return result
        scores = torch.rand(arguments[0].shape, generator=self._random, device="cpu")
        drawn = op(scores, *arguments[1:], **keywords)
        return (result[0], drawn[1]) if isinstance(result, tuple) else drawn

    def _note_bags(self, call: Call) -> None:
        """With offsets, the indices are one list for the whole batch, so their rows are not its."""
        if not self.arrays.storage(call.named["offsets"]).is_static:
            self.file.declare("fixed_batch")
            for tensor in _tensors(call.arguments[1:]):
                self.bags |= dict.fromkeys(self.arrays.storage(tensor).sources, len(call.out))

    def _record(
        self, call: Call, rule: Rule, operands: Sequence[Any], in_place: bool, is_static: bool
    ) -> None:
        has_empty = any(not out.numel() for out in call.outputs[:1])
        values = _constants(call) if has_empty else rule(call)
        values = [values] if isinstance(values, str) else values
        if call.name in ("all", "any"):
            self._guesses[values[0]] = call.name == "all"
        if call.name == "embedding_bag":
            self._note_bags(call)
        read = [self.arrays.storage(operand) for operand in operands]
        is_learned = any(each.is_learned for each in read)
        is_detached = is_learned and not records_gradients()
        sources = frozenset[int]().union(*(each.sources for each in read))
        for out, value in zip(call.outputs, values, strict=False):
            if in_place:
                self.arrays.write(out, value)
            elif not self.arrays.has(out):
                self.arrays.add(out, value, Storage(not out.is_meta, is_static, is_ours=True))
            storage = self.arrays.storage(out)
            # A tensor that has a gradient keeps it when it is overwritten under `no_grad`.
            storage.is_detached = is_detached and (storage.is_detached or not storage.is_learned)
            storage.is_learned |= is_learned
            storage.sources |= sources


def _constants(call: Call) -> list[str]:
    """What neither the inputs nor the weights change is computed once, and stored."""
    return [call.file.stored(call.file.label, out.shape, out.dtype) for out in call.outputs]


class _Literals(TorchFunctionMode):  # type: ignore[misc]
    """Values pass between Python and tensors here, without reaching the dispatcher."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if any(map(torch.is_autocast_enabled, ("cpu", "cuda", "xla"))):
            self._tracer.file.declare("open_types")
        if function == torch.Tensor.data.__set__ and arguments[0].shape == arguments[1].shape:
            # The model's own tensor must keep its values, and a parameter its gradient.
            is_parameter = isinstance(arguments[0], torch.nn.Parameter)
            return None if is_parameter else arguments[0].copy_(arguments[1])
        if function in (torch.Tensor.tolist, torch.Tensor.numpy):
            self._tracer.take_values(arguments[0])
        elif function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor):
            keywords = {**keywords, "device": "cpu"}
        return function(*arguments, **keywords)
