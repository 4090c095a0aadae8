"""Writes a target of Llama-3.1-8B's shape and an EAGLE3 head for it, with seeded random weights.

They take 17 GB and say nothing sensible, but cost what the real ones do in time and memory.
"""

import argparse
import itertools
import json
import math
import random
import string
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import large_pair
from large_pair import DRAFT_VOCAB, KEYS, SPECIAL_TOKENS, VOCAB, Tensor

HIDDEN, INNER, LAYERS, SHARDS = 4096, 14336, 32, 4
# A head taps three distinct layers, and the usual three are distinct from 7 layers on.
LEAST_LAYERS, LEAST_FOR_USUAL_TAPS = 3, 7
PLAIN_TOKENS = VOCAB - SPECIAL_TOKENS
BEGIN, END = "<|begin_of_text|>", "<|end_of_text|>"
WIDTHS = large_pair.WIDTHS | {"F32": 4, "F8_E4M3": 1, "U8": 1, "I32": 4}
BF16_ONE = b"\x80\x3f"
CONFIG = large_pair.CONFIG | {
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_attention_heads": 32,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "rope_theta": 500_000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "bos_token_id": PLAIN_TOKENS,
    "tie_word_embeddings": False,
}
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "{{ message.role }}: {{ message.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
PAIR_FILE = """method = "EAGLE3"

[target]
path = "target"

[draft]
path = "draft"

[tree]
steps = 3
topk = 1
draft_tokens = 4

[evidence]
url = "https://example.com/made-up-weights"
"""


class Noise:
    """One block of bytes, over and over."""

    def __init__(self, block: bytes) -> None:
        self.block, self.offset = memoryview(block), 0

    @classmethod
    def of_bf16(cls) -> "Noise":
        """The number of values is odd, so no two rows are alike."""
        block = bytearray(random.Random(0).randbytes(2 * (2**22 + 1)))
        # The upper byte holds the sign and most of the exponent: sizes go from 1/512 to 1/32.
        block[1::2] = block[1::2].translate(b"\x3b\x3c\xbb\xbc" * 64)
        return cls(bytes(block))

    def write(self, file: BinaryIO, size: int) -> None:
        while size:
            written = file.write(self.block[self.offset : self.offset + size])
            self.offset = (self.offset + written) % len(self.block)
            size -= written


def size_of(tensor: Tensor) -> int:
    _, dtype, shape = tensor
    return WIDTHS[dtype] * math.prod(shape)


def framed(header: dict[str, object]) -> bytes:
    """Padded as safetensors does it, or the weights could not be read where they are mapped."""
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text


def header(tensors: list[Tensor]) -> bytes:
    entries: dict[str, object] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for tensor in tensors:
        name, dtype, shape = tensor
        span = [offset, offset := offset + size_of(tensor)]
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": span}
    return framed(entries)


