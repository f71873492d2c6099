"""What Flax's and Keras's models share.

A model's forward pass becomes a function of `parameters`, `frozen`, `constants` and `inputs`, which
are names that the reader knows. The simulator derives a training step from that.
"""

import contextlib
import inspect
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from .._core import Error
from .._inputs import Inputs, Request
from .._workload import Workload
from .lowering import abstract, batch_of, explaining, lower, with_batch

_batch_norm_p = Primitive("batch_norm")
_batch_norm_p.def_abstract_eval(lambda x, *vectors, axis: x)
mlir.register_lowering(
    _batch_norm_p,
    lambda _, *operands, axis: [
        stablehlo.batch_norm_inference(*operands, ir.FloatAttr.get_f32(0.0), axis)
    ],
)
_patching = threading.RLock()
# This keeps the marked traces of a function apart from its others in JAX's caches.
_marks_stops = getattr(jax, "make_user_context", lambda: contextlib.nullcontext)()


def batch_norm(x: Any, axis: int, scale: Any, shift: Any, mean: Any, variance: Any) -> Any:
    """One operator, where JAX would write it out. Its values do not matter, only its shapes."""
    vectors = [
        jnp.ones(x.shape[axis], x.dtype) if each is None else jnp.asarray(each, x.dtype)
        for each in (scale, shift, mean, variance)
    ]
    return _batch_norm_p.bind(x, *vectors, axis=axis % x.ndim)


@contextlib.contextmanager
def replaced(kind: Any, name: str, method: Callable[..., Any]) -> Iterator[None]:
    """In this thread, `method` gets the original and then its arguments."""
    with _patching:
        original, thread = getattr(kind, name), threading.get_ident()

        def replacement(*arguments: Any, **keywords: Any) -> Any:
            if threading.get_ident() != thread:
                return original(*arguments, **keywords)
            return method(original, *arguments, **keywords)

        with mock.patch.object(kind, name, replacement):
            yield


def _is_asked_for() -> bool:
    """JAX's own stop_gradient calls, as in softmax, only keep the arithmetic stable."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is jax.lax.stop_gradient.__code__ and frame.f_back:
            return not frame.f_back.f_globals.get("__name__", "").startswith("jax.")
    return False


@contextlib.contextmanager
def marking_stops() -> Iterator[None]:
    """A stop_gradient leaves nothing in a program, so it is put in a function that the reader knows
    by its name."""

    def bind(original: Any, x: Any) -> Any:
        def tpusim_stop_gradient(x: Any) -> Any:
            return original(x)

        return jax.jit(tpusim_stop_gradient)(x) if _is_asked_for() else original(x)

    with replaced(jax.lax.stop_gradient_p, "bind", bind), _marks_stops(True):
        yield


def abstract_inputs(inputs: Inputs) -> Inputs:
    with explaining("the model"):
        given = Inputs(abstract(list(inputs.positional)), abstract(dict(inputs.named)))
    if not any(hasattr(each, "shape") for each in jax.tree.leaves([given.positional, given.named])):
        raise Error("give an example input after the model, or its shape, such as (8, 224, 224, 3)")
    return given


def lower_model(
    name: str,
    forward: Callable[[Mapping[str, Any], Inputs], Any],
    variables: Sequence[Mapping[str, Any]],
    given: Inputs,
    request: Request,
    varies: bool,
    header: str = "",
) -> Workload:
    """`variables` are the parameters, the frozen ones and the constants, each by its name."""
    pairs, tree = jax.tree_util.tree_flatten_with_path((given.positional, given.named))
    keys = [getattr(path[-1], "key", f"input{at}") for at, (path, _) in enumerate(pairs)]
    keys = [f"{key}{at}" if keys.count(key) > 1 else key for at, key in enumerate(keys)]
    leaves = dict(zip(keys, (leaf for _, leaf in pairs), strict=True))
    arrays = [key for key, leaf in leaves.items() if hasattr(leaf, "shape")]
    examples = [leaves[key] for key in arrays]

    def model(parameters: Any, frozen: Any, constants: Any, inputs: Any) -> Any:
        own = jax.tree.unflatten(tree, [inputs.get(key, leaf) for key, leaf in leaves.items()])
        return forward({**parameters, **frozen, **constants}, Inputs(*own))

    def inputs_at(batch: Any) -> Inputs:
        inputs = dict(zip(arrays, with_batch(examples, batch), strict=True))
        return Inputs([*abstract(list(variables)), inputs])

    jitted = jax.jit(model, keep_unused=True)
    batch = request.batch or batch_of(examples)
    with marking_stops():
        return lower(name, jitted, inputs_at, batch, varies and not request.batch, header=header)
