# The memory of DRAMsim3's HBM2_8Gb_x128.ini (Li et al., "DRAMsim3: a cycle-accurate,
# thermal-capable DRAM simulator", 2020), for `tpusim dram`.
extends: tpu-v3
name: hbm2-stack
description: One HBM2 stack as DRAMsim3 describes it, on a TPU v3 core

hbm:
  model: command
  capacity: 8 GiB
  bandwidth: 256 GB/s       # a 1 ns clock
  stacks: 1
  channels: 8
  pseudo_channels: 1
  bus_width: 16 B
  burst_length: 4
  bank_groups: 4
  banks_per_group: 4
  row_size: 2 KiB
  queue_depth: 32
  bank_queue_depth: 8
  row_hit_limit: 4
  idle_write_batch: 8
  mapping: row-group-bank-channel-column
  timing:                   # tRTP is the one within a group; its tCCD_S of 1 yields to the burst
    {tCL: 14 ns, tCWL: 4 ns, tRCD_RD: 14 ns, tRCD_WR: 14 ns, tRP: 14 ns, tRAS: 34 ns,
     tCCD_S: 2, tCCD_L: 2, tRRD_S: 4 ns, tRRD_L: 6 ns, tFAW: 30 ns, tWR: 16 ns,
     tWTR_S: 6 ns, tWTR_L: 8 ns, tRTP: 6 ns, tRFC: 260 ns, tREFI: 3.9 us}
price.per_hour: 0
