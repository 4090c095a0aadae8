"""Measures the time and memory of `draftlock test --probe` on a pair of Llama-3.1-8B's shape.

Run it after `cargo build --release`. The pair needs 17 GB of disk. Its weights have just been
written, so as many as fit are read from the page cache.
"""

import argparse
import sys
from pathlib import Path

import runs
import shaped_pair
from runs import Failed


def measure(program: Path, pair: Path) -> None:
    # Random weights agree on nothing, so the pair fails with exit 1.
    arguments = ["test", str(pair), "--probe", "--device=cpu"]
    run = runs.draftlock(program, arguments, exits=(0, 1))
    probe = run.trial()["probe"]
    weights = shaped_pair.weight_bytes(pair)
    agreement = "{mean:.3f} ({low:.3f} to {high:.3f})".format_map(probe["agreement"])
    print(f"{pair.name}: {probe['positions']} positions, agreement {agreement}")
    print(f"  wall time             {run.seconds:6.1f} s")
    print(f"  weights               {weights / 1e9:6.2f} GB")
    share = f"{run.peak_bytes / weights:.0%} of the weights"
    print(f"  peak resident memory  {run.peak_bytes / 1e9:6.2f} GB, {share}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    shaped_pair.add_options(parser)
    arguments = parser.parse_args()
    with shaped_pair.made(arguments.folder, arguments.layers) as pair:
        try:
            measure(arguments.program, pair)
        except Failed as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
