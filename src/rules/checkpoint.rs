//! Both checkpoints are whole and can be read.

use super::{Skip, Subject};
use crate::finding::Finding;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    findings.extend_from_slice(&subject.target.defects);
    findings.extend_from_slice(&subject.draft.defects);
    Ok(())
}
