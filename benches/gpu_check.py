"""Checks a GPU against the CPU on every model family, then times a pair of Llama-3.1-8B's shape.

It needs only a built draftlock, this checkout and 17 GB of disk. It exits 0 if everything agrees.
"""

import argparse
import io
import itertools
import json
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import runs
import shaped_pair
from runs import CHAIN, ROOT, TREE, Failed, Json
from widen import copy_as_f32

FAMILIES = ROOT / "fixtures/families"
# The last batch of 4 is not full, and some prompts are longer than every sliding window.
PROMPTS = runs.random_prompts([5, 33, 2, 17, 70, 9, 1, 24, 41, 12], 96)
NEW_TOKENS = 24
MODES = {
    "plain": ["--no-draft"],
    "chain": CHAIN,
    "tree": TREE,
    "batch": [*CHAIN, "--batch-size=4"],
    "sampled": [*CHAIN, "--temperature=0.8", "--top-k=20", "--top-p=0.9", "--seed=1"],
}
# Devices sum in different orders, so a near tie may fall either way. The limit for one run keeps
# a broken case from hiding among the others.
MOST_SHARE_DIFFERING, MOST_DIFFERING_IN_A_RUN = 0.02, 2
SMALL_RUN_SECONDS = 60
SHORT_PROMPT, LONG_PROMPT, BATCH = 32, 256, 8


@dataclass
class Case:
    name: str
    models: list[str]
    mode: str


def as_own_draft(target: Path) -> list[str]:
    return [f"--target={target}", f"--draft={target}", "--method=STANDALONE"]


def lay_out(folder: Path, listed: Json) -> None:
    for name in listed["targets"]:
        source = FAMILIES / "targets" / name
        stored, wide = folder / "stored" / name, folder / "targets" / name
        shutil.copytree(source, stored)
        copy_as_f32(source, wide)
        for copy in (stored, wide):
            shutil.copy(FAMILIES / "tokenizer.json", copy)
    for draft in listed["drafts"]:
        if not draft["inside_target"]:
            path = Path("drafts", draft["name"])
            copy_as_f32(FAMILIES / path, folder / path)


def cases(folder: Path, listed: Json) -> list[Case]:
    """Starting a GPU takes a second, so most models take turns at three of the modes."""
    found, drafted = [], set()
    rotating = ["chain", "batch", "sampled"]
    turns = itertools.cycle(rotating)
    for name in listed["targets"]:
        # As its own draft, a target accepts deep paths, whose cache rows then have to move.
        models = as_own_draft(folder / "targets" / name)
        found += [Case(name, models, mode) for mode in ("plain", "tree", next(turns))]
    for draft in listed["drafts"]:
        models = [f"--target={folder / 'targets' / draft['target']}"]
        if not draft["inside_target"]:
            models.append(f"--draft={folder / 'drafts' / draft['name']}")
        # A target's first draft gets them all.
        modes = [next(turns)] if draft["target"] in drafted else rotating
        drafted.add(draft["target"])
        found += [Case(draft["name"], models, mode) for mode in ("tree", *modes)]
    return found


