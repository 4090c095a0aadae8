//! How SGLang builds the modules of each MTP layer.

use super::schemes::is_mixed_with_nvfp4;
use crate::engine::Span;
use crate::engine::forms::Class::*;
use crate::engine::forms::{Does, IN_LAYERS, Row, Subject};
use crate::engine::sglang::releases::{V1_0_1, v};

pub const MTP: &[Row] = &[
    Row {
        classes: &[OtherMtp],
        does: Does::Unsure,
        source: "sglang/srt/configs/model_config.py",
        ..Row::USUAL
    },
    Row {
        classes: &[OtherMtp],
        modules: &["eh_proj", "fc"],
        does: Does::AsStored,
        source: "sglang/srt/configs/model_config.py",
        ..Row::USUAL
    },
    Row {
        classes: &[
            DeepSeekMtp,
            Glm4Mtp,
            Qwen3NextMtp,
            Qwen3_5Mtp,
            MimoMtp,
            StepMtp,
        ],
        modules: &[
            "eh_proj",
            "input_proj",
            "gate",
            "shared_expert_gate",
            "weights_proj",
        ],
        source: "sglang/srt/models/deepseek_nextn.py",
        ..Row::USUAL
    },
    Row {
        classes: &[DeepSeekMtp, Glm4Mtp],
        does: Does::Names(&["model.decoder.{name}"]),
        source: "sglang/srt/models/deepseek_nextn.py",
        ..Row::USUAL
    },
    Row {
        classes: &[DeepSeekMtp],
        releases: Span::from(v(11)),
        when: |s| s.has(&["quark"]),
        modules: &["eh_proj"],
        does: Does::AsListed,
        source: "sglang/srt/models/deepseek_nextn.py",
    },
    Row {
        classes: &[DeepSeekMtp],
        modules: &["eh_proj"],
        does: Does::Names(&["model.eh_proj"]),
        source: "sglang/srt/models/deepseek_nextn.py",
        ..Row::USUAL
    },
    // https://github.com/sgl-project/sglang/pull/30265
    Row {
        classes: &[DeepSeekMtp],
        when: maps_quark_names,
        does: Does::Names(&["{stored}", "model.decoder.{name}"]),
        source: "sglang/srt/models/glm4_moe.py",
        ..Row::USUAL
    },
    Row {
        classes: &[DeepSeekMtp],
        releases: Span::from(v(11)),
        when: |s| s.has(&["quark"]) && !maps_quark_names(s) && skips_the_whole_layer(s),
        source: "sglang/srt/models/deepseek_nextn.py",
        ..Row::USUAL
    },
    // https://github.com/sgl-project/sglang/issues/36599
    Row {
        classes: &[DeepSeekMtp, Glm4Mtp, Qwen3_5Mtp, LatentEagle3],
        when: |s| s.has_algorithm("FP4"),
        source: "sglang/srt/models/deepseek_nextn.py and qwen3_5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[DeepSeekMtp],
        when: |s| {
            let layer = format!("model.layers.{}.*", s.models.target.layers);
            s.is_of(&["glm5_next"]) && s.skips(|entry| entry == layer)
        },
        source: "sglang/srt/models/glm5_next_nextn.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::between(v(15), v(20)),
        when: is_mixed_with_nvfp4,
        source: "sglang/srt/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    // https://github.com/sgl-project/sglang/pull/36158
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::between(v(12), v(21)),
        when: |s| s.has(&["quark"]) && s.skips(|entry| entry.starts_with("mtp.")),
        source: "sglang/srt/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::from(v(21)),
        when: |s| {
            s.has(&["quark"]) && s.skips(|e| e.starts_with("mtp.") && e.contains("mlp.experts"))
        },
        source: "sglang/srt/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::before(V1_0_1),
        modules: &["fc"],
        source: "sglang/srt/models/qwen3_5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3NextMtp],
        modules: &["fc"],
        source: "sglang/srt/models/qwen3_next_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Qwen3NextMtp],
        does: Does::Names(&["model.layers.0.{name}"]),
        source: "sglang/srt/models/qwen3_next_mtp.py",
        ..Row::USUAL
    },
    // Most of its modules were given no name.
    Row {
        classes: &[Qwen3NextMtp],
        releases: Span::before(v(8)),
        does: Does::Unsure,
        source: "sglang/srt/models/qwen3_next.py",
        ..Row::USUAL
    },
    Row {
        classes: &[MimoMtp],
        does: Does::Names(&["{name}"]),
        source: "sglang/srt/models/mimo_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[NemotronMtp],
        modules: &["gate"],
        source: "sglang/srt/models/nemotron_h.py",
        ..Row::USUAL
    },
    Row {
        classes: &[NemotronMtp],
        releases: Span::before(v(10)),
        does: Does::Names(&["model.layers.{name}"]),
        source: "sglang/srt/models/nemotron_h_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[StepMtp],
        modules: IN_LAYERS,
        source: "sglang/srt/models/step3p5_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[OtherMtp],
        when: |s| s.is_of(&["deepseek_v4"]),
        modules: IN_LAYERS,
        does: Does::Names(&["model.decoder.{name}"]),
        source: "sglang/srt/models/deepseek_v4_nextn.py",
        ..Row::USUAL
    },
];

fn maps_quark_names(subject: &Subject) -> bool {
    subject.has(&["quark"])
        && subject.is_of(&["glm_moe_dsa"])
        && subject.release.has(Span::from(v(16)))
}

fn skips_the_whole_layer(subject: &Subject) -> bool {
    let layer = format!("model.layers.{}", subject.models.target.layers);
    let list = subject.quantisation.and_then(|q| q.skipped.as_ref());
    list.is_some_and(|list| list.names(&layer))
}
