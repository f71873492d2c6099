# The sources, and what "published" and "assumed" mean, are in tpu-v3.yaml. Nothing here has been
# checked against measured times.
extends: ddr3-tpu-v1
name: tpu-v1
description: A TPU v1, for inference in int8, with DDR3
process: 28 nm              # published
clock: 700 MHz              # published
launch: 100 ns              # assumed, as on v3
mxu:
  count: 1                  # published
  rows: 256                 # published
  cols: 256                 # published
  dataflow: ws
  overlap: true             # assumed
  rate: {bfloat16: 0, float16: 0, float32: 0, int8: 1}  # published
vector:                     # assumed: it has no vector unit, and this stands for the fixed
  lanes: 256                # pipeline that activates and pools a row of sums a cycle
  sublanes: 1
  alus: 8
vmem: {capacity: 28 MiB}    # published: 24 MiB, and 4 MiB for sums
hbm: {weights_only: true}   # published: activations move only between the buffer and the host
dma: {setup: 200 ns}        # assumed, as on v3
link: {dimensions: 0}       # published
area: {uncore: 70 mm2}      # fitted
static_power: {other: 270 mW}  # fitted, as on v3
compiler: {swap_operands: false, depthwise_on_vector: false}  # assumed
