"""Asks TensorRT-LLM's own argument classes which speculative configs they take.

    python3 oracle/trtllm_arguments.py FOLDER

FOLDER holds the package `tensorrt_llm`, which cannot be imported without a GPU. Its classes for
`speculative_config` need only pydantic, so they are taken out of llm_args.py and run alone.
"""

from __future__ import annotations

import ast
import json
import logging
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ANSWERS = Path(__file__).parent.parent / "fixtures/trtllm/arguments.jsonl"
IMPORTS = """
import ast, functools
from pathlib import Path
from typing import *
from pydantic import AliasChoices, BaseModel, Field, PrivateAttr, field_validator, model_validator
"""
# The first derives from a compiled class, and the second has nothing to do with speculation.
LEFT_OUT = ["LookaheadDecodingConfig", "GuidedDecodingConfig"]
VALIDATOR = "validate_speculative_config"

Config = dict[str, Any]
SOUND: list[Config] = [
    {"decoding_type": "Eagle3", "speculative_model": "acme/head", "max_draft_len": 3},
    {"decoding_type": "DraftTarget", "speculative_model": "acme/small", "max_draft_len": 3},
    {"decoding_type": "MTP", "num_nextn_predict_layers": 3},
]
# Each is made to each sound config.
CHANGES: list[Config] = [
    {},
    {"max_draft_len": 0},
    {"max_draft_len": "3"},
    {"max_draft_len": "three"},
    {"max_draft_len": 2},
    {"num_nextn_predict_layers": 0},
    {"num_speculative_tokens": 3},
    {"speculative_model_dir": "acme/head"},
    {"allow_advanced_sampling": "maybe"},
    {"eagle3_one_model": True},
    {"eagle3_layers_to_capture": "1,3,4"},
    {"use_dynamic_tree": True},
    {"use_relaxed_acceptance_for_thinking": False},
    {"acceptance_window": -1},
    {"acceptance_length_threshold": -1},
    {"max_concurrency": 8},
]
OTHER_NAMES = {"Eagle3": ["Eagle", "eagle3"], "DraftTarget": ["Draft_Target"], "MTP": ["mtp"]}


def cases() -> Iterator[Config]:
    for sound in SOUND:
        yield from (sound | change for change in CHANGES)
        yield from (sound | {"decoding_type": name} for name in OTHER_NAMES[sound["decoding_type"]])
        for dropped in sound:
            yield {key: value for key, value in sound.items() if key != dropped}


def classes(package: Path) -> types.ModuleType:
    """With `TorchLlmArgs`' own validator of the config, as a function."""
    tree = ast.parse((package / "llmapi/llm_args.py").read_bytes())
    kept = ast.parse(IMPORTS).body
    for node in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        if node.name.endswith(("StrictBaseModel", "DecodingBaseConfig", "DecodingConfig")):
            kept += [node] if node.name not in LEFT_OUT else []
        for method in node.body if node.name == "TorchLlmArgs" else []:
            if isinstance(method, ast.FunctionDef) and method.name == VALIDATOR:
                method.decorator_list = []
                kept.append(method)
    module = sys.modules["llm_args"] = types.ModuleType("llm_args")
    vars(module).update(dict.fromkeys(LEFT_OUT), logger=logging.getLogger("llm_args"))
    code = compile(ast.Module(kept, []), "llm_args.py", "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def answer(module: types.ModuleType, config: Config) -> Config:
    try:
        parsed = module.DecodingBaseConfig.from_dict(dict(config), backend="pytorch")
        arguments = types.SimpleNamespace(speculative_config=parsed, backend="pytorch")
        getattr(module, VALIDATOR)(arguments)
    except (ValueError, TypeError, AssertionError):
        return {"config": config, "drafts": None}
    return {"config": config, "drafts": parsed.max_draft_len}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    module = classes(Path(sys.argv[1]) / "tensorrt_llm")
    ANSWERS.write_text("".join(json.dumps(answer(module, case)) + "\n" for case in cases()))


if __name__ == "__main__":
    main()
