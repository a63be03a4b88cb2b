"""Seeded inputs for `sizes`: a model that costs almost nothing, and data for every kind of task."""

import json
import random
import shutil
from collections.abc import Callable, Iterable
from itertools import accumulate, product
from pathlib import Path
from typing import Any

Row = dict[str, Any]

SMOKE_MODEL = Path(__file__).resolve().parents[2] / "jobs/examples/smoke-model"
SPACE = "\u0120"  # as a byte-level tokenizer spells it
# English hardly has these, so their merges leave the smoke model's tokens for generated prose alone.
SYLLABLES = ["".join(pair) for pair in product("jkqvxz", "aeiou")]
WORDS = ["".join(parts) for count in (1, 2, 3) for parts in product(SYLLABLES, repeat=count)]
ZIPF = list(accumulate(1 / rank for rank in range(3, len(WORDS) + 3)))


def write_tokenizer(folder: Path) -> None:
    """The smoke model's, with a token for each of WORDS."""
    tokenizer = json.loads((SMOKE_MODEL / "tokenizer.json").read_text())
    model = tokenizer["model"]
    merges = [list(syllable) for syllable in SYLLABLES] + [[SPACE + word[:-2], word[-2:]] for word in WORDS]
    for left, right in merges:
        model["vocab"].setdefault(left + right, len(model["vocab"]))
    model["merges"] = merges + [merge for merge in model["merges"] if merge not in merges[:60]]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    for name in ("tokenizer_config.json", "chat_template.jinja"):
        shutil.copy(SMOKE_MODEL / name, folder)


def write_config(folder: Path, vocabulary: int) -> None:
    """For `weights: random`. The sliding window keeps the model's own time linear in the tokens."""
    config = {
        "model_type": "mistral",
        "vocab_size": vocabulary,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "head_dim": 16,
        "sliding_window": 32,
        "max_position_embeddings": 1 << 21,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))


def write_models(root: Path, tokenizer: Path | None) -> None:
    """`words` has a tokenizer of a real one's size. `bytes` has none, and generates much faster."""
    for name in ("words", "bytes"):
        (root / name).mkdir()
    if tokenizer:
        for file in (*tokenizer.glob("tokenizer*.json"), *tokenizer.glob("chat_template.jinja")):
            shutil.copy(file, root / "words")
    else:
        write_tokenizer(root / "words")
    parts = json.loads((root / "words/tokenizer.json").read_text())
    write_config(root / "words", len(parts["model"]["vocab"]) + len(parts["added_tokens"]))
    write_config(root / "bytes", 512)


class Writer:
    """Writes data files into a folder. Each method returns the path that a task's key takes."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.random = folder, random.Random(0)
        self.sentences = [self.words(self.random.randint(6, 24)) + "." for _ in range(20_000)]

    def words(self, count: int) -> str:
        return " ".join(self.random.choices(WORDS, cum_weights=ZIPF, k=count))

    def prose(self, tokens: int) -> str:
        return " ".join(self.random.choices(self.sentences, k=max(1, tokens // 16)))

    def write(self, name: str, lines: Iterable[str]) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            file.writelines(line + "\n" for line in lines)
        return str(path)

    def rows(self, name: str, count: int, make: Callable[[int], Row]) -> str:
        return self.write(name, (json.dumps(make(index)) for index in range(count)))

    def text(self, tokens: int) -> str:
        return self.write("book.txt", (self.prose(200) for _ in range(tokens // 200)))

    def questions(self, count: int, tokens: int) -> str:
        return self.rows(
            "questions.jsonl",
            count,
            lambda _: {"context": self.prose(tokens), "question": self.words(6), "answers": [self.words(2)]},
        )

    def choices(self, count: int) -> str:
        return self.rows(
            "choices.jsonl",
            count,
            lambda _: {"question": self.prose(64), "choices": [self.words(1) for _ in "ABCD"], "answer": 0},
        )

    def corpus(self, count: int) -> str:
        return self.rows(
            "corpus.jsonl", count, lambda i: {"id": i, "contents": f'"{self.words(2)}"\n{self.prose(100)}'}
        )

    def longbench(self, count: int, tokens: int) -> str:
        return self.rows(
            "gov_report.jsonl",
            count,
            lambda _: {"context": self.prose(tokens), "input": "", "answers": [self.prose(500)]},
        )

    def longbench_v2(self, count: int, tokens: int) -> str:
        labels = {"answer": "A", "difficulty": "easy", "length": "long"}
        texts = ["question", "choice_A", "choice_B", "choice_C", "choice_D"]
        return self.rows(
            "v2.jsonl",
            count,
            lambda i: {"_id": i, "context": self.prose(tokens)} | labels | dict.fromkeys(texts, "zu ka"),
        )

    def ruler(self, count: int, tokens: int) -> str:
        ending = "\nWhat is the special magic number? The special magic number is"
        return self.rows(
            "niah_single_1.jsonl", count, lambda _: {"input": self.prose(tokens) + ending, "outputs": ["7"]}
        )

    def predictions(self, count: int) -> str:
        """Of a subset for each metric that needs no dictionary."""
        for subset, tokens in (("gov_report", 500), ("qasper", 32), ("lcc", 32), ("passage_count", 16)):
            rows = ({"pred": self.prose(tokens), "answers": [self.prose(tokens)]} for _ in range(count))
            self.write(f"pred/{subset}.jsonl", map(json.dumps, rows))
        return str(self.folder / "pred")
