"""PyTorch's side of the races."""

import functools
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from track import Lap, Shape

BACK_ENDS = {"flash": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}
# cuDNN is the faster at prefill on Hopper, but in decoding it makes a new plan for every length.
DECODE_BACK_ENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
PREFILL_BACK_ENDS = [SDPBackend.CUDNN_ATTENTION, *DECODE_BACK_ENDS]


class TorchPeer:
    def __init__(self, dtype: str, cpu_will_do: bool) -> None:
        if not torch.cuda.is_available() and not cpu_will_do:
            raise RuntimeError("PyTorch sees no GPU")
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.dtype = getattr(torch, dtype)
        torch.set_grad_enabled(False)
        print(f"torch {torch.__version__} on {self.device}", file=sys.stderr, flush=True)

    def now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def attention(self, shape: Shape, back_end: str, calls: int) -> float:
        """Seconds a call, on data like the attention benchmark's."""
        bound = math.sqrt(3)
        queries, keys, values = (
            torch.empty(1, shape.tokens, heads, shape.size, dtype=self.dtype, device=self.device)
            .uniform_(-bound, bound)
            .transpose(1, 2)
            .requires_grad_(shape.backward)
            for heads in (shape.kv_heads * shape.group, shape.kv_heads, shape.kv_heads)
        )

        def attend() -> torch.Tensor:
            return torch.nn.functional.scaled_dot_product_attention(
                queries, keys, values, is_causal=shape.causal, enable_gqa=shape.group > 1
            )

        def lap(call: Callable[[], object]) -> float:
            start = self.now()
            for _ in range(calls):
                call()
            return (self.now() - start) / calls

        with sdpa_kernel(BACK_ENDS[back_end]), torch.set_grad_enabled(shape.backward):
            call: Callable[[], object] = attend
            if shape.backward:
                out = attend()
                upstream = torch.empty_like(out).uniform_(-bound, bound)
                call = functools.partial(
                    torch.autograd.grad, out, (queries, keys, values), upstream, retain_graph=True
                )
            lap(call)
            return lap(call)

    def generator(self, folder: Path, tokens: int) -> Callable[[int], Lap]:
        """Builds the model on the device. The result reads `tokens`, and generates as many as it is told."""
        import transformers

        config = transformers.AutoConfig.from_pretrained(folder)
        with self.device:
            model = transformers.AutoModelForCausalLM.from_config(
                config, dtype=self.dtype, attn_implementation="sdpa"
            ).eval()
        prompt = torch.randint(config.vocab_size, (1, tokens), device=self.device)

        def generate(new_tokens: int) -> Lap:
            """A bare loop, which is no slower than transformers' own."""
            start = self.now()
            with sdpa_kernel(PREFILL_BACK_ENDS, set_priority=True):
                result = model(prompt, use_cache=True, logits_to_keep=1)
            middle = self.now()
            with sdpa_kernel(DECODE_BACK_ENDS):
                for _ in range(new_tokens - 1):
                    result = model(result.logits.argmax(-1), past_key_values=result.past_key_values)
            lap = Lap(middle - start, self.now() - middle)
            print(f"transformers {transformers.__version__}: {lap}", file=sys.stderr, flush=True)
            return lap

        generate(4)  # warms up
        return generate
