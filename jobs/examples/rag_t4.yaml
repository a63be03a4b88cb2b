# Natural Questions with BM25 over Wikipedia, and with no retrieval, on four T4s. See docs/recipes.md.
name: rag_t4
model: meta-llama/Meta-Llama-3-8B-Instruct # gated: accept its terms, and set HF_TOKEN
device: cuda
dtype: float16
tp: 2
limit: 1000
tasks:
  - kind: rag
    data: hf://datasets/RUC-NLPIR/FlashRAG_datasets/nq/test.jsonl
    corpus: hf://datasets/RUC-NLPIR/FlashRAG_datasets/retrieval-corpus/wiki18_100w.zip
    top_k: 5
  - kind: rag
    data: hf://datasets/RUC-NLPIR/FlashRAG_datasets/nq/test.jsonl
    top_k: 0
