description: HBM bandwidth against batch, which shares each weight among more examples
chip: tpu-v3
workloads: [resnet50, bert-base]
options: {compiler: best}
axes:
  hbm.bandwidth: [112.5 GB/s, 225 GB/s, 450 GB/s, 900 GB/s]
  batch: {from: 1, to: 64, times: 4}
