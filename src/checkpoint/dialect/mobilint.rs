//! Mobilint's compiled bundles. The top-level sizes are the target's.

use super::files::Dialect;
use crate::checkpoint::{Bundle, Section};
use crate::finding::Finding;
use crate::pair::TreeShape;

/// The token map is stored under this.
pub const DRAFT_PREFIX: &str = "eagle3_draft_model.";
const BUDGET: &str = "num_assistant_tokens";

pub fn is_bundle(config: &Section) -> bool {
    let family = config.text("model_type").unwrap_or_default();
    family.starts_with("mobilint-") && family.ends_with("-eagle3")
}

impl Dialect<'_> {
    pub(super) fn bundle(&self, vocab: usize) -> Result<Bundle, Finding> {
        let generation = self.files.generation_config;
        let first = |sections: &[Option<&Section>], key, default| {
            let holder = sections.iter().flatten().find(|s| s.get(key).is_some());
            holder.map_or(Ok(default), |section| section.required_count(key))
        };
        let either = [generation, Some(self.files.config)];
        let draft = self.files.config.section("draft_config");
        Ok(Bundle {
            draft_vocab: first(
                &[draft.as_ref(), Some(self.files.config)],
                "draft_vocab_size",
                vocab,
            )?,
            // Its depth counts every level and its budget the root, as our steps and tokens do.
            tree: TreeShape {
                steps: first(&either, "eagle3_tree_depth", 5)?,
                topk: first(&either, "eagle3_tree_top_k", 8)?,
                draft_tokens: first(&[generation], BUDGET, 64)?,
            },
            budget_label: generation.and_then(|section| section.label(BUDGET, "declared here")),
        })
    }
}
