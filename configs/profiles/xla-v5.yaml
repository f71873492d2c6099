extends: xla
compiler:
  xla_arrays: 4x128x128 ws
  narrow_input: 8           # assumed, as on v3
  layer_norm_relayout: true # assumed, as on v3 and v6e
  expert_tile_rows: 256     # assumed, as on v6e
  epilogue_overlaps: true   # assumed
  scoped_vmem: 16 MiB       # WIKI
