"""The files that the simulator reads, and a model that can write them."""

import dataclasses
import itertools
import json
import os
import re
import shutil
import stat
import tempfile
import warnings
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._core import Error
from ._inputs import Request

Tracer = Callable[[str], tuple[str, str]]
_PREFIX = "tpusim-model-"
_TRAINING_OPTION = "// tpusim.training_option: "


def without_temporary_folders(message: str) -> str:
    folder = re.escape(os.path.join(tempfile.gettempdir(), _PREFIX))
    return re.sub(rf"{folder}\w+/", "", message)


def training_comments(options: Mapping[str, Any]) -> str:
    """The lines that keep a model's own options of training at the top of an XLA program."""
    return "".join(f"{_TRAINING_OPTION}{name}={value}\n" for name, value in options.items())


def _training_options(path: str) -> dict[str, str]:
    if not path.endswith(".mlir") or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return {}
    with open(path, encoding="utf-8", errors="replace") as file:
        lines = itertools.takewhile(lambda line: line.startswith(_TRAINING_OPTION), file)
        return dict(
            line.removeprefix(_TRAINING_OPTION).strip().partition("=")[::2] for line in lines
        )


class Workload:
    """A model that has been traced, and can be simulated many times."""

    def __init__(self, path: str) -> None:
        self.path = path
        # The model recomputes some of its activations in training, which its file cannot say.
        self.has_checkpoints = False

    @staticmethod
    def of(name: str, content: bytes) -> "Workload":
        """Keeps the content in a temporary file."""
        folder = tempfile.mkdtemp(prefix=_PREFIX)
        workload = Workload(os.path.join(folder, re.sub(r"[^\w.-]", "_", name)))
        weakref.finalize(workload, shutil.rmtree, folder, ignore_errors=True)
        Path(workload.path).write_bytes(content)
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

    def prepare(self, options: Mapping[str, Any]) -> tuple[Mapping[str, Any], Tracer | None]:
        """The options with the model's own added, and what gives its file at other sizes."""
        if not options.get("train"):
            return options, None
        if self.has_checkpoints and options.get("checkpoint") is None:
            warnings.warn(
                "the model's own checkpointing is not followed, so activations are recomputed "
                'only as needed to fit; give checkpoint="full" to recompute every repeated block',
                stacklevel=3,
            )
        given = {name: value for name, value in options.items() if value is not None}
        return {**_training_options(self.path), **given}, None

    def differs_in_training(self) -> bool:
        """Whether training has another forward pass, or options of the model's own."""
        return bool(_training_options(self.path))


@dataclass(frozen=True)
class Model:
    """What a framework's exporter makes of a model."""

    trace: Callable[[Request], Workload]
    # The model makes its own inputs, so it takes every size of a request.
    makes_inputs: bool = False
    # Training has another forward pass than inference.
    differs_in_training: bool = False


class TracedModel(Workload):
    """Traces the model again where its file cannot be given the sizes that a command asks for."""

    def __init__(self, model: Model, first: Request) -> None:
        self._model = model
        self._files: dict[Request, Workload] = {}
        file = self._file(first, at_batch=False)
        super().__init__(file.path)
        self.has_checkpoints = file.has_checkpoints

    def differs_in_training(self) -> bool:
        return self._model.differs_in_training or super().differs_in_training()

    def prepare(self, options: Mapping[str, Any]) -> tuple[Mapping[str, Any], Tracer | None]:
        training = bool(options.get("train"))

        def trace(sizes: str) -> tuple[str, str]:
            asked = json.loads(sizes)
            at_batch = asked.pop("at_batch")
            try:
                return self._file(Request(**asked, training=training), at_batch).path, ""
            except Error as error:
                return "", str(error)

        given = {name: value for name, value in options.items() if value is not None}
        return super().prepare(given)[0], trace

    def _file(self, request: Request, at_batch: bool) -> Workload:
        if not self._model.makes_inputs and (request.seq or request.image_size or request.decode):
            raise Error(
                "the model's example inputs fix all its sizes but the batch; "
                "give other inputs in place of seq=, image_size= or phase="
            )
        # An axis of size 1 is hard to tell from others, so a larger batch starts from 2.
        own_batch = min(max(request.batch, 1), 2) if self._model.makes_inputs else 0
        request = dataclasses.replace(
            request,
            batch=request.batch if at_batch else own_batch,
            training=request.training and self._model.differs_in_training,
        )
        if request not in self._files:
            self._files[request] = self._model.trace(request)
        return self._files[request]
