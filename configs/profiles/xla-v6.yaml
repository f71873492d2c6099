extends: xla
compiler:
  xla_arrays: 2x256x256 ws
  scoped_vmem: 32 MiB       # WIKI
  matmul_window: 4 MiB      # NPUsim's traces of a v5e
