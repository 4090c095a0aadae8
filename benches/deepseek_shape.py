"""DeepSeek-V3 at its full width, in FP8 and with its MTP layer, but with few layers.

The weights are made up as they are read, from a few blocks of noise.
"""

import bisect
import itertools
import random
import struct
from dataclasses import dataclass
from pathlib import Path

import large_pair
import shaped_pair
from large_pair import Chunks, File, Tensor

HIDDEN, VOCAB, EXPERTS, DENSE_LAYERS, LAYERS, BLOCK = 7168, 129_280, 256, 3, 61, 128
SHARD_BYTES = 4_300_000_000
CONFIG = {
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "hidden_size": HIDDEN,
    "vocab_size": VOCAB,
    "intermediate_size": 18432,
    "hidden_act": "silu",
    "first_k_dense_replace": DENSE_LAYERS,
    "moe_intermediate_size": 2048,
    "n_routed_experts": EXPERTS,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "n_group": 8,
    "topk_group": 4,
    "topk_method": "noaux_tc",
    "scoring_func": "sigmoid",
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.5,
    "num_attention_heads": 128,
    "num_key_value_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "num_nextn_predict_layers": 1,
    "max_position_embeddings": 4096,
    "rope_theta": 10000,
    "rms_norm_eps": 1e-6,
    "eos_token_id": 1,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
    "quantization_config": {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [BLOCK, BLOCK],
    },
}

# Codes from 0.5 to 120. Their number is odd, so no two rows are alike.
IN_RANGE = bytes(byte & 0x80 | 0x30 + byte % 0x40 for byte in range(256))
CODES = memoryview(random.Random(0).randbytes(2**21 + 1).translate(IN_RANGE))
BF16 = shaped_pair.Noise.of_bf16().block
ONES = memoryview(shaped_pair.BF16_ONE * HIDDEN)
# Layers that add little leave the tokens unlike each other, so they choose all the experts.
SCALES = memoryview(struct.pack("<f", 2**-16) * 4096)


@dataclass(frozen=True)
class Shard(File):
    """Each tensor is a block of bytes, over and over."""

    ends: tuple[int, ...] = ()
    blocks: tuple[memoryview, ...] = ()

    def read(self, first: int, stop: int) -> Chunks:
        chunks: Chunks = [self.start[first:stop]]
        at = max(first, len(self.start))
        while at < stop:
            tensor = bisect.bisect_right(self.ends, at)
            block, end = self.blocks[tensor], min(stop, self.ends[tensor])
            offset = at % len(block)
            chunks.append(block[offset : offset + end - at])
            at += len(chunks[-1])
        return chunks


def shard(tensors: list[Tensor]) -> Shard:
    """In safetensors' own order: by the size of a value, and then by name."""
    tensors = sorted(tensors, key=lambda t: (-shaped_pair.WIDTHS[t[1]], t[0]))
    header = shaped_pair.header(tensors)
    sizes = map(shaped_pair.size_of, tensors)
    ends = tuple(itertools.accumulate(sizes, initial=len(header)))[1:]
    noise = {"F8_E4M3": CODES, "BF16": BF16, "F32": SCALES}
    blocks = tuple(ONES if "norm." in name else noise[of] for name, of, _ in tensors)
    return Shard(ends[-1], header, in_lfs=True, ends=ends, blocks=blocks)


def floats(prefix: str, shapes: dict[str, list[int]]) -> list[Tensor]:
    return [(f"{prefix}{name}.weight", "BF16", s) for name, s in shapes.items()]


