"""Prints an engine's flags.tsv: every flag of its server, and the releases that have it.

    python3 tables/flags.py wheels/vllm-*.whl > src/engine/vllm/flags.tsv

Give a wheel of every known release of one engine. Their source is parsed and never run.
"""

from __future__ import annotations

import ast
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Version = tuple[int, ...]

SOURCES = re.compile(
    r"sglang/(srt/(server_args|arg_groups/fields/\w+|configs/unlimited_ocr_v2)|cli/serve)\.py"
    r"|vllm/(engine/arg_utils|entrypoints/(openai|common|launchers)/cli_args)\.py"
)
FLAG = re.compile(r"--?[A-Za-z][\w-]*")


def flags_among(nodes: list[ast.expr]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Constant) and FLAG.fullmatch(str(node.value)):
            yield str(node.value)
        elif isinstance(node, ast.List | ast.Tuple):
            yield from flags_among(node.elts)


def flags_of_field(field: ast.AnnAssign, holder: str) -> Iterator[str]:
    """vLLM makes a flag of each field of its front end, and SGLang of each that is `A[...]`."""
    annotation = ast.unparse(field.annotation)
    if not (holder.endswith("FrontendArgs") or annotation.startswith("A[")):
        return
    calls = (node for node in ast.walk(field.annotation) if isinstance(node, ast.Call))
    options = {keyword.arg: keyword.value for call in calls for keyword in call.keywords}
    if "no_cli" in options:
        return
    if "cli_name" not in options:
        yield "--" + ast.unparse(field.target).replace("_", "-")
    yield from flags_among([options[key] for key in ("cli_name", "aliases") if key in options])


def flags_in(source: bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".add_argument"):
            yield from flags_among(node.args)
        elif isinstance(node, ast.ClassDef):
            for field in node.body:
                if isinstance(field, ast.AnnAssign):
                    yield from flags_of_field(field, node.name)


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def main(wheels: list[str]) -> None:
    releases: dict[str, set[Version]] = defaultdict(set)
    for wheel in wheels:
        # A post-release counts as its release.
        version = tuple(map(int, Path(wheel).name.split("-")[1].split(".")[:3]))
        with zipfile.ZipFile(wheel) as archive:
            for name in filter(SOURCES.fullmatch, archive.namelist()):
                for flag in flags_in(archive.read(name)):
                    releases[flag].add(version)
    known = sorted(set().union(*releases.values()))
    print("flag\tfrom\tuntil")
    for flag, versions in sorted(releases.items()):
        later = [version for version in known if version > max(versions)]
        print(flag, dotted(min(versions)), dotted(later[0]) if later else "", sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:])
