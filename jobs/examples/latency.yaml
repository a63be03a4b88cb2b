# How do the times to the first token and between tokens grow with the prompt and the batch? See docs/recipes.md.
name: latency
model: {path: HuggingFaceTB/SmolLM2-135M-Instruct, weights: random}
policies:
  - full
  - {name: snapkv, budget: 96}
tasks:
  - kind: generation
    sequence_length: [128, 512]
    batch_size: [1, 4]
    num_tokens_to_generate: 32
    measurement_iterations: 5
