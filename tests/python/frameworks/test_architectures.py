"""Real architectures, each run with default settings, against the framework's own counts."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import keras
import pytest
import timm
import torch
import tpusim
import transformers as hf
from flax import nnx
from programs import count_macs
from torch.utils.flop_counter import FlopCounterMode

SMALL = {"num_hidden_layers": 2, "hidden_size": 128, "intermediate_size": 256}
TEXT = {**SMALL, "num_attention_heads": 4, "vocab_size": 1000, "max_position_embeddings": 64}
VISION = {**SMALL, "num_attention_heads": 4, "image_size": 64, "patch_size": 16}
PAIR = {"d_model": 128, "encoder_layers": 2, "decoder_layers": 2, "vocab_size": 60000}
PAIR |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4}
GROUPED = {**TEXT, "num_key_value_heads": 2}


def ids(length, token=5):
    return torch.full((1, length), token)


def image(size):
    return torch.ones(1, 3, size, size)


# Each model, with inputs of the sizes that the package documents for a model that is given none.
HUGGING_FACE = {
    "llama": (hf.LlamaForCausalLM, hf.LlamaConfig(**GROUPED), {"input_ids": ids(64)}),
    "gemma2": (hf.Gemma2ForCausalLM, hf.Gemma2Config(**GROUPED), {"input_ids": ids(64)}),
    "gpt2": (hf.GPT2LMHeadModel, hf.GPT2Config(n_layer=1), {"input_ids": ids(1024)}),
    "mixtral": (hf.MixtralForCausalLM, hf.MixtralConfig(**GROUPED), {"input_ids": ids(64)}),
    "mamba": (hf.MambaForCausalLM, hf.MambaConfig(**SMALL), {"input_ids": ids(128)}),
    "bert": (hf.BertForSequenceClassification, hf.BertConfig(**TEXT), {"input_ids": ids(64)}),
    "deberta": (hf.DebertaV2ForMaskedLM, hf.DebertaV2Config(**TEXT), {"input_ids": ids(64)}),
    "t5": (
        hf.T5ForConditionalGeneration,
        hf.T5Config(num_layers=1),
        {"input_ids": ids(128), "decoder_input_ids": ids(128)},
    ),
    "bart": (
        hf.BartForConditionalGeneration,
        hf.BartConfig(**PAIR),
        {"input_ids": ids(128), "decoder_input_ids": ids(128)},
    ),
    "whisper": (
        hf.WhisperForConditionalGeneration,
        hf.WhisperConfig(**PAIR),
        {"input_features": torch.ones(1, 80, 3000), "decoder_input_ids": ids(128)},
    ),
    "wav2vec2": (
        hf.Wav2Vec2ForCTC,
        hf.Wav2Vec2Config(**TEXT, conv_dim=[32] * 7),
        {"input_values": torch.ones(1, 160_000)},
    ),
    "vit": (hf.ViTForImageClassification, hf.ViTConfig(**VISION), {"pixel_values": image(64)}),
    "clip": (
        hf.CLIPModel,
        hf.CLIPConfig(text_config=TEXT, vision_config=VISION),
        {"input_ids": ids(64), "pixel_values": image(64)},
    ),
    # The image has 16 patches, and the text 128 more tokens.
    "llava": (
        hf.LlavaForConditionalGeneration,
        hf.LlavaConfig(
            text_config=hf.LlamaConfig(**GROUPED),
            vision_config=hf.CLIPVisionConfig(**VISION),
            image_token_index=9,
            vision_feature_layer=-1,
        ),
        {"input_ids": torch.cat([ids(16, 9), ids(128)], 1), "pixel_values": image(64)},
    ),
}
TIMM = [
    "resnet18",
    "tf_efficientnetv2_b0",
    "mobilenetv3_small_100",
    "convnext_atto",
    "vit_tiny_patch16_224",
    "swin_tiny_patch4_window7_224",
    "coatnet_nano_rw_224",
]


def torch_macs(model, *inputs, **named):
    with FlopCounterMode(display=False) as counter:
        model.eval().requires_grad_(False)(*inputs, **named)
    return counter.get_total_flops() / 2


def expect(result, parameters, macs):
    assert result["memory"]["parameters"] == parameters
    assert result["total"]["macs"] == pytest.approx(macs, rel=0.01)
    assert not result["warnings"]


@pytest.mark.parametrize("name", HUGGING_FACE)
def test_a_hugging_face_model_needs_no_inputs(name):
    kind, config, inputs = HUGGING_FACE[name]
    with torch.device("meta"):
        result = tpusim.run(kind(config))
    # PyTorch counts neither the CPU's fused attention nor a grouped matmul.
    plain = kind._from_config(config, attn_implementation="eager", experts_implementation="eager")
    expect(result, sum(each.numel() for each in plain.parameters()), torch_macs(plain, **inputs))


@pytest.mark.parametrize("name", TIMM)
def test_a_timm_model_runs_from_the_meta_device(name):
    with torch.device("meta"):
        model = timm.create_model(name)
        macs = torch_macs(model, torch.ones(2, 3, 224, 224))
    expect(tpusim.run(model, (2, 3, 224, 224)), sum(p.numel() for p in model.parameters()), macs)


def keras_text_model():
    inputs = {"words": keras.Input((32,), dtype="int32"), "extras": keras.Input((8,))}
    x = keras.layers.Embedding(500, 64)(inputs["words"])
    x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(4, 16)(x, x))
    x = keras.layers.Bidirectional(keras.layers.LSTM(32))(x)
    return keras.Model(inputs, keras.layers.Dense(3)(keras.ops.hstack([x, inputs["extras"]])))


KERAS = {
    "mobilenet": lambda: keras.applications.MobileNet((64, 64, 3), 0.25, weights=None),
    "text": keras_text_model,
}


@pytest.mark.parametrize("name", KERAS)
def test_a_keras_model_knows_its_inputs(name):
    model = KERAS[name]()
    x = jax.tree.map(lambda each: jnp.zeros((1, *each.shape[1:]), each.dtype), model.input)
    parameters = sum(math.prod(each.shape) for each in model.trainable_variables)
    expect(tpusim.run(model), parameters, count_macs(jax.make_jaxpr(model)(x).jaxpr))


class Mixer(nn.Module):
    @nn.compact
    def __call__(self, images):
        x = nn.Conv(64, (8, 8), 8)(images).reshape(len(images), -1, 64)
        for _ in range(2):
            across = nn.Dense(x.shape[1])(nn.gelu(nn.Dense(32)(nn.LayerNorm()(x).mT)))
            x = x + across.mT
            x = x + nn.Dense(64)(nn.gelu(nn.Dense(128)(nn.LayerNorm()(x))))
        return nn.Dense(10)(x.mean(1))


class Encoder(nnx.Module):
    def __init__(self, rngs):
        self.words = nnx.Embed(500, 64, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(4, 64, decode=False, rngs=rngs)
        self.norm = nnx.RMSNorm(64, rngs=rngs)

    def __call__(self, tokens):
        x = self.words(tokens)
        return self.words.attend(self.norm(x + self.attention(x)))


def test_a_linen_mixer():
    images = jnp.zeros((4, 32, 32, 3))
    variables = Mixer().init(jax.random.key(0), images)
    macs = count_macs(jax.make_jaxpr(Mixer().apply)(variables, images).jaxpr)
    expect(tpusim.run(Mixer(), images), sum(x.size for x in jax.tree.leaves(variables)), macs)


def test_an_nnx_encoder():
    model, tokens = Encoder(nnx.Rngs(0)), jnp.zeros((4, 32), "int32")
    parameters = sum(each.size for each in jax.tree.leaves(nnx.state(model, nnx.Param)))
    result = tpusim.run(model, tokens)
    expect(result, parameters, count_macs(jax.make_jaxpr(model)(tokens).jaxpr))
    assert any(name.startswith("attention/query") for name in result.layers["name"])
