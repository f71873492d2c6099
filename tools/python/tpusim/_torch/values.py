"""Takes over PyTorch's products, below its autograd."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

Multiply = Callable[[Any, Any], Any]
_LARGEST = {"fp8": 448, "fp8_e5m2": 57344, "int8": 127, "int4": 7}


def _patches(x: Any, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Any:
    """[batch, features, space...] becomes [batch, positions..., taps..., features]."""
    for axis, (size, step, gap) in enumerate(zip(kernel, stride, dilation, strict=True)):
        x = x.unfold(2 + axis, (size - 1) * gap + 1, step)[..., ::gap]
    return x.movedim(1, -1)


class _Products(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, multiply: Multiply, precision: str, record: Callable[..., None]) -> None:
        super().__init__()
        self.layers = [""]
        self._multiply, self._precision, self._record = multiply, precision.lower(), record
        aten = torch.ops.aten
        self._own: dict[Any, Callable[..., Any]] = {
            aten.mm.default: self._mm,
            aten.mv.default: self._mv,
            aten.bmm.default: self._bmm,
            aten.addmm.default: self._addmm,
            aten.baddbmm.default: self._addmm,
            aten.convolution.default: self._convolution,
        }

    def __torch_dispatch__(
        self, op: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if op in self._own and arguments[0].is_floating_point():
            return self._own[op](*arguments, **keywords)
        # Under inference_mode, linear and its like arrive whole.
        if op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            with self:
                return op.decompose(*arguments, **keywords)
        return op(*arguments, **keywords)

    def _scaled(self, operand: Any) -> tuple[Any, float]:
        if self._precision not in _LARGEST:
            return operand, 1.0
        scale = float(operand.abs().max()) / _LARGEST[self._precision] or 1.0
        return (operand / scale).round() if "int" in self._precision else operand / scale, scale

    def _mm(self, a: Any, b: Any) -> Any:
        if a.numel() == 0 or b.numel() == 0:
            return a @ b
        left, right = (each.detach().cpu().double() for each in (a, b))
        (x, x_scale), (y, y_scale) = self._scaled(left), self._scaled(right)
        sums = self._multiply(x.numpy(), y.numpy()) * (x_scale * y_scale)
        self._record(self.layers[-1], a.numel() * b.shape[1], sums, (left @ right).numpy())
        return torch.from_numpy(sums).to(a)

    def _mv(self, a: Any, b: Any) -> Any:
        return self._mm(a, b[:, None])[:, 0]

    def _bmm(self, a: Any, b: Any) -> Any:
        return torch.stack([self._mm(x, y) for x, y in zip(a, b, strict=True)])

    def _addmm(self, bias: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
        product = (self._mm if a.dim() == 2 else self._bmm)(a, b) * alpha
        return product + beta * bias if beta else product

    def _convolution(self, x: Any, filters: Any, bias: Any, *window: Any) -> Any:
        rank = x.dim() - 2
        stride, padding, dilation, extra = (
            list(window[i]) * (rank // len(window[i])) for i in (0, 1, 2, 4)
        )
        is_transposed, groups, kernel = window[3], window[5], filters.shape[2:]
        if is_transposed:
            # The same as a plain one over the input with zeros between its elements.
            sizes = [(size - 1) * step + 1 for size, step in zip(x.shape[2:], stride, strict=True)]
            spread = x.new_zeros(*x.shape[:2], *sizes)
            spread[(..., *(slice(None, None, step) for step in stride))] = x
            filters = filters.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
            x, filters, stride = spread, filters.flip(list(range(2, 2 + rank))), [1] * rank
            padding = [(kernel[i] - 1) * dilation[i] - padding[i] for i in range(rank)]
        pads = [n for i in reversed(range(rank)) for n in (padding[i], padding[i] + extra[i])]
        patches = _patches(torch.nn.functional.pad(x, pads), kernel, stride, dilation)
        parts = [
            self._mm(rows.flatten(1 + rank).flatten(0, rank), own.movedim(1, -1).flatten(1).T)
            for rows, own in zip(patches.chunk(groups, -1), filters.chunk(groups), strict=True)
        ]
        sums = torch.cat(parts, 1) + (0 if bias is None else bias)
        return sums.unflatten(0, patches.shape[: 1 + rank]).movedim(-1, 1).contiguous()


@contextlib.contextmanager
def on_chip(
    model: Any, multiply: Multiply, precision: str, record: Callable[..., None]
) -> Iterator[None]:
    products = _Products(multiply, precision, record)

    def leave(*_: Any) -> None:
        products.layers.pop()

    with contextlib.ExitStack() as stack:
        for name, module in model.named_modules():
            enter = module.register_forward_pre_hook(
                lambda *_, name=name: products.layers.append(name)
            )
            stack.callback(enter.remove)
            stack.callback(module.register_forward_hook(leave, always_call=True).remove)
        # Fused kernels of attention and of recurrent layers would hide their products.
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        stack.callback(setattr, torch.backends.mkldnn, "enabled", torch.backends.mkldnn.enabled)
        torch.backends.mkldnn.enabled = False
        stack.enter_context(products)
        yield
