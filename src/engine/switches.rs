//! Reports a switch of an EAGLE3 head that a release does not read.

use super::case::{Case, Reported, use_a_release_in};
use super::version::Span;
use crate::checkpoint::{Switch, TapHead};
use crate::finding::Code;

impl Case<'_> {
    /// For a switch that the engine reads only under its usual key, at the top level.
    pub(super) fn ignores_in_this_place(
        &mut self,
        head: &TapHead,
        switch: &Switch,
        help: impl Into<String>,
    ) {
        let root = &self.models.draft.names.root;
        let fixes = switch.to_its_usual_place(self.draft_config(), root, head.tap_count());
        self.ignores(switch, help).fixed_by(fixes);
    }

    /// For a switch that only the releases of `span` read.
    pub(super) fn ignores_outside(&mut self, span: Span, switch: &Switch) {
        let fix = self.upgrade_to(span);
        self.ignores(switch, use_a_release_in(span)).fixed_by(fix);
    }

    pub(super) fn ignores(&mut self, switch: &Switch, help: impl Into<String>) -> Reported<'_> {
        let place = if switch.at_top {
            "at the top level of the config"
        } else {
            "inside `eagle_config`"
        };
        let unused = switch.tensor().map_or(String::new(), |name| {
            format!(", so `{name}` is left unused")
        });
        let what = format!(
            "does not read `{}` {place}{unused}, and the head was trained with it",
            switch.key
        );
        self.report(Code::EngineIgnores, what, help)
            .at(switch.label.clone())
    }
}
