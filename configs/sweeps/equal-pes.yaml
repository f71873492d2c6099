description: One large MXU against many small, with 65,536 PEs in all
chip: tpu-v3
workloads: [resnet50, bert-base]
options: {batch: 8}
axes:
  arrays:
    - {mxu.count: 1, mxu.rows: 256, mxu.cols: 256}
    - {mxu.count: 4, mxu.rows: 128, mxu.cols: 128}
    - {mxu.count: 16, mxu.rows: 64, mxu.cols: 64}
    - {mxu.count: 64, mxu.rows: 32, mxu.cols: 32}
