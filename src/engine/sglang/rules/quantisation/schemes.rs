//! What SGLang does with each scheme, in any model.

use crate::checkpoint::scheme;
use crate::engine::Span;
use crate::engine::forms::Class::*;
use crate::engine::forms::{Does, Fusing, Row, Subject};
use crate::engine::sglang::effective::imposed_quantisation;
use crate::engine::sglang::releases::{V1_0_1, v};

pub const SCHEMES: &[Row] = &[
    Row {
        when: is_told_another_scheme,
        does: Does::Unsure,
        source: "sglang/srt/configs/model_config.py",
        ..Row::USUAL
    },
    Row {
        when: |s| s.has_algorithm("MIXED") && !is_mixed_with_nvfp4(s),
        does: Does::Unsure,
        source: "sglang/srt/configs/model_config.py",
        ..Row::USUAL
    },
    Row {
        when: |s| s.has(&["compressed-tensors"]),
        does: Does::NeedsATarget,
        source: "sglang/srt/layers/quantization/compressed_tensors/utils.py",
        ..Row::USUAL
    },
    Row {
        when: |s| s.has(&["gptq"]),
        does: Does::IgnoresTargets,
        source: "sglang/srt/layers/quantization/gptq",
        ..Row::USUAL
    },
    Row {
        when: |s| s.class() != Whole && !knows_fused_parts(s),
        does: Does::Fuses(Fusing::WholeName),
        source: "sglang/srt/layers/quantization/utils.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::from(v(11)),
        when: |s| s.has(&["quark"]),
        modules: &["gate_proj", "up_proj"],
        does: Does::Fuses(Fusing::Either),
        source: "sglang/srt/model_loader/loader.py",
        ..Row::USUAL
    },
    // It finds the tensors of the modules that it builds under their stored names.
    Row {
        classes: &[Whole, Qwen3_5Mtp, OtherMtp, Assistant],
        releases: Span::from(V1_0_1),
        when: |s| s.has(&["gptq"]),
        does: Does::AsStored,
        source: "sglang/srt/layers/quantization/gptq/gptq.py",
        ..Row::USUAL
    },
    // https://github.com/sgl-project/sglang/pull/34622
    Row {
        when: takes_no_exception_for_experts,
        modules: &["experts"],
        does: Does::Quantised,
        source: "sglang/srt/layers/quantization",
        ..Row::USUAL
    },
    Row {
        when: |s| !s.has(&["modelopt"]),
        modules: &["lm_head"],
        does: Does::AsStored,
        source: "sglang/srt/layers/vocab_parallel_embedding.py",
        ..Row::USUAL
    },
    Row {
        when: |s| s.has(&["fp8", "quark"]),
        modules: &["lm_head"],
        source: "sglang/srt/layers/quantization/fp8.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::before(v(15)),
        when: |s| s.has(&["modelopt"]),
        modules: &["lm_head"],
        source: "sglang/srt/layers/quantization/modelopt_quant.py",
        ..Row::USUAL
    },
    Row {
        releases: Span::before(v(19)),
        when: |s| s.has(&["compressed-tensors"]),
        modules: &["lm_head"],
        source: "sglang/srt/layers/quantization/compressed_tensors/compressed_tensors.py",
        ..Row::USUAL
    },
];

/// Such as one that quantises as it loads. `moe_wna16` only chooses a kernel for the experts.
fn is_told_another_scheme(subject: &Subject) -> bool {
    let told = match subject.class() {
        Whole => subject.release.flags.text("--quantization"),
        _ if subject.files.is_inside_a_model => imposed_quantisation(subject.release),
        _ => None,
    };
    told.filter(|name| *name != "moe_wna16")
        .is_some_and(|name| !scheme::named(name).is_some_and(|s| subject.has(&s.names[..1])))
}

/// It takes any other mixed checkpoint for `w4afp8`.
pub fn is_mixed_with_nvfp4(subject: &Subject) -> bool {
    let layers = || {
        subject
            .quantisation?
            .settings()?
            .get("quantized_layers")?
            .as_object()
    };
    let mut layers = layers().into_iter().flat_map(|layers| layers.values());
    subject.release.has(Span::from(v(10)))
        && layers.any(|layer| {
            layer["quant_algo"]
                .as_str()
                .is_some_and(|a| a.ends_with("NVFP4"))
        })
}

/// Whether a list may name `qkv_proj` by its three parts.
fn knows_fused_parts(subject: &Subject) -> bool {
    let is_since = |from| subject.release.has(Span::from(from));
    let by_class = match subject.class() {
        Qwen3NextMtp => is_since(v(9)),
        Qwen3_5Mtp => is_since(v(21)),
        NemotronMtp => true,
        _ => false,
    };
    if subject.has(&["awq", "gptq"]) {
        is_since(V1_0_1)
    } else if subject.has(&["compressed-tensors", "w8a8_int8"]) {
        by_class || is_since(V1_0_1)
    } else if subject.has(&["quark"]) || subject.has_algorithm("MIXED") {
        by_class
    } else {
        by_class || is_since(v(11))
    }
}

fn takes_no_exception_for_experts(subject: &Subject) -> bool {
    let until = [("fp8", v(10)), ("modelopt", v(9)), ("awq", v(13))];
    let holds =
        |(scheme, until)| subject.has(&[scheme]) && subject.release.has(Span::before(until));
    subject.has(&["gptq"]) || until.into_iter().any(holds)
}
