# No measured times of a v7x have been compared, so this profile has no fitted value.
extends: xla
compiler:
  xla_arrays: 2x256x256 ws
  expert_tile_rows: 256     # assumed: JAX's grouped matmul has such fixed tiles
  scoped_vmem: 32 MiB       # WIKI
