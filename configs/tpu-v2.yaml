# The sources, and what "published", "assumed" and "calibrated" mean, are in tpu-v3.yaml. What is
# not given here is assumed to be as on tpu-v3.
extends: tpu-v3
name: tpu-v2
description: One core of a TPU v2, with its half of the chip's HBM
profile: xla-v2
clock: 700 MHz              # published
mxu: {count: 1}             # published
hbm:
  capacity: 8 GiB           # published: 16 GiB a chip
  bandwidth: 350 GB/s       # published: 700 GB/s a chip
link:
  bandwidth: 62 GB/s        # published
  wraparound_from: 16       # assumed: a whole pod
  bucket: 1 B               # ParaDnn's profiles: each gradient has an all-reduce of its own
price.per_hour: 0.75        # DOC: 1.50 a chip in a pod
