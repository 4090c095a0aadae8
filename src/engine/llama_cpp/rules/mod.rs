//! llama.cpp's rules. Most of its faults leave a server in good health that does not speculate.

mod arguments;
mod length;
mod method;
mod models;
mod sources;
mod variables;
mod vocabulary;

use super::types::spelling;
use super::{draft_files, effective, flags, releases};
use crate::engine::forms::Forms;
use crate::engine::ggufs::{GgufFiles, GgufRules, Ggufs};
use crate::engine::{Case, Defect, Effective, FlagCase, Models, Release, Rules, Tables, Version};
use crate::finding::{Code, Finding};
use crate::pair::Method;

/// A GGUF has no schemes for modules.
static FORMS: Forms = Forms {
    rows: &[],
    takes_the_targets_scheme: |_| false,
    reads: |_, _| {},
};

pub struct LlamaCppRules;

impl Rules for LlamaCppRules {
    fn tables(&self) -> &'static Tables {
        &releases::TABLES
    }

    fn version_of(&self, text: &str) -> Option<Version> {
        releases::build_of(text)
    }

    fn of_ggufs(&self) -> Option<&'static dyn GgufRules> {
        Some(&Self)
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

    /// It loads no other files than GGUFs.
    fn check(&self, _: &mut Case) {}

    fn check_flags(&self, case: &mut FlagCase) {
        arguments::check(case);
        variables::check(case);
        method::check_names(case);
    }

    fn method_setting(&self, method: Method) -> String {
        format!("{} {}", self.method_flag(), spelling(method))
    }

    fn method_flag(&self) -> String {
        flags::TYPE.flags[0].to_owned()
    }

    fn tree_flag(&self, key: &str) -> Option<&'static str> {
        (key == "steps").then_some(flags::LENGTH.flags[0])
    }

    fn missing_draft(&self, method: Method) -> Finding {
        let message = format!(
            "`{}` needs a draft, and none is given, so llama.cpp serves without speculation",
            spelling(method)
        );
        let help = "name the draft's file with `--model-draft`";
        Finding::new(Code::EngineFlags, message, help)
    }
}

impl GgufRules for LlamaCppRules {
    fn check(&self, case: &mut FlagCase, ggufs: Ggufs) {
        if let Some(method) = method::check(case, ggufs) {
            models::check(case, ggufs, method);
            vocabulary::check(case, ggufs, method);
            length::check(case, ggufs);
        }
        sources::check(case, ggufs);
    }

    fn check_unnamed(&self, case: &mut FlagCase, ggufs: Ggufs) {
        vocabulary::check(case, ggufs, method::of_the_file(ggufs));
    }

    fn may_find_a_draft(&self, release: &Release) -> bool {
        !draft_files::sought(release).is_empty()
    }

    fn draft_among(&self, release: &Release, files: &GgufFiles) -> Option<(String, Method)> {
        draft_files::choose(release, files)
    }
}
