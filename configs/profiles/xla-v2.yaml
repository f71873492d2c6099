extends: xla
compiler:
  xla_arrays: 1x128x128 ws
  scoped_vmem: 16 MiB       # assumed, as on v4: all of it
  fused_update: false       # ParaDnn's profiles: a loop for each slot, and a lone one for the weight
