# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v3.
extends: tpu-v3
name: tpu-v4
description: A TPU v4, both cores; its 128 MiB of shared on-chip memory is not modelled
clock: 1050 MHz             # published
launch: 100 ns              # calibrated
cores: 2                    # published; they share HBM and act as one device (BOOK)
mxu:
  count: 4                  # published
  rate: {int8: 1}           # published
vector:
  loop_cycles: 0            # calibrated
  float16_unpack_ops: 12    # calibrated
  float16_pack_ops: 20      # calibrated
dma: {setup: 200 ns}        # calibrated
hbm:
  capacity: 32 GiB          # published
  bandwidth: 1200 GB/s      # published
  stacks: 4                 # published
link:
  dimensions: 3             # published
  bandwidth: 50 GB/s        # published
  replicas_per_chip: 1
  wraparound_from: 4        # assumed
compiler:
  vmem_percent: 50          # calibrated
