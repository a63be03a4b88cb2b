"""FlashRAG's own metrics and prompts, and bm25s set up as FlashRAG sets it up."""

import ctypes
import ctypes.util
import importlib
import runpy
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from extras import install_extras

HOME = Path(sys.prefix).parent / "rag"  # beside the peers' environments


@cache
def install() -> None:
    sys.path.append(str(install_extras("rag")))


def module(name: str) -> Any:
    install()
    return importlib.import_module(name)


def flashrag_scores(
    output: str, answers: list[Any], passages: list[str], choices: list[str]
) -> dict[str, float]:
    """Under longhaul's names, from 0 to 100."""
    metrics = module("flashrag.evaluator.metrics")
    config = {"dataset_name": "nq", "metric_setting": {"retrieval_recall_topk": len(passages)}}
    found = [{"contents": passage} for passage in passages]
    data = SimpleNamespace(
        pred=[output], golden_answers=[answers], choices=[choices], retrieval_result=[found]
    )
    classes = {"exact_match": metrics.ExactMatch, "f1": metrics.F1_Score, "accuracy": metrics.Sub_ExactMatch}
    classes |= {"retrieval_recall": metrics.Retrieval_Recall} if passages else {}
    return {name: 100 * metric(config).calculate_metric(data)[1][0] for name, metric in classes.items()}


def flashrag_template(folder: Path, chat: bool, limit: int, system: str, prompt: str) -> Any:
    install()
    sys.modules.setdefault("tiktoken", ModuleType("tiktoken"))  # imported, and used only for OpenAI's models
    source = runpy.run_path(str(install_extras("rag") / "flashrag" / "prompt" / "base_prompt.py"))
    config = {
        "framework": "hf",
        "generator_model_path": str(folder),
        "generator_max_input_len": limit,
        "is_reasoning": True,  # or else the folder's name decides whether the model chats
    }
    return source["PromptTemplate"](config, system, prompt, enable_chat=chat)


def system_stemmer() -> Callable[[str], str]:
    """The libstemmer that longhaul links. PyStemmer carries its own, which can be of another release."""
    library = ctypes.CDLL(ctypes.util.find_library("stemmer"))
    library.sb_stemmer_new.restype = library.sb_stemmer_stem.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(library.sb_stemmer_new(b"english", b"UTF_8"))

    def stem(word: str) -> str:
        start = library.sb_stemmer_stem(handle, word.encode(), len(word.encode()))
        return ctypes.string_at(start, library.sb_stemmer_length(handle)).decode()

    return stem


def bm25s_scores(
    corpus: list[str], questions: list[str], stemmer: Callable[[str], str] | None, stem_questions: bool
) -> list[Any]:
    """Every passage's score for each question."""
    bm25s = module("bm25s")
    tokenizer = bm25s.tokenization.Tokenizer(stopwords="en", stemmer=stemmer)
    index = bm25s.BM25()
    index.index(tokenizer.tokenize(corpus, return_as="tuple", show_progress=False), show_progress=False)
    stem_all = (lambda words: list(map(stemmer, words))) if stemmer and stem_questions else None
    queries = bm25s.tokenize(questions, stemmer=stem_all, return_ids=False, show_progress=False)
    return [index.get_scores_from_ids(index.get_tokens_ids(words)) for words in queries]
