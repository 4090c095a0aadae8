"""Adds one build to llama.cpp's tables, from a checkout of it.

    python3 tables/of_llama_cpp.py b11312 FOLDER
    python3 tables/of_llama_cpp.py b9222 FOLDER --usage FILE

The source is searched and never run. For a build that is at hand only as a program, FILE holds
what `llama-server --help` prints. That gives the flags, the variables and the defaults, and
FOLDER, a checkout from the same weeks, gives the rest.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import table
from wheel import Fact

STRING = r'"([^"]*)"'
# What a build does, each with a file and the words that only such a build has there.
BEHAVIOURS = {
    "implies-standalone": ("common/speculative.cpp", r"has_draft = !|not explicitly enabled"),
    "translates-tokens": ("common/speculative.cpp", "replace_to_dft"),
    "drops-another-vocabulary": ("common/speculative.cpp", "throw.*vocab type must match"),
    "joins-types": ("common/arg.cpp", r"speculative\.types\.insert"),
    "detects-the-type": ("common/arg.cpp", "common_speculative_types_from_gguf"),
    "searches-the-drafts-repository": ("common/arg.cpp", r"plan_spec\.mtp"),
    "refuses-a-projector": ("tools/server/server*.cpp", "decod.* is not supported.*multimodal"),
    "rewinds-recurrent-layers": ("tools/server/server*.cpp", "will use checkpoints"),
    "norms-before-fc": ("src/models/eagle3.cpp", "norm_before_fc"),
    "chooses-the-drafts-file": ("common/arg.cpp", r"draft\.mparams\.hf_file = value"),
    "downloads-only-with-a-target": (
        "tools/server/server.cpp",
        r"!params\.model\.hf_repo\.empty\(\)\) \{\s*try \{\s*models_handler",
    ),
}
LANDMARKS = [("flag", "-md"), ("variable", "LLAMA_ARG_MODEL"), ("architecture", "llama")]


class Option(NamedTuple):
    flags: list[str]
    variable: str | None
    is_a_switch: bool
    is_removed: bool
    takes_an_integer: bool = False


# A program has it only if it was compiled with it.
OPTIONAL = Option(["--rpc"], "LLAMA_ARG_RPC", is_a_switch=False, is_removed=False)


def text_of(folder: Path, pattern: str) -> str:
    return "\n".join(file.read_text() for file in sorted(folder.glob(pattern)))


def options_in_source(source: str) -> Iterator[Option]:
    for call in source.split("add_opt(common_arg(")[1:]:
        call = re.split(r"\n    (?:\}\n|return ctx_arg)", call)[0]
        names = re.match(r"\s*((?:\{[^}]*\},\s*)+)", call)
        examples = re.search(r"set_examples\(\{([^}]*)", call)
        excluded = re.search(r"set_excludes\(\{[^}]*_SERVER", call)
        if names and not excluded and (not examples or re.search("_SERVER|_COMMON", examples[1])):
            variable = re.search(rf"set_env\({STRING}", call)
            handler = re.search(r"\]\(common_params &([^)]*)\)", call)
            takes = handler[1].partition(",")[2] if handler else ""
            yield Option(
                flags=re.findall(STRING, names[1]),
                variable=variable[1] if variable else None,
                is_a_switch=not re.search("int|string", takes),
                is_removed="argument has been removed" in call,
                takes_an_integer=bool(re.search(r"\bint\b", takes)),
            )


def options_in_usage(usage: str) -> Iterator[Option]:
    for entry in re.split(r"\n(?=-+\w)", usage)[1:]:
        if names := re.match(r"((?:-[\w.-]+, +)*-[\w.-]+)( \S)?", entry):
            variable = re.search(r"\(env: (\w+)\)", entry)
            # A description follows one space where the names fill their column.
            has_a_hint = names[2] is not None and names.end(1) != 39
            yield Option(
                flags=names[1].replace(",", " ").split(),
                variable=variable[1] if variable else None,
                is_a_switch=not has_a_hint,
                is_removed="argument has been removed" in entry,
            )


def of_options(options: list[Option]) -> Iterator[Fact]:
    for option in options:
        if option.variable:
            yield "refused-variable" if option.is_removed else "variable", option.variable
        for flag in [] if option.is_removed else option.flags:
            yield "flag", flag
            if option.is_a_switch:
                yield "switch", flag


def of_values(source: str) -> Iterator[Fact]:
    for option in options_in_source(source):
        if option.takes_an_integer and not option.is_removed:
            yield from (("integer", name) for name in [*option.flags, option.variable] if name)
    for listed in re.findall(r"kv_cache_types = \{([^}]*)", source):
        yield from (("cache-type", own.lower()) for own in re.findall(r"GGML_TYPE_(\w+)", listed))


def of_speculation(folder: Path, usage: str | None) -> Iterator[Fact]:
    arguments = text_of(folder, "common/arg.cpp")
    speculative = text_of(folder, "common/speculative.cpp")
    if listed := re.search(r'"--spec-type"\}, "\[(.*)\]"', arguments):
        yield from (("method", name) for name in listed[1].split("|"))
    elif "--spec-type" in arguments:
        names = re.findall(rf"\{{{STRING}, +COMMON_SPECULATIVE_TYPE_", speculative)
        yield from (("method", name) for name in names)
    yield from (
        ("draft-file", name) for name in re.findall(r"opts\.download_(\w+) += spec", arguments)
    )
    if "download_mtp" in arguments:
        yield "draft-file", "mtp"
    header = text_of(folder, "common/common.h")
    length = (
        re.search(r"--spec-draft-n-max N.*default: (\d+)", usage)
        if usage
        else re.search(r"n_max += +(\d+); // maximum number of tokens to draft", header)
    )
    if not length:
        sys.exit(f"{folder}: the default draft length has moved. Edit of_llama_cpp.py")
    yield "length", length[1]
    for name, (files, words) in BEHAVIOURS.items():
        if re.search(words, text_of(folder, files)):
            yield "does", name
    # Before n-grams, a draft was all that could speculate.
    if "--spec-type" not in arguments:
        yield "does", "implies-standalone"


def of_architectures(folder: Path) -> Iterator[Fact]:
    source = text_of(folder, "src/llama*.cpp")
    names = dict(re.findall(rf"\{{ (LLM_ARCH_\w+), +{STRING} *\}}", source))
    yield from (("architecture", name) for name in names.values() if name != "(unknown)")
    yield from (("pre-tokenizer", own) for own in re.findall(rf"tokenizer_pre == {STRING}", source))
    stateful = re.findall(r"^bool llm_arch_is_(?:hybrid|recurrent)\(.*?^\}", source, re.S | re.M)
    yield from (("recurrent", names[own]) for own in re.findall(r"LLM_ARCH_\w+", "".join(stateful)))

    header = text_of(folder, "src/models/models.h")
    borrowed = r"struct (llama_model_\w+) [^{]*\{(?:(?!\n\};).)*?using graph = (llama_model_\w+)::"
    graphs = dict(re.findall(borrowed, header, re.S))
    files = [file.read_text() for file in folder.glob("src/models/*.cpp")]
    built = re.findall(r"((?:case LLM_ARCH_\w+:\s*)+)return new (llama_model_\w+)", source)
    for cases, model in built:
        own, graph = (
            "".join(
                text
                for text in files
                if f"{name}::load_arch" in text or f"{name}::build_arch" in text
            )
            for name in (model, graphs.get(model, model))
        )
        for case in re.findall(r"LLM_ARCH_\w+", cases):
            if "t_layer_inp" in graph:
                yield "aux", names[case]
            if "DECODER_MTP" in own:
                yield "mtp", names[case]


def facts(folder: Path, usage: str | None = None) -> set[Fact]:
    source = text_of(folder, "common/arg.cpp")
    options = [*options_in_usage(usage), OPTIONAL] if usage else [*options_in_source(source)]
    of_arguments = {*of_options(options), *of_values(source)}
    return of_arguments | {*of_speculation(folder, usage), *of_architectures(folder)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("build")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--usage", type=Path)
    default = Path(__file__).parent.parent / "src/engine/llama_cpp"
    parser.add_argument("--tables", type=Path, default=default)
    chosen = parser.parse_args()
    found = facts(chosen.folder, chosen.usage.read_text() if chosen.usage else None)
    if lost := [" ".join(fact) for fact in LANDMARKS if fact not in found]:
        sys.exit(f"{chosen.folder} seems to lack {', '.join(lost)}. Edit of_llama_cpp.py")
    for name, text in table.written(table.read(chosen.tables) | {chosen.build: found}).items():
        (chosen.tables / name).write_text(text)
    print(f"llama.cpp {chosen.build}: {len(found)} facts", file=sys.stderr)


if __name__ == "__main__":
    main()
