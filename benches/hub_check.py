"""Times `draftlock check` on a 70B pair behind a slow hub, beside huggingface_hub.

Run it with a Python that has huggingface_hub, after `cargo build --release`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import large_gguf
import large_pair
from large_pair import DRAFT, TARGET
from slow_hub import Hub, commit_of

HERE = Path(__file__).resolve().parent


@dataclass(order=True)
class Cost:
    seconds: float
    requests: int
    tokenizer_bytes: int
    other_bytes: int

    def __str__(self) -> str:
        return (
            f"{self.seconds:5.2f} s {self.requests:4} requests "
            f"{self.other_bytes / 1e6:6.2f} MB + {self.tokenizer_bytes / 1e6:.1f} MB of tokenizer"
        )


def measure(hub: Hub, command: list[str], home: str) -> Cost:
    # Nothing of the user's is passed on: no token, cache or proxy.
    environment = {
        "PATH": os.environ.get("PATH", ""),
        "HF_HOME": home,
        "HF_ENDPOINT": hub.endpoint,
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    hub.log.clear()
    began = time.perf_counter()
    run = subprocess.run(
        command, env=environment, cwd=home, capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - began
    if run.returncode != 0:
        sys.exit(f"{command} gave exit {run.returncode}:\n{run.stdout}{run.stderr}")
    tokenizer = sum(size for path, size in hub.log if "/tokenizer.json" in path)
    total = sum(size for _, size in hub.log)
    return Cost(seconds, len(hub.log), tokenizer, total - tokenizer)


def compare(draftlock: Path, shards: int, delay: float, runs: int) -> None:
    hub = Hub({TARGET: large_pair.target(shards), DRAFT: large_pair.draft()}, delay)
    check = [str(draftlock.resolve()), "check"]
    by_branch = [*check, f"--target={TARGET}", f"--draft={DRAFT}"]
    pinned = [
        *check,
        f"--target={TARGET}@{commit_of(TARGET)}",
        f"--draft={DRAFT}@{commit_of(DRAFT)}",
    ]
    script = [sys.executable, str(HERE / "read_with_huggingface_hub.py"), TARGET, DRAFT]
    cold, warm, python = [], [], []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as home:
            cold.append(measure(hub, by_branch, home))
            warm.append(measure(hub, pinned, home))
        with tempfile.TemporaryDirectory() as home:
            python.append(measure(hub, script, home))

    ours, again, theirs = (sorted(costs)[runs // 2] for costs in (cold, warm, python))
    print(f"{shards} shards, {delay * 1000:.0f} ms a request, median of {runs}")
    print(f"  draftlock, cold, by branch  {ours}")
    print(f"  draftlock, warm, pinned     {again}")
    print(f"  huggingface_hub, cold       {theirs}")
    print(f"  huggingface_hub takes {theirs.seconds / ours.seconds:.1f} times as long")


def of_ggufs(draftlock: Path, delay: float, runs: int) -> None:
    target, draft = f"{TARGET}-GGUF", f"{DRAFT}-GGUF"
    repos = {target: large_gguf.target(), draft: large_gguf.draft()}
    hub = Hub(repos | {TARGET: large_pair.target(30)}, delay)
    line = f"llama-server -hf {target}:Q4_K_M -hfd {draft} --spec-type draft-eagle3"
    check = [str(draftlock.resolve()), "check", f"--command={line}"]
    costs = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as home:
            costs.append(measure(hub, check, home))
    size = sum(file.size for files in repos.values() for file in files.values())
    print(f"{size / 1e9:.0f} GB of GGUF, {delay * 1000:.0f} ms a request")
    print(f"  draftlock, cold, by branch  {sorted(costs)[runs // 2]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    built = HERE.parent / "target/release/draftlock"
    parser.add_argument("--draftlock", type=Path, default=built)
    parser.add_argument("--shards", type=int, nargs="*", default=[30, 160])
    parser.add_argument("--delay", type=float, default=0.1, help="in seconds")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    of_ggufs(arguments.draftlock, arguments.delay, arguments.runs)
    for shards in arguments.shards:
        compare(arguments.draftlock, shards, arguments.delay, arguments.runs)


if __name__ == "__main__":
    main()
