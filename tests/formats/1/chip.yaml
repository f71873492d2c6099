format: 1
extends: tpu-v3
name: small
description: One 32x16 output-stationary array
clock: 800 MHz
mxu: {count: 1, rows: 32, cols: 16, dataflow: os}
vmem.capacity: 2 MiB
hbm:
  capacity: 4 GiB
  bandwidth: 300 GB/s
