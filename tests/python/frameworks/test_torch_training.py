"""A step that the simulator derives from a PyTorch model trains what PyTorch's own would."""

import pytest
import torch
import tpusim
from test_torch import Module
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode


def two_parts(function):
    body = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64))
    return Module(function, body=body, head=nn.Linear(64, 64))


def in_mode(mode):
    def forward(self, x):
        with mode():
            features = self.body(x)
        return self.head(features.clone())

    return forward


class Rounded(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.round()

    @staticmethod
    def backward(_, gradient):
        return gradient


def clamps_its_weights(self, x):
    self.head.weight.data = self.head.weight.data.clamp(-1, 1)
    with torch.no_grad():
        self.head.bias.clamp_(-1, 1)
    return self.head(self.body(x))


FORWARDS = {
    "no_grad": in_mode(torch.no_grad),
    "inference_mode": in_mode(torch.inference_mode),
    "detach": lambda m, x: m.head(m.body(x).detach()),
    "detach_in_place": lambda m, x: m.head(m.body(x).detach_()),
    "data": lambda m, x: m.head(m.body(x).data),
    "distillation": lambda m, x: functional.mse_loss(m.head(x), m.body(x).detach()),
    "shared_teacher": lambda m, x: m.head(m.body(x)) * m.body(x.flip(0)).detach(),
    "straight_through": lambda m, x: (h := m.body(x)) + (m.head(h) - h).detach(),
    "own_function": lambda m, x: m.head(Rounded.apply(m.body(x))),
    "clamped_weights": clamps_its_weights,
    "prediction": lambda m, x: (h := m.body(x), h.argmax(-1)),
    "accuracy": lambda m, x: (h := m.body(x), (h.argmax(-1) == 3).float().mean()),
    "two_heads": lambda m, x: (h := m.body(x), h.argmax(-1), m.head(x)),
    "loss_and_logits": lambda m, x: (h := m.body(x), h.square().mean()),
}


@pytest.mark.parametrize("name", FORWARDS)
def test_a_step_has_pytorchs_gradients_and_macs(name):
    model, x = two_parts(FORWARDS[name]), torch.randn(8, 64)
    result, twice = (tpusim.run(model, x, train=True, accumulate=steps) for steps in (1, 2))
    with FlopCounterMode(display=False) as counter:
        sum(each.sum() for each in tree_leaves(model(x)) if each.requires_grad).backward()
    trained = sum(each.numel() for each in model.parameters() if each.grad is not None)
    assert result["total"]["macs"] == counter.get_total_flops() // 2
    assert result["memory"]["trainable_parameters"] == trained
    assert twice["memory"]["trainable_parameters"] == trained


def test_detach_costs_nothing_in_inference():
    plain, detached = (
        tpusim.run(two_parts(function), (8, 64))["total"]["cycles"]
        for function in (lambda m, x: m.head(m.body(x)), FORWARDS["detach"])
    )
    assert detached == plain


def test_a_model_whose_results_are_all_detached_is_refused():
    with pytest.raises(tpusim.Error, match="no result of Module has a gradient"):
        tpusim.run(two_parts(torch.no_grad()(lambda m, x: m.body(x))), (8, 64), train=True)


def test_autocast_keeps_the_weights_and_their_state_in_float32():
    model = two_parts(torch.autocast("cpu", torch.bfloat16)(lambda m, x: m.head(m.body(x))))
    result = tpusim.run(model, (8, 64), train=True)
    assert result["setup"]["precision"] == "mixed_bfloat16"
    stored = sum(each.nbytes for each in model.parameters())
    assert result["memory"]["by_category"]["weights"] >= stored


@pytest.mark.parametrize(("is_frozen", "moments"), [(False, 1), (True, 0)])
def test_a_frozen_batch_norm_in_eval_mode_keeps_its_statistics(is_frozen, moments):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3)).eval()
    model[1].requires_grad_(not is_frozen)
    result = tpusim.run(model, (4, 3, 16, 16), train=True)
    assert result.layers["members"].explode().str.endswith("/moments").sum() == moments
    assert result["memory"]["parameters"] == sum(each.numel() for each in model.parameters())


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_models_own_checkpoints_are_pointed_out(use_reentrant):
    model = two_parts(lambda m, x: checkpoint(m.body, m.head(x), use_reentrant=use_reentrant))
    with pytest.warns(UserWarning, match='give checkpoint="full"'):
        memory = tpusim.run(model, (8, 64), train=True)["memory"]
    assert memory["trainable_parameters"] == sum(each.numel() for each in model.parameters())
