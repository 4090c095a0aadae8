//! What changed in which SGLang release, as read from the source of each. What a script can read is
//! in the generated tables. The files named here are under `sglang/srt`, where older releases have
//! all of arg_groups/ in server_args.py.

use std::sync::LazyLock;

use super::flags::OVERRIDES;
use crate::engine::release::ConfigReading;
use crate::engine::{EngineId, Span, Tables, Version, generated};
use crate::finding::Side;

pub const ID: EngineId = EngineId("SGLang");

pub static TABLES: Tables = Tables {
    id: ID,
    releases: LazyLock::new(|| generated::releases(include_str!("releases.tsv"))),
    confirmed: Some(V1_0_1),
    capabilities: LazyLock::new(|| generated::capabilities(include_str!("capabilities.tsv"))),
    listed: &[
        ("method", "every method"),
        ("draft", "classes of drafts and MTP layers"),
        ("mtp", "targets whose MTP layer it runs"),
        ("eagle3", "targets that give taps to EAGLE3"),
        ("dflash", "targets that give taps to DFlash"),
        ("dspark", "targets that give taps to DSpark"),
        ("quantisation", "quantisation methods"),
    ],
    workers: &WORKERS,
    swapping_flags: &[
        ("--decrypted-config-file", "the target's config"),
        ("--decrypted-draft-config-file", "the draft's config"),
    ],
    configs: ConfigReading {
        strict: Span::from(v(11)),
        overrides: (OVERRIDES, &[Side::Target, Side::Draft]),
        needs_architectures: true,
        rope_types: &[],
        compares_rope_types: false,
    },
};

const OLDEST: Version = Version::new(0, 4, 10);

pub const V1_0_1: Version = Version::new(1, 0, 1);

pub const fn v(patch: u32) -> Version {
    Version::new(0, 5, patch)
}

// Methods: arg_groups/speculative_hook.py, speculative/standalone_worker_v2.py
pub const ANY_CASE_ALGORITHM: Span = Span::from(v(12));
pub const STANDALONE_NEEDS_EQUAL_VOCAB: Span = Span::from(v(15));

// EAGLE3 heads: models/llama_eagle3.py, model_executor/model_runner.py, layers/linear.py
pub const HEAD_WITHOUT_TAPS: Span = Span::from(v(8));
/// `layers.0` for `midlayer`, more layers than one, and another number of taps than three.
pub const GENERAL_EAGLE3: Span = Span::from(v(12));

/// Before, a bias that is built and not loaded holds whatever was in memory.
pub const UNLOADED_BIASES_ARE_ZERO: Span = Span::from(v(9));

// The draft's window: models/llama_eagle3.py, speculative/spec_utils.py
pub const WINDOW_FOR_EAGLE3: Span = Span::from(v(12));
pub const WINDOW_FOR_EAGLE: Span = Span::from(v(21));

// Taps: model_executor/cuda_graph_runner.py, models/deepseek_v2.py, gpt_oss.py and qwen3_5_text.py,
// speculative/dflash_utils.py, configs/speculators.py
pub const GRAPHS_USE_DEFAULT_TAPS: Span = Span::before(v(11));
/// For the DeepSeek family, 1 is added only to a list that starts at 1.
pub const DEEPSEEK_IDS_AS_WRITTEN: Span = Span::from(v(13));
/// For gpt-oss, 1 is not added to a list that ends at the number of layers.
pub const GPT_OSS_IDS_AS_WRITTEN: Span = Span::from(v(17));
pub const QWEN_TEXT_DFLASH_IDS_AS_WRITTEN: Span = Span::between(v(18), v(22));
pub const TOP_LEVEL_MASK_TOKEN: Span = Span::from(v(18));
/// And no other kind of draft in that format. https://github.com/sgl-project/sglang/pull/40630
pub const DSPARK_SPECULATORS: Span = Span::from(V1_0_1);

// Workers: arg_groups/speculative_hook.py, speculative/spec_info.py
pub const V2_BY_CHOICE: Span = Span::between(v(5), v(11));
/// Before these, the choice is for EAGLE and NEXTN alone.
pub const V2_FOR_EAGLE3: Span = Span::from(v(7));
pub const V2_FOR_STANDALONE: Span = Span::from(v(8));
pub const V2_BY_DEFAULT: Span = Span::between(v(11), v(13));
pub const V2_ONLY: Span = Span::from(v(13));
pub const WORKERS: [(Span, &str); 3] = [
    (V2_BY_CHOICE, "Spec V1, or V2 on request"),
    (
        V2_BY_DEFAULT,
        "Spec V2 for chains, with V1 for trees or on request",
    ),
    (V2_ONLY, "Spec V2 alone, with no V1 to fall back on"),
];

// Trees: arg_groups/speculative_hook.py, speculative/adaptive_spec_params.py
/// Targets that get a chain and not 5/4/8 when no tree is given, and from when.
pub const CHAIN_BY_DEFAULT: [(&[&str], Version); 4] = [
    (&["DeepseekV2", "DeepseekV3For"], OLDEST),
    (&["GptOss"], v(1)),
    (&["DeepseekV32", "BailingMoe"], v(3)),
    (
        &["Glm4MoeFor", "MistralLarge3", "Pixtral", "MiMoV2Flash"],
        v(7),
    ),
];
/// For every target but Llama and Grok.
pub const CHAIN_FOR_THE_REST: Span = Span::from(v(8));
pub const TRTLLM_MHA_REFUSES_TREES: Span = Span::from(v(1));
/// The attention backends that take a tree with pages of several tokens.
pub const PAGED_TREE_BACKENDS: [(&str, Version); 3] =
    [("flashinfer", OLDEST), ("fa3", v(6)), ("triton", v(13))];
