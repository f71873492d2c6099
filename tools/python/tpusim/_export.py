"""Turns whatever a command is given into a workload."""

import contextlib
import inspect
import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from . import _core
from ._core import Error
from ._inputs import Inputs, Request, holds_array
from ._options import keywords
from ._workload import Model, TracedModel, Workload

# The keywords of the commands, other than the options of a run.
_OWN_KEYWORDS = {"chip", "set", "limits", "output", "advise", "timeline", "prompt", "generate"}
# Hugging Face's models take these through their **kwargs.
_HUGGING_FACE_KEYWORDS = {
    "output_attentions", "output_hidden_states", "output_router_logits", "return_dict", "use_cache",
}  # fmt: skip


def _framework(model: Any) -> str:
    """Goes by the model's classes, so that no other framework is imported."""
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    if inspect.ismethod(model) and _framework(model.__self__) == "torch":
        return "torch"
    known = ("keras", "flax", "torch", "transformers")
    return next((name for name in known if name in packages), "jax")


def _is_option(name: str) -> bool:
    return name in _OWN_KEYWORDS or _core.is_option(name.replace("_", "-"))


def _is_hugging_face(model: Any) -> bool:
    return hasattr(getattr(model, "config", model), "to_json_string")


def _parameters(model: Any) -> Mapping[str, inspect.Parameter]:
    with contextlib.suppress(TypeError, ValueError):
        method = getattr(model, "forward", None) or getattr(model, "call", model)
        return inspect.signature(method).parameters
    return {}


def _keywords_of(model: Any) -> set[str]:
    return {*_parameters(model), *(_HUGGING_FACE_KEYWORDS if _is_hugging_face(model) else ())}


def split_keywords(
    model: Any, positional: Sequence[Any], given: Mapping[str, Any]
) -> tuple[Inputs, dict[str, Any]]:
    """A keyword is an input if it holds an array, or if the model takes it and no command does."""
    if isinstance(model, str | os.PathLike | Workload):
        return Inputs(positional), dict(given)
    taken = _keywords_of(model)
    named = {
        name: value
        for name, value in given.items()
        if (name not in _OWN_KEYWORDS and holds_array(value))
        or (name in taken and not _is_option(name))
    }
    for name, each in list(_parameters(model).items())[len(positional) :] if positional else []:
        is_needed = each.default is each.empty and each.kind < each.VAR_KEYWORD
        if is_needed and name not in named and _is_option(name):
            raise Error(
                f"the model needs its own argument '{name}', which is also an option of tpusim; "
                f"give the model's by position, or as in tpusim.export(model, x, {name}=False)"
            )
    options = {name: value for name, value in given.items() if name not in named}
    return Inputs(positional, named), options


def _describe(
    model: Any, inputs: Inputs, varies: bool, batched: Sequence[int] | None, names: Sequence[str]
) -> Model:
    framework = _framework(model)
    if framework == "transformers" or isinstance(model, Path):
        from ._torch import hugging_face

        model, framework = hugging_face.build(model), "torch"
    if not callable(model) and not hasattr(model, "as_text"):
        raise Error(f"{type(model).__name__} is not a model; give a name, a file or a model")
    if framework == "torch":
        from ._torch import hugging_face, modules

        if not inputs.positional and not holds_array(inputs.named) and hugging_face.is_in(model):
            return hugging_face.describe(model, inputs.named)
        return modules.describe(model, inputs)
    if framework == "keras":
        from ._jax import keras_models

        return keras_models.describe(model, inputs, varies)
    if framework == "flax" and not hasattr(model, "lower"):
        from ._jax import flax_models

        return flax_models.describe(model, inputs, varies)
    from ._jax import functions

    return functions.describe(model, inputs, batched if varies else (), names)


def _trace(
    model: Any,
    inputs: Inputs,
    first: Request,
    varies: bool,
    batched: Sequence[int] | None = None,
    names: Sequence[str] = (),
) -> Workload:
    """A function's examples are its arguments at the positions `batched`, or else those that the
    reader finds, given the `names` of `inputs=`."""
    try:
        return TracedModel(_describe(model, inputs, varies, batched, names), first)
    except ImportError as error:
        package = (error.name or _framework(model)).partition(".")[0]
        raise Error(f"reading this model needs {package}; pip install {package}") from error


def _config_file(model: Any, inputs: Inputs, wrapped: bool = False) -> Workload | None:
    """The file of a config whose model the command knows or, if `wrapped`, its language model."""
    if inputs or not hasattr(model, "to_json_string"):
        return None
    if not wrapped and model.get_text_config() is not model:
        return None
    workload = Workload.of(f"{model.model_type}.json", model.to_json_string(False).encode())
    return workload if _core.knows_family(workload.path) else None


def export(
    model: Any, /, *inputs: Any, batched: Sequence[int] | None = None, **named: Any
) -> Workload:
    """Traces a JAX function, or a Flax, Keras, PyTorch or Hugging Face model, on inputs like these.

    `batched` lists the arguments of a function whose first axis is the batch, which may then vary.
    """
    taken = _keywords_of(model)
    for name, value in named.items():
        if name in taken or holds_array(value):
            continue
        if _is_option(name):
            raise Error(f"export takes only the model's inputs; give {name}= to run or fit instead")
        if _is_hugging_face(model):
            raise Error(f"the model has no argument '{name}'; leave it out")
    given = Inputs(inputs, named)
    return _config_file(model, given) or _trace(model, given, Request(), True, batched or ())


def _first_request(options: Mapping[str, Any]) -> Request:
    """The sizes that the command will most likely ask for, which saves tracing at any others."""
    sizes = {name: options.get(name) for name in ("batch", "seq", "image_size")}
    whole: dict[str, Any] = {name: size for name, size in sizes.items() if type(size) is int}
    return Request(
        **whole, decode=options.get("phase") == "decode", training=bool(options.get("train"))
    )


def as_workload(
    model: Any, inputs: Inputs, options: Mapping[str, Any], varies: bool, wrapped: bool = False
) -> Workload:
    """`varies` says whether the command may change the batch, and `wrapped` whether the language
    model within a config will do."""
    if isinstance(model, str | os.PathLike | Workload):
        if inputs:
            raise Error(
                "a name or a file has its own inputs; leave them out, and use batch= or dim="
            )
        if isinstance(model, Workload):
            return model
        config = Path(model, "config.json") if os.path.isdir(model) else Path(model)
        may_build = config.suffix == ".json" and config.is_file() and find_spec("transformers")
        if not may_build or _core.knows_family(str(config)):
            return Workload(os.fspath(model))
        model = config
    names = [str(value) for _, value in keywords({"inputs": options.get("inputs")})]
    names = [name for each in names for name in each.split(",")]
    return _config_file(model, inputs, wrapped) or _trace(
        model, inputs, _first_request(options), varies, names=names
    )
