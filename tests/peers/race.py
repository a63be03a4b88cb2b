"""Every CPU target, side by side with the fastest peer. Start it with `tests/peers/run race`.

The sides take turns, and a row's ratio is the median over its repeats. longhaul is timed from outside, as
whole jobs; a rate comes from the difference of two jobs. The peers' times leave out their start-up.
"""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import longhaul
import torch
from llama_bench import LlamaBench, write_gguf
from longhaul import Record
from race_track import DECODE_STEPS, FULL, NEEDLE_DEPTHS, NEW_TOKENS, SHORT, Track
from verdicts import Verdicts

H2O: list[Record] = [{"name": "h2o", "keep": 0.25}]
OBSERVED: list[Record] = [{"name": "observed_attention", "keep": 0.25}]
SWEEP = FULL + [
    {"name": name, "keep": keep}
    for name in ("streaming", "snapkv", "knorm", "observed_attention")
    for keep in (0.5, 0.25, 0.125)
]

Timer = Callable[[], float]


@dataclass(frozen=True)
class Row:
    """Ways to do the same work, each giving seconds. The fastest peer must take `target` times as long."""

    ours: Timer
    peers: dict[str, Timer]
    target: float
    tokens: int = 0  # if set, times are shown as rates

    def show(self, seconds: float) -> str:
        return f"{self.tokens / seconds:.1f} tokens/s" if self.tokens else f"{seconds:.2f} s"


@dataclass(frozen=True)
class Field:
    """The peers that take part."""

    track: Track
    dtypes: list[str]  # of transformers and lm-eval
    llamas: dict[str, LlamaBench]

    def in_each_dtype(self, name: str, seconds: Callable[[str], float]) -> dict[str, Timer]:
        return {f"{name} {dtype}": partial(seconds, dtype) for dtype in self.dtypes}

    def prefill(self, tokens: int, count: int) -> Row:
        track = self.track
        peers = self.in_each_dtype(
            "transformers", lambda dtype: track.transformers(dtype, tokens, count, 1)[0]
        )
        peers |= {name: partial(each.seconds, tokens, 0, count) for name, each in self.llamas.items()}
        return Row(lambda: track.ours(tokens, count, 1) - track.ours(SHORT, 1, 1), peers, 1.4, tokens * count)

    def decode(self, tokens: int, target: float) -> Row:
        track, new = self.track, 1 + DECODE_STEPS
        peers = self.in_each_dtype("transformers", lambda dtype: track.transformers(dtype, tokens, 1, new)[1])
        peers |= {name: partial(each.seconds, tokens, DECODE_STEPS) for name, each in self.llamas.items()}
        return Row(lambda: track.ours(tokens, 1, new) - track.ours(tokens, 1, 1), peers, target, DECODE_STEPS)

    def rows(self, long: int, prompts: int) -> dict[str, Row]:
        track = self.track

        def ours(policies: list[Record]) -> Timer:
            return partial(track.ours, long, prompts, NEW_TOKENS, policies)

        def workers(count: int) -> Timer:
            return partial(track.ours, long // 4, 12, NEW_TOKENS, workers=count)

        def needles(dtype: str) -> float:
            return sum(track.transformers(dtype, long, NEEDLE_DEPTHS, NEW_TOKENS))

        summaries = self.in_each_dtype("transformers", track.transformers_summaries)
        summaries |= self.in_each_dtype("lm-eval", track.lm_eval_summaries)
        plain = {"plain": Row(track.our_summaries, summaries, 3)}
        return (plain if "LONGHAUL_TEST_DATA" in os.environ else {}) | {
            "prefill-short": self.prefill(512, 8),
            "prefill-long": self.prefill(long, 1),
            "prefill-longest": self.prefill(8000, 1),
            "decode-short": self.decode(SHORT, 1.3),
            "decode-long": self.decode(long, 2),
            "h2o-cost": Row(ours(H2O), {"full": ours(FULL)}, 1 / 1.2),
            "needle": Row(partial(track.our_needles, long), self.in_each_dtype("transformers", needles), 2),
            "h2o": Row(ours(H2O), {"kvpress": partial(track.kvpress, long, prompts, OBSERVED)}, 5),
            "sweep": Row(ours(SWEEP), {"kvpress": partial(track.kvpress, long, prompts, SWEEP)}, 20),
            "workers": Row(workers(2), {"one worker": workers(1)}, 1.85),
            "launch": Row(partial(track.ours, SHORT, 1, 1), {"the limit": lambda: 1.0}, 1),
        }


def race(verdicts: Verdicts, name: str, row: Row, repeats: int) -> None:
    """Every peer runs the first lap, and the fastest the others."""
    ours = row.ours()
    first = {peer: seconds() for peer, seconds in row.peers.items()}
    fastest = min(first, key=lambda peer: first[peer])
    laps = [(ours, first[fastest])] + [(row.ours(), row.peers[fastest]()) for _ in range(repeats - 1)]
    ratios = [theirs / ours for ours, theirs in laps]
    ratio = statistics.median(ratios)
    ours, theirs = (statistics.median(side) for side in zip(*laps, strict=True))
    detail = (
        f"{ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f}), target {row.target:.3g}x; "
        f"longhaul {row.show(ours)}, {fastest} {row.show(theirs)}"
    )
    for peer in sorted(first, key=lambda peer: first[peer])[1:]:
        detail += f"\n        {peer} {row.show(first[peer])} ({first[peer] / ours:.2f}x)"
    verdicts.add(ratio >= row.target, name, detail)


def scripts(longbench: Path | None) -> dict[str, list[str]]:
    """The rows that the live comparisons time themselves."""
    scoring = {"score": ["check_scorers.py", "--rounds=0", f"--longbench={longbench}"]} if longbench else {}
    return {
        "memory": ["check_memory.py"],
        "tokenize": ["text_compare.py", f"--longhaul={longhaul.PROGRAM}"],
    } | scoring


def run_script(verdicts: Verdicts, name: str, command: list[str]) -> None:
    # From a shell, or the peak memory of this process would count as that of the script's children.
    script = [sys.executable, str(Path(__file__).with_name(command[0])), *command[1:]]
    status = subprocess.run(["sh", "-c", '"$@"; exit', "sh", *script]).returncode
    verdicts.add(status == 0, name, "the lines above")


def machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores; "
        f"transformers {version('transformers')}, lm-eval {version('lm-eval')}, torch {version('torch')} "
        f"on {torch.get_num_threads()} threads"
    )


