"""Writes each engine's releases.tsv, flags.tsv and capabilities.tsv from its wheels.

    python3 tables/extract.py                  adds every release that the tables lack
    python3 tables/extract.py vllm==0.36.0     reads that release, or reads it again
    python3 tables/extract.py --again          reads every release again
    python3 tables/extract.py --check          does so, and compares in place of writing

Wheels are fetched with pip. Their source is parsed and never run.
"""

from __future__ import annotations

import argparse
import difflib
import gc
import os
import sys
import zipfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import of_sglang
import of_vllm
import registry
import table
from table import Releases
from wheel import Fact, Moved, Wheel

ENGINES = {"sglang": of_sglang, "vllm": of_vllm}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "draftlock-tables"


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("wanted", nargs="*", metavar="ENGINE[==RELEASE]", help="default: every engine")
    add("--again", action="store_true", help="also read the releases that the tables have")
    add("--check", action="store_true", help="fail if the wheels do not give the tables")
    add("--accept-losses", action="store_true", help="a release did drop many names at once")
    add("--wheels", type=Path, default=CACHE, help="where wheels are kept (default: %(default)s)")
    add("--tables", type=Path, default=Path(__file__).parent.parent / "src/engine")
    chosen = parser.parse_args()
    for wanted in chosen.wanted:
        engine, _, release = wanted.partition("==")
        if engine not in ENGINES or (release and not table.FINAL.fullmatch(release)):
            parser.error(f"{wanted} is none of {', '.join(ENGINES)}, or no final release of one")
    return chosen


def facts_of(engine: str, release: str, wheels: Path) -> set[Fact]:
    parsed = wheels / "parsed"
    parsed.mkdir(parents=True, exist_ok=True)
    path = registry.wheel_of(engine, release, wheels)
    try:
        facts = set(ENGINES[engine].facts(Wheel(path, parsed)))
        if lost := [" ".join(fact) for fact in ENGINES[engine].LANDMARKS if fact not in facts]:
            raise Moved(f"it seems to lack {', '.join(lost)}")
    except Moved as moved:
        sys.exit(f"{engine} {release}: {moved}. See where that went, and edit of_{engine}.py")
    except zipfile.BadZipFile as error:
        sys.exit(f"{path}: {error}. Delete it, and it is fetched again")
    for correction in ENGINES[engine].CORRECTIONS:
        correction.apply(release, facts)
    print(f"{engine} {release}: {len(facts)} facts", file=sys.stderr)
    return facts


def require_no_great_loss(engine: str, releases: Releases, new: set[str]) -> None:
    """Many names that go at once have more likely moved to a file that is not read."""
    for before, release in pairwise(sorted(releases, key=table.order)):
        had = Counter(capability for capability, _ in releases[before])
        lost = Counter(capability for capability, _ in releases[before] - releases[release])
        for capability, count in lost.items():
            if release in new and (
                count == had[capability] or count > max(3, had[capability] / 10)
            ):
                sys.exit(
                    f"{engine} {release} lacks {count} of the {had[capability]} `{capability}` "
                    f"names of {before}. If they moved, edit of_{engine}.py; if they are gone, "
                    "pass --accept-losses"
                )


def to_read(engine: str, release: str, known: Releases, chosen: argparse.Namespace) -> list[str]:
    if release:
        return [release]
    if chosen.check:
        return list(known)
    oldest = table.order(ENGINES[engine].OLDEST)
    wanted = {name for name in registry.published(engine) if table.order(name) >= oldest}
    return sorted(wanted.union(known) if chosen.again else wanted - set(known), key=table.order)


def differs(file: Path, text: str) -> bool:
    committed = file.read_text() if file.exists() else ""
    lines = (committed.splitlines(keepends=True), text.splitlines(keepends=True))
    sys.stdout.writelines(difflib.unified_diff(*lines, str(file), "the wheels", n=0))
    return committed != text


def main() -> int:
    chosen = options()
    # Syntax trees have no cycles, and looking for some doubles the time of a parse.
    gc.disable()
    has_drifted = False
    for wanted in chosen.wanted or ENGINES:
        engine, _, release = wanted.partition("==")
        folder = chosen.tables / engine
        known = table.read(folder)
        names = to_read(engine, release, known, chosen)
        releases = known | {name: facts_of(engine, name, chosen.wheels) for name in names}
        if not chosen.accept_losses:
            require_no_great_loss(engine, releases, set(releases) - set(known))
        for name, text in table.written(releases).items():
            if chosen.check:
                has_drifted |= differs(folder / name, text)
            else:
                (folder / name).write_text(text)
    return int(has_drifted)


if __name__ == "__main__":
    sys.exit(main())
