"""The rules of products, windows, normalizations, reductions and recurrent layers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .call import Call, Rule, for_each

_REDUCTIONS = {
    "ReduceSum": "sum nansum", "ReduceMean": "mean", "ReduceMax": "amax max any",
    "ReduceMin": "amin min all", "ReduceProd": "prod", "ReduceL2": "linalg_vector_norm",
    "ReduceLogSumExp": "logsumexp",
}  # fmt: skip
_RECURRENT = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}


def _linear(call: Call) -> str:
    x, weights, bias = call.arguments[:3]
    product = call.node("MatMul", x, call.node("Transpose", weights))
    return product if bias is None else call.node("Add", product, bias)


def _add_product(call: Call) -> str:
    term, a, b = call.arguments[:3]
    product = call.node("MatMul", a, b)
    if call.named["alpha"] != 1:
        product = call.node("Mul", product, call.named["alpha"])
    return call.node("Add", product, term) if call.named["beta"] else product


def _bilinear(call: Call) -> str:
    a, b, weights, bias = call.arguments[:4]
    product = call.node("Einsum", a, weights, b, equation="...i,oij,...j->...o")
    return product if bias is None else call.node("Add", product, bias)


def _distances(call: Call) -> str:
    """The square of a Euclidean distance is |a|^2 + |b|^2 - 2 a.b."""
    a, b = call.arguments[:2]
    order = [*range(b.dim() - 2), b.dim() - 1, b.dim() - 2]
    columns = call.node("Transpose", b, perm=order)
    value = call.node("MatMul", a, columns)
    for x, axis in ((a, -1), (columns, -2)):
        squares = call.node("ReduceSum", call.node("Mul", x, x), call.file.integers([axis]))
        value = call.node("Add", value, squares)
    return call.node("Sqrt", value)


def _sums_a_letter(arguments: Sequence[Any]) -> bool:
    """Any other einsum is elementwise, or has an order of products that PyTorch chooses."""
    operands, arrow, result = arguments[0].replace(" ", "").partition("->")
    terms = operands.replace(".", "").split(",")
    if len(terms) != 2 or not arrow or any(len(set(term)) < len(term) for term in terms):
        return False
    return bool((set(terms[0]) & set(terms[1])) - set(result))


def _attention(call: Call) -> str:
    """ONNX's attention has one axis of examples and one of heads."""
    queries, keys, values, mask = call.arguments[:4]
    outer = tuple(call.out.shape[:-3])
    call.file.label = call.file.label.rpartition("/")[0] or "attention"

    def with_four_axes(x: Any) -> str:
        inner = (1, 1, *x.shape)[-3:]
        if x is mask and (x.dim() <= 4 and len(outer) == 1):
            return call.read(x)
        value = call.read_as(x, (*outer, *inner))
        return call.file.reshape(value, (math.prod(outer), *inner))

    operands = [with_four_axes(x) for x in (queries, keys, values, mask) if x is not None]
    return call.shaped(call.node("Attention", *operands, is_causal=int(call.named["is_causal"])))


