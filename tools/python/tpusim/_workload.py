"""A framework's model as a file that the simulator reads."""

from __future__ import annotations

import os
import re
import shutil
import stat
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._core import Error


@dataclass(frozen=True)
class Shaped:
    """An input of which only the shape and the type are given."""

    shape: tuple[int, ...]
    dtype: str


def as_shaped(value: Any) -> Shaped | None:
    """(8, 128) is of float32, and ((8, 128), "int32") has its own type. None counts as 1."""
    if not isinstance(value, tuple) or not value:
        return None
    if len(value) == 2 and isinstance(value[1], str) and (sized := as_shaped(value[0])):
        return Shaped(sized.shape, value[1])
    if all(size is None or type(size) is int for size in value):
        return Shaped(tuple(1 if size is None else size for size in value), "float32")
    return None


class Workload:
    """A model that has been traced once, and can be simulated many times."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._trainable: Sequence[str] | None = None

    @classmethod
    def of(cls, name: str, content: bytes, trainable: Sequence[str] | None = None) -> Workload:
        """In a temporary file. `trainable` names the parameters to train, if not all."""
        folder = tempfile.mkdtemp(prefix="tpusim-")
        workload = cls(os.path.join(folder, re.sub(r"[^\w.-]", "_", name)))
        weakref.finalize(workload, shutil.rmtree, folder, ignore_errors=True)
        Path(workload.path).write_bytes(content)
        workload._trainable = trainable
        return workload

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file for the `tpusim` command: .onnx from PyTorch, and otherwise .mlir."""
        # Opening the file is no check, since root may write to any file.
        if os.path.isfile(path) and not os.stat(path).st_mode & stat.S_IWUSR:
            raise Error(
                f"{os.fspath(path)}: the file is read-only; "
                "choose another path, or make it writable with chmod u+w"
            )
        shutil.copyfile(self.path, path)

    def with_options(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """The options, and what the file cannot say of the model."""
        if self._trainable is None or not options.get("train") or options.get("lora"):
            return options
        if not self._trainable and "trainable" not in options:
            raise Error("every parameter is frozen; unfreeze some, or leave train=True out")
        return {"trainable": list(self._trainable), **options}


def _framework(model: Any) -> str:
    """By the model's classes, so that no other framework is imported."""
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    return next((name for name in ("keras", "flax", "torch") if name in packages), "jax")


def export(model: Any, /, *inputs: Any, batched: Sequence[int] | None = None) -> Workload:
    """Traces a JAX function, a Flax or Keras model or a torch.nn.Module on inputs like these.

    `batched` lists the arguments of a function whose first axis is the batch, which may then vary.
    """
    framework = _framework(model)
    if not callable(model) and not hasattr(model, "as_text"):
        raise Error(f"{type(model).__name__} is not a model; give a name, a file or a model")
    try:
        if framework == "torch":
            from ._from_torch import export_module

            return export_module(model, inputs)
        from . import _from_jax

        if framework == "keras":
            return _from_jax.export_keras(model, inputs)
        if framework == "flax":
            return _from_jax.export_flax(model, inputs)
        return _from_jax.export_function(model, inputs, batched)
    except Error:
        raise
    except ImportError as error:
        package = (error.name or framework).partition(".")[0]
        raise Error(f"reading this model needs {package}; pip install {package}") from error
    except Exception as error:
        raise Error(f"the model cannot be traced on these inputs: {error}") from error


def _trailing_batch(inputs: Sequence[Any]) -> list[int]:
    """The last argument, and the arrays just before it that have as many rows."""
    rows = [tuple(getattr(as_shaped(each) or each, "shape", ()))[:1] for each in inputs]
    first = len(inputs) - 1
    while first > 0 and rows[first] and rows[first - 1] == rows[first]:
        first -= 1
    return list(range(max(first, 0), len(inputs)))


def as_workload(model: Any, inputs: Sequence[Any], any_batch: bool) -> Workload:
    if not isinstance(model, str | os.PathLike | Workload):
        return export(model, *inputs, batched=_trailing_batch(inputs) if any_batch else None)
    if inputs:
        raise Error("a name or a file has its own inputs; leave them out, and use batch= or dim=")
    return model if isinstance(model, Workload) else Workload(os.fspath(model))
