"""An engine's generated tables, as files and as the facts of each release."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from wheel import Fact

Releases = dict[str, set[Fact]]

# A candidate, a nightly or a local build is none.
FINAL = re.compile(r"(\d+(?:\.\d+)+)(?:\.post(\d+))?")
# TensorRT-LLM is mostly deployed as candidates.
NUMBERED = re.compile(r"(\d+(?:\.\d+)+)(?:rc(\d+))?(?:\.post(\d+))?")


def order(release: str) -> tuple[list[int], float, int]:
    if build := re.fullmatch(r"b(\d+)", release):
        return [int(build[1])], 0, 0
    parts = NUMBERED.fullmatch(release)
    if not parts:
        raise ValueError(f"{release} is not the number of a release")
    return list(map(int, parts[1].split("."))), float(parts[2] or "inf"), int(parts[3] or -1)


class Correction(NamedTuple):
    """A fact that is written by hand, from a release until another."""

    capability: str
    name: str
    holds: bool
    start: str
    until: str | None = None

    def apply(self, release: str, facts: set[Fact]) -> None:
        has_ended = self.until is not None and order(self.until) <= order(release)
        if order(self.start) <= order(release) and not has_ended:
            (facts.add if self.holds else facts.discard)((self.capability, self.name))


def spans(fact: Fact, releases: Releases, names: list[str]) -> Iterator[tuple[str, str]]:
    """Each is from a release, until the first that does not have the fact."""
    runs = groupby(names, lambda name: fact in releases[name])
    starts = [(has, next(run)) for has, run in runs] + [(False, "")]
    for place, (has, start) in enumerate(starts):
        if has:
            yield start, starts[place + 1][1]


def written(releases: Releases) -> dict[str, str]:
    """The text of each file."""
    names = sorted(releases, key=order)
    flags = ["flag\tfrom\tuntil"]
    capabilities = ["capability\tname\tfrom\tuntil"]
    for fact in sorted(set().union(*releases.values())):
        rows, start = (flags, fact[1:]) if fact[0] == "flag" else (capabilities, fact)
        rows.extend("\t".join(start + span) for span in spans(fact, releases, names))
    files = {"releases": ["release", *names], "flags": flags, "capabilities": capabilities}
    return {f"{name}.tsv": "\n".join(lines) + "\n" for name, lines in files.items()}


def rows_of(file: Path) -> list[list[str]]:
    lines = file.read_text().splitlines() if file.exists() else []
    return [line.split("\t") for line in lines[1:]]


def read(folder: Path) -> Releases:
    """The reverse of `written`, so that a release is added without the wheels of the others."""
    names = [name for (name,) in rows_of(folder / "releases.tsv")]
    releases: Releases = {name: set() for name in names}
    flags = (["flag", *row] for row in rows_of(folder / "flags.tsv"))
    rows = [*flags, *rows_of(folder / "capabilities.tsv")] if names else []
    for capability, name, start, until in rows:
        for release in names[names.index(start) : names.index(until) if until else None]:
            releases[release].add((capability, name))
    return releases
