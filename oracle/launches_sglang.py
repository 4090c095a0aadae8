"""SGLang's sound command line for each pair, and the changes to them that it is asked about.

Nothing here is refused only for want of a GPU, and no variable is one that SGLang reads when it is
imported, which is before a case is known.
"""

from answer import Launch
from cases import Edit

ALGORITHM = "--speculative-algorithm"
STEPS, TOPK = "--speculative-num-steps", "--speculative-eagle-topk"
TOKENS, BLOCK = "--speculative-num-draft-tokens", "--speculative-dflash-block-size"
DSPARK_BLOCK = "--speculative-dspark-block-size"
WINDOW, SINK = "--speculative-draft-window-size", "--speculative-draft-sink-size"
REJECTION, ADAPTIVE = "--speculative-use-rejection-sampling", "--speculative-adaptive"
STRATEGY = "--mamba-radix-cache-strategy"
TARGET = "--model-path TARGET"
BOTH = f"{TARGET} --speculative-draft-model-path DRAFT"
# For a folder with no tokenizer_config.json, which SGLang cannot do without.
BARE = f"{TARGET} --skip-tokenizer-init"


def tree(steps: int, topk: int, tokens: int) -> str:
    return f"{STEPS} {steps} {TOPK} {topk} {TOKENS} {tokens}"


CHAIN, TREE = tree(3, 1, 4), tree(3, 2, 6)
LINES = {
    "eagle3": f"{BOTH} {ALGORITHM} EAGLE3 {CHAIN}".split(),
    "eagle": f"{BOTH} {ALGORITHM} EAGLE {CHAIN}".split(),
    "standalone": f"{BOTH} {ALGORITHM} STANDALONE {CHAIN}".split(),
    "dflash": f"{BOTH} {ALGORITHM} DFLASH".split(),
    "dflash2": f"{BOTH} {ALGORITHM} DFLASH".split(),
    "dspark": f"{BOTH} {ALGORITHM} DSPARK {DSPARK_BLOCK} 3".split(),
    "mimo": f"{BARE} --trust-remote-code {ALGORITHM} EAGLE {CHAIN}".split(),
    "qwen3.5": f"{BARE} {ALGORITHM} NEXTN {CHAIN}".split(),
}
PACKAGING: dict[str, list[Edit]] = {
    "eagle": [{"op": "set", "key": ["architectures"], "value": ["LlamaForCausalLMEagle"]}]
}

