//! TensorRT-LLM's rules. What none of them reads leaves a pair unproven.

mod coverage;
mod eagle3;
mod keys;
mod lossy;
mod method;
mod models;
mod revision;
mod sections;
mod settings;
mod taps;
mod tree;
mod values;

use super::flags::{self, CONFIG, METHOD, spelling};
use super::{effective, releases};
use crate::engine::forms::{Does, Forms, Row};
use crate::engine::{Case, Defect, Effective, FlagCase, Models, Release, Rules, Tables};
use crate::finding::{Code, Finding};
use crate::pair::Method;

static FORMS: Forms = Forms {
    rows: &[&[Row {
        does: Does::Unsure,
        ..Row::USUAL
    }]],
    takes_the_targets_scheme: |_| false,
    reads: |_, _| {},
};

pub struct TensorRtLlmRules;

impl Rules for TensorRtLlmRules {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn knows_every_release(&self) -> bool {
        false
    }

    fn effective(&self, release: &Release, models: Models) -> Effective {
        effective::effective(release, models)
    }

    fn defects(&self) -> &'static [&'static [Defect]] {
        &[]
    }

    fn forms(&self) -> &'static Forms {
        &FORMS
    }

    fn refuses_the_method(&self, case: &mut Case) -> bool {
        method::is_refused(case)
    }

    fn check(&self, case: &mut Case) {
        let method = case.effective.method.clone();
        check_settings(&mut case.of_flags(), &method);
        tree::check(case);
        revision::check(case);
        models::check(case);
    }

    fn check_flags(&self, case: &mut FlagCase) {
        let typed = flags::key(case.flags, METHOD).unwrap_or_default();
        let typed = typed.as_str().unwrap_or_default();
        if !method::is_unknown(case, typed) {
            check_settings(case, typed);
        }
    }

    fn method_setting(&self, method: Method) -> String {
        format!("{METHOD}: {}", spelling(method))
    }

    fn method_flag(&self) -> String {
        format!("{CONFIG}.{METHOD}")
    }

    fn missing_draft(&self, method: Method) -> Finding {
        let message = format!(
            "`{}` needs a draft, and `speculative_model` is missing, so the server does not start",
            spelling(method)
        );
        let help = "add `speculative_model` to `speculative_config`";
        Finding::new(Code::EngineFlags, message, help)
    }

    /// No `decoding_type` suits an EAGLE head, which its own rule says.
    fn corrects_the_method(&self, _: &Release, models: Models) -> bool {
        models.eagle().is_some()
    }

    fn chooses_a_tree(&self) -> bool {
        false
    }
}

fn check_settings(case: &mut FlagCase, method: &str) {
    settings::check(case);
    keys::check(case, method);
    lossy::check(case, method);
}
