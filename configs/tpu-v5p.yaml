# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v5e.
extends: tpu-v5e
name: tpu-v5p
description: A TPU v5p, both cores
profile: xla-v5
clock: 1750 MHz             # derived from the published 459 TFLOP/s
cores: 2                    # published; they share HBM and act as one device (BOOK)
noc:                        # assumed: each core has DMA engines of its own, wired to the memories
  bandwidth: unlimited
  multicast: false
vmem: {capacity: 64 MiB}    # published
area: {uncore: 220 mm2}     # as on v3 for each core
hbm:
  capacity: 96 GiB          # published
  reserved: 1 GiB           # DOC: a program may use 95 GiB
  bandwidth: 2765 GB/s      # published
  stacks: 6                 # published
link:
  dimensions: 3             # published
  bandwidth: 100 GB/s       # published
  wraparound_from: 4        # published
  wraparound_together: true
  dcn_bandwidth: 6.25 GB/s  # BOOK
host: {cores: 208, ram: 448 GB}  # DOC
price.per_hour: 4.2         # BOOK, in February 2025
