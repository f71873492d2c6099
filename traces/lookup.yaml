name: lookup
description: One embedding lookup, of `count` random rows of a table
vars: {count: 65536, rows: 4096, features: 128}
inputs:
  ids: {shape: [batch * count], type: int32}

layers:
  - embedding: {name: table, rows: rows, features: features}
