"""What a release of SGLang has."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from config_keys import keys_read
from flags import flags_in
from outline import assignment
from table import Correction
from wheel import Fact, Moved, Name, Wheel

OLDEST = "0.4.10"
# Every release has these, so one that seems not to has moved them.
LANDMARKS = [
    ("flag", "--speculative-algorithm"),
    ("flag", "--model-path"),
    ("known", "LlamaForCausalLM"),
    ("eagle3", "LlamaForCausalLM"),
    ("pipeline", "LlamaForCausalLM"),
    ("draft", "LlamaForCausalLMEagle3"),
    ("mtp", "DeepseekV3ForCausalLM"),
    ("method", "EAGLE3"),
    ("method", "NEXTN"),
    ("quantisation", "fp8"),
    ("reads", "LlamaForCausalLMEagle3.draft_vocab_size"),
]
# What the source does in a way that is not read here.
CORRECTIONS = [
    # srt/utils/hf_transformers_utils.py gives its config the class of V3.
    Correction("mtp", "DeepseekV32ForCausalLM", True, "0.5.3", "0.5.12"),
    # srt/configs/dots3.py swaps the class itself.
    Correction("mtp", "Dots3NoteForCausalLM", True, "0.5.19"),
    # srt/models/qwen3_vl.py lists the layers, and qwen3_5.py captures only those that are marked.
    *(
        Correction("eagle3", f"{family}ForConditionalGeneration", False, "0.5.11", "0.5.22")
        for family in ["Qwen3_5", "Qwen3_5Moe", "Qwen4Exp", "InternS2Preview", "InternS2Mobius"]
    ),
]

FLAGS = r"sglang\.(srt\.(server_args|arg_groups\.fields\.\w+|configs\.unlimited_ocr_v2)|cli\.serve)"
MODELS = r"sglang\.srt\.(models\.[\w.]+|speculative\.[\w.]*(utils|config))"
MODEL_CONFIG = "sglang.srt.configs.model_config"
METHODS = "sglang.srt.speculative.spec_info"
QUANTISATION = "sglang.srt.layers.quantization"
HEADS = r"Eagle|DFlash|DSpark|DraftModel|Assistant"
MTP = r"NextN|MTP"
# The runner calls the first of these that a target has.
CAPTURES = {
    "eagle3": ["set_eagle3_layers_to_capture"],
    "dflash": ["set_dflash_layers_to_capture"],
    "dspark": ["set_dspark_layers_to_capture", "set_dflash_layers_to_capture"],
}


def entry_classes(wheel: Wheel) -> Iterator[Name]:
    for module in wheel.modules(r"sglang\.srt\.models\.\w+"):
        if b"EntryClass" not in wheel.source(module) or wheel.is_package(module):
            continue
        outline = wheel.outline(module)
        if "EntryClass" in outline.values or "EntryClass" in outline.imports:
            for name in re.findall(r"\w+", outline.values.get("EntryClass", "EntryClass")):
                yield from named_classes(wheel, module, name)


def named_classes(wheel: Wheel, module: str, name: str) -> Iterator[Name]:
    found = wheel.find(module, name)
    listed = found and wheel.outline(found.module).values.get(found.name)
    if found and listed:
        yield from (wheel.a_class(found.module, own) for own in re.findall(r"\w+", listed))
    else:
        yield wheel.a_class(module, name)


def captures(wheel: Wheel, target: Name, setters: list[str]) -> bool:
    """A target may inherit a setter that its own decoder does not serve."""
    members = wheel.members(target)
    setter = next(filter(members.__contains__, setters), None)
    # The EAGLE worker borrows the target's embedding through this.
    if not setter or ("eagle3" in setter and "get_embed_and_head" not in members):
        return False
    owners = map(wheel.definition, wheel.ancestry(target))
    needed = next(own for own in owners if setter in own.members).needs.get(setter, set())
    decoders = wheel.decoders(target, {})
    inside = [wheel.definition(older) for own in decoders for older in wheel.ancestry(own)]
    return not inside or all(
        any(name in own.members or name in own.attributes for own in inside) for name in needed
    )


def classes(wheel: Wheel, methods: set[str]) -> Iterator[Fact]:
    for found in entry_classes(wheel):
        name, members = found.name, wheel.members(found)
        yield "known", name
        if "pp_proxy_tensors" in members.get("forward", []):
            yield "pipeline", name
        if re.search(HEADS, name):
            yield from (("reads", f"{name}.{key}") for key in keys_read(wheel, found, MODELS))
        if re.search(f"{HEADS}|{MTP}", name):
            yield "draft", name
            continue
        for method, setters in CAPTURES.items():
            if method.upper() in methods and captures(wheel, found, setters):
                yield method, name


def mtp_targets(wheel: Wheel) -> Iterator[Fact]:
    """The classes that are swapped for an MTP layer's when they are given as a draft."""
    for branch in ast.walk(wheel.node(MODEL_CONFIG, "_config_draft_model", "ModelConfig")):
        if not isinstance(branch, ast.If) or "is_draft_model" not in ast.unparse(branch.test):
            continue
        if not re.search(f"(?i){MTP}", "".join(map(ast.unparse, branch.body))):
            continue
        for node in ast.walk(branch.test):
            if isinstance(node, ast.Compare) and "architectures" in ast.unparse(node.left):
                names = list(wheel.strings(MODEL_CONFIG, node.comparators[0]))
                if not names:
                    raise Moved(f"the classes of `{ast.unparse(node)}` cannot be found")
                yield from (("mtp", name) for name in names if not re.search(MTP, name))


def methods_of(wheel: Wheel) -> set[str]:
    """The members of an enum, or what is registered. NEXTN is another name for EAGLE."""
    members = wheel.outline(METHODS).classes.get("SpeculativeAlgorithm")
    names = {name for name in (members.members if members else ()) if name.isupper()}
    source = wheel.source(METHODS).decode()
    names.update(re.findall(r'^register_speculative_algorithm\(\s*"(\w+)"', source, re.MULTILINE))
    spelt = wheel.modules(r"sglang\.srt\.(server_args|speculative\.spec_(info|registry))")
    if any(b'"NEXTN"' in wheel.source(module) for module in spelt):
        names.add("NEXTN")
    return names - {"NONE"}


def schemes(body: list[ast.stmt]) -> Iterator[str]:
    """Those that it has on NVIDIA's GPUs."""
    for node in body:
        name, table = assignment(node) or ("", None)
        match node:
            case ast.If() if "cuda" in ast.unparse(node.test):
                yield from schemes(node.body)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="update") as to, args=[table])):
                name = ast.unparse(to.value)
        if re.fullmatch(r"(BASE_|VLLM_)?QUANTIZATION_METHODS", name) and isinstance(
            table, ast.Dict
        ):
            yield from (ast.literal_eval(key) for key in table.keys if key)


def facts(wheel: Wheel) -> Iterator[Fact]:
    for module in wheel.modules(FLAGS):
        yield from (("flag", flag) for flag in wheel.read(module, flags_in))
    methods = methods_of(wheel)
    yield from (("method", method) for method in methods)
    yield from classes(wheel, methods)
    yield from mtp_targets(wheel)
    yield from (("quantisation", s) for s in schemes(ast.parse(wheel.source(QUANTISATION)).body))
