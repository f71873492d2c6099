extends: xla
compiler:
  xla_arrays: 2x128x128 ws
  narrow_input: 8           # assumed: a training step is too fast for a stem of 49 folds
  layer_norm_relayout: true # assumed: a lone layer norm takes seven passes over memory
  scoped_vmem: 14 MiB       # calibrated; WIKI gives no figure for v2 and v3
  vmem_percent: 100         # assumed: tiles may also take the VMEM that no tensor holds
