extends: xla
compiler:
  xla_arrays: 2x256x256 ws
  narrow_input: 8           # assumed, as on v3
  layer_norm_relayout: true # assumed: measured layer norms fit better with it
  expert_tile_rows: 256     # calibrated; JAX's grouped matmul has such fixed tiles
  epilogue_overlaps: false  # calibrated: large matmuls reach only about 80% of the peak
  scoped_vmem: 32 MiB       # WIKI
