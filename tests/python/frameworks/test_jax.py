import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tpusim
from flax import nnx
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from programs import PROGRAMS, Model, cnn, count_macs, gpt, of


@pytest.mark.parametrize("name", PROGRAMS)
def test_both_texts_have_jaxs_macs_and_take_the_same_time(name, tmp_path, request):
    function, *arguments = PROGRAMS[name]
    traced = function.trace(*arguments)
    (tmp_path / "p.hlo").write_text(traced.lower(lowering_platforms=("tpu",)).as_text("hlo"))
    mlir, hlo = tpusim.run(function, *arguments), tpusim.run(tmp_path / "p.hlo")
    # Of a checkpointed layer's four products, one is recomputed.
    useful = count_macs(traced.jaxpr.jaxpr) * (3 / 4 if name == "checkpointed" else 1)
    for result in (mlir, hlo):
        assert result["total"]["macs"] == pytest.approx(useful, rel=0.01)
        assert result["training"] == (name.endswith("_step") or name == "checkpointed")
    if name == "gru":
        assert mlir["total"]["hbm_read_bytes"] == hlo["total"]["hbm_read_bytes"]
        reason = "addresses follow the order of the operators, so DRAM's stalls differ by 3.6%"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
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
    results = [tpusim.run(each, *shapes) for each in (by_hand, by_xla)]
    for result in (*results, tpusim.run(by_xla.lower(*shapes).compile())):
        assert result["devices"] == 8
        assert result["total"]["macs"] == 2 * 512 * 256 * 1024 // 8
        assert result["total"]["link_bytes"] == 256 * 256 * 4 * 3 // 2
        assert result["memory"]["parameters"] == 2 * 256 * 256


def test_named_shardings_need_no_devices_and_keep_their_types():
    mesh = AbstractMesh((64,), ("data",), axis_types=(AxisType.Auto,))
    rows = NamedSharding(mesh, PartitionSpec("data"))
    weights, x = (
        jax.ShapeDtypeStruct(shape, jnp.bfloat16, sharding=rows)
        for shape in ((1024, 1024), (64 * 4096, 1024))
    )

    def step(weights, x):
        gradient = jax.grad(lambda w: jnp.tanh(x @ w).sum())(weights)
        return lax.with_sharding_constraint(weights - gradient, rows)

    result = tpusim.run(step, weights, x, chip="v5e-64")
    assert result["devices"] == 64
    assert result["total"]["macs"] == 2 * 4096 * 1024 * 1024
    # An all-gather of the weights and a reduce-scatter of their gradient, both of bfloat16.
    assert result["total"]["link_bytes"] == pytest.approx(2 * 2 * 1024 * 1024 * 63 / 64, rel=0.01)


def experts_with_capacity(x):
    capacity = math.ceil(len(x) * 1.25 / 4)
    rows = jnp.resize(x, (4, capacity, 64))
    return nn.Dense(64)(rows).sum() + lax.map(jnp.tanh, x[1:], batch_size=16).sum()


def test_a_size_that_is_rounded_from_the_batch_is_right_at_every_batch():
    def macs(batch):
        return 4 * math.ceil(batch * 1.25 / 4) * 64 * 64

    workload = tpusim.export(Model(experts_with_capacity), (32, 64))
    assert tpusim.run(workload)["total"]["macs"] == macs(32)
    assert tpusim.run(workload, batch=50)["total"]["macs"] == macs(50)
    assert list(tpusim.sweep(workload, axes={"batch": [20, 70]}).table["macs"]) == [
        macs(20),
        macs(70),
    ]


def test_a_saved_model_has_a_symbolic_batch_that_defaults_to_its_own(tmp_path):
    tpusim.export(Model(gpt), ((8, 32), "int32")).save(tmp_path / "m.mlir")
    own, larger = (tpusim.run(tmp_path / "m.mlir", batch=batch) for batch in (None, 24))
    assert (own["batch"], 3 * own["total"]["macs"]) == (8, larger["total"]["macs"])
    direct = tpusim.run(Model(gpt), ((24, 32), "int32"))
    assert larger["total"]["cycles"] == direct["total"]["cycles"]


def test_the_optimizers_state_says_which_arguments_are_weights():
    optimizer = optax.adam(1e-3)

    # Every name points the wrong way, and the weights are on the left.
    def step(x, batch, w):
        gradient = jax.grad(lambda x: jnp.tanh(x["images"] @ w.T).sum())(x)
        updates, batch = optimizer.update(gradient, batch)
        return optax.apply_updates(x, updates), batch

    weights = {"images": of(256, 128)}
    result = tpusim.run(step, weights, jax.eval_shape(optimizer.init, weights), of(48, 128))
    assert (result["batch"], result["setup"]["inputs"]) == (48, "w")
    assert result["memory"]["parameters"] == 256 * 128
    assert result["memory"]["by_category"]["optimizer_state"] >= 2 * 4 * 256 * 128


