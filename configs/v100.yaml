# Sources:
#   NVIDIA  NVIDIA's specifications, second-hand from BOOK (see tpu-v3.yaml) and stas00/ml-engineering
#   RRZE    RRZE-HPC/gpu-benches
# "Assumed" is a figure that no source confirms. "Calibrated" is from tools/calibrate.
name: v100
description: An NVIDIA V100 SXM2 with 16 GB, under eager PyTorch
profile: cuda
process: 12 nm              # assumed
clock: 1530 MHz             # NVIDIA: the boost clock
launch: 2700 ns             # RRZE: tiny queued kernels, on a100
cores: 80                   # NVIDIA: the SMs
lockstep: true

mxu:                        # NVIDIA: 8 tensor cores, each with a product of 4x4x4 in a cycle
  count: 8
  rows: 4
  cols: 4
  rows_per_cycle: 4
  load_rate: 4
  rate: {bfloat16: 0, float16: 1}
  vector_fallback: true

vector:                     # the CUDA cores
  lanes: 32                 # a warp
  sublanes: 1
  alus: 2                   # NVIDIA: 64 multiply-adds in fp32
  transcendental_cycles: 2  # assumed: 16 a cycle
  cross_lane_cycles: 1      # assumed
  registers: 256            # assumed: enough to hide every latency
  gather_cycles: 1          # assumed: a warp computes its own addresses
  scatter_cycles: 2         # assumed
  loop_cycles: 300          # calibrated

vmem:
  capacity: 352 KiB         # NVIDIA: 96 KiB of shared memory, and 256 KiB of registers for the sums
  bandwidth: 1024 B/cycle   # assumed: that of the registers
  banks: 4                  # assumed

cmem:                       # the L2
  capacity: 6 MiB           # NVIDIA
  read_bandwidth: 2155 GB/s # second-hand
  write_bandwidth: 2155 GB/s  # assumed to be the same

noc: {topology: crossbar, bandwidth: 64 B/cycle, latency: 2 cycles, multicast: false}  # assumed

dma:
  setup: 250 ns             # RRZE: 430 cycles to memory, less DRAM's own
  outstanding: 8            # assumed

hbm:
  standard: hbm2            # NVIDIA
  refresh: all-bank         # assumed, as on the TPUs
  stacks: 4
  capacity: 16 GiB          # NVIDIA
  reserved: 1 GiB           # assumed: the driver, CUDA's context and cuDNN's workspace
  bandwidth: 900 GB/s       # NVIDIA

link.dimensions: 0          # one GPU

host:                       # assumed: a cloud machine with one GPU
  cores: 8
  ram: 30 GB
  bandwidth: 15.75 GB/s     # PCIe 3
  dispatch: 52 us           # calibrated

price: {per_hour: 2.48, basis: "USD, 2021"}  # Google Cloud, for the GPU alone; second-hand

energy.accumulator: 1 pJ    # assumed: the sums stay in registers

# The SMs' schedulers, caches, texture units and fp64 are not modelled, so area and power are rough.
area: {uncore: 510 mm2}     # fitted to a die of 815 mm2, which is assumed
static_power: {other: 50 mW}  # assumed
