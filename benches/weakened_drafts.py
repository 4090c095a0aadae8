"""Whether a default `test` fails weakened copies of the trained drafts, and passes the sound ones.

python3 benches/weakened_drafts.py faults [WORD]...   # those with WORD in their name
python3 benches/weakened_drafts.py sound [--sets 20]
python3 benches/weakened_drafts.py time OLD_PROGRAM
"""

import argparse
import json
import random
import re
import shutil
import statistics
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from runs import CHAIN, PROGRAM, ROOT, TREE, Json, draftlock

TARGET = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
HIDDEN, HEAD_SIZE, BFLOAT16 = 576, 64, 2
TAPS = "eagle_aux_hidden_state_layer_ids"
WAYS = {"3/1/4": CHAIN, "4/4/16": TREE, "probe": ["--probe"]}
TASKS = """Explain {} to a child.|Write a short paragraph about {}.|List three facts about {}.|\
Why do people care about {}?|Write a Python class that models {}.|Tell a story about {}.|\
What are common mistakes about {}?|Make up a sum about {}, and solve it.|\
Explique en français : {}.|Write an email that asks for advice on {}."""
TOPICS = """bridges|tides|libraries|bicycles|deserts|clocks|orchestras|maps|cheese|satellites|\
forests|elections|railways|owls|batteries|museums|harbours|passwords|gardens|telescopes|\
insurance|pottery|rivers|football|translation|windmills|caves|calendars|lighthouses|bread"""


class Draft:
    """A copy of a trained draft, whose tensors can be changed but for their shapes."""

    def __init__(self, folder: Path, method: str = "eagle3") -> None:
        self.folder = shutil.copytree(ROOT / f"fixtures/smollm2-135m-{method}", folder)
        self.config: Json = json.loads((folder / "config.json").read_text())
        self.raw = bytearray((folder / "model.safetensors").read_bytes())
        self.start = 8 + struct.unpack_from("<Q", self.raw)[0]
        self.header: Json = json.loads(self.raw[8 : self.start])

    def tensor(self, name: str) -> memoryview:
        first, last = self.header[name]["data_offsets"]
        return memoryview(self.raw)[self.start + first : self.start + last]

    def reorder(self, name: str, values: int, order: list[int]) -> None:
        """In each group of `len(order)` blocks of `values`, puts block `order[i]` at `i`."""
        data, size = self.tensor(name), values * BFLOAT16
        blocks = [bytes(data[at : at + size]) for at in range(0, len(data), size)]
        groups = range(0, len(blocks), len(order))
        data[:] = b"".join(blocks[group + at] for group in groups for at in order)

    def shift_map(self, by: int, first: int = 0) -> None:
        d2t, t2d = self.tensor("d2t").cast("q"), self.tensor("t2d")
        for row in range(first, len(d2t)):
            d2t[row] += by
        t2d[:] = bytes(len(t2d))
        for row, offset in enumerate(d2t):
            t2d[row + offset] = 1

    def interleave(self, order: list[int]) -> None:
        for side in "qk":
            self.reorder(f"midlayer.self_attn.{side}_proj.weight", 2 * HIDDEN, order)

    def apply(self, fix: Json) -> None:
        """Does what the fix says, and nothing else."""
        for key, value in fix["settings"].items():
            *sections, last = key.split(".")
            section = self.config
            for name in sections:
                section = section.setdefault(name, {})
            section[last] = value
        if order := re.search(r"in the order (\d+), (\d+), (\d+)", fix["change"]):
            taps = [int(tap) for tap in order.groups()]
            self.reorder("fc.weight", HIDDEN, [taps.index(tap) for tap in sorted(taps)])
        if shift := re.search(
            r"by ([+-]\d+)(?: from about entry (\d+))?", fix["change"]
        ):
            self.shift_map(int(shift[1]), int(shift[2] or 0))
        if "interleaved" in fix["change"]:
            self.interleave([*range(0, HEAD_SIZE, 2), *range(1, HEAD_SIZE, 2)])
        if "in the other order" in fix["change"]:
            self.reorder("fc.weight", HIDDEN, [1, 0])

    def test(self, program: Path, flags: list[str]) -> tuple[str, str, Json | None]:
        """The verdict, the acceptance length or agreement, and the fix."""
        (self.folder / "config.json").write_text(json.dumps(self.config))
        (self.folder / "model.safetensors").write_bytes(self.raw)
        pair = [f"--target={TARGET}", f"--draft={self.folder}"]
        run = draftlock(program, ["test", *pair, *flags], exits=(0, 1, 3))
        trial = run.trial()
        figure = (
            f"{trial['probe']['agreement']['mean']:.0%}"
            if "probe" in trial
            else f"{trial['modes'][0]['acceptance_length']['mean']:.2f}"
        )
        return run.report["verdict"], figure, trial["diagnosis"]["mend"]


