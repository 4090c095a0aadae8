"""Writes a seeded Llama in bf16, FP8, NVFP4 or INT4. Every format holds the same weights.

The embedding and the output head stay in bf16, as they do in published checkpoints.
"""

import random
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import shaped_pair
from large_pair import SPECIAL_TOKENS, Tensor
from shaped_pair import Noise

FORMATS = ("bf16", "FP8", "NVFP4", "INT4")
HEAD_SIZE, BLOCK, NVFP4_GROUP = 64, 128, 16
# Each format has these numbers, with either sign. Here they are with their E2M1 and E4M3 codes.
MAGNITUDES = [(0, 0, 0), (1, 2, 0x38), (2, 4, 0x40), (3, 5, 0x44), (4, 6, 0x48)]
E4M3_ONE = b"\x38"
SCALE = 2**-7
INT4 = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": BLOCK}
QUANTISATION = {
    "FP8": {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [BLOCK, BLOCK],
    },
    "NVFP4": {"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": ["lm_head"]},
    "INT4": {
        "quant_method": "compressed-tensors",
        "format": "pack-quantized",
        "config_groups": {
            "group_0": {"targets": ["Linear"], "weights": INT4 | {"symmetric": True}}
        },
        "ignore": ["lm_head"],
    },
}

Filled = list[tuple[Tensor, Noise]]


@dataclass(frozen=True)
class Shape:
    hidden: int
    inner: int
    layers: int
    heads: int
    key_heads: int
    vocab: int
    is_tied: bool = False

    def projections(self) -> dict[str, tuple[int, int]]:
        queries, keys = self.heads * HEAD_SIZE, self.key_heads * HEAD_SIZE
        return {
            "self_attn.q_proj": (queries, self.hidden),
            "self_attn.k_proj": (keys, self.hidden),
            "self_attn.v_proj": (keys, self.hidden),
            "self_attn.o_proj": (self.hidden, queries),
            "mlp.gate_proj": (self.inner, self.hidden),
            "mlp.up_proj": (self.inner, self.hidden),
            "mlp.down_proj": (self.hidden, self.inner),
        }

    def operations(self) -> int:
        """Of the layers' products, for one token."""
        return 2 * self.layers * sum(a * b for a, b in self.projections().values())


def bf16(value: float) -> bytes:
    return struct.pack("<f", value)[2:]


@cache
def weight_bytes(name: str) -> bytes:
    values = [
        (sign * size, e2m1 | (sign < 0) << 3, e4m3 | (sign < 0) << 7)
        for size, e2m1, e4m3 in MAGNITUDES
        for sign in (1, -1)
    ]
    pairs = [(a, b) for a in values for b in values]
    table = [
        {
            "bf16": bf16(a[0] * SCALE) + bf16(b[0] * SCALE),
            "FP8": bytes([a[2], b[2]]),
            "NVFP4": bytes([a[1] | b[1] << 4]),
            "INT4": bytes([a[0] + 8 | b[0] + 8 << 4]),
        }[name]
        for a, b in pairs
    ]
    return b"".join(random.Random(0).choices(table, k=2**20 + 1))


def module(name: str, weight: str, rows: int, columns: int, codes: Noise) -> Filled:
    scales = Noise(bf16(SCALE) * 2**16)
    if name == "bf16":
        return [((weight, "BF16", [rows, columns]), codes)]
    if name == "FP8":
        blocks = [-(-rows // BLOCK), columns // BLOCK]
        return [
            ((weight, "F8_E4M3", [rows, columns]), codes),
            ((f"{weight}_scale_inv", "BF16", blocks), scales),
        ]
    if name == "INT4":
        return [
            ((f"{weight}_packed", "I32", [rows, columns // 8]), codes),
            ((f"{weight}_scale", "BF16", [rows, columns // BLOCK]), scales),
        ]
    groups = [rows, columns // NVFP4_GROUP]
    return [
        ((weight, "U8", [rows, columns // 2]), codes),
        ((f"{weight}_scale", "F8_E4M3", groups), Noise(E4M3_ONE * 2**16)),
        ((f"{weight}_scale_2", "F32", []), Noise(struct.pack("<f", SCALE))),
    ]


def write(folder: Path, shape: Shape, name: str) -> None:
    codes, embedding = Noise(weight_bytes(name)), Noise.of_bf16()
    ones = Noise(shaped_pair.BF16_ONE * shape.hidden)
    by_token = ["model.embed_tokens"] + ([] if shape.is_tied else ["lm_head"])
    tensors: Filled = [
        ((f"{each}.weight", "BF16", [shape.vocab, shape.hidden]), embedding)
        for each in by_token
    ]
    tensors.append((("model.norm.weight", "BF16", [shape.hidden]), ones))
    for layer in range(shape.layers):
        prefix = f"model.layers.{layer}"
        for norm in ("input_layernorm", "post_attention_layernorm"):
            tensors.append(((f"{prefix}.{norm}.weight", "BF16", [shape.hidden]), ones))
        for each, sizes in shape.projections().items():
            tensors += module(name, f"{prefix}.{each}.weight", *sizes, codes)
    folder.mkdir()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(shaped_pair.header([tensor for tensor, _ in tensors]))
        for tensor, noise in tensors:
            noise.write(file, shaped_pair.size_of(tensor))
    plain_tokens = shape.vocab - SPECIAL_TOKENS
    config = shaped_pair.CONFIG | {
        "hidden_size": shape.hidden,
        "intermediate_size": shape.inner,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.key_heads,
        "head_dim": HEAD_SIZE,
        "vocab_size": shape.vocab,
        "bos_token_id": plain_tokens,
        "eos_token_id": plain_tokens + 1,
        "tie_word_embeddings": shape.is_tied,
    }
    if name in QUANTISATION:
        config["quantization_config"] = QUANTISATION[name]
    shaped_pair.write_json(folder / "config.json", config)
    tokenizer = shaped_pair.tokenizer(plain_tokens)
    shaped_pair.write_json(folder / "tokenizer.json", tokenizer)
