"""Flax's Linen and NNX modules."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import nnx

from .._inputs import Inputs, Request
from .._workload import Model, Workload
from .lowering import explaining
from .models import abstract_inputs, batch_norm, lower_model, replaced


def _by_path(tree: Any) -> tuple[dict[str, Any], Callable[[Mapping[str, Any]], Any]]:
    """The leaves by their paths, and what builds the tree again from such a mapping."""
    pairs, structure = jax.tree_util.tree_flatten_with_path(tree)
    leaves = {
        jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value"): leaf
        for path, leaf in pairs
    }
    return leaves, lambda values: jax.tree.unflatten(structure, [values[key] for key in leaves])


def _linen_batch_norm(original: Any, arguments: Any, keywords: Any, context: Any) -> Any:
    layer = context.module
    if not isinstance(layer, nn.BatchNorm) or context.method_name != "__call__":
        return original(*arguments, **keywords)
    own = {**layer.variables.get("params", {}), **layer.variables["batch_stats"]}
    with jax.named_scope(layer.name):
        return batch_norm(arguments[0], layer.axis, *map(own.get, ("scale", "bias", "mean", "var")))


def _describe_linen(model: Any, given: Inputs, varies: bool) -> Model:
    def initialize() -> Any:
        positional, named = jax.tree.map(
            lambda x: jnp.zeros(x.shape, x.dtype) if hasattr(x, "shape") else x,
            (given.positional, given.named),
        )
        return nn.unbox(model.init(jax.random.key(0), *positional, **named))

    name = type(model).__name__
    with explaining(name):
        state = dict(jax.eval_shape(initialize))
    parameters, build_parameters = _by_path(state.pop("params", {}))
    constants, build_constants = _by_path(state)

    def forward(values: Mapping[str, Any], inputs: Inputs) -> Any:
        variables = {"params": build_parameters(values), **build_constants(values)}
        settings = {"rngs": jax.random.key(0), "mutable": True, **inputs.named}
        with nn.intercept_methods(_linen_batch_norm):
            return model.apply(variables, *inputs.positional, **settings)[0]

    variables = [parameters, {}, constants]
    return Model(lambda request: lower_model(name, forward, variables, given, request, varies))


def _nnx_batch_norm(_: Any, layer: Any, x: Any, *_rest: Any, **_keywords: Any) -> Any:
    vectors = (layer.scale, layer.bias, layer.mean, layer.var)
    return batch_norm(x, layer.axis, *(None if v is None else v[...] for v in vectors))


@contextlib.contextmanager
def _naming_layers(model: Any) -> Iterator[None]:
    """NNX gives its operators no names, so each module's call gets the scope of its attribute."""
    layers = [(path, each) for path, each in nnx.iter_graph(model) if isinstance(each, nnx.Module)]
    paths = {id(each): path for path, each in layers}
    running: list[tuple[Any, ...]] = [()]

    def named(original: Any, layer: Any, *arguments: Any, **keywords: Any) -> Any:
        path = paths.get(id(layer), running[-1])
        own = path[len(running[-1]) :] if path[: len(running[-1])] == running[-1] else path
        with contextlib.ExitStack() as stack:
            if own:
                stack.enter_context(jax.named_scope(".".join(map(str, own))))
            running.append(path)
            stack.callback(running.pop)
            return original(layer, *arguments, **keywords)

    with contextlib.ExitStack() as stack:
        for kind in dict.fromkeys(type(each) for _, each in layers if callable(each)):
            stack.enter_context(replaced(kind, "__call__", named))
        yield


def _describe_nnx(model: Any, given: Inputs, varies: bool) -> Model:
    structure, learned, rest = nnx.split(model, nnx.Param, ...)
    parameters, build_parameters = _by_path(learned)
    constants, build_constants = _by_path(rest)

    def forward(values: Mapping[str, Any], inputs: Inputs) -> Any:
        merged = nnx.merge(structure, build_parameters(values), build_constants(values))
        with _naming_layers(merged):
            return merged(*inputs.positional, **inputs.named)

    def trace(request: Request) -> Workload:
        variables = [parameters, {}, constants]
        with replaced(nnx.BatchNorm, "__call__", _nnx_batch_norm):
            return lower_model(type(model).__name__, forward, variables, given, request, varies)

    return Model(trace)


def describe(model: Any, inputs: Inputs, varies: bool) -> Model:
    is_linen = isinstance(model, nn.Module)
    return (_describe_linen if is_linen else _describe_nnx)(model, abstract_inputs(inputs), varies)
