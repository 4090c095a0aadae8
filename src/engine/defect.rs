//! What an engine is known to do wrong, as a row of its table.

use super::case::{Case, use_a_release_after};
use super::version::Span;
use crate::finding::{Code, Label};

/// On these releases, when this holds. A rule that has more to work out is a function.
pub struct Defect {
    pub releases: Span,
    pub when: fn(&Case) -> bool,
    pub code: Code,
    /// Goes on from the release's name: "SGLang 0.5.13 ...".
    pub what: &'static str,
    /// Apart from an upgrade, which is advised wherever `releases` has an end.
    pub fix: &'static str,
    pub at: fn(&Case) -> Option<Label>,
    /// The file of the engine's own package that shows it.
    pub source: &'static str,
}

impl Defect {
    pub fn check(&self, case: &mut Case) {
        if !case.has(self.releases) || !(self.when)(case) {
            return;
        }
        let mut help = self.fix.to_owned();
        if self.releases.until.is_some() {
            help += &format!(", or {}", use_a_release_after(self.releases));
        }
        help += &format!(" (see {})", self.source);
        let label = (self.at)(case);
        match self.code {
            Code::EnginePackaging => case.packaging(self.what, help).at(label),
            code => case.report(code, self.what, help).at(label),
        };
    }
}
