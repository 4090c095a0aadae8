//! The `model_type`s and draft classes that we know.

use std::sync::LazyLock;

use regex::Regex;

/// Their layers are Llama's, give or take biases and norms, so every tensor can be accounted for.
const DENSE: &str = "llama mistral qwen2 qwen3";

/// So can these families', which add experts or an MTP layer.
const NEARLY_DENSE: &str = "mimo qwen3_moe";

/// Heads are also built from these families' layers.
const HEADS: &str = "llama4_text deepseek_v2 deepseek_v3 kimi_k2";

/// We know the layer of these families' MTP modules.
const MTP: &str = "deepseek_v3 deepseek_v32 kimi_k2 glm4_moe glm4_moe_lite glm_moe_dsa mimo \
    qwen3_next qwen3_5 qwen3_5_moe";

/// Decoders with one residual stream between an embedding and a head, which is all that a draft
/// relies on. Their tensors are checked in outline.
const OUTLINED: &str = "afmoe apertus bailing_moe cohere cohere2 deepseek_v2 ernie4_5 \
    ernie4_5_moe exaone4 exaone_moe gemma gemma2 gemma3 gemma4 glm glm4 glm4v glm4v_moe gpt_oss granite granitemoe \
    hunyuan_v1_dense hunyuan_v1_moe internlm2 internlm3 llama4 mimo_v2_flash minicpm minimax_m2 \
    ministral ministral3 mistral4 mixtral nemotron_h olmo2 olmo3 olmoe phi3 phimoe qwen2_5_vl \
    qwen2_moe qwen2_vl qwen3_vl qwen3_vl_moe seed_oss smollm3 starcoder2";

static DRAFT_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    let plain = "(Eagle3?)?(Llama|Qwen2|Qwen3|Mistral|DeepseekV[23])ForCausalLM(Eagle3?)?";
    Regex::new(&format!(
        "^({plain}|Eagle3Speculator|Eagle3DraftModel|DFlashDraftModel)$"
    ))
    .expect("the pattern is a constant")
});

/// A multimodal model calls its decoder's family `NAME_text`.
pub fn stem(family: &str) -> &str {
    family.strip_suffix("_text").unwrap_or(family)
}

fn is_in(list: &str, family: &str) -> bool {
    list.split(' ')
        .any(|known| known == family || known == stem(family))
}

pub fn is_dense(family: &str) -> bool {
    is_in(DENSE, family)
}

/// These are the families that the embedded runtime runs.
pub fn has_known_layers(family: &str) -> bool {
    is_dense(family) || is_in(NEARLY_DENSE, family)
}

pub fn makes_heads(family: &str) -> bool {
    is_dense(family) || is_in(HEADS, family)
}

pub fn has_known_mtp(family: &str) -> bool {
    is_in(MTP, family)
}

pub fn is_known(family: &str) -> bool {
    has_known_layers(family) || has_known_mtp(family) || is_in(OUTLINED, family)
}

pub fn is_draft_class(architecture: &str) -> bool {
    DRAFT_CLASS.is_match(architecture)
}
