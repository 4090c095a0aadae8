//! A model's modules are stored as the quantisation that covers them says. An MTP layer is often
//! left in floating point and out of the list of exceptions.

use super::{Skip, Subject, not_portable};
use crate::checkpoint::Checkpoint;
use crate::engine::{self, FloatModules};
use crate::finding::{Code, Finding};

/// With an engine named, its own rule says what comes of this.
pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let is_a_head = subject
        .draft
        .model
        .as_ref()
        .is_some_and(|model| model.is_head());
    let floats = FloatModules::of(subject.draft)
        .filter(|_| is_a_head && subject.pair.intent.engine.is_none());
    let Some(floats) = floats else { return Ok(()) };
    let faults = engine::newest_releases().filter_map(|release| {
        let list = release.rules().skip_list(&release, floats.quantisation);
        let unlisted = floats.unlisted(&list);
        Some((
            release.id(),
            floats.finding(Code::UnlistedModules, &release, &list, &unlisted)?,
        ))
    });
    let mut faults = Vec::from_iter(faults);
    let is_everywhere = faults.len() == engine::audited().count();
    let Some((_, mut fault)) = faults.pop() else {
        return Ok(());
    };
    for (other, _) in faults {
        fault.message += &format!(", and so does {other}");
    }
    findings.push(if is_everywhere {
        fault
    } else {
        not_portable(fault)
    });
    Ok(())
}

/// For a scheme that no engine is known to have, or that stores the weight `opaque` in its own way.
pub fn unknown_scheme(checkpoint: &Checkpoint, opaque: Option<&str>) -> Option<Finding> {
    let quantisation = checkpoint.quantisation.as_ref()?;
    let side = checkpoint.side;
    let scheme = &quantisation.scheme;
    let unknown = match opaque {
        Some(weight) => {
            format!("whose way of storing `{weight}` and its like draftlock does not know")
        }
        // The target's own MTP layer has been spoken for.
        None if quantisation.is_known() || checkpoint.is_inside_a_model => return None,
        None => "which draftlock does not know".to_owned(),
    };
    let message = format!("the {side} is quantised with `{scheme:.40}`, {unknown}");
    let help = "test the pair on its engine with `--server`, and accept this code with `[[allow]]`";
    Some(Finding::new(Code::UnknownQuantisation, message, help).at(quantisation.label(None)))
}
