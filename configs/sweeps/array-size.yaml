description: Two MXUs of each size from 32x32 to 512x512, on TPU v3's memory
chip: tpu-v3
workloads: [resnet50, bert-base]
options: {batch: 8}
axes:
  array:
    - {mxu.rows: 32, mxu.cols: 32}
    - {mxu.rows: 64, mxu.cols: 64}
    - {mxu.rows: 128, mxu.cols: 128}
    - {mxu.rows: 256, mxu.cols: 256}
    - {mxu.rows: 512, mxu.cols: 512}
