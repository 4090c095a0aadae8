"""Compares draftlock's prompts with transformers', for each chat template in a folder.

Run it with the Python of vLLM, or of SGLang for `--engine sglang`: the engine's own code prepares
each request. It exits with 1 if any prompt differs.
"""

import argparse
import contextlib
import copy
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch
from chat_judges import JUDGES, Judge
from chat_requests import REQUESTS
from runs import PROGRAM, Failed, Json, draftlock
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WIDTH, VOCAB = 32, 512
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "vocab_size": VOCAB,
    "max_position_embeddings": 32768,
    "tie_word_embeddings": True,
}
TOKENIZER_CONFIG = {"bos_token": "<bos>", "eos_token": "<eos>"}


def write_tokenizer(model: Path, whole: list[str]) -> Tokenizer:
    """A token for each byte, and one for each of `whole`, so that a right prompt is short."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({c: n for n, c in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens([*TOKENIZER_CONFIG.values(), *whole])
    tokenizer.save(str(model / "tokenizer.json"))
    return tokenizer


def write_model(model: Path) -> None:
    layer = "model.layers.0"
    matrices = [f"{layer}.self_attn.{name}_proj" for name in "qkvo"]
    matrices += [f"{layer}.mlp.{name}_proj" for name in ("gate", "up", "down")]
    norms = [f"{layer}.{name}_layernorm" for name in ("input", "post_attention")]
    shapes: dict[str, list[int]] = {"model.embed_tokens": [VOCAB, WIDTH]}
    shapes |= {name: [WIDTH, WIDTH] for name in matrices}
    shapes |= {name: [WIDTH] for name in [*norms, "model.norm"]}
    torch.manual_seed(0)
    weights = {f"{name}.weight": torch.rand(shape) for name, shape in shapes.items()}
    save_file(weights, model / "model.safetensors")
    (model / "config.json").write_text(json.dumps(CONFIG))
    (model / "tokenizer_config.json").write_text(json.dumps(TOKENIZER_CONFIG))
    write_tokenizer(model, [])


def theirs(judge: Judge, template: str) -> dict[str, str]:
    """By name, the prompt of each request that is not refused."""
    render, prompts = judge(template), {}
    for name, request in REQUESTS.items():
        with contextlib.suppress(Exception):
            prompts[name] = render(copy.deepcopy(request))
    return {name: prompt for name, prompt in prompts.items() if prompt}


def ours(
    program: Path, engine: str, model: Path, expected: dict[str, str]
) -> dict[str, str]:
    """For the same names, draftlock's prompt or its complaint."""
    file = model.parent / "requests.jsonl"
    lines = [json.dumps({"id": name} | REQUESTS[name]) + "\n" for name in expected]
    file.write_text("".join(lines))
    tokenizer = write_tokenizer(model, list(expected.values()))
    arguments = ["generate", "--no-draft", f"--target={model}", f"--prompts={file}"]
    arguments += ["--max-new-tokens=2"] + [f"--engine={engine}"] * (engine != "none")
    try:
        results: list[Json] = draftlock(program, arguments).report["results"]
    except Failed as failure:
        if len(expected) == 1:
            return dict.fromkeys(expected, str(failure).splitlines()[-1])
        alone = [ours(program, engine, model, dict([e])) for e in expected.items()]
        return {name: prompt for one in alone for name, prompt in one.items()}
    whole = {tokenizer.token_to_id(text): text for text in expected.values()}
    return {
        r["id"]: whole.get(r["prompt_ids"][0], "")
        + tokenizer.decode(r["prompt_ids"][r["prompt_ids"][0] in whole :])
        for r in results
    }


def difference(expected: str, found: str) -> str:
    start = max(0, len(os.path.commonprefix([expected, found])) - 30)
    return f"  theirs {expected[start:][:120]!r}\n  ours   {found[start:][:240]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=Path, help="a folder of .jinja files")
    parser.add_argument("--engine", choices=JUDGES, default="none")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    options = parser.parse_args()

    files = sorted(options.templates.glob("*.jinja"))
    rendered, same = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        model.mkdir()
        write_model(model)
        judge = JUDGES[options.engine](model)
        for file in files:
            expected = theirs(judge, file.read_text())
            if not expected:
                continue
            (model / "chat_template.jinja").write_bytes(file.read_bytes())
            found = ours(options.program, options.engine, model, expected)
            for name, prompt in expected.items():
                rendered[name] += 1
                same[name] += found[name] == prompt
                if found[name] != prompt:
                    print(f"{file.name}, {name}:\n{difference(prompt, found[name])}")
    print(f"{len(files)} templates, engine {options.engine}")
    for name in REQUESTS:
        print(f"{name}: {same[name]} of the {rendered[name]} that render are the same")
    sys.exit(not rendered or same != rendered)


if __name__ == "__main__":
    main()
