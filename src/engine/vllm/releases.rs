//! What changed in which vLLM release, as read from the source of each. What a script can read is
//! in the generated tables. The files named here are in the `vllm` package.

use std::sync::LazyLock;

use super::flags::OVERRIDES;
use crate::engine::release::ConfigReading;
use crate::engine::{EngineId, Span, Tables, Version, generated};
use crate::finding::Side;

pub const ID: EngineId = EngineId("vLLM");

pub static TABLES: Tables = Tables {
    id: ID,
    releases: LazyLock::new(|| generated::releases(include_str!("releases.tsv"))),
    confirmed: Some(v(35)),
    capabilities: LazyLock::new(|| generated::capabilities(include_str!("capabilities.tsv"))),
    listed: &[
        ("method", "every method"),
        ("key", "keys of --speculative-config"),
        ("draft", "classes of drafts and MTP layers"),
        ("speculator", "types of speculators"),
        (
            "mtp",
            "targets whose MTP layer it runs, by model type or class",
        ),
        ("aux", "targets that give taps to EAGLE3, DFlash and DSpark"),
        ("quantisation", "quantisation methods"),
    ],
    workers: &RUNNERS,
    swapping_flags: &[
        ("--hf-config-path", "the target's config"),
        ("--model-class-overrides", "its model classes"),
    ],
    configs: ConfigReading {
        // Earlier releases may be installed with transformers 4, which checks no types.
        strict: Span::from(v(24)),
        overrides: (OVERRIDES, &[Side::Target]),
        needs_architectures: false,
        rope_types: &["su", "ntk", "mllama4", "deepseek_llama_scaling"],
        compares_rope_types: true,
    },
};

const OLDEST: Version = Version::new(0, 19, 1);

pub const fn v(minor: u32) -> Version {
    Version::new(0, minor, 0)
}

// Model runners: config/vllm.py
/// Each is the default for a target from this release on; before it, V1 is.
pub const V2_FOR_PLAIN_QWEN3: Span = Span::from(v(22));
pub const V2_FOR_PLAIN_LLAMA: Span = Span::from(v(23));
pub const V2_FOR_QUANTISED_LLAMA: Span = Span::from(v(24));
pub const V2_FOR_DENSE: Span = Span::from(v(25));
pub const V2_FOR_ALL: Span = Span::from(v(29));
pub const V2_FOR_DRAFT_MODEL: Span = Span::from(v(31));
pub const V2_ONLY: Span = Span::from(v(34));
pub const RUNNERS: [(Span, &str); 3] = [
    (Span::from(OLDEST), "model runner V1, or V2 on request"),
    (
        V2_FOR_PLAIN_QWEN3,
        "model runner V1 or V2, by target or on request",
    ),
    (V2_ONLY, "model runner V2 alone"),
];

// Flags and methods: engine/arg_utils.py, config/speculative.py, and from 0.34
// v1/worker/gpu/spec_decode/speculator_config.py
pub const HYPHENS_IN_KEYS: Span = Span::from(v(26));
pub const NAME_OVERRIDES_METHOD: Span = Span::before(v(34));
/// A DFlash draft's class names its method, which goes before the draft's name.
pub const CLASS_DECLARES_DFLASH: Span = Span::from(v(34));
/// The keys that only some of the methods that we audit take, and from when the rest refuse them.
pub const KEYS_OF_METHODS: [(&str, &[&str], Version); 6] = [
    ("dspark_draft_topk", &["dspark"], v(28)),
    ("index_share_for_mtp_iteration", &["mtp"], v(29)),
    (
        "draft_lm_head_quantization",
        &["eagle", "eagle3", "mtp"],
        v(34),
    ),
    ("xpress_topc", &[], v(34)),
    ("speculator_options", &[], v(34)),
    ("prefill_context_kv_only", &["dflash", "dspark"], v(35)),
];
/// What is looked for in the draft's name, in order, and the method that it selects.
pub const NAME_MARKS: [(&str, &str, Version); 4] = [
    ("eagle-", "eagle", OLDEST),
    ("eagle3", "eagle3", OLDEST),
    ("dflash", "dflash", v(20)),
    ("dspark", "dspark", v(25)),
];

