"""The rules of the operators that make tensors, or work on them element by element."""

import torch

from .call import Call, Rule, for_each
from .onnx_file import element_type

# An operator that ONNX lacks stands under the one whose cost is nearest to its own.
_UNARY = {
    "Abs": "abs", "Neg": "neg", "Sign": "sign sgn", "Floor": "floor trunc frac", "Ceil": "ceil",
    "Round": "round", "Exp": "exp exp2 expm1", "Log": "log log2 log10 log1p", "Sqrt": "sqrt",
    "Reciprocal": "reciprocal", "Erf": "erf erfc erfinv", "Sin": "sin sinc", "Cos": "cos",
    "Tan": "tan lgamma digamma", "Asin": "asin", "Acos": "acos", "Atan": "atan angle",
    "Sinh": "sinh", "Cosh": "cosh", "Asinh": "asinh", "Acosh": "acosh", "Atanh": "atanh",
    "Relu": "relu threshold", "LeakyRelu": "leaky_relu", "Elu": "elu selu celu", "Tanh": "tanh",
    "Softplus": "softplus log_sigmoid", "Sigmoid": "sigmoid", "HardSigmoid": "hardsigmoid",
    "HardSwish": "hardswish", "Swish": "silu", "Mish": "mish", "Gelu": "gelu",
    "Clip": "hardtanh nan_to_num",
}  # fmt: skip
_BINARY = {
    "Mul": "mul polar complex copysign", "Div": "floor_divide atan2", "Mod": "remainder fmod",
    "Max": "maximum fmax clamp_min", "Min": "minimum fmin clamp_max", "Pow": "pow",
    "BitShift": "__lshift__ __rshift__ bitwise_left_shift bitwise_right_shift",
}  # fmt: skip
_COMPARISONS = {
    "eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual",
}  # fmt: skip
_LOGIC = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not"}

# The value of each operator that makes a tensor of one number, or the argument that has the value.
FILLS: dict[str, int | str] = {
    **for_each("zeros zeros_like new_zeros empty empty_like new_empty empty_strided", 0),
    **for_each("ones ones_like new_ones", 1),
    **for_each("full full_like new_full", "fill_value"),
    "scalar_tensor": "s",
}


def _plain(kind: str, count: int) -> Rule:
    return lambda call: call.node(
        kind, *(call.read(each, call.out.dtype) for each in call.arguments[:count])
    )


def _sum(call: Call) -> str:
    a, b = (call.read(each, call.out.dtype) for each in call.arguments[:2])
    a, b = (b, a) if call.name == "rsub" else (a, b)
    b = b if call.named["alpha"] == 1 else call.node("Mul", b, call.named["alpha"])
    return call.node("Add" if call.name == "add" else "Sub", a, b)


def _divide(call: Call) -> str:
    value = _plain("Div", 2)(call)
    return call.node("Floor", value) if call.named.get("rounding_mode") else str(value)


def _compare(call: Call) -> str:
    dtype = torch.result_type(*call.arguments[:2])
    operands = (call.read(each, dtype) for each in call.arguments[:2])
    value = call.node(_COMPARISONS.get(call.name, "Equal"), *operands)
    return call.node("Not", value) if call.name == "ne" else value


def _logic(call: Call) -> str:
    kind = _LOGIC[call.name.partition("_")[2]]
    kind = kind if call.out.dtype == torch.bool else f"Bitwise{kind}"
    return call.node(kind, *(call.read(each, call.out.dtype) for each in call.arguments[:2]))


def _clamp(call: Call) -> str:
    value = call.read(call.x, call.out.dtype)
    if not any(isinstance(bound, torch.Tensor) for bound in call.arguments[1:3]):
        return call.node("Clip", value, *call.arguments[1:3])
    for kind, bound in zip(("Max", "Min"), call.arguments[1:3], strict=True):
        value = value if bound is None else call.node(kind, value, bound)
    return value


def _where(call: Call) -> str:
    condition, *choices = call.arguments[:3]
    if call.name == "masked_fill":
        condition, choices = choices[0], [choices[1], condition]
    return call.node("Where", condition, *(call.read(each, call.out.dtype) for each in choices))


def _copy(call: Call) -> str:
    """A copy costs nothing unless it changes the type, since XLA leaves it out."""
    source = call.arguments[1] if call.name in ("copy", "fill") else call.x
    return call.read_as(0 if call.name == "zero" else source, call.out.shape, call.out.dtype)


def _prelu(call: Call) -> str:
    slopes = call.arguments[1]
    shape = [slopes.numel(), *[1] * (call.x.dim() - 2)]
    return call.node("PRelu", call.x, call.read_as(slopes, shape))


def _triangle(call: Call) -> str:
    diagonal = call.file.number(call.named["diagonal"])
    return call.node("Trilu", call.x, diagonal, upper=int(call.name == "triu"))


def _range(call: Call) -> str:
    start, step = call.named.get("start", 0), call.named.get("step", 1)
    return call.node("Range", start, start + step * call.out.numel(), step)


def _random(call: Call) -> str:
    shape, dtype = list(call.out.shape) or [1], element_type(call.out.dtype)
    return call.shaped(call.node("RandomUniform", shape=shape, dtype=dtype))


def fill(call: Call) -> str:
    value = FILLS[call.name]
    number = call.named[value] if isinstance(value, str) else value
    return call.read_as(number, call.out.shape, call.out.dtype)


# The rules that keep the values right too. The reader follows them to find causal masks.
EXACT_RULES: dict[str, Rule] = {
    **for_each("add sub rsub", _sum),
    **for_each("eq ne lt le gt ge", _compare),
    **{f"{family}_{name}": _logic for family in ("logical", "bitwise") for name in _LOGIC},
    **for_each("where masked_fill", _where),
    **for_each("clone _to_copy copy fill zero lift_fresh_copy", _copy),
    **for_each("tril triu", _triangle),
    **dict.fromkeys(FILLS, fill),
    "mul": _plain("Mul", 2),
    "neg": _plain("Neg", 1),
    "arange": _range,
}

RULES: dict[str, Rule] = {
    **{name: _plain(kind, 1) for kind, names in _UNARY.items() for name in names.split()},
    **{name: _plain(kind, 2) for kind, names in _BINARY.items() for name in names.split()},
    **for_each("rand randn randint rand_like randn_like normal uniform bernoulli", _random),
    **EXACT_RULES,
    "div": _divide,
    "clamp": _clamp,
    "prelu": _prelu,
    "rsqrt": lambda call: call.node("Pow", call.read(call.x, call.out.dtype), -0.5),
    "isnan": lambda call: call.node("IsNaN", call.x),
    "isinf": lambda call: call.node("IsInf", call.x),
}
