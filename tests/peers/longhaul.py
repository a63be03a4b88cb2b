"""Runs the built program (build/longhaul, or LONGHAUL_PROGRAM) from outside, as a user would."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
PROGRAM = Path(os.environ.get("LONGHAUL_PROGRAM", ROOT / "build" / "longhaul")).resolve()
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOKE_MODEL = ROOT / "jobs" / "examples" / "smoke-model"

Record = dict[str, Any]


@dataclass(frozen=True)
class Run:
    samples: list[Record]
    selections: list[Record]  # the lines of LONGHAUL_TRACE, if asked for
    seconds: float
    peak_bytes: int  # resident; Linux never reports less than the calling process holds
    results: list[Record]

    def sample(self, **wanted: str) -> Record:
        (found,) = (each for each in self.samples if all(str(each[k]) == v for k, v in wanted.items()))
        return found


def model_folder(model: str = SMOLLM2) -> Path:
    if Path(model).is_dir():
        return Path(model).resolve()
    return Path(
        huggingface_hub.snapshot_download(model, allow_patterns=["*.json", "*.jinja", "model*.safetensors"])
    )


def custom_task(new_tokens: int, chat: bool = True) -> Record:
    """A task over the rows given to `run`, with a fixed output length."""
    return {
        "kind": "custom",
        "data": "rows.jsonl",
        "prompt": "{context}{question}",
        "metrics": ["contains"],
        "chat": chat,
        "max_new_tokens": new_tokens,
        "ignore_eos": True,
    }


def policies_job(folder: Path, settings: list[Record], protocols: tuple[str, ...], new_tokens: int) -> Record:
    """A float32 job of the custom task in which each policy is labelled with its index."""
    return {
        "model": str(folder),
        "dtype": "float32",
        "protocol": protocols,
        "policies": [setting | {"label": f"p{index}"} for index, setting in enumerate(settings)],
        "tasks": [custom_task(new_tokens)],
    }


def read_lines(path: Path) -> list[Record]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def prompts(job: Record) -> list[Record]:
    with tempfile.TemporaryDirectory(prefix="longhaul-peers-") as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job))
        command = [str(PROGRAM), "plan", "job.json", "--save-prompts", "prompts.jsonl"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return read_lines(folder / "prompts.jsonl")


def run(
    job: Record,
    rows: list[Record] | None = None,
    flags: tuple[str, ...] = (),
    ranks: int = 0,
    trace: bool = False,
) -> Run:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", str(ranks)] if ranks else []
    with tempfile.TemporaryDirectory(prefix="longhaul-peers-") as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job))
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows or []))
        command = [*launcher, str(PROGRAM), "run", "job.json", "--out", "out", *flags]
        environment = os.environ | ({"LONGHAUL_TRACE": str(folder / "trace.jsonl")} if trace else {})
        with (folder / "log").open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise RuntimeError(f"longhaul exited with {process.returncode}:\n{(folder / 'log').read_text()}")
        selections = read_lines(folder / "trace.jsonl") if trace else []
        results = json.loads((folder / "out" / "results.json").read_text())["results"]
        samples = read_lines(folder / "out" / "samples.jsonl")
        return Run(samples, selections, seconds, usage.ru_maxrss * 1024, results)
