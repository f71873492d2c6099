# PyTorch without compilation, on cuBLAS and cuDNN. The sources, and what "assumed" and "calibrated"
# mean, are in ../v100.yaml.
compiler:
  mode: eager
  swap_operands: false
  pack_groups: false
  serial_steps: true        # assumed: a thread block multiplies, and then finishes its sums
  matmul_tile: 32           # inferred from DeepBench's thin matmuls on p100
  tile_pixels: 128          # inferred from DeepBench's small convolutions
  tile_filters: 64          # likewise
  depthwise_ops: 16         # calibrated: between the 12 that inference prefers and the 20 of training
  channels_first: true      # PyTorch's default; its recipes for mixed precision use NHWC
