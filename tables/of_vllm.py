"""What a release of vLLM has."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from config_keys import keys_read
from flags import flags_in
from outline import assignment, only_raises
from table import Correction
from wheel import Fact, Moved, Name, Wheel

OLDEST = "0.19.1"
# Every release has these, so one that seems not to has moved them.
LANDMARKS = [
    ("flag", "--speculative-config"),
    ("flag", "--api-key"),
    ("known", "LlamaForCausalLM"),
    ("aux", "LlamaForCausalLM"),
    ("pipeline", "LlamaForCausalLM"),
    ("hybrid", "Qwen3NextForCausalLM"),
    ("eagle", "EagleLlamaForCausalLM"),
    ("eagle3", "Eagle3LlamaForCausalLM"),
    ("mtp", "deepseek_v3"),
    ("key", "num_speculative_tokens"),
    ("method", "eagle3"),
    ("value", "rejection_sample_method=synthetic"),
    ("speculator", "eagle3"),
    ("quantisation", "fp8"),
    ("reads", "Eagle3LlamaForCausalLM.draft_vocab_size"),
]
# What the source does in a way that is not read here.
CORRECTIONS = [
    # config/speculative.py looks for `exaone4_5` anywhere in the type.
    Correction("mtp", "exaone4_5_text", True, "0.20.0"),
    # config/speculative.py rewrites its config, and then refuses it for any method but DSpark.
    Correction("mtp", "deepseek_v41", False, "0.30.0"),
]

FLAGS = r"vllm\.(engine\.arg_utils|entrypoints\.(openai|common|launchers)\.cli_args)"
REGISTRY = "vllm.model_executor.models.registry"
INTERFACES = "vllm.model_executor.models.interfaces"
# The registry's tables of models that generate no text, or that no config names.
NO_TARGETS = r"EMBEDDING|INTERACTION|REWARD|CLASSIFICATION|CROSS_ENCODER|BACKEND"
MODELS = r"vllm\.(model_executor\.)?models\.(?!interfaces|registry)[\w.]+"
SPECULATIVE = "vllm.config.speculative"
SPECULATORS = "vllm.transformers_utils.configs.speculators.algos"
QUANTISATION = "vllm.model_executor.layers.quantization"
# The method that each draft class is for, by its name in the registry and its own.
DRAFTS = {
    "eagle3": "Eagle3",
    "eagle": "^Eagle",
    "dflash": "DFlash|LiLiCorr|DSpine",
    "dspark": "DSpark",
}


def registered(wheel: Wheel, table: str) -> dict[str, Name]:
    """The entries of one of the registry's tables, as they are written."""
    _, node = wheel.value(REGISTRY, table)
    if not isinstance(node, ast.Dict):
        raise Moved(f"{table} of {REGISTRY} is no dictionary")
    entries = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is not None:
            module, name = ast.literal_eval(value)
            if not module.startswith("vllm."):
                module = f"vllm.model_executor.models.{module}"
            entries[ast.literal_eval(key)] = wheel.a_class(module, name)
        elif not re.search(NO_TARGETS, ast.unparse(value)):
            entries |= registered(wheel, ast.unparse(value))
    return entries


def abilities(members: dict[str, list[str]]) -> Iterator[str]:
    """As the functions of `model_executor/models/interfaces.py` decide them."""
    takes_states = {"intermediate_tensors", "**"}.intersection(members.get("forward", []))
    if members.get("supports_pp") == ["True"] and takes_states:
        yield "pipeline"
    if members.get("is_hybrid") == ["True"]:
        yield "hybrid"
    if "get_top_tokens" in members:
        yield "argmax"


def taps(wheel: Wheel, target: Name, models: dict[str, Name]) -> Iterator[str]:
    """The interface's own setter asserts that the decoder takes the layers' ids."""
    setter = "set_aux_hidden_state_layers"
    if not {"supports_eagle3", setter} <= wheel.members(target).keys():
        return
    owners = (own for own in wheel.ancestry(target) if setter in wheel.definition(own).members)
    decoders = wheel.decoders(target, models)
    inside = [wheel.members(own) for own in [target, *decoders]]
    is_unchecked = next(owners).module != INTERFACES or not decoders
    if is_unchecked or any(f"_{setter}" in members for members in inside):
        yield "aux"
        if any(own.get("supports_aux_hidden_states_over_pp") == ["True"] for own in inside):
            yield "aux-pipeline"


def classes(wheel: Wheel, drafts: dict[str, Name]) -> Iterator[Fact]:
    models = registered(wheel, "_VLLM_MODELS")
    for name, found in models.items():
        own = ["known", *abilities(wheel.members(found))]
        own += ["draft"] if name in drafts else taps(wheel, found, models)
        yield from ((capability, name) for capability in own)
    for name, found in drafts.items():
        methods = [method for method, mark in DRAFTS.items() if re.search(mark, name)]
        yield from ((method, name) for method in methods[:1])
        if methods or re.search("(?i)peagle|Gemma4", name):
            yield from (("reads", f"{name}.{key}") for key in keys_read(wheel, found, MODELS))


