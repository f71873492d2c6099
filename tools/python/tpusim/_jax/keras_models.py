"""Keras 3 models, on the JAX backend."""

import warnings
from collections.abc import Mapping
from typing import Any

import jax
import keras

from .._core import Error
from .._inputs import Inputs, Request
from .._workload import Model, Workload, training_comments
from .lowering import explaining
from .models import abstract_inputs, batch_norm, lower_model, replaced

# The simulator's optimizers, by how many averages of each weight they keep.
_OPTIMIZERS = ("sgd", "momentum", "adam")


def _own_inputs(model: Any) -> Inputs:
    """The inputs that the model was built with, in their list or mapping."""
    own = getattr(getattr(model, "_functional", model), "input", None)
    if any(None in each.shape[1:] for each in keras.tree.flatten(own)):
        raise Error("the model takes inputs of any size; give a shape after it")
    return Inputs([jax.tree.map(lambda each: (tuple(each.shape), str(each.dtype)), own)])


def _training_options(model: Any) -> dict[str, Any]:
    """What `compile` was given."""
    optimizer = getattr(model, "optimizer", None)
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    if optimizer is None:
        return {}
    steps = optimizer.gradient_accumulation_steps
    settings = {**optimizer.get_config(), "gradient_accumulation_steps": None}
    probe = type(optimizer).from_config(settings)
    weights = keras.Variable(keras.ops.zeros((2, 2)), name="weights")
    probe.build([weights])
    averages = sum(each.shape == weights.shape for each in probe.variables)
    name = _OPTIMIZERS[min(averages, 2)]
    if averages > 2 or not isinstance(optimizer, keras.optimizers.SGD | keras.optimizers.Adam):
        warnings.warn(f"{type(optimizer).__name__} is costed as {name}", stacklevel=2)
    return {"optimizer": name, **({"accumulate": steps} if steps else {})}


def _variables(model: Any) -> tuple[dict[int, str], list[dict[str, Any]]]:
    """Each variable's name, and the parameters, the frozen ones and the constants by their names.

    What a layer never trains is a constant, such as a running mean, unless it is quantized weights.
    """
    constants = {
        id(each)
        for layer in model._flatten_layers()
        for each in layer._non_trainable_variables
        if not layer.quantization_mode
    }
    weights = {id(each) for each in model.weights} - constants
    trainable = {id(each) for each in model.trainable_variables}
    names: dict[int, str] = {}
    groups: list[dict[str, Any]] = [{}, {}, {}]
    for each in model.trainable_variables + model.non_trainable_variables:
        is_taken = any(each.path in group for group in groups)
        name = names[id(each)] = f"{each.path}_{len(names)}" if is_taken else each.path
        kind = 0 if id(each) in trainable else (1 if id(each) in weights else 2)
        groups[kind][name] = jax.ShapeDtypeStruct(tuple(each.shape), each.dtype)
    return names, groups


def _augments(layer: Any) -> bool:
    """Whether the layer changes the examples at random, which it does only in training."""
    is_keras = any(".preprocessing." in kind.__module__ for kind in type(layer).__mro__)
    return is_keras and bool(layer._seed_generators)


def _batch_norm(original: Any, layer: Any, x: Any, *rest: Any, **keywords: Any) -> Any:
    # A frozen one uses its running statistics in training too, so it stays plain arithmetic.
    if not layer.trainable:
        return original(layer, x, *rest, **keywords)
    vectors = (layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance)
    return batch_norm(x, layer.axis, *(None if v is None else v.value for v in vectors))


def describe(model: Any, inputs: Inputs, varies: bool) -> Model:
    if keras.backend.backend() != "jax":
        raise Error(
            f"Keras is using {keras.backend.backend()}, and only its JAX backend can be read; set "
            "os.environ['KERAS_BACKEND'] = 'jax' before importing keras"
        )
    knows_inputs = not inputs and getattr(model, "inputs", None)
    given = abstract_inputs(_own_inputs(model) if knows_inputs else inputs)
    if not model.built:
        with explaining(model.name):
            positional, named = jax.tree.map(
                lambda x: keras.KerasTensor(x.shape, str(x.dtype)) if hasattr(x, "shape") else x,
                (given.positional, given.named),
            )
            model(*positional, **named)
    names, variables = _variables(model)
    header = training_comments(_training_options(model))

    def forward(values: Mapping[str, Any], own: Inputs) -> Any:
        state = [(each, values[names[id(each)]]) for each in model.variables if id(each) in names]
        with keras.StatelessScope(state):
            return model(*own.positional, **own.named)

    def trace(request: Request) -> Workload:
        def call(original: Any, layer: Any, *arguments: Any, **keywords: Any) -> Any:
            mode = {"training": request.training} if _augments(layer) else {}
            return original(layer, *arguments, **keywords | mode)

        with (
            replaced(keras.layers.BatchNormalization, "call", _batch_norm),
            replaced(keras.layers.Layer, "__call__", call),
        ):
            return lower_model(model.name, forward, variables, given, request, varies, header)

    return Model(trace, differs_in_training=any(map(_augments, model._flatten_layers())))
