# The sources, and what "assumed" and "calibrated" mean, are in v100.yaml. What is not given here is
# assumed to be as on v100.
extends: v100
name: a100
description: An NVIDIA A100 SXM with 80 GB, under eager PyTorch
process: 7 nm               # NVIDIA
clock: 1410 MHz             # NVIDIA: the boost clock
cores: 108                  # NVIDIA
mxu:                        # assumed: 4 tensor cores, each with a product of 8x4x8 in a cycle
  count: 4
  rows: 8
  cols: 4
  rows_per_cycle: 8
  load_rate: 8
  rate: {bfloat16: 1, float32: 1/2, int8: 2}  # NVIDIA
  tf32: true
vmem.capacity: 420 KiB      # assumed: 164 KiB of shared memory, and the registers
cmem: {capacity: 40 MiB, read_bandwidth: 5400 GB/s, write_bandwidth: 5400 GB/s}  # RRZE
dma.setup: 350 ns           # RRZE: 541 cycles to memory
hbm:
  standard: hbm2e           # NVIDIA
  refresh: all-bank
  stacks: 5
  capacity: 80 GiB          # NVIDIA
  bandwidth: 2039 GB/s      # NVIDIA
host:                       # assumed: a cloud machine with one GPU
  cores: 12
  ram: 170 GB
  bandwidth: 31 GB/s        # PCIe 4
  dispatch: 30 us           # calibrated
price.per_hour: 2.93        # of the card with 40 GB
area.uncore: 470 mm2        # fitted to a die of 826 mm2, which is assumed
