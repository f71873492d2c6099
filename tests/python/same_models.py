"""Five models, each as a trace, as ONNX from PyTorch and as StableHLO from Flax.

Usage: python same_models.py DIR [NAME...]

NAME.yaml            the trace
NAME.onnx            torch.onnx.export with optimize=False, which leaves batch norm whole
NAME-optimized.onnx  the same after the exporter's optimizer, as it comes by default
NAME.mlir            Flax's forward pass
NAME-step.mlir       a training step with optax: momentum for the CNNs, and Adam for the rest

tests/sim/graph/same_models.tar.xz holds these files: tar cJf same_models.tar.xz -C DIR .

The three forms of a model have the same parameters and MACs. All are in bfloat16, apart from what
the frameworks and their users widen: norms, softmax, the rotary angles and the loss. The code is
written as each framework's users write it, and must not be bent to suit the readers.
"""

import math
import sys
from functools import partial
from pathlib import Path

import flax.linen as fl
import jax
import jax.numpy as jnp
import onnx_ir
import optax
import torch
import torch.nn.functional as F
from torch import nn

IMAGES, IMAGE_SIZE, CLASSES = 32, 128, 1000
# Width and stride.
RESIDUAL_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (512, 2)]
# Features, expansion, kernel and stride.
INVERTED_BLOCKS = [(16, 1, 3, 1), (24, 6, 3, 2), (24, 6, 3, 1), (40, 6, 5, 2), (80, 6, 3, 2)]

DEPTH, VOCABULARY, HEAD_DIM = 4, 8192, 64
SENTENCES, SENTENCE_LENGTH, POSITIONS, LABELS, ENCODER_WIDTH = 16, 128, 512, 3, 512
PROMPTS, PROMPT_LENGTH, DECODER_WIDTH, KV_HEADS, HIDDEN = 2, 1024, 1024, 4, 2816
EXPERTS, CHOSEN, EXPERT_HIDDEN = 8, 2, 512
ENCODER_HEADS, DECODER_HEADS = ENCODER_WIDTH // HEAD_DIM, DECODER_WIDTH // HEAD_DIM


# Traces


def cnn_trace():
    blocks = "\n".join(f"  - residual: {{width: {w}, stride: {s}}}" for w, s in RESIDUAL_BLOCKS)
    return f"""\
batch: {IMAGES}
inputs:
  image: [batch, 3, {IMAGE_SIZE}, {IMAGE_SIZE}]
blocks:
  residual:
    args: {{width: ~, stride: ~}}
    layers:
      - conv: {{filters: width, kernel: 3, stride: stride, padding: 1, then: [batch_norm, relu]}}
      - conv: {{name: branch, filters: width, kernel: 3, padding: 1, then: batch_norm}}
      - conv: {{name: shortcut, from: in, if: stride > 1, filters: width, kernel: 1,
               stride: stride, then: batch_norm}}
      - add: branch
      - relu
layers:
  - conv: {{name: stem, filters: 64, kernel: 7, stride: 2, padding: 3, then: [batch_norm, relu]}}
  - max_pool: {{kernel: 3, stride: 2, padding: 1}}
{blocks}
  - global_avg_pool
  - dense: {{name: classifier, features: {CLASSES}, bias: true}}
"""


def depthwise_trace():
    blocks = "\n".join(
        f"  - inverted: {{features: {f}, expansion: {e}, kernel: {k}, stride: {s}}}"
        for f, e, k, s in INVERTED_BLOCKS
    )
    return f"""\
batch: {IMAGES}
inputs:
  image: [batch, 3, {IMAGE_SIZE}, {IMAGE_SIZE}]
blocks:
  inverted:
    args: {{features: ~, expansion: ~, kernel: ~, stride: ~}}
    vars: {{width: dim(1)}}
    layers:
      - conv: {{name: expand, if: expansion > 1, filters: width * expansion, kernel: 1,
               then: [batch_norm, silu]}}
      - depthwise: {{kernel: kernel, stride: stride, padding: kernel // 2,
                    then: [batch_norm, silu]}}
      - conv: {{name: project, filters: features, kernel: 1, then: batch_norm}}
      - add: {{with: in, if: stride == 1 and width == features}}
layers:
  - conv: {{name: stem, filters: 32, kernel: 3, stride: 2, padding: 1, then: [batch_norm, silu]}}
{blocks}
  - conv: {{name: top, filters: 640, kernel: 1, then: [batch_norm, silu]}}
  - global_avg_pool
  - dense: {{name: classifier, features: {CLASSES}, bias: true}}
"""


