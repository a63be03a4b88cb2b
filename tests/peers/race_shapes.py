"""longhaul against the machine's ceilings, on many shapes. Start it with `tests/peers/run race-shapes`.

Weights are random. The seconds are those of results.json, which leave loading out. The ceilings are those
of the `attention` task, measured just before and after each row with the row's threads and instruction set.
"""

import argparse
import json
import os
import platform
import random
import string
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

import longhaul
from longhaul import Record


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    mlp: int
    vocabulary: int

    def config(self) -> Record:
        return {
            "model_type": "llama",
            "dtype": "bfloat16",
            "max_position_embeddings": 65536,
            "num_hidden_layers": self.layers,
            "hidden_size": self.hidden,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.kv_heads,
            "intermediate_size": self.mlp,
            "vocab_size": self.vocabulary,
        }

    @property
    def kv_width(self) -> int:
        return 2 * self.kv_heads * self.hidden // self.heads

    @property
    def layer_weights(self) -> int:
        return self.hidden * (2 * self.hidden + self.kv_width + 3 * self.mlp)

    @property
    def weights(self) -> int:
        return self.layers * self.layer_weights + self.vocabulary * self.hidden

    def prefill_operations(self, tokens: int) -> float:
        """The last layer only fills its cache, except for the last token."""
        layer = 2 * self.layer_weights + 2 * self.hidden * tokens
        return tokens * ((self.layers - 1) * layer + 2 * self.hidden * (self.hidden + self.kv_width))

    def decode_operations(self, tokens: int) -> float:
        return 2 * self.weights + 4 * self.layers * self.hidden * tokens


SMALL = Shape(30, 576, 9, 3, 1536, 49152)  # SmolLM2-135M
LARGE = Shape(16, 2048, 16, 8, 8192, 32000)  # 1.1 billion weights, with heads of 128
SHALLOW = replace(SMALL, layers=5)  # keeps long contexts short to time
BATCH = 64
HALVING = ["streaming", "snapkv", "pyramidkv", "tova", "knorm", "observed_attention", "random", "h2o"]
POLICIES: list[Record] = [{"name": name, "keep": 0.5} for name in [*HALVING, "h2o_masked"]] + [
    {"name": "kivi", "bits": 2},
    {"name": "kivi", "bits": 4},
    {"name": "flexgen"},
    {"name": "streaming_window", "budget": 400},
]


@dataclass(frozen=True)
class Row:
    shape: Shape
    tokens: int
    new_tokens: int = 65
    prompts: int = 1
    policy: Record = field(default_factory=lambda: {"name": "full"})
    threads: int = 0
    tp: int = 1
    instructions: str = ""

    def job(self, folder: Path) -> longhaul.Run:
        (folder / "config.json").write_text(json.dumps(self.shape.config()))
        job = {
            "model": {"path": str(folder), "weights": "random"},
            "device": "cpu",
            "tp": self.tp,
            "policies": [self.policy],
            "tasks": [longhaul.custom_task(self.new_tokens, chat=False)],
        }
        rng = random.Random(0)  # a token for each byte
        texts = ("".join(rng.choices(string.ascii_lowercase, k=self.tokens)) for _ in range(self.prompts))
        rows = [{"context": text, "question": "", "answers": ["mill"]} for text in texts]
        run = longhaul.run(job, rows, self.flags(), ranks=self.tp if self.tp > 1 else 0)
        if {(each["prompt_tokens"], len(each["output_ids"])) for each in run.samples} != {
            (self.tokens, self.new_tokens)
        }:
            raise RuntimeError("longhaul did other work than was asked")
        return run

    def flags(self) -> tuple[str, ...]:
        return ("--threads", str(self.threads)) if self.threads else ()

    def ceilings(self) -> tuple[float, float]:
        point = {"kind": "attention", "sequence_length": 64, "rounds": 1, "measurement_iterations": 1}
        results = longhaul.run({"device": "cpu", "tasks": [point]}, flags=self.flags()).results
        found = next(each["ceilings"] for each in results if "ceilings" in each)
        return found["tflops"] * 1e12, found["gb_per_s"] * 1e9


