//! Reports what an EAGLE or EAGLE3 head was trained with, and a release does not run.

use super::case::{Case, Reported};
use crate::finding::Code;

impl Case<'_> {
    /// For its first token alone, a P-EAGLE head is an EAGLE3 head.
    pub(super) fn drafts_a_parallel_head_in_steps(&self) -> bool {
        let tree = self.effective.tree;
        self.models.draft.is_parallel() && tree.is_none_or(|tree| tree.steps > 1)
    }

    /// The window that `layer_types` gives a layer of the head, if a sequence can outgrow it.
    pub(super) fn heads_window(&self) -> Option<usize> {
        let draft = self.models.draft;
        let is_listed = self.models.has_a_llama_layer() && draft.sizes.get("layer_types").is_some();
        let window = draft.attention().find_map(|attention| attention.window)?;
        let served = self.effective.context_length;
        (is_listed && served.is_none_or(|served| served > window)).then_some(window)
    }

    /// speculators trains with the window. Other trainers may copy it from the target, unused.
    pub(super) fn ignores_the_window(&mut self, window: usize, help: String) -> Reported<'_> {
        let (code, help) = if self.models.is_speculators() {
            (Code::EngineIgnores, help)
        } else {
            let help = format!("if the head was trained with the window, {help}");
            (Code::EngineAmbiguous, help)
        };
        let what = format!(
            "does not read the head's `layer_types`, and runs full attention in place of its \
             `sliding_window` of {window}"
        );
        let label = self.models.draft.sizes.label("layer_types", "not read");
        self.report(code, what, help).at(label)
    }
}
