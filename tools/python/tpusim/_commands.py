"""The program's commands. Each raises Error on bad input, with the program's message."""

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import _core
from ._export import as_workload, split_keywords
from ._inputs import Inputs
from ._options import for_sweep_file, keywords, text
from ._results import Result, SweepResult
from ._workload import Tracer, Workload, without_temporary_folders


def _call(
    command: str, operand: str, options: Mapping[str, Any], tracer: Tracer | None = None
) -> "_core.Findings":
    try:
        findings = _core.call(command, operand, keywords(options), tracer)
    except _core.Error as error:
        raise _core.Error(without_temporary_folders(str(error))) from None
    for warning in json.loads(_core.form(findings, "warnings")):
        warnings.warn(warning, stacklevel=3)
    return findings


def run(model: Any, /, *inputs: Any, **options: Any) -> Result:
    """Simulates a workload's name or file, or a framework's model on inputs like these."""
    given, options = split_keywords(model, inputs, options)
    workload = as_workload(model, given, options, varies="batch" in options)
    return Result(_call("run", workload.path, *workload.prepare(options)))


def fit(model: Any, /, *inputs: Any, **options: Any) -> Result:
    """Finds the largest batch, which is `["memory"]["max_batch"]`."""
    given, options = split_keywords(model, inputs, options)
    workload = as_workload(model, given, options, varies=True)
    return Result(_call("fit", workload.path, *workload.prepare(options)))


def serving(model: Any, /, **options: Any) -> Result:
    """Serves a decoder, given `prompt` and `generate` or a trace of `requests`. A Hugging Face
    model stands for its config, unless it has been changed since it was built."""
    config = getattr(model, "config", model)
    if not hasattr(config, "to_json_string") and not isinstance(model, str | os.PathLike):
        raise _core.Error(
            "serving varies the length of a KV cache, which a traced model does not have; "
            "give a Hugging Face model or config, a trace or a bundled name"
        )
    if config is not model and hasattr(model, "named_parameters"):
        from ._torch import hugging_face

        if hugging_face.is_in(model) and not hugging_face.is_as_configured(model):
            config = model
    workload = as_workload(config, Inputs(), options, varies=True, wrapped=True)
    return Result(_call("serving", workload.path, *workload.prepare(options)))


def sweep(
    model: Any,
    /,
    *inputs: Any,
    axes: Mapping[str, Any] | str | None = None,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    **options: Any,
) -> SweepResult:
    """Runs a sweep's name or file or, with `axes`, a model on every combination of their values.

    `axes` may name a bundled sweep, such as "machines", whose axes are then taken.
    `chip`, `set`, `limits` and `search` are those of a sweep file, and any other keyword is an
    option.
    """
    with TemporaryDirectory() as scratch:
        tracer = None
        if axes is not None:
            given, options = split_keywords(model, inputs, options)
            keys = {} if isinstance(axes, str) else axes
            varies = isinstance(axes, str) or "batch" in {**options, **keys}
            workload = as_workload(model, given, options, varies=varies)
            own: dict[str, Any] = {
                key: options.pop(key)
                for key in ("chip", "set", "limits", "search")
                if key in options
            }
            fixed, tracer = workload.prepare({**options, **_training_axis(workload, keys)})
            own["options"] = for_sweep_file(
                {key: fixed[key] for key in fixed if key in options or key not in keys}
            )
            own |= {"workloads": [_from_here(workload.path)], "axes": axes}
            if "chip" in own:
                own["chip"] = _from_here(own["chip"])
            model = Path(scratch, "sweep.yaml")
            model.write_text(json.dumps(own, default=_plain, ensure_ascii=False), encoding="utf-8")
        elif inputs or options or not isinstance(model, str | os.PathLike):
            raise _core.Error("give a sweep's name or file alone, or a model with axes={...}")
        folder = Path(output or Path(scratch, "results"))
        job = {"output": folder, "jobs": jobs, "shard": shard}
        return SweepResult(_call("sweep", os.fspath(model), job, tracer), folder)


def _training_axis(workload: Workload, axes: Mapping[str, Any]) -> dict[str, bool]:
    """All points of a sweep share one traced model, which is that of training if they all train."""
    values = axes.get("train")
    trains = (
        {text(each) == "true" for each in values} if isinstance(values, list | tuple) else set()
    )
    if len(trains) > 1 and workload.differs_in_training():
        warnings.warn(
            "only some points train, so the model is traced as in inference, without its own "
            "optimizer, augmentation or stop_gradient; sweep with train=True to have those",
            stacklevel=3,
        )
    return {"train": True} if trains == {True} else {}


def _from_here(name: str) -> str:
    """A sweep file's paths start at its own folder."""
    return os.path.abspath(name) if os.path.exists(name) else name


def _plain(value: Any) -> Any:
    """A range, a NumPy value or a path, as JSON can hold it."""
    if isinstance(value, range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def compare(a: Any, b: Any, /, *inputs: Any, **options: Any) -> Result:
    """Sets two results side by side. Each is a Result, a saved one, or a model to run."""
    all_layers = bool(options.pop("all", False))
    saved = []
    for side in (a, b):
        if isinstance(side, str | os.PathLike):
            saved.append(Workload(os.fspath(side)))
        else:
            result = side if isinstance(side, Result) else run(side, *inputs, **options)
            saved.append(Workload.of("result.json", result.json().encode()))
    return Result(_call("compare", saved[0].path, {"with": saved[1].path, "all": all_layers}))
