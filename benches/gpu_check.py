"""Checks draftlock on a GPU against the CPU, then times a pair of Llama-3.1-8B's shape.

It needs a built draftlock, this checkout and 17 GB of disk, and no network. With no card it builds
the stand-in driver, which needs a C++ compiler, and counts launches and copies in place of time.
It exits 0 if every check passes, whatever the speed.
"""

import argparse
import io
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gpu_cases
import gpu_speed
import runs
import shaped_pair
from card import Card
from gpu_cases import Case
from runs import ROOT, Failed

# Devices sum in different orders, so a near tie may fall either way. The limit for one run keeps
# a broken case from hiding among the others.
MOST_SHARE_DIFFERING, MOST_DIFFERING_IN_A_RUN = 0.01, 1
NO_CARD = ("is not installed", "sees no GPU", "is a stub")
# Every run begins with a self-test of all the kernels, so a few models are enough.
SANITISED = ("qwen3.5-moe, tree", "deepseek-v4, tree")
SANITISER_TOOLS = ("memcheck", "racecheck", "synccheck")
SANITISER_SECONDS = 120
# Enough to open the card and too little for the model, and too little for either.
LEFT_BYTES = (1536 << 20, 32 << 20)

Filled = Callable[[int], AbstractContextManager[None]]


@dataclass
class Check:
    program: Path
    jobs: int
    faults: int = 0

    def fault(self, what: str, cause: object) -> None:
        self.faults += 1
        print(f"  FAILED {what}: {cause}")

    def attempt(self, what: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Failed as failure:
            self.fault(what, failure)

    def card(self, case: Case) -> str:
        trial = case.run(self.program, "cuda")["pairs"][0]["trial"]
        return f"{trial['card']}, driver {trial['driver']}"

    def compare(self, case: Case) -> tuple[int, int]:
        """Gives how many outcomes differ, and of how many."""
        try:
            expected, got = (case.outcomes(self.program, d) for d in ("cpu", "cuda"))
        except Failed as failure:
            self.fault(case.name, failure)
            return 0, 0
        differing = [(a, b) for a, b in zip(expected, got, strict=True) if a != b]
        if differing:
            told = (
                f"the CPU has\n    {differing[0][0]} and the GPU\n    {differing[0][1]}"
            )
            if len(differing) > MOST_DIFFERING_IN_A_RUN or len(expected) == 1:
                self.fault(case.name, told)
            else:
                print(f"  {case.name}: {told}")
        return len(differing), len(expected)

    def compare_all(self, cases: list[Case]) -> None:
        with ThreadPoolExecutor(self.jobs) as pool:
            differing, compared = map(sum, zip(*pool.map(self.compare, cases)))
        count = f"{differing} of {compared} outputs and verdicts differ"
        print(f"  in {len(cases)} runs, {count}; {MOST_SHARE_DIFFERING:.0%} may")
        if differing > MOST_SHARE_DIFFERING * compared:
            self.fault("over all runs", count)

    def sanitise(self, cases: list[Case]) -> None:
        folders = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"])
        sanitiser = shutil.which("compute-sanitizer", path=folders)
        if not sanitiser:
            print("  not run, since compute-sanitizer is not installed")
            return
        chosen = [case for case in cases if case.name in SANITISED]
        with ThreadPoolExecutor(self.jobs) as pool:
            each = itertools.product([sanitiser], SANITISER_TOOLS, chosen)
            list(pool.map(lambda own: self.run_sanitiser(*own), each))

    def run_sanitiser(self, sanitiser: str, tool: str, case: Case) -> None:
        what = f"{tool} on {case.name}"
        # It instruments every launch, so the run is cut to a few steps.
        arguments = [a for a in case.arguments if not a.startswith("--max-new-tokens")]
        command = [sanitiser, f"--tool={tool}", "--error-exitcode=9", str(self.program)]
        command += [*arguments, "--max-new-tokens=3", "--device=cuda"]
        try:
            done = subprocess.run(
                command,
                capture_output=True,
                text=True,
                check=False,
                timeout=SANITISER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            self.fault(what, f"it had not finished after {SANITISER_SECONDS} s")
            return
        if done.returncode:
            self.fault(what, (done.stdout + done.stderr)[:3000])
        else:
            print(f"  {what} is clean")

    def fill(self, pair: Path, filled: Filled) -> None:
        for left in LEFT_BYTES:
            with filled(left):
                arguments = ["generate", str(pair), "--device=cuda"]
                report = runs.with_prompts(self.program, arguments, [[5]], [4]).report
            said = runs.complaints(report)
            if "memory" not in said or "verdict" in report:
                raise Failed(said)
            print(f"  with {left >> 20} MiB free, exit 4: {said}")


def use_the_stand_in(folder: Path) -> None:
    subprocess.run([ROOT / "tests/cuda/build", folder], check=True)
    os.environ["LD_LIBRARY_PATH"] = str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    jobs = "runs that share the card; 1 if it is in exclusive mode"
    parser.add_argument(
        "--jobs", type=int, default=min(os.cpu_count() or 1, 8), help=jobs
    )
    parser.add_argument("--only", default="", help="compare only cases with this text")
    shaped_pair.add_options(parser)
    arguments = parser.parse_args()
    # A run that is cut short should still show what it had found.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # The models are tiny, and the runs already fill the cores.
    os.environ["RAYON_NUM_THREADS"] = "1"
    check = Check(arguments.program.resolve(), arguments.jobs)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        trained = gpu_cases.trained(folder)
        cases = trained + gpu_cases.seeded(folder)
        probe = next(case for case in trained if "--probe" in case.arguments)

        print("1. The PTX loads, and every kernel passes the self-test")
        try:
            print(f"  {check.card(probe)}")
            card = Card()
        except Failed as failure:
            if not any(words in str(failure) for words in NO_CARD):
                sys.exit(f"  FAILED: {failure}")
            card = None
            use_the_stand_in(folder / "driver")
            print(f"  there is no card, so this is the {check.card(probe)}")

        print("2. Every family, format and method matches the CPU")
        check.compare_all([case for case in cases if arguments.only in case.name])

        print("3. compute-sanitizer is clean")
        if card:
            check.sanitise(cases)
        else:
            print("  not run, since it needs a card")

        layers = arguments.layers if card else shaped_pair.LEAST_LAYERS
        with shaped_pair.made(arguments.folder, layers) as pair:
            print("4. A nearly full card gives a clear error")
            filled = (
                card.filled if card else partial(gpu_speed.variable, "STAND_IN_MEMORY")
            )
            if card and card.is_exclusive():
                print("  not run, since this card takes one process at a time")
            else:
                check.attempt("a full card", partial(check.fill, pair, filled))

            print("5. A model of Llama-3.1-8B's shape, in bf16")
            if card:
                cost = partial(
                    gpu_speed.time_on_a_card, check.program, pair, card.bandwidth()
                )
            else:
                cost = partial(
                    gpu_speed.count_on_the_stand_in, check.program, pair.parent
                )
            check.attempt(pair.name, cost)

    if check.faults:
        sys.exit(f"{check.faults} checks failed")
    print("Every check passed" + ("." if card else ", but no GPU was used."))


if __name__ == "__main__":
    main()
