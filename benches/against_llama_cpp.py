"""Times the embedded runtime beside llama.cpp, on SmolLM2-135M and its EAGLE3 head.

The peer's folder holds llama-bench and llama-speculative-simple, built for this CPU, and
target-FORMAT.gguf and draft-FORMAT.gguf for any of f16, bf16, Q8_0 and Q4_K_M. Both programs run
those files. Run it after `cargo build --release`, on an idle machine.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import runs
from runs import ROOT, Failed, Json

PAIR = ROOT / "pairs/smollm2-eagle3"
FORMATS = ("f16", "bf16", "Q8_0", "Q4_K_M")
NEW_TOKENS, PREFILL_TOKENS, PREFILLS, TREE_NODES = 48, 256, 4, 4
VOCAB = 49_152
# The peer takes text only.
TEMPLATE = (
    "<|im_start|>system\n"
    "You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)

Figures = dict[str, float]


@dataclass
class Draftlock:
    program: Path
    golden: list[Json]
    models: tuple[str, ...] = (str(PAIR),)

    def generate(
        self, prompts: list[list[int]], new_tokens: int, flags: list[str]
    ) -> tuple[list[Json], int]:
        """The peer warms up before it times, so a first prompt is added and dropped."""
        warm_up = runs.random_prompts([len(prompts[0])], VOCAB // 2)
        arguments = ["generate", *self.models, "--device=cpu", *flags]
        arguments.append(f"--max-new-tokens={new_tokens}")
        run = runs.with_prompts(self.program, arguments, warm_up + prompts)
        return run.report["results"][1:], run.peak_bytes

    def decode(self, flags: list[str]) -> tuple[list[Json], int]:
        prompts = [prompt["prompt_ids"] for prompt in self.golden]
        return self.generate(prompts, NEW_TOKENS, flags)

    def plain(self) -> Figures:
        results, peak = self.decode(["--no-draft"])
        return {"plain": runs.decode_speed(results), "peak": peak / 1e6}

    def prefill(self) -> Figures:
        prompts = runs.random_prompts([PREFILL_TOKENS] * PREFILLS, VOCAB)
        results, _ = self.generate(prompts, 1, ["--no-draft"])
        return {"prefill": runs.prefill_speed(results)}

    def speculative(self) -> Figures:
        results, _ = self.decode(runs.CHAIN)
        steps = runs.rounds(results)
        return {
            "speculative": runs.decode_speed(results),
            "acceptance": 1 + sum(sum(r["accepted"]) for r in results) / steps,
            "verifies": steps / runs.total(results, "verify_seconds"),
        }


@dataclass
class LlamaCpp:
    """With its defaults, such as flash attention where it can and an f16 cache."""

    folder: Path
    number_format: str
    threads: int
    golden: list[Json]

    def model(self, role: str) -> str:
        return str(self.folder / f"{role}-{self.number_format}.gguf")

    def run(self, program: str, *flags: object) -> subprocess.CompletedProcess[str]:
        command = [str(self.folder / program), "-m", self.model("target")]
        command += map(str, ["-t", self.threads, *flags])
        run = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
        if run.returncode != 0:
            raise Failed(f"{command} gave exit {run.returncode}:\n{run.stderr}")
        return run

    def bench(self, *flags: object) -> float:
        (test,) = json.loads(self.run("llama-bench", "-o", "json", *flags).stdout)
        seconds = statistics.fmean(test["samples_ns"]) / 1e9
        return float(test["n_prompt"] + test["n_gen"]) / seconds

    def plain(self) -> Figures:
        depth = round(statistics.fmean(len(p["prompt_ids"]) for p in self.golden))
        repeats = len(self.golden)
        speed = self.bench("-p", 0, "-n", NEW_TOKENS, "-d", depth, "-r", repeats)
        return {"plain": speed}

    def prefill(self) -> Figures:
        return {"prefill": self.bench("-p", PREFILL_TOKENS, "-n", 0, "-r", PREFILLS)}

    def speculative(self) -> Figures:
        """Its clock leaves out the draft's pass over the prompt, which ours counts."""
        tokens = seconds = accepted = 0.0
        for prompt in self.golden:
            log = self.run(
                "llama-speculative-simple",
                *("-md", self.model("draft"), "--spec-type", "draft-eagle3"),
                *("--spec-draft-n-max", TREE_NODES - 1, "--spec-draft-p-min", 0),
                *("--temp", 0, "-n", NEW_TOKENS),
                *("--no-escape", "-p", TEMPLATE.format(prompt["user"])),
            ).stderr
            if number(r"encoded +(\d+) tokens", log) != len(prompt["prompt_ids"]):
                raise Failed(f"llama.cpp reads {prompt['id']} as other tokens")
            tokens += number(r"decoded +(\d+) tokens", log)
            seconds += number(r"decoded +\d+ tokens in +([\d.]+) seconds", log)
            accepted += number(r"n_accept += (\d+)", log)
        # Each step emits one token more than it accepts.
        length = tokens / (tokens - accepted)
        return {"speculative": tokens / seconds, "acceptance": length}


