import keras
import pytest
import torch
import torchvision
import tpusim
from torch import nn


@pytest.fixture(scope="module")
def resnets():
    with torch.device("meta"):
        from_torch = tpusim.export(torchvision.models.resnet50(), (2, 3, 224, 224))
    return tpusim.export(keras.applications.ResNet50(weights=None)), from_torch


@pytest.mark.parametrize(
    "options",
    [
        {"batch": 8, "precision": "bfloat16"},
        {"batch": 32, "train": True, "precision": "mixed_bfloat16"},
    ],
)
def test_resnet50_is_the_same_from_keras_pytorch_and_the_trace(resnets, options):
    trace = tpusim.run("resnet50", **options)
    for workload in resnets:
        result = tpusim.run(workload, **options)
        assert result["total"]["seconds"] == pytest.approx(trace["total"]["seconds"], rel=0.15)
        norms = result.layers["members"].explode().str.endswith("/moments").sum()
        assert norms == (53 if "train" in options else 0)


def test_frozen_parameters_stay_frozen():
    layers = [keras.layers.Dense(64, trainable=False), keras.layers.Dense(10)]
    module = nn.Sequential(nn.Linear(32, 64).requires_grad_(False), nn.Linear(64, 10))
    for model in (keras.Sequential(layers), module):
        result = tpusim.run(model, (8, 32), train=True)
        assert result["memory"]["parameters"] == 33 * 64 + 65 * 10
        assert result["memory"]["trainable_parameters"] == 65 * 10
        assert result["phases"]["backward"]["macs"] == 8 * 64 * 10
    assert module.training


@pytest.mark.parametrize(
    ("optimizer", "name"),
    [
        (keras.optimizers.SGD(), "sgd"),
        (keras.optimizers.SGD(momentum=0.9), "momentum"),
        (keras.optimizers.LossScaleOptimizer(keras.optimizers.AdamW()), "adam"),
    ],
)
def test_keras_trains_with_the_optimizer_that_it_was_compiled_with(optimizer, name):
    model = keras.Sequential([keras.Input((256,)), keras.layers.Dense(128)])
    model.compile(optimizer, "mse")
    assert tpusim.run(model, train=True)["setup"]["optimizer"] == name
    assert tpusim.run(model, train=True, optimizer="sgd")["setup"]["optimizer"] == "sgd"


def test_keras_augments_its_images_only_in_training():
    def seconds(layers, **options):
        head = [keras.layers.Conv2D(8, 3), keras.layers.GlobalAveragePooling2D()]
        model = keras.Sequential([keras.Input((64, 64, 3)), *layers, *head])
        return tpusim.run(model, batch=16, **options)["total"]["seconds"]

    assert seconds([keras.layers.RandomRotation(0.1)]) == seconds([])
    assert seconds([keras.layers.RandomRotation(0.1)], train=True) > 1.2 * seconds([], train=True)


def test_running_statistics_are_no_parameters_at_a_symbolic_batch_either():
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(16)])
    model.add(keras.layers.BatchNormalization())
    for each in (model, tpusim.export(model)):
        assert tpusim.run(each)["memory"]["parameters"] == 9 * 16 + 2 * 16


def test_a_quantized_keras_model_keeps_its_parameters():
    model = keras.Sequential([keras.Input((512,)), keras.layers.Dense(1024)])
    model.quantize("int8")
    assert tpusim.run(model)["memory"]["parameters"] == model.count_params()


def test_a_sweep_and_a_comparison_take_models():
    small, large = (
        keras.Sequential([keras.Input((256,)), keras.layers.Dense(n)]) for n in (8, 512)
    )
    assert list(tpusim.sweep(small, axes={"batch": [1, 4]}).table["macs"]) == [2048, 8192]
    assert len(tpusim.compare(small, large, batch=4).layers) > 0


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2), (2, 4, 17)),
        (nn.Conv2d(4, 6, (3, 2), padding=1, groups=2), (2, 4, 7, 5)),
        (
            nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
            (2, 4, 5, 3),
        ),
        (nn.Conv3d(2, 3, 2, bias=False), (1, 2, 4, 4, 4)),
        (nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), (2, 5, 16)),
        (nn.LSTM(8, 8), (3, 2, 8)),
    ],
)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_model_on_the_chip_is_off_by_the_rounding_of_its_type(module, shape, mode):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    module.eval()

    def error(**options):
        with mode(), tpusim.arithmetic(module, chip="tpu-v6e", **options) as errors:
            y = module(x)[0]
        exact = module(x)[0].detach()
        return float((y - exact).norm() / exact.norm()), errors.layers["relative_error"].max()

    # bfloat16 keeps 8 bits and fp8 4, and six passes keep all of a float32.
    assert max(error(precision="float32", matmul_precision="highest")) < 1e-5
    assert all(2**-14 < each < 2**-7 for each in error(precision="bfloat16"))
    assert all(2**-9 < each < 2**-3 for each in error(precision="fp8"))


def test_every_product_of_a_model_is_counted_under_its_layer():
    model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    with torch.no_grad(), tpusim.arithmetic(model) as errors:
        model(torch.randn(2, 5, 16))
    assert dict(zip(errors.layers["name"], errors.layers["macs"], strict=True)) == {
        "self_attn": 10 * 16 * 64 + 2 * 2 * 5 * 5 * 16,
        "linear1": 10 * 16 * 32,
        "linear2": 10 * 16 * 32,
    }


def test_keras_trains_up_to_a_stop_gradient_and_beside_a_prediction():
    x, head = keras.Input((64,)), keras.layers.Dense(10)
    logits = head(keras.ops.stop_gradient(keras.layers.Dense(128)(x)))
    result = tpusim.run(keras.Model(x, [logits, keras.ops.argmax(logits, -1)]), train=True)
    assert result["memory"]["trainable_parameters"] == head.count_params()


def test_what_compile_was_given_holds_for_a_saved_file_and_an_axis(tmp_path):
    model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(10)])
    model.compile(keras.optimizers.Adam(gradient_accumulation_steps=4), "mse")
    tpusim.export(model).save(tmp_path / "m.mlir")
    saved = tpusim.run(tmp_path / "m.mlir", batch=8, train=True)
    assert (saved["setup"]["optimizer"], saved["total"]["macs"]) == ("adam", 4 * 2 * 8 * 64 * 10)
    swept = tpusim.sweep(model, axes={"train": [True]}, batch=8)
    assert list(swept.table["cycles"]) == [saved["total"]["cycles"]]
    with pytest.warns(UserWarning, match="only some points train"):
        tpusim.sweep(model, axes={"train": [False, True]})
