"""Times `verify` on 200 locked pairs and `log` on 1,000 records, each beside a plain way to do less.

Run it after `cargo build --release`. It uses the example pair's target from the hub cache.
"""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "target/release/draftlock"
DRAFT = ROOT / "fixtures/smollm2-135m-eagle3"
TARGET = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac"
PAIRS, RECORDS, REPEATS = 200, 1000, 5


def draftlock(folder: Path, arguments: str) -> None:
    command = [str(PROGRAM), *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def seconds(job: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(REPEATS))


def sha256(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def copy_pair(source: Path, folder: Path, has_own_draft: bool) -> None:
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("draft"))
    if has_own_draft:
        shutil.copytree(source / "draft", folder / "draft", copy_function=os.link)
    else:
        (folder / "draft").symlink_to(source / "draft")


def time_verify(source: Path, folder: Path, has_own_draft: bool) -> None:
    for index in range(PAIRS):
        copy_pair(source, folder / f"pairs/p{index}", has_own_draft)
    together = seconds(lambda: draftlock(folder, "verify --offline"))
    alone = seconds(lambda: draftlock(folder, "verify p0 --offline"))
    drafts = "each with its own draft" if has_own_draft else "with one draft"
    print(
        f"verify, {PAIRS} pairs {drafts}: {together:.2f} s; "
        f"a run for each takes {alone * PAIRS / together:.1f} times as long"
    )
    shutil.rmtree(folder)


def time_log(source: Path) -> None:
    """The records alternate between the pair's two real ones, so that each has a change to show."""
    paths = sorted((source / "records").iterdir())
    models = [json.loads(path.read_text()) for path in paths]
    previous = None
    for number in range(1, RECORDS + 1):
        place = {"number": number, "previous": previous, "digest": "sha256:" + "0" * 64}
        record = models[number % 2] | place
        record["digest"] = sha256(json.dumps(record, indent=2) + "\n")
        text = json.dumps(record, indent=2) + "\n"
        (source / f"records/{number:04}.json").write_text(text)
        previous = sha256(text)
    (source / "head").write_text(f"{RECORDS} {previous}\n")

    paths = sorted((source / "records").iterdir())
    log = seconds(lambda: draftlock(source, "log ."))
    parse = seconds(lambda: [json.loads(path.read_bytes()) for path in paths])
    print(
        f"log, {RECORDS} records: {log:.3f} s; "
        f"parsing them in Python takes {parse / log:.1f} times as long"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = folder / "pairs/p"
        shutil.copytree(DRAFT, source / "draft")
        draftlock(folder, f"init p --target {TARGET} --draft pairs/p/draft")
        draftlock(folder, "lock")
        time_verify(source, folder / "shared", has_own_draft=False)
        time_verify(source, folder / "apart", has_own_draft=True)
        draftlock(folder, "upgrade --steps 4")
        time_log(source)


if __name__ == "__main__":
    main()
