# An invented chip that shows when mixed precision pays. It is not a model of any GPU: all but its
# handling of types is a TPU v3 core's.
extends: tpu-v3
name: example-fp16-8x
description: An example, not a GPU model; fp16 is 8 times as fast as fp32
mxu.rate: {bfloat16: 0, float16: 1, float32: 1/8}
# Unlike a TPU, it has instructions that convert fp16.
vector: {float16_unpack_ops: 1, float16_pack_ops: 1}
compiler.mode: best
