//! From which release an engine builds a chat's prompt in each way.

use super::{EngineId, Version};

/// An engine, and its first release that does something.
#[derive(Clone, Copy)]
pub struct Since(pub EngineId, pub Version);

/// It prepares tools and reasoning as its newest release does.
pub const VLLM_AS_TODAY: Since = Since(EngineId::Vllm, Version::new(0, 27, 0));
pub const SGLANG_AS_TODAY: Since = Since(EngineId::Sglang, Version::new(1, 0, 1));

pub const SGLANG_ON_TRANSFORMERS_5: Since = Since(EngineId::Sglang, Version::new(0, 5, 10));

// Where it looks for a sign that a template wants content as a list of parts.
pub const SGLANG_READS_MEDIA: Since = Since(EngineId::Sglang, Version::new(0, 5, 3));
pub const VLLM_SEES_CONTENT: Since = Since(EngineId::Vllm, Version::new(0, 22, 0));
pub const VLLM_SEES_MACROS: Since = Since(EngineId::Vllm, Version::new(0, 30, 0));
pub const VLLM_SEES_NAMESPACES: Since = Since(EngineId::Vllm, Version::new(0, 33, 0));

/// Parts of the names of the classes whose chats it formats in code.
pub const IN_CODE_ON_VLLM: [&str; 8] = [
    "DeepseekV32",
    "DeepseekV4",
    "KimiK3",
    "Inkling",
    "GptOss",
    "HYV4VL",
    "MoonshotKimia",
    "Alpamayo2Super",
];
pub const IN_CODE_ON_SGLANG: [&str; 5] = ["DeepseekV4", "KimiK3", "Inkling", "ErgoFor", "Ernie5_5"];
/// These parsers make SGLang format any model's chats in code.
pub const SGLANG_PARSERS_IN_CODE: [&str; 4] =
    ["deepseekv32", "deepseekv4", "deepseekv41", "kimi_k3"];
/// The starts of model types whose requests SGLang adjusts in code.
pub const ADJUSTED_ON_SGLANG: [&str; 3] = ["qwen4", "minimax_m3", "gigachat4"];
