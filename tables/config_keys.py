"""The keys of a model's config that a class may read.

A key counts if the class, a base of it or anything of a model's file that they name reads it. So a
key that is not found is not read there, and one that is found may be read on another path.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from wheel import Name, Wheel

# The names that a model's config, or a section of it, goes by.
CONFIG = re.compile(r"_?(\w+_)?(config|cfg)|rope_(parameters|scaling)")
ENGINES_OWN = re.compile(
    r"_?(\w+_)?(vllm|model|quant|cache|parallel|speculative|spec|scheduler|lora|compilation|load"
    r"|eplb|kernel|attention|device|pass|multimodal|mm)_(config|cfg)"
)


def is_config(node: ast.expr) -> bool:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return bool(CONFIG.fullmatch(name)) and not ENGINES_OWN.fullmatch(name)
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str(name)), *_]):
            return is_config(ast.Name(id=name))
        case ast.BoolOp(values=[first, *_]):
            return is_config(first)
    return False


def keys_at(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Attribute(value=holder, attr=key, ctx=ast.Load()):
            pass
        case (
            ast.Subscript(value=holder, slice=ast.Constant(value=str(key)), ctx=ast.Load())
            | ast.Compare(left=ast.Constant(value=str(key)), comparators=[holder])
            | ast.Call(func=ast.Attribute(value=holder), args=[ast.Constant(value=str(key)), *_])
            | ast.Call(args=[holder, ast.Constant(value=str(key)), *_])
        ):
            pass
        case _:
            return
    if is_config(holder) and key.isidentifier() and not key.startswith(("_", "get_")):
        yield key


def definitions(source: bytes) -> dict[str, tuple[set[str], set[str]]]:
    """For each class and function, the keys that it reads and the names that it uses."""
    found = {}
    for definition in ast.parse(source).body:
        if isinstance(definition, ast.ClassDef | ast.FunctionDef):
            nodes = list(ast.walk(definition))
            called = {node.func for node in nodes if isinstance(node, ast.Call)}
            keys = {key for node in nodes if node not in called for key in keys_at(node)}
            found[definition.name] = keys, {n.id for n in nodes if isinstance(n, ast.Name)}
    return found


def keys_read(wheel: Wheel, start: Name, modules: str) -> set[str]:
    """`modules` is the pattern of those that are followed."""
    keys: set[str] = set()
    seen, waiting = {start}, [start]
    while waiting:
        module, name = waiting.pop()
        defined = wheel.read(module, definitions)
        own, used = defined.get(name, (set(), set()))
        keys |= own
        imports = wheel.outline(module).imports
        found = {Name(module, other) for other in used.intersection(defined)}
        for other in used.intersection(imports):
            if re.fullmatch(modules, wheel.absolute(module, imports[other][0])):
                found.update(filter(None, [wheel.imported(module, other)]))
        waiting.extend(found - seen)
        seen |= found
    return keys
