//! A pair file pins commits, so that what was audited is what gets deployed.

use super::{Skip, Subject};
use crate::finding::{Code, Finding};
use crate::pair::{Reference, is_commit};
use crate::source::Origin;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let pair = subject.pair;
    for (reference, checkpoint) in [(&pair.target, subject.target), (&pair.draft, subject.draft)] {
        if let (Reference::Hub { revision, .. }, Origin::Hub { commit, .. }) =
            (reference, &checkpoint.origin)
            && let revision = revision.as_deref().unwrap_or("main")
            && !is_commit(revision)
            && pair.folder.is_some()
        {
            let side = checkpoint.side.to_string();
            let label = |key| pair.label(&[&side, key], "not a whole commit");
            let finding = Finding::new(
                Code::Unpinned,
                format!("the {side} follows `{revision}`, which can move"),
                format!("set `revision = \"{commit}\"`, the commit that was audited"),
            );
            findings.push(finding.at(label("revision").or_else(|| label("repo"))));
        }
    }
    Ok(())
}
