"""Adds one release to TensorRT-LLM's tables, from a checkout or an unpacked wheel of it.

    python3 tables/of_trtllm.py FOLDER

FOLDER holds the package `tensorrt_llm`, whose source is parsed and never run.
"""

from __future__ import annotations

import argparse
import ast
import sys
from collections.abc import Iterator
from pathlib import Path

import table
from wheel import Fact, Moved

# The tables of its YAML file whose keys are checked, beside `speculative_config`.
SECTIONS = {
    "cuda_graph_config": "CudaGraphConfig",
    "kv_cache_config": "KvCacheConfig",
    "moe_config": "MoeConfig",
}
# `trtllm-serve` takes this key out of the file before its argument class sees it.
POPPED = "disagg_cluster"
LANDMARKS = [
    ("option", "--config"),
    ("setting", "speculative_config"),
    ("key", "MTP.max_draft_len"),
    ("aux", "LlamaForCausalLM"),
    ("mtp", "deepseek_v3"),
]

Classes = dict[str, ast.ClassDef]


def parse(file: Path) -> ast.Module:
    if not file.exists():
        raise Moved(f"there is no {file}")
    return ast.parse(file.read_bytes())


def classes_of(tree: ast.Module) -> Classes:
    return {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}


def strings(node: ast.AST) -> Iterator[str]:
    for own in ast.walk(node):
        if isinstance(own, ast.Constant) and isinstance(own.value, str):
            yield own.value


def calls(node: ast.AST, name: str) -> Iterator[ast.Call]:
    for own in ast.walk(node):
        if isinstance(own, ast.Call) and ast.unparse(own.func).split(".")[-1] == name:
            yield own


def ancestry(classes: Classes, name: str) -> Iterator[ast.ClassDef]:
    if name in classes:
        yield classes[name]
        bases = {ast.unparse(base).partition("[")[0] for base in classes[name].bases}
        for base in sorted(bases - {name}):
            yield from ancestry(classes, base)


def fields(classes: Classes, name: str) -> Iterator[str]:
    """The keys that a pydantic class takes, with their aliases."""
    if name not in classes:
        raise Moved(f"there is no class {name}")
    for node in (node for own in ancestry(classes, name) for node in own.body):
        if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
            names = [ast.unparse(node.target)]
            names += (text for call in calls(node, "AliasChoices") for text in strings(call))
            for call in calls(node, "Field"):
                aliases = (word for word in call.keywords if word.arg == "alias")
                names += (text for alias in aliases for text in strings(alias))
            yield from (own for own in names if not own.startswith("_"))


def options(package: Path) -> Iterator[str]:
    for node in parse(package / "commands/serve.py").body:
        if isinstance(node, ast.FunctionDef) and node.name == "serve":
            for call in (call for own in node.decorator_list for call in calls(own, "option")):
                names = (text for argument in call.args for text in strings(argument))
                yield from (name for name in names if name.startswith("--"))


def methods(classes: Classes) -> Iterator[tuple[str, str]]:
    """Each `decoding_type` and its class."""
    for own in ancestry(classes, "DecodingBaseConfig"):
        for node in ast.walk(own):
            match node:
                case ast.Assign(targets=[ast.Name(id="config_classes")], value=ast.Dict() as known):
                    for key, value in zip(known.keys, known.values, strict=True):
                        yield ast.literal_eval(key or ""), ast.unparse(value)


def arguments(package: Path) -> Iterator[Fact]:
    classes = classes_of(parse(package / "llmapi/llm_args.py"))
    for option in options(package):
        yield "option", option
        yield "flag", option.replace("_", "-")
    for setting in [*fields(classes, "TorchLlmArgs"), POPPED]:
        yield "setting", setting
        yield "flag", "--" + setting.replace("_", "-")
    for method, name in methods(classes):
        yield "method", method
        yield from (("key", f"{method}.{key}") for key in fields(classes, name))
    for section, name in SECTIONS.items():
        yield from (("key", f"{section}.{key}") for key in fields(classes, name))


def models(package: Path) -> Iterator[Fact]:
    trees = [parse(file) for file in sorted(package.glob("_torch/models/modeling_*.py"))]
    classes = {name: node for tree in trees for name, node in classes_of(tree).items()}
    for tree in trees:
        captures = any(calls(tree, "maybe_capture_hidden_states"))
        for name, node in classes_of(tree).items():
            line = [own.name for own in ancestry(classes, name)]
            marks = (
                call for own in node.decorator_list for call in calls(own, "register_auto_model")
            )
            # What a class that wraps a decoder can do is not seen from its bases.
            for registered in (text for mark in marks for text in strings(mark)):
                if "DecoderModelForCausalLM" in line:
                    yield "known", registered
                if "SpecDecOneEngineForCausalLM" in line and captures:
                    yield "aux", registered
    for own in ancestry(classes, "MTPForCausalLM"):
        cases = (node for node in ast.walk(own) if isinstance(node, ast.match_case))
        yield from (("mtp", text) for case in cases for text in strings(case.pattern))


def release_of(package: Path) -> str:
    numbers = filter(table.NUMBERED.fullmatch, strings(parse(package / "version.py")))
    if (release := next(numbers, None)) is None:
        raise Moved("version.py has no release's number")
    return release


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    default = Path(__file__).parent.parent / "src/engine/trtllm"
    parser.add_argument("--tables", type=Path, default=default)
    chosen = parser.parse_args()
    package = chosen.folder / "tensorrt_llm"
    try:
        release = release_of(package)
        facts = {*arguments(package), *models(package)}
        if lost := [" ".join(fact) for fact in LANDMARKS if fact not in facts]:
            raise Moved(f"it seems to lack {', '.join(lost)}")
    except (Moved, SyntaxError) as moved:
        sys.exit(f"{package}: {moved}. See where that went, and edit of_trtllm.py")
    for name, text in table.written(table.read(chosen.tables) | {release: facts}).items():
        (chosen.tables / name).write_text(text)
    print(f"tensorrt-llm {release}: {len(facts)} facts", file=sys.stderr)


if __name__ == "__main__":
    main()
