# Attention at a size that suits a CPU: a few seconds. It needs no model. attention_gpu.yaml is the full size.
name: attention
tasks:
  - {kind: attention, batch_size: 1, heads: 8, sequence_length: 2048, head_dim: 64, causal: [false, true]}
  - {kind: attention, label: backward, pass: backward, heads: 8, kv_heads: 2, sequence_length: 1024, causal: true}