def encoder_trace():
    return f"""\
batch: {SENTENCES}
inputs:
  ids: {{shape: [batch, {SENTENCE_LENGTH}], type: int32}}
blocks:
  encoder:
    layers:
      - self_attention: {{name: attention, heads: {ENCODER_HEADS}, bias: true, padding_mask: true}}
      - add: {{name: attended, with: in, then: layer_norm}}
      - feed_forward: {{name: mlp, hidden: {4 * ENCODER_WIDTH}, bias: true}}
      - add: {{with: attended, then: layer_norm}}
layers:
  - embedding: {{name: words, rows: {VOCABULARY}, features: {ENCODER_WIDTH}}}
  - positions: {POSITIONS}
  - layer_norm
  - encoder: {{name: layer, repeat: {DEPTH}}}
  - first_token
  - dense: {{name: pooler, features: {ENCODER_WIDTH}, bias: true, then: tanh}}
  - dense: {{name: classifier, features: {LABELS}, bias: true}}
"""


def decoder_trace(experts):
    mlp = (
        f"experts: {{count: {EXPERTS}, chosen: {CHOSEN}, hidden: {EXPERT_HIDDEN}"
        if experts
        else f"feed_forward: {{hidden: {HIDDEN}"
    )
    return f"""\
batch: {PROMPTS}
inputs:
  ids: {{shape: [batch, {PROMPT_LENGTH}], type: int32}}
blocks:
  decoder:
    layers:
      - rms_norm
      - self_attention: {{name: attention, heads: {DECODER_HEADS}, kv_heads: {KV_HEADS},
                         rotary: true, causal: true}}
      - add: {{name: attended, with: in}}
      - rms_norm
      - {mlp}, name: mlp, activation: silu, gated: true}}
      - add: attended
layers:
  - embedding: {{name: words, rows: {VOCABULARY}, features: {DECODER_WIDTH}}}
  - decoder: {{name: layer, repeat: {DEPTH}}}
  - rms_norm
  - dense: {{name: head, features: {VOCABULARY}}}
"""


# PyTorch


def torch_conv(inputs, outputs, kernel, stride=1, groups=1):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


def torch_classifier(width):
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES)]


