//! SGLang has a class for this head, which takes its tensors by their names.

use serde_json::Value;

use crate::engine::case::{Case, use_a_release_in};
use crate::engine::sglang::releases;

pub const LLAMA_EAGLE3: &str = "LlamaForCausalLMEagle3";

pub fn require(case: &mut Case, needed: &str) {
    if let Some((what, help)) = fault(case, needed) {
        let label = case.draft_key("architectures");
        case.packaging(what, help).at(label);
    }
}

/// Why SGLang will not build the class that is `needed`, and the fix. It takes the first in
/// `architectures` that it has.
pub fn fault(case: &Case, needed: &str) -> Option<(String, String)> {
    let listed = case.draft_config().get("architectures");
    let listed = listed.and_then(Value::as_array).into_iter().flatten();
    let registered = listed
        .filter_map(Value::as_str)
        .find(|class| case.release.can("known", class));
    let found = registered
        .or(case.models.draft_files.architecture())
        .unwrap_or("none");
    if case.models.is_speculators() {
        let what = format!(
            "cannot read a config in the speculators format, of class {found}; it needs a plain \
             one of class {needed}"
        );
        let help = format!(
            "move `transformer_layer_config` to the top level and set `architectures` to \
             {needed}, or use vLLM"
        );
        Some((what, help))
    } else if found != needed {
        let what = format!(
            "picks the draft's class by `architectures`, which has {found} where {needed} is needed"
        );
        let help = format!("set `architectures` to [\"{needed}\"] in a copy of the draft");
        Some((what, help))
    } else {
        let span = case.release.span("known", found)?;
        (!case.has(span)).then(|| (format!("has no class {found}"), use_a_release_in(span)))
    }
}

pub fn refuse_root(case: &mut Case) {
    let names = &case.models.draft.names;
    if !names.root.is_empty() {
        let what = format!(
            "puts `model.` before every name, so none that has `{}` already is loaded",
            names.root
        );
        let label = case.draft_tensor(&names.fc());
        case.packaging(what, "save the tensors without that prefix")
            .at(label);
    }
}

pub fn unloaded_biases(case: &mut Case) {
    let span = releases::UNLOADED_BIASES_ARE_ZERO;
    if !case.has(span) && case.models.draft.family != "qwen2" {
        case.check_unloaded_biases(&match case.models.draft.eagle3() {
            Some(_) => use_a_release_in(span),
            None => {
                "remove `bias` from the draft's config; `fc.bias` is loaded without it".to_owned()
            }
        });
    }
}
