# longctx_bench's H2O rows for Llama 3 8B, and the H2O of the paper beside them. See docs/recipes.md.
name: longctx_h2o
model: meta-llama/Meta-Llama-3-8B-Instruct # gated: accept its terms, and set HF_TOKEN
dtype: float16
policies:
  - full
  - {name: h2o_masked, keep: [0.5, 0.25, 0.166, 0.125]} # its 2x, 4x, 6x and 8x
  - {name: h2o, keep: 0.25}
tasks:
  - kind: longbench
    subsets: longctx15
    max_prompt_tokens: 7500
    beyond_window: true # as longctx_bench's configs allow