class TorchResidual(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.conv1 = torch_conv(inputs, width, 3, stride)
        self.conv2 = torch_conv(width, width, 3)
        self.shortcut = torch_conv(inputs, width, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return F.relu(self.conv2(F.relu(self.conv1(x))) + self.shortcut(x))


def torch_cnn():
    layers, inputs = [torch_conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, stride in RESIDUAL_BLOCKS:
        layers.append(TorchResidual(inputs, width, stride))
        inputs = width
    return nn.Sequential(*layers, *torch_classifier(inputs))


class TorchInverted(nn.Module):
    def __init__(self, inputs, features, expansion, kernel, stride):
        super().__init__()
        wide = inputs * expansion
        self.residual = stride == 1 and inputs == features
        self.block = nn.Sequential(
            *([torch_conv(inputs, wide, 1), nn.SiLU()] if expansion > 1 else []),
            torch_conv(wide, wide, kernel, stride, groups=wide),
            nn.SiLU(),
            torch_conv(wide, features, 1),
        )

    def forward(self, x):
        return x + self.block(x) if self.residual else self.block(x)


def torch_depthwise():
    layers, inputs = [torch_conv(3, 32, 3, 2), nn.SiLU()], 32
    for block in INVERTED_BLOCKS:
        layers.append(TorchInverted(inputs, *block))
        inputs = block[0]
    return nn.Sequential(*layers, torch_conv(inputs, 640, 1), nn.SiLU(), *torch_classifier(640))


def split_heads(x):
    return x.view(*x.shape[:2], -1, HEAD_DIM).transpose(1, 2)


class TorchEncoderBlock(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x, mask):
        q, k, v = (split_heads(project(x)) for project in (self.query, self.key, self.value))
        scores = q @ k.transpose(-1, -2) / math.sqrt(HEAD_DIM) + mask
        mixed = (scores.softmax(-1) @ v).transpose(1, 2).reshape(x.shape)
        x = self.norm1(x + self.out(mixed))
        return self.norm2(x + self.down(F.gelu(self.up(x))))


class TorchEncoder(nn.Module):
    def __init__(self, width=ENCODER_WIDTH):
        super().__init__()
        self.words, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(POSITIONS, width)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(TorchEncoderBlock(width) for _ in range(DEPTH))
        self.pooler, self.classifier = nn.Linear(width, width), nn.Linear(width, LABELS)

    def forward(self, ids, attention_mask):
        x = self.norm(self.words(ids) + self.positions(torch.arange(ids.shape[1])))
        mask = (1.0 - attention_mask[:, None, None, :].to(x.dtype)) * torch.finfo(x.dtype).min
        for layer in self.layers:
            x = layer(x, mask)
        return self.classifier(torch.tanh(self.pooler(x[:, 0])))


class TorchRMSNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(width))

    def forward(self, x):
        wide = x.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
        return self.weight * wide.to(x.dtype)


class TorchSwiGLU(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gate, self.up = (nn.Linear(width, HIDDEN, bias=False) for _ in range(2))
        self.down = nn.Linear(HIDDEN, width, bias=False)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class TorchExperts(nn.Module):
    """Each token gathers its experts' weights, as in gpt-fast and transformers' `batched_mm`.

    The usual loop over experts has shapes that depend on the data, so it is not what users export.
    """

    def __init__(self, width):
        super().__init__()
        self.router = nn.Linear(width, EXPERTS, bias=False)
        self.gate = nn.Parameter(torch.rand(EXPERTS, EXPERT_HIDDEN, width))
        self.up = nn.Parameter(torch.rand(EXPERTS, EXPERT_HIDDEN, width))
        self.down = nn.Parameter(torch.rand(EXPERTS, width, EXPERT_HIDDEN))

    def forward(self, x):
        tokens = x.flatten(0, 1)
        shares, chosen = self.router(tokens).softmax(-1).topk(CHOSEN)
        shares = shares / shares.sum(-1, keepdim=True)
        chosen = chosen.flatten()
        rows = tokens[:, None].expand(-1, CHOSEN, -1).reshape(-1, x.shape[-1], 1)
        hidden = F.silu(torch.bmm(self.gate[chosen], rows)) * torch.bmm(self.up[chosen], rows)
        results = torch.bmm(self.down[chosen], hidden).view(-1, CHOSEN, x.shape[-1])
        return (results * shares[..., None]).sum(1).view(x.shape)


def torch_rotate(x, cos, sin):
    first, second = x[..., : HEAD_DIM // 2], x[..., HEAD_DIM // 2 :]
    return x * cos + torch.cat((-second, first), -1) * sin


class TorchDecoderBlock(nn.Module):
    def __init__(self, width, mlp):
        super().__init__()
        self.query, self.out = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(width, KV_HEADS * HEAD_DIM, bias=False) for _ in range(2))
        self.norm1, self.norm2, self.mlp = TorchRMSNorm(width), TorchRMSNorm(width), mlp(width)

    def forward(self, x, cos, sin):
        normed = self.norm1(x)
        q, k, v = (split_heads(project(normed)) for project in (self.query, self.key, self.value))
        q, k = torch_rotate(q, cos, sin), torch_rotate(k, cos, sin)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(x.shape))
        return x + self.mlp(self.norm2(x))


class TorchDecoder(nn.Module):
    def __init__(self, mlp, width=DECODER_WIDTH):
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, width)
        self.layers = nn.ModuleList(TorchDecoderBlock(width, mlp) for _ in range(DEPTH))
        self.norm, self.head = TorchRMSNorm(width), nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, ids):
        x = self.words(ids)
        rates = 1.0 / 10000 ** (torch.arange(0, HEAD_DIM, 2).float() / HEAD_DIM)
        angles = torch.arange(ids.shape[1]).float()[:, None] * rates
        angles = torch.cat((angles, angles), -1)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        for layer in self.layers:
            x = layer(x, cos, sin)
        return self.head(self.norm(x))


def write_onnx(stem, module, inputs):
    # The optimizer merges equal tensors and drops zero biases, which a trained model does not have.
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
    module = module.to(torch.bfloat16).eval()
    program = torch.onnx.export(module, inputs, dynamo=True, optimize=False, verbose=False)
    save_without_weights(program.model, f"{stem}.onnx")
    program.optimize()
    save_without_weights(program.model, f"{stem}-optimized.onnx")
    return sum(each.numel() for each in module.parameters())


def save_without_weights(model, path):
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # The stack traces have the paths of whoever ran the export.
    weights = Path(f"{path}.data")
    onnx_ir.save(model, path, external_data=weights.name)
    weights.unlink()


# Flax

