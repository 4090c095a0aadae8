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
    let is_latent = case.models.is_latent();
    for switch in &head.switches {
        let at_top = switch.at_top && switch.key != "return_hidden_post_norm";
        let read_in = match switch.norm {
            Norm::BeforeResidual => None,
            Norm::BeforeFc => Some(releases::NORM_BEFORE_FC).filter(|_| !is_latent),
            _ if is_latent => Some(releases::LATENT_FC_NORM_AND_NORM_OUTPUT),
            Norm::PerTap | Norm::Output => Some(releases::FC_NORM_AND_NORM_OUTPUT),
        };
        match read_in {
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
