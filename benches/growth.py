"""Measures how time and memory grow from a usual input to ten times that.

Run it after `cargo build --release`. The weights are sparse files, so it needs about 1 GB of disk.
It gives CPU time, which other work on the machine disturbs less than wall time.
"""

import argparse
import contextlib
import json
import math
import resource
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import runs
from runs import Failed, Json

SHARDS, LAYERS, EXPERTS = 160, 58, 256
HIDDEN, INNER, VOCABULARY, HEADS = 7168, 2048, 129280, 56
PROMPTS = 10_000
SENTENCE = "The ferry crew repaired the old bridge before the storm. "
WIDTHS = {"F8_E4M3": 1, "BF16": 2, "F32": 4}

Tensor = tuple[str, str, list[int]]


def linear(name: str, rows: int, columns: int) -> Iterator[Tensor]:
    yield f"{name}.weight", "F8_E4M3", [rows, columns]
    yield f"{name}.weight_scale_inv", "F32", [rows // 128, columns // 128]


def tensors(experts: int) -> Iterator[Tensor]:
    """DeepSeek-V3's experts and MTP layer, beside plain attention."""
    yield "model.embed_tokens.weight", "BF16", [VOCABULARY, HIDDEN]
    yield "lm_head.weight", "BF16", [VOCABULARY, HIDDEN]
    yield "model.norm.weight", "BF16", [HIDDEN]
    for number in range(LAYERS + 1):
        layer = f"model.layers.{number}"
        for norm in ("input_layernorm", "post_attention_layernorm"):
            yield f"{layer}.{norm}.weight", "BF16", [HIDDEN]
        for part in "qkvo":
            yield from linear(f"{layer}.self_attn.{part}_proj", HIDDEN, HIDDEN)
        yield f"{layer}.mlp.gate.weight", "BF16", [experts, HIDDEN]
        for expert in range(experts):
            mlp = f"{layer}.mlp.experts.{expert}"
            yield from linear(f"{mlp}.gate_proj", INNER, HIDDEN)
            yield from linear(f"{mlp}.up_proj", INNER, HIDDEN)
            yield from linear(f"{mlp}.down_proj", HIDDEN, INNER)
    yield f"{layer}.eh_proj.weight", "BF16", [HIDDEN, 2 * HIDDEN]
    for norm in ("enorm", "hnorm", "shared_head.norm"):
        yield f"{layer}.{norm}.weight", "BF16", [HIDDEN]


def write_shard(path: Path, held: list[Tensor]) -> None:
    header: Json = {}
    end = 0
    for name, dtype, shape in held:
        start, end = end, end + math.prod(shape) * WIDTHS[dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)


def target(folder: Path, scale: int) -> tuple[str, list[str]]:
    listed, shards = list(tensors(EXPERTS * scale)), SHARDS * scale
    weight_map: dict[str, str] = {}
    for shard in range(shards):
        file = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        start, end = (len(listed) * n // shards for n in (shard, shard + 1))
        write_shard(folder / file, listed[start:end])
        weight_map |= {name: file for name, _, _ in listed[start:end]}
    index = json.dumps({"weight_map": weight_map}, indent=2)
    (folder / "model.safetensors.index.json").write_text(index)
    config = {
        "model_type": "deepseek_v3",
        "hidden_size": HIDDEN,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "vocab_size": VOCABULARY,
        "n_routed_experts": EXPERTS * scale,
        "moe_intermediate_size": INNER,
        "num_nextn_predict_layers": 1,
        "quantization_config": {"quant_method": "fp8"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(runs.ROOT / "fixtures/families/tokenizer.json", folder)
    size = f"{shards:,} shards, {len(listed):,} tensors"
    return f"`check`, {size}", ["check", f"--target={folder}"]


def reading(file: Path, what: str) -> tuple[str, list[str]]:
    """`init` reads a prompt file whole, and runs nothing."""
    model = runs.ROOT / "fixtures/families/targets/mimo"
    arguments = ["init", "p", f"--target={model}", f"--prompts={file}"]
    return f"{what}, {file.stat().st_size / 1e6:.0f} MB", arguments


def questions(folder: Path, scale: int) -> tuple[str, list[str]]:
    with (folder / "question.jsonl").open("w") as file:
        for number in range(PROMPTS * scale):
            turns = [SENTENCE * 16, SENTENCE * 4]
            entry = {"question_id": number, "category": "qa", "turns": turns}
            file.write(json.dumps(entry) + "\n")
    return reading(Path(file.name), f"{PROMPTS * scale:,} questions")


def conversations(folder: Path, scale: int) -> tuple[str, list[str]]:
    """Ten times the usual is the size of the whole ShareGPT dump."""
    turns = [
        {"from": "human", "value": SENTENCE * 6},
        {"from": "gpt", "value": SENTENCE * 22},
    ]
    with (folder / "ShareGPT.json").open("w") as file:
        for number in range(PROMPTS * scale):
            entry = {"id": str(number), "conversations": turns * 4}
            file.write(("," if number else "[") + json.dumps(entry, indent=1))
        file.write("]")
    return reading(Path(file.name), f"{PROMPTS * scale:,} conversations")


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    program: Path, make: Callable[[Path, int], tuple[str, list[str]]], scale: int
) -> tuple[str, float, float]:
    seconds, peaks = [], []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # A child starts with its parent's peak of memory, so another process makes the files.
        with ProcessPoolExecutor(1) as pool:
            name, arguments = pool.submit(make, Path(folder), scale).result()
        for _ in range(3):
            shutil.rmtree("pairs", ignore_errors=True)
            before = children_seconds()
            run = runs.draftlock(program, [*arguments, "--offline"])
            seconds.append(children_seconds() - before)
            peaks.append(run.peak_bytes / 1e6)
    return name, statistics.median(seconds), statistics.median(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=runs.PROGRAM)
    program = parser.parse_args().program.resolve()
    print("| Input | CPU time | Peak memory |\n|---|---|---|")
    for make in (target, questions, conversations):
        try:
            name, seconds, peak = measure(program, make, 1)
            print(f"| {name} | {seconds:.2f} s | {peak:.0f} MB |", flush=True)
            name, longer, higher = measure(program, make, 10)
        except Failed as failure:
            sys.exit(str(failure))
        time = f"{longer:.2f} s, {longer / seconds:.1f} times"
        print(f"| {name} | {time} | {higher:.0f} MB, {higher / peak:.1f} times |")


if __name__ == "__main__":
    main()