# Added to the sound line. A word such as NAME=1 is a variable.
ADDED = {
    "eagle3": [
        *(tree(*shape) for shape in [(4, 4, 16), (1, 2, 3), (4, 2, 4), (2, 2, 8), (3, 1, 8)]),
        *(tree(*shape) for shape in [(1, 1, 2), (3, 0, 4), (2, 96, 8)]),
        *(f"{ALGORITHM} {name}" for name in ["eagle3", "EAGLE", "EAGLE-3", "DFLASH"]),
        "--speculative-accept-threshold-single 0.5",
        REJECTION,
        f"{REJECTION} {TREE}",
        f"{REJECTION} --speculative-accept-threshold-acc 0.5",
        *(f"{WINDOW} {size}" for size in [0, 1, 4096]),
        f"{SINK} 4",
        f"{WINDOW} 4096 {SINK} -1",
        f"{ADAPTIVE} {tree(2, 1, 3)}",
        f"{ADAPTIVE} {TREE}",
        *(f"--speculative-draft-load-format {name}" for name in ["dummy", "safetensors", "pt"]),
        *(f"--speculative-attention-mode {name}" for name in ["decode", "verify"]),
        "--speculative-draft-kv-cache-dtype int8",
        "--speculative-draft-model-quantization unquant",
        "--speculative-draft-model-quantization awq",
        "--speculative-token-map DRAFT/absent.pt",
        "--speculative-moe-a2a-backend deepep_v2",
        "--speculative-num-tokens 4",
        *(f"--dtype {name}" for name in ["float16", "float32", "bf16"]),
        *(f"--context-length {length}" for length in [2048, 8192]),
        "--context-length 8192 SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1",
        '--json-model-override-args {"num_hidden_layers":8}',
        "--page-size 16",
        "--chunked-prefill-size 4",
        "--enable-mixed-chunk",
        "--disable-radix-cache",
        "--max-running-requests 1",
        "--attention-backend flex_attention",
        "--attention-backend torch_native",
        "--enable-lmcache",
        "--pp-size 2",
    ],
    "eagle": [
        TREE,
        *(f"{ALGORITHM} {name}" for name in ["NEXTN", "EAGLE3", "STANDALONE"]),
        "--speculative-token-map DRAFT/absent.pt",
        "--pp-size 2",
        f"--pp-size 2 {ADAPTIVE} SGLANG_ENABLE_PP_SPEC=1",
    ],
    "standalone": [
        TREE,
        f"{ALGORITHM} EAGLE",
        REJECTION,
        "--speculative-use-block-verification",
        "--enable-mixed-chunk",
        "--tp-size 2 --attn-dp-size 2",
        "--enable-lora --max-lora-rank 8 --lora-target-modules q_proj",
        "SGLANG_ENABLE_DP_SPEC_PREFILL_COORDINATION=1",
    ],
    "dflash": [
        *(f"{BLOCK} {size}" for size in [0, 2, 16]),
        f"{BLOCK} 4 {TOKENS} 3",
        f"{STEPS} 3",
        f"{TOPK} 4",
        f"{WINDOW} 2",
        REJECTION,
        f"{ALGORITHM} EAGLE3",
        "--pp-size 2",
    ],
    "dspark": [
        f"{DSPARK_BLOCK} 0",
        f"{TOKENS} 3",
        f"{STEPS} 3",
        f"{TOPK} 4",
        f"{ALGORITHM} DFLASH",
    ],
    "mimo": [TREE, f"{ALGORITHM} NEXTN", f"{ALGORITHM} EAGLE3", "--enable-multi-layer-eagle"],
    "qwen3.5": [
        "--disable-radix-cache",
        "--mamba-track-interval 2",
        f"{STRATEGY} no_buffer",
        f"{STRATEGY} no_buffer --disable-overlap-schedule",
        f"{STRATEGY} extra_buffer",
    ],
}
# In place of the sound line.
WHOLE = {
    "eagle3": {
        "no tree": f"{BOTH} {ALGORITHM} EAGLE3",
        "topk alone": f"{BOTH} {ALGORITHM} EAGLE3 {TOPK} 1",
        "steps alone": f"{BOTH} {ALGORITHM} EAGLE3 {STEPS} 3",
        "steps and topk alone": f"{BOTH} {ALGORITHM} EAGLE3 {STEPS} 3 {TOPK} 1",
        "no draft": f"{TARGET} {ALGORITHM} EAGLE3 {CHAIN}",
        "no algorithm": f"{BOTH} {CHAIN}",
    },
    "speculators": {"as it is saved": f"{BOTH} {ALGORITHM} EAGLE3 {CHAIN}"},
    "standalone": {"no tree": f"{BOTH} {ALGORITHM} STANDALONE"},
    "dflash": {"no draft": f"{TARGET} {ALGORITHM} DFLASH"},
    "dspark": {"no block size": f"{BOTH} {ALGORITHM} DSPARK"},
}


def added(pair: str, line: str) -> Launch:
    variables = [word for word in line.split() if word.startswith("SGLANG_")]
    arguments = [word for word in line.split() if word not in variables]
    env = dict(variable.split("=") for variable in variables)
    return Launch(pair, line.replace("--speculative-", "--"), arguments, env)


CHANGES = [added(pair, line) for pair, lines in ADDED.items() for line in lines] + [
    Launch(pair, name, line.split(), whole=True)
    for pair, lines in WHOLE.items()
    for name, line in lines.items()
]
