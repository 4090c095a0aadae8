//! What vLLM does with each scheme, and the names under which it looks for a draft's modules.

use crate::checkpoint::skip_list::{Experts, ModuleList};
use crate::engine::Span;
use crate::engine::forms::Class::*;
use crate::engine::forms::{Class, Does, Fusing, IN_LAYERS, Row, Subject};
use crate::engine::vllm::releases::v;

/// Their layers are numbered after the target's, and their own settings know no fused module.
const RENUMBERED: &[Class] = &[Eagle, Eagle3, LatentEagle3, Block];

pub const SCHEMES: &[Row] = &[
    Row {
        when: goes_by_tensors,
        does: Does::AsStored,
        source: "vllm/model_executor/layers/quantization/auto_awq.py",
        ..Row::USUAL
    },
    // The names that it takes from the tensors are not those under which it builds the layers.
    Row {
        classes: RENUMBERED,
        when: |s| goes_by_tensors(s) && s.has(&["awq"]),
        modules: IN_LAYERS,
        does: Does::Quantised,
        source: "vllm/model_executor/layers/quantization/auto_awq.py",
        ..Row::USUAL
    },
    Row {
        classes: RENUMBERED,
        when: |s| goes_by_tensors(s) && s.has(&["gptq"]),
        modules: IN_LAYERS,
        source: "vllm/model_executor/layers/quantization/auto_gptq.py",
        ..Row::USUAL
    },
    Row {
        when: |s| goes_by_tensors(s) && s.has(&["awq"]) && stores_experts_singly(s),
        modules: &["experts"],
        does: Does::Quantised,
        source: "vllm/model_executor/layers/quantization/auto_awq.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::before(v(35)),
        when: |s| s.has(&["gptq"]),
        modules: &["experts"],
        does: Does::AsListed,
        source: "vllm/model_executor/layers/quantization/auto_gptq.py",
        ..Row::USUAL
    },
    // https://github.com/vllm-project/vllm/pull/48814
    Row {
        releases: Span::before(v(35)),
        when: |s| s.has(&["gptq"]) && s.release.flags.text("--quantization") == Some("moe_wna16"),
        modules: &["experts"],
        does: Does::Quantised,
        source: "vllm/model_executor/layers/quantization/moe_wna16.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::before(v(21)),
        when: |s| s.has(&["compressed-tensors"]),
        does: Does::NeedsATarget,
        source: "vllm/model_executor/layers/quantization/compressed_tensors/utils.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::before(v(24)),
        when: |s| s.has(&["fp8"]) && s.class() != Whole,
        does: Does::Fuses(Fusing::Parts),
        source: "vllm/model_executor/layers/quantization/utils/quant_utils.py",
        ..Row::USUAL
    },
    Row {
        when: |s| !s.has(&["modelopt"]),
        modules: &["lm_head"],
        does: Does::AsStored,
        source: "vllm/model_executor/layers/vocab_parallel_embedding.py",
        ..Row::USUAL
    },
    Row {
        when: |s| s.has(&["fp8", "quark"]),
        modules: &["lm_head"],
        source: "vllm/model_executor/layers/quantization/fp8.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::before(v(23)),
        when: |s| s.has(&["modelopt"]),
        modules: &["lm_head"],
        source: "vllm/model_executor/layers/quantization/modelopt.py",
        ..Row::USUAL
    },
];

pub const NAMES: &[Row] = &[
    Row {
        classes: &[Eagle, Eagle3, LatentEagle3, Block, MimoMtp],
        modules: IN_LAYERS,
        does: Does::Names(&["model.layers.{after}.{name}"]),
        source: "vllm/model_executor/models/llama_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: RENUMBERED,
        modules: &["fc"],
        does: Does::Names(&["model.fc"]),
        source: "vllm/model_executor/models/llama_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Eagle3],
        releases: Span::before(v(26)),
        modules: &["q_proj", "k_proj", "v_proj"],
        does: Does::Names(&["model.layers.{after}.{last}"]),
        source: "vllm/model_executor/models/llama_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        releases: Span::between(v(31), v(33)),
        when: |s| s.has(&["modelopt"]) && !s.selects(),
        modules: IN_LAYERS,
        does: Does::Names(&["model.layers.{after}.{name}", "{stored}"]),
        source: "vllm/model_executor/models/qwen3_dflash.py",
    },
    Row {
        classes: &[Block],
        releases: Span::from(v(33)),
        when: |s| s.has(&["modelopt"]),
        does: Does::Names(&["{stored}", "model.{stored}"]),
        source: "vllm/model_executor/models/utils.py",
        ..Row::USUAL
    },
    // https://github.com/vllm-project/vllm/issues/43304
    Row {
        classes: &[DeepSeekMtp, Glm4Mtp, OtherMtp],
        when: |s| {
            s.is_of(&["deepseek_v4"]) || (s.class() != OtherMtp && !s.files.is_inside_a_model)
        },
        modules: IN_LAYERS,
        does: Does::Names(&["model.layers.{after}.{name}"]),
        source: "vllm/model_executor/models/deepseek_mtp.py",
        ..Row::USUAL
    },
    // https://github.com/vllm-project/vllm/issues/44087
    Row {
        classes: &[StepMtp],
        modules: IN_LAYERS,
        does: Does::Names(&["model.layers.{after}.mtp_block.{name}"]),
        source: "vllm/model_executor/models/step3p5_mtp.py",
        ..Row::USUAL
    },
    // https://github.com/vllm-project/vllm/issues/53116
    Row {
        classes: &[Eagle, Eagle3, LatentEagle3, Block, Assistant],
        does: Does::Fuses(Fusing::WholeName),
        source: "vllm/model_executor/models/utils.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::from(v(25)),
        when: |s| s.has_algorithm("MIXED"),
        does: Does::Fuses(Fusing::Either),
        source: "vllm/model_executor/layers/quantization/modelopt.py",
        ..Row::USUAL
    },
];

pub fn reads(subject: &Subject, list: &mut ModuleList) {
    if subject.has(&["quark"]) && subject.release.has(Span::before(v(26))) {
        list.matching.experts = Experts::Together;
    }
}

/// An MTP layer from other files is still built from the target's settings
/// (https://github.com/vllm-project/vllm/pull/37667).
pub fn takes_the_targets(subject: &Subject) -> bool {
    matches!(
        subject.class(),
        DeepSeekMtp | Glm4Mtp | Qwen3NextMtp | Qwen3_5Mtp | MimoMtp
    )
}

/// With no list of their own, these two schemes take one from the types of the tensors.
fn goes_by_tensors(subject: &Subject) -> bool {
    (subject.has(&["awq"]) && !subject.skips(|_| true))
        || (subject.has(&["gptq"]) && !subject.selects())
}

fn stores_experts_singly(subject: &Subject) -> bool {
    let mut names = subject.files.tensors.iter().flat_map(|t| t.by_name.keys());
    names.any(|name| name.contains(".experts.0."))
}
