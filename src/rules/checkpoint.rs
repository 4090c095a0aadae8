//! Both checkpoints are whole and can be read, and nothing in the draft's config is a mystery.

use super::{Skip, Subject};
use crate::checkpoint::{Kind, Model};
use crate::finding::{Code, Finding};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    findings.extend_from_slice(&subject.target.defects);
    findings.extend_from_slice(&subject.draft.defects);
    for (section, key) in subject
        .draft
        .model
        .iter()
        .flat_map(|model| &model.unknown_switches)
    {
        let path = section.path_to(key);
        let message =
            format!("the draft's config sets `{path:.80}`, which draftlock does not know");
        let help =
            "it may change the forward pass, and an engine may ignore it; measure the pair there";
        let label = section.label(key, "set here");
        findings.push(Finding::new(Code::UnknownSwitch, message, help).at(label));
    }
    findings.extend(subject.draft.model.as_ref().and_then(lost_bias));
    Ok(())
}

/// Engines serve such a head, and no file says whether it was trained with a bias.
fn lost_bias(draft: &Model) -> Option<Finding> {
    let message = "the draft has no `fc.bias` and no `bias` key, which the EAGLE authors' code \
                   takes for true, so that tensor may have been lost";
    let help = "restore `fc.bias`, or set `bias` to false if the head was trained without one";
    matches!(draft.kind, Kind::Eagle(head) if head.implies_fc_bias && !head.fc_bias)
        .then(|| Finding::new(Code::Incomplete, message, help))
}
