//! The modules that vLLM's draft classes build in floating point, or read raw.

use crate::engine::Span;
use crate::engine::forms::Class::*;
use crate::engine::forms::{Does, IN_LAYERS, Row, Subject};
use crate::engine::vllm::releases::v;

pub const MTP: &[Row] = &[
    Row {
        classes: &[OtherMtp],
        when: |s| !s.is_of(&["deepseek_v4"]) && !is_unlisted_minimax(s),
        does: Does::Unsure,
        source: "vllm/model_executor/models/registry.py",
        ..Row::USUAL
    },
    Row {
        classes: &[OtherMtp],
        modules: &["eh_proj", "fc"],
        does: Does::AsStored,
        source: "vllm/model_executor/models/registry.py",
        ..Row::USUAL
    },
    Row {
        classes: &[OtherMtp],
        when: is_unlisted_minimax,
        modules: &["eh_proj"],
        does: Does::AsListed,
        source: "vllm/models/minimax_m3/nvidia/mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[DeepSeekMtp, Glm4Mtp, MimoMtp, StepMtp],
        modules: &["eh_proj", "input_proj", "gate", "weights_proj"],
        source: "vllm/model_executor/models/deepseek_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3NextMtp, Qwen3_5Mtp, NemotronMtp],
        modules: &["gate", "shared_expert_gate"],
        source: "vllm/model_executor/models/qwen3_next.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3NextMtp, Qwen3_5Mtp],
        releases: Span::from(v(35)),
        when: |s| s.has(&["auto-round"]),
        modules: &["gate"],
        does: Does::AsStored,
        source: "vllm/model_executor/models/qwen3_next.py",
    },
    // https://github.com/vllm-project/vllm/pull/38650
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::from(v(20)),
        when: |s| s.has_algorithm("FP4"),
        modules: &["fc"],
        source: "vllm/model_executor/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3NextMtp],
        releases: Span::from(v(25)),
        when: |s| s.has_algorithm("FP4"),
        modules: &["fc"],
        source: "vllm/model_executor/models/qwen3_next_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::between(v(27), v(35)),
        when: |s| s.has(&["gptq"]) && s.skips(|entry| entry.contains("mtp")),
        modules: IN_LAYERS,
        source: "vllm/model_executor/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    // These load the target's head into one of their own, before they share it.
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::before(v(23)),
        modules: &["lm_head"],
        does: Does::BorrowsRaw,
        source: "vllm/model_executor/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3NextMtp],
        modules: &["lm_head"],
        does: Does::BorrowsRaw,
        source: "vllm/model_executor/models/qwen3_next_mtp.py",
        ..Row::USUAL
    },
];

pub const HEADS: &[Row] = &[
    Row {
        classes: &[LatentEagle3],
        modules: &["lm_head"],
        source: "vllm/model_executor/models/deepseek_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        releases: Span::before(v(22)),
        modules: IN_LAYERS,
        source: "vllm/model_executor/models/qwen3_dflash.py",
        ..Row::USUAL
    },
    // https://github.com/vllm-project/vllm/issues/51581
    Row {
        classes: &[Block],
        releases: Span::before(v(31)),
        modules: &["q_proj", "k_proj", "v_proj"],
        does: Does::ReadsRaw,
        source: "vllm/model_executor/models/qwen3_dflash.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        when: |s| !(s.sets("has_own_lm_head") && s.release.has(Span::from(v(31)))),
        modules: &["lm_head"],
        source: "vllm/model_executor/models/qwen3_dflash.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        modules: &["hidden_projection", "proj"],
        source: "vllm/model_executor/models/qwen3_dflash2.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        releases: Span::before(v(31)),
        modules: &["kernel_projection"],
        source: "vllm/model_executor/models/qwen3_dflash2.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        releases: Span::before(v(27)),
        modules: &["markov_w2"],
        source: "vllm/model_executor/models/qwen3_dspark.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Assistant],
        releases: Span::before(v(25)),
        source: "vllm/model_executor/models/gemma4_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Assistant],
        modules: IN_LAYERS,
        does: Does::Names(&["draft_model.layers.{layer}.{name}"]),
        source: "vllm/model_executor/models/gemma4_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Assistant],
        modules: &["pre_projection", "post_projection"],
        does: Does::Names(&["draft_model.{last}"]),
        source: "vllm/model_executor/models/gemma4_mtp.py",
        ..Row::USUAL
    },
];

/// MiniMax M3's layer is built from the scheme under a name from `model.layers.0` on. What a list
/// that may name it comes to is not known, since the target's class rewrites the list first.
fn is_unlisted_minimax(subject: &Subject) -> bool {
    let marks = ["mtp", "layers.0", "eh_proj", "*", "re:"];
    subject.model.family.starts_with("minimax_m3")
        && !subject.selects()
        && !subject.skips(|entry| marks.iter().any(|mark| entry.contains(mark)))
}
