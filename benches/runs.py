"""Runs draftlock, and reads its JSON report and what the process cost."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "target/release/draftlock"
CHAIN = ["--steps=3", "--topk=1", "--draft-tokens=4"]
TREE = ["--steps=4", "--topk=4", "--draft-tokens=16"]

Json = dict[str, Any]


class Failed(Exception):
    """A run that gave nothing to measure."""


@dataclass
class Run:
    report: Json
    seconds: float
    peak_bytes: int

    def trial(self) -> Json:
        trial: Json | None = self.report["pairs"][0].get("trial")
        if trial is None:
            raise Failed(f"no trial ran:\n{complaints(self.report)}")
        return trial


def complaints(report: Json) -> str:
    entries = report["errors"] + report["findings"]
    return "\n".join(f"{e.get('code', 'error')}: {e['message']}" for e in entries)


def draftlock(
    program: Path,
    arguments: Sequence[str],
    exits: Sequence[int] = (0,),
    limit_seconds: float = 3600,
) -> Run:
    command = [str(program.resolve()), *arguments, "--format=json"]
    # Files, since a full pipe would stall a process that is only waited for.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err)
        timer = threading.Timer(limit_seconds, process.kill)
        timer.daemon = True
        timer.start()
        # Unlike getrusage, this gives the peak of one child and not of all so far.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = code = os.waitstatus_to_exitcode(status)
        timer.cancel()
        out.seek(0)
        err.seek(0)
        text, log = out.read(), err.read().decode(errors="replace")
    try:
        report = json.loads(text)
    except ValueError:
        report = None
    if report is None or code not in exits:
        cause = log + (complaints(report) if report else "")
        line = " ".join(command)
        raise Failed(f"{line} gave exit {code} after {seconds:.0f} s:\n{cause}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(report, seconds, usage.ru_maxrss * unit)


def with_prompts(
    program: Path,
    arguments: Sequence[str],
    prompts: Sequence[list[int]],
    exits: Sequence[int] = (0,),
    limit_seconds: float = 3600,
) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "prompts.jsonl"
        file.write_text("".join(json.dumps({"input_ids": p}) + "\n" for p in prompts))
        arguments = [*arguments, f"--prompts={file}"]
        return draftlock(program, arguments, exits, limit_seconds)


def random_prompts(lengths: Sequence[int], vocabulary: int) -> list[list[int]]:
    """The lowest ids are left out, since they tend to be special."""
    rng = random.Random(0)
    return [rng.choices(range(3, vocabulary), k=length) for length in lengths]


def total(results: list[Json], field: str) -> float:
    return float(sum(result[field] for result in results))


def rounds(results: list[Json]) -> int:
    return sum(len(result["accepted"]) for result in results)


def decode_speed(results: list[Json]) -> float:
    """Throughput in tokens/s. The prefill gives the first token, which is not timed."""
    tokens = sum(len(result["output_ids"]) - 1 for result in results)
    return tokens / total(results, "decode_seconds")


def prefill_speed(results: list[Json]) -> float:
    tokens = sum(len(result["prompt_ids"]) for result in results)
    return tokens / total(results, "prefill_seconds")
