"""Streams probes of the reference pair from a loopback hub, on the target's own answers.

It compares their figures with a folder's and with generation's, and counts the bytes that each
reads and leaves on disk. The target is downloaded once, to the usual cache.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import runs
import streaming
from large_pair import File
from runs import CHAIN, ROOT, TREE, Failed, Json
from slow_hub import Hub

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
EAGLE3 = ROOT / "fixtures/smollm2-135m-eagle3"
EAGLE = ROOT / "fixtures/smollm2-135m-eagle"


def snapshot() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    home = Path(os.environ.get("HF_HOME", caches / "huggingface"))
    cache = Path(os.environ.get("HF_HUB_CACHE", home / "hub"))
    return cache / f"models--{REPO.replace('/', '--')}" / "snapshots" / COMMIT


def served(path: Path) -> File:
    content = path.read_bytes()
    return File(len(content), content, in_lfs=path.suffix == ".safetensors")


def retrained(folder: Path) -> Path:
    """A copy of the EAGLE3 draft with another value in one weight."""
    shutil.copytree(EAGLE3, folder)
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[len(weights) // 4 * 2] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    return folder


class Bench:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        pair = str(ROOT / "pairs/smollm2-eagle3")
        flags = ["generate", pair, "--no-draft", "--max-new-tokens=64", "--device=cpu"]
        results = runs.draftlock(program, flags).report["results"]
        texts = ((result["prompt_ids"], result["output_ids"]) for result in results)
        streaming.write_transcripts(folder / "texts.jsonl", texts)

        self.local = str(snapshot())
        files = {path.name: served(path) for path in snapshot().iterdir()}
        self.weights = files["model.safetensors"].size
        self.hub = Hub({REPO: files}, delay=0)

    def flags(self, target: str, draft: Path, more: list[str]) -> list[str]:
        pair = [f"--target={target}", f"--draft={draft}", "--device=cpu"]
        return ["test", *pair, f"--prompts={self.folder / 'texts.jsonl'}", *more]

    def trial(self, target: str, draft: Path, more: list[str]) -> Json:
        flags = self.flags(target, draft, more)
        return runs.draftlock(self.program, flags, exits=(0, 3)).trial()

    def streamed(self, name: str, draft: Path, tree: list[str]) -> Json:
        self.hub.log.clear()
        began = time.perf_counter()
        trial = self.trial(REPO, draft, ["--probe", *tree])
        seconds = time.perf_counter() - began
        print(f"{name:42}{self.share(self.hub.bytes_sent())} read, {seconds:.0f} s")
        return trial

    def share(self, size: int) -> str:
        return f"{size / 1e6:6.1f} MB ({size / self.weights:6.1%} of the weights)"

    def kill_half_way(self) -> None:
        self.hub.log.clear()
        command = [str(self.program), *self.flags(REPO, EAGLE3, ["--probe", *CHAIN])]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
            while process.poll() is None and self.hub.bytes_sent() < self.weights / 2:
                time.sleep(0.005)
            process.kill()

    def measure(self) -> None:
        local = self.trial(self.local, EAGLE3, ["--probe", *CHAIN])
        local["probe"]["streamed"] = True
        generated = [self.trial(self.local, EAGLE3, tree) for tree in [CHAIN, TREE]]

        streaming.use(self.hub, self.folder / "first")
        chain = self.streamed("the first probe", EAGLE3, CHAIN)
        left = streaming.bytes_in(self.folder / "first")
        print(f"{'left on disk':42}{self.share(left)}")
        tree = self.streamed("another tree", EAGLE3, TREE)
        self.streamed("a second EAGLE3 draft", retrained(self.folder / "draft"), CHAIN)
        self.streamed("the EAGLE draft, which borrows the head", EAGLE, CHAIN)

        streaming.use(self.hub, self.folder / "killed")
        self.kill_half_way()
        resumed = self.streamed("after a kill half-way", EAGLE3, CHAIN)

        names = ["3/1/4", "4/4/16"]
        for name, probed, trial in zip(names, [chain, tree], generated, strict=True):
            ours = probed["probe"]["acceptance_length"]["mean"]
            theirs = trial["modes"][0]["acceptance_length"]["mean"]
            print(f"acceptance length at {name}: {ours:.4f}; generation's {theirs:.4f}")
        if not chain == resumed == local:
            raise Failed("the streamed probe's figures differ from the folder's")
        print("streamed, resumed and from a folder, the figures are the same")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    program = parser.parse_args().program.resolve()
    with tempfile.TemporaryDirectory() as folder:
        try:
            Bench(program, Path(folder)).measure()
        except Failed as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
