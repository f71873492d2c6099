"""A JAX function as it stands, with what its arguments' types say of their roles."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from .._inputs import Inputs, Request
from .._workload import Model, Workload
from .lowering import abstract, batch_of, explaining, lower, text_of, with_batch

# The roles of Flax's variables, by their classes.
_VARIABLES = {
    "OptState": "optimizer_state",
    "Param": "parameters",
    "BatchStat": "constants",
    "RngState": "constants",
}


def _classes(value: Any, package: str) -> list[str]:
    return [kind.__name__ for kind in type(value).__mro__ if kind.__module__.startswith(package)]


def _role(node: Any) -> str | None:
    if _classes(node, "optax"):
        return "optimizer_state"
    return next((_VARIABLES[name] for name in _classes(node, "flax") if name in _VARIABLES), None)


def _children(node: Any) -> list[Any]:
    return list(jax.tree.leaves(node, is_leaf=lambda child: child is not node))


def _outline(tree: Any) -> Any:
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(getattr(leaf, "shape", ()) for leaf in leaves)


def _subtrees(node: Any) -> Iterator[Any]:
    if not jax.tree_util.all_leaves([node]):
        yield node
        for child in _children(node):
            yield from _subtrees(child)


def _leaf_roles(node: Any, trained: set[Any], role: str | None = None) -> list[str | None]:
    """An optimizer keeps averages that have the outline of the weights, which are `trained`."""
    role = role or _role(node)
    if jax.tree_util.all_leaves([node]):
        return [role]
    role = role or ("parameters" if _outline(node) in trained else None)
    return [each for child in _children(node) for each in _leaf_roles(child, trained, role)]


def _roles(traced: Any, examples: Any) -> dict[str, list[str]]:
    """`examples` are the arguments that the user has said to hold the batch."""
    arguments = traced.args_info
    states = [node for node in _subtrees(arguments) if _classes(node, "optax")]
    trained = {_outline(child) for state in states for child in _children(state)}
    batched = [_outline(each) for each in examples]
    found: dict[str, list[str]] = {}
    roles: list[str | None] = []
    # Static arguments are missing here, so the batched ones are matched from the end.
    for argument in reversed(
        [*arguments[0], *jax.tree.leaves(arguments[1], is_leaf=lambda x: x is not arguments[1])]
    ):
        is_batched = batched[-1:] == [_outline(argument)]
        del batched[len(batched) - is_batched :]
        roles[:0] = _leaf_roles(argument, trained, "inputs" if is_batched else None)
    for name, role in zip(traced.jaxpr.jaxpr.debug_info.arg_names, roles, strict=False):
        if role:
            found.setdefault(role, []).append(name)
    return found


def _jitted(function: Any, inputs: Inputs) -> Any:
    """Flax's NNX objects are updated in place, so the program must return them."""
    arguments = [*inputs.positional, *inputs.named.values()]
    if not any(_classes(each, "flax.nnx") for each in arguments):
        return function if hasattr(function, "trace") else jax.jit(function)

    @functools.wraps(function, updated=())
    def with_updates(*positional: Any, **named: Any) -> Any:
        result = function(*positional, **named)
        return result, [x for x in [*positional, *named.values()] if _classes(x, "flax.nnx")]

    own = [at for at, each in enumerate(inputs.positional) if _classes(each, "flax.nnx")]
    return jax.jit(with_updates, donate_argnums=own)


def describe(function: Any, inputs: Inputs, batched: Sequence[int]) -> Model:
    name = getattr(function, "__name__", "program").strip("<>")
    if isinstance(function, jax.stages.Compiled):
        return Model(lambda _: Workload.of(f"{name}.hlo", function.as_text().encode()))
    if isinstance(function, jax.stages.Lowered):
        with explaining(name):
            text = text_of(function)
        return Model(lambda _: Workload.of(f"{name}.mlir", text.encode()))
    given = Inputs(abstract(list(inputs.positional)), abstract(dict(inputs.named)))
    jitted = _jitted(function, given)
    examples = [given.positional[index] for index in batched]

    def inputs_at(batch: Any) -> Inputs:
        arguments = list(given.positional)
        for index, each in zip(batched, with_batch(examples, batch), strict=True):
            arguments[index] = each
        return Inputs(arguments, given.named)

    def trace(request: Request) -> Workload:
        batch = request.batch or batch_of(examples)
        named = with_batch(examples, batch)
        return lower(
            name, jitted, inputs_at, batch, not request.batch, lambda traced: _roles(traced, named)
        )

    return Model(trace)
