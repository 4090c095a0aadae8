"""A Llama-3.3-70B target and its EAGLE3 head. The weights are made up as they are read."""

import hashlib
import json
import math
import struct
from dataclasses import dataclass
from functools import cached_property

TARGET = "acme/llama-70b"
DRAFT = "acme/llama-70b-eagle3"
HIDDEN, INNER, KEYS, LAYERS = 8192, 28672, 1024, 80
VOCAB, DRAFT_VOCAB, SPECIAL_TOKENS, MERGES = 128_256, 32_000, 256, 280_147
WIDTHS = {"BF16": 2, "I64": 8, "BOOL": 1}
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "num_hidden_layers": LAYERS,
    "vocab_size": VOCAB,
    "max_position_embeddings": 131_072,
    "eos_token_id": 128_001,
    "torch_dtype": "bfloat16",
}

Tensor = tuple[str, str, list[int]]
Chunks = list[bytes | memoryview]


@dataclass(frozen=True)
class File:
    """`start`, then filler, then `end`."""

    size: int
    start: bytes
    end: bytes = b""
    in_lfs: bool = False

    def read(self, first: int, stop: int) -> Chunks:
        end_at = self.size - len(self.end)
        filler = max(0, min(stop, end_at) - max(first, len(self.start)))
        end = self.end[max(0, first - end_at) : max(0, stop - end_at)]
        return [self.start[first:stop] + b"\x3c" * filler + end]

    @cached_property
    def digest(self) -> str:
        """Made up for weights, which nobody here reads whole."""
        if self.in_lfs:
            return hashlib.sha256(self.start).hexdigest()
        return hashlib.sha1(b"blob %d\0" % self.size + self.start).hexdigest()


def small(value: object, in_lfs: bool = False) -> File:
    text = value if isinstance(value, str) else json.dumps(value, indent=2)
    return File(len(text.encode()), text.encode(), in_lfs=in_lfs)


def weights(tensors: list[Tensor], end: bytes = b"") -> File:
    header, offset = {}, 0
    for name, dtype, shape in tensors:
        stop = offset + WIDTHS[dtype] * math.prod(shape)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [offset, stop]}
        offset = stop
    text = json.dumps(header, separators=(",", ":")).encode()
    start = struct.pack("<Q", len(text)) + text
    return File(len(start) + offset, start, end, in_lfs=True)


def layer(prefix: str, attention_input: int) -> list[Tensor]:
    shapes = {
        "input_layernorm": [HIDDEN],
        "post_attention_layernorm": [HIDDEN],
        "self_attn.q_proj": [HIDDEN, attention_input],
        "self_attn.k_proj": [KEYS, attention_input],
        "self_attn.v_proj": [KEYS, attention_input],
        "self_attn.o_proj": [HIDDEN, HIDDEN],
        "mlp.gate_proj": [INNER, HIDDEN],
        "mlp.up_proj": [INNER, HIDDEN],
        "mlp.down_proj": [HIDDEN, INNER],
    }
    return [(f"{prefix}.{name}.weight", "BF16", s) for name, s in shapes.items()]


def tokenizer() -> File:
    """With as many tokens and merges as Llama 3's, so about as large."""
    plain = VOCAB - SPECIAL_TOKENS
    added = [
        {"id": id, "content": f"<|special_{id}|>", "special": True}
        for id in range(plain, VOCAB)
    ]
    model = {
        "type": "BPE",
        "vocab": {f"t{id}": id for id in range(plain)},
        "merges": [[f"t{n % plain}", f"t{n // 3}"] for n in range(MERGES)],
    }
    return small({"version": "1.0", "added_tokens": added, "model": model}, True)


def target(shards: int) -> dict[str, File]:
    tensors: list[Tensor] = [("model.embed_tokens.weight", "BF16", [VOCAB, HIDDEN])]
    for index in range(LAYERS):
        tensors += layer(f"model.layers.{index}", HIDDEN)
    tensors.append(("model.norm.weight", "BF16", [HIDDEN]))
    tensors.append(("lm_head.weight", "BF16", [VOCAB, HIDDEN]))
    files, weight_map, count = {}, {}, len(tensors)
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        own = tensors[shard * count // shards : (shard + 1) * count // shards]
        files[name] = weights(own)
        weight_map.update({tensor: name for tensor, _, _ in own})
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    index_file = {"metadata": {}, "weight_map": weight_map}
    return files | {
        "README.md": small("---\nlicense: other\n---\nA made-up target.\n"),
        "config.json": small(CONFIG),
        "generation_config.json": small({"eos_token_id": [128_001]}),
        "model.safetensors.index.json": small(index_file),
        "tokenizer.json": tokenizer(),
        "tokenizer_config.json": small({"chat_template": template}),
    }


def around_the_layer(hidden: int) -> list[Tensor]:
    """What an EAGLE3 head has beside an ordinary layer."""
    return [
        ("midlayer.hidden_norm.weight", "BF16", [hidden]),
        ("fc.weight", "BF16", [hidden, 3 * hidden]),
        ("norm.weight", "BF16", [hidden]),
        ("lm_head.weight", "BF16", [DRAFT_VOCAB, hidden]),
        ("d2t", "I64", [DRAFT_VOCAB]),
        ("t2d", "BOOL", [VOCAB]),
    ]


def draft() -> dict[str, File]:
    tensors = [*layer("midlayer", 2 * HIDDEN), *around_the_layer(HIDDEN)]
    # The draft has every fourth token, and the end token.
    kept = [*range(0, 4 * (DRAFT_VOCAB - 1), 4), 128_001]
    d2t = struct.pack(f"<{DRAFT_VOCAB}q", *(to - id for id, to in enumerate(kept)))
    t2d = bytes(map(set(kept).__contains__, range(VOCAB)))
    config = CONFIG | {"num_hidden_layers": 1, "draft_vocab_size": DRAFT_VOCAB}
    return {
        "README.md": small(f"---\nbase_model: {TARGET}\n---\n"),
        "config.json": small(config),
        "model.safetensors": weights(tensors, d2t + t2d),
    }