TYPES = {"dtype": jnp.bfloat16, "param_dtype": jnp.bfloat16}
Dense = partial(fl.Dense, **TYPES)
Projection = partial(fl.Dense, use_bias=False, **TYPES)
Embed = partial(fl.Embed, **TYPES)
LayerNorm = partial(fl.LayerNorm, **TYPES)
RMSNorm = partial(fl.RMSNorm, **TYPES)


def flax_conv(x, train, features, kernel, stride=1, groups=1):
    x = fl.Conv(
        features,
        (kernel, kernel),
        stride,
        padding=kernel // 2,
        feature_group_count=groups,
        use_bias=False,
        **TYPES,
    )(x)
    return fl.BatchNorm(use_running_average=not train, momentum=0.9, **TYPES)(x)


class FlaxCNN(fl.Module):
    @fl.compact
    def __call__(self, x, train=False):
        x = fl.relu(flax_conv(x, train, 64, 7, 2))
        x = fl.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for width, stride in RESIDUAL_BLOCKS:
            y = flax_conv(fl.relu(flax_conv(x, train, width, 3, stride)), train, width, 3)
            x = fl.relu(y + (flax_conv(x, train, width, 1, stride) if stride > 1 else x))
        return Dense(CLASSES)(x.mean((1, 2)))


class FlaxDepthwise(fl.Module):
    @fl.compact
    def __call__(self, x, train=False):
        x = fl.silu(flax_conv(x, train, 32, 3, 2))
        for features, expansion, kernel, stride in INVERTED_BLOCKS:
            wide = x.shape[-1] * expansion
            y = fl.silu(flax_conv(x, train, wide, 1)) if expansion > 1 else x
            y = fl.silu(flax_conv(y, train, wide, kernel, stride, groups=wide))
            y = flax_conv(y, train, features, 1)
            x = x + y if x.shape == y.shape else y
        return Dense(CLASSES)(fl.silu(flax_conv(x, train, 640, 1)).mean((1, 2)))


class FlaxEncoder(fl.Module):
    @fl.compact
    def __call__(self, ids, attention_mask, train=False):
        width = ENCODER_WIDTH
        x = Embed(VOCABULARY, width)(ids) + Embed(POSITIONS, width)(jnp.arange(ids.shape[1]))
        x = LayerNorm()(x)
        mask = attention_mask[:, None, None, :] > 0
        for _ in range(DEPTH):
            attention = fl.MultiHeadDotProductAttention(ENCODER_HEADS, **TYPES)
            x = LayerNorm()(x + attention(x, mask=mask))
            hidden = fl.gelu(Dense(4 * width)(x), approximate=False)
            x = LayerNorm()(x + Dense(width)(hidden))
        return Dense(LABELS)(jnp.tanh(Dense(width)(x[:, 0])))


class FlaxSwiGLU(fl.Module):
    @fl.compact
    def __call__(self, x):
        return Projection(x.shape[-1])(fl.silu(Projection(HIDDEN)(x)) * Projection(HIDDEN)(x))


