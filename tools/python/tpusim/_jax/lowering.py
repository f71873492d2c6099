"""Lowers a JAX function for a TPU, with a batch that can vary where the function allows that."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from .._errors import explained
from .._inputs import Inputs, as_shaped
from .._workload import Workload
from .partitioning import partitioned

# Given the names of a function's array arguments, the names that have each role.
Roles = Callable[[Any], Mapping[str, Sequence[str]]]


def abstract(tree: Any) -> Any:
    """Shapes in place of arrays. Python's own values stay as they are."""

    def leaf(value: Any) -> Any:
        value = as_shaped(value) or value
        if isinstance(value, jax.ShapeDtypeStruct) or not hasattr(value, "shape"):
            return value
        sharding = getattr(value, "sharding", None)
        return jax.ShapeDtypeStruct(
            value.shape,
            jax.dtypes.canonicalize_dtype(value.dtype, True),
            sharding=sharding if isinstance(sharding, jax.sharding.NamedSharding) else None,
        )

    return jax.tree.map(leaf, tree, is_leaf=lambda value: as_shaped(value) is not None)


def batch_of(examples: Any) -> int:
    shapes = (getattr(each, "shape", ()) for each in jax.tree.leaves(examples))
    return next((int(shape[0]) for shape in shapes if shape), 0)


def with_batch(examples: Any, batch: Any) -> Any:
    """The batch may be a number or a symbol."""
    own = batch_of(examples)

    def resized(each: Any) -> Any:
        if getattr(each, "shape", ())[:1] != (own,):
            return each
        return jax.ShapeDtypeStruct((batch, *each.shape[1:]), each.dtype, sharding=each.sharding)

    return jax.tree.map(resized, examples)


def _layer_at(error: BaseException) -> str:
    """The innermost module or layer that was running, if the model has such."""
    found, step = "", error.__traceback__
    while step is not None:
        owner = step.tb_frame.f_locals.get("self")
        packages = {kind.__module__.partition(".")[0] for kind in type(owner).__mro__}
        if packages & {"flax", "keras"} and step.tb_frame.f_code.co_name in ("call", "__call__"):
            name = vars(owner).get("name")
            found = f"the layer {name}, a {type(owner).__name__}," if name else type(owner).__name__
        step = step.tb_next
    return found


def explaining(name: str) -> contextlib.AbstractContextManager[None]:
    advice = "check that it runs under jax.jit on inputs of these shapes and types"
    return explained(lambda error: _layer_at(error) or name, advice)


def text_of(lowered: Any) -> str:
    """The program as StableHLO or, if it is sharded, one device's share of it as HLO."""
    text = str(lowered.as_text(debug_info=True))
    devices = re.search(r"mhlo\.num_partitions = (\d+)", text)
    return partitioned(text, int(devices[1])) if devices and int(devices[1]) > 1 else text


def lower(
    name: str,
    function: Any,
    inputs_at: Callable[[Any], Inputs],
    batch: int,
    varies: bool,
    roles: Roles = lambda _: {},
    header: str = "",
) -> Workload:
    """`inputs_at` gives the arguments of the jitted function at a batch."""
    with explaining(name):
        inputs = inputs_at(batch)
        traced = function.trace(*inputs.positional, **inputs.named)
        text = text_of(traced.lower(lowering_platforms=("tpu",)))
        declared = {key: list(names) for key, names in roles(traced).items()}
        if varies and batch and not text.startswith("HloModule"):
            # A function that needs its batch as a number is traced again for each batch instead.
            with contextlib.suppress(Exception):
                inputs = inputs_at(jax.export.symbolic_shape("batch")[0])
                export = jax.export.export(function, platforms=["tpu"])
                text = export(*inputs.positional, **inputs.named).mlir_module()
                declared["batch"] = [str(batch)]
    lines = [f"// tpusim.{key}: {value}\n" for key, all in declared.items() for value in all]
    workload = Workload.of(f"{name}.mlir", "".join([header, *lines, text]).encode())
    workload.has_checkpoints = re.search(r'["/](checkpoint|remat2)["/]', text) is not None
    return workload
