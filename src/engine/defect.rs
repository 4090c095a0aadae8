//! What an engine is known to do wrong, as a row of its table.

use super::case::{Case, use_a_release_after};
use super::version::Span;
use crate::finding::{Code, Fix, Label};

/// On these releases, when this holds. A rule that has more to work out is a function.
pub struct Defect {
    pub releases: Span,
    pub when: fn(&Case) -> bool,
    pub code: Code,
    /// Goes on from the release's name: "SGLang 0.5.13 ...".
    pub what: &'static str,
    /// Apart from an upgrade, which is advised wherever `releases` has an end.
    pub help: &'static str,
    /// The edits that `help` asks for, where they are certain. With none, the fix is that upgrade.
    pub fixes: fn(&Case) -> Vec<Fix>,
    pub at: fn(&Case) -> Option<Label>,
    /// The file of the engine's own package that shows it.
    pub source: &'static str,
}

impl Defect {
    pub fn check(&self, case: &mut Case) {
        if !case.has(self.releases) || !(self.when)(case) {
            return;
        }
        let mut help = self.help.to_owned();
        if self.releases.until.is_some() {
            help += &format!(", or {}", use_a_release_after(self.releases));
        }
        help += &format!(" (see {})", self.source);
        let label = (self.at)(case);
        let mut fixes = (self.fixes)(case);
        if fixes.is_empty() {
            fixes.extend(case.upgrade_past(self.releases));
        }
        let reported = match self.code {
            Code::EnginePackaging => case.packaging(self.what, help),
            code => case.report(code, self.what, help),
        };
        reported.at(label).fixed_by(fixes);
    }
}
