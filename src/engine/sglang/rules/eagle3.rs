//! SGLang's EAGLE3 classes read every name, key and switch of this head.

use super::class;
use crate::checkpoint::{Norm, TapHead};
use crate::engine::case::Case;
use crate::engine::sglang::releases;

pub fn check(case: &mut Case, head: &TapHead) {
    let is_latent = case.models.is_latent();
    case.require_of_target("eagle3", "capture EAGLE3's states from");
    if is_latent {
        class::require(case, "Eagle3DeepseekV2ForCausalLM");
        class::refuse_root(case);
    } else {
        class::require(case, class::LLAMA_EAGLE3);
    }
    case.check_layer_count(head);
    class::unloaded_biases(case);
    if head.layers > 1 && (is_latent || !case.has(releases::GENERAL_EAGLE3)) {
        let what = format!(
            "builds this head with one layer, and it has {}",
            head.layers
        );
        case.packaging(what, "use a release that takes several layers, or vLLM");
    } else {
        case.check_later_layers(head, "hidden_norm", "input_layernorm");
    }
    switches(case, head);
}

fn switches(case: &mut Case, head: &TapHead) {
    let class = if case.models.is_latent() {
        "Eagle3DeepseekV2ForCausalLM"
    } else {
        "LlamaForCausalLMEagle3"
    };
    for switch in &head.switches {
        let at_top = switch.at_top && switch.key != "return_hidden_post_norm";
        let key = match switch.norm {
            Norm::BeforeResidual => "norm_before_residual",
            Norm::BeforeFc => "norm_before_fc",
            Norm::PerTap => "fc_norm",
            Norm::Output => "norm_output",
        };
        match case.release.reads(class, key) {
            None => {
                case.ignores(
                    switch,
                    "no release of SGLang reads it for this head; use vLLM",
                );
            }
            Some(span) if !case.has(span) => case.ignores_outside(span, switch),
            Some(_) if !at_top && switch.norm != Norm::BeforeFc => {
                case.ignores_in_this_place(
                    head,
                    switch,
                    "set it at the top level, as `fc_norm` or `norm_output`",
                );
            }
            Some(_) => {}
        }
    }
}
