"""Seeded mutations of the sound pairs. tests/cli/oracle/case.rs makes the same edits."""

import json
import math
import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from answer import Launch

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"

Edit = dict[str, Any]


@dataclass(frozen=True)
class Pair:
    target: str
    # None where the draft is an MTP layer of the target.
    draft: str | None
    # The share of its mutations that is tried.
    share: float = 1.0

    @property
    def edited(self) -> Path:
        return FIXTURES / (self.draft or self.target)


LLAMA = "oracle/pairs/target"
PAIRS = {
    "eagle3": Pair(LLAMA, "oracle/pairs/eagle3"),
    "eagle": Pair(LLAMA, "oracle/pairs/eagle"),
    "dflash": Pair(LLAMA, "oracle/pairs/dflash"),
    "dflash2": Pair(LLAMA, "oracle/pairs/dflash2", 0.2),
    "dspark": Pair(LLAMA, "oracle/pairs/dspark", 0.5),
    "speculators": Pair(LLAMA, "oracle/pairs/speculators", 0.5),
    "standalone": Pair(LLAMA, "oracle/pairs/standalone", 0.4),
    "mimo": Pair("families/trained/mimo", None),
    "qwen3.5": Pair("families/trained/qwen3.5", None, 0.6),
}
# Values that people really write, for the keys that a number's double or a switch's opposite would
# not test.
OTHER_VALUES: dict[str, list[Any]] = {
    "architectures": [["LlamaForCausalLM"], ["Qwen3ForCausalLM"]],
    "model_type": ["qwen3", "llama", "eagle3"],
    "hidden_act": ["gelu"],
    "torch_dtype": ["float16", "bf16"],
    "dtype": ["float16"],
    "rope_theta": [1000000.0],
    "rms_norm_eps": [1e-6, 1.0],
    "max_position_embeddings": [16],
    "layer_types": [["sliding_attention"]],
    "mask_token_id": [7, 4096],
    "target_layer_ids": [[0, 2, 5], [1, 3], [1, 3, 9]],
    "eagle_aux_hidden_state_layer_ids": [[2, 4, 5], [6, 3, 1], [1, 3]],
}
# Keys that the sound drafts lack, and others have.
ADDED_KEYS: dict[str, dict[str, Any]] = {
    "eagle3": {
        "bias": True,
        "attention_bias": True,
        "logit_scale": 0.0,
        "norm_before_residual": True,
        "fc_norm": True,
        "target_hidden_size": 128,
        "rope_scaling": {"rope_type": "llama3", "factor": 8.0},
        "eagle_config": {"eagle_aux_hidden_state_layer_ids": [1, 3, 4]},
        "eagle_aux_hidden_state_layer_ids": [2, 4, 5],
    },
    "eagle": {"qkv_bias": True, "draft_vocab_size": 80},
    "dflash": {"is_causal": True, "attention_bias": True, "sliding_window": 2},
}
# Tried whatever the pair's share. A key that is given as None is removed.
CHOSEN_KEYS: dict[str, list[dict[str, Any]]] = {
    "dspark": [
        {"sample_from_anchor": True},
        {"sample_from_anchor": None},
        {"sample_from_anchor": None, "dflash_config.sample_from_anchor": False},
        {"sample_from_anchor": None, "dspark_bonus_anchor": True},
        {"markov_rank": None, "dflash_config.markov_rank": 8},
        {"markov_rank": None, "dspark_markov_rank": 8},
        {"markov_rank": 0},
        {"markov_head_type": None, "dflash_config.markov_head_type": "vanilla"},
        {"markov_head_type": "gated"},
        {"dflash_config": None, "mask_token_id": 95, "target_layer_ids": [1, 3, 5]},
        {"architectures": ["DSparkDraftModel"]},
        {"architectures": ["DFlashDraftModel"]},
        {"enable_confidence_head": True},
    ],
    "dflash2": [
        {"architectures": ["DFlashDraftModel"]},
        {"dflash_config.conv_kernel_size": None, "conv_kernel_size": 2},
        {"dflash_config.selector_top_k": 128},
        {"sample_from_anchor": True},
    ],
}
# The rest of the config of a model with an MTP layer is the target's.
MTP_KEYS = ("num_nextn_predict_layers", "mtp_num_hidden_layers")


@dataclass
class Case:
    name: str
    pair: str
    target: str
    draft: str | None
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)


