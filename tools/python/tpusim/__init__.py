"""A cycle-level simulator of TPU-like chips.

    result = tpusim.run(model, example_input, chip="tpu-v3", batch=8, train=True)
    result["total"]["seconds"], result.layers

The options are those of the `tpusim` command, with underscores for hyphens.
"""

from ._commands import compare, fit, run, serving, sweep
from ._core import Error, __version__
from ._export import export
from ._results import Result, SweepResult
from ._values import LayerErrors, arithmetic, matmul
from ._workload import Workload

__all__ = [
    "Error",
    "LayerErrors",
    "Result",
    "SweepResult",
    "Workload",
    "__version__",
    "arithmetic",
    "compare",
    "export",
    "fit",
    "matmul",
    "run",
    "serving",
    "sweep",
]