Fault = Callable[[Draft], object]


def setting(key: str, value: object) -> Fault:
    return lambda draft: draft.config.update({key: value})


def swap_blocks(draft: Draft) -> None:
    draft.reorder("fc.weight", HIDDEN, [1, 0, 2])


def as_in_gguf(draft: Draft) -> None:
    half = HEAD_SIZE // 2
    draft.interleave([row for pair in range(half) for row in (pair, pair + half)])


IN_EVERY_WAY: dict[str, list[Fault]] = {
    "taps 4, 12, 20": [setting(TAPS, [4, 12, 20])],
    "taps 2, 8, 14": [setting(TAPS, [2, 8, 14])],
    "first two blocks of fc swapped": [swap_blocks],
}
ON_A_CHAIN: dict[str, list[Fault]] = {
    "taps 3, 16, 28": [setting(TAPS, [3, 16, 28])],
    "taps 4, 12, 20 and fc swapped": [setting(TAPS, [4, 12, 20]), swap_blocks],
    "RoPE base 100": [setting("rope_theta", 100)],
    "RoPE base 100 and fc swapped": [setting("rope_theta", 100), swap_blocks],
    "norm epsilon 0.01": [setting("rms_norm_eps", 0.01)],
    "norm epsilon 1": [setting("rms_norm_eps", 1.0)],
    "d2t plus 1": [lambda draft: draft.shift_map(1)],
    "d2t plus 1 from entry 1024": [lambda draft: draft.shift_map(1, 1024)],
    "d2t plus 1 and taps 2, 8, 14": [
        lambda d: d.shift_map(1),
        setting(TAPS, [2, 8, 14]),
    ],
    "q and k interleaved": [as_in_gguf],
    "EAGLE: halves of fc swapped": [lambda d: d.reorder("fc.weight", HIDDEN, [1, 0])],
}


def faults(program: Path, scratch: Path, words: list[str]) -> bool:
    print("| Fault | Run | Verdict | Figure | The fix that is named | With it |")
    print("|---|---|---|---|---|---|")
    all_held = True
    for name, damage in (IN_EVERY_WAY | ON_A_CHAIN).items():
        for way in WAYS if name in IN_EVERY_WAY else ["3/1/4"]:
            if words and not any(word in f"{name} {way}" for word in words):
                continue
            method = "eagle" if name.startswith("EAGLE:") else "eagle3"
            draft = Draft(Path(tempfile.mkdtemp(dir=scratch)) / "draft", method)
            for fault in damage:
                fault(draft)
            verdict, figure, fix = draft.test(program, WAYS[way])
            change, restored = "none", ""
            if fix:
                draft.apply(fix)
                change = fix["change"]
                restored = ", ".join(draft.test(program, WAYS[way])[:2])
            print(
                f"| {name} | {way} | {verdict} | {figure} | {change} | {restored} |",
                flush=True,
            )
            is_fixed = verdict == "fail" and restored.startswith("pass")
            all_held &= is_fixed or name not in IN_EVERY_WAY
    return all_held


def sound(program: Path, scratch: Path, sets: int) -> bool:
    prompts = [
        task.format(topic) for task in TASKS.split("|") for topic in TOPICS.split("|")
    ]
    all_held = True
    for method in ("eagle3", "eagle"):
        draft, results = Draft(scratch / method, method), []
        for seed in range(sets):
            file = scratch / "prompts.txt"
            file.write_text("\n".join(random.Random(seed).sample(prompts, 16)))
            verdict, figure, fix = draft.test(program, [f"--prompts={file}"])
            print(
                f"{method}, seed {seed}: {verdict} at {figure}", fix or "", flush=True
            )
            results.append(verdict == "pass")
        print(f"{method}: {sum(results)} of {sets} pass")
        all_held &= all(results)
    return all_held


def time_against(program: Path, old: Path) -> bool:
    arguments = ["test", str(ROOT / "pairs/smollm2-eagle3")]
    rounds = [
        [draftlock(p, arguments).seconds for p in (old, program)] for _ in range(5)
    ]
    ratios = [new / before for before, new in rounds]
    for before, new in rounds:
        print(f"{before:.1f} s, then {new:.1f} s")
    print(
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )
    return True


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("faults").add_argument("words", nargs="*")
    jobs.add_parser("sound").add_argument("--sets", type=int, default=20)
    jobs.add_parser("time").add_argument("old", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.job == "faults":
            return faults(args.program, Path(scratch), args.words)
        if args.job == "sound":
            return sound(args.program, Path(scratch), args.sets)
        return time_against(args.program, args.old)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
