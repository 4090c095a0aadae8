"""Holds the CPU runtime to its three goals for speed, and exits 1 if it misses one.

Products of many rows are timed as whole prefills of seeded models that are nearly all MLP, against
the peak that peak.c measures. Decoding is timed in each format against bf16. A SmolLM2 prefill is
timed against llama.cpp, from a folder with llama-bench and target-f16.gguf. It needs a C compiler,
6 GB of disk and an idle machine. To leave out AVX-512, give --avx2 and a peer built without it.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import packed_model
import runs
from against_llama_cpp import PREFILL_TOKENS, Draftlock, LlamaCpp, spread
from packed_model import FORMATS, Shape

LEAST_SHARE_OF_PEAK, LEAST_4_BIT_SPEEDUP, LEAST_BESIDE_LLAMA_CPP = 0.6, 2.0, 1.0
FOUR_BIT = ("NVFP4", "INT4")
NEW_TOKENS, LEAST_VOCAB = 17, 512
# With the rows that a probe gives each, and the number of prompts that are timed.
PRODUCTS = {
    "an expert of DeepSeek-V3": (Shape(7168, 2048, 4, 2, 1, LEAST_VOCAB), 128, 3),
    "its dense MLP": (Shape(7168, 18432, 1, 2, 1, LEAST_VOCAB), 512, 1),
}
# With whether the goal holds for it. A fifth of the second is a head that stays in bf16.
DECODERS = {
    "TinyLlama-1.1B": (Shape(2048, 5632, 22, 32, 4, 32_000), True),
    "Llama-3.2-1B": (Shape(2048, 8192, 16, 32, 8, 128_256, is_tied=True), False),
}


@contextmanager
def models(shape: Shape) -> Iterator[dict[str, Path]]:
    with tempfile.TemporaryDirectory() as temporary:
        folders = {name: Path(temporary) / name for name in FORMATS}
        for name, folder in folders.items():
            packed_model.write(folder, shape, name)
        # Or writing them out would take time from the runs.
        os.sync()
        yield folders


def judge(name: str, ratios: list[float], least: float | None, figures: str) -> bool:
    is_met = least is None or statistics.median(ratios) >= least
    goal = "" if least is None else f"{'meets' if is_met else 'MISSES'} {least}"
    print(f"  {name:10}{spread(ratios, 2):25}{goal:12}{figures}", flush=True)
    return is_met


@dataclass
class Bench:
    program: Path
    peak_program: Path
    threads: int
    rounds: int

    def peak(self) -> float:
        """Of all the threads at once."""
        running = [
            subprocess.Popen(self.peak_program, stdout=subprocess.PIPE)
            for _ in range(self.threads)
        ]
        return sum(float(process.communicate()[0]) for process in running)

    def generate(self, folder: Path, prompts: list[int], new_tokens: int) -> runs.Run:
        """A first prompt brings the weights' pages in, and is dropped."""
        arguments = ["generate", f"--target={folder}", "--no-draft", "--device=cpu"]
        arguments.append(f"--max-new-tokens={new_tokens}")
        ids = runs.random_prompts([4, *prompts], LEAST_VOCAB // 2)
        run = runs.with_prompts(self.program, arguments, ids)
        del run.report["results"][0]
        return run

    def products(self, title: str, shape: Shape, rows: int, prompts: int) -> list[bool]:
        rates: dict[str, list[float]] = {name: [] for name in FORMATS}
        peaks = []
        with models(shape) as folders:
            for _ in range(self.rounds):
                peaks.append(max(self.peak() for _ in range(3)))
                for name, folder in folders.items():
                    results = self.generate(folder, [rows] * prompts, 1).report[
                        "results"
                    ]
                    rates[name].append(runs.prefill_speed(results) * shape.operations())
        peak = statistics.median(peaks) / 1e9
        print(f"{rows} rows through {title}, over a peak of {peak:.0f} GFLOP/s")
        return [
            judge(
                name,
                [rate / peak for rate, peak in zip(own, peaks, strict=True)],
                LEAST_SHARE_OF_PEAK,
                f"{statistics.median(own) / 1e9:.0f} GFLOP/s",
            )
            for name, own in rates.items()
        ]

    def decoding(self, title: str, shape: Shape, has_goal: bool) -> list[bool]:
        with models(shape) as folders:
            rounds = [
                {n: self.generate(f, [4], NEW_TOKENS) for n, f in folders.items()}
                for _ in range(self.rounds)
            ]
        speeds = {
            name: [runs.decode_speed(each[name].report["results"]) for each in rounds]
            for name in FORMATS
        }
        outputs = {
            tuple(r.report["results"][0]["output_ids"]) for r in rounds[0].values()
        }
        tokens = "the same tokens" if len(outputs) == 1 else "different tokens"
        print(f"Decoding in the shape of {title}, over bf16; the formats give {tokens}")
        return [
            judge(
                name,
                [a / b for a, b in zip(own, speeds["bf16"], strict=True)],
                LEAST_4_BIT_SPEEDUP if has_goal and name in FOUR_BIT else None,
                f"{statistics.median(own):.1f} tokens/s"
                f" in {rounds[0][name].peak_bytes / 2**30:.2f} GiB",
            )
            for name, own in speeds.items()
        ]

    def prefill(self, peer_folder: Path) -> list[bool]:
        sides: list[Draftlock | LlamaCpp] = [
            Draftlock(self.program, []),
            LlamaCpp(peer_folder, "f16", self.threads, []),
        ]
        rounds = [[s.prefill()["prefill"] for s in sides] for _ in range(self.rounds)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"Prefill of {PREFILL_TOKENS} tokens, over llama.cpp's in f16")
        figures = f"{ours:.0f} against {theirs:.0f} tokens/s"
        ratios = [a / b for a, b in rounds]
        return [judge("SmolLM2", ratios, LEAST_BESIDE_LLAMA_CPP, figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_folder", type=Path)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true")
    options = parser.parse_args()
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be 1 or more")
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)
    os.environ["DRAFTLOCK_KERNEL"] = "avx2" if options.avx2 else ""
    with tempfile.TemporaryDirectory() as temporary:
        peak = Path(temporary) / "peak"
        flags = ["-mavx2", "-mfma"] if options.avx2 else ["-march=native"]
        source = Path(__file__).with_name("peak.c")
        command = [
            "cc",
            "-O2",
            "-ffp-contract=fast",
            *flags,
            str(source),
            "-o",
            str(peak),
        ]
        subprocess.run(command, check=True)
        bench = Bench(options.program, peak, options.threads, options.rounds)
        print(
            f"{bench.threads} threads; the median of {bench.rounds} rounds, with their range"
        )
        try:
            met = bench.prefill(options.peer_folder.resolve())
            for title, product in PRODUCTS.items():
                met += bench.products(title, *product)
            for title, decoder in DECODERS.items():
                met += bench.decoding(title, *decoder)
        except runs.Failed as failure:
            sys.exit(str(failure))
    if not all(met):
        sys.exit("a goal was missed")


if __name__ == "__main__":
    main()
