"""PyTorch's autograd through attention, in float64, for tests/kernels/gradients.c.

Each token's gradients are added up with random signs, so that a short list depends on every one of them.
"""

from typing import NamedTuple

import longhaul
import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

REFERENCES = longhaul.ROOT / "tests" / "kernels" / "autograd.inc"
SIGNS = 4  # the streams before this one are the queries, keys, values and gradients of the output


class Shape(NamedTuple):
    batch: int
    length: int
    kv_heads: int
    group: int
    size: int
    causal: bool
    window: int = 0


SHAPES = [
    Shape(1, 1, 1, 1, 8, True),
    Shape(2, 70, 2, 1, 24, False),
    Shape(1, 200, 1, 3, 64, True),
    Shape(1, 333, 1, 2, 16, True, 70),
    Shape(1, 192, 1, 1, 64, False),
    Shape(2, 130, 1, 2, 128, True),
    Shape(1, 97, 1, 1, 128, False),
    Shape(1, 140, 2, 2, 72, True, 2),
    Shape(1, 150, 1, 1, 256, True, 100),
    Shape(1, 75, 1, 2, 136, False),
    Shape(1, 67, 1, 2, 2, True),
    Shape(1, 90, 2, 1, 22, False),
]


def top_bytes(stream: int, shape: tuple[int, ...]) -> torch.Tensor:
    """Of random_bits(stream, index), which is SplitMix64."""
    count = int(np.prod(shape))
    bits = np.uint64(stream) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return torch.from_numpy((bits >> np.uint64(56)).astype(np.float64)).reshape(shape)


def signed_sums(shape: Shape) -> list[float]:
    heads = shape.kv_heads * shape.group
    # Multiples of 1/64 from -2 to 2, which every type holds exactly.
    *inputs, upstream = (
        (top_bytes(stream, (shape.batch, shape.length, count, shape.size)) - 128) / 64
        for stream, count in enumerate((heads, shape.kv_heads, shape.kv_heads, heads))
    )
    distances = torch.arange(shape.length)[:, None] - torch.arange(shape.length)
    with sdpa_kernel(SDPBackend.MATH):
        out = torch.nn.functional.scaled_dot_product_attention(
            *(each.requires_grad_().transpose(1, 2) for each in inputs),
            attn_mask=(distances >= 0) & (distances < shape.window) if shape.window else None,
            is_causal=shape.causal and not shape.window,
            enable_gqa=True,
        )
    sums: list[float] = []
    for gradient in torch.autograd.grad(out.transpose(1, 2), inputs, upstream):
        signs = torch.where(top_bytes(SIGNS, tuple(gradient.shape)) < 128, 1, -1)
        sums += (gradient * signs).sum((2, 3)).flatten().tolist()
    return sums


def main() -> None:
    lines = [f"// Made by tests/peers/make_gradient_references.py with torch {torch.__version__}."]
    for shape in SHAPES:
        numbers = ",".join(f"{round(value, 6) + 0.0}" for value in signed_sums(shape))
        lines.append(f"{{{', '.join(str(int(each)) for each in shape)}, (const double[]){{{numbers}}}}},")
    REFERENCES.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