def number(pattern: str, log: str) -> float:
    found = re.search(pattern, log)
    if found is None:
        raise Failed(f"nothing matches {pattern} in llama.cpp's log:\n{log}")
    return float(found[1])


Side = Draftlock | LlamaCpp
# For each side and figure, its value in each round.
Samples = dict[str, dict[str, list[float]]]


def measure(sides: dict[str, Side], rounds: int) -> Samples:
    # This brings every program and model into the page cache, and finds a fault early.
    for side in sides.values():
        replace(side, golden=side.golden[:1]).speculative()
    samples: Samples = {name: defaultdict(list) for name in sides}
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr)
        # Like jobs run back to back, in an order that turns, so that drift favours nobody.
        order = list(sides)[:: -1 if index % 2 else 1]
        for job in ("prefill", "plain", "speculative"):
            for name in order:
                for figure, value in getattr(sides[name], job)().items():
                    samples[name][figure].append(value)
    return samples


def spread(values: list[float], digits: int) -> str:
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:7.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def ratio(above: list[float], below: list[float]) -> str:
    """Round by round, since the machine's speed drifts between them."""
    return spread([a / b for a, b in zip(above, below, strict=True)], 2)


def report(ours: dict[str, list[float]], theirs: dict[str, list[float]]) -> None:
    titles = {
        "plain": f"Plain decoding of {NEW_TOKENS} tokens",
        "prefill": f"Prefill of {PREFILL_TOKENS} tokens",
        "speculative": "EAGLE3 at 3/1/4",
    }
    for figure, title in titles.items():
        own, other = (statistics.median(side[figure]) for side in (ours, theirs))
        speeds = f"{own:7.1f} against {other:7.1f} tokens/s"
        print(f"  {title:32}{speeds}{ratio(ours[figure], theirs[figure])}")
    own, other = (statistics.median(side["acceptance"]) for side in (ours, theirs))
    print(f"  {'Acceptance length':32}{own:7.3f} against {other:7.3f}")
    print(
        f"  {'Our verify step, in plain steps':32}{ratio(ours['plain'], ours['verifies'])}"
    )
    print(f"  {'Our peak resident memory, MB':32}{spread(ours['peak'], 0)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_folder", type=Path)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    threads, rounds = arguments.threads, arguments.rounds
    if min(threads, rounds) < 1:
        parser.error("--threads and --rounds must be 1 or more")
    os.environ["RAYON_NUM_THREADS"] = str(threads)

    golden = json.loads((ROOT / "fixtures/golden.json").read_bytes())["prompts"]
    sides: dict[str, Side] = {}
    for name in FORMATS:
        peer = LlamaCpp(arguments.peer_folder.resolve(), name, threads, golden)
        if Path(peer.model("target")).exists():
            models = tuple(
                f"--{role}={peer.model(role)}" for role in ("target", "draft")
            )
            sides[name] = Draftlock(arguments.program, golden, models)
            sides[f"llama.cpp {name}"] = peer
    if not sides:
        parser.error(
            f"the peer's folder has no target-FORMAT.gguf for any of {FORMATS}"
        )
    try:
        samples = measure(sides, rounds)
    except Failed as failure:
        sys.exit(str(failure))
    print(f"{threads} threads; the median of {rounds} rounds, with their range")
    for name in filter(sides.__contains__, FORMATS):
        print(name)
        report(samples[name], samples[f"llama.cpp {name}"])


if __name__ == "__main__":
    main()