def refused_keys(config: ast.AST) -> set[str]:
    """The fields that are there only to say that another was meant."""
    methods = (node for node in ast.iter_child_nodes(config) if isinstance(node, ast.FunctionDef))
    tests = (node for method in methods for node in method.body if isinstance(node, ast.If))
    raising = (ast.unparse(node.test) for node in tests if isinstance(node.body[0], ast.Raise))
    return {m[1] for test in raising if (m := re.fullmatch(r"self\.(\w+) is not None", test))}


def values_of(wheel: Wheel, annotation: ast.expr) -> Iterator[str]:
    """Those of a `Literal` or an enum. A plugin may add others where `str` is allowed too."""
    yield from wheel.strings(SPECULATIVE, annotation)
    for name in re.findall(r"\w+Enum\b", ast.unparse(annotation)):
        yield from filter(str.isupper, wheel.members(wheel.a_class(SPECULATIVE, name)))


def keys(wheel: Wheel, config: ast.ClassDef | ast.FunctionDef) -> Iterator[Fact]:
    refused = refused_keys(config)
    for field in config.body:
        if not isinstance(field, ast.AnnAssign) or "init=False" in ast.unparse(field):
            continue
        key = ast.unparse(field.target)
        if key not in refused:
            yield "key", key
        for value in values_of(wheel, field.annotation):
            yield ("method", value) if key == "method" else ("value", f"{key}={value}")


def compared(wheel: Wheel, test: ast.expr) -> Iterator[str]:
    """The families and classes that a condition looks for."""
    for node in ast.walk(test):
        match node:
            case ast.Compare(left=left, comparators=[right], ops=[ast.Eq() | ast.In()]):
                sides = [left, right]
            case ast.Call(func=ast.Attribute(value=names, attr="intersection")):
                sides = [names]
            case _:
                continue
        if re.search(r"model_type|architecture", ast.unparse(node)):
            written = (side for side in sides if not isinstance(side, ast.Call))
            yield from (name for side in written for name in wheel.strings(SPECULATIVE, side))


def mtp_targets(wheel: Wheel, drafts: dict[str, Name]) -> Iterator[Fact]:
    """Those whose config is turned into that of an MTP layer, or into its language model's."""
    nodes = ast.walk(wheel.node(SPECULATIVE, "hf_config_override"))
    branches = [
        (set(compared(wheel, node.test)), "\n".join(map(ast.unparse, node.body)))
        for node in nodes
        if isinstance(node, ast.If)
    ]
    for names, body in branches:
        renamed = re.search(r"model_type = '((\w+_)?mtp)'", body)
        if not renamed and (not re.search("hf_config = .*text_config", body) or "DSpark" in body):
            continue
        # The class is chosen here, or in a later branch for the new type.
        bodies = [body, *(later for types, later in branches if renamed and renamed[1] in types)]
        chosen = ([own for own in re.findall(r"'(\w+)'", text) if own in drafts] for text in bodies)
        able = [
            set(abilities(wheel.members(drafts[own]))) for own in next(filter(None, chosen), [])
        ]
        shared = [
            f"mtp-{own}"
            for own in ("pipeline", "argmax")
            if able and all(own in one for one in able)
        ]
        for name in (name for name in names if not name.endswith("_mtp")):
            yield from ((capability, name) for capability in ["mtp", *shared])


def listed_families(wheel: Wheel, config: ast.AST) -> Iterator[Fact]:
    """Early releases take taps only from a target whose `model_type` holds one of these."""
    for name, value in filter(None, map(assignment, ast.walk(config))):
        if name == "aux_hidden_states_supported":
            yield from (("aux-family", family) for family in wheel.strings(SPECULATIVE, value))


def speculators(wheel: Wheel) -> Iterator[Fact]:
    for function in ast.parse(wheel.source(SPECULATORS)).body:
        if isinstance(function, ast.FunctionDef) and not only_raises(function):
            for decorator in function.decorator_list:
                yield from (("speculator", name) for name in wheel.strings(SPECULATORS, decorator))


def facts(wheel: Wheel) -> Iterator[Fact]:
    for module in wheel.modules(FLAGS):
        yield from (("flag", flag) for flag in wheel.read(module, flags_in))
    drafts = registered(wheel, "_SPECULATIVE_DECODING_MODELS")
    yield from classes(wheel, drafts)
    yield from mtp_targets(wheel, drafts)
    config = wheel.node(SPECULATIVE, "SpeculativeConfig")
    yield from keys(wheel, config)
    yield from listed_families(wheel, config)
    yield from speculators(wheel)
    schemes = wheel.strings(*wheel.value(QUANTISATION, "QuantizationMethods"))
    yield from (("quantisation", scheme) for scheme in schemes)
