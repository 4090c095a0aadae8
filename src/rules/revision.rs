//! A pair file pins commits, so that what was audited is what gets deployed.

use super::{Skip, Subject};
use crate::finding::{Code, Finding, Fix};
use crate::pair::{Reference, is_commit};
use crate::provenance::drift::Drift;
use crate::source::Origin;
use crate::support::text::some_of;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let pair = subject.pair;
    for (reference, checkpoint) in [
        (Some(&pair.target), subject.target),
        (pair.draft.as_ref(), subject.draft),
    ] {
        if let (Some(Reference::Hub { revision, .. }), Origin::Hub { commit, .. }) =
            (reference, &checkpoint.origin)
            && let revision = revision.as_deref().unwrap_or("main")
            && !is_commit(revision)
            && (pair.folder.is_some() || pair.is_launch_line)
        {
            let pin = Fix::SetRevision {
                side: checkpoint.side,
                commit: commit.clone(),
            };
            let side = checkpoint.side.to_string();
            let label = |key| pair.label(&[&side, key], "not a whole commit");
            let finding = Finding::new(
                Code::Unpinned,
                format!("the {side} follows `{revision}`, which can move"),
                if pair.is_launch_line {
                    format!("pin it to {commit}, the commit that was audited")
                } else {
                    format!("set `revision = \"{commit}\"`, the commit that was audited")
                },
            );
            findings.push(
                finding
                    .at(label("revision").or_else(|| label("repo")))
                    .fixed_by([pin]),
            );
        }
    }
    for Drift {
        side,
        from,
        to,
        changes,
    } in subject.drifts
    {
        let message = format!(
            "the {side} was recorded at {from} and has moved to {to}, which changes {}",
            some_of(changes)
        );
        let help = format!(
            "set `revision = \"{from}\"` to keep what was recorded, or `lock` the new commit"
        );
        let label = pair.label(&[&side.to_string(), "repo"], "follows a branch");
        findings.push(Finding::new(Code::Drift, message, help).at(label));
    }
    Ok(())
}
