"""The launch lines that llama-server is asked about, and the files that they name."""

SIMPLE = "standalone-00001-of-00002.gguf"
# Each is a copy of a file, with another text for the token of this id.
ALTERED = {"token-4.gguf": ("target-Q4_1.gguf", 4), "token-5.gguf": ("target-Q4_1.gguf", 5)}
REPOSITORIES = {
    "acme/target-GGUF": {
        "t-BF16.gguf": "target.gguf",
        "t-Q4_1.gguf": "target-Q4_1.gguf",
        "eagle3-t-BF16.gguf": "eagle3.gguf",
    },
    "acme/eagle3-GGUF": {"eagle3-t-BF16.gguf": "eagle3.gguf"},
    "acme/drafts-GGUF": {"head-BF16.gguf": "eagle3.gguf", "block-F16.gguf": "dflash.gguf"},
    "acme/hybrid-GGUF": {"h-BF16.gguf": "hybrid.gguf"},
    "acme/trunk-GGUF": {"h-BF16.gguf": "hybrid-without-mtp.gguf"},
    "acme/parted-GGUF": {
        "h-BF16.gguf": "hybrid-without-mtp.gguf",
        "mtp-h-BF16.gguf": "mtp-of-hybrid.gguf",
    },
}
SOUND = "model = hybrid.gguf\nspec-type = draft-mtp\nspec-draft-p-min = 0\n"
PRESETS = {
    "typed.ini": f"[*]\nspec-type = draft-mtp\n[m]\nm = target.gguf\nmd = {SIMPLE}\n"
    "spec-type = draft-simple ; its own wins\njinja = true\nspec-draft-p-min = 0\n",
    "untyped.ini": f"version = 1\n[m]\nmodel = target.gguf\nmodel-draft = {SIMPLE}\n"
    "spec-draft-p-min = 0\n",
    "common.ini": "[*]\nLLAMA_ARG_SPEC_TYPE = draft-mtp\nspec-draft-p-min = 0\n"
    "[m]\nmodel = hybrid.gguf\n",
    "twice.ini": f"[m]\n{SOUND}[m]\nmodel = hybrid.gguf\nmd = hybrid-without-mtp.gguf\n"
    "spec-draft-p-min = 0\n",
    "indented.ini": f"[m]\n{SOUND}  jinja = true\n",
    "underscores.ini": f"[m]\n{SOUND}batch_size = 64\n",
    "unknown.ini": f"[m]\n{SOUND}[other]\nmodel = target.gguf\nno-such-key = 1\n",
    "removed.ini": f"[m]\n{SOUND}LLAMA_ARG_DRAFT_MAX = 4\n",
}

SERVER = "llama-server --spec-draft-p-min 0"
TARGET = f"{SERVER} -m target.gguf"
TYPED = "--spec-type draft-simple"
STANDALONE = f"{TARGET} -md {SIMPLE}"
TRUNK = f"{SERVER} -m hybrid-without-mtp.gguf"
TYPES = ["draft-simple", "draft-eagle3", "draft-dflash", "draft-mtp"]
DRAFTS = [SIMPLE, "eagle3.gguf", "dflash.gguf"]

