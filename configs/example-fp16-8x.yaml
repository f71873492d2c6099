# An invented chip that shows when mixed precision pays. It is not a model of any GPU: all but the
# arrays' rates is a TPU v3 core's.
extends: tpu-v3
name: example-fp16-8x
description: An example, not a GPU model; fp16 is 8 times as fast as fp32
mxu.rate: {bfloat16: 0, float16: 1, float32: 1/8}
