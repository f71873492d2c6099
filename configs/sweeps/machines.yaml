description: Five folds of EfficientNet-B4 on each GPU and on TPUs
workloads: [efficientnet-b4]
options: {image-size: 512, train: true, optimizer: adam, examples: 17000, epochs: 50, host-time: 10 ms}
axes:
  machine:
    - {chip: p100, precision: float32}
    - {chip: p100, precision: mixed_float16}
    - {chip: t4, precision: float32}
    - {chip: t4, precision: mixed_float16}
    - {chip: v100, precision: float32}
    - {chip: v100, precision: mixed_float16}
    - {chip: a100, precision: float32}
    - {chip: a100, precision: mixed_bfloat16}
    - {chip: v3-8, precision: float32}
    - {chip: v3-8, precision: mixed_bfloat16}
    - {chip: v5e-8, precision: float32}
    - {chip: v5e-8, precision: mixed_bfloat16}
  batch: [max]
