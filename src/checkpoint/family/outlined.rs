//! Families whose layers we do not describe. They are audited in outline, and not run. An MTP
//! layer of theirs is compared with the target's own layers.

use super::definition::Family;
use crate::checkpoint::mtp_style::MtpStyle;

#[rustfmt::skip]
pub const FAMILIES: &[Family] = &[
    Family {
        model_types: &[
            "afmoe", "apertus", "deepseek_v41", "glm", "glm4", "glm4v", "glm4v_moe",
            "granite", "granitemoe", "hunyuan_v1_dense", "hunyuan_v1_moe", "internlm2",
            "internlm3", "llama4", "mellum", "minicpm", "ministral", "ministral3",
            "mistral4", "mixtral", "muse_glimmer", "nemotron_h_puzzle", "olmo2", "olmo3", "olmoe",
            "phi", "phi3", "phimoe", "qwen2_5_vl", "qwen2_moe", "qwen2_vl", "qwen3_vl",
            "qwen3_vl_moe", "seed_oss", "stablelm", "xverse",
        ],
        ..Family::OUTLINED
    },
    Family {
        model_types: &[
            "cohere", "cohere2", "cohere2_moe", "ernie4_5", "gemma", "gemma2", "lfm2",
            "lfm2_moe", "minicpm3", "smollm3", "starcoder2",
        ],
        ties_by_default: true,
        ..Family::OUTLINED
    },
    Family {
        model_types: &["inkling", "laguna"],
        has_uneven_heads: true,
        ..Family::OUTLINED
    },
    Family {
        model_types: &["longcat_flash"],
        // Each has two blocks of attention, and transformers counts those.
        layers: |sizes| sizes.count("num_layers").ok()?,
        ..Family::OUTLINED
    },
    Family {
        model_types: &["glm5_next", "glm_ocr", "kimi_linear", "pangu_ultra_moe"],
        mtp: Some(MtpStyle::DeepSeek),
        ..Family::OUTLINED
    },
    Family {
        model_types: &["exaone4", "exaone4_5", "exaone_moe"],
        mtp: Some(MtpStyle::Qwen),
        ..Family::OUTLINED
    },
    Family {
        model_types: &["ernie4_5_moe"],
        mtp: Some(MtpStyle::Ernie),
        ties_by_default: true,
        ..Family::OUTLINED
    },
    Family {
        model_types: &["bailing_hybrid", "bailing_moe", "hy_v3", "hy_v4"],
        mtp: Some(MtpStyle::Hunyuan),
        ..Family::OUTLINED
    },
    Family {
        model_types: &["mimo_v2", "mimo_v2_flash"],
        mtp: Some(MtpStyle::MimoV2),
        has_uneven_heads: true,
        ..Family::OUTLINED
    },
    Family {
        model_types: &["minimax_m3", "minimax_m3_mtp", "minimax_m3_vl"],
        mtp: Some(MtpStyle::MiniMax),
        ..Family::OUTLINED
    },
];
