description: The fastest edge chip for MobileNetV2, ViT and GPT-2 within 10 mm2 and 2 W
chip: edge-npu
set: {process: 7 nm, hbm.standard: lpddr5, mxu.skips_zeros: false}
workloads:
  - mobilenet-v2
  - vit-b16
  - {workload: gpt2, options: {seq: 128}}
axes:
  clock: {from: 400 MHz, to: 2 GHz, step: 200 MHz}
  mxu.rows: [16, 32, 48, 64, 96, 128, 192, 256]
  mxu.cols: [16, 32, 48, 64, 96, 128, 192, 256]
  mxu.count: [1, 2, 4, 8]
  vector.lanes: [16, 32, 64, 128, 256, 512, 1024]
  vmem.capacity: [512 KiB, 1 MiB, 1.5 MiB, 2 MiB, 3 MiB, 4 MiB, 6 MiB]
  vmem.bandwidth: {from: 64 B/cycle, to: 4096 B/cycle, times: 2}
  hbm.channels: [1, 2, 3, 4, 6]
limits: {area_mm2: 10, watts: 2}
search: {minimize: seconds, points: 900}
