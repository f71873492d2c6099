# The weight memory of a TPU v1, for `tpusim dram` or to extend. The other keys keep their defaults.
# "published" is Jouppi et al., "In-Datacenter Performance Analysis of a Tensor Processing Unit"
# (ISCA 2017). The chip's DRAM timings are not published: those marked JEDEC are assumed, from the
# DDR3-2133N speed bin (14-14-14) and 4 Gb x8 devices.
name: ddr3-tpu-v1
description: "The memory of a TPU v1: two channels of DDR3-2133, 8 GiB at 34 GB/s"

hbm:
  standard: ddr3            # published; one rank of x8 devices is assumed
  capacity: 8 GiB           # published
  bandwidth: 34 GB/s        # published; 2,125 MT/s a pin
  channels: 2               # published
  queue_depth: 32           # assumed
  mapping: row-bank-group-column-channel  # assumed
  timing:                   # JEDEC, assumed for this chip
    {tCL: 13.09 ns, tCWL: 9.35 ns, tRCD_RD: 13.09 ns, tRCD_WR: 13.09 ns, tRP: 13.09 ns,
     tRAS: 33 ns, tCCD_S: 4, tCCD_L: 4, tRRD_S: 5 ns, tRRD_L: 5 ns, tFAW: 25 ns, tWR: 15 ns,
     tWTR_S: 7.5 ns, tWTR_L: 7.5 ns, tRTP: 7.5 ns, tRFC: 260 ns, tREFI: 7.8 us}
