"""longhaul against kvpress, in float32, under both protocols: scores, kept positions and outputs.

Kept sets may differ only among entries whose scores tie. If that changes the output, longhaul is compared
with transformers given longhaul's own kept sets.
"""

import argparse
import random
from pathlib import Path

import longhaul
import oracle
import presses
import torch
from longhaul import Record, Run
from oracle import Setting
from peer import PROTOCOLS, TOLERANCE, Peer, Prompt
from presses import Selection
from verdicts import Verdicts, describe

NEW_TOKENS = 16
PROTECTED = 1e38  # longhaul scores the entries that it must keep above this
SCORE_TOLERANCE = 1e-3  # as a share of the score
TIE = 1e-4  # likewise
# A trace names only the policy, so each job holds a policy once.
JOBS: list[list[Setting]] = [
    [{"name": name, "keep": 0.5} for name in presses.PRESSES],
    [{"name": "pyramidkv", "keep": 0.25, "window": 16, "beta": 4}],  # a true pyramid
]


def score_error(ours: Record, theirs: Selection) -> float:
    scores = torch.tensor(ours["scores"])
    errors = (scores - theirs.scores).abs() / theirs.scores.abs().clamp(min=1e-12)
    return errors.masked_fill(scores > PROTECTED, 0).nan_to_num(torch.inf).max().item()


def disputed_entries(ours: Record, theirs: Selection) -> tuple[int, int]:
    """How many positions only one side keeps, and how many of those do not tie with the last one kept."""
    if any(len(kept) != theirs.count for kept in ours["kept"]):
        return theirs.count, theirs.count
    disputed = untied = 0
    for head, (mine, other, cut) in enumerate(zip(ours["kept"], theirs.kept(), theirs.cut()[0], strict=True)):
        scores = theirs.scores[head, sorted(set(mine) ^ set(other))]
        disputed += len(scores)
        untied += int(((scores - cut).abs() > TIE * cut.abs()).sum())
    return disputed, untied


def judge(peer: Peer, prompt: Prompt, setting: Setting, run: Run, sample: Record) -> tuple[bool, str]:
    protocol = sample["protocol"]
    expected, selections = presses.generate(peer, prompt, setting, protocol, NEW_TOKENS)
    wanted = (setting["name"], prompt.compress_at(protocol))
    traces = sorted(
        (t for t in run.selections if (t["policy"], t["tokens"]) == wanted), key=lambda t: t["layer"]
    )
    layers = list(zip(traces, selections, strict=True))
    error = max(score_error(*layer) for layer in layers)
    disputed, untied = map(sum, zip(*(disputed_entries(*layer) for layer in layers), strict=True))
    detail = f"scores within {error:.1e}, {disputed} entries differ ({untied} outside ties); "
    if disputed and (
        sample["output_ids"] != expected.ids or expected.distance(sample["output_logprobs"]) > TOLERANCE
    ):
        given = [{"name": "given", "kept": trace["kept"]} for trace in traces]
        detail += (
            f"tokens {'equal' if sample['output_ids'] == expected.ids else 'differ'}; given the kept sets, "
        )
        expected = oracle.generate(peer, prompt, given, protocol, NEW_TOKENS)
    equal, distance = sample["output_ids"] == expected.ids, expected.distance(sample["output_logprobs"])
    detail += f"tokens {'equal' if equal else 'differ'}, log-probabilities within {distance:.1e}"
    return error <= SCORE_TOLERANCE and not untied and equal and distance <= TOLERANCE, detail


def check(verdicts: Verdicts, name: str, folder: Path, tokens: int, seed: int) -> None:
    peer = Peer(folder)
    prompt = peer.draw_prompt(random.Random(seed), tokens)
    for settings in JOBS:
        job = longhaul.policies_job(folder, settings, PROTOCOLS, NEW_TOKENS)
        run = longhaul.run(job, [prompt.row()], trace=True)
        for index, setting in enumerate(settings):
            for protocol in PROTOCOLS:
                sample = run.sample(policy=f"p{index}", protocol=protocol)
                passed, detail = judge(peer, prompt, setting, run, sample)
                verdicts.add(passed, f"{name}, {describe(setting)}, {protocol}", detail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", default=[str(longhaul.FIXTURES / "models/llama-gqa"), longhaul.SMOLLM2]
    )
    parser.add_argument("--tokens", type=int, default=601, help="the prompt's length")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    verdicts = Verdicts()
    for model in arguments.models:
        check(verdicts, Path(model).name, longhaul.model_folder(model), arguments.tokens, arguments.seed)
    verdicts.exit()


if __name__ == "__main__":
    main()
