//! SGLang's EAGLE3 classes read every name, key and switch of this head.

use super::class::{has_class, refuse_root, unloaded_biases};
use crate::checkpoint::{Norm, TapHead};
use crate::engine::case::{Case, use_a_release_after, use_a_release_in};
use crate::engine::sglang::releases;
use crate::finding::Code;

pub fn check(case: &mut Case, head: &TapHead) {
    let (draft, is_latent) = (case.models.draft, case.models.is_latent());
    case.require_of_target("eagle3", "capture EAGLE3's states from");
    if has_class(
        case,
        if is_latent {
            "Eagle3DeepseekV2ForCausalLM"
        } else {
            "LlamaForCausalLMEagle3"
        },
    ) && !is_latent
    {
        config_keys(case);
    }
    case.check_layer_count(head);
    unloaded_biases(case);
    if is_latent {
        refuse_root(case);
    } else if !draft.names.midlayer && !case.has(releases::GENERAL_EAGLE3) {
        let what =
            "looks for the head's layer under `midlayer`, and drops `layers.0` without a word";
        let help = format!(
            "rename those tensors, or {}",
            use_a_release_in(releases::GENERAL_EAGLE3)
        );
        let label = case.draft_tensor(&draft.names.in_layer(0, "hidden_norm.weight"));
        case.packaging(what, help).at(label);
    }
    if head.layers > 1 && (is_latent || !case.has(releases::GENERAL_EAGLE3)) {
        let what = format!(
            "builds this head with one layer, and it has {}",
            head.layers
        );
        case.packaging(what, "use a release that takes several layers, or vLLM");
    } else {
        case.check_later_layers(head, "hidden_norm", "input_layernorm");
    }
    if head.tap_count() * head.tap_width == draft.hidden {
        let what = "skips `fc` where the taps together are as wide as the head, as they are here";
        let label = case.draft_tensor(&draft.names.fc());
        case.report(Code::EngineIgnores, what, "serve this head with vLLM")
            .at(label);
    }
    let extra = draft
        .attention()
        .find_map(|attention| match &attention.qk_norms {
            Some([queries, _]) => Some(queries.weight.clone()),
            None => attention.qkv[0].bias(),
        });
    if let Some(name) = extra {
        let (what, label) = (
            format!("builds a plain Llama layer, so `{name}` and its like are dropped"),
            case.draft_tensor(&name),
        );
        case.report(Code::EngineIgnores, what, "serve this head with vLLM")
            .at(label);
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
            None => case.ignores(
                switch,
                "no release of SGLang reads it for this head; use vLLM",
            ),
            Some(span) if !case.has(span) => case.ignores(switch, use_a_release_in(span)),
            Some(_) if !at_top && switch.norm != Norm::BeforeFc => {
                case.ignores(
                    switch,
                    "set it at the top level, as `fc_norm` or `norm_output`",
                );
            }
            Some(_) => {}
        }
    }
}

/// The Llama class reads these keys with no default.
fn config_keys(case: &mut Case) {
    let config = case.draft_config();
    let is_null = |key: &str| config.keys().any(|other| other == key) && config.get(key).is_none();
    let faults = [
        (!config.keys().any(|key| key == "draft_vocab_size")).then(|| {
            (
                "draft_vocab_size",
                "absent",
                "set it to the head's rows, or to null for the target's head".to_owned(),
            )
        }),
        (is_null("draft_vocab_size") && !case.has(releases::NULL_DRAFT_VOCAB)).then(|| {
            (
                "draft_vocab_size",
                "null",
                use_a_release_in(releases::NULL_DRAFT_VOCAB),
            )
        }),
        is_null("target_hidden_size")
            .then(|| ("target_hidden_size", "null", "remove the key".to_owned())),
        (is_null("eagle_config") && case.has(releases::NULL_EAGLE_CONFIG_FAILS)).then(|| {
            (
                "eagle_config",
                "null",
                format!(
                    "remove the key, or {}",
                    use_a_release_after(releases::NULL_EAGLE_CONFIG_FAILS)
                ),
            )
        }),
    ];
    for (key, state, help) in faults.into_iter().flatten() {
        let label = case.draft_key(key);
        case.packaging(
            format!("crashes on a config in which `{key}` is {state}"),
            help,
        )
        .at(label);
    }
}
