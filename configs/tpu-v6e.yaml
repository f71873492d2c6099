# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v5e.
extends: tpu-v5e
name: tpu-v6e
description: A TPU v6e, from its data sheet and v5e's calibration
clock: 1750 MHz             # assumed, with four MXUs: only their product, 918 TFLOP/s, is firm
mxu:
  count: 4                  # assumed; DOC says two, which would take 3.5 GHz
  rows: 256                 # published
  cols: 256                 # published
hbm:
  capacity: 32 GiB          # published
  bandwidth: 1638 GB/s      # published
  stacks: 4                 # assumed, which keeps v5e's pin rate
link: {bandwidth: 100 GB/s} # published
