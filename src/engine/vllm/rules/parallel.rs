//! `parallel_drafting` is on just where the draft was trained for it: a P-EAGLE head or a PARD model.

use serde_json::Value;

use crate::checkpoint::{MASK_HIDDEN, MASK_TOKEN_KEYS, Model};
use crate::engine::Flags;
use crate::engine::case::{Case, use_a_release_in};
use crate::engine::vllm::flags::{self, CONFIG, PARALLEL};
use crate::engine::vllm::releases::{PARALLEL_DRAFTING, PARALLEL_MASK_TOKEN_ID};
use crate::finding::{Code, Fix};

pub fn check(case: &mut Case) {
    // A block draft always drafts in parallel, and takes the key.
    if case.models.draft.dflash().is_some() {
        return;
    }
    if flags::is_on(case.flags, PARALLEL) {
        when_on(case);
    } else if case.drafts_a_parallel_head_in_steps() {
        when_off(case);
    }
}

/// Serving a P-EAGLE speculator turns it on, unless the line has the key.
pub fn of_a_speculator(flags: &Flags, speculator: &Model) -> Vec<String> {
    if !speculator.is_parallel() || flags::config(flags).contains_key(PARALLEL) {
        Vec::new()
    } else if flags.dotted_keys(CONFIG).is_empty() {
        // A dotted key would take the place of the line's JSON.
        let mut keys = flags.object(CONFIG);
        keys.insert(PARALLEL.to_owned(), true.into());
        vec![CONFIG.to_owned(), Value::from(keys).to_string()]
    } else {
        vec![format!("{CONFIG}.{PARALLEL}"), true.to_string()]
    }
}

fn when_on(case: &mut Case) {
    let draft = case.models.draft;
    let is_peagle = draft.is_parallel() && !case.models.is_latent();
    let has_a_token = MASK_TOKEN_KEYS.iter().any(|key| names_a_token(case, key));
    if !is_peagle && (draft.is_head() || !has_a_token) {
        let what = format!("refuses `{PARALLEL}` for a draft that was not trained for it");
        case.report(Code::EngineFlags, what, "remove that key")
            .fixed_by([flags::without_key(PARALLEL)]);
    } else if !case.has(PARALLEL_DRAFTING) {
        let what = format!("takes `{PARALLEL}` only with DFlash and DSpark");
        let older = use_a_release_in(PARALLEL_DRAFTING);
        let (help, fix) = if is_peagle {
            (format!("use an EAGLE3 head, or {older}"), None)
        } else {
            let help = format!("remove that key, or {older}");
            (help, Some(flags::without_key(PARALLEL)))
        };
        case.report(Code::EngineFlags, what, help).fixed_by(fix);
    } else if case.effective.worker == "V2" {
        let what = format!("has no `{PARALLEL}` on model runner V2");
        case.report(Code::EngineFlags, what, "unset VLLM_USE_V2_MODEL_RUNNER")
            .fixed_by([Fix::remove_env(flags::RUNNER)]);
    } else {
        mask_token(case);
    }
}

fn when_off(case: &mut Case) {
    let what = format!(
        "drops `{MASK_HIDDEN}` without `{PARALLEL}`, and runs this P-EAGLE head in steps, which it \
         was not trained for"
    );
    let (help, fix) = if case.has(PARALLEL_DRAFTING) {
        let fix = Fix::set_flag(&format!("{CONFIG}.{PARALLEL}"), true);
        (format!("set `\"{PARALLEL}\": true`"), Some(fix))
    } else {
        let older = use_a_release_in(PARALLEL_DRAFTING);
        (format!("use an EAGLE3 head, or {older}"), None)
    };
    let label = case.draft_tensor(MASK_HIDDEN);
    case.report(Code::EngineIgnores, what, help)
        .at(label)
        .fixed_by(fix);
}

fn names_a_token(case: &Case, key: &str) -> bool {
    case.draft_config().index(key).is_some()
}

/// The token that fills the slots after the first.
fn mask_token(case: &mut Case) {
    let [of_speculators, usual, older] = MASK_TOKEN_KEYS;
    let (is_read, needed) = if case.models.is_speculators() {
        (names_a_token(case, of_speculators), of_speculators)
    } else {
        let is_read = [usual, older].iter().any(|key| names_a_token(case, key))
            || (case.has(PARALLEL_MASK_TOKEN_ID) && names_a_token(case, of_speculators));
        (is_read, usual)
    };
    if !is_read {
        let config = case.draft_config();
        let fix = config.index(of_speculators).map(|id| config.set(usual, id));
        let what = format!("needs the mask token's id in `{needed}` for `{PARALLEL}`");
        case.packaging(what, "set it to the id that the draft was trained with")
            .fixed_by(fix);
    }
}
