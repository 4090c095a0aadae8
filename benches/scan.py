"""Times `scan --list` beside `grep -r`, and counts the hub requests of servers that share models.

Run it after `cargo build --release`.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import large_pair
from hub_check import measure
from runs import PROGRAM, ROOT, draftlock
from slow_hub import Hub

SAMPLES = ROOT / "fixtures/deployments"
ROUNDS = 9
SERVICE = """apiVersion: apps/v1
kind: Deployment
metadata:
  name: service-{number}
spec:
  template:
    spec:
      containers:
        - name: main
          image: registry.example.com/shop/service-{number}:1.4.2
          args: [--listen, ":8080"]
          env:
"""
VARIABLE = "            - name: SETTING_{0}\n              value: value-{0}\n"
FUNCTION = "def step_{0}(order):\n    return order.total * {0}\n\n\n"
SERVER = """  server-{number}:
    image: vllm/vllm-openai:v0.27.1
    command: >-
      {target} --max-num-seqs {seats} --speculative-config '{config}'
"""


def filler(number: int, rng: random.Random) -> tuple[str, str]:
    """Manifests, code and scripts of 1 to 8 KiB, in about equal shares."""
    steps = range(rng.randrange(16, 128))
    kinds = {
        "yaml": SERVICE.format(number=number) + "".join(map(VARIABLE.format, steps)),
        "py": "".join(map(FUNCTION.format, steps)),
        "sh": "".join(f"kubectl apply -f part-{n}.yaml --wait=true\n" for n in steps),
    }
    return rng.choice(list(kinds.items()))


def write_repository(folder: Path, files: int) -> None:
    """One file in a hundred is from the sample deployments."""
    rng = random.Random(0)
    cases = sorted(SAMPLES.iterdir())
    written = 0
    for number in range(files):
        if written >= files // 100:
            break
        copy = folder / f"serving/{number}"
        ignored = shutil.ignore_patterns("expected.json")
        shutil.copytree(cases[number % len(cases)], copy, ignore=ignored)
        written += sum(path.is_file() for path in copy.rglob("*"))
    for number in range(files - written):
        extension, text = filler(number, rng)
        path = folder / f"apps/{number // 400}/{number // 20}/file-{number}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def seconds(command: Sequence[str | Path]) -> float:
    began = time.perf_counter()
    # Not /dev/null, for which grep stops at its first match.
    subprocess.run(command, capture_output=True, check=False)
    return time.perf_counter() - began


def time_listing(program: Path, files: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        write_repository(Path(name), files)
        scan = [str(program), "scan", "--list", "--format=json", name]
        grep = ["grep", "-r", "-e", "--speculative-config", name]
        rounds = [(seconds(scan), seconds(grep)) for _ in range(ROUNDS)]
        run = draftlock(program, ["scan", "--list", name], exits=(0, 3))
    ours, theirs = (statistics.median(times) for times in zip(*rounds))
    print(
        f"{files} files, {len(run.report['servers'])} servers: {ours:.3f} s and "
        f"{run.peak_bytes >> 20} MiB, {ours / theirs:.1f} times as long as grep -r"
    )
    return ours


def count_requests(program: Path, hub: Hub, drafts: list[str], servers: int) -> None:
    services = "services:\n"
    for number in range(servers):
        draft = drafts[number % len(drafts)]
        config = {"method": "eagle3", "model": draft, "num_speculative_tokens": 3}
        services += SERVER.format(
            number=number,
            target=large_pair.TARGET,
            seats=8 + number,
            config=json.dumps(config),
        )
    with tempfile.TemporaryDirectory() as home:
        (Path(home) / "compose.yaml").write_text(services)
        cost = measure(hub, [str(program), "scan", "compose.yaml"], home)
    print(f"{servers:4} servers on {len(drafts) + 1} models, cold: {cost}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draftlock", type=Path, default=PROGRAM)
    program = parser.parse_args().draftlock.resolve()
    small, large = (time_listing(program, files) for files in (10_000, 100_000))
    print(f"ten times the files take {large / small:.1f} times as long")
    drafts = [f"{large_pair.DRAFT}-{number}" for number in range(9)]
    models = {draft: large_pair.draft() for draft in drafts}
    hub = Hub(models | {large_pair.TARGET: large_pair.target(30)}, delay=0.02)
    for servers in (9, 100, 1000):
        count_requests(program, hub, drafts, servers)


if __name__ == "__main__":
    main()
