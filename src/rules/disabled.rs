//! A pass for a pair that is not speculating must not be taken for a pass of its draft.

use super::{Skip, Subject};
use crate::finding::{Code, Finding};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    if let Some(disabled) = &subject.pair.intent.disabled {
        let finding = Finding::new(
            Code::Disabled,
            format!(
                "speculation is off, so only the target is examined: {}",
                disabled.reason
            ),
            "`upgrade --enable` tests the draft again, and `restore` goes back to the last pair",
        );
        findings.push(finding.at(subject.pair.label(&["disabled", "reason"], "decided here")));
    }
    Ok(())
}
