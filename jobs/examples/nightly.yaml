# Scores and timings to follow from night to night. It downloads nothing: put your own model here. See docs/recipes.md.
name: nightly
model: smoke-model
policies:
  - full
  - {name: h2o, keep: 0.25}
tasks:
  - {kind: needle, lengths: [512, 1024], depths: 5, repeats: 4}
  - {kind: generation, sequence_length: 512, num_tokens_to_generate: 64}
  - {kind: attention, sequence_length: 1024, causal: true}
