//! A release has a class for this Gemma 4 assistant.

use super::case::{Case, use_a_release_in};
use crate::checkpoint::Assistant;

impl Case<'_> {
    /// The engine's table has `name`, which it takes from the config's `key`, under `capability`.
    pub(super) fn require_an_assistant_class(&mut self, capability: &str, key: &str, name: &str) {
        let label = self.draft_key(key);
        let mut usual = Assistant::CLASSES.iter();
        let is_usual = usual.any(|(model_type, class)| [*model_type, *class].contains(&name));
        match self.release.span(capability, name).filter(|_| is_usual) {
            Some(span) if self.has(span) => {}
            Some(span) => {
                let fix = self.upgrade_to(span);
                let what = format!("has no class for a Gemma 4 assistant whose `{key}` is {name}");
                self.packaging(what, use_a_release_in(span))
                    .at(label)
                    .fixed_by(fix);
            }
            None => {
                let what = format!("knows an assistant by its `{key}`, and this one has {name}");
                self.packaging(what, "restore the value in the published config")
                    .at(label);
            }
        }
    }
}
