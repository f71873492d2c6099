"""JAX programs of many kinds. Each is a function and the shapes of its arguments."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import lax

BF16, INT = jnp.bfloat16, jnp.int32
KEY = jax.ShapeDtypeStruct((2,), jnp.uint32)


def of(*shape, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def mlp(x):
    return nn.Dense(10)(nn.relu(nn.Dense(2048)(nn.relu(nn.Dense(2048)(x)))))


def cnn(x):
    for features in (32, 64, 128):
        x = nn.relu(nn.BatchNorm(False)(nn.Conv(features, (3, 3))(x)))
        x = nn.max_pool(x, (2, 2), (2, 2))
    return nn.Dense(10)(nn.avg_pool(x, (2, 2), (2, 2)).reshape(len(x), -1))


def unet(x):
    fine = nn.silu(nn.GroupNorm(8)(nn.Conv(64, (3, 3))(x)))
    coarse = nn.silu(nn.Conv(128, (3, 3), 2)(fine))
    coarse = nn.Conv(128, (3, 3), kernel_dilation=2, feature_group_count=4)(coarse)
    up = nn.ConvTranspose(64, (2, 2), (2, 2))(coarse)
    resized = jax.image.resize(coarse, (len(x), 64, 64, 128), "nearest")
    return nn.Conv(3, (1, 1))(jnp.concatenate([fine, up, resized], -1))


def block(x, mask=None, dropout=0.0):
    attention = nn.MultiHeadAttention(8, dtype=BF16, dropout_rate=dropout, deterministic=False)
    x = x + attention(nn.LayerNorm(dtype=BF16)(x), mask=mask)
    hidden = nn.Dense(2048, dtype=BF16)(nn.LayerNorm(dtype=BF16)(x))
    out = nn.Dense(512, dtype=BF16)(nn.gelu(hidden, approximate=not dropout))
    return x + nn.Dropout(dropout, deterministic=False)(out)


def vit(x):
    x = nn.Conv(512, (16, 16), 16, dtype=BF16)(x).reshape(len(x), -1, 512)
    return nn.Dense(1000)(block(block(x, dropout=0.1), dropout=0.1)[:, 0])


def gpt(tokens):
    words, mask = nn.Embed(8000, 512, dtype=BF16), nn.make_causal_mask(tokens)
    return words.attend(block(block(words(tokens), mask), mask))


def gru(x):
    return nn.Dense(5)(nn.Bidirectional(nn.RNN(nn.GRUCell(256)), nn.RNN(nn.GRUCell(256)))(x)[:, -1])


def audio(x):
    x = nn.Conv(256, (5,), feature_group_count=256)(nn.Conv(256, (3,), 2)(x))
    return nn.Dense(8)(x.mean(1))


def video(x):
    x = nn.max_pool(nn.Conv(64, (3, 3, 3))(nn.Conv(32, (3, 3, 3))(x)), (1, 2, 2), (1, 2, 2))
    return nn.Dense(8)(x.mean((1, 2, 3)))


def recommender(ids):
    return nn.Dense(2)(nn.relu(nn.Dense(512)(nn.Embed(100000, 64)(ids).sum(1))))


class Model(nn.Module):
    layers: object

    @nn.compact
    def __call__(self, x):
        return self.layers(x)


def forward_and_step(layers, x, optimizer):
    model = Model(layers)
    state = jax.eval_shape(model.init, KEY, x)
    weights = state.pop("params")

    def forward(weights, state, key, x):
        return model.apply({"params": weights, **state}, x, rngs=key, mutable=["batch_stats"])

    def loss(*arguments):
        logits, state = forward(*arguments)
        return -jax.nn.log_softmax(logits.astype("float32"))[..., 0].mean(), state

    def step(weights, moments, state, key, x):
        (value, state), gradients = jax.value_and_grad(loss, has_aux=True)(weights, state, key, x)
        updates, moments = optimizer.update(gradients, moments, weights)
        return optax.apply_updates(weights, updates), moments, state, value

    moments = jax.eval_shape(optimizer.init, weights)
    return {
        layers.__name__: (jax.jit(forward), weights, state, KEY, x),
        f"{layers.__name__}_step": (
            jax.jit(step, donate_argnums=(0, 1, 2)),
            weights,
            moments,
            state,
            KEY,
            x,
        ),
    }


def experts(x, gate, weights):
    shares, chosen = lax.top_k(jax.nn.softmax(x @ gate), 2)
    order = jnp.argsort(chosen.ravel())
    y = lax.ragged_dot(x[order // 2], weights, jnp.bincount(chosen.ravel(), length=8).astype(INT))
    return (y[jnp.argsort(order)].reshape(-1, 2, 2048) * shares[..., None]).sum(1)


def decode(words, project, cache, tokens, key):
    def one(carry, place):
        cache, tokens, key = carry
        x = words[tokens] @ project
        cache = lax.dynamic_update_slice(cache, x[:, None], (0, place, 0))
        mixed = jnp.einsum("bt,btd->bd", jax.nn.softmax(jnp.einsum("bd,btd->bt", x, cache)), cache)
        key, own = jax.random.split(key)
        tokens = jax.random.categorical(own, mixed @ words.T)
        return (cache, tokens, key), tokens

    return lax.scan(one, (cache, tokens, key), jnp.arange(16))


def attention(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def graph_network(x, weights, sources, targets):
    return jax.ops.segment_sum(jnp.tanh(x[sources] @ weights), targets, len(x)) @ weights


def nucleus(x, weights):
    return jnp.argmax(jnp.cumsum(jnp.sort(jax.nn.softmax(x @ weights)), -1) > 0.9, -1)


def power_iteration(a, v):
    def one(i, v):
        return lax.cond(i % 2 == 0, lambda v: a @ v, lambda v: v @ a, v) / jnp.linalg.norm(v)

    return lax.fori_loop(0, 20, one, v)


def quantized(x, weights, scales):
    rounded = jnp.clip(jnp.round(x * 9), -127, 127).astype("int8")
    return lax.dot(rounded, weights, preferred_element_type=INT) * scales


def noise(key, weights):
    return jax.random.normal(jax.random.wrap_key_data(key, impl="rbg"), (512, 512)) @ weights


def checkpointed(weights, x):
    def loss(weights):
        layer = jax.checkpoint(lambda x, w: (jnp.tanh(x @ w), None))
        return (lax.scan(layer, x, weights)[0] ** 2).sum()

    return weights - jax.grad(loss)(weights)


CLIPPED = optax.chain(
    optax.clip_by_global_norm(1.0), optax.adam(optax.cosine_decay_schedule(1e-3, 99))
)
PROGRAMS = {
    **forward_and_step(mlp, of(256, 784), optax.adamw(1e-3)),
    **forward_and_step(cnn, of(64, 64, 64, 3), optax.sgd(0.1, 0.9)),
    **forward_and_step(unet, of(8, 64, 64, 3), optax.adamw(1e-3)),
    **forward_and_step(vit, of(16, 224, 224, 3), CLIPPED),
    **forward_and_step(gpt, of(4, 512, dtype=INT), optax.adamw(1e-3)),
    **forward_and_step(gru, of(32, 40, 128), optax.adamw(1e-3)),
    **forward_and_step(audio, of(8, 1000, 80), optax.adafactor(1e-3)),
    **forward_and_step(video, of(8, 8, 32, 32, 3), optax.lamb(1e-3)),
    **forward_and_step(recommender, of(1024, 26, dtype=INT), optax.adagrad(0.1)),
    **{
        function.__name__: (jax.jit(function), *arguments)
        for function, *arguments in [
            (experts, of(1024, 512), of(512, 8), of(8, 512, 2048)),
            (decode, of(8000, 512), of(512, 512), of(8, 1024, 512), of(8, dtype=INT), KEY),
            (attention, of(2, 1024, 16, 64), of(2, 1024, 4, 64), of(2, 1024, 4, 64)),
            (graph_network, of(10000, 128), of(128, 128), *[of(50000, dtype=INT)] * 2),
            (nucleus, of(16, 512), of(512, 4096)),
            (power_iteration, of(2048, 2048), of(2048)),
            (quantized, of(64, 4096), of(4096, 4096, dtype="int8"), of(4096)),
            (noise, of(4, dtype="uint32"), of(512, 512)),
            (checkpointed, of(6, 512, 512), of(1024, 512)),
        ]
    },
}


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
