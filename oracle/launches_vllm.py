"""The command lines that vLLM is asked about."""

import json
from typing import Any

from answer import Launch

SPECULATION: dict[str, dict[str, Any]] = {
    "eagle3": {"method": "eagle3", "model": "DRAFT"},
    "eagle": {"method": "eagle", "model": "DRAFT"},
    "speculators": {"method": "eagle3", "model": "DRAFT"},
    "standalone": {"method": "draft_model", "model": "DRAFT"},
    "dflash": {"method": "dflash", "model": "DRAFT"},
    "dflash2": {"method": "dflash", "model": "DRAFT"},
    "dspark": {"method": "dspark", "model": "DRAFT"},
    "mimo": {"method": "mtp"},
    "qwen3.5": {"method": "mtp"},
}
SMALL = ["--max-num-seqs", "4"]
OWN_FLAGS = {"mimo": ["--trust-remote-code"], "qwen3.5": ["--language-model-only"]}
TOKENS = "num_speculative_tokens"
REJECTION = "rejection_sample_method"
SCHEDULE = "num_speculative_tokens_per_batch_size"


def line(pair: str, **keys: Any) -> list[str]:
    """A key that is given as None is left out."""
    config = SPECULATION[pair] | {TOKENS: 3} | keys
    written = json.dumps({key: value for key, value in config.items() if value is not None})
    return ["TARGET", *SMALL, *OWN_FLAGS.get(pair, []), "--speculative-config", written]


def keys(pair: str, **changed: Any) -> Launch:
    return Launch(pair, f"with {json.dumps(changed)}", line(pair, **changed), whole=True)


def flags(pair: str, words: str, **env: str) -> Launch:
    name = " ".join([*(f"{variable}={value}" for variable, value in env.items()), *words.split()])
    return Launch(pair, f"with {name}", words.split(), env)


def whole(pair: str, words: str) -> Launch:
    return Launch(pair, f"as {words}", [*words.split(), *SMALL], whole=True)


LINES = {pair: line(pair) for pair in SPECULATION}
PACKAGING: dict[str, list[dict[str, Any]]] = {}

METHODS = [
    *(keys(pair, method=None) for pair in ["eagle3", "dflash", "speculators", "standalone"]),
    keys("eagle3", method="eagle"),
    keys("eagle3", method="EAGLE3"),
    keys("eagle3", method="mtp"),
    keys("eagle3", model=None),
    keys("eagle", method="eagle3"),
    keys("dflash", method="eagle3"),
    keys("dflash", method="dspark"),
    *(keys("dspark", method=name) for name in [None, "dflash"]),
    keys("standalone", method="eagle"),
    keys("standalone", method="mtp", model=None),
    keys("mimo", method="mimo_mtp"),
    keys("qwen3.5", method="qwen3_next_mtp"),
    keys("eagle3", method="ngram", model=None, prompt_lookup_min=3, prompt_lookup_max=2),
    whole("speculators", "DRAFT"),
    whole("eagle3", "TARGET --spec-method eagle3 --spec-model DRAFT --spec-tokens 2"),
    whole("eagle", "TARGET -sc.method eagle -sc.model DRAFT -sc.num-speculative-tokens 2"),
]
LENGTHS = [
    *(keys(pair, **{TOKENS: None}) for pair in ["eagle3", "speculators", "dflash", "mimo"]),
    *(keys("eagle3", **{TOKENS: tokens}) for tokens in [0, 1, "2", 2.5]),
    keys("dflash", **{TOKENS: 1}),
    keys("dspark", **{TOKENS: None}),
    keys("qwen3.5", **{TOKENS: 1}),
    *(keys("eagle3", max_model_len=length) for length in [0, 16, 100000]),
    keys("standalone", max_model_len=256),
    *(keys("eagle3", **{SCHEDULE: [ranges]}) for ranges in [[1, 8, 0], [1, 8, 3], [2, 8, 3]]),
]
SAMPLING = [
    *(keys("eagle3", **{REJECTION: name}) for name in ["block", "strict", "synthetic"]),
    keys("eagle3", **{REJECTION: "synthetic"}, synthetic_acceptance_length=4.0),
    keys("eagle3", synthetic_acceptance_length=3.0),
    keys("eagle3", draft_sample_method="probabilistic"),
    keys("eagle3", draft_sample_method="gumbel"),
    keys("eagle3", draft_sample_method="probabilistic", use_local_argmax_reduction=True),
    *(keys(pair, use_local_argmax_reduction=True) for pair in ["eagle3", "eagle", "mimo"]),
    keys("eagle3", fly_entropy_top_k=0),
]
OTHER_KEYS = [
    *(keys(pair, parallel_drafting=True) for pair in ["eagle3", "dflash"]),
    *(keys("eagle3", draft_tensor_parallel_size=size) for size in [1, 2]),
    keys("eagle3", tensor_parallel_size=1),
    keys("eagle3", draft_decode_context_parallel_size=2),
    keys("eagle3", enforce_eager=True),
    keys("eagle3", enforce_eager="maybe"),
    keys("eagle3", disable_padded_drafter_batch=True),
    keys("eagle3", speculative_token_tree="[(0,), (0, 0)]"),
    keys("eagle3", subfolder="eagle3"),
    keys("eagle3", quantization="awq"),
    keys("eagle3", quantization="int3"),
    keys("eagle3", attention_backend="FLASH"),
    keys("eagle3", moe_backend="fastest"),
    keys("eagle3", kv_cache_dtype="auto"),
    keys("eagle3", kv_cache_dtype="fp7"),
    keys("eagle3", draft_load_config={"load_format": "dummy"}),
    keys("eagle3", prompt_lookup_max=4),
    keys("eagle3", dspark_draft_topk=4),
    *(keys("dspark", dspark_draft_topk=count) for count in [4, 128]),
    keys("eagle3", index_share_for_mtp_iteration=True),
    keys("eagle3", draft_lm_head_quantization="fp8"),
    keys("dflash", prefill_context_kv_only=True),
]
FLAGS = [
    *(flags(pair, "--dtype float32") for pair in ["eagle3", "dflash"]),
    flags("eagle", "--dtype half"),
    *(flags("eagle3", f"--max-model-len {length}") for length in ["1k", "100000"]),
    flags("eagle3", "--spec-tokens 2"),
    flags("eagle3", "--load-format dummy"),
    flags("eagle3", "--kv-sharing-fast-prefill"),
    flags("eagle3", "--no-enable-prefix-caching"),
    flags("eagle3", "--no-enable-chunked-prefill --max-num-batched-tokens 64"),
    flags("eagle3", "--max-num-seqs 2 --max-num-batched-tokens 3"),
    flags("eagle3", "--enable-lora --max-num-batched-tokens 15"),
    flags("eagle3", "--watermark-config.key 1"),
    flags("eagle3", "", VLLM_USE_V2_MODEL_RUNNER="0"),
    flags("dflash", "--max-num-batched-tokens 4"),
    flags("dflash", "--max-num-batched-tokens 12"),
    flags("standalone", "--max-num-batched-tokens 16"),
    flags("qwen3.5", "--mamba-cache-mode align"),
    flags("qwen3.5", "--no-enable-prefix-caching"),
]
CHANGES = METHODS + LENGTHS + SAMPLING + OTHER_KEYS + FLAGS
