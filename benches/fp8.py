"""Times a seeded FP8 model of Llama-3.2-1B's shape against its bf16 copy, in alternating runs.

The embedding, which is also the output head, stays in bf16, as in published FP8 checkpoints.
"""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

import runs
import shaped_pair
from large_pair import VOCAB, Tensor
from shaped_pair import Noise

HIDDEN, INTERMEDIATE, KEYS, LAYERS, BLOCK = 2048, 8192, 512, 16, 128
LEAST_SPEEDUP, MOST_MEMORY = 1.4, 0.65
PROJECTIONS = {
    "self_attn.q_proj": [HIDDEN, HIDDEN],
    "self_attn.k_proj": [KEYS, HIDDEN],
    "self_attn.v_proj": [KEYS, HIDDEN],
    "self_attn.o_proj": [HIDDEN, HIDDEN],
    "mlp.gate_proj": [INTERMEDIATE, HIDDEN],
    "mlp.up_proj": [INTERMEDIATE, HIDDEN],
    "mlp.down_proj": [HIDDEN, INTERMEDIATE],
}
CONFIG = shaped_pair.CONFIG | {
    "hidden_size": HIDDEN,
    "intermediate_size": INTERMEDIATE,
    "num_hidden_layers": LAYERS,
    "head_dim": 64,
    "tie_word_embeddings": True,
}
QUANTISATION = {
    "quant_method": "fp8",
    "activation_scheme": "dynamic",
    "weight_block_size": [BLOCK, BLOCK],
}
# Every scale is 2 to this power, so that bf16 holds each weight exactly.
SCALE_POWER = -12


def bf16_of(code: int) -> bytes:
    """The weight that a normal E4M3 code stands for. The exponents' biases are 7 and 127."""
    magnitude = ((code & 0x7F) << 4) + ((120 + SCALE_POWER) << 7)
    return ((code & 0x80) << 8 | magnitude).to_bytes(2, "little")


def noises() -> tuple[Noise, Noise]:
    """Seeded codes with magnitudes from 0.5 to 120, and the same weights in bf16."""
    in_range = bytes(byte & 0x80 | 0x30 + byte % 0x40 for byte in range(256))
    codes = random.Random(0).randbytes(2**22 + 1).translate(in_range)
    table = [bf16_of(code) for code in range(256)]
    return Noise(codes), Noise(b"".join(table[code] for code in codes))


def write_model(folder: Path, is_packed: bool) -> None:
    codes, weights = noises()
    embedding = Noise.of_bf16()
    ones = Noise(shaped_pair.BF16_ONE * HIDDEN)
    scales = Noise(bf16_of(0x38) * HIDDEN)
    tensors: list[tuple[Tensor, Noise]] = [
        (("model.embed_tokens.weight", "BF16", [VOCAB, HIDDEN]), embedding),
        (("model.norm.weight", "BF16", [HIDDEN]), ones),
    ]
    for layer in range(LAYERS):
        prefix = f"model.layers.{layer}"
        for norm in ("input_layernorm", "post_attention_layernorm"):
            tensors.append(((f"{prefix}.{norm}.weight", "BF16", [HIDDEN]), ones))
        for module, shape in PROJECTIONS.items():
            name = f"{prefix}.{module}.weight"
            if is_packed:
                blocks = [size // BLOCK for size in shape]
                tensors.append(((name, "F8_E4M3", shape), codes))
                tensors.append(((f"{name}_scale_inv", "BF16", blocks), scales))
            else:
                tensors.append(((name, "BF16", shape), weights))
    folder.mkdir()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(shaped_pair.header([tensor for tensor, _ in tensors]))
        for tensor, noise in tensors:
            noise.write(file, shaped_pair.size_of(tensor))
    config = CONFIG | ({"quantization_config": QUANTISATION} if is_packed else {})
    shaped_pair.write_json(folder / "config.json", config)
    shaped_pair.write_json(folder / "tokenizer.json", shaped_pair.tokenizer())


def generate(program: Path, folder: Path, tokens: int) -> runs.Run:
    arguments = ["generate", f"--target={folder}", "--no-draft", "--device=cpu"]
    prompts = runs.random_prompts([64], shaped_pair.PLAIN_TOKENS)
    return runs.with_prompts(
        program, [*arguments, f"--max-new-tokens={tokens}"], prompts
    )


def ratio(name: str, unit: str, rounds: list[list[float]]) -> float:
    """Prints the medians, and gives the median of each round's FP8 figure over its bf16 one."""
    bf16, fp8 = (statistics.median(side) for side in zip(*rounds, strict=True))
    ratios = [packed / plain for plain, packed in rounds]
    middle = statistics.median(ratios)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(
        f"{name}: bf16 {bf16:.2f}, FP8 {fp8:.2f} {unit}; ratio {middle:.2f} ({spread})"
    )
    return middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=32)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary) / name for name in ("bf16", "fp8")]
        for folder in folders:
            write_model(folder, is_packed=folder.name == "fp8")
        rounds = [
            [generate(options.program, folder, options.tokens) for folder in folders]
            for _ in range(options.rounds)
        ]
    results = [[run.report["results"] for run in both] for both in rounds]
    plain, packed = (side[0]["output_ids"] for side in results[0])
    print(f"same tokens: {plain == packed}")
    ratio(
        "prefill", "tokens/s", [list(map(runs.prefill_speed, both)) for both in results]
    )
    speedup = ratio(
        "decode", "tokens/s", [list(map(runs.decode_speed, both)) for both in results]
    )
    peaks = [[run.peak_bytes / 2**30 for run in both] for both in rounds]
    memory = ratio("peak resident memory", "GiB", peaks)
    if speedup < LEAST_SPEEDUP or memory > MOST_MEMORY:
        raise SystemExit(
            f"the goal is {LEAST_SPEEDUP} times as fast, in {MOST_MEMORY} of the memory"
        )


if __name__ == "__main__":
    main()
