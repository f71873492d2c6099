extends: xla
compiler:
  xla_arrays: 4x128x128 ws
  narrow_input: 8           # assumed, as on v3
  scoped_vmem: 16 MiB       # WIKI: all of it, so tensors stay only in shared memory
  vmem_percent: 50          # calibrated: tiles take only half of the scoped VMEM