class FlaxExperts(fl.Module):
    """The tokens are sorted by expert for `ragged_dot`, as in MaxText."""

    @fl.compact
    def __call__(self, x):
        width = x.shape[-1]

        def weights(name, *shape):
            return self.param(name, fl.initializers.lecun_normal(), (EXPERTS, *shape), x.dtype)

        tokens = x.reshape(-1, width)
        shares, chosen = jax.lax.top_k(fl.softmax(Projection(EXPERTS)(tokens)), CHOSEN)
        shares = shares / shares.sum(-1, keepdims=True)
        order = jnp.argsort(chosen.ravel())
        sizes = jnp.bincount(chosen.ravel(), length=EXPERTS)
        rows = tokens[order // CHOSEN]
        gate = jax.lax.ragged_dot(rows, weights("gate", width, EXPERT_HIDDEN), sizes)
        up = jax.lax.ragged_dot(rows, weights("up", width, EXPERT_HIDDEN), sizes)
        rows = jax.lax.ragged_dot(fl.silu(gate) * up, weights("down", EXPERT_HIDDEN, width), sizes)
        results = rows[jnp.argsort(order)].reshape(-1, CHOSEN, width)
        return (results * shares[..., None]).sum(1).reshape(x.shape)


def flax_rotate(x):
    rates = 1.0 / 10000 ** (jnp.arange(0, HEAD_DIM, 2) / HEAD_DIM)
    angles = jnp.arange(x.shape[1])[:, None, None] * rates
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate((first * cos - second * sin, second * cos + first * sin), -1)


class FlaxDecoder(fl.Module):
    mlp: type

    @fl.compact
    def __call__(self, ids, train=False):
        x = Embed(VOCABULARY, DECODER_WIDTH)(ids)
        for _ in range(DEPTH):
            normed = RMSNorm()(x)
            q, k, v = (
                Projection(heads * HEAD_DIM)(normed).reshape(*ids.shape, heads, HEAD_DIM)
                for heads in (DECODER_HEADS, KV_HEADS, KV_HEADS)
            )
            mixed = jax.nn.dot_product_attention(flax_rotate(q), flax_rotate(k), v, is_causal=True)
            x = x + Projection(DECODER_WIDTH)(mixed.reshape(x.shape))
            x = x + self.mlp()(RMSNorm()(x))
        return Projection(VOCABULARY)(RMSNorm()(x))


def lowered(function, *arguments):
    # For a CPU, JAX would write ragged_dot as a product with every expert.
    return function.trace(*arguments).lower(lowering_platforms=("tpu",)).as_text()


def write_stablehlo(stem, model, inputs, optimizer):
    def step(parameters, statistics, state, inputs, labels):
        def loss_of(parameters):
            variables = {"params": parameters, **statistics}
            logits, updated = model.apply(variables, *inputs, train=True, mutable=["batch_stats"])
            logits = logits.astype(jnp.float32)
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), updated

        (loss, updated), gradients = jax.value_and_grad(loss_of, has_aux=True)(parameters)
        updates, state = optimizer.update(gradients, state, parameters)
        return optax.apply_updates(parameters, updates), updated, state, loss

    variables = jax.eval_shape(model.init, jax.random.key(0), *inputs)
    Path(f"{stem}.mlir").write_text(lowered(jax.jit(model.apply), variables, *inputs))

    logits = jax.eval_shape(model.apply, variables, *inputs)
    labels = jax.ShapeDtypeStruct(logits.shape[:-1], jnp.int32)
    parameters = variables.pop("params")
    state = jax.eval_shape(optimizer.init, parameters)
    jitted = jax.jit(step, donate_argnums=(0, 1, 2))
    text = lowered(jitted, parameters, variables, state, inputs, labels)
    Path(f"{stem}-step.mlir").write_text(text)
    return sum(each.size for each in jax.tree.leaves(parameters))


def images():
    """The inputs for PyTorch and for Flax, and the optimizer."""
    return (
        (torch.zeros(IMAGES, 3, IMAGE_SIZE, IMAGE_SIZE, dtype=torch.bfloat16),),
        (jax.ShapeDtypeStruct((IMAGES, IMAGE_SIZE, IMAGE_SIZE, 3), jnp.bfloat16),),
        optax.sgd(0.1, momentum=0.9),
    )


def text(count, *shape):
    """The same, for `count` matrices of integers."""
    return (
        tuple(torch.ones(shape, dtype=torch.int64) for _ in range(count)),
        (jax.ShapeDtypeStruct(shape, jnp.int32),) * count,
        optax.adam(1e-4),
    )


MODELS = {
    "cnn": (cnn_trace(), torch_cnn, FlaxCNN(), images()),
    "depthwise": (depthwise_trace(), torch_depthwise, FlaxDepthwise(), images()),
    "encoder": (encoder_trace(), TorchEncoder, FlaxEncoder(), text(2, SENTENCES, SENTENCE_LENGTH)),
    "decoder": (
        decoder_trace(experts=False),
        partial(TorchDecoder, TorchSwiGLU),
        FlaxDecoder(FlaxSwiGLU),
        text(1, PROMPTS, PROMPT_LENGTH),
    ),
    "experts": (
        decoder_trace(experts=True),
        partial(TorchDecoder, TorchExperts),
        FlaxDecoder(FlaxExperts),
        text(1, PROMPTS, PROMPT_LENGTH),
    ),
}


def main(folder, *names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name in names or MODELS:
        trace, make_module, model, (tensors, shapes, optimizer) = MODELS[name]
        stem = Path(folder, name)
        Path(f"{stem}.yaml").write_text(trace)
        in_flax = write_stablehlo(stem, model, shapes, optimizer)
        in_torch = write_onnx(stem, make_module(), tensors)
        assert in_flax == in_torch, (name, in_flax, in_torch)
        print(f"{name}: {in_flax:,} parameters", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(MODELS):
        sys.exit(__doc__)
    main(*sys.argv[1:])