def rows() -> Iterator[tuple[str, Row]]:
    yield "small-512", Row(SMALL, 512, 257)
    yield "small-4096", Row(SMALL, 4096, 257)
    yield "small-one-thread", Row(SMALL, 509, threads=1)
    yield "small-tp2", Row(SMALL, 512, 257, tp=2)
    yield "short-prompts", Row(SHALLOW, 50, 5, prompts=2000)
    yield "large-1021", Row(LARGE, 1021, 33)
    yield "large-tp2", Row(LARGE, 1021, 33, tp=2)
    yield "large-batch16", Row(LARGE, 31, 17, prompts=16)
    yield "long-32k", Row(SHALLOW, 32768)
    yield "long-32k-h2o", Row(SHALLOW, 32768, policy={"name": "h2o", "keep": 0.25})
    yield "long-32k-kivi", Row(SHALLOW, 32768, policy={"name": "kivi", "bits": 2})
    for name in ("avx2", "avx", "sse2") if platform.machine() == "x86_64" else ():
        yield f"set-{name}", Row(SMALL, 1021, instructions=name)
    for tokens in (800, 8000):
        for policy in [{"name": "full"}, *POLICIES]:
            name = f"{policy['name']}{policy.get('bits', '')}"
            yield f"policy-{tokens}-{name}", Row(SHALLOW, tokens, 129, policy=policy)


def measure(row: Row) -> str:
    """Decode's share is that of the nearer ceiling. It needs the bytes read, which a policy changes."""
    shares = row.policy["name"] == "full"
    with tempfile.TemporaryDirectory() as folder:
        before = row.ceilings() if shares else (1.0, 1.0)
        run = row.job(Path(folder))
        operations, bandwidth = map(max, before, row.ceilings() if shares else before)
    prefill, decode = (run.results[0][key] for key in ("shared_prefill_total_s", "policy_work_total_s"))
    line = f"{run.seconds:6.2f} s in all"
    steps = row.new_tokens - 1
    if not prefill:
        return line  # the policy reads the prompt itself, so the two phases have one figure
    if row.prompts > BATCH:  # the phases share their steps
        work = row.shape.prefill_operations(row.tokens) + steps * row.shape.decode_operations(row.tokens)
        rate = row.prompts / run.seconds
        return f"{line}; {rate:.1f} prompts/s ({rate * work / operations:.0%})"
    line += f"; prefill {row.prompts * row.tokens / prefill:7.1f} tokens/s"
    if shares:
        line += f" ({row.prompts * row.shape.prefill_operations(row.tokens) / prefill / operations:.0%})"
    line += f"; decode {row.prompts * steps / decode:7.1f} tokens/s"
    if shares:
        length = row.tokens + steps // 2
        computing = row.prompts * row.shape.decode_operations(length) / operations
        reading = (
            2 * (row.shape.weights + row.prompts * row.shape.layers * row.shape.kv_width * length) / bandwidth
        )
        bound = "arithmetic" if computing > reading else "memory"
        line += f" ({steps * max(computing, reading) / decode:.0%} of {bound})"
        line += f"; ceilings {operations / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.0f} GB/s"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[""], help="the starts of rows' names; default: all")
    wanted = tuple(parser.parse_args().rows)
    chosen = {name: row for name, row in rows() if name.startswith(wanted)}
    if not chosen:
        parser.error(f"choose from {', '.join(name for name, _ in rows())}")
    for name, row in chosen.items():
        with mock.patch.dict(os.environ, {"LONGHAUL_CPU": row.instructions} if row.instructions else {}):
            print(f"{name:30} {measure(row)}", flush=True)


if __name__ == "__main__":
    main()
