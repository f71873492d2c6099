# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v3.
extends: tpu-v3
name: tpu-v5e
description: A TPU v5e, which has one core
profile: xla-v5
process: 7 nm               # assumed, as on v4
clock: 1500 MHz             # published
launch: 100 ns              # calibrated
mxu:
  count: 4                  # published
  rate: {int8: 2, int4: 4, fp8: 1}  # published; that fp8 runs at bf16's rate is published from v5p on
  widens_operands: true     # NPUsim's traces: int8 weights enter beside bf16 rows
  load_rate: 1.75           # NPUsim's traces: 73 cycles for a tile of weights that are on the chip
vector:
  alus: 4                   # published
vmem: {capacity: 128 MiB}   # published
hbm:
  capacity: 16 GiB          # published
  reserved: 256 MiB         # public out-of-memory reports: a program may use 15.75 GiB
  bandwidth: 819 GB/s       # published
  stacks: 2                 # assumed
link:
  bandwidth: 50 GB/s        # published
  replicas_per_chip: 1
  wraparound_from: 16       # BOOK
  overlap: true             # assumed
  dcn_bandwidth: 3.125 GB/s # BOOK
energy: {float32_add: 0.23 pJ, hbm: 250 pJ}  # assumed, as on v4
host: {devices: 4, cores: 112, ram: 192 GB, bandwidth: 16 GB/s}  # DOC; the link is BOOK's
price.per_hour: 1.2         # BOOK, in February 2025
