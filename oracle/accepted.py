"""Has a real engine serve trained block drafts, and writes what each of its steps accepted.

    oracle/vllm python ENV oracle/accepted.py vllm [NAME...]

A draft is `fixtures/families/trained/NAME.json`, which names the engines and lengths to ask about.
"""

import argparse
import importlib
import json
import multiprocessing
import shutil
import tempfile
from itertools import pairwise
from pathlib import Path
from types import ModuleType

from cases import FIXTURES

TRAINED = FIXTURES / "families" / "trained"


def line(engine: str, folder: Path, method: str, drafted: int) -> list[str]:
    """In float32, so that no near tie is decided by rounding."""
    target, draft = str(folder / "target"), str(folder / "draft")
    if engine == "vllm":
        config = json.dumps({"method": method, "model": draft, "num_speculative_tokens": drafted})
        return [target, "--dtype=float32", "--max-num-seqs=20", "--speculative-config", config]
    return [
        *("--model-path", target, "--speculative-draft-model-path", draft, "--dtype=float32"),
        *("--speculative-algorithm", method.upper(), "--max-total-tokens=4096"),
        f"--speculative-num-draft-tokens={drafted + 1}",
    ]


def take(name: str, engine: ModuleType, file: Path, drafted: int) -> None:
    """In a child, since a process can start an engine only once."""
    pair = json.loads(file.read_text())
    lines = (TRAINED / "prompts.jsonl").read_text().splitlines()
    prompts = [json.loads(prompt)["input_ids"] for prompt in lines]
    length = len(pair["output_ids"][0])
    with tempfile.TemporaryDirectory() as folder:
        for side in ("target", "draft"):
            shutil.copytree(TRAINED / pair[side], Path(folder, side))
        arguments = line(name, Path(folder), pair["block_method"], drafted)
        # The last step that counts must not be cut short.
        grown = engine.outputs_by_step(arguments, prompts, length + drafted)
    assert [outputs[-1][:length] for outputs in grown] == pair["output_ids"], "other tokens"
    sizes = [sorted({len(output) for output in outputs if output}) for outputs in grown]
    counts = [[end - start - 1 for start, end in pairwise(own) if start < length] for own in sizes]
    mean = 1 + sum(map(sum, counts)) / sum(map(len, counts))
    pair[name][str(drafted)] = {"acceptance_length": round(mean, 4), "accepted": counts}
    file.write_text(json.dumps(pair) + "\n")
    print(f"{file.stem} on {name}: {mean:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["vllm", "sglang"])
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    engine = importlib.import_module(f"ask_{options.engine}")
    engine.preload()
    failed = []
    for file in sorted(TRAINED.glob("*.json")):
        pair = json.loads(file.read_text())
        if "block_method" not in pair or (options.names and file.stem not in options.names):
            continue
        for drafted in pair.get(options.engine, []):
            arguments = (options.engine, engine, file, int(drafted))
            child = multiprocessing.get_context("fork").Process(target=take, args=arguments)
            child.start()
            child.join()
            failed += [file.stem] * (child.exitcode != 0)
    if failed:
        raise SystemExit(f"no answer for {', '.join(failed)}")


if __name__ == "__main__":
    main()