// DFlash: config/vllm.py, config/speculative.py, v1/worker/gpu/spec_decode/dflash/config.py
/// Beside a float16 target.
pub const KEEPS_DFLASH_IN_BFLOAT16: Span = Span::from(v(36));
/// Model runner V2 takes DFlash from then on.
pub const V2_FOR_DFLASH: Span = Span::from(v(24));
/// And is the default for one that mixes sliding and full layers.
pub const V2_FOR_MIXED_LAYERS: Span = Span::from(v(26));
/// The block size of its config is the default for `num_speculative_tokens`.
pub const DSPARK_HAS_A_DEFAULT_LENGTH: Span = Span::from(v(31));

// Targets: model_executor/models/deepseek_v2.py
pub const DEEPSEEK_GIVES_THE_LAST_OUTPUT: Span = Span::from(v(25));

// Taps: v1/worker/gpu_model_runner.py for V1, v1/worker/gpu/spec_decode/eagle/eagle3_utils.py for V2
/// By the V1 runner alone, and with nothing added.
pub const NESTED_IDS: Span = Span::between(v(22), v(34));
pub const V1_ADDS_ONE_TO_DFLASH_IDS: Span = Span::from(v(22));
/// The other keys that the V2 runner reads, in order, and what it adds to their ids.
pub const V2_TAP_KEYS: [(&str, i64, Version); 4] = [
    ("dflash_config.target_layer_ids", 1, v(24)),
    ("target_layer_ids", 1, v(25)),
    ("dflash_config.layer_ids", 0, v(27)),
    ("eagle_config.layer_ids", 0, v(27)),
];
pub const COUNTS_TAPS: Span = Span::from(v(22));

// Parallel drafting: vllm/v1/spec_decode/llm_base_proposer.py, which is model runner V1's
/// With a P-EAGLE head or a PARD model.
pub const PARALLEL_DRAFTING: Span = Span::before(V2_ONLY.from);
/// Before, a plain config must give the mask token as `pard_token` or `ptd_token_id`.
pub const PARALLEL_MASK_TOKEN_ID: Span = Span::from(v(28));

// Heads: model_executor/models/llama_eagle3.py and qwen3_eagle3.py,
// transformers_utils/configs/speculators/algos.py
/// vllm/model_executor/models/qwen3_eagle3.py; https://github.com/vllm-project/speculators/pull/684
pub const QWEN3_HEADS_WINDOW: Span = Span::from(v(26));
pub const SPECULATORS_FC_NORM_AND_NORM_OUTPUT: Span = Span::from(v(25));
pub const NESTED_NORM_BEFORE_FC: Span = Span::from(v(22));
pub const QWEN3_BLOCK: Span = Span::from(v(24));
pub const SPECULATORS_NEED_LLAMA_OR_QWEN3: Span = Span::from(v(24));

// Tied heads: model_executor/model_loader/weight_tying.py
pub const UNTIES_A_SHIPPED_HEAD: Span = Span::from(v(29));

// MTP: model_executor/models/glm4_moe_mtp.py
pub const GLM_PASSES_ON_A_NORMED_STATE: Span = Span::from(v(34));

// MTP: model_executor/models/deepseek_mtp.py
pub const DEEPSEEK_PASSES_ON_A_NORMED_STATE: Span = Span::from(v(24));
pub const SHARES_MTP_INDEX: Span = Span::from(v(23));

// Context: config/model.py, config/speculative.py
/// Before, the limit is the original length times the factor.
pub const YARN_LEAVES_THE_STATED_LIMIT: Span = Span::from(v(30));
pub const YARN_SCALES_A_HEADS_LIMIT: Span = Span::from(v(35));

// Context, under the V2 runner: config/speculative.py, config/vllm.py
pub const RAISES_A_HEADS_LIMIT: Span = Span::from(v(27));
pub const LOWERS_THE_SERVERS_LIMIT: Span = Span::from(v(33));