pub const PAGED_TREES_ARE_CHECKED: Span = Span::from(v(2));
/// Adaptive steps start from one of these, unless a file gives others.
pub const ADAPTIVE_STEPS: [(&[usize], Span); 2] = [
    (&[1, 3, 7], Span::between(v(13), v(20))),
    (&[1, 3, 5, 7], Span::from(v(20))),
];
/// Before, it gets the usual tree, and needs a topk of 1.
pub const ADAPTIVE_CHOOSES_A_CHAIN: Span = Span::from(v(14));
pub const ADAPTIVE_NEEDS_A_TYPED_TOPK: Span = Span::between(v(13), v(14));
pub const ONE_STEP_FOR_ERNIE_5_5: Span = Span::from(V1_0_1);
pub const DFLASH_REFUSES_STEPS: Span = Span::from(V1_0_1);

// Loading: configs/model_config.py, utils/hf_transformers_utils.py, models/dflash.py,
// model_loader/weight_utils.py
pub const LONGER_CONTEXT_BY_DEFAULT: Span = Span::before(v(1));
pub const ROPE_PARAMETERS: Span = Span::from(v(10));
pub const DFLASH_LOSES_ROPE_THETA: Span = Span::between(v(11), v(13));
pub const MODELOPT_NEEDS_A_CONFIG: Span = Span::before(v(4));

/// The classes for which it loads an `mtp.safetensors` that the index does not list.
pub const UNINDEXED_MTP: [(&str, Span); 2] = [
    ("Glm4MoeForCausalLM", Span::from(v(8))),
    ("Glm4MoeLiteForCausalLM", Span::from(v(13))),
];

// Other features beside a draft: arg_groups/validation_hook.py and speculative_hook.py
/// On a prefill node, or with a variable. No release takes EAGLE3 or STANDALONE.
pub const PIPELINES_WITH_EAGLE: Span = Span::from(v(21));
/// On a prefill node.
pub const PIPELINES_WITH_DFLASH: Span = Span::from(V1_0_1);
pub const PIPELINES_WITH_DSPARK: Span = Span::from(v(21));
/// With `--enable-dp-lm-head`.
pub const ATTENTION_DP_WITH_DFLASH: Span = Span::from(v(23));
pub const ATTENTION_DP_WITH_DFLASH_ON_NPU: Span = Span::from(v(20));

/// Attention backends that no release drafts on, or only these (speculative/draft_utils.py).
pub const BACKENDS_THAT_DRAFT_LATE: [(&str, Option<Span>); 11] = [
    ("torch_native", None),
    ("wave", None),
    ("cutlass_mla", None),
    ("dual_chunk_flash_attn", None),
    ("aiter", Some(Span::from(v(1)))),
    ("trtllm_mha", Some(Span::from(v(1)))),
    ("trtllm_mla", Some(Span::from(v(1)))),
    ("ascend", Some(Span::from(v(4).post(2)))),
    ("fa4", Some(Span::from(v(10)))),
    ("intel_amx", Some(Span::from(v(16)))),
    ("intel_xpu", Some(Span::from(v(20)))),
];

// Recurrent states (`_handle_mamba_radix_cache` of server_args.py, later arg_groups/mamba_hook.py)
/// Targets, the releases that choose how to cache their states, and those with an extra buffer.
#[rustfmt::skip]
pub const HYBRIDS: [(&[&str], Span, Option<Span>); 6] = [
    (&["Qwen3NextFor", "Qwen3_5ForCond", "Qwen3_5MoeForCond"], Span::from(v(7)), Some(Span::ALWAYS)),
    (&["InternS2Preview", "MiniCPMV4_6"], Span::from(v(12)), Some(Span::ALWAYS)),
    (&["BailingMoeV2_5"], Span::from(v(13)), Some(Span::ALWAYS)),
    (&["Qwen3_5", "Qwen4Exp", "KimiK3", "Glm5Next"], Span::from(v(14)), Some(Span::ALWAYS)),
    (&["NemotronHFor", "FalconH1"], Span::from(v(9)), Some(Span::from(v(13)))),
    (&["Lfm2For"], Span::from(v(9)), None),
];
/// https://github.com/QwenLM/Qwen3.8/issues/108
pub const NO_BUFFER_REFUSES_DRAFTS: Span = Span::between(v(10), v(14));
/// https://github.com/sgl-project/sglang/pull/22908
pub const AMD_DROPS_THE_RADIX_CACHE: Span = Span::from(v(11));
pub const EXTRA_BUFFER_BY_DEFAULT: Span = Span::from(v(14));
pub const LAZY_BUFFER_REFUSES_DRAFTS: Span = Span::between(v(13), v(17));
pub const LAZY_BUFFER_REFUSES_DFLASH: Span = Span::between(v(13), v(18));

// Revisions: arg_groups/speculative_hook.py, managers/tp_worker.py
pub const DRAFT_TAKES_THE_TARGETS_REVISION: Span = Span::before(v(6));

// MTP: speculative/eagle_worker_v2.py
pub const SHARES_MTP_INDEX: Span = Span::from(v(14));
