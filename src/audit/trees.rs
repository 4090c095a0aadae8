//! Whether the pair could be served with another tree.

use super::facts::Audit;
use crate::finding::{Finding, Severity};
use crate::pair::{Overrides, TreeShape, TreeTable};
use crate::rules::{self, Subject};

impl Audit {
    /// Audits a tree as `check` with its flags would. It gives the first new finding that is at
    /// least as grave as `severity`, or else what the engine would make of the tree.
    pub fn tree_objections(&self, severity: Severity) -> impl Fn(TreeShape) -> Option<String> {
        let standing = rules::run(&self.subject()).findings;
        move |tree| {
            let pair = &self.pair.clone().with(&Overrides {
                tree: TreeTable::default().or(tree),
                ..Overrides::default()
            });
            let is_new = |found: &Finding| {
                let is_it =
                    |old: &Finding| (old.code, &old.message) == (found.code, &found.message);
                found.severity() <= severity && !standing.iter().any(is_it)
            };
            let findings = rules::run(&Subject {
                pair,
                ..self.subject()
            })
            .findings;
            let gravest = findings
                .into_iter()
                .filter(is_new)
                .min_by_key(|found| (found.severity(), found.code));
            let effective = self.effective_tree_of(pair);
            let rewritten =
                (effective != tree).then(|| format!("the engine would run it as {effective}"));
            gravest.map(|finding| finding.message).or(rewritten)
        }
    }
}
