"""What a step of an 8B shape costs: its time on a card, or its launches and copies on the stand-in."""

import importlib.util
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import runs
import shaped_pair
from runs import Json

PLAIN = ["--no-draft"]
EIGHT_TOKENS = ["--steps=7", "--topk=1", "--draft-tokens=8"]
SHORT_PROMPT, LONG_PROMPT, NEW_TOKENS, BATCH = 32, 1024, 96, 8
LEAST_SHARE_OF_BANDWIDTH, LEAST_TIMES_TRANSFORMERS, MOST_STEPS_TO_VERIFY = 0.6, 2, 1.3


@contextmanager
def variable(name: str, value: object) -> Iterator[None]:
    """Sets one of the stand-in's for the runs inside."""
    os.environ[name] = str(value)
    try:
        yield
    finally:
        del os.environ[name]


def generate(
    program: Path, pair: Path, flags: list[str], lengths: list[int], new_tokens: int
) -> list[Json]:
    prompts = runs.random_prompts(lengths, shaped_pair.PLAIN_TOKENS)
    arguments = ["generate", str(pair), "--device=cuda", *flags]
    arguments.append(f"--max-new-tokens={new_tokens}")
    return list(runs.with_prompts(program, arguments, prompts).report["results"])


def steps(result: Json) -> int:
    return len(result["accepted"] or result["output_ids"][1:])


def transformers_step_seconds(target: Path, device: str) -> float:
    """Of `generate` with its defaults, in bf16. The difference of two lengths has no prefill."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(target).to(device, torch.bfloat16)
    prompt = runs.random_prompts([SHORT_PROMPT], shaped_pair.PLAIN_TOKENS)
    ids = torch.tensor(prompt, device=device)

    def seconds(tokens: int) -> float:
        began = time.perf_counter()
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        model.generate(ids, do_sample=False, pad_token_id=0, **lengths).tolist()
        return time.perf_counter() - began

    seconds(2)
    differences = (seconds(NEW_TOKENS + 1) - seconds(1) for _ in range(3))
    return statistics.median(differences) / NEW_TOKENS


def goal(figure: str, wanted: str, is_met: bool) -> None:
    print(f"  {figure}; the goal is {wanted}: {'met' if is_met else 'MISSED'}")


def time_on_a_card(program: Path, pair: Path, bandwidth: float) -> None:
    def step_seconds(flags: list[str], field: str, batch: int = 1) -> float:
        flags = [*flags, f"--batch-size={batch}"]
        results = generate(program, pair, flags, [SHORT_PROMPT] * 4 * batch, NEW_TOKENS)
        # The first batch warms up.
        return statistics.median(float(r[field]) / steps(r) for r in results[batch:])

    step = step_seconds(PLAIN, "decode_seconds")
    files = sum(path.stat().st_size for path in pair.glob("target/*.safetensors"))
    # Of the embedding, a step reads one row.
    read = files - 2 * shaped_pair.VOCAB * shaped_pair.HIDDEN
    share = read / step / bandwidth
    print(f"  plain decoding: {step * 1e3:.2f} ms a token, {1 / step:.1f} tokens/s")
    figure = f"it reads weights at {share:.0%} of {bandwidth / 1e9:.0f} GB/s"
    goal(figure, f"{LEAST_SHARE_OF_BANDWIDTH:.0%}", share >= LEAST_SHARE_OF_BANDWIDTH)

    cost = step_seconds(EIGHT_TOKENS, "verify_seconds") / step
    figure = f"verifying 8 tokens costs {cost:.2f} plain steps"
    goal(figure, f"at most {MOST_STEPS_TO_VERIFY}", cost <= MOST_STEPS_TO_VERIFY)

    together = step_seconds(PLAIN, "decode_seconds", BATCH)
    print(f"  batch of {BATCH}: {BATCH / together:.0f} tokens/s")
    prefills = generate(program, pair, PLAIN, [LONG_PROMPT] * 3, 1)[1:]
    print(f"  prefill of {LONG_PROMPT}: {runs.prefill_speed(prefills):.0f} tokens/s")

    if not all(map(importlib.util.find_spec, ["torch", "transformers"])):
        print("  not compared with transformers, which is not installed with torch")
        return
    try:
        times = transformers_step_seconds(pair / "target", "cuda") / step
    # torch asserts if it was built without CUDA.
    except (AssertionError, ImportError, RuntimeError) as failure:
        print(f"  not compared with transformers, which failed: {failure}")
        return
    figure = f"plain decoding is {times:.2f} times as fast as transformers'"
    goal(figure, f"{LEAST_TIMES_TRANSFORMERS}", times >= LEAST_TIMES_TRANSFORMERS)


def counts_of_a_step(program: Path, pair: Path, flags: list[str]) -> list[float]:
    """The difference of two lengths has no loading and no prefill."""
    totals = []
    for new_tokens in (2, 4):
        with tempfile.NamedTemporaryFile() as file:
            with variable("STAND_IN_COUNTS", file.name):
                [result] = generate(program, pair, flags, [2], new_tokens)
            counts = json.load(file)
        copied = [counts[key] for key in ("bytes_to_card", "bytes_to_host", "waits")]
        totals.append([steps(result), sum(counts["launches"].values()), *copied])
    more_steps, *more = (b - a for a, b in zip(*totals))
    return [count / more_steps for count in more]


def count_on_the_stand_in(program: Path, folder: Path | None) -> None:
    """Every layer costs the same, so two small depths give the whole one."""
    modes = {"a plain step": PLAIN, "a round that verifies 8 tokens": EIGHT_TOKENS}
    least = shaped_pair.LEAST_LAYERS
    by_depth = []
    for layers in (least, least + 1):
        with shaped_pair.made(folder, layers) as pair:
            by_depth.append(
                [counts_of_a_step(program, pair, m) for m in modes.values()]
            )
    print(
        f"  counted at {least} and {least + 1} layers, and given for {shaped_pair.LAYERS}"
    )
    for name, few, more in zip(modes, *by_depth):
        launches, to_card, to_host, waits = (
            a + (b - a) * (shaped_pair.LAYERS - least) for a, b in zip(few, more)
        )
        print(
            f"  {name}: {launches:.0f} launches ({more[0] - few[0]:.0f} a layer), "
            f"{to_card:.0f} bytes to the card, {to_host:.0f} to the host, {waits:.0f} waits"
        )
