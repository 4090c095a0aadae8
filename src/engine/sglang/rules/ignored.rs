//! SGLang's Llama layer has every part and key that an EAGLE or EAGLE3 head was trained with.

use crate::checkpoint::MASK_HIDDEN;
use crate::engine::Case;
use crate::finding::Code;

const WINDOW: &str = "--speculative-draft-window-size";

pub fn check(case: &mut Case) {
    if case.drafts_a_parallel_head_in_steps() {
        let what = format!(
            "has no parallel drafting: it drops `{MASK_HIDDEN}`, and runs this P-EAGLE head in \
             steps, which it was not trained for"
        );
        let label = case.draft_tensor(MASK_HIDDEN);
        case.report(Code::EngineIgnores, what, "use an EAGLE3 head")
            .at(label);
    }
    if let Some(window) = case.heads_window().filter(|_| !case.flags.has(WINDOW)) {
        case.ignores_the_window(window, format!("pass `{WINDOW} {window}`, or use vLLM"));
    }
    if case.models.has_a_llama_layer() {
        dropped_tensors(case);
        partial_rope(case);
    }
}

fn dropped_tensors(case: &mut Case) {
    let draft = case.models.draft;
    // Its EAGLE3 layer replaces the projections that may have a bias.
    let bias = draft.eagle3().map(|_| "self_attn.q_proj.bias");
    let extras = ["self_attn.q_norm.weight", "mlp.gate_proj.bias"];
    let mut names = (extras.into_iter().chain(bias)).map(|name| draft.names.in_layer(0, name));
    if let Some(name) = names.find(|name| case.models.draft_ships(name)) {
        let what = format!("builds a plain Llama layer, so `{name}` and its like are dropped");
        let label = case.draft_tensor(&name);
        case.report(Code::EngineIgnores, what, "serve this head with vLLM")
            .at(label);
    }
}

/// Only a warning, since SpecForge copies the key from the target and rotates the whole head.
fn partial_rope(case: &mut Case) {
    const KEY: &str = "partial_rotary_factor";
    let sizes = &case.models.draft.sizes;
    let nested = sizes.section("rope_parameters");
    let share = nested.as_ref().and_then(|rope| rope.get(KEY)?.as_f64());
    if let Some(share) = share.filter(|share| *share != 1.0 && sizes.get(KEY).is_none()) {
        let what = format!("does not read `{KEY}` in `rope_parameters`, and rotates whole heads");
        let help = format!("if the head was trained with it, set it to {share} at the top level");
        case.report(Code::EngineAmbiguous, what, help)
            .at(nested.and_then(|rope| rope.label(KEY, "not read")));
    }
}
