"""What one Python file defines and imports. Its source is parsed and never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# An engine picks a model's file by the platform, and the tables are of NVIDIA's GPUs.
OTHER_PLATFORMS = re.compile(r"(^|[._])(amd|rocm|xpu|cpu|npu|tpu)($|[._])")
DECODER = re.compile(r"(?!\w*(Vis|Audio|Encoder|Trained))[A-Z]\w+(Model|ForCausalLM)")
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Class:
    bases: list[str]
    # A method's parameters, or an attribute's value. A method that only raises has None.
    members: dict[str, list[str] | None]
    # What it names that may be its language model, as a class or in a string.
    decoders: set[str]
    # For each method, the members of `self.model` that it uses without asking whether they exist.
    needs: dict[str, set[str]]
    attributes: set[str]


@dataclass
class Outline:
    classes: dict[str, Class] = field(default_factory=dict)
    # For each name, the module as it is written, with its leading dots, and the name there.
    imports: dict[str, tuple[str, str]] = field(default_factory=dict)
    star_imports: list[str] = field(default_factory=list)
    # The source of what is assigned to each name.
    values: dict[str, str] = field(default_factory=dict)
    functions: set[str] = field(default_factory=set)


def only_raises(function: Function) -> bool:
    statements = function.body[ast.get_docstring(function) is not None :]
    return bool(statements) and isinstance(statements[0], ast.Raise)


def assignment(node: ast.AST) -> tuple[str, ast.expr] | None:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return name, value
    return None


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those of every branch, and the imports of a module's `__getattr__`."""
    for node in body:
        yield node
        if isinstance(node, ast.If | ast.Try):
            yield from statements(node.body + node.orelse)
        elif isinstance(node, ast.FunctionDef) and node.name == "__getattr__":
            yield from (own for own in ast.walk(node) if isinstance(own, ast.ImportFrom))


def class_of(node: ast.ClassDef) -> Class:
    members: dict[str, list[str] | None] = {}
    needs: dict[str, set[str]] = {}
    for member in statements(node.body):
        if isinstance(member, Function):
            taken = [own.arg for own in member.args.args + member.args.kwonlyargs]
            members[member.name] = None if only_raises(member) else taken
            if member.args.kwarg:
                taken.append("**")
            if "_to_capture" in member.name and "hasattr(" not in (text := ast.unparse(member)):
                needs[member.name] = set(re.findall(r"self\.model\.(\w+_to_capture)", text))
        elif assigned := assignment(member):
            members[assigned[0]] = [ast.unparse(assigned[1])]
    bases = [ast.unparse(base).partition("[")[0] for base in node.bases]
    nodes = [own for member in node.body for own in ast.walk(member)]
    # `Other.name` borrows a table or a method, and builds nothing.
    holders = {own.value for own in nodes if isinstance(own, ast.Attribute)}
    words = {own.id for own in nodes if isinstance(own, ast.Name) and own not in holders}
    words |= {str(own.value) for own in nodes if isinstance(own, ast.Constant)}
    attributes = {own.attr for own in nodes if isinstance(own, ast.Attribute)}
    return Class(
        bases, members, set(filter(DECODER.fullmatch, words)) - {node.name}, needs, attributes
    )


def outline_of(source: bytes) -> Outline:
    outline = Outline()
    for node in statements(ast.parse(source).body):
        if isinstance(node, ast.ClassDef):
            outline.classes[node.name] = class_of(node)
        elif isinstance(node, Function):
            outline.functions.add(node.name)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            for alias in node.names:
                name = alias.asname or alias.name
                if name == "*":
                    outline.star_imports.append(module)
                elif name not in outline.imports or not OTHER_PLATFORMS.search(module):
                    outline.imports[name] = (module, alias.name)
        elif assigned := assignment(node):
            outline.values[assigned[0]] = ast.unparse(assigned[1])
    return outline
