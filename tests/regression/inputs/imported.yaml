format: 1
name: net
batch: 2
type: bfloat16
tensors:
  - {name: image, shape: [2, 3, 16, 16], kind: input}
  - {name: stem/weights, shape: [8, 3, 3, 3], kind: parameter}
  - {name: stem, shape: [2, 8, 8, 8]}
  - {name: stem/relu, shape: [2, 8, 8, 8]}
  - {name: mix.0/weights, shape: [8, 1, 3, 3], kind: parameter}
  - {name: mix.0, shape: [2, 8, 8, 8]}
  - {name: mix.1/weights, shape: [8, 1, 3, 3], kind: parameter}
  - {name: mix.1, shape: [2, 8, 8, 8]}
  - {name: max_pool, shape: [2, 8, 4, 4]}
  - {name: flatten, shape: [2, 128]}
  - {name: head/weights, shape: [128, 10], kind: parameter}
  - {name: head, shape: [2, 10]}
  - {name: head/bias/values, shape: [10], kind: parameter}
  - {name: head/bias, shape: [2, 10]}
  - {name: softmax, shape: [2, 10]}
operators:
  - {op: conv, in: [image, stem/weights], out: stem, window: [3, 3], stride: [2, 2], pad_before: [1, 1], pad_after: [1, 1]}
  - {op: relu, in: [stem], out: stem/relu}
  - {op: conv, in: [stem/relu, mix.0/weights], out: mix.0, window: [3, 3], pad_before: [1, 1], pad_after: [1, 1], groups: 8}
  - {op: conv, in: [mix.0, mix.1/weights], out: mix.1, window: [3, 3], pad_before: [1, 1], pad_after: [1, 1], groups: 8}
  - {op: max_pool, in: [mix.1], out: max_pool, window: [2, 2], stride: [2, 2]}
  - {op: reshape, in: [max_pool], out: flatten}
  - {op: matmul, in: [flatten, head/weights], out: head, equation: 'mk,kn->mn'}
  - {op: add, in: [head, head/bias/values], out: head/bias}
  - {op: softmax, in: [head/bias], out: softmax, axes: [1]}
