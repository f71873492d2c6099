# Sources:
#   CACM   Jouppi et al., "A domain-specific supercomputer for training deep neural networks", 2020
#   TEN    Jouppi et al., "Ten lessons from three generations shaped Google's TPUv4i", ISCA 2021
#   DOC    Cloud TPU documentation, cloud.google.com/tpu/docs
#   JAX    jax-ml/jax, jax/_src/pallas/mosaic/tpu_info.py
#   XLA    openxla/xla, docs/tiled_layout.md
#   BOOK   Austin et al., "How to scale your model", jax-ml/scaling-book
#   WIKI   Google's ml-workload-debugging-wiki
#   RAM    Ramulator 2's HBM2 preset
# "Published" is from the chip tables of CACM, TEN, DOC and JAX. "Assumed" is a modelling choice
# that no source confirms. "Calibrated" is from tools/calibrate; docs/trust/accuracy.md has the commands.
name: tpu-v3
description: One core of a TPU v3, with its half of the chip's HBM
profile: xla-v3
process: 16 nm              # published
clock: 940 MHz              # published
launch: 100 ns              # calibrated
cores: 1                    # JAX counts each of the two as a device

mxu:
  count: 2                  # published; 61.6 TFLOP/s in all
  rows: 128                 # published
  cols: 128                 # published
  dataflow: ws
  overlap: true             # the next weights load while the MXU works
  model: timed
  rate: {bfloat16: 1}       # published: the MXU multiplies no other type

vector:
  lanes: 128                # CACM
  sublanes: 8               # CACM
  alus: 2                   # CACM
  registers: 32             # CACM
  latency:
    alu: 2                  # BOOK, for v5p
    load: 2                 # assumed, as are the next two
    transcendental: 4
    cross_lane: 12
  loop_cycles: 0            # calibrated, on all generations together
  float16_unpack_ops: 12    # as calibrated on v4; that fp16 is converted here is assumed
  float16_pack_ops: 20      # likewise
  transcendental_cycles: 1  # assumed
  cross_lane_cycles: 1      # calibrated, on all generations together
  gather_cycles: 10         # as measured on v7x and v6e; see docs/trust/accuracy.md
  scatter_cycles: 100       # assumed: users report scatters some ten times slower than gathers

vmem:
  capacity: 16 MiB          # published
  bandwidth: 4096 B/cycle   # CACM: a register of 8 x 128 x 32 bits a cycle; assumed for every port
  banks: 8                  # assumed: a v5p core loads three registers and stores one a cycle (BOOK)

noc:                        # assumed; it matters only if `cores` is raised
  topology: crossbar
  bandwidth: 1024 B/cycle
  latency: 2 cycles
  multicast: true

dma:
  setup: 200 ns             # calibrated, on all generations together
  outstanding: 8            # assumed

hbm:
  standard: hbm2            # published; the geometry and timings are RAM's
  refresh: all-bank         # assumed: measured streams reach about 90% of the peak
  model: transfer
  capacity: 16 GiB          # published: 32 GiB a chip
  reserved: 530 MiB         # public out-of-memory reports: a program may use 15.48 GiB
  bandwidth: 450 GB/s       # published: 900 GB/s a chip
  stacks: 2                 # published: 4 a chip
  queue_depth: 64           # assumed
  mapping: row-bank-column-group-channel  # assumed

link:
  dimensions: 2             # published
  bandwidth: 82 GB/s        # published
  payload_percent: 90       # BOOK, for v4 and later
  latency: 1 us             # BOOK
  replicas_per_chip: 2      # published
  wraparound_from: 32       # BOOK: small slices lack it; that only a whole pod has it is assumed
  overlap: false            # assumed

host:
  devices: 8                # DOC: the VM of a v3-8
  cores: 96                 # Kaggle's documentation, second-hand
  ram: 330 GB               # likewise
  bandwidth: 8 GB/s         # second-hand: PCIe carries 16 GB/s for each chip
  dispatch: 30 us           # assumed, as calibrated on a100's host

price: {per_hour: 1, basis: "USD, 2025"}  # DOC: 2.00 a chip in a pod; the year is assumed

area: {uncore: 110 mm2}     # fitted, for each core: SparseCores, router, PCIe and management
static_power: {other: 270 mW}  # fitted

energy:                     # TEN gives 45 nm and 7 nm; these are scaled to `process`
  process: 7 nm
  source: Jouppi et al., ISCA 2021, table 2
  int8_add: 0.007 pJ
  int8_multiply: 0.07 pJ
  bfloat16_multiply: 0.21 pJ
  float16_multiply: 0.34 pJ
  float32_add: 0.38 pJ
  float32_multiply: 1.31 pJ
  accumulator: 8.5 pJ       # a 32 KB SRAM
  vmem: 14 pJ               # a 1 MB SRAM
  hbm: 350 pJ               # the middle of 250 to 450 pJ
