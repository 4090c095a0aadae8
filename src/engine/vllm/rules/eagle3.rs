//! vLLM's EAGLE3 classes read every tensor, tap and switch of this head.

use super::class::class;
use super::taps::{taps, target_gives_taps};
use crate::checkpoint::{Norm, TapHead, TapList};
use crate::engine::case::{Case, use_a_release_in};
use crate::engine::vllm::releases;
use crate::finding::Code;

/// https://github.com/vllm-project/speculators/issues/1065
const COUNT: &str = "num_aux_hidden_states";

pub fn check(case: &mut Case, head: &TapHead) {
    let models = case.models;
    let usual = if models.is_latent() {
        "Eagle3DeepseekV2ForCausalLM"
    } else {
        "LlamaForCausalLMEagle3"
    };
    let is_qwen3 = class(case, "eagle3", "Eagle3", usual)
        .replace("Qwen3vl", "")
        .contains("Qwen3");
    target_gives_taps(case);
    case.check_layer_count(head);
    case.check_later_layers(head, "input_layernorm", "hidden_norm");
    case.check_tapless(head);
    taps(case, head);
    switches(case, head);
    let span = releases::QWEN3_HEADS_WINDOW;
    if let Some(window) = case.heads_window().filter(|_| is_qwen3 && !case.has(span)) {
        let fix = case.upgrade_to(span).filter(|_| models.is_speculators());
        case.ignores_the_window(window, use_a_release_in(span))
            .fixed_by(fix);
    }

    // Of a speculator it keeps the layer's keys, and few of the others.
    let sizes = &models.draft.sizes;
    let nested = head
        .list(TapList::NESTED)
        .filter(|_| !models.is_speculators());
    let stated = (sizes.index(COUNT)).or(nested.map(|list| list.written.len()));
    let built = match stated.filter(|_| case.has(releases::COUNTS_TAPS)) {
        _ if is_qwen3 || head.tap_count() == 0 => head.tap_count(),
        stated => stated.unwrap_or(3),
    };
    if built != head.tap_count() {
        let what = format!(
            "builds `fc` for {built} states, and the head takes {}",
            head.tap_count()
        );
        let is_read = case.has(releases::COUNTS_TAPS);
        let fix = is_read.then(|| sizes.set(COUNT, head.tap_count()));
        case.report(
            Code::EngineTaps,
            what,
            format!(
                "set `{}`, from release {}",
                sizes.path_to(COUNT),
                releases::COUNTS_TAPS.from
            ),
        )
        .fixed_by(fix);
    }
    qk_norms(case, is_qwen3);
}

/// Its class for Qwen3's layer always has them, and that for Llama's never.
fn qk_norms(case: &mut Case, is_qwen3: bool) {
    let models = case.models;
    if is_qwen3 && models.draft.audited_spec().is_some() && !models.draft.has_qk_norms() {
        let what = "builds a Qwen3 layer for this head, and so norms its queries and keys, which \
                    the head was not trained with: it has no `q_norm`";
        let (help, fix) = if models.is_speculators() {
            let fix = models.draft.sizes.set("model_type", "llama");
            ("set the layer's `model_type` to `llama`", fix)
        } else {
            let fix = case.set_class("LlamaForCausalLMEagle3");
            ("set `architectures` to [\"LlamaForCausalLMEagle3\"]", fix)
        };
        case.report(Code::EngineWeakens, what, help).fixed_by([fix]);
    } else if !is_qwen3 && models.draft.has_qk_norms() {
        let label = case.draft_tensor(&models.draft.names.in_layer(0, "self_attn.q_norm.weight"));
        let help = format!(
            "set `architectures` to [\"Eagle3Qwen3ForCausalLM\"], and {}",
            use_a_release_in(releases::QWEN3_BLOCK)
        );
        let is_read = case.has(releases::QWEN3_BLOCK) && !models.is_speculators();
        let fix = is_read.then(|| case.set_class("Eagle3Qwen3ForCausalLM"));
        case.packaging(
            "builds a Llama layer for this head, and refuses its `q_norm` and `k_norm`",
            help,
        )
        .at(label)
        .fixed_by(fix);
    }
}

fn switches(case: &mut Case, head: &TapHead) {
    let is_speculators = case.models.is_speculators();
    let is_latent = case.models.is_latent();
    for switch in &head.switches {
        let read_in = match switch.norm {
            Norm::PerTap | Norm::Output if is_speculators => {
                Some(releases::SPECULATORS_FC_NORM_AND_NORM_OUTPUT)
            }
            Norm::PerTap => case.release.reads("Eagle3LlamaForCausalLM", "fc_norm"),
            Norm::Output => case.release.reads("Eagle3LlamaForCausalLM", "norm_output"),
            Norm::BeforeFc if !switch.at_top && !is_speculators => {
                Some(releases::NESTED_NORM_BEFORE_FC)
            }
            Norm::BeforeFc | Norm::BeforeResidual => None,
        };
        let is_in_place = switch.at_top || (switch.norm == Norm::BeforeFc && !is_speculators);
        if switch.norm == Norm::BeforeFc && is_latent {
            case.ignores(
                switch,
                "no release of vLLM reads it for a head with latent attention",
            );
        } else if is_speculators && head.is_parallel && read_in.is_some() {
            let help = "no release reads it for the type `peagle`; give the head a plain config";
            case.ignores(switch, help);
        } else if !is_in_place || switch.key != switch.norm.usual_key() {
            case.ignores_in_this_place(
                head,
                switch,
                format!("set `{}` at the top level", switch.norm.usual_key()),
            );
        } else if let Some(span) = read_in.filter(|span| !case.has(*span)) {
            if switch.at_top {
                case.ignores_outside(span, switch);
            } else {
                let help = format!("set it at the top level too, or {}", use_a_release_in(span));
                case.ignores_in_this_place(head, switch, help);
            }
        }
    }
}
