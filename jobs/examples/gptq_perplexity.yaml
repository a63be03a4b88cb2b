# The perplexity of a 4-bit checkpoint by exllama's method, on any CPU. See docs/recipes.md.
name: gptq_perplexity
model: Qwen/Qwen2.5-0.5B-Instruct-GPTQ-Int4
device: cpu
tasks:
  - kind: perplexity
    method: exllama
    data: https://raw.githubusercontent.com/turboderp/exllama/998fd4629f6f3d26c7737e34d38e017ddfa2cf3f/datasets/wikitext2_val_sample.jsonl