def packed(prefix: str, shapes: dict[str, list[int]]) -> list[Tensor]:
    tensors: list[Tensor] = []
    for name, shape in shapes.items():
        blocks = [-(-size // BLOCK) for size in shape]
        tensors.append((f"{prefix}{name}.weight", "F8_E4M3", shape))
        tensors.append((f"{prefix}{name}.weight_scale_inv", "F32", blocks))
    return tensors


def mlp(inner: int) -> dict[str, list[int]]:
    return {
        "gate_proj": [inner, HIDDEN],
        "up_proj": [inner, HIDDEN],
        "down_proj": [HIDDEN, inner],
    }


def layer(number: int) -> list[Tensor]:
    prefix = f"model.layers.{number}."
    norms = {
        "input_layernorm": [HIDDEN],
        "post_attention_layernorm": [HIDDEN],
        "self_attn.q_a_layernorm": [1536],
        "self_attn.kv_a_layernorm": [512],
    }
    attention = {
        "q_a_proj": [1536, HIDDEN],
        "q_b_proj": [24576, 1536],
        "kv_a_proj_with_mqa": [576, HIDDEN],
        "kv_b_proj": [32768, 512],
        "o_proj": [HIDDEN, 16384],
    }
    tensors = floats(prefix, norms) + packed(f"{prefix}self_attn.", attention)
    if number < DENSE_LAYERS:
        return tensors + packed(f"{prefix}mlp.", mlp(18432))
    tensors += floats(prefix, {"mlp.gate": [EXPERTS, HIDDEN]})
    tensors.append((f"{prefix}mlp.gate.e_score_correction_bias", "F32", [EXPERTS]))
    for expert in ["shared_experts", *(f"experts.{n}" for n in range(EXPERTS))]:
        tensors += packed(f"{prefix}mlp.{expert}.", mlp(2048))
    return tensors


def target(layers: int, with_mtp: bool) -> dict[str, File]:
    table = [VOCAB, HIDDEN]
    tensors = floats("", {"model.embed_tokens": table})
    for number in range(layers):
        tensors += layer(number)
    tensors += floats("", {"model.norm": [HIDDEN], "lm_head": table})
    if with_mtp:
        norms = {name: [HIDDEN] for name in ["enorm", "hnorm", "shared_head.norm"]}
        tables = {"embed_tokens": table, "shared_head.head": table}
        own = norms | tables | {"eh_proj": [HIDDEN, 2 * HIDDEN]}
        tensors += layer(layers) + floats(f"model.layers.{layers}.", own)

    groups: dict[int, list[Tensor]] = {}
    ends = itertools.accumulate(map(shaped_pair.size_of, tensors))
    for tensor, end in zip(tensors, ends, strict=True):
        groups.setdefault(end // SHARD_BYTES, []).append(tensor)
    files: dict[str, File] = {}
    weight_map = {}
    for number, own_tensors in enumerate(groups.values(), 1):
        name = f"model-{number:05}-of-{len(groups):05}.safetensors"
        files[name] = shard(own_tensors)
        weight_map.update({tensor: name for tensor, _, _ in own_tensors})
    depth = {"num_hidden_layers": layers, "num_nextn_predict_layers": int(with_mtp)}
    return files | {
        "config.json": large_pair.small(CONFIG | depth),
        "model.safetensors.index.json": large_pair.small({"weight_map": weight_map}),
    }


def write_head(folder: Path, layers: int) -> None:
    """A slim EAGLE3 head, so that with so few layers the time is still the target's."""
    hidden, vocab = 128, 4096
    square = ["self_attn.o_proj", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"]
    norms = ["input_layernorm", "post_attention_layernorm", "hidden_norm"]
    shapes = {
        **{f"self_attn.{name}_proj": [hidden, 2 * hidden] for name in "qkv"},
        **{name: [hidden, hidden] for name in square},
        **{name: [hidden] for name in norms},
    }
    around = {
        "embed_tokens": [VOCAB, hidden],
        "fc": [hidden, 3 * HIDDEN],
        "norm": [hidden],
        "lm_head": [vocab, hidden],
    }
    tensors = floats("midlayer.", shapes) + floats("", around)
    tensors += [("d2t", "I64", [vocab]), ("t2d", "BOOL", [VOCAB])]
    kept = range(1, 16 * vocab, 16)
    tables = struct.pack(f"<{vocab}q", *(to - id for id, to in enumerate(kept)))
    tables += bytes(token in kept for token in range(VOCAB))
    folder.mkdir()
    noise = shaped_pair.Noise.of_bf16()
    shaped_pair.write_weights(folder / "model.safetensors", tensors, noise, tables)
    config = large_pair.CONFIG | {
        "architectures": ["LlamaForCausalLMEagle3"],
        "num_hidden_layers": 1,
        "hidden_size": hidden,
        "target_hidden_size": HIDDEN,
        "intermediate_size": hidden,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "vocab_size": VOCAB,
        "draft_vocab_size": vocab,
        "eos_token_id": 1,
        "eagle_aux_hidden_state_layer_ids": [1, layers // 2, layers - 1],
    }
    shaped_pair.write_json(folder / "config.json", config)
