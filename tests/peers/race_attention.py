"""The benchmarks against PyTorch's SDPA and against a stopwatch: `tests/peers/run race-attention`.

The sides take turns on the same threads, and a ratio is the median over the repeats. The target is for
float32, where both do the same arithmetic. In bfloat16 PyTorch also rounds the queries and the weights, and
can use 16-bit instructions, while longhaul only stores its cache so.
"""

import argparse
import functools
import itertools
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import longhaul
import torch
from longhaul import Record
from torch.nn.attention import SDPBackend, sdpa_kernel
from verdicts import Verdicts

TARGETS, PRODUCTS = {"forward": 1.3, "backward": 1.0}, {"forward": 2, "backward": 5}
AGREEMENT = 0.05
MODEL = longhaul.FIXTURES / "models" / "llama-gqa"

# The task, its ranks, and enough iterations to dwarf the jitter of starting.
WATCHED: list[tuple[Record, int, int]] = [
    ({"kind": "attention", "heads": 2, "sequence_length": 1024}, 0, 4000),
    ({"kind": "attention", "heads": 8, "sequence_length": 16384, "pass": "decode"}, 0, 9000),
    ({"kind": "generation", "batch_size": 4, "sequence_length": 512, "num_tokens_to_generate": 64}, 0, 500),
    ({"kind": "collective", "bytes": 1 << 20}, 2, 9000),
]


def run_round(task: Record, iterations: int, flags: tuple[str, ...] = (), ranks: int = 0) -> longhaul.Run:
    method = {"rounds": 1, "warmup_iterations": 1, "measurement_iterations": iterations}
    job: Record = {"device": "cpu", "tp": max(1, ranks), "tasks": [task | method]}
    if task["kind"] == "generation":
        job |= {"model": str(MODEL), "policies": ["full"]}
    return longhaul.run(job, flags=flags, ranks=ranks)


def our_seconds(point: Record, dtype: str, calls: int) -> float:
    flags = ("--threads", str(torch.get_num_threads()))
    run = run_round({"kind": "attention", "dtype": dtype} | point, calls, flags)
    return float(statistics.median(run.samples[0]["measured"]["seconds"]))


def peer_seconds(point: Record, dtype: str, calls: int) -> float:
    backward = point["pass"] == "backward"
    shape = 1, point["heads"], point["sequence_length"], point["head_dim"]
    inputs = [torch.randn(shape).to(getattr(torch, dtype)).requires_grad_(backward) for _ in range(3)]
    call: Callable[..., Any] = functools.partial(
        torch.nn.functional.scaled_dot_product_attention, *inputs, is_causal=point["causal"]
    )
    laps = []
    with torch.inference_mode(not backward), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        if backward:
            out = call()
            call = functools.partial(
                torch.autograd.grad, out, inputs, torch.randn_like(out), retain_graph=True
            )
        for _ in range(1 + calls):
            start = time.perf_counter()
            call()
            laps.append(time.perf_counter() - start)
    return statistics.median(laps[1:])


def race(verdicts: Verdicts, point: Record, dtype: str, repeats: int) -> None:
    pairs = point["heads"] * point["sequence_length"] ** 2 / (1 + point["causal"])
    flops, target = 2 * PRODUCTS[point["pass"]] * pairs * point["head_dim"], TARGETS[point["pass"]]
    calls = 5 if point["sequence_length"] <= 4096 else 1
    laps = [(our_seconds(point, dtype, calls), peer_seconds(point, dtype, calls)) for _ in range(repeats)]
    ratio = statistics.median(peer / ours for ours, peer in laps)
    ours, peer = (flops / statistics.median(side) / 1e9 for side in zip(*laps, strict=True))
    mask = "causal" if point["causal"] else "unmasked"
    verdicts.add(
        ratio >= target if dtype == "float32" else None,
        f"{point['pass']}, {dtype}, {point['sequence_length']} tokens, head size {point['head_dim']}, {mask}",
        f"{ours:.0f} GFLOP/s against {peer:.0f}: {ratio:.2f}x (target {target}x)",
    )


def reported_seconds(run: longhaul.Run) -> float:
    measured = run.samples[0]["measured"]
    return float(
        sum(measured["e2e_s"]) if "e2e_s" in measured else sum(measured["seconds"]) * measured["calls"]
    )


def watch(verdicts: Verdicts, task: Record, ranks: int, iterations: int) -> None:
    """Two runs differ only in their timed iterations, so starting and warming up cancel out."""
    shorts = sorted((run_round(task, 1, ranks=ranks) for _ in range(3)), key=lambda run: run.seconds)
    short, long = shorts[1], run_round(task, iterations, ranks=ranks)
    reported, seen = reported_seconds(long) - reported_seconds(short), long.seconds - short.seconds
    gap = reported / seen - 1
    subject = f"stopwatch, {task['kind']} {task.get('pass', '')}".strip()
    verdicts.add(abs(gap) <= AGREEMENT, subject, f"{reported:.3f} s reported, {seen:.3f} s seen: {gap:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["stopwatch", "sdpa"], default=["stopwatch", "sdpa"])
    parser.add_argument("--lengths", nargs="+", type=int, default=[4096, 16384])
    parser.add_argument(
        "--dtypes", nargs="+", choices=["float32", "bfloat16"], default=["float32", "bfloat16"]
    )
    parser.add_argument("--passes", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    threads = torch.get_num_threads()
    print(f"LONGHAUL_CPU={os.environ.get('LONGHAUL_CPU', '')}, torch {torch.__version__}, {threads} threads")
    verdicts = Verdicts()
    if "stopwatch" in arguments.parts:
        for task, ranks, iterations in WATCHED:
            watch(verdicts, task, ranks, iterations)
    if "sdpa" in arguments.parts:
        for which, dtype, length, size, causal in itertools.product(
            arguments.passes, arguments.dtypes, arguments.lengths, (64, 128), (False, True)
        ):
            # PyTorch deals its work out in equal runs, which balance under a mask when they are whole heads.
            point = {"heads": threads, "sequence_length": length, "head_dim": size, "causal": causal}
            race(verdicts, point | {"pass": which}, dtype, arguments.repeats)
    verdicts.exit()


if __name__ == "__main__":
    main()
