"""The pair of large_pair.py as GGUF files, with a target in Q4_K that is split in three."""

import math
import struct

from large_pair import (
    DRAFT_VOCAB,
    HIDDEN,
    INNER,
    KEYS,
    LAYERS,
    MERGES,
    TARGET,
    VOCAB,
    File,
)

# Each with ggml's number for it, and its bytes for a value.
F32, Q4_K, I64 = (0, 4.0), (12, 144 / 256), (27, 8.0)
ALIGNMENT, PARTS = 32, 3
ADDRESS = f"https://huggingface.co/{TARGET}"

Value = int | float | str | list[str] | list[int]
Tensor = tuple[str, tuple[int, float], list[int]]


def typed(value: Value) -> tuple[int, bytes]:
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        items = [typed(item) for item in value]
        start = struct.pack("<IQ", items[0][0], len(items))
        return 9, start + b"".join(data for _, data in items)
    if isinstance(value, float):
        return 6, struct.pack("<f", value)
    return 4, struct.pack("<I", value)


def gguf(metadata: dict[str, Value], tensors: list[Tensor], end: bytes = b"") -> File:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        kind, data = typed(value)
        header += typed(key)[1] + struct.pack("<I", kind) + data
    entries, offset = [], 0
    for name, (kind, width), shape in tensors:
        layout = f"<I{len(shape)}QIQ"
        entries.append(typed(name)[1])
        entries.append(struct.pack(layout, len(shape), *shape[::-1], kind, offset))
        offset += int(width * math.prod(shape))
    header += b"".join(entries)
    header += bytes(-len(header) % ALIGNMENT)
    return File(len(header) + offset, header, end, in_lfs=True)


def keys(architecture: str, layers: int) -> dict[str, Value]:
    sizes: dict[str, Value] = {
        "block_count": layers,
        "context_length": 131_072,
        "embedding_length": HIDDEN,
        "feed_forward_length": INNER,
        "attention.head_count": 64,
        "attention.head_count_kv": 8,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    return {
        "general.architecture": architecture,
        **{f"{architecture}.{key}": value for key, value in sizes.items()},
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "llama-bpe",
        "tokenizer.ggml.tokens": [f"t{id}" for id in range(VOCAB)],
        "tokenizer.ggml.token_type": [1] * VOCAB,
        "tokenizer.ggml.merges": [f"t{n % 999} t{n // 3}" for n in range(MERGES)],
        "tokenizer.ggml.eos_token_id": 128_001,
        "tokenizer.chat_template": "{{ messages[0].content }}",
    }


def layer(index: int, attention_input: int) -> list[Tensor]:
    shapes = {
        "attn_norm": [HIDDEN],
        "ffn_norm": [HIDDEN],
        "attn_q": [HIDDEN, attention_input],
        "attn_k": [KEYS, attention_input],
        "attn_v": [KEYS, attention_input],
        "attn_output": [HIDDEN, HIDDEN],
        "ffn_gate": [INNER, HIDDEN],
        "ffn_up": [INNER, HIDDEN],
        "ffn_down": [HIDDEN, INNER],
    }
    return [
        (f"blk.{index}.{name}.weight", Q4_K if shape[1:] else F32, shape)
        for name, shape in shapes.items()
    ]


def target() -> dict[str, File]:
    tensors: list[Tensor] = [("token_embd.weight", Q4_K, [VOCAB, HIDDEN])]
    for index in range(LAYERS):
        tensors += layer(index, HIDDEN)
    tensors.append(("output_norm.weight", F32, [HIDDEN]))
    tensors.append(("output.weight", Q4_K, [VOCAB, HIDDEN]))
    first = keys("llama", LAYERS) | {"general.source.repo_url": ADDRESS}
    files, count = {}, len(tensors)
    for part in range(PARTS):
        own = tensors[part * count // PARTS : (part + 1) * count // PARTS]
        split: dict[str, Value] = {"split.no": part, "split.count": PARTS}
        name = f"llama-70b-Q4_K_M-{part + 1:05}-of-{PARTS:05}.gguf"
        files[name] = gguf(split if part else split | first, own)
    return files


def draft() -> dict[str, File]:
    tensors = layer(0, 2 * HIDDEN) + [
        ("blk.0.attn_norm_2.weight", F32, [HIDDEN]),
        ("fc.weight", Q4_K, [HIDDEN, 3 * HIDDEN]),
        ("output_norm.weight", F32, [HIDDEN]),
        ("output.weight", Q4_K, [DRAFT_VOCAB, HIDDEN]),
        ("d2t", I64, [DRAFT_VOCAB]),
    ]
    metadata: dict[str, Value] = {
        **keys("eagle3", 1),
        "general.base_model.0.repo_url": ADDRESS,
        "eagle3.target_layers": [2, LAYERS // 2, LAYERS - 3],
        "eagle3.target_hidden_size": HIDDEN,
    }
    ids = struct.pack(f"<{DRAFT_VOCAB}q", *range(0, 2 * DRAFT_VOCAB, 2))
    return {"head-Q4_K_M.gguf": gguf(metadata, tensors, ids)}
