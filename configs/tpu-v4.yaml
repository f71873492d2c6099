# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v3.
extends: tpu-v3
name: tpu-v4
description: A TPU v4, both cores, with 128 MiB of shared on-chip memory
profile: xla-v4
process: 7 nm               # published
clock: 1050 MHz             # published
launch: 400 ns              # calibrated
cores: 2                    # published; they share HBM and act as one device (BOOK)
noc:                        # assumed: each core has DMA engines of its own, wired to the memories
  bandwidth: unlimited
  multicast: false
mxu:
  count: 4                  # published
  rate: {int8: 1}           # published
vector:
  float16_unpack_ops: 12    # calibrated
  float16_pack_ops: 20      # calibrated
cmem:
  capacity: 128 MiB         # published
  read_bandwidth: 2000 GB/s # TEN, for v4i
  write_bandwidth: 1000 GB/s  # likewise
hbm:
  capacity: 32 GiB          # published
  reserved: 1280 MiB        # public out-of-memory reports: a program may use 30.75 GiB
  bandwidth: 1200 GB/s      # published
  stacks: 4                 # published
link:
  dimensions: 3             # published
  bandwidth: 50 GB/s        # published
  replicas_per_chip: 1
  wraparound_from: 4        # published
  wraparound_together: true
  overlap: true             # assumed
area: {uncore: 220 mm2}     # as on v3 for each core
energy:
  float32_add: 0.23 pJ      # TEN: with four-input adders, a MAC takes a quarter less
  hbm: 250 pJ               # fitted, within TEN's 250 to 450 pJ
host: {devices: 4, cores: 240, ram: 400 GB, bandwidth: 16 GB/s}  # assumed; the link is BOOK's
price.per_hour: 3.22        # DOC
