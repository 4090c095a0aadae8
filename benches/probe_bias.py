"""How far a probe's acceptance length is from generation's, by who wrote the answers.

It runs the example pair on 48 prompts, and takes about ten minutes of one core.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from runs import CHAIN, PROGRAM, ROOT, TREE, Json, draftlock
from weakened_drafts import TASKS, TOPICS

PAIR = str(ROOT / "pairs/smollm2-eagle3")
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
NEW_TOKENS, LOOKAHEAD = 48, 16
# The flags with which `generate` writes each set of answers.
WRITERS = {
    "The target, greedy": [PAIR],
    "The target at temperature 0.1": [PAIR, "--temperature=0.1"],
    "The target at temperature 0.3": [PAIR, "--temperature=0.3"],
    "The target at temperature 0.7": [PAIR, "--temperature=0.7"],
    "SmolLM2-360M-Instruct, greedy": [f"--target={LARGER}", f"--draft={LARGER}"],
}


def write_lines(path: Path, lines: list[Json]) -> str:
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return f"--prompts={path}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--prompts", type=int, default=48)
    options = parser.parse_args()
    every = [
        task.format(topic) for task in TASKS.split("|") for topic in TOPICS.split("|")
    ]
    texts = random.Random(0).sample(every, options.prompts)

    def trial(*flags: str) -> Json:
        return draftlock(
            options.program, ["test", PAIR, *flags], exits=(0, 1, 3)
        ).trial()

    with tempfile.TemporaryDirectory() as name:
        prompts = write_lines(
            Path(name) / "prompts.jsonl", [{"prompt": text} for text in texts]
        )
        modes = [trial(prompts, *tree)["modes"][0] for tree in (CHAIN, TREE)]
        generated = [mode["acceptance_length"]["mean"] for mode in modes]
        print("| Answers by | Greedy share | 3/1/4 | 4/4/16 |\n|---|---|---|---|")
        print(f"| Generation | | {generated[0]:.4f} | {generated[1]:.4f} |")
        for writer, flags in WRITERS.items():
            length = f"--max-new-tokens={NEW_TOKENS + LOOKAHEAD}"
            arguments = [
                "generate",
                *flags,
                prompts,
                length,
                "--no-draft",
                "--batch-size=16",
            ]
            results = draftlock(options.program, arguments).report["results"]
            lines = [
                {"input_ids": r["prompt_ids"], "output_ids": r["output_ids"]}
                for r in results
            ]
            answers = write_lines(Path(name) / "answers.jsonl", lines)
            probe = trial("--probe", answers, *CHAIN)["probe"]
            tree = next(
                t for t in probe["other_trees"] if t["tree"]["draft_tokens"] == 16
            )
            probed = [own["acceptance_length"]["mean"] for own in (probe, tree)]
            cells = [
                f"{a:.4f} ({a / b - 1:+.1%})"
                for a, b in zip(probed, generated, strict=True)
            ]
            print(
                f"| {writer} | {probe['greedy_share']:.1%} | {' | '.join(cells)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
