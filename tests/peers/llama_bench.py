"""llama.cpp's side of race.py: any `llama-bench`, from llama.cpp or ik_llama.cpp, on the same weights."""

import json
import os
import statistics
import subprocess
from pathlib import Path
from typing import Any

import gguf
import torch

SCREENING_TOKENS = 1024


def write_gguf(model: Any, dtype: str, path: Path) -> None:
    """For timing only: there is no tokenizer, and the channels of a head keep transformers' order."""
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        known = names.get_name(name, try_suffixes=[".weight"])
        if weights.dim() == 1:
            writer.add_tensor(known, weights.float().numpy())
        elif dtype == "float16":
            writer.add_tensor(known, weights.half().numpy())
        else:
            raw = weights.bfloat16().view(torch.uint8).numpy()
            writer.add_tensor(known, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaBench:
    def __init__(self, program: Path, weights: Path, dtype: str) -> None:
        self.command = [
            str(program),
            "-m",
            str(weights),
            "-t",
            str(len(os.sched_getaffinity(0))),
            "-o",
            "json",
        ]
        usage = subprocess.run([program, "--help"], capture_output=True, text=True).stdout
        self.has_depth = "--n-depth" in usage  # ik_llama.cpp spells some options differently
        self.command += ["--no-warmup"] if "--no-warmup" in usage else ["--warmup", "0"]
        self.settings = [["-fa", "0"], ["-fa", "1"]]
        if dtype == "bfloat16":
            self.settings.append(["-fa", "1", "-ctk", "bf16", "-ctv", "bf16"])
            # Repacking would turn float16 weights into bfloat16 too.
            self.command += ["--run-time-repack", "1"] if "--run-time-repack" in usage else []
        self.best: dict[tuple[int, bool], list[str]] = {}

    def run(self, settings: list[str], tokens: int, steps: int, repeats: int) -> float:
        work = ["-p", f"{tokens}", "-n", "0"]
        if steps and self.has_depth:
            work = ["-p", "0", "-n", f"{steps}", "-d", f"{tokens}"]
        elif steps:
            work = ["-p", "0", "-n", "0", "-gp", f"{tokens},{steps}"]
        command = [*self.command, *work, *settings, "-r", f"{repeats}"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
        (test,) = json.loads(done.stdout)
        return statistics.median(test["samples_ns"]) / 1e9

    def seconds(self, tokens: int, steps: int, count: int = 1) -> float:
        """Of reading `count` prompts, or of `steps` after one. A short trial picks the settings."""
        trial = (min(tokens, SCREENING_TOKENS), steps > 0)
        if trial not in self.best:
            self.best[trial] = min(self.settings, key=lambda each: self.run(each, trial[0], steps // 8, 1))
        return count * self.run(self.best[trial], tokens, steps, count)
