extends: xla
compiler:
  xla_arrays: 4x128x128 ws
  scoped_vmem: 16 MiB       # WIKI: all of it, so tensors stay only in shared memory
  vmem_percent: 50          # calibrated: tiles take only half of the scoped VMEM
