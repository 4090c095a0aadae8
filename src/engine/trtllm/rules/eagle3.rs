//! Its one EAGLE3 layer reads every tensor and switch of this head
//! (_torch/models/modeling_speculative.py).

use super::coverage::{unaudited, was_read};
use super::taps;
use crate::checkpoint::{Norm, TapHead};
use crate::engine::{Case, stated_dtype};
use crate::finding::Code;

const NESTED: &str = "eagle_config";
const POST_NORM: &str = "return_hidden_post_norm";

pub fn check(case: &mut Case, head: &TapHead) {
    let models = case.models;
    let draft = models.draft;
    if models.is_speculators() {
        let what = "does not read a speculators config, whose sizes are under another key";
        let label = case.draft_key("speculators_config");
        case.packaging(what, "give a copy of the head a plain Llama config")
            .at(label);
        return;
    }
    if case.draft_has_null(NESTED) {
        let what = format!("crashes on a config in which `{NESTED}` is null");
        let (label, fix) = (case.draft_key(NESTED), case.draft_config().unset(NESTED));
        case.report(Code::EngineConfig, what, "remove that key")
            .at(label)
            .fixed_by([fix]);
    }
    let others = [
        (
            is_on_in_eagle_config(case, "eh_proj_before_attn"),
            "with `eh_proj_before_attn`",
        ),
        (models.is_latent(), "with latent attention"),
        (head.layers > 1, "of several layers"),
        (head.is_parallel, "that drafts in parallel"),
        (head.tap_count() < 2, "that reads one state"),
        (draft.tied, "whose config ties its embeddings"),
        (draft.family != "llama", "whose `model_type` is not `llama`"),
        (
            stated_dtype(models.draft_files).is_none(),
            "whose config has no dtype",
        ),
        (
            case.draft_has_null("target_hidden_size"),
            "whose `target_hidden_size` is null",
        ),
    ];
    if let Some((_, kind)) = others.into_iter().find(|(holds, _)| *holds) {
        unaudited(
            &mut case.of_flags(),
            format!("is given an EAGLE3 head {kind}"),
        );
    }
    if head.tap_count() > 1 {
        taps::check(case, head);
    }
    case.check_layer_count(head);
    case.check_replaced_embedding();
    tensors(case, head);
    switches(case, head);
    if let Some(window) = case.heads_window() {
        case.ignores_the_window(window, "serve it with another engine".to_owned());
    }
}

fn is_on_in_eagle_config(case: &Case, key: &str) -> bool {
    let nested = case.draft_config().section(NESTED);
    nested.is_some_and(|own| own.get(key).is_some_and(|on| on == true))
}

fn tensors(case: &mut Case, head: &TapHead) {
    let draft = case.models.draft;
    let names = &draft.names;
    case.refuse_root();
    if !names.midlayer && head.layers == 1 && was_read(&case.of_flags()) {
        let what = "looks for the head's layer under `midlayer.`, and this one has `layers.0.`";
        let fix = case.rename_tensors(&names.in_layer(0, ""), "midlayer.");
        case.packaging(what, "rename those tensors in a copy of the draft")
            .fixed_by(fix);
    }
    if draft.has_qk_norms() {
        let what = "builds the head's attention without its `q_norm` and `k_norm`";
        let label = case.draft_tensor(&names.in_layer(0, "self_attn.q_norm.weight"));
        case.report(
            Code::EngineIgnores,
            what,
            "serve this head with another engine",
        )
        .at(label);
    }
    let is_on = |key: &str| draft.sizes.get(key).is_some_and(|on| on == true);
    let biases = [
        ("bias", names.top("fc.bias")),
        ("attention_bias", names.in_layer(0, "self_attn.q_proj.bias")),
        ("attention_bias", names.in_layer(0, "self_attn.o_proj.bias")),
        ("mlp_bias", names.in_layer(0, "mlp.down_proj.bias")),
    ];
    let is_amiss = |(key, name): &&(&str, String)| is_on(key) != case.models.draft_ships(name);
    if let Some((key, name)) = biases.iter().find(is_amiss) {
        let what = format!("builds `{name}` just when `{key}` is true, and the head differs");
        let label = case.draft_key(key);
        case.packaging(what, format!("make `{key}` agree with the tensors"))
            .at(label);
    }
}

/// Later source reads all of them but the first, which it has under no key.
fn switches(case: &mut Case, head: &TapHead) {
    let norms_its_output = is_on_in_eagle_config(case, POST_NORM);
    for switch in &head.switches {
        let help = match switch.norm {
            Norm::BeforeResidual => "its layer lacks that; serve this head with another engine",
            _ if !was_read(&case.of_flags()) => continue,
            Norm::Output if norms_its_output => continue,
            Norm::Output => {
                "set `eagle_config.return_hidden_post_norm` to true in a copy of the draft"
            }
            Norm::BeforeFc | Norm::PerTap => "use a later release, or another engine",
        };
        case.ignores(switch, help);
    }
}
