import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tpusim
from flax import nnx
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from programs import PROGRAMS, Model, cnn, gpt, of


def count_macs(jaxpr):
    """From JAX's own record of the program."""
    total = 0
    for equation in jaxpr.eqns:
        name, given = equation.primitive.name, equation.params
        inputs = [each.aval for each in equation.invars]
        if name == "dot_general":
            summed = math.prod(inputs[0].shape[axis] for axis in given["dimension_numbers"][0][0])
            total += equation.outvars[0].aval.size * summed
        elif name == "conv_general_dilated":
            summed = inputs[1].size / inputs[1].shape[given["dimension_numbers"].rhs_spec[0]]
            total += equation.outvars[0].aval.size * summed / math.prod(given["lhs_dilation"])
        elif name.startswith("ragged_dot"):
            total += inputs[0].size * inputs[1].shape[2]
        else:
            bodies = [given["branches"][0]] if name == "cond" else given.values()
            for body in (getattr(each, "jaxpr", each) for each in bodies):
                total += count_macs(body) * given.get("length", 1) if hasattr(body, "eqns") else 0
    return total


@pytest.mark.parametrize("name", PROGRAMS)
def test_both_texts_have_jaxs_macs_and_take_the_same_time(name, tmp_path):
    function, *arguments = PROGRAMS[name]
    traced = function.trace(*arguments)
    (tmp_path / "p.hlo").write_text(traced.lower(lowering_platforms=("tpu",)).as_text("hlo"))
    mlir, hlo = tpusim.run(function, *arguments), tpusim.run(tmp_path / "p.hlo")
    # Of a checkpointed layer's four products, one is recomputed.
    useful = count_macs(traced.jaxpr.jaxpr) * (3 / 4 if name == "checkpointed" else 1)
    for result in (mlir, hlo):
        assert result["total"]["macs"] == pytest.approx(useful, rel=0.01)
        assert result["training"] == (name.endswith("_step") or name == "checkpointed")
    assert mlir["total"]["cycles"] == pytest.approx(hlo["total"]["cycles"], rel=0.03)


@pytest.mark.parametrize("name", ["mlp_step", "cnn_step", "gpt"])
def test_a_compiled_program_has_the_same_macs(name):
    function, *arguments = PROGRAMS[name]
    macs = tpusim.run(function.lower(*arguments).compile())["total"]["macs"]
    assert macs == pytest.approx(count_macs(function.trace(*arguments).jaxpr.jaxpr), rel=0.01)


def test_a_sharded_program_is_one_devices_share_with_its_collectives():
    mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))
    specs = (PartitionSpec("data"), PartitionSpec(None, "model"), PartitionSpec("model"))
    shapes = (of(512, 256), of(256, 1024), of(1024, 256))
    by_hand = jax.shard_map(
        lambda x, a, b: lax.psum(x @ a @ b, "model"), mesh=mesh, in_specs=specs, out_specs=specs[0]
    )
    by_xla = jax.jit(
        lambda x, a, b: jax.nn.relu(x @ a) @ b, in_shardings=[NamedSharding(mesh, s) for s in specs]
    )
    for result in (tpusim.run(by_hand, *shapes), tpusim.run(by_xla.lower(*shapes).compile())):
        assert result["devices"] == 8
        assert result["total"]["macs"] == 2 * 512 * 256 * 1024 // 8
        assert result["total"]["link_bytes"] == 256 * 256 * 4 * 3 // 2
        assert result["memory"]["parameters"] == 2 * 256 * 256


def test_fit_varies_a_functions_last_arguments():
    def loss(weights, x, labels):
        return (jnp.tanh(x @ weights["w"]) * labels).sum(1)

    arguments = ({"w": (512, 1024)}, np.zeros((8, 512)), (8, 1024))
    assert tpusim.run(loss, *arguments, batch=24)["total"]["macs"] == 24 * 512 * 1024
    largest = tpusim.fit(loss, *arguments, set={"hbm.capacity": "1GiB", "hbm.reserved": "0B"})
    assert largest["memory"]["max_batch"] == pytest.approx(2**30 / (4 * 1536), rel=0.01)


def test_flax_models_keep_their_batch_norm():
    rngs = nnx.Rngs(0)
    layers = [nnx.Linear(64, 128, rngs=rngs), nnx.BatchNorm(128, rngs=rngs)]
    for model, shape, norms in (
        (Model(cnn), (8, 32, 32, 3), 3),
        (nnx.Sequential(*layers), (8, 64), 1),
    ):
        members = tpusim.run(model, shape, train=True).layers["members"].explode()
        assert members.str.endswith("/moments").sum() == norms


def test_attention_that_flax_wrote_out_can_be_fused():
    model, tokens = Model(gpt), ((2, 2048), "int32")
    eager, flash = (tpusim.run(model, tokens, attention=kind) for kind in ("eager", "flash"))
    assert list(flash.layers["op"]).count("flash_attention") == 2
    assert flash["total"]["hbm_write_bytes"] < eager["total"]["hbm_write_bytes"]


def test_what_cannot_be_traced_or_read_raises_one_kind_of_error():
    with pytest.raises(tpusim.Error, match="cannot be traced"):
        tpusim.run(lambda a, b: a @ b, (2, 3), (4, 5))
    with pytest.raises(tpusim.Error, match="cholesky"):
        tpusim.run(jnp.linalg.cholesky, (8, 8))
    with pytest.raises(tpusim.Error, match="give an example input"):
        tpusim.run(Model(lambda x: nn.Dense(2)(jnp.ones(2))), None)
