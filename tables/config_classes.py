"""Prints config_classes.tsv: the type and default of each key of transformers' config classes.

    python3 tables/config_classes.py VLLM.whl SGLANG.whl > TABLE

The table is in src/checkpoint/family/parts/. Run this with the transformers that the newest vLLM
installs. It covers the known families, but for those of which either engine has a config class.
"""

from __future__ import annotations

import dataclasses
import re
import sys
import types
import typing
import zipfile
from pathlib import Path

from transformers import CONFIG_MAPPING, PreTrainedConfig

FAMILIES = Path(__file__).parent.parent / "src/checkpoint/family"
OWN_CLASSES = re.compile(r"(vllm/transformers_utils|sglang/srt)/configs/.*\.py")
NAMES = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    list: "list",
    type(None): "null",
}
# No rule reads the other keys' defaults.
DEFAULTS = {
    "head_dim",
    "hidden_size",
    "max_position_embeddings",
    "num_key_value_heads",
    "rms_norm_eps",
    "vocab_size",
}


def known_families() -> set[str]:
    source = "".join(file.read_text() for file in FAMILIES.glob("*.rs"))
    lists = re.findall(r"model_types: &\[([^]]*)\]", source)
    return {name + end for name in re.findall(r"\w+", " ".join(lists)) for end in ("", "_text")}


def own_families(wheel: str) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        sources = [archive.read(name) for name in filter(OWN_CLASSES.fullmatch, archive.namelist())]
    return set(re.findall(r'\n    model_type = "(\w+)"', b"".join(sources).decode()))


def type_names(annotation: object) -> list[str] | None:
    """None for a type that is more than JSON's plain ones."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if is_union else (annotation,)
    names = [NAMES.get(typing.get_origin(option) or option, "") for option in options]
    return sorted(set(names)) if all(names) else None


def main(wheels: list[str]) -> None:
    families = known_families().difference(*map(own_families, wheels))
    inherited = {field.name for field in dataclasses.fields(PreTrainedConfig)}
    print("family\tkeys")
    for family in sorted(families.intersection(CONFIG_MAPPING.keys())):
        config = CONFIG_MAPPING[family]
        is_rotary = hasattr(config, "rope_parameters") and isinstance(config.default_theta, float)
        keys = [f"rope_theta:float|int|null={config.default_theta}"] * is_rotary
        for field in dataclasses.fields(config):
            if field.name not in inherited and (names := type_names(field.type)):
                has_default = field.name in DEFAULTS and field.default is not None
                keys.append(f"{field.name}:{'|'.join(names)}" + f"={field.default}" * has_default)
        print(family, " ".join(keys), sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:])
