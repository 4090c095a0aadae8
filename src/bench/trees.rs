//! The trees that a sweep tries: the pair's own, with one setting changed.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::Audit;
use crate::checkpoint::Model;
use crate::finding::Severity;
use crate::pair::TreeShape;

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
    pub fn trees(&self, audit: &Audit) -> Trees {
        let objection = audit.tree_objections(Severity::Warning);
        let mut trees = Trees {
            tried: Vec::new(),
            skipped: Vec::new(),
        };
        let own = audit.effective_tree();
        let draft = audit.draft.checkpoint.model.as_ref();
        let around = match draft.and_then(Model::dflash) {
            Some(_) => self.blocks_around(own),
            None => self.around(own),
        };
        for (setting, tree) in around {
            match objection(tree) {
                Some(reason) => trees.skipped.push(SkippedTree { tree, reason }),
                None => trees.tried.push((setting, tree)),
            }
        }
        trees
    }

    /// A block is one chain from one step, so steps stand for the tokens that it gives.
    fn blocks_around(&self, own: TreeShape) -> Vec<(&'static str, TreeShape)> {
        let of_steps = self.steps.iter().map(|steps| steps + 1);
        let sizes = BTreeSet::from_iter(of_steps.chain(self.draft_tokens.iter().copied()));
        let blocks = sizes.into_iter().map(|draft_tokens| TreeShape {
            draft_tokens,
            ..own
        });
        let wider = self
            .topk
            .iter()
            .map(|&topk| ("topk", TreeShape { topk, ..own }));
        let all = blocks.map(|tree| ("draft tokens", tree)).chain(wider);
        all.filter(|(_, tree)| *tree != own).collect()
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