def _each_axis(values: Any, rank: int) -> list[int]:
    given: list[int] = [values] if isinstance(values, int) else list(values)
    return given * (rank // len(given))


def _convolution(call: Call) -> str:
    rank, given = call.x.dim() - 2, call.named
    attributes = {
        "strides": _each_axis(given["stride"], rank),
        "dilations": _each_axis(given["dilation"], rank),
        "pads": 2 * _each_axis(given["padding"], rank),
        "group": given["groups"],
    }
    if given["transposed"]:
        attributes["output_padding"] = _each_axis(given["output_padding"], rank)
    kind = "ConvTranspose" if given["transposed"] else "Conv"
    return call.node(kind, *call.arguments[:3], **attributes)


def _pool(call: Call) -> list[str]:
    """An adaptive pooling takes the even windows that give its size."""
    rank = next(int(letter) for letter in call.name if letter.isdigit())
    before, after = call.x.shape[-rank:], call.out.shape[-rank:]
    kind = "MaxPool" if "max" in call.name else "AveragePool"
    value = call.read_as(call.x, (1, *call.x.shape)[-rank - 2 :])
    if "adaptive" not in call.name:
        given = call.named
        window = _each_axis(given["kernel_size"], rank)
        value = call.node(
            kind,
            value,
            kernel_shape=window,
            strides=_each_axis(given["stride"] or window, rank),
            pads=2 * _each_axis(given["padding"], rank),
            dilations=_each_axis(given.get("dilation", 1), rank),
            ceil_mode=int(given["ceil_mode"]),
        )
    elif math.prod(after) == 1:
        value = call.node(f"Global{kind}", value)
    elif any(new > old for old, new in zip(before, after, strict=True)):
        value = call.node("Resize", value, "", "", call.file.integers(call.out.shape))
    elif before != after:
        strides = [old // new for old, new in zip(before, after, strict=True)]
        window = [old - (new - 1) * (old // new) for old, new in zip(before, after, strict=True)]
        value = call.node(kind, value, kernel_shape=window, strides=strides)
    value = call.shaped(value)
    return [value, call.cast(value, torch.int64)]


def _resize(call: Call) -> str:
    mode = "nearest" if "nearest" in call.name else "linear"
    return call.node("Resize", call.x, "", "", call.file.integers(call.out.shape), mode=mode)


def _grid_sample(call: Call) -> str:
    mode = ("linear", "nearest", "cubic")[call.named["interpolation_mode"]]
    return call.node("GridSample", *call.arguments[:2], mode=mode)


def _batch_norm(call: Call) -> str:
    def vector(name: str) -> str:
        absent = call.named[name] is None
        shape, label = call.x.shape[1:2], f"{call.file.label}/{name}"
        return (
            call.file.stored(label, shape, call.x.dtype) if absent else call.read(call.named[name])
        )

    if call.read(call.named["running_mean"]) in call.file.fixed_means:
        # With fixed statistics, the layer is one scale and one shift for each feature.
        shape = [call.x.shape[1], *[1] * (call.x.dim() - 2)]
        scale, shift = (call.file.reshape(vector(name), shape) for name in ("weight", "bias"))
        value = call.node("Add", call.node("Mul", call.x, scale), shift)
        return call.cast(value, call.out.dtype)
    vectors = map(vector, ("weight", "bias", "running_mean", "running_var"))
    return call.node("BatchNormalization", call.x, *vectors)


def _norm(call: Call) -> str:
    operands = call.x, call.named["weight"], call.named.get("bias")
    if "normalized_shape" in call.named:
        kind = "RMSNormalization" if "rms" in call.name else "LayerNormalization"
        return call.node(kind, *operands, axis=-len(call.named["normalized_shape"]))
    groups = call.named.get("num_groups", call.x.shape[1])
    return call.node("GroupNormalization", *operands, num_groups=groups)


def _softmax(call: Call) -> str:
    """XLA widens the operand in its registers, and so does the one operator."""
    value = call.node("LogSoftmax" if "log" in call.name else "Softmax", call.x, axis=call.axis())
    return value if call.out.dtype == call.x.dtype else call.cast(value, call.out.dtype)


def _axes(call: Call) -> list[int]:
    given = call.named.get("dim")
    axes = [given] if isinstance(given, int) else given or range(call.x.dim())
    return [axis % call.x.dim() for axis in axes] if call.x.dim() else []


def _reduced(call: Call, kind: str, value: str) -> str:
    keeps = int(bool(call.named.get("keepdim")))
    return call.node(kind, value, call.file.integers(_axes(call)), keepdims=keeps)


def _index_of_extreme(call: Call) -> str:
    is_flat = call.named["dim"] is None
    value = call.read_as(call.x, [call.x.numel()]) if is_flat else call.x
    keeps = int(call.named["keepdim"])
    value = call.node("ArgMax", value, axis=0 if is_flat else call.axis(), keepdims=keeps)
    return call.file.reshape(value, call.outputs[-1].shape)


def _reduction(kind: str) -> Rule:
    def rule(call: Call) -> list[str]:
        if "other" in call.named:
            return [call.node(kind.removeprefix("Reduce"), *call.arguments[:2])]
        value = _reduced(call, kind, call.read(call.x, call.out.dtype))
        return [value, _index_of_extreme(call)] if len(call.outputs) > 1 else [value]

    return rule


def _variance(call: Call) -> list[str]:
    mean = call.node("ReduceMean", call.x, call.file.integers(_axes(call)))
    squares = call.node("Pow", call.node("Sub", call.x, mean), 2)
    variance = _reduced(call, "ReduceMean", squares)
    return [call.node("Sqrt", variance) if "std" in call.name else variance, call.shaped(mean)]


def _scan(call: Call) -> list[str]:
    value = call.node("CumSum", call.read(call.x, call.out.dtype), call.file.number(call.axis()))
    return [value, call.cast(value, torch.int64)]


def _solve_triangular(call: Call) -> str:
    """XLA inverts the triangle's diagonal blocks, and multiplies. The product is the most of it."""
    triangle, sides = call.arguments[:2]
    return call.node("MatMul", *((triangle, sides) if call.named["left"] else (sides, triangle)))


def _sort(call: Call) -> list[str]:
    count = call.file.integers([call.out.shape[call.axis()]])
    return call.file.nodes("TopK", [call.read(call.x), count], 2, axis=call.axis())


def _sample(call: Call) -> str:
    """Each draw is a search of the running sums of the probabilities."""
    sums = call.node("CumSum", call.x, call.file.number(-1))
    found = call.node("ArgMax", sums, axis=-1, keepdims=1)
    return call.file.expand(found, call.out.shape)


def _cross_entropy(call: Call) -> str:
    reduction = "mean" if call.named["reduction"] else "none"
    return call.node("SoftmaxCrossEntropyLoss", *call.arguments[:2], reduction=reduction)


def _recurrent(call: Call) -> list[str]:
    given, file = call.named, call.file
    states = given["hx"] if isinstance(given["hx"], list | tuple) else [given["hx"]]
    ways = 2 if given["bidirectional"] else 1
    each = len(given["params"]) // given["num_layers"] // ways

    def swapped(value: str) -> str:
        return call.node("Transpose", value, perm=[1, 0, 2]) if given["batch_first"] else value

    def stacked(tensors: Sequence[Any], shape: Sequence[int]) -> str:
        return file.reshape(call.node("Concat", *tensors, axis=0), [ways, *shape])

    x, lasts, label = swapped(call.read(call.x)), [], file.label
    steps, batch = call.x.shape[1::-1] if given["batch_first"] else call.x.shape[:2]
    for layer in range(given["num_layers"]):
        own = given["params"][layer * ways * each : (layer + 1) * ways * each]
        biases = [tensor for index, tensor in enumerate(own) if index % each > 1]
        operands = [x, *(stacked(own[index::each], own[index].shape) for index in (0, 1))]
        operands += [stacked(biases, [2 * len(biases[0])]) if biases else "", ""]
        operands += [file.slice(call.read(h), 0, layer * ways, (layer + 1) * ways) for h in states]
        attributes: dict[str, Any] = {"direction": "bidirectional" if ways == 2 else "forward"}
        attributes |= {"linear_before_reset": 1} if call.name == "gru" else {}
        file.label = f"{label}{layer}"
        x, *last = file.nodes(_RECURRENT[call.name], operands, 1 + len(states), **attributes)
        x = file.reshape(call.node("Transpose", x, perm=[0, 2, 1, 3]), [steps, batch, -1])
        lasts.append(last)
    return [swapped(x), *(call.node("Concat", *one, axis=0) for one in zip(*lasts, strict=True))]


def _is_plain_recurrence(arguments: Sequence[Any]) -> bool:
    """Packed sequences and projections are left to PyTorch, which writes their steps out."""
    states = arguments[1] if isinstance(arguments[1], list | tuple) else [arguments[1]]
    return bool(states[0].dim() == 3 and states[0].shape == states[-1].shape)


RULES: dict[str, Rule] = {
    "linear": _linear,
    "bilinear": _bilinear,
    "cdist": _distances,
    **for_each("matmul mm bmm mv dot", lambda call: call.node("MatMul", *call.arguments[:2])),
    **for_each("addmm baddbmm addmv", _add_product),
    "einsum": lambda call: call.node("Einsum", *call.arguments[1], equation=call.x),
    **for_each(
        "_grouped_mm grouped_mm_fallback",
        lambda call: call.node("tpusim.GroupedMatMul", *call.arguments[:2]),
    ),
    "linalg_solve_triangular": _solve_triangular,
    "scaled_dot_product_attention": _attention,
    **for_each("convolution _convolution", _convolution),
    **{
        f"{kind}_pool{rank}d{end}": _pool
        for kind in ("max", "avg", "adaptive_max", "adaptive_avg")
        for rank in (1, 2, 3)
        for end in ("", "_with_indices")
    },
    **{
        f"{kind}{rank}d": _resize
        for kind in ("upsample_nearest", "_upsample_nearest_exact")
        for rank in (1, 2, 3)
    },
    **for_each("upsample_linear1d upsample_bilinear2d upsample_bicubic2d", _resize),
    **for_each("upsample_trilinear3d _upsample_bilinear2d_aa _upsample_bicubic2d_aa", _resize),
    "grid_sampler": _grid_sample,
    "batch_norm": _batch_norm,
    **for_each("layer_norm rms_norm group_norm instance_norm", _norm),
    **for_each("softmax log_softmax _softmax _log_softmax _safe_softmax", _softmax),
    **{name: _reduction(kind) for kind, names in _REDUCTIONS.items() for name in names.split()},
    **for_each("argmax argmin", _index_of_extreme),
    **for_each("var std var_mean std_mean", _variance),
    **for_each("cumsum cumprod logcumsumexp cummax cummin", _scan),
    **for_each("topk sort", _sort),
    "multinomial": _sample,
    "cross_entropy_loss": _cross_entropy,
    **dict.fromkeys(_RECURRENT, _recurrent),
}

# A rule applies only to the arguments that pass its test here. PyTorch decomposes the other calls.
CONDITIONS: dict[str, Callable[[Sequence[Any]], bool]] = {
    "einsum": _sums_a_letter,
    "cdist": lambda arguments: len(arguments) < 3 or arguments[2] == 2,
    "where": lambda arguments: len(arguments) == 3,
    "cross_entropy_loss": lambda arguments: bool(arguments[0].dim() == arguments[1].dim() + 1 > 1),
    **dict.fromkeys(_RECURRENT, _is_plain_recurrence),
}
