"""A small GPT in plain JAX, which writes out what Flax's modules would do for it.

Usage: python plain_gpt.py DIR [DEPTH]

gpt.yaml is its trace. NAME.mlir is its forward pass and NAME-step.mlir a training step with Adam,
where NAME is gpt, gpt-scan (a loop over stacked weights) or gpt-remat (jax.checkpoint).
These files are in tests/sim/graph/same_models.tar.xz, beside those of same_models.py.
"""

import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import optax

BATCH, TOKENS, WIDTH, HEADS, VOCABULARY = 4, 512, 512, 8, 4096
OPTIMIZER = optax.adam(1e-3)


def trace(depth):
    return f"""\
batch: {BATCH}
inputs:
  ids: {{shape: [batch, {TOKENS}], type: int32}}
blocks:
  decoder:
    layers:
      - layer_norm
      - self_attention: {{name: attention, heads: {HEADS}, causal: true}}
      - add: {{name: attended, with: in}}
      - layer_norm
      - feed_forward: {{name: mlp, hidden: {4 * WIDTH}}}
      - add: attended
layers:
  - embedding: {{name: words, rows: {VOCABULARY}, features: {WIDTH}}}
  - decoder: {{name: layer, repeat: {depth}}}
  - dense: {{name: head, features: {VOCABULARY}}}
"""


def norm(x, scale, shift):
    mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    return (x - mean) / jnp.sqrt(variance + 1e-5) * scale + shift


def block(x, weights):
    parts = jnp.split(norm(x, *weights["norm1"]) @ weights["qkv"], 3, -1)
    q, k, v = (part.reshape(BATCH, TOKENS, HEADS, -1).swapaxes(1, 2) for part in parts)
    scores = jnp.where(jnp.tril(jnp.ones((TOKENS, TOKENS), bool)), q @ k.mT / 8, -1e9)
    x = x + (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape) @ weights["out"]
    return x + jax.nn.gelu(norm(x, *weights["norm2"]) @ weights["up"]) @ weights["down"]


def forward(name, weights, ids):
    x = weights["words"][ids]
    if name == "gpt-scan":
        x, _ = jax.lax.scan(lambda x, each: (block(x, each), None), x, weights["layers"])
    else:
        for each in weights["layers"]:
            x = (jax.checkpoint(block) if name == "gpt-remat" else block)(x, each)
    return x @ weights["head"]


def step(name, weights, state, ids, labels):
    def loss_of(weights):
        chances = jax.nn.log_softmax(forward(name, weights, ids))
        return -(chances * jax.nn.one_hot(labels, VOCABULARY, dtype=jnp.bfloat16)).sum(-1).mean()

    loss, gradients = jax.value_and_grad(loss_of)(weights)
    updates, state = OPTIMIZER.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, loss


def array(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.bfloat16)


def layer(*stack):
    return {
        "norm1": [array(*stack, WIDTH)] * 2,
        "norm2": [array(*stack, WIDTH)] * 2,
        "qkv": array(*stack, WIDTH, 3 * WIDTH),
        "out": array(*stack, WIDTH, WIDTH),
        "up": array(*stack, WIDTH, 4 * WIDTH),
        "down": array(*stack, 4 * WIDTH, WIDTH),
    }


def main(folder, depth="3"):
    Path(folder, "gpt.yaml").write_text(trace(depth))
    ids = jax.ShapeDtypeStruct((BATCH, TOKENS), jnp.int32)
    for name in ("gpt", "gpt-scan", "gpt-remat"):
        weights = {
            "words": array(VOCABULARY, WIDTH),
            "head": array(WIDTH, VOCABULARY),
            "layers": layer(int(depth)) if name == "gpt-scan" else [layer()] * int(depth),
        }
        lowered = jax.jit(partial(forward, name)).lower(weights, ids)
        Path(folder, f"{name}.mlir").write_text(lowered.as_text())
        state = jax.eval_shape(OPTIMIZER.init, weights)
        jitted = jax.jit(partial(step, name), donate_argnums=(0, 1))
        lowered = jitted.lower(weights, state, ids, ids)
        Path(folder, f"{name}-step.mlir").write_text(lowered.as_text())


if __name__ == "__main__":
    main(*sys.argv[1:])