def of_tensors(pair: Pair, seeded: random.Random) -> Iterator[tuple[str, Edit]]:
    tensors = load_file(pair.edited / "model.safetensors")
    names = sorted(name for name in tensors if pair.draft or "mtp" in name)
    for name in names:
        yield f"drop {name}", {"op": "drop", "tensor": name}
        shape = list(tensors[name].shape)
        axis = seeded.randrange(len(shape))
        shape[axis] = seeded.choice([shape[axis] // 2, shape[axis] * 2])
        module, _, last = name.rpartition(".")
        renamed = f"{module}_0.{last}" if module else f"{last}_0"
        yield seeded.choice(
            [
                (f"reshape {name}", {"op": "reshape", "tensor": name, "shape": shape}),
                (f"rename {name}", {"op": "rename", "from": name, "to": renamed}),
            ]
        )
    matrices = [name for name in names if name.endswith(("fc.weight", "v_proj.weight"))]
    for name in matrices:
        yield f"reverse {name}", {"op": "reverse", "tensor": name}
    for old, new in [("", "model."), ("midlayer.", "layers.0."), ("layers.0.", "midlayer.")]:
        if pair.draft and any(name.startswith(old) for name in names):
            yield f"rename {old}* to {new}*", {"op": "rename", "from": old, "to": new}


def other_values(key: str, value: Any) -> list[Any]:
    if key in OTHER_VALUES:
        return [other for other in OTHER_VALUES[key] if other != value]
    if isinstance(value, bool):
        return [not value]
    return [value * 2] if isinstance(value, int) else []


def of_keys(section: dict[str, Any], path: list[str]) -> Iterator[tuple[str, Edit]]:
    for key, value in section.items():
        place = [*path, key]
        dotted = ".".join(place)
        if value is not None:
            yield f"unset {dotted}", {"op": "unset", "key": place}
        if isinstance(value, dict):
            yield from of_keys(value, place)
        for other in other_values(key, value):
            yield f"set {dotted} {json.dumps(other)}", {"op": "set", "key": place, "value": other}


def mutations(name: str) -> list[tuple[str, Edit]]:
    pair, seeded = PAIRS[name], random.Random(name)
    config = json.loads((pair.edited / "config.json").read_text())
    found = list(of_tensors(pair, seeded))
    found += [key for key in of_keys(config, []) if pair.draft or key[1]["key"][-1] in MTP_KEYS]
    for key, value in ADDED_KEYS.get(name, {}).items():
        found.append((f"add {key}", {"op": "set", "key": [key], "value": value}))
    return [mutation for mutation in found if seeded.random() < pair.share]


def chosen(keys: dict[str, Any]) -> Iterator[Edit]:
    for key, value in keys.items():
        edit = {"op": "unset"} if value is None else {"op": "set", "value": value}
        yield edit | {"key": key.split(".")}


def cases(
    lines: dict[str, list[str]], changes: list[Launch], packaging: dict[str, list[Edit]]
) -> list[Case]:
    """The sound pairs, and then the rest in a seeded order. `packaging` is in every case."""

    def case(pair: str, name: str, *edits: Edit) -> Case:
        folders, every_edit = PAIRS[pair], [*packaging.get(pair, []), *edits]
        return Case(
            f"{pair}: {name}",
            pair,
            folders.target,
            folders.draft,
            lines.get(pair, []),
            edits=every_edit,
        )

    rest = [case(pair, name, edit) for pair in lines for name, edit in mutations(pair)]
    for pair in lines:
        for keys in CHOSEN_KEYS.get(pair, []):
            rest.append(case(pair, f"config {json.dumps(keys)}", *chosen(keys)))
    for change in changes:
        launched = case(change.pair, change.name)
        launched.arguments = ([] if change.whole else launched.arguments) + change.arguments
        launched.env = change.env
        rest.append(launched)
    rest.sort(key=lambda one: random.Random(one.name).random())
    return [case(pair, "sound") for pair in lines] + rest


def apply(edit: Edit, config: dict[str, Any], tensors: dict[str, torch.Tensor]) -> None:
    match edit:
        case {"op": "drop", "tensor": name}:
            del tensors[name]
        case {"op": "rename", "from": old, "to": new}:
            moved = {name: tensors.pop(name) for name in list(tensors) if name.startswith(old)}
            tensors |= {new + name.removeprefix(old): tensor for name, tensor in moved.items()}
        case {"op": "reshape", "tensor": name, "shape": shape}:
            # Engines cut a tensor that is too large, so its first half must not be the sound one.
            tensors[name] = tensors[name].repeat_interleave(2)[: math.prod(shape)].view(shape)
        case {"op": "reverse", "tensor": name}:
            tensors[name] = tensors[name].flatten().flip(0).view_as(tensors[name])
        case {"op": "set" | "unset" as op, "key": [*path, key]}:
            for part in path:
                config = config[part]
            if op == "set":
                config[key] = edit["value"]
            else:
                del config[key]
        case _:
            raise ValueError(f"not an edit: {edit}")


def write(case: Case, folder: Path) -> list[str]:
    """Writes the pair under `folder`, and gives the command line for it."""
    target, draft = folder / "target", folder / "draft"
    shutil.copytree(FIXTURES / case.target, target)
    edited = shutil.copytree(FIXTURES / case.draft, draft) if case.draft else target
    config = json.loads((edited / "config.json").read_text())
    tensors = load_file(edited / "model.safetensors")
    for edit in case.edits:
        apply(edit, config, tensors)
    (edited / "config.json").write_text(json.dumps(config))
    tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    save_file(tensors, edited / "model.safetensors", metadata={"format": "pt"})
    words = (word.replace("TARGET", str(target)) for word in case.arguments)
    return [word.replace("DRAFT", str(draft)) for word in words]
