# The sources, and what "assumed" and "calibrated" mean, are in v100.yaml. What is not given here is
# assumed to be as on v100.
extends: v100
name: p100
description: An NVIDIA P100 PCIe, which has no tensor cores, on Kaggle's host
process: 16 nm              # NVIDIA
clock: 1329 MHz             # NVIDIA: the boost clock
cores: 56                   # NVIDIA
mxu: {count: 1, rows: 1, cols: 1, rows_per_cycle: 1, load_rate: 1, rate: {float16: 0}}
vmem.capacity: 320 KiB      # assumed: 64 KiB of shared memory, and the registers
cmem: {capacity: 4 MiB, read_bandwidth: 1624 GB/s, write_bandwidth: 1624 GB/s}  # the rates are assumed
hbm.bandwidth: 732 GB/s     # NVIDIA
compiler.split_k: false     # inferred from DeepBench, which ran CUDA 8 here
host: {cores: 4, ram: 29 GB}  # assumed
price.per_hour: 1.46
area.uncore: 370 mm2        # fitted to a die of 610 mm2
