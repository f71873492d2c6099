extends: xla
compiler:
  xla_arrays: 4x128x128 ws
  scoped_vmem: 16 MiB       # WIKI
  matmul_window: 4 MiB      # NPUsim's traces of a v5e
