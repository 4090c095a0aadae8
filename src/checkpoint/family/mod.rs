//! The families of decoder that we know: a file each, and a row in `FAMILIES`.

mod deepseek;
mod deepseek_v4;
mod definition;
mod gemma3;
mod gemma4;
mod glm4_moe;
mod glm_moe_dsa;
mod gpt_oss;
mod llama;
mod llama4;
mod mimo;
mod minimax_m2;
mod mistral;
mod nemotron_h;
mod outlined;
pub mod parts;
mod qwen2;
mod qwen3;
mod qwen3_5;
mod qwen3_moe;
mod qwen3_next;
mod step3p5;

pub use definition::{Depth, Describe, Family, Runs};
pub use gemma4::assistant_layer;

static FAMILIES: &[Family] = &[
    llama::FAMILY,
    mistral::FAMILY,
    qwen2::FAMILY,
    qwen3::FAMILY,
    qwen3_moe::FAMILY,
    qwen3_next::FAMILY,
    qwen3_5::FAMILY,
    mimo::FAMILY,
    llama4::FAMILY,
    deepseek::V2,
    deepseek::V3,
    deepseek::V3_2,
    deepseek_v4::FAMILY,
    gemma3::FAMILY,
    gemma4::FAMILY,
    gemma4::UNIFIED,
    glm4_moe::FAMILY,
    glm_moe_dsa::FAMILY,
    glm_moe_dsa::LITE,
    gpt_oss::FAMILY,
    minimax_m2::FAMILY,
    nemotron_h::FAMILY,
    step3p5::FAMILY,
];

/// A multimodal model calls its decoder's family `NAME_text`.
pub fn stem(model_type: &str) -> &str {
    model_type.strip_suffix("_text").unwrap_or(model_type)
}

pub fn of(model_type: &str) -> Option<&'static Family> {
    let is_named = |known: &&str| *known == model_type || *known == stem(model_type);
    FAMILIES
        .iter()
        .chain(outlined::FAMILIES)
        .find(|family| family.model_types.iter().any(is_named))
}

/// Whether the layers are Llama's, give or take biases and norms.
pub fn is_dense(model_type: &str) -> bool {
    of(model_type).is_some_and(|family| family.audit == Depth::Tensors)
}
