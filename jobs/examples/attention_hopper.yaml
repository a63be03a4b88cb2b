# On an H100 or H200: the Hopper kernel's tiles against the portable kernel, FP8 with its error, and the backward pass.
name: attention_hopper
device: cuda
dtype: bfloat16
tasks:
  - kind: attention
    label: tiles
    heads: 16
    head_dim: 128
    sequence_length: [4096, 16384]
    causal: [false, true]
    implementation: [flash, hopper]
    tile: [128x128, 192x64]
  - {kind: attention, label: fp8, preset: fa3, sequence_length: 16384, implementation: hopper, dtype: [bfloat16, float8_e4m3]}
  - {kind: attention, label: backward, preset: fa3, sequence_length: 16384, pass: backward}
