"""JAX functions, and Flax and Keras models, as StableHLO for a TPU.

A model's forward pass becomes a function of `parameters`, `frozen`, `constants` and `inputs`, which
are names that the reader knows. The simulator derives a training step from that.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ._core import Error
from ._workload import Workload, as_shaped

# A batch times one of these is traced, and the reader then scales every size that it divides.
_PRIMES = (10007, 10009, 10037)

_batch_norm_p = Primitive("batch_norm")
_batch_norm_p.def_abstract_eval(lambda x, *vectors, axis: x)
mlir.register_lowering(
    _batch_norm_p,
    lambda _, *operands, axis: [
        stablehlo.batch_norm_inference(*operands, ir.FloatAttr.get_f32(0.0), axis)
    ],
)
_patching = threading.RLock()


def _batch_norm(x: Any, axis: int, scale: Any, shift: Any, mean: Any, variance: Any) -> Any:
    """One operator, where JAX would write it out. Its values do not matter, only its shapes."""
    vectors = [
        jnp.ones(x.shape[axis], x.dtype) if each is None else jnp.asarray(each, x.dtype)
        for each in (scale, shift, mean, variance)
    ]
    return _batch_norm_p.bind(x, *vectors, axis=axis % x.ndim)


@contextlib.contextmanager
def _replaced(kind: type, name: str, method: Callable[..., Any]) -> Iterator[None]:
    """In this thread, `method` gets the original and then its arguments."""
    with _patching:
        original, thread = getattr(kind, name), threading.get_ident()

        def replacement(*arguments: Any, **keywords: Any) -> Any:
            if threading.get_ident() != thread:
                return original(*arguments, **keywords)
            return method(original, *arguments, **keywords)

        with mock.patch.object(kind, name, replacement):
            yield


def _abstract(tree: Any) -> Any:
    """Shapes in place of arrays. Python's own values stay as they are."""

    def leaf(value: Any) -> Any:
        value = as_shaped(value) or value
        if isinstance(value, jax.ShapeDtypeStruct) or not hasattr(value, "shape"):
            return value
        return jax.ShapeDtypeStruct(value.shape, jax.dtypes.canonicalize_dtype(value.dtype, True))

    return jax.tree.map(leaf, tree, is_leaf=lambda value: as_shaped(value) is not None)


def _text(function: Any, arguments: Sequence[Any]) -> str:
    lowered = function.trace(*arguments).lower(lowering_platforms=("tpu",))
    return str(lowered.as_text(debug_info=True))


def _lower(name: str, function: Any, arguments: Sequence[Any], batched: Sequence[int]) -> Workload:
    """With a batch that can vary, unless the function works only at the one that it is given."""
    sizes = [size for each in jax.tree.leaves(arguments) for size in getattr(each, "shape", ())]
    prime = next(each for each in _PRIMES if all(size % each for size in sizes if size))
    examples = jax.tree.leaves([arguments[index] for index in batched])
    batch = next((each.shape[0] for each in examples if getattr(each, "shape", ())), 0)

    def scaled(each: Any) -> Any:
        if getattr(each, "shape", ())[:1] != (batch,):
            return each
        return jax.ShapeDtypeStruct((batch * prime, *each.shape[1:]), each.dtype)

    text = ""
    if batch:
        larger = list(arguments)
        for index in batched:
            larger[index] = jax.tree.map(scaled, arguments[index])
        marks = f"tpusim.batch = {batch} : i64, tpusim.batch_prime = {prime} : i64, "
        with contextlib.suppress(TypeError, ValueError, AssertionError):
            text = _text(function, larger).replace("attributes {", "attributes {" + marks, 1)
    return Workload.of(f"{name}.mlir", (text or _text(function, arguments)).encode())


def export_function(
    function: Any, inputs: Sequence[Any], batched: Sequence[int] | None
) -> Workload:
    name = getattr(function, "__name__", "program").strip("<>")
    if isinstance(function, jax.stages.Compiled):
        return Workload.of(f"{name}.hlo", function.as_text().encode())
    if isinstance(function, jax.stages.Lowered):
        return Workload.of(f"{name}.mlir", function.as_text(debug_info=True).encode())
    jitted = function if hasattr(function, "trace") else jax.jit(function)
    return _lower(name, jitted, _abstract(list(inputs)), batched or ())


def _lower_model(
    name: str,
    forward: Callable[[Mapping[str, Any], list[Any]], Any],
    variables: Sequence[Mapping[str, Any]],
    given: Sequence[Any],
) -> Workload:
    """`variables` are the parameters, the frozen ones and the constants, each by its name."""
    leaves, tree = jax.tree.flatten(list(given))
    arrays = {str(i): each for i, each in enumerate(leaves) if hasattr(each, "shape")}
    if not arrays:
        raise Error("give an example input after the model, or its shape, such as (8, 224, 224, 3)")

    def model(parameters: Any, frozen: Any, constants: Any, inputs: Any) -> Any:
        own = [inputs.get(f"input{i}", each) for i, each in enumerate(leaves)]
        return forward({**parameters, **frozen, **constants}, jax.tree.unflatten(tree, own))

    arguments = [*_abstract(list(variables)), {f"input{i}": each for i, each in arrays.items()}]
    return _lower(name, jax.jit(model), arguments, [3])


