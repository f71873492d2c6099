description: The best MXUs for ResNet-50 and GPT-2 within 100 mm2 and 75 W
chip: tpu-v5e
set:
  link.dimensions: 0
  area.uncore: 10 mm2       # a host's interface, without a TPU's SparseCores and router
  vmem.capacity: 16 MiB
  hbm.standard: hbm2e
  hbm.stacks: 1
workloads:
  - {workload: resnet50, options: {batch: 8}}
  - {workload: gpt2, options: {seq: 512}}
axes:
  array:
    - {mxu.rows: 64, mxu.cols: 64}
    - {mxu.rows: 128, mxu.cols: 128}
    - {mxu.rows: 256, mxu.cols: 256}
  mxu.count: [1, 2, 4, 8]
limits: {area_mm2: 100, watts: 75}
