# The sources, and what "assumed" and "calibrated" mean, are in v100.yaml. What is not given here is
# assumed to be as on v100.
extends: v100
name: t4
description: An NVIDIA T4, at the clock that it holds within 70 W, on Kaggle's host
clock: 1000 MHz             # calibrated: it boosts to 1590 MHz, and throttles under load
cores: 40                   # NVIDIA
mxu.rate: {int8: 2}         # NVIDIA
vmem.capacity: 320 KiB      # NVIDIA: 64 KiB of shared memory, and the registers
cmem: {capacity: 4 MiB, read_bandwidth: 1270 GB/s, write_bandwidth: 1270 GB/s}
hbm:
  standard: gddr6           # NVIDIA
  channels: 16              # 256 bits
  capacity: 16 GiB          # NVIDIA
  reserved: 2 GiB           # assumed: ECC takes a sixteenth
  bandwidth: 320 GB/s       # NVIDIA
host: {cores: 4, ram: 29 GB}  # assumed
price.per_hour: 0.35
area.uncore: 395 mm2        # fitted to a die of 545 mm2