def export_keras(model: Any, inputs: Sequence[Any]) -> Workload:
    import keras

    if keras.backend.backend() != "jax":
        raise Error(
            f"Keras is using {keras.backend.backend()}, and only its JAX backend can be read; set "
            "os.environ['KERAS_BACKEND'] = 'jax' before importing keras"
        )
    if not inputs and (own := getattr(model, "inputs", None)):
        if any(None in each.shape[1:] for each in own):
            raise Error("the model takes inputs of any size; give a shape after it")
        shapes = [(tuple(each.shape), str(each.dtype)) for each in own]
        inputs = [shapes[0] if len(shapes) == 1 else shapes]
    given = _abstract(list(inputs))
    if given and not model.built:
        model(*jax.tree.map(lambda each: keras.KerasTensor(each.shape, str(each.dtype)), given))

    names: dict[int, str] = {}
    variables: list[dict[str, Any]] = [{}, {}, {}]
    trainable = {id(each) for each in model.trainable_variables}
    for each in model.trainable_variables + model.non_trainable_variables:
        name = each.path if each.path not in names.values() else f"{each.path}_{len(names)}"
        names[id(each)] = name
        is_state = each.name.startswith("moving_") or "float" not in each.dtype
        kind = 0 if id(each) in trainable else (2 if is_state else 1)
        variables[kind][name] = jax.ShapeDtypeStruct(tuple(each.shape), each.dtype)

    # A frozen one uses its running statistics in training too, so it stays plain arithmetic.
    def batch_norm(original: Any, layer: Any, x: Any, *rest: Any, **keywords: Any) -> Any:
        if not layer.trainable:
            return original(layer, x, *rest, **keywords)
        vectors = (layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance)
        return _batch_norm(x, layer.axis, *(None if v is None else v.value for v in vectors))

    def forward(values: Mapping[str, Any], arguments: list[Any]) -> Any:
        state = [(each, values[names[id(each)]]) for each in model.variables if id(each) in names]
        with keras.StatelessScope(state):
            return model(*arguments)

    with _replaced(keras.layers.BatchNormalization, "call", batch_norm):
        return _lower_model(model.name, forward, variables, given)


def _by_path(tree: Any) -> tuple[dict[str, Any], Callable[[Mapping[str, Any]], Any]]:
    """The leaves by their paths, and what builds the tree again from such a mapping."""
    pairs, structure = jax.tree_util.tree_flatten_with_path(tree)
    leaves = {
        jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value"): leaf
        for path, leaf in pairs
    }
    return leaves, lambda values: jax.tree.unflatten(structure, [values[key] for key in leaves])


def export_flax(model: Any, inputs: Sequence[Any]) -> Workload:
    import flax.linen

    given = _abstract(list(inputs))
    export = _export_linen if isinstance(model, flax.linen.Module) else _export_nnx
    return export(model, given)


def _export_linen(model: Any, given: list[Any]) -> Workload:
    import flax.linen as nn

    def initialize() -> Any:
        zeros = jax.tree.map(
            lambda x: jnp.zeros(x.shape, x.dtype) if hasattr(x, "shape") else x, given
        )
        return nn.unbox(model.init(jax.random.key(0), *zeros))

    state = dict(jax.eval_shape(initialize))
    parameters, build_parameters = _by_path(state.pop("params", {}))
    constants, build_constants = _by_path(state)

    def batch_norm(original: Any, arguments: Any, keywords: Any, context: Any) -> Any:
        layer = context.module
        if not isinstance(layer, nn.BatchNorm) or context.method_name != "__call__":
            return original(*arguments, **keywords)
        own = {**layer.variables.get("params", {}), **layer.variables["batch_stats"]}
        with jax.named_scope(layer.name):
            return _batch_norm(
                arguments[0], layer.axis, *map(own.get, ("scale", "bias", "mean", "var"))
            )

    def forward(values: Mapping[str, Any], arguments: list[Any]) -> Any:
        variables = {"params": build_parameters(values), **build_constants(values)}
        with nn.intercept_methods(batch_norm):
            return model.apply(variables, *arguments, rngs=jax.random.key(0), mutable=True)[0]

    return _lower_model(type(model).__name__, forward, [parameters, {}, constants], given)


def _export_nnx(model: Any, given: list[Any]) -> Workload:
    from flax import nnx

    structure, learned, rest = nnx.split(model, nnx.Param, ...)
    parameters, build_parameters = _by_path(learned)
    constants, build_constants = _by_path(rest)

    def batch_norm(_: Any, layer: Any, x: Any, *_rest: Any, **_keywords: Any) -> Any:
        vectors = (layer.scale, layer.bias, layer.mean, layer.var)
        return _batch_norm(x, layer.axis, *(None if v is None else v[...] for v in vectors))

    def forward(values: Mapping[str, Any], arguments: list[Any]) -> Any:
        return nnx.merge(structure, build_parameters(values), build_constants(values))(*arguments)

    with _replaced(nnx.BatchNorm, "__call__", batch_norm):
        return _lower_model(type(model).__name__, forward, [parameters, {}, constants], given)
