"""The flags that one file gives a server."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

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


def flags_in(source: bytes) -> set[str]:
    flags: set[str] = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Attribute(attr="add_argument")):
                flags.update(flags_among(node.args))
            case ast.ClassDef():
                for field in node.body:
                    if isinstance(field, ast.AnnAssign):
                        flags.update(flags_of_field(field, node.name))
    return flags
