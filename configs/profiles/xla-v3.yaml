extends: xla
compiler:
  xla_arrays: 2x128x128 ws
  scoped_vmem: 16 MiB       # assumed, as on v4: all of it
