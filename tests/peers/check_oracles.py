"""The policies that kvpress lacks against the naive oracles, in float32, under both protocols.

The oracle follows longhaul's tokens. For h2o it also follows longhaul's evictions, each of which must be its
own or tie with it. Where another policy differs by more than the tolerance, the oracle runs again with noise
of the size of rounding: longhaul may be about as far from it as it then is from itself.
"""

import argparse
import random
import tempfile
from pathlib import Path

import checkpoints
import longhaul
import oracle
import torch
from oracle import Setting
from peer import PROTOCOLS, TOLERANCE, Peer, Prompt
from verdicts import Verdicts, describe

NEW_TOKENS = 16
NOISY_RUNS = 3
TIE = 1e-4  # as a share of the totals
CHAOTIC = 0.1  # an oracle that rounding moves further than this confirms nothing
SETTINGS: list[Setting] = [
    {"name": "h2o", "keep": 0.25},
    {"name": "h2o_masked", "keep": 0.25},
    {"name": "streaming_window", "keep": 0.5},
    {"name": "kivi", "bits": 2},
    {"name": "kivi", "bits": 4},
    {"name": "flexgen"},
]
# With one layer no rounded value feeds another quantiser, so the quantisers too can agree closely.
ONE_LAYER = checkpoints.Shape(
    "llama",
    torch.float32,
    checkpoints.sizes(hidden=96, mlp=128, layers=1, heads=6, kv_heads=2, head_dim=80)
    | {"vocab_size": checkpoints.TOKENIZER_SIZE},
)


def judge(peer: Peer, prompt: Prompt, setting: Setting, sample: longhaul.Record) -> tuple[bool | None, str]:
    ids, protocol = sample["output_ids"], sample["protocol"]
    expected = oracle.generate(peer, prompt, setting, protocol, ids)
    distance = expected.distance(sample["output_logprobs"])
    tokens = "tokens equal" if expected.margin >= 0 else f"a token trails the best by {-expected.margin:.1e}"
    detail = f"{tokens}, log-probabilities within {distance:.1e}"
    if distance <= TOLERANCE and expected.margin >= 0:
        return True, detail
    noisy = (oracle.generate(peer, prompt, setting, protocol, ids, seed) for seed in range(NOISY_RUNS))
    spread = max(expected.distance(run.logprobs) for run in noisy)
    detail += f"; rounding moves the oracle by {spread:.1e}"
    if max(distance, -expected.margin) > 3 * spread:
        return False, detail
    return (None if spread > CHAOTIC else True), detail


def judge_h2o(
    peer: Peer, prompt: Prompt, setting: Setting, sample: longhaul.Record, trace: list[longhaul.Record]
) -> tuple[bool | None, str]:
    ids, protocol = sample["output_ids"], sample["protocol"]
    gaps: list[float] = []
    layers: list[Setting] = [
        setting | {"followed": {}, "gaps": gaps} for _ in range(peer.model.config.num_hidden_layers)
    ]
    for line in trace:
        if line["policy"] == "h2o" and line["tokens"] == prompt.compress_at(protocol):
            layers[line["layer"]]["followed"][line["read"]] = line["kept"]
    expected = oracle.generate(peer, prompt, layers, protocol, ids)
    distance, gap = expected.distance(sample["output_logprobs"]), max(gaps, default=0)
    detail = (
        f"tokens {'equal' if expected.margin >= 0 else 'differ'}, log-probabilities within {distance:.1e}; "
        f"{len(gaps)} query heads' evictions differ, among totals within {gap:.1e}"
    )
    return distance <= TOLERANCE and expected.margin >= 0 and gap <= TIE, detail


def check(verdicts: Verdicts, name: str, folder: Path, tokens: int, settings: list[Setting]) -> None:
    peer = Peer(folder)
    prompt = peer.draw_prompt(random.Random(tokens), tokens)
    job = longhaul.policies_job(folder, settings, PROTOCOLS, NEW_TOKENS)
    run = longhaul.run(job, [prompt.row()], trace=True)
    for index, setting in enumerate(settings):
        for protocol in PROTOCOLS:
            sample = run.sample(policy=f"p{index}", protocol=protocol)
            if setting["name"] == "h2o":
                passed, detail = judge_h2o(peer, prompt, setting, sample, run.selections)
            else:
                passed, detail = judge(peer, prompt, setting, sample)
            verdicts.add(passed, f"{name}, {tokens} tokens, {describe(setting)}, {protocol}", detail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=longhaul.SMOLLM2)
    parser.add_argument("--tokens", type=int, default=378, help="the prompt's length")
    parser.add_argument("--h2o-tokens", type=int, default=1500, help="a further length for h2o; 0 for none")
    arguments = parser.parse_args()
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        checkpoints.save(Path(scratch), ONE_LAYER, seed=0)
        check(verdicts, "one random layer", Path(scratch), arguments.tokens, SETTINGS)
    folder = longhaul.model_folder(arguments.model)
    check(verdicts, arguments.model, folder, arguments.tokens, SETTINGS)
    if arguments.h2o_tokens:
        check(verdicts, arguments.model, folder, arguments.h2o_tokens, SETTINGS[:1])
    verdicts.exit()


if __name__ == "__main__":
    main()
