"""The work of race.py, and the seconds that longhaul and each Python peer take over it."""

import copy
import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import longhaul
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from longhaul import Record
from peer import Peer, Prompt

SHORT, NEW_TOKENS, DECODE_STEPS, NEEDLE_DEPTHS = 32, 32, 256, 10
SUMMARIES, SUMMARY_TOKENS = 16, 512
FULL: list[Record] = [{"name": "full"}]


class Track:
    """The model and the prompts, and the seconds that each side takes over them."""

    def __init__(self, model: str, dtype: str, peer_batch: int) -> None:
        self.folder, self.dtype, self.peer_batch = longhaul.model_folder(model), dtype, peer_batch
        self.peers = {name: Peer(self.folder, getattr(torch, name)) for name in ("float32", "bfloat16")}
        for peer in self.peers.values():
            peer.generate(self.prompts(SHORT, 1)[0].ids, 2)  # warms up
        self.ours(SHORT, 1, 1)
        self.summary_lengths: list[int] = []
        self.best_batches: dict[str, int] = {}

    def prompts(self, tokens: int, count: int) -> list[Prompt]:
        """They share no prefix worth reusing."""
        rng = random.Random(tokens)
        return [self.peers["float32"].draw_prompt(rng, tokens, chat=False) for _ in range(count)]

    def job(self, task: Record, policies: list[Record]) -> Record:
        return {"model": str(self.folder), "dtype": self.dtype, "policies": policies, "tasks": [task]}

    def ours(
        self, tokens: int, count: int, new_tokens: int, policies: list[Record] = FULL, workers: int = 0
    ) -> float:
        job = self.job(longhaul.custom_task(new_tokens, chat=False), policies)
        rows = [prompt.row() for prompt in self.prompts(tokens, count)]
        run = longhaul.run(job, rows, ("--threads", "1") if workers else (), ranks=workers)
        return checked_seconds(run, count * len(policies), tokens, new_tokens)

    def our_needles(self, tokens: int) -> float:
        task = {"kind": "needle", "lengths": [tokens], "depths": NEEDLE_DEPTHS}
        job = self.job(task | {"max_new_tokens": NEW_TOKENS, "ignore_eos": True}, FULL)
        return checked_seconds(longhaul.run(job), NEEDLE_DEPTHS, tokens, NEW_TOKENS)

    def transformers(self, dtype: str, tokens: int, count: int, new_tokens: int) -> tuple[float, float]:
        """Seconds of prefill and of decoding, in a bare loop that is no slower than `generate`."""
        model = self.peers[dtype].model
        prefill = decode = 0.0
        for batch in torch.tensor([prompt.ids for prompt in self.prompts(tokens, count)]).split(
            self.peer_batch
        ):
            start = time.perf_counter()
            result = model(batch, logits_to_keep=1)
            middle = time.perf_counter()
            for _ in range(new_tokens - 1):
                result = model(result.logits.argmax(-1), past_key_values=result.past_key_values)
            prefill, decode = prefill + middle - start, decode + time.perf_counter() - middle
        return prefill, decode

    def our_summaries(self) -> float:
        folder = Path(os.environ["LONGHAUL_TEST_DATA"]).resolve() / "longbench"
        task = {"kind": "longbench", "subsets": "multi_news", "limit": SUMMARIES, "ignore_eos": True}
        run = longhaul.run(
            self.job(task | {"data": str(folder / "data"), "prompts": str(folder / "config")}, FULL)
        )
        if [len(each["output_ids"]) for each in run.samples] != [SUMMARY_TOKENS] * SUMMARIES:
            raise RuntimeError("longhaul did other work than its peer")
        self.summary_lengths = [each["prompt_tokens"] for each in run.samples]
        return run.seconds

    def decode_batch(self, dtype: str, cache: Any, batch: int, steps: int) -> float:
        cache = copy.deepcopy(cache)
        cache.batch_repeat_interleave(batch)
        tokens, start = torch.ones(batch, 1, dtype=torch.long), time.perf_counter()
        for _ in range(steps):
            tokens = self.peers[dtype].model(tokens, past_key_values=cache).logits.argmax(-1)
        return time.perf_counter() - start

    def mean_summary_prompt(self) -> Prompt:
        return self.prompts(round(statistics.mean(self.summary_lengths)), 1)[0]

    def transformers_summaries(self, dtype: str) -> float:
        """With no padding: prompts are read singly, and decoded at their mean length in the best batch."""
        prefill = sum(self.transformers(dtype, tokens, 1, 1)[0] for tokens in self.summary_lengths)
        ids = torch.tensor([self.mean_summary_prompt().ids])
        cache = self.peers[dtype].model(ids, logits_to_keep=1).past_key_values
        batch = min((1, 2, 4, 8, 16), key=lambda size: self.decode_batch(dtype, cache, size, 6) / size)
        self.best_batches[dtype] = batch
        print(f"      transformers in {dtype} decodes fastest at batch {batch}", flush=True)
        return prefill + self.decode_batch(dtype, cache, batch, SUMMARY_TOKENS - 1) * SUMMARIES / batch

    def lm_eval_summaries(self, dtype: str) -> float:
        """One batch of transformers' best size, with prompts of the mean length, stands for them all."""
        peer, batch, prompt = self.peers[dtype], self.best_batches[dtype], self.mean_summary_prompt()
        never = [peer.tokenizer.eos_token_id]
        settings = {"until": [], "max_gen_toks": SUMMARY_TOKENS, "suppress_tokens": never}
        texts = [f"{index}{prompt.context}{prompt.question}" for index in range(batch)]
        requests = [Instance("generate_until", {}, (text, dict(settings)), 0) for text in texts]
        model, start = HFLM(peer.model, tokenizer=peer.tokenizer, batch_size=batch), time.perf_counter()
        model.generate_until(requests, disable_tqdm=True)
        return (time.perf_counter() - start) * SUMMARIES / batch

    def kvpress(self, tokens: int, count: int, settings: list[Record]) -> float:
        rows = [prompt.row() for prompt in self.prompts(tokens, count)]
        request = {"model": str(self.folder), "rows": rows, "settings": settings, "new_tokens": NEW_TOKENS}
        python = Path(sys.prefix).with_name("kvpress") / "bin" / "python"
        command = [python, Path(__file__).with_name("time_kvpress.py")]
        return float(subprocess.check_output(command, input=json.dumps(request), text=True))


def checked_seconds(run: longhaul.Run, samples: int, tokens: int, new_tokens: int) -> float:
    done = [(each["prompt_tokens"], len(each["output_ids"])) for each in run.samples]
    if len(done) != samples or any(
        abs(read - tokens) > tokens / 100 or new != new_tokens for read, new in done
    ):
        raise RuntimeError(f"longhaul did other work than its peer: {done}")
    return run.seconds
