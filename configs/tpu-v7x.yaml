# The sources, and what "published" and "assumed" mean, are in tpu-v3.yaml. What is not given here is
# assumed to be as on tpu-v6e.
extends: tpu-v6e
name: tpu-v7x
description: One of a TPU7x's two chiplets
profile: xla-v7
clock: 2200 MHz             # derived from the published peak; the default clock is 1900 MHz
mxu:
  rate: {fp8: 2, int8: 0, int4: 0}  # published
vmem: {capacity: 64 MiB}    # published
hbm:
  standard: hbm3e           # assumed
  refresh: all-bank         # assumed, as on the others
  capacity: 96 GiB          # published
  reserved: 1 GiB           # assumed, as on v5p, which has as much
  bandwidth: 3690 GB/s      # published: 7380 GB/s a chip
  stacks: 4                 # assumed
link:
  dimensions: 3             # published
  replicas_per_chip: 2      # published
  within_chip: 6            # published
  wraparound_from: 4        # published
  wraparound_together: true
host: {devices: 8, cores: 224, ram: 960 GB, bandwidth: 16 GB/s}  # GKE's documentation, second-hand; the link is assumed
price: {per_hour: 6, basis: "USD, 2026"}  # DOC: 12.00 a chip; the year is assumed