@pytest.mark.parametrize("transform", [nnx.jit, lambda function: function])
def test_an_nnx_step_keeps_the_updates_that_it_makes_in_place(transform):
    model = nnx.Linear(128, 256, rngs=nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)

    def step(model, optimizer, x):
        loss, gradient = nnx.value_and_grad(lambda model: jnp.tanh(model(x)).sum())(model)
        optimizer.update(model, gradient)
        return loss

    result = tpusim.run(transform(step), model, optimizer, (48, 128))
    assert (result["training"], result["batch"]) == (True, 48)
    assert result["total"]["macs"] == 2 * 48 * 128 * 256
    assert result["memory"]["parameters"] == 129 * 256


def test_fit_varies_a_functions_examples():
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
    with pytest.raises(tpusim.Error, match=r"the layer wide, a Dense, \(linear.py:\d+\) cannot"):
        tpusim.run(Model(lambda x: nn.Dense(-2, name="wide")(x)), (2, 3))
    with pytest.raises(tpusim.Error, match="cholesky"):
        tpusim.run(jnp.linalg.cholesky, (8, 8))
    with pytest.raises(tpusim.Error, match="give an example input"):
        tpusim.run(Model(lambda x: nn.Dense(2)(jnp.ones(2))), None)


@pytest.mark.parametrize(
    ("function", "arguments", "options"),
    [
        (lambda x, w: x @ w.T, [(32, 256), (512, 256)], {}),
        (lambda w, x, rate: rate * x @ w, [(256, 512), (32, 256), 0.1], {}),
        (lambda x, w: w @ x, [(256, 512), (32, 256)], {"inputs": ["w"]}),
        (lambda *all: all[0]["x"] @ all[1], [{"x": (32, 256)}, (256, 512)], {}),
        (
            lambda w, x, key: (x + jax.random.normal(key, x.shape)) @ w,
            [(256, 512), (32, 256), ((2,), "uint32")],
            {},
        ),
    ],
)
def test_the_batch_varies_in_the_examples_wherever_they_stand(function, arguments, options):
    result = tpusim.run(function, *arguments, batch=80, **options)
    assert (result["total"]["macs"], result["memory"]["parameters"]) == (80 * 256 * 512, 256 * 512)


def test_a_sharded_functions_batch_is_that_of_one_replica():
    mesh = AbstractMesh((4,), ("data",), axis_types=(AxisType.Auto,))
    x = jax.ShapeDtypeStruct(
        (64, 256), "float32", sharding=NamedSharding(mesh, PartitionSpec("data"))
    )
    for batch, rows in ((None, 16), (16, 16), (100, 100)):
        result = tpusim.run(lambda w, x: x @ w, (256, 512), x, chip="v5e-4", batch=batch)
        assert (result["batch"], result["total"]["macs"]) == (rows, rows * 256 * 512)


def test_stop_gradient_ends_the_backward_pass_as_it_does_in_jax():
    model = Model(lambda x: nn.Dense(10)(lax.stop_gradient(nn.Dense(128)(x))))
    x = jnp.ones((8, 64))
    variables = jax.eval_shape(model.init, jax.random.key(0), x)
    step = jax.jit(jax.value_and_grad(lambda v, x: model.apply(v, x).sum()))
    function = jax.jit(lambda variables, x: model.apply(variables, x))
    # The trace of inference must not stand in for that of training.
    tpusim.run(function, variables, x)
    for result in (
        tpusim.run(model, x, train=True),
        tpusim.run(function, variables, x, train=True),
    ):
        assert result["memory"]["trainable_parameters"] == 129 * 10
        assert result["total"]["macs"] == count_macs(step.trace(variables, x).jaxpr.jaxpr)


def test_a_moving_average_of_the_weights_is_not_among_the_parameters():
    optimizer = optax.adam(1e-3)

    def step(weights, average, state, x):
        gradient = jax.grad(lambda weights: jnp.tanh(x @ weights["w"]).sum())(weights)
        updates, state = optimizer.update(gradient, state)
        weights = optax.apply_updates(weights, updates)
        return weights, optax.incremental_update(weights, average, 0.01), state

    weights = {"w": of(128, 256)}
    result = tpusim.run(step, weights, weights, jax.eval_shape(optimizer.init, weights), (8, 128))
    assert result["memory"]["parameters"] == 128 * 256


def test_a_static_tuple_is_not_a_shape():
    function = jax.jit(lambda x, w, shape: (x @ w).reshape(shape), static_argnames="shape")
    assert tpusim.run(function, (8, 16), (16, 4), (2, 16))["total"]["macs"] == 8 * 16 * 4


def test_a_modules_own_train_flag_and_remat_are_pointed_out():
    class Flagged(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return nn.remat(nn.Dense)(4)(x)

    with pytest.raises(tpusim.Error, match=r"own argument 'train'.*by position"):
        tpusim.run(Flagged(), (2, 4), train=True)
    with pytest.warns(UserWarning, match='give checkpoint="full"'):
        tpusim.run(Flagged(), (2, 4), False, train=True)