def write_weights(
    path: Path, tensors: list[Tensor], noise: Noise, tables: bytes = b""
) -> None:
    """`tables` are the bytes of the tensors that are not bf16, which come last."""
    with path.open("wb") as file:
        file.write(header(tensors))
        for tensor in tensors:
            name, dtype, shape = tensor
            if name.endswith("norm.weight"):
                file.write(BF16_ONE * shape[0])
            elif dtype == "BF16":
                noise.write(file, size_of(tensor))
        file.write(tables)


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def layer(prefix: str, inputs: int) -> list[Tensor]:
    """The 70B model's, at half of every width but the keys'."""
    tensors = large_pair.layer(prefix, inputs * large_pair.HIDDEN)
    return [
        (name, dtype, [size if size == KEYS else size // 2 for size in shape])
        for name, dtype, shape in tensors
    ]


def merges() -> Iterator[tuple[str, str]]:
    """A space takes up to four letters with it, and a word's rest goes in twos to fours."""

    def spelt(letters: str, length: int, start: str = "") -> list[str]:
        return [start + "".join(s) for s in itertools.product(letters, repeat=length)]

    letters, common = string.ascii_lowercase, "etaoinshrdlcumwf"
    for length in range(3):
        yield from itertools.product(spelt(letters, length, "Ġ"), letters)
    yield from itertools.product(spelt(common[:14], 3, "Ġ"), common[:14])
    yield from itertools.product(letters, letters)
    # Pairs form anywhere in a word, so a letter may be left over on either side of one.
    yield from itertools.product(spelt(letters, 2), letters)
    yield from itertools.product(letters, spelt(letters, 2))
    yield from itertools.product(spelt(common, 2), spelt(common, 2))


def tokenizer(plain_tokens: int = PLAIN_TOKENS) -> dict[str, object]:
    """Byte-level BPE, in which English takes 2.5 to 3 characters a token, and not Llama's 4."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [*printable, *range(256, 512 - len(printable))]
    tokens, pairs = dict.fromkeys(map(chr, alphabet)), []
    for pair in itertools.takewhile(lambda _: len(tokens) < plain_tokens, merges()):
        tokens["".join(pair)] = None
        pairs.append(pair)
    special = [BEGIN, END, *(f"<|reserved_{n}|>" for n in range(SPECIAL_TOKENS - 2))]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": id, "content": content, "special": True, **flags}
            for id, content in enumerate(special, plain_tokens)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: id for id, token in enumerate(tokens)},
            "merges": pairs,
        },
    }


def write_target(folder: Path, layers: int, noise: Noise) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tensors: list[Tensor] = [("model.embed_tokens.weight", "BF16", [VOCAB, HIDDEN])]
    for index in range(layers):
        tensors += layer(f"model.layers.{index}", 1)
    tensors.append(("model.norm.weight", "BF16", [HIDDEN]))
    tensors.append(("lm_head.weight", "BF16", [VOCAB, HIDDEN]))
    weight_map, count = {}, len(tensors)
    for shard in range(SHARDS):
        name = f"model-{shard + 1:05}-of-{SHARDS:05}.safetensors"
        own = tensors[shard * count // SHARDS : (shard + 1) * count // SHARDS]
        write_weights(folder / name, own, noise)
        weight_map.update({tensor: name for tensor, _, _ in own})
    metadata = {"total_size": sum(map(size_of, tensors))}
    files = {
        "config.json": CONFIG | {"num_hidden_layers": layers},
        "model.safetensors.index.json": {
            "metadata": metadata,
            "weight_map": weight_map,
        },
        "tokenizer.json": tokenizer(),
        "tokenizer_config.json": {
            "bos_token": BEGIN,
            "eos_token": END,
            "chat_template": TEMPLATE,
        },
    }
    for name, value in files.items():
        write_json(folder / name, value)


def write_draft(folder: Path, layers: int, noise: Noise) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tensors = [*layer("midlayer", 2), *large_pair.around_the_layer(HIDDEN)]
    # The 70B head has the same two vocabularies.
    tables = large_pair.draft()["model.safetensors"].end
    write_weights(folder / "model.safetensors", tensors, noise, tables)
    config = CONFIG | {
        "architectures": ["LlamaForCausalLMEagle3"],
        "num_hidden_layers": 1,
        "draft_vocab_size": DRAFT_VOCAB,
    }
    if layers < LEAST_FOR_USUAL_TAPS:
        config["eagle_aux_hidden_state_layer_ids"] = [0, layers // 2, layers - 1]
    write_json(folder / "config.json", config)


def write(folder: Path, layers: int = LAYERS) -> Path:
    """Gives the pair's own folder, inside `folder`. One that is already there is kept."""
    pair = folder / f"llama-8b-shaped-{layers}"
    if not (pair / "pair.toml").exists():
        noise = Noise.of_bf16()
        write_target(pair / "target", layers, noise)
        write_draft(pair / "draft", layers, noise)
        # Last, so that it marks a whole pair.
        (pair / "pair.toml").write_text(PAIR_FILE)
    return pair


@contextmanager
def made(folder: Path | None, layers: int) -> Iterator[Path]:
    """The pair, which is removed afterwards unless a folder is given."""
    with tempfile.TemporaryDirectory() as temporary:
        yield write(folder or Path(temporary), layers)


def weight_bytes(pair: Path) -> int:
    return sum(path.stat().st_size for path in pair.glob("*/*.safetensors"))


def layer_count(text: str) -> int:
    if int(text) < LEAST_LAYERS:
        raise argparse.ArgumentTypeError(f"the head needs {LEAST_LAYERS} or more")
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--layers", type=layer_count, default=LAYERS)
    keep = "where to keep the 8B-shaped pair for later runs (default: nowhere)"
    parser.add_argument("--folder", type=Path, help=keep)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the pair gets a folder inside it")
    parser.add_argument("--layers", type=layer_count, default=LAYERS)
    arguments = parser.parse_args()
    print(write(arguments.folder, arguments.layers))


if __name__ == "__main__":
    main()