@dataclass
class Check:
    program: Path
    device: str
    faults: int = 0
    compared: int = 0
    differing: int = 0

    def fault(self, what: str, cause: object) -> None:
        self.faults += 1
        print(f"  FAILED {what}: {cause}")

    def small_run(self, arguments: list[str], exits: list[int]) -> runs.Run:
        arguments = [*arguments, f"--max-new-tokens={NEW_TOKENS}"]
        limit = SMALL_RUN_SECONDS
        return runs.with_prompts(self.program, arguments, PROMPTS, exits, limit)

    def outputs(self, case: Case, device: str) -> list[tuple[list[int], list[int]]]:
        arguments = ["generate", *case.models, *MODES[case.mode], f"--device={device}"]
        results = self.small_run(arguments, [0]).report.get("results", [])
        if len(results) != len(PROMPTS):
            raise Failed(f"{len(results)} results for {len(PROMPTS)} prompts")
        return [(result["output_ids"], result["accepted"]) for result in results]

    def compare(self, case: Case) -> None:
        expected, got = self.outputs(case, "cpu"), self.outputs(case, self.device)
        differing = [pair for pair in zip(expected, got) if pair[0] != pair[1]]
        self.compared += len(expected)
        self.differing += len(differing)
        if differing:
            told = (
                f"{len(differing)} of {len(expected)} prompts differ; the first one's "
                f"tokens and accepted counts are\n    {differing[0][0]} on cpu\n"
                f"    {differing[0][1]} on {self.device}"
            )
            if len(differing) > MOST_DIFFERING_IN_A_RUN:
                raise Failed(told)
            print(f"  {case.name}, {case.mode}: {told}")

    def test(self, target: Path) -> str:
        """Gives what it ran on. The verdict is no matter, since random weights often loop."""
        arguments = ["test", *as_own_draft(target), f"--device={self.device}"]
        run = self.small_run(arguments, [0, 1, 3])
        trial = run.trial()
        codes = [finding["code"] for finding in run.report["findings"]]
        if "behaviour::output-differs" in codes or not trial["modes"]:
            raise Failed(runs.complaints(run.report))
        if trial["device"] != self.device:
            raise Failed(f"it ran on {trial['device']}")
        keys = ("device", "card", "driver")
        return ", ".join(f"{key} {trial.get(key, 'none')}" for key in keys)

    def families(self, folder: Path) -> None:
        groups = [
            json.loads(file.read_bytes())
            for file in sorted(FAMILIES.glob("cases/*.json"))
        ]
        listed = {
            key: [case for group in groups for case in group[key]] for key in groups[0]
        }
        lay_out(folder, listed)
        planned = cases(folder, listed)
        print(f"cpu against {self.device} in f32, {len(planned)} runs on each")
        for case in planned:
            try:
                self.compare(case)
            except Failed as failure:
                self.fault(f"{case.name}, {case.mode}", failure)
        count = f"{self.differing} of {self.compared} prompts differ"
        print(f"  {count}; {MOST_SHARE_DIFFERING:.0%} may, for rounding")
        if self.differing > MOST_SHARE_DIFFERING * self.compared:
            self.fault("over all runs", count)

        print(f"Speculative against plain output on {self.device}, as stored")
        passed = []
        for name in listed["targets"]:
            try:
                passed.append(self.test(folder / "stored" / name))
            except Failed as failure:
                self.fault(name, failure)
        print(f"  equal on {len(passed)} of {len(listed['targets'])} targets")
        for hardware in sorted(set(passed)):
            print(f"  {hardware}")

    def timed(
        self, pair: Path, flags: list[str], batch: int, length: int, new_tokens: int
    ) -> list[Json]:
        """The first batch warms up, and is dropped."""
        batches = 2 if self.device == "cpu" else 4
        lengths = [length] * batch * batches
        prompts = runs.random_prompts(lengths, shaped_pair.PLAIN_TOKENS)
        arguments = ["generate", str(pair), f"--device={self.device}", *flags]
        arguments += [f"--batch-size={batch}"] if batch > 1 else []
        arguments.append(f"--max-new-tokens={new_tokens}")
        run = runs.with_prompts(self.program, arguments, prompts)
        return list(run.report["results"][batch:])

    def round_seconds(self, pair: Path, mode: str, batch: int) -> float:
        """Of a plain step or a speculative round, for the whole batch."""
        new_tokens = 4 if self.device == "cpu" else 48
        results = self.timed(pair, MODES[mode], batch, SHORT_PROMPT, new_tokens)
        return statistics.median(
            float(r["decode_seconds"])
            / (len(r["accepted"] or r["output_ids"][1:]) or 1)
            for r in results
        )

    def speed(self, pair: Path) -> None:
        weights = shaped_pair.weight_bytes(pair) / 1e9
        print(f"{pair.name} on {self.device}, {weights:.1f} GB of bf16")
        prefills = self.timed(pair, MODES["plain"], 1, LONG_PROMPT, 1)
        speed = runs.prefill_speed(prefills)
        print(f"  prefill of {LONG_PROMPT} tokens: {speed:.0f} tokens/s")
        for batch in (1, BATCH):
            step = self.round_seconds(pair, "plain", batch)
            speed = batch / step
            print(f"  batch {batch}, plain: {step * 1e3:.2f} ms, {speed:.1f} tokens/s")
            # Random weights accept nothing, so a round's cost is all there is to tell.
            for mode, shape in {"chain": "3/1/4", "tree": "4/4/16"}.items():
                seconds = self.round_seconds(pair, mode, batch)
                cost = (
                    f"{seconds * 1e3:.2f} ms a round, {seconds / step:.2f} plain steps"
                )
                print(f"  batch {batch}, {shape}: {cost}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    shaped_pair.add_options(parser)
    arguments = parser.parse_args()
    # A run that is cut short should still show what it had found.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    check = Check(arguments.program, arguments.device)
    with tempfile.TemporaryDirectory() as folder:
        check.families(Path(folder))
    # With no run to compare, the device is missing, and 17 GB would be written for nothing.
    if check.compared:
        with shaped_pair.made(arguments.folder, arguments.layers) as pair:
            try:
                check.speed(pair)
            except Failed as failure:
                check.fault(pair.name, failure)
    if arguments.device == "cpu":
        print("No GPU was used: this compared the CPU with itself, to try the script.")
    if check.faults:
        sys.exit(f"{check.faults} checks failed")
    print("Everything agrees.")


if __name__ == "__main__":
    main()
