# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v5e.
extends: tpu-v5e
name: tpu-v6e
description: A TPU v6e, which has one core
profile: xla-v6
clock: 1750 MHz             # published
launch: 500 ns              # calibrated
mxu:
  count: 2                  # published
  rows_per_cycle: 2         # JAX
  load_rate: 3.5            # assumed: twice v5e's, as its rows a cycle are
  rows: 256                 # published
  cols: 256                 # published
hbm:
  capacity: 32 GiB          # published
  reserved: 768 MiB         # public out-of-memory reports: a program may use 31.25 GiB
  bandwidth: 1638 GB/s      # published
  stacks: 4                 # assumed, which keeps v5e's pin rate
link:
  bandwidth: 100 GB/s       # published
  dcn_bandwidth: 12.5 GB/s  # BOOK
host: {cores: 180, ram: 720 GB, bandwidth: 32 GB/s}  # GKE's documentation, second-hand; the link is BOOK's
price.per_hour: 2.7         # DOC
