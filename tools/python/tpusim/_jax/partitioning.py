"""Has XLA's own partitioner turn a sharded program into one device's share."""

import tempfile
from pathlib import Path

import numpy
from jax.extend.backend import get_compile_options
from jaxlib import xla_client

from .._errors import Untraceable


def partitioned(stablehlo: str, devices: int) -> str:
    """The HLO just after partitioning, before the CPU's compiler rewrites it for a CPU.

    A client of its own has the host devices, so the user's process needs none.
    """
    client = xla_client.make_cpu_client(num_devices=devices)
    options = get_compile_options(1, devices, numpy.arange(devices)[None], backend=client)
    with tempfile.TemporaryDirectory() as folder:
        debug = options.executable_build_options.debug_options
        debug.xla_dump_to, debug.xla_dump_hlo_pass_re = folder, "spmd-partitioning"
        debug.xla_backend_optimization_level = 0
        cause = "it wrote nothing"
        try:
            client.compile_and_load(
                stablehlo, xla_client.DeviceList(tuple(client.devices())), options
            )
        except RuntimeError as error:
            # The later passes cannot compile a TPU's kernels, and are not needed.
            cause = str(error).partition("\n")[0]
        for dump in Path(folder).glob("*after_spmd-partitioning*.txt"):
            return dump.read_text(encoding="utf-8")
    raise Untraceable(f"cannot be partitioned by XLA, since {cause}", "check its shardings")
