# An invented chip on which mixed precision saves bytes and no arithmetic. It is not a model of any
# GPU. In fp32 it is the same as example-fp16-8x.
extends: tpu-v3
name: example-fp16-1x
description: An example, not a GPU model; fp16 is no faster than fp32
mxu.rate: {bfloat16: 0, float16: 1/8, float32: 1/8}
# Unlike a TPU, it has instructions that convert fp16.
vector: {float16_unpack_ops: 1, float16_pack_ops: 1}
compiler.mode: best
