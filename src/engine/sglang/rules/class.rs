//! SGLang has a class for this head, which takes its tensors by their names.

use serde_json::Value;

use crate::engine::case::{Case, use_a_release_in};
use crate::engine::sglang::releases;
use crate::finding::{Fix, Layout};

pub const LLAMA_EAGLE3: &str = "LlamaForCausalLMEagle3";

pub fn require(case: &mut Case, needed: &str) {
    if let Some((what, help, fix)) = fault(case, needed) {
        let label = case.draft_key("architectures");
        case.packaging(what, help).at(label).fixed_by(fix);
    }
}

/// Why SGLang will not build the class that is `needed`, and the fix. It takes the first in
/// `architectures` that it has.
pub fn fault(case: &Case, needed: &str) -> Option<(String, String, Option<Fix>)> {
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
        let draft = case.models.draft;
        let is_plain =
            draft.is_known() && !draft.is_parallel() && !draft.quantised && !draft.has_qk_norms();
        let fix = (needed == LLAMA_EAGLE3 && is_plain).then_some(Fix::Repackage {
            layout: Layout::Specforge,
        });
        Some((what, help, fix))
    } else if found != needed {
        let what = format!(
            "picks the draft's class by `architectures`, which has {found} where {needed} is needed"
        );
        let help = format!("set `architectures` to [\"{needed}\"] in a copy of the draft");
        Some((
            what,
            help,
            case.models.draft.is_known().then(|| case.set_class(needed)),
        ))
    } else {
        let span = case.release.span("known", found)?;
        (!case.has(span)).then(|| {
            (
                format!("has no class {found}"),
                use_a_release_in(span),
                case.upgrade_to(span),
            )
        })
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
        let fix = case.rename_tensors(&names.root, "");
        case.packaging(what, "save the tensors without that prefix")
            .at(label)
            .fixed_by(fix);
    }
}

pub fn unloaded_biases(case: &mut Case) {
    let span = releases::UNLOADED_BIASES_ARE_ZERO;
    if !case.has(span) && case.models.draft.family != "qwen2" {
        let (help, fix) = match case.models.draft.eagle3() {
            Some(_) => (use_a_release_in(span), case.upgrade_to(span)),
            None => (
                "remove `bias` from the draft's config; `fc.bias` is loaded without it".to_owned(),
                Some(case.models.draft.sizes.unset("bias")),
            ),
        };
        case.check_unloaded_biases(&help, fix);
    }
}
