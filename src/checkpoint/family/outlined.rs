//! Families whose layers we do not describe. They are audited in outline, and not run.

use super::definition::Family;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    model_types: &[
        "afmoe", "apertus", "bailing_moe", "cohere", "cohere2", "ernie4_5", "ernie4_5_moe",
        "exaone4", "exaone_moe", "gemma", "gemma2", "gemma3", "gemma4", "glm", "glm4", "glm4v",
        "glm4v_moe", "gpt_oss", "granite", "granitemoe", "hunyuan_v1_dense", "hunyuan_v1_moe",
        "internlm2", "internlm3", "llama4", "mimo_v2_flash", "minicpm", "minimax_m2", "ministral",
        "ministral3", "mistral4", "mixtral", "nemotron_h", "olmo2", "olmo3", "olmoe", "phi3",
        "phimoe", "qwen2_5_vl", "qwen2_moe", "qwen2_vl", "qwen3_vl", "qwen3_vl_moe", "seed_oss",
        "smollm3", "starcoder2",
    ],
    ..Family::OUTLINED
};
