//! The trees that a sweep tries: the pair's own, with one setting changed.

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::Audit;
use crate::finding::{Finding, Severity};
use crate::pair::{Overrides, TreeShape, TreeTable};
use crate::rules;

/// The values to try for each setting.
pub struct Variations {
    pub steps: Vec<usize>,
    pub topk: Vec<usize>,
    pub draft_tokens: Vec<usize>,
}

pub struct Trees {
    /// Each with the setting that it varies.
    pub tried: Vec<(&'static str, TreeShape)>,
    pub skipped: Vec<SkippedTree>,
}

/// A tree that cannot be built, or that the engine would reject or rewrite.
#[derive(Serialize, JsonSchema)]
pub struct SkippedTree {
    pub tree: TreeShape,
    pub reason: String,
}

impl Variations {
    /// Each tree is audited as `check` with its flags would audit it. The audit is left as it was.
    pub fn trees(&self, audit: &mut Audit) -> Trees {
        let own = audit.effective_tree();
        let pair = audit.pair.clone();
        let standing = rules::run(&audit.subject()).findings;
        let is_new = |found: &Finding| {
            let is_it = |old: &Finding| (old.code, &old.message) == (found.code, &found.message);
            found.severity() != Severity::Note && !standing.iter().any(is_it)
        };
        let mut trees = Trees {
            tried: Vec::new(),
            skipped: Vec::new(),
        };
        for (setting, tree) in self.around(own) {
            audit.pair = pair.clone().with(&Overrides {
                tree: TreeTable::default().or(tree),
                ..Overrides::default()
            });
            let mut assessment = rules::run(&audit.subject());
            assessment.verdict(false);
            let objection = assessment.findings.into_iter().find(is_new);
            let effective = audit.effective_tree();
            let rewritten =
                (effective != tree).then(|| format!("the engine would run it as {effective}"));
            match objection.map(|finding| finding.message).or(rewritten) {
                Some(reason) => trees.skipped.push(SkippedTree { tree, reason }),
                None => trees.tried.push((setting, tree)),
            }
        }
        audit.pair = pair;
        trees
    }

    /// A chain's draft tokens follow from its steps, so they change with them.
    fn around(&self, own: TreeShape) -> Vec<(&'static str, TreeShape)> {
        let steps = self
            .steps
            .iter()
            .map(|&steps| ("steps", TreeShape { steps, ..own }.effective()));
        let topk = self
            .topk
            .iter()
            .map(|&topk| ("topk", TreeShape { topk, ..own }.effective()));
        let tokens = self.draft_tokens.iter().map(|&draft_tokens| {
            (
                "draft tokens",
                TreeShape {
                    draft_tokens,
                    ..own
                },
            )
        });
        let mut distinct: Vec<(&str, TreeShape)> = Vec::new();
        for (setting, tree) in steps.chain(topk).chain(tokens) {
            if tree != own && distinct.iter().all(|(_, earlier)| *earlier != tree) {
                distinct.push((setting, tree));
            }
        }
        distinct
    }
}

impl Trees {
    pub fn shapes(&self) -> Vec<TreeShape> {
        self.tried.iter().map(|(_, tree)| *tree).collect()
    }
}