def llama_benches(track: Track, given: list[str], dtypes: list[str], folder: Path) -> dict[str, LlamaBench]:
    llamas = {}
    for dtype in dtypes if given else []:
        weights = folder / f"{dtype}.gguf"
        write_gguf(track.peers["float32"].model, dtype, weights)
        for name, _, program in (each.rpartition("=") for each in given):
            llamas[f"{name or program} {dtype}"] = LlamaBench(Path(program), weights, dtype)
    return llamas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="default: all; docs/performance.md lists them")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--llama-bench", action="append", default=[], metavar="[NAME=]PROGRAM")
    parser.add_argument("--longbench", type=Path, help="the folder with LongBench's eval.py, for `score`")
    parser.add_argument("--model", default=longhaul.SMOLLM2, help="a Llama, if llama-bench takes part")
    parser.add_argument("--dtype", default="auto", help="of longhaul's cache")
    parser.add_argument("--long", type=int, default=4096, help="tokens in a long prompt")
    parser.add_argument("--prompts", type=int, default=1, help="in the h2o and sweep rows")
    parser.add_argument("--peer-batch", type=int, default=1, help="transformers' batch size")
    parser.add_argument(
        "--no-bfloat16", action="store_true", help="leave out peers that multiply in bfloat16"
    )
    arguments = parser.parse_args()
    track = Track(arguments.model, arguments.dtype, arguments.peer_batch)
    rounded = [] if arguments.no_bfloat16 else ["bfloat16"]
    verdicts, others = Verdicts(), scripts(arguments.longbench)
    with tempfile.TemporaryDirectory(prefix="longhaul-peers-") as folder:
        llamas = llama_benches(track, arguments.llama_bench, ["float16", *rounded], Path(folder))
        rows = Field(track, ["float32", *rounded], llamas).rows(arguments.long, arguments.prompts)
        known = [*rows, *others]
        if unknown := set(arguments.rows) - set(known):
            parser.error(f"no row {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
        print(machine(), flush=True)
        for name in arguments.rows or known:
            if name in rows:
                race(verdicts, name, rows[name], arguments.repeats)
            else:
                run_script(verdicts, name, others[name])
    for name, need in {"plain": "LONGHAUL_TEST_DATA", "score": "--longbench"}.items():
        if not arguments.rows and name not in known:
            verdicts.add(None, name, f"needs {need}")
    verdicts.exit()


if __name__ == "__main__":
    main()
