"""The source in one wheel, and the names that its files take from each other."""

from __future__ import annotations

import ast
import hashlib
import inspect
import pickle
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from outline import Class, Outline, outline_of

Parsed = TypeVar("Parsed")
# A capability, and a name that has it.
Fact = tuple[str, str]


class Moved(Exception):
    """A release does not have something where the extraction looks for it."""


class Name(NamedTuple):
    module: str
    name: str


@cache
def digest_of_code(parser: Callable[[bytes], object]) -> bytes:
    return hashlib.sha256(Path(inspect.getfile(parser)).read_bytes()).digest()


class Wheel:
    def __init__(self, path: Path, parsed: Path) -> None:
        """`parsed` keeps what was made of each file, since the next release has many of them."""
        self.archive = zipfile.ZipFile(path)
        self.parsed = parsed
        sources = (name for name in self.archive.namelist() if name.endswith(".py"))
        self.files = {re.sub(r"(/__init__)?\.py$", "", f).replace("/", "."): f for f in sources}
        self.outlines: dict[str, Outline] = {}

    def source(self, module: str) -> bytes:
        if module not in self.files:
            raise Moved(f"there is no module {module}")
        return self.archive.read(self.files[module])

    def modules(self, pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, self.files))

    def is_package(self, module: str) -> bool:
        return self.files[module].endswith("/__init__.py")

    def read(self, module: str, parser: Callable[[bytes], Parsed]) -> Parsed:
        source = self.source(module)
        kept = self.parsed / hashlib.sha256(digest_of_code(parser) + source).hexdigest()
        if kept.exists():
            return pickle.loads(kept.read_bytes())
        try:
            result = parser(source)
        except SyntaxError as error:
            raise Moved(f"{module} needs a newer Python to be parsed: {error}") from error
        kept.with_suffix(".part").write_bytes(pickle.dumps(result))
        kept.with_suffix(".part").replace(kept)
        return result

    def outline(self, module: str) -> Outline:
        if module not in self.outlines:
            self.outlines[module] = self.read(module, outline_of)
        return self.outlines[module]

    def node(self, module: str, *names: str) -> ast.ClassDef | ast.FunctionDef:
        """The class or function that has the first of `names` that is there."""
        nodes = ast.walk(ast.parse(self.source(module)))
        found = {n.name: n for n in nodes if isinstance(n, ast.ClassDef | ast.FunctionDef)}
        for name in filter(found.__contains__, names):
            return found[name]
        raise Moved(f"{module} has no {' or '.join(names)}")

    def absolute(self, module: str, written: str) -> str:
        relative = written.lstrip(".")
        if relative == written:
            return written
        up = len(written) - len(relative) - self.is_package(module)
        return ".".join(filter(None, [module.rsplit(".", up)[0], relative]))

    def find(self, module: str, name: str, through: tuple[Name, ...] = ()) -> Name | None:
        """Where a name that `module` uses is defined, if that is in this wheel."""
        if module not in self.files or Name(module, name) in through:
            return None
        outline, through = self.outline(module), (*through, Name(module, name))
        first = name.partition(".")[0]
        if first in outline.classes or first in outline.functions:
            return Name(module, first)
        if first in outline.imports:
            return self.imported(module, name, through)
        if first in outline.values:
            value = outline.values[first]
            alias = self.find(module, value, through) if value.isidentifier() else None
            return alias or Name(module, first)
        starred = (self.absolute(module, written) for written in outline.star_imports)
        return next(filter(None, (self.find(other, name, through) for other in starred)), None)

    def imported(self, module: str, name: str, through: tuple[Name, ...] = ()) -> Name | None:
        """The same of an import, even where the module goes on to define that name itself."""
        first, _, rest = name.partition(".")
        written, there = self.outline(module).imports[first]
        other = self.absolute(module, written)
        if rest and f"{other}.{there}" in self.files:
            return self.find(f"{other}.{there}", rest, through)
        return self.find(other, there, through)

    def value(self, module: str, name: str) -> tuple[str, ast.expr]:
        """What is assigned to a name, and the module in which that is written."""
        found = self.find(module, name)
        text = found and self.outline(found.module).values.get(found.name)
        if not (found and text):
            raise Moved(f"{module} gives no value to {name}")
        return found.module, ast.parse(text, mode="eval").body

    def strings(self, module: str, node: ast.expr) -> Iterator[str]:
        """Those of a constant, a collection or a `Literal`, through the names that it uses."""
        match node:
            case ast.Constant(value=str(text)):
                yield text
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                for item in items:
                    yield from self.strings(module, item)
            case ast.Subscript(slice=item) | ast.Starred(value=item) | ast.Call(args=[item]):
                yield from self.strings(module, item)
            case ast.BinOp(left=left, right=right):
                yield from self.strings(module, left)
                yield from self.strings(module, right)
            case ast.Name(id=name):
                found = self.find(module, name)
                if found and found.name in self.outline(found.module).values:
                    yield from self.strings(*self.value(module, name))

    def a_class(self, module: str, name: str) -> Name:
        found = self.find(module, name)
        if not found or found.name not in self.outline(found.module).classes:
            raise Moved(f"{module} has no class {name}")
        return found

    def definition(self, found: Name) -> Class:
        return self.outline(found.module).classes[found.name]

    def ancestry(self, start: Name) -> list[Name]:
        """A class and its bases, each before those that it derives from."""
        own = self.outline(start.module).classes.get(start.name)
        if own is None:
            return []
        bases = (
            (self.imported if base == start.name else self.find)(start.module, base)
            for base in own.bases
        )
        line = [start, *(older for base in bases if base for older in self.ancestry(base))]
        return [one for place, one in enumerate(line) if one not in line[place + 1 :]]

    def members(self, start: Name) -> dict[str, list[str]]:
        """With those that it inherits, and without the methods that only raise."""
        members: dict[str, list[str] | None] = {}
        for older in reversed(self.ancestry(start)):
            members |= self.definition(older).members
        return {name: member for name, member in members.items() if member is not None}

    def decoders(self, start: Name, registry: dict[str, Name], depth: int = 3) -> set[Name]:
        """The language models inside a model, and inside those. None if a config chooses them."""
        line = (own for own in self.ancestry(start) if "Protocol" not in self.definition(own).bases)
        builders = (older for older in line if self.definition(older).decoders)
        builder = next(builders, None)
        if builder is None or depth == 0:
            return set()
        names = self.definition(builder).decoders
        named = (self.find(builder.module, name) or registry.get(name) for name in names)
        found = {own for own in named if own and self.ancestry(own)}
        return found.union(*(self.decoders(own, registry, depth - 1) for own in found))