LINES = [
    # Each draft with each type, and with none.
    *(f"{TARGET} -md {draft} --spec-type {name}" for draft in DRAFTS for name in TYPES),
    *(f"{TARGET} -md {draft}" for draft in DRAFTS),
    *(f"{TARGET} --spec-type {name}" for name in TYPES),
    f"{TARGET} -md speculators.gguf --spec-type draft-eagle3",
    f"{SERVER} -m target-Q4_1.gguf -md eagle3.gguf --spec-type draft-eagle3",
    f"{TARGET} -md dflash.gguf --spec-type draft-dflash --spec-draft-n-max 40",
    # MTP.
    f"{SERVER} -m hybrid.gguf --spec-type draft-mtp",
    f"{TRUNK} --spec-type draft-mtp",
    f"{TRUNK} -md mtp-of-hybrid.gguf --spec-type draft-mtp",
    f"{TRUNK} -md mtp-of-hybrid.gguf",
    f"{TRUNK} -md mtp-of-hybrid.gguf {TYPED}",
    f"{TRUNK} -md hybrid.gguf {TYPED}",
    # A target that gives no taps, and another vocabulary.
    f"{SERVER} -m qwen2.gguf -md eagle3.gguf --spec-type draft-eagle3",
    f"{SERVER} -m qwen2.gguf -md dflash.gguf --spec-type draft-dflash",
    f"{TARGET} -md token-4.gguf {TYPED}",
    f"{TARGET} -md token-5.gguf {TYPED}",
    # Lists of types.
    *(
        f"{STANDALONE} {types}"
        for types in [
            "--spec-type none",
            "--spec-type draft-simple,none",
            "--spec-type draft-simple --spec-type none",
            "--spec-type ngram-cache",
            "--spec-type ngram-mod,draft-simple",
            "--spec-type ngram-mod --spec-type draft-simple",
            "--spec-type draft-simple,draft-eagle3",
            "--spec-default",
            "--spec-type draft",
            "--spec-type Draft-Simple",
            "--spec-type draft_simple",
            "--spec_type draft-simple",
            "--spec-type=draft-simple",
            "--spec-typ draft-simple",
        ]
    ),
    f"{TARGET} -md dflash.gguf --spec-type none",
    f"{TARGET} -md dflash.gguf --spec-default",
    f"{SERVER} -m hybrid.gguf --spec-type mtp",
    # Other flags.
    *(
        f"{STANDALONE} {TYPED} {flags}"
        for flags in [
            "--spec-draft-n-max 4",
            "--spec-draft-n-max 0",
            "--spec-draft-n-max four",
            "--spec-draft-n-max 2 --spec-draft-n-min 2",
            "--spec-draft-n-max 2 --spec-draft-n-min 3",
            "--spec-draft-n-min 5",
            "--spec-draft-p-min 1.5",
            "--draft-max 4",
            "--draft-min 1",
            "--draft-p-min 0",
            "--ctx-size-draft 256",
            "--spec-replace a b",
            "--no-mmap",
            "-fa",
            "-fa off",
            "--jinja true",
            "--batch-size=64",
            "--tensor-parallel-size 1",
            "stray.gguf",
            "'--batch-size 64'",
            "--api-key=",
            "--spec-draft-n-max -1",
            "--spec-draft-n-max 16 -b 8 -ub 8",
            "--spec-draft-n-max 7 -b 8 -ub 8",
            "-fa yes",
            "-ctk q8",
            "-ctvd q8_0 -fa off",
            "--spec-draft-n-max 3 --spec-synth-len 3",
        ]
    ),
    # Variables.
    f"LLAMA_ARG_SPEC_TYPE=draft-simple LLAMA_ARG_SPEC_DRAFT_MODEL={SIMPLE} "
    f"LLAMA_ARG_MODEL=target.gguf LLAMA_ARG_SPEC_DRAFT_N_MAX=2 {SERVER}",
    f"LLAMA_ARG_MODEL_DRAFT={SIMPLE} {TARGET} {TYPED}",
    f"LLAMA_ARG_MODEL_DRAFT=eagle3.gguf {STANDALONE} {TYPED}",
    f"LLAMA_ARG_SPEC_DRAFT_MODEL=eagle3.gguf {STANDALONE} {TYPED}",
    f"LLAMA_ARG_DRAFT_MAX=4 {STANDALONE} {TYPED}",
    f"LLAMA_ARG_SPEC_TYPE=draft-mtp {STANDALONE} {TYPED}",
    f"LLAMA_ARG_SPEC_TYPE=none {STANDALONE} {TYPED}",
    f"LLAMA_ARG_SPEC_TYPE= {STANDALONE} {TYPED}",
    f"LLAMA_ARG_SPEC_DRAFT_N_MAX= {STANDALONE} {TYPED}",
    f"LLAMA_ARG_CTX_SIZE= {STANDALONE} {TYPED}",
    f"{TARGET} -md standalone-00002-of-00002.gguf {TYPED}",
    # Repositories.
    f"{SERVER} -hf acme/hybrid-GGUF:h-BF16.gguf --spec-type draft-mtp",
    f"{SERVER} -hf acme/hybrid-GGUF@main --spec-type draft-mtp",
    f"{SERVER} -hf acme/hybrid-GGUF:BF16 --spec-type draft-mtp",
    f"{SERVER} -hf acme/hybrid-GGUF -hff h-BF16.gguf --spec-type draft-mtp",
    f"{SERVER} -hf acme/trunk-GGUF --spec-type draft-mtp",
    f"{SERVER} -hf acme/parted-GGUF --spec-type draft-mtp",
    f"{SERVER} -hf acme/target-GGUF:Q4_1 --spec-type draft-eagle3",
    f"{SERVER} -hf acme/target-GGUF:Q4_1 -hfd acme/eagle3-GGUF",
    f"{SERVER} -hf acme/target-GGUF:Q4_1 -hfd acme/eagle3-GGUF:BF16 --spec-type draft-eagle3",
    f"{SERVER} -hf acme/target-GGUF -hfd acme/drafts-GGUF:BF16",
    f"{SERVER} -hf acme/target-GGUF -hfd acme/drafts-GGUF:BF16 --spec-type draft-eagle3",
    f"{SERVER} -hf acme/target-GGUF -hfd acme/drafts-GGUF -md block-F16.gguf",
    f"{SERVER} -hf acme/hybrid-GGUF -hfd acme/trunk-GGUF {TYPED}",
    f"{SERVER} -m hybrid.gguf -hfd acme/trunk-GGUF {TYPED}",
    # Routers.
    *(f"llama-server --models-preset {name}" for name in PRESETS),
    "llama-server --models-preset untyped.ini --spec-type draft-simple",
]
