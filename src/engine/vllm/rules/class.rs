//! vLLM has a class for this head, which takes its tensors by their names.

use crate::engine::case::{Case, use_a_release_in};
use crate::engine::vllm::releases;
use crate::finding::Code;

/// Gives the class that vLLM builds, which is the config's own with `prefix` before it.
pub(super) fn class(case: &mut Case, method: &str, prefix: &str, usual: &str) -> String {
    let config = case.draft_config();
    let label = case.draft_key("architectures");
    if case.models.is_speculators() {
        let format = config.text("speculators_model_type").unwrap_or("none");
        let span = case.release.span("speculator", format);
        if !span.is_some_and(|span| case.has(span)) {
            let help = span.map_or(
                "convert the draft to a plain config".to_owned(),
                use_a_release_in,
            );
            let label = case.draft_key("speculators_model_type");
            let fix = span.and_then(|span| case.upgrade_to(span));
            case.packaging(
                format!("refuses a speculators config of type `{format}`"),
                help,
            )
            .at(label)
            .fixed_by(fix);
        }
        let family = case
            .models
            .draft
            .sizes
            .text("model_type")
            .unwrap_or("llama");
        if ["eagle3", "peagle"].contains(&format)
            && !["llama", "qwen3"].contains(&family)
            && case.has(releases::SPECULATORS_NEED_LLAMA_OR_QWEN3)
        {
            let what = format!("refuses an EAGLE3 speculator whose layer has the type `{family}`");
            let label = case.models.draft.sizes.label("model_type", "here");
            case.packaging(
                what,
                "set it to `llama`, if the layer is built like Llama's",
            )
            .at(label);
        }
        layer_keys(case);
        let is_qwen3 = case.models.draft.family == "qwen3" && case.has(releases::QWEN3_BLOCK);
        return if is_qwen3 { "Qwen3" } else { "Llama" }.to_owned();
    }
    let found = case.models.draft_files.architecture().unwrap_or("none");
    let is_named = found.starts_with(prefix) || (method != "eagle" && found.ends_with(prefix));
    let renamed = if is_named {
        found.to_owned()
    } else {
        format!("{prefix}{found}")
    };
    if !case.release.can(method, &renamed) {
        let span = case.release.span(method, &renamed);
        let help = match span {
            Some(span) => use_a_release_in(span),
            None if method == "eagle" && case.models.draft.family != "llama" => {
                "serve this head with SGLang".to_owned()
            }
            None => format!("set `architectures` to [\"{usual}\"] in a copy of the draft"),
        };
        let draft = case.models.draft;
        let has_the_usual_layer = draft.is_known()
            && (method != "eagle" || draft.family == "llama")
            && (method == "dflash" || !draft.has_qk_norms());
        let fix = if has_the_usual_layer && found != usual {
            Some(case.set_class(usual))
        } else {
            span.and_then(|span| case.upgrade_to(span))
        };
        let what = if found == usual {
            format!("has no class for a {found} draft")
        } else {
            format!(
                "takes the draft's class, {found}, for {renamed}, which it does not have; it \
                 needs {usual}"
            )
        };
        case.packaging(what, help).at(label).fixed_by(fix);
    }
    if method != "dflash" {
        case.refuse_root();
    }
    renamed
}

/// A speculator's layer is read with no config class, and so with no defaults.
/// vllm/transformers_utils/configs/speculators/base.py
fn layer_keys(case: &mut Case) {
    let draft = case.models.draft;
    let mut needed = vec![
        "hidden_act",
        "intermediate_size",
        "rms_norm_eps",
        "vocab_size",
    ];
    if draft.has_qk_norms() {
        needed.extend(["max_position_embeddings", "num_key_value_heads"]);
    }
    needed.retain(|key| draft.sizes.raw(key).is_none());
    for key in needed {
        let what = format!("has no default for `{key}` in a speculator's layer, and crashes");
        let help = format!("set `{}`", draft.sizes.path_to(key));
        case.report(Code::EngineConfig, what, help);
    }
}
