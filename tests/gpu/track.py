"""longhaul's side of the races. It needs only the standard library."""

import json
import os
import random
import string
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    """Of attention over one sequence."""

    kv_heads: int
    group: int
    size: int
    tokens: int
    causal: bool
    backward: bool = False

    def tflops(self, seconds: float) -> float:
        """As the FlashAttention papers count: two products or five, halved under a causal mask."""
        operations = (10 if self.backward else 4) * self.kv_heads * self.group * self.size * self.tokens**2
        return operations / (2 if self.causal else 1) / seconds / 1e12


@dataclass(frozen=True)
class Timing:
    params: Record
    seconds: float  # of a call
    error: float


@dataclass(frozen=True)
class Lap:
    """The seconds that one prompt takes."""

    prefill: float
    rest: float  # compressing and decoding, for all the policies

    @property
    def total(self) -> float:
        return self.prefill + self.rest


@dataclass(frozen=True)
class Track:
    build: Path
    libraries: str  # for our programs only: they must not replace Python's own
    model: Path
    dtype: str
    work: Path
    kernel: str  # the attention that evaluation uses

    def call(self, *command: object) -> str:
        words = [str(word) for word in command]
        print("$", *words, file=sys.stderr, flush=True)
        environment = os.environ | {"LD_LIBRARY_PATH": self.libraries}
        done = subprocess.run(words, env=environment, capture_output=True, text=True, errors="replace")
        print(done.stderr, end="", file=sys.stderr, flush=True)
        if done.returncode:
            sys.exit((done.stderr.strip() or f"exit status {done.returncode}").splitlines()[-1])
        return done.stdout

    def results(self, job: Record, *flags: object) -> list[Record]:
        self.work.mkdir(exist_ok=True)
        path, out = self.work / "job.json", self.work / "out"
        path.write_text(json.dumps({"device": "cuda", "dtype": self.dtype} | job))
        self.call(self.build / "longhaul", "run", path, "--out", out, "--fresh", *flags)
        return list(json.loads((out / "results.json").read_text())["results"])

    def attention(self, shape: Shape, calls: int, *grids: Record) -> list[Timing]:
        """Each point of the grids, which add their keys to the shape's."""
        task = {
            "kind": "attention",
            "heads": shape.kv_heads * shape.group,
            "kv_heads": shape.kv_heads,
            "head_dim": shape.size,
            "sequence_length": shape.tokens,
            "causal": shape.causal,
            "pass": "backward" if shape.backward else "forward",
            "rounds": 1,
            "warmup_iterations": calls,
            "measurement_iterations": calls,
        }
        rows = self.results({"tasks": [task | {"label": f"grid-{i}"} | grid for i, grid in enumerate(grids)]})
        times, errors = ([row for row in rows if row["metric"] == name] for name in ("ms", "max_error"))
        return [
            Timing(ms["params"], ms["value"] / 1e3, error["value"])
            for ms, error in zip(times, errors, strict=True)
        ]

    def tiles(self, dtype: str) -> dict[int, list[str]]:
        """The Hopper kernel's, by head size."""
        lines = (line.split() for line in self.call(self.build / "gpu_tiles", dtype).splitlines())
        return {int(size): names.split(",") for size, names in lines}

    def task(self, label: str, tokens: int, new_tokens: int, policies: list[Record]) -> Record:
        """One prompt of exactly `tokens`, which shares no prefix with another label's."""
        text = "".join(random.Random(label).choices(string.ascii_letters + string.digits, k=2 * tokens))
        self.work.mkdir(exist_ok=True)
        (self.work / f"{label}.jsonl").write_text(json.dumps({"context": text, "answers": "mill"}) + "\n")
        return {
            "kind": "custom",
            "label": label,
            "data": f"{label}.jsonl",
            "prompt": "{context}",
            "chat": False,
            "max_prompt_tokens": tokens,
            "max_new_tokens": new_tokens,
            "ignore_eos": True,
            "metrics": ["contains"],
            "policies": policies,
        }

    def run(self, tasks: list[Record]) -> tuple[list[Lap], float]:
        """Each task's lap, and the seconds of the whole job that are in none of them."""
        model = {"path": str(self.model), "weights": "random"}
        # With room for one prompt's sequences only, the tasks run one after another.
        batch = len(tasks[0]["policies"])
        start = time.perf_counter()
        rows = self.results({"model": model, "attention": self.kernel, "tasks": tasks}, "--batch", batch)
        seconds = time.perf_counter() - start
        laps = [read_lap(task, [row for row in rows if row["task"] == task["label"]]) for task in tasks]
        print(*laps, f"{seconds:.2f} s in all", sep="\n", file=sys.stderr, flush=True)
        return laps, seconds - sum(lap.total for lap in laps)


def read_lap(task: Record, rows: list[Record]) -> Lap:
    done = [(row["prompt_tokens"], row["capped_share"]) for row in rows]
    if done != [(task["max_prompt_tokens"], 1)] * len(task["policies"]):
        sys.exit(f"longhaul did other work than was asked: {done}")
    return Lap(rows[0]["shared_prefill_total_s"], sum(row["policy_work_total_s"] for row in rows))
