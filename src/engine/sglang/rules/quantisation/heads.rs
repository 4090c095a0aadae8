//! How SGLang builds the modules of EAGLE heads, block drafts and assistants.

use crate::engine::Span;
use crate::engine::forms::Class::*;
use crate::engine::forms::{Does, IN_LAYERS, Row, Subject};
use crate::engine::sglang::releases::{V1_0_1, v};

pub const HEADS: &[Row] = &[
    Row {
        classes: &[Eagle, Eagle3],
        modules: &["fc"],
        source: "sglang/srt/models/llama_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Eagle],
        modules: IN_LAYERS,
        does: Does::Names(&["model.layers.{layer}.{name}"]),
        source: "sglang/srt/models/llama_eagle.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Eagle3],
        modules: IN_LAYERS,
        does: Does::Names(&["model.{last}"]),
        source: "sglang/srt/models/llama_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Eagle3],
        modules: &["o_proj"],
        does: Does::Names(&["model.{name}"]),
        source: "sglang/srt/models/llama_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[LatentEagle3],
        releases: Span::before(v(15)),
        modules: &["fc"],
        source: "sglang/srt/models/kimi_k25_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[LatentEagle3],
        when: |s| !s.has_algorithm("FP4"),
        modules: IN_LAYERS,
        does: Does::Unsure,
        source: "sglang/srt/models/kimi_k25_eagle3.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        releases: Span::before(v(15)),
        modules: IN_LAYERS,
        source: "sglang/srt/models/dflash.py",
        ..Row::USUAL
    },
    // https://github.com/sgl-project/sglang/issues/39087
    Row {
        classes: &[Block],
        when: |s| !is_quantisable_block(s),
        modules: &["fc", "markov_w2"],
        source: "sglang/srt/models/dflash.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        when: |s| !is_quantisable_block(s),
        modules: IN_LAYERS,
        does: Does::Names(&["{last}"]),
        source: "sglang/srt/models/dflash.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Block],
        modules: &[
            "kernel_projection",
            "hidden_projection",
            "joint_proj",
            "proj",
            "markov_head.gate_proj",
            "embed_proj.0",
            "embed_proj.2",
        ],
        source: "sglang/srt/models/dflash.py and dspark.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Assistant],
        releases: Span::before(v(19)),
        modules: &["pre_projection", "post_projection"],
        source: "sglang/srt/models/gemma4_mtp.py",
        ..Row::USUAL
    },
    Row {
        classes: &[Assistant],
        modules: &["lm_head", "centroids"],
        source: "sglang/srt/models/gemma4_mtp.py",
        ..Row::USUAL
    },
];

/// Nemotron 3.5's drafts, and those with a head of their own, are built under their stored names.
fn is_quantisable_block(subject: &Subject) -> bool {
    let is_nemotron = subject.sets("has_embed_tokens")
        && !subject.sets("has_lm_head")
        && subject.has_algorithm("W4A16_NVFP4");
    (is_nemotron && subject.release.has(Span::from(v(19))))
        || (subject.sets("has_own_lm_head") && subject.release.has(Span::from(V1_0_1)))
}
