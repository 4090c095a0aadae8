"""What the benchmarks of a streamed probe share: a cache of its own, and a watch on the disk."""

import contextlib
import json
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from slow_hub import Hub


@dataclass
class Disk:
    """The most bytes that were seen."""

    in_the_cache: int = 0
    # Files that a process holds open there, and that have no name. Only Linux shows them.
    unnamed: int = 0


def use(hub: Hub, cache: Path) -> None:
    os.environ |= {"HF_ENDPOINT": hub.endpoint, "HF_HUB_CACHE": str(cache)}
    os.environ |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total


def unnamed_bytes_in(folder: Path) -> int:
    total = 0
    with contextlib.suppress(OSError):
        for children in Path("/proc/self/task").glob(f"{os.getpid()}/children"):
            for child in children.read_text().split():
                for link in Path(f"/proc/{child}/fd").iterdir():
                    if link.readlink().is_relative_to(folder):
                        file = link.stat()
                        total += 0 if file.st_nlink else file.st_size
    return total


@contextlib.contextmanager
def watched(folder: Path) -> Iterator[Disk]:
    disk, has_ended = Disk(), threading.Event()

    def look() -> None:
        disk.in_the_cache = max(disk.in_the_cache, bytes_in(folder))
        disk.unnamed = max(disk.unnamed, unnamed_bytes_in(folder))

    def watch() -> None:
        while not has_ended.wait(0.2):
            look()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield disk
    finally:
        has_ended.set()
        look()


def write_transcripts(file: Path, texts: Iterable[tuple[list[int], list[int]]]) -> None:
    lines = (json.dumps({"input_ids": p, "output_ids": a}) + "\n" for p, a in texts)
    file.write_text("".join(lines))
