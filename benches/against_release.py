"""Times decoding and prefill of the example pair against another build of draftlock, in turns."""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path

import runs
from runs import Json

PAIR = str(runs.ROOT / "pairs/smollm2-eagle3")
VOCABULARY, PREFILL_TOKENS = 49152, 256


def decode(program: Path, flags: list[str]) -> list[Json]:
    arguments = ["generate", PAIR, "--device=cpu", "--max-new-tokens=48", *flags]
    prompts = ["Explain why the sky is blue.", "Write a short story about a fox."]
    arguments += [f"--prompt={prompt}" for prompt in prompts]
    results: list[Json] = runs.draftlock(program, arguments).report["results"]
    return results


def prefill(program: Path) -> float:
    arguments = ["generate", PAIR, "--device=cpu", "--max-new-tokens=1", "--no-draft"]
    prompts = runs.random_prompts([PREFILL_TOKENS] * 3, VOCABULARY)
    results = runs.with_prompts(program, arguments, prompts).report["results"]
    return runs.prefill_speed(results)


WORKLOADS: dict[str, Callable[[Path], float]] = {
    "plain decoding": lambda program: runs.decode_speed(
        decode(program, ["--no-draft"])
    ),
    "EAGLE3 at 3/1/4": lambda program: runs.decode_speed(decode(program, runs.CHAIN)),
    "EAGLE3 at 4/4/16": lambda program: runs.decode_speed(decode(program, runs.TREE)),
    f"prefill of {PREFILL_TOKENS} tokens": prefill,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the program to compare with")
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    for name, throughput in WORKLOADS.items():
        ours: list[float] = []
        theirs: list[float] = []
        for number in range(options.rounds):
            turns = [(options.program, ours), (options.other, theirs)]
            for program, figures in reversed(turns) if number % 2 else turns:
                figures.append(throughput(program))
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        print(
            f"{name}: {statistics.median(ours):.1f} against {statistics.median(theirs):.1f} tokens/s;"
            f" ratio {statistics.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
