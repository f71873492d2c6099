"""A JAX function as it stands, with what its arguments' types say of their roles."""

import collections
import contextlib
import functools
import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from .. import _core
from .._inputs import Inputs, Request
from .._workload import Model, Workload, without_temporary_folders
from .lowering import abstract, batch_of, explaining, lower, text_of, with_batch
from .models import marking_stops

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


def _matches(node: Any, trained: set[Any]) -> Iterator[Any]:
    """The outline of each tree outside the optimizer's state that has one of those in `trained`."""
    if not _role(node) and not jax.tree_util.all_leaves([node]):
        if _outline(node) in trained:
            yield _outline(node)
        else:
            for child in _children(node):
                yield from _matches(child, trained)


def _roles(traced: Any, examples: Sequence[str]) -> dict[str, list[str]]:
    """`examples` are the names of the arrays that hold the batch."""
    arguments = [*traced.args_info[0], *_children(traced.args_info[1])]
    states = [node for node in _subtrees(arguments) if _classes(node, "optax")]
    trained = {_outline(child) for state in states for child in _children(state)}
    # The weights cannot be told from a moving average of them here, but the reader sees their use.
    matches = collections.Counter(x for each in arguments for x in _matches(each, trained))
    trained -= {outline for outline, count in matches.items() if count > 1}
    roles = [role for each in arguments for role in _leaf_roles(each, trained)]
    found: dict[str, list[str]] = {}
    for name, role in zip(traced.jaxpr.jaxpr.debug_info.arg_names, roles, strict=False):
        if role := "inputs" if name in examples else role:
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


def _abstract_arguments(function: Any, inputs: Inputs) -> Inputs:
    """A static argument stays as it is, though it may be a tuple that looks like a shape."""
    settings = getattr(function, "_jit_info", None)
    places = [at % len(inputs.positional or [0]) for at in getattr(settings, "static_argnums", ())]
    names = getattr(settings, "static_argnames", ())
    return Inputs(
        [x if at in places else abstract(x) for at, x in enumerate(inputs.positional)],
        {name: x if name in names else abstract(x) for name, x in inputs.named.items()},
    )


def _with_names(function: Any, inputs: Inputs, change: Callable[[str, Any], Any]) -> Inputs:
    """Calls `change` on each array with the name that JAX gives it, such as batch['image']."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
    rest = {each.kind: each.name for each in parameters}.get
    more = rest(inspect.Parameter.VAR_POSITIONAL, "args")
    keywords = rest(inspect.Parameter.VAR_KEYWORD, "kwargs")
    names += [f"{more}[{at}]" for at in range(len(inputs.positional))]
    own = {each.name for each in parameters}

    def changed(name: str, tree: Any) -> Any:
        def leaf(path: Any, x: Any) -> Any:
            return change(name + jax.tree_util.keystr(path), x) if hasattr(x, "shape") else x

        return jax.tree_util.tree_map_with_path(leaf, tree)

    return Inputs(
        [changed(name, each) for name, each in zip(names, inputs.positional, strict=False)],
        {
            name: changed(name if name in own else f"{keywords}[{name!r}]", each)
            for name, each in inputs.named.items()
        },
    )


def _read_examples(workload: Workload, names: Sequence[str]) -> dict[str, Any]:
    """The `names` of the examples as the reader finds them, their `batch`, and `is_sharded`."""
    try:
        return dict(json.loads(_core.examples(workload.path, json.dumps(list(names)))))
    except _core.Error as error:
        raise _core.Error(without_temporary_folders(str(error))) from None


def describe(
    function: Any, inputs: Inputs, batched: Sequence[int] | None, names: Sequence[str]
) -> Model:
    """The batch varies in the arguments at the positions `batched`. If that is None, it varies in
    those that the reader takes for the examples, given the `names` of `inputs=`."""
    name = getattr(function, "__name__", "program").strip("<>")
    if isinstance(function, jax.stages.Compiled):
        return Model(lambda _: Workload.of(f"{name}.hlo", function.as_text().encode()))
    if isinstance(function, jax.stages.Lowered):
        with explaining(name):
            text = text_of(function)
        return Model(lambda _: Workload.of(f"{name}.mlir", text.encode()))
    arrays: dict[str, Any] = {}
    with explaining(name):
        given = _abstract_arguments(function, inputs)
        jitted = _jitted(function, given)
        _with_names(function, given, arrays.setdefault)
        chosen = jax.tree.leaves([given.positional[at] for at in batched or ()])
    examples = {key: x for key, x in arrays.items() if any(x is each for each in chosen)}

    def inputs_at(batch: Any) -> Inputs:
        resized = dict(zip(examples, with_batch(list(examples.values()), batch), strict=True))
        return _with_names(function, given, resized.get)

    def lower_at(rows: int, varies: bool, training: bool = False) -> Workload:
        with marking_stops() if training else contextlib.nullcontext():
            return lower(name, jitted, inputs_at, rows, varies, lambda x: _roles(x, list(examples)))

    # A sharded program's batch is that of one replica, and its arguments hold those of all.
    replicas = 1
    if batched is None or batched:
        found = _read_examples(lower_at(batch_of(list(examples.values())), varies=False), names)
        examples = examples or {key: arrays[key] for key in found["names"] if key in arrays}
        rows = batch_of(list(examples.values()))
        replicas = max(rows // found["batch"], 1) if found["is_sharded"] else 1
        if batched is None and rows != replicas * found["batch"]:
            raise _core.Error(
                f"the batch of {name} cannot vary, since no argument holds it on its first axis; "
                "name the examples with inputs=, or give arguments of the batch that you want"
            )

    def trace(request: Request) -> Workload:
        rows = request.batch * replicas or batch_of(list(examples.values()))
        return lower_at(rows, not request.batch, request.training)

    return Model(trace, differs_in_training=True)
