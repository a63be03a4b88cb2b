"""One race of cluster/gpu-check, which starts this. Prints rows of its table, separated by tabs."""

import argparse
import functools
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, TypeVar

from track import Lap, Record, Shape, Track

if TYPE_CHECKING:
    from torch_peer import TorchPeer

T = TypeVar("T")

# Our sides in a race, and their implementations. A side called "flash" is PyTorch's.
KERNELS = {"longhaul": "flash", "hopper": "hopper"}
FP8 = "float8_e4m3"
FULL: list[Record] = [{"name": "full"}]
H2O: list[Record] = [{"name": "h2o", "keep": 0.25}]
SWEEP = FULL + [
    {"name": name, "keep": keep} for name in ("streaming", "snapkv", "knorm") for keep in (0.5, 0.25, 0.125)
]


@dataclass(frozen=True)
class Sizes:
    k: int = 1024  # the tokens in a "K"
    laps: int = 3
    calls: int = 10
    kv_heads: int = 8
    decode_steps: int = 128
    new_tokens: int = 32


SMALL = Sizes(k=4, laps=1, calls=1, kv_heads=1, decode_steps=4, new_tokens=4)


class Races:
    def __init__(self, track: Track, sizes: Sizes) -> None:
        self.track, self.sizes = track, sizes
        self.with_kernel = " with hopper" if track.kernel == "hopper" else ""

    def row(self, name: str, measured: str, target: str = "-", met: bool | None = None) -> None:
        verdict = "info" if met is None or self.sizes == SMALL else "met" if met else "MISSED"
        print(name, measured, target, verdict, sep="\t", flush=True)

    @functools.cached_property
    def peer(self) -> "TorchPeer":
        from torch_peer import TorchPeer

        return TorchPeer(self.track.dtype, cpu_will_do=self.sizes == SMALL)

    def from_peer(self, name: str, measure: Callable[[], T]) -> T | None:
        """A peer that is missing or fails is no fault of longhaul's, so it only costs its row."""
        try:
            return measure()
        except Exception as error:
            traceback.print_exc()
            print(name, " ".join(f"no peer: {error}".split()), "-", "SKIP", sep="\t", flush=True)
            return None

    def attention_seconds(self, name: str, shape: Shape, kernels: list[str]) -> dict[str, float]:
        """The median for each of our kernels and of PyTorch's back ends that runs. The sides take turns."""
        laps: dict[str, list[float]] = {side: [] for side in (*kernels, "flash", "cuDNN")}
        grids = [{"implementation": KERNELS[side]} for side in kernels]
        for _ in range(self.sizes.laps):
            for side, timing in zip(
                kernels, self.track.attention(shape, self.sizes.calls, *grids), strict=True
            ):
                laps[side].append(timing.seconds)
            for side in list(laps)[len(kernels) :]:
                if seconds := self.peer_attention(name, shape, side):
                    laps[side].append(seconds)
                else:
                    del laps[side]
        print(name, laps, file=sys.stderr, flush=True)
        return {side: median(seconds) for side, seconds in laps.items()}

    def peer_attention(self, name: str, shape: Shape, back_end: str) -> float | None:
        return self.from_peer(
            f"{name} {back_end}", lambda: self.peer.attention(shape, back_end, self.sizes.calls)
        )

    def against(
        self, name: str, shape: Shape, seconds: dict[str, float], ours: str, theirs: str, judged: bool = True
    ) -> None:
        shown = [side for side in seconds if side == ours or side not in KERNELS]
        rates = ", ".join(f"{side} {shape.tflops(seconds[side]):.0f}" for side in shown) + " TFLOP/s"
        if theirs not in seconds:
            self.row(name, rates)
            return
        ratio = seconds[theirs] / seconds[ours]
        if judged:
            self.row(name, f"{ratio:.2f}x; {rates}", f"1x {theirs}", ratio >= 1)
        else:
            self.row(name, f"{ratio:.2f}x {theirs}; {rates}")

    def llama_shape(self, size: int = 128, backward: bool = False) -> Shape:
        return Shape(self.sizes.kv_heads, 4, size, 16 * self.sizes.k, True, backward)

    def attention(self) -> None:
        hopper = self.track.kernel == "hopper"
        kernels = ["longhaul", "hopper"] if hopper else ["longhaul"]
        name, shape = "attention 16K causal", self.llama_shape()
        seconds = self.attention_seconds(name, shape, kernels)
        self.against(name, shape, seconds, "longhaul", "flash")
        if hopper:
            self.against("hopper 16K causal", shape, seconds, "hopper", "cuDNN")

        name, shape = "attention 32K unmasked", Shape(self.sizes.kv_heads, 1, 64, 32 * self.sizes.k, False)
        ms = {side: 1e3 * each for side, each in self.attention_seconds(name, shape, kernels).items()}
        ours = ms.pop("hopper", None)
        self.row(name, ", ".join(f"{side} {each:.2f}" for side, each in ms.items()) + " ms")
        if ours is not None:
            self.row("hopper 32K unmasked", f"{ours:.2f} ms", "4.28 ms", ours <= 4.28)

    def backward(self) -> None:
        name, shape = "backward 16K causal", self.llama_shape(backward=True)
        self.against(
            name, shape, self.attention_seconds(name, shape, ["longhaul"]), "longhaul", "cuDNN", judged=False
        )

    def tiles(self) -> None:
        tiles = {dtype: self.track.tiles(dtype) for dtype in (self.track.dtype, FP8)}
        for size in tiles[self.track.dtype]:
            name, shape = f"tiles {size}", self.llama_shape(size)
            grids = [
                {"implementation": "hopper", "dtype": dtype, "tile": by_size[size]}
                for dtype, by_size in tiles.items()
                if size in by_size
            ]
            timings = self.track.attention(shape, self.sizes.calls, *grids)
            theirs = self.peer_attention(name, shape, "cuDNN")
            for timing in timings:
                ratio = f"{theirs / timing.seconds:.2f}x cuDNN; " if theirs else ""
                self.row(
                    f"{name} {timing.params['dtype']} {timing.params['tile']}",
                    f"{ratio}{shape.tflops(timing.seconds):.0f} TFLOP/s; largest error {timing.error:.2g}",
                )

    def our_laps(self, policies: list[Record], new_tokens: int) -> tuple[list[Lap], float]:
        labels = [f"lap-{lap}" for lap in range(self.sizes.laps)]
        return self.track.run(
            [self.track.task(each, 32 * self.sizes.k, new_tokens, policies) for each in labels]
        )

    def transformers_laps(self, new_tokens: int) -> list[Lap]:
        generate = self.peer.generator(self.track.model, 32 * self.sizes.k)
        return [generate(new_tokens) for _ in range(self.sizes.laps)]

    def decode(self) -> None:
        steps, name = self.sizes.decode_steps, "decode against transformers"
        ours, start_up = self.our_laps(FULL, 1 + steps)
        rate, prefill = steps / median(lap.rest for lap in ours), median(lap.prefill for lap in ours)
        measured = f"{rate:.1f} tokens/s; prefill {prefill:.2f} s, start-up {start_up:.1f} s"
        self.row("decode after 32K", measured, "127 tokens/s", rate >= 127)
        if theirs := self.from_peer(name, lambda: self.transformers_laps(1 + steps)):
            other, prefill = steps / median(lap.rest for lap in theirs), median(lap.prefill for lap in theirs)
            measured = f"{rate / other:.2f}x its {other:.1f} tokens/s; its prefill {prefill:.2f} s"
            self.row(name, measured, "3x", rate >= 3 * other)

    def sweep(self) -> None:
        name = "sweep against transformers"
        ours, start_up = self.our_laps(SWEEP, self.sizes.new_tokens)
        seconds, prefill = median(lap.total for lap in ours), median(lap.prefill for lap in ours)
        self.row(
            f"sweep at 32K{self.with_kernel}",
            f"{seconds:.2f} s, of which prefill {prefill:.2f}; start-up {start_up:.1f} s",
        )
        if theirs := self.from_peer(name, lambda: self.transformers_laps(self.sizes.new_tokens)):
            each = median(lap.total for lap in theirs)
            ratio = len(SWEEP) * each / seconds
            measured = f"{ratio:.2f}x {len(SWEEP)} full-cache runs of {each:.2f} s (a press adds to prefill)"
            self.row(name, measured, "7x", ratio >= 7)

    def h2o(self) -> None:
        tokens, new_tokens = 128 * self.sizes.k, self.sizes.new_tokens
        (full, h2o), start_up = self.track.run(
            [
                self.track.task("full", tokens, new_tokens, FULL),
                self.track.task("h2o", tokens, new_tokens, H2O),
            ]
        )
        ratio = h2o.total / full.total
        measured = f"{ratio:.2f}x: {h2o.total:.1f} s, full {full.total:.1f} s; start-up {start_up:.1f} s"
        self.row(f"h2o at 128K{self.with_kernel}", measured, "1.6x at most", ratio <= 1.6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", choices=["attention", "backward", "tiles", "decode", "sweep", "h2o"])
    for flag in ("--build", "--model", "--work"):
        parser.add_argument(flag, type=Path, required=True)
    for flag in ("--libraries", "--dtype"):
        parser.add_argument(flag, required=True)
    for flag in ("--hopper", "--small"):
        parser.add_argument(flag, action="store_true")
    given = parser.parse_args()
    kernel = "hopper" if given.hopper else "flash"
    track = Track(given.build, given.libraries, given.model, given.dtype, given.work, kernel)
    getattr(Races(track, SMALL if given.small else Sizes()), given.race)()


if __name__ == "__main__":
    main()
