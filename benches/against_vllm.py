"""Gives the same launch lines to vLLM's config classes and to `draftlock check`, and compares them.

Run it with a Python that has vLLM, once the models of pairs/ are in the hub cache. It stays
offline, needs no GPU, and exits 1 if the two differ on any line.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import vllm_config
from runs import PROGRAM, ROOT, Json, draftlock
from vllm_config import Refusal, Settings

ENGINE = f"--engine=vllm@{vllm_config.RELEASE}"
METHODS = {"STANDALONE": "draft_model", "NEXTN": "mtp"}
# With these, draftlock says that vLLM stops before it loads the draft.
EARLY_CODES = {f"engine::{name}" for name in ("flags", "tree", "vocab-size", "target")}
MISSING_CLASS = "which it does not have"
KEYS: list[Json] = [
    {"num_speculative_tokens": None},
    {"num_speculative_tokens": 0},
    {"num_speculative_tokens": 7},
    {"method": "EAGLE3"},
    {"speculative_token_tree": "[(0,), (1,)]"},
    {"enforce-eager": True},
    {"tensor_parallel_size": 1},
    {"draft_tensor_parallel_size": 1},
    {"draft_tensor_parallel_size": 2},
    {"max_model_len": 1024},
    {"max_model_len": 4096},
    {"max_model_len": 1 << 20},
    {"parallel_drafting": True},
    {"rejection_sample_method": "block"},
    {"rejection_sample_method": "strict"},
    {"draft_sample_method": "probabilistic"},
    {"draft_sample_method": "gumbel"},
    {"synthetic_acceptance_length": 2},
    {"dspark_draft_topk": 4},
    {"draft_lm_head_quantization": "fp8"},
    {"index_share_for_mtp_iteration": True},
    {"prefill_context_kv_only": True},
    {"use_heterogeneous_vocab": True},
    {"enable_adaptive_verification": True, "use_local_argmax_reduction": True},
]
FLAGS = ["--dtype half", "--max-model-len 4k", "--max-model-len 4K"]


def line(pair: Json, keys: Json, flags: str = "") -> str:
    config = {
        "method": METHODS.get(pair["method"], pair["method"].lower()),
        "model": pair["draft"] and f"./{pair['draft']}",
        "num_speculative_tokens": 3,
    } | keys
    text = json.dumps({k: v for k, v in config.items() if v is not None})
    return f"vllm serve ./{pair['target']} -sc {shlex.quote(text)} {flags}"


def varied_lines(pairs: list[Json]) -> Iterator[str]:
    """Each key and flag on one sound pair of each method."""
    for pair in {pair["method"]: pair for pair in reversed(pairs)}.values():
        yield from (line(pair, keys) for keys in KEYS)
        yield from (line(pair, {}, flags) for flags in FLAGS)


def exported_lines(program: Path, pairs: list[Json]) -> Iterator[str]:
    def run(*words: str) -> str:
        done = subprocess.run([program, *words], capture_output=True, check=False)
        return done.stdout.decode().strip()

    folders = sorted(str(folder) for folder in (ROOT / "pairs").iterdir())
    for index, folder in enumerate(folders.copy()):
        models = draftlock(program, ["check", folder]).report["pairs"][0]
        target, draft = (reference(folder, models[s]) for s in ("target", "draft"))
        name = f"locked-{index}"
        run("init", name, "--target", target, "--draft", draft, "--steps=5", ENGINE)
        run("lock", f"pairs/{name}", "--static")
        folders.append(f"pairs/{name}")
    # The corpus has no tokenizers, so its pairs cannot be locked.
    for index, pair in enumerate(pairs):
        models = [f"--{s}=./{pair[s]}" for s in ("target", "draft") if pair[s]]
        run("init", f"listed-{index}", *models, f"--method={pair['method']}")
        folders.append(f"pairs/listed-{index}")
    yield from filter(None, (run("export", f, "--as=vllm") for f in folders))


def reference(pair_folder: str, model: Json) -> str:
    if "repo" in model:
        return f"{model['repo']}@{model['commit']}"
    return str(Path(pair_folder, model["path"]).resolve())


def our_settings(effective: Json) -> Settings:
    return Settings(
        method=effective["method"],
        tokens=(effective["tree"] or {}).get("draft_tokens", 0) - 1,
        taps=effective["taps"],
        dtype=effective["dtype"]["draft"],
        context_length=effective["context_length"],
        revisions=[effective["revision"][side] for side in ("target", "draft")],
    )


def compare(program: Path, launch: str) -> tuple[str, str]:
    """The kind of outcome, and its details."""
    theirs = vllm_config.configure(launch)
    check = ["check", "--command", launch, ENGINE]
    report = draftlock(program, check, exits=(0, 1, 2, 3)).report
    errors = [f for f in report["findings"] if f["severity"] == "error"]
    codes = " ".join(sorted({f["code"] for f in errors})) or "bad usage"
    is_refused = bool(errors or report["errors"])
    if isinstance(theirs, Refusal):
        if "trust_remote_code" in theirs.reason:
            return "needs a repository's code", ""
        kind = "both refuse" if is_refused else "DIFFER"
        return kind, f"{codes if is_refused else 'we accept'}; {theirs.reason:.260}"
    early = [
        f for f in errors if f["code"] in EARLY_CODES or MISSING_CLASS in f["message"]
    ]
    if early or report["errors"]:
        return "DIFFER", f"vLLM accepts; {(early + report['errors'])[0]['message']}"
    effective = report["pairs"][0].get("effective")
    if effective is None:
        return ("only we refuse", codes) if errors else ("DIFFER", "no settings")
    ours: dict[str, Any] = asdict(our_settings(effective))
    unlike = {k: (ours[k], v) for k, v in asdict(theirs).items() if ours[k] != v}
    # A draft of another kind than the method has no settings of that method.
    if "method::" in codes or "engine::method" in codes:
        unlike = {key: both for key, both in unlike.items() if key == "method"}
    if unlike:
        return "DIFFER", f"ours and vLLM's: {unlike}"
    return ("only we refuse", codes) if errors else ("both accept", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds pairs.json")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--all", action="store_true", help="print agreements too")
    arguments = parser.parse_args()
    corpus, program = arguments.corpus.resolve(), arguments.program.resolve()
    pairs = json.loads((corpus / "pairs.json").read_text())
    sound = [pair for pair in pairs if pair["expect"] == "compatible"]
    differences = 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        materialise = [sys.executable, str(corpus / "materialize.py"), str(corpus), "."]
        subprocess.run(materialise, check=True)
        groups = {
            "exported": list(exported_lines(program, sound)),
            "corpus": [line(pair, {}) for pair in pairs],
            "no method": [line(p, {"method": None}) for p in sound if p["draft"]],
            "keys and flags": list(varied_lines(sound)),
        }
        for group, launches in groups.items():
            tally: Counter[str] = Counter()
            for launch in launches:
                kind, details = compare(program, launch)
                tally[kind] += 1
                if kind == "DIFFER" or arguments.all:
                    print(f"{kind}: {launch}\n    {details}", flush=True)
            differences += tally["DIFFER"]
            print(f"{group}, {len(launches)} lines: {dict(tally)}", flush=True)
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
