"""PyTorch and Hugging Face models as they come."""

import collections
import dataclasses
import functools
import json
import math
import re
import subprocess

import pytest
import torch
import tpusim
import transformers as hf
from torch import distributions, nn

LLAMA = {"num_hidden_layers": 2, "hidden_size": 512, "intermediate_size": 1024}
LLAMA |= {"num_attention_heads": 8, "num_key_value_heads": 2, "vocab_size": 4096}


class Module(nn.Module):
    """Calls a function on itself and on its inputs."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def on_meta(kind, config):
    with torch.device("meta"):
        return kind(config)


def expect_near(found, expected):
    assert found["total"]["macs"] == expected["total"]["macs"]
    assert found["total"]["seconds"] == pytest.approx(expected["total"]["seconds"], rel=0.1)
    assert found["memory"]["peak_bytes"] == pytest.approx(expected["memory"]["peak_bytes"], rel=0.1)


def test_llama_3_8b_fine_tunes_as_the_bundled_trace_does():
    sizes = {"intermediate_size": 14336, "num_key_value_heads": 8, "vocab_size": 128256}
    model = on_meta(hf.LlamaForCausalLM, hf.LlamaConfig(**sizes))
    job = {"chip": "tpu-v6e", "train": True, "lora": 16}
    result = tpusim.run(model, **job)
    expect_near(result, tpusim.run("llama3-8b", **job))
    assert "model.layers.31.mlp.down_proj" in set(result.layers["name"])
    assert not result.layers["name"].str.contains(r"(?i)matmul_\d").any()


@pytest.mark.parametrize(
    "options",
    [
        {"seq": 4096, "attention": "flash"},
        {"phase": "decode", "seq": 2048, "batch": 16},
        {"train": True, "batch": 3, "chip": "v5e-4", "mesh": {"tp": 2, "fsdp": 2}},
    ],
)
def test_a_class_costs_what_its_config_does(options):
    config = hf.LlamaConfig(**LLAMA, max_position_embeddings=4096)
    model = on_meta(hf.LlamaForCausalLM, config).to(torch.bfloat16)
    expect_near(tpusim.run(model, **options), tpusim.run(config, **options))


def test_a_sliding_window_is_found_in_the_mask():
    config = hf.MistralConfig(**LLAMA, sliding_window=256)
    found, expected = (
        tpusim.run(model, seq=8192, attention="flash")["total"]["macs"]
        for model in (on_meta(hf.MistralForCausalLM, config), config)
    )
    assert found == expected


def test_inputs_may_be_keywords_a_mapping_or_positions():
    model = on_meta(hf.T5ForConditionalGeneration, hf.T5Config(num_layers=1))
    ids = torch.zeros(8, 32, dtype=torch.long)
    results = [
        tpusim.run(model, input_ids=ids, decoder_input_ids=((8, 32), "int64"), use_cache=False),
        tpusim.run(model, hf.BatchEncoding({"input_ids": ids, "decoder_input_ids": ids})),
        tpusim.run(model, ids, torch.ones_like(ids), ids),
        tpusim.run(model, batch=8, seq=32),
    ]
    assert len({result["total"]["macs"] for result in results}) == 1
    with pytest.raises(tpusim.Error, match="bach"):
        tpusim.run(model, bach=8)
    with pytest.raises(tpusim.Error, match="inputs fix all its sizes"):
        tpusim.run(model, ids, None, ids, seq=64)


def test_a_config_of_a_family_that_the_command_lacks_is_built(tmp_path):
    config = hf.MambaConfig(num_hidden_layers=1, hidden_size=64, vocab_size=100)
    config.save_pretrained(tmp_path)
    parameters = sum(each.numel() for each in hf.MambaForCausalLM(config).parameters())
    for model in (config, tmp_path):
        assert tpusim.run(model, seq=8)["memory"]["parameters"] == parameters
    assert tpusim.serving(config, prompt=4, generate=3)["serving"]
    # The command's refusal ends with the line of Python that runs the file.
    refusal = subprocess.run(["tpusim", "run", tmp_path], capture_output=True, text=True).stderr
    exec(refusal.splitlines()[-1].strip())


def test_buffers_are_not_trained_and_a_saved_file_says_so(tmp_path):
    model = Module(
        lambda self, x: self.head(self.body(x @ self.mixing + self.places(self.positions))),
        places=nn.Embedding(7, 16),
        body=nn.Linear(16, 16).requires_grad_(False),
        head=nn.Linear(16, 4),
    )
    model.register_buffer("mixing", torch.ones(16, 16))
    model.register_buffer("positions", torch.arange(7))
    tpusim.export(model.to("meta"), (2, 7, 16)).save(tmp_path / "m.onnx")
    words = ["tpusim", "run", tmp_path / "m.onnx", "--train", "--json"]
    memory = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["memory"]
    assert memory["parameters"] == 7 * 16 + 17 * 16 + 17 * 4
    assert memory["trainable_parameters"] == 7 * 16 + 17 * 4
    with pytest.raises(tpusim.Error, match="every parameter of Module is frozen"):
        tpusim.run(model.requires_grad_(False), (2, 7, 16), train=True)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_bag_is_one_gather_and_a_sparse_update_touches_only_its_rows(sparse):
    with torch.device("meta"):
        model = nn.Sequential(nn.EmbeddingBag(1_000_000, 128, sparse=sparse), nn.Linear(128, 1))
    result = tpusim.run(model, ((512, 20), "int64"), train=True, optimizer="adam")
    assert len(result.layers) < 30
    assert result["memory"]["trainable_parameters"] == 128_000_129
    # Adam writes the weights and two averages.
    written = 3 * 4 * 128 * (512 * 20 if sparse else 1_000_000)
    assert written <= result["phases"]["update"]["hbm_write_bytes"] < 2.1 * written


def test_a_loop_over_experts_is_traced_again_for_each_batch():
    def route(self, x):
        chosen, y = self.router(x).argmax(1), torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            y[chosen == number] = expert(x[chosen == number])
        return y

    experts = nn.ModuleList(nn.Linear(64, 64) for _ in range(4))
    model = Module(route, router=nn.Linear(64, 4), experts=experts)
    each = 64 * 4 + 64 * 64
    assert tpusim.run(model, (32, 64), batch=100)["total"]["macs"] == 100 * each
    swept = tpusim.sweep(model, (32, 64), axes={"batch": [40, 80]})
    assert list(swept.table["macs"]) == [40 * each, 80 * each]


def test_an_array_that_is_filled_step_by_step_is_written_once():
    def fill(self, x):
        y = x.new_empty(8, 64, 256)
        for step in range(64):
            y[:, step] = self.cell(x if step == 0 else y[:, step - 1])
        return y

    result = tpusim.run(Module(fill, cell=nn.Linear(256, 256)), (8, 256))
    assert result["total"]["macs"] == 64 * 8 * 256 * 256
    assert result["total"]["hbm_write_bytes"] <= 2 * 4 * 8 * 64 * 256


@pytest.mark.parametrize(("kind", "gates"), [(nn.LSTM, 4), (nn.GRU, 3), (nn.RNN, 1)])
def test_recurrent_layers_keep_their_batch_on_the_second_axis(kind, gates):
    model = kind(16, 32, num_layers=2, bidirectional=True)
    result = tpusim.run(model, (10, 3, 16), batch=5)
    assert result["total"]["macs"] == 10 * 5 * 2 * gates * 32 * ((16 + 32) + (64 + 32))
    assert result["memory"]["parameters"] == sum(each.numel() for each in model.parameters())


def test_tracing_leaves_the_model_and_its_inputs_as_they_were():
    def cache(self, x):
        self.calls += 1
        self.last = self.layer(x.mul_(2))
        return self.last

    model, x = Module(cache, layer=nn.Linear(4, 4)), torch.ones(2, 4)
    model.register_buffer("calls", torch.zeros(()))
    tpusim.run(model, x)
    assert model.training and model.calls == 0 and not hasattr(model, "last")
    assert torch.equal(x, torch.ones(2, 4))


def test_a_branch_on_unknown_values_is_stated():
    model = Module(lambda self, x: x if self.a(x).isnan().any() else self.a(x), a=nn.Linear(4, 4))
    with pytest.warns(UserWarning, match="taken to be False"):
        assert tpusim.run(model, (2, 4))["total"]["macs"] == 2 * 4 * 4


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda _, x: torch.fft.fft(x), "calls aten::_fft_r2c, which tpusim does not model; write"),
        (lambda _, x: x[x > 0], "needs the values of a tensor that depends on the weights"),
        (lambda _, x: x.view(5, 5), "cannot be traced on these inputs: shape '[5, 5]' is invalid"),
    ],
)
def test_a_failure_names_the_layer_and_its_line(function, cause):
    model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(Module(function)))
    with pytest.raises(tpusim.Error) as raised:
        tpusim.run(model, (2, 4))
    place = r"the layer 1\.0, a Module, \(test_torch\.py:\d+\) "
    assert re.match(place + re.escape(cause), str(raised.value))


@pytest.mark.parametrize("has_end", [False, True])
@pytest.mark.parametrize("has_dense", [False, True])
def test_a_bag_with_offsets_looks_up_more_rows_at_a_larger_batch(has_dense, has_end):
    def inputs(batch):
        bags = torch.zeros(10 * batch, dtype=torch.long), torch.arange(batch + has_end) * 10
        return [(batch, 64), *bags] if has_dense else bags

    bag = nn.EmbeddingBag(1000, 64, include_last_offset=has_end)
    model = Module(lambda m, *x: m.top(sum(x[:-2], m.bag(*x[-2:]))), bag=bag, top=nn.Linear(64, 8))
    assert tpusim.run(model, *inputs(16))["batch"] == 16
    scaled = tpusim.run(model, *inputs(16), batch=400)
    assert (scaled["batch"], scaled["total"]["macs"]) == (400, 400 * 64 * 8)
    assert scaled.layers["shapes"].str.contains("4000x64").any()
    assert scaled["total"] == tpusim.run(model, *inputs(400))["total"]


def test_a_stored_triangle_is_a_causal_mask():
    def by_hand(self, x):
        scores = (x @ x.mT).masked_fill(self.mask[:, :, :1024, :1024] == 0, -math.inf)
        return scores.softmax(-1) @ x

    stored = Module(by_hand)
    stored.register_buffer("mask", torch.ones(2048, 2048).tril().view(1, 1, 2048, 2048))
    attend = functools.partial(nn.functional.scaled_dot_product_attention, is_causal=True)
    found, expected = (
        tpusim.run(model, (2, 4, 1024, 64), attention="flash")["total"]["macs"]
        for model in (stored, Module(lambda _, x: attend(x, x, x)))
    )
    assert found == expected < 2 * 2 * 4 * 1024 * 1024 * 64


def test_a_model_that_differs_from_its_config_is_served_as_it_is():
    model = on_meta(hf.LlamaForCausalLM, hf.LlamaConfig(**LLAMA))
    for _ in range(2):
        memory = tpusim.serving(model, prompt=4, generate=2)["memory"]
        assert memory["parameters"] == model.num_parameters()
        model.model.layers = model.model.layers[:1]


def test_only_a_models_own_keywords_reach_it():
    model = on_meta(hf.LlamaForCausalLM, hf.LlamaConfig(**LLAMA))
    assert tpusim.run(model, input_ids=((2, 8), "int64"), output_hidden_states=True)["batch"] == 2
    with pytest.raises(tpusim.Error, match="give seq= to run or fit"):
        tpusim.export(model, seq=128)
    with pytest.raises(tpusim.Error, match="no argument 'nonsense'"):
        tpusim.export(model, nonsense=3)


def test_tracing_leaves_caches_data_configs_and_random_numbers_as_they_were():
    table = functools.cache(lambda size: torch.arange(size).cos())

    def forward(self, x):
        self.average.data = self.average.data + 1
        self.scale.data = self.scale.data.clamp(0, 1)
        self.config.problem_type = "regression"
        self.history.append(self.layer(x + torch.randn_like(x)) * table(4) * self.scale)
        return self.history[-1]

    model = Module(forward, layer=nn.Linear(4, 4))
    model.history, model.config, model.scale = [], hf.BertConfig(), nn.Parameter(torch.tensor(9.0))
    model.register_buffer("average", torch.zeros(()))
    state = torch.get_rng_state()
    tpusim.run(model, (2, 4))
    assert (model.history, model.config.problem_type) == ([], None)
    assert (model.scale, model.average) == (9, 0)
    assert torch.equal(torch.get_rng_state(), state)
    model(torch.ones(2, 4)).sum().backward()


@pytest.mark.parametrize(
    "kind", [collections.namedtuple("Batch", "x"), dataclasses.make_dataclass("Batch", ["x"])]
)
def test_a_record_of_inputs_is_copied_and_takes_the_batch(kind):
    model = Module(lambda self, batch: self.layer(batch.x.mul_(2)), layer=nn.Linear(4, 4))
    batch = kind(torch.ones(2, 4))
    assert tpusim.run(model, batch, batch=6)["total"]["macs"] == 6 * 4 * 4
    assert torch.equal(batch.x, torch.ones(2, 4))


def test_a_mapping_that_is_not_the_models_keywords_stays_one_argument():
    class Model(nn.Linear):
        def forward(self, x):
            return super().forward(x["x"]) + x["y"]

    assert tpusim.run(Model(4, 8), {"x": (2, 4), "y": (2, 8)})["total"]["macs"] == 2 * 4 * 8


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "wrap",
    [
        torch.jit.trace,
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, _: model.forward,
    ],
)
def test_a_traced_or_exported_module_and_a_method_run(wrap):
    x = torch.ones(2, 4)
    result = tpusim.run(wrap(nn.Sequential(nn.Linear(4, 8)), x), x, train=True)
    assert (result["total"]["macs"], result["memory"]["parameters"]) == (2 * 2 * 4 * 8, 5 * 8)


def packed(self, x):
    rows = nn.utils.rnn.pack_padded_sequence(x.view(2, 4, 4), torch.tensor([2, 4]), True, False)
    return nn.utils.rnn.pad_packed_sequence(self.gru(rows)[0])[0]


@pytest.mark.parametrize(
    ("function", "macs"),
    [
        (lambda m, x: distributions.Normal(m.a(x), 1.0).rsample(), 2 * 16 * 16),
        (lambda m, x: distributions.Categorical(logits=m.a(x)).sample(), 2 * 16 * 16),
        (lambda m, x: torch.cdist(m.a(x), m.table.weight), 2 * 16 * (16 + 10)),
        (lambda m, x: m.both(x, x), 2 * 3 * 16 * (16 + 1)),
        (lambda m, x: m.a(m.table(x.long())), 2 * 16 * 16 * 16),
        (packed, (2 + 4) * 3 * 8 * (4 + 8)),
    ],
)
def test_less_common_layers_have_their_products(function, macs):
    layers = {"both": nn.Bilinear(16, 16, 3), "table": nn.Embedding(10, 16, max_norm=1.0)}
    model = Module(function, a=nn.Linear(16, 16), gru=nn.GRU(4, 8), **layers)
    assert tpusim.run(model, (2, 16))["total"]["macs"] == macs


def test_an_operator_without_a_rule_on_the_inputs_is_stated():
    model = Module(lambda self, x: self.a(torch.fft.fft(x).abs()), a=nn.Linear(4, 4))
    with pytest.warns(UserWarning, match="_fft_r2c is not modelled"):
        tpusim.run(model, (2, 4))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("change", "x", "cause"),
    [
        (torch.ao.quantization.quantize_dynamic, (2, 4), "calls quantized::linear_dynamic"),
        (lambda m: torch.jit.freeze(torch.jit.script(m)), (2, 4), "made the weights constants"),
        (lambda m: m, torch.eye(4).to_sparse(), "sparse tensor"),
        (lambda m: m, ((2, 4), "integer"), "no type 'integer'"),
    ],
)
def test_what_has_no_right_figure_is_refused(change, x, cause):
    with pytest.raises(tpusim.Error, match=cause):
        tpusim.run(change(nn.Sequential(nn.Linear(4, 4)).eval()), x)
