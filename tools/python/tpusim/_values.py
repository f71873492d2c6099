"""Real values through the chip's arithmetic."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from ._options import keywords

if TYPE_CHECKING:
    import pandas
    from numpy.typing import ArrayLike, NDArray

_STORED_AS = {
    "bfloat16": "bfloat16",
    "float16": "float16",
    "float8_e4m3fn": "fp8",
    "float8_e5m2": "fp8_e5m2",
}


def _stored_as(array: NDArray[Any]) -> str:
    if array.dtype.name not in _STORED_AS and array.dtype.kind not in "fiub":
        raise _core.Error(f"the MXUs cannot multiply {array.dtype}; give floats or integers")
    return _STORED_AS.get(array.dtype.name, "float32" if array.dtype.kind == "f" else "int8")


def _multiplier(**options: Any) -> Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]:
    """Multiplies on the MXUs of the chip that the options give."""
    import numpy

    arithmetic = _core.arithmetic(keywords(options))

    def operand(name: str, array: NDArray[Any]) -> tuple[int, bytes, str]:
        stored_as = _stored_as(array)
        if array.ndim != 2:
            raise _core.Error(f"{name} must be a matrix with elements")
        return len(array), array.astype(numpy.float64).tobytes(), stored_as

    def multiply(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
        sums, dtype = _core.multiply(arithmetic, operand("a", a), operand("b", b))
        return numpy.frombuffer(sums).reshape(len(a), -1).astype(dtype)

    return multiply


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    /,
    *,
    chip: str = "tpu-v3",
    set: Mapping[str, Any] | None = None,
    precision: str | None = None,
    matmul_precision: str | None = None,
) -> NDArray[Any]:
    """The product of two matrices, with the very bits that the chip's grids of PEs give.

    It is of float32, or of int32 for integers. `precision` is the type that the operands are stored
    in, by default their own.
    """
    import numpy

    multiply = _multiplier(
        chip=chip, set=set, precision=precision, matmul_precision=matmul_precision
    )
    return multiply(numpy.asarray(a), numpy.asarray(b))


class LayerErrors:
    """How far each layer's products are from the exact ones of the same operands."""

    def __init__(self) -> None:
        self._sums: dict[str, list[float]] = {}

    def add(self, layer: str, macs: int, result: NDArray[Any], exact: NDArray[Any]) -> None:
        """Counts one more product of the layer."""
        error = result - exact
        before = self._sums.get(layer, [0, 0.0, 0.0, 0.0])
        self._sums[layer] = [
            before[0] + macs,
            before[1] + float((error * error).sum()),
            before[2] + float((exact * exact).sum()),
            max(float(abs(error).max()), before[3]),
        ]

    @property
    def layers(self) -> pandas.DataFrame:
        """`name`, `macs`, `relative_error` in the Frobenius norm, and `max_absolute_error`."""
        import pandas

        rows = [
            (name, macs, math.sqrt(error / exact) if exact else error, most)
            for name, (macs, error, exact, most) in self._sums.items()
        ]
        return pandas.DataFrame(
            rows, columns=["name", "macs", "relative_error", "max_absolute_error"]
        )


@contextlib.contextmanager
def arithmetic(
    model: Any,
    /,
    *,
    chip: str = "tpu-v3",
    set: Mapping[str, Any] | None = None,
    precision: str = "bfloat16",
    matmul_precision: str | None = None,
) -> Iterator[LayerErrors]:
    """Within it, PyTorch's matmuls and convolutions use the chip's arithmetic.

    `model` gives the layers their names. For a type of 8 bits or fewer, each operand is first
    scaled so that its largest element fills the type's range.
    """
    from ._torch.values import on_chip

    multiply = _multiplier(
        chip=chip, set=set, precision=precision, matmul_precision=matmul_precision
    )
    errors = LayerErrors()
    with on_chip(model, multiply, precision, errors.add):
        yield errors
