format: 1
description: Two heights of array
chip: chip.yaml
workloads: [trace.yaml]
options: {batch: 4}
axes:
  mxu.rows: [8, 32]
